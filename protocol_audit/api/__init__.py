"""The public functions and their results: the only place where the layers meet."""
