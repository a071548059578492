"""The reports of `tuning`."""
