"""The experiments of Igel (2013) and Cawley (2012), with their claims tested on the outcome."""
