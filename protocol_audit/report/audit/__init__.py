"""The report of `run` and `compare`. Its sections import matplotlib; `verdict` does not."""
