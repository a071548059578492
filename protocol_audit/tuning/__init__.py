"""Over-fitting inside one search: curves, final selection, corrected scores and known-truth problems."""
