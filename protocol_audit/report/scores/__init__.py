"""The report of `run` and `compare`: an `Analysis` in words, tables and figures."""
