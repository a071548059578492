"""`compare`: ranks and tests the methods of a results table."""
