"""Reads people's results tables into the scores table.

A source becomes grids of text (`formats`), a grid gives up its tables (`blocks`, `shape`), a table becomes
records (`keys`, `headings`, `layouts`, `rows`, `values`), and the records are joined by name (`names`).
"""

from protocol_audit.tables.formats.sources import Source
from protocol_audit.tables.options import Layout, Options
from protocol_audit.tables.reading import Reading, read_tables

__all__ = ["Layout", "Options", "Reading", "Source", "read_tables"]
