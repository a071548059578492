"""The reports of `tuning` and `simulate`."""
