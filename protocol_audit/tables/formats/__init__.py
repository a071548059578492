"""From files, pasted text and DataFrames to grids of text."""
