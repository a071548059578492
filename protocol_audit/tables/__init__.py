"""Reads people's results tables into the scores table.

1. A source becomes rows of text (`sources`, with `markup`, `latex`, `pasted` and `exports`), and the rows
   become tables with a header and a body (`table`).
2. Every score has labels: the names in its row and the titles above its column. Each column of names and
   each row of titles is an axis (`axes`).
3. Each axis gets a role, such as method, data set or metric (`metric_choice`, `layouts`, `repeats`).
   A reading is possible if it gives every score a key of its own. Where several are, the user is asked.
4. The cells become numbers (`cells`, `records`), and the tables are joined (`names`, `folds`, `direction`).
5. Rows and columns whose numbers are no scores are taken out (`screening`).

`reading` runs these steps.
"""

from protocol_audit.tables.options import Layout, Options, Rows
from protocol_audit.tables.reading import Reading, read_tables
from protocol_audit.tables.sources import Source

__all__ = ["Layout", "Options", "Reading", "Rows", "Source", "read_tables"]
