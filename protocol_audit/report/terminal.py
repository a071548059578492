"""A document's opening as plain text, for the terminal and for `print`."""

from __future__ import annotations

from textwrap import fill, indent
from typing import TYPE_CHECKING

from tabulate import tabulate

if TYPE_CHECKING:
    from protocol_audit.report.document import Document, Table

_MARGIN = "  "
_TABLE_WIDTH = 80
_NARROWEST_WRAP = 18


def render_text(document: Document) -> str:
    """The answer, the small table, the rest of the verdict, every warning, and the next step.

    Each paragraph is one line, so that a script can take the answer from the first.
    """
    paragraphs = [_one_line(paragraph) for paragraph in document.verdict]
    parts = [
        *paragraphs[:1],
        _table(document.table) if document.table else "",
        "\n".join(paragraphs[1:]),
        indent(document.code, _MARGIN),
        "\n".join(f"Warning: {_one_line(warning)}" for warning in document.warnings),
        f"Next: {_one_line(document.next_step)}" if document.next_step else "",
    ]
    return "\n\n".join(part for part in parts if part)


def wrapped(text: str, width: int) -> str:
    """The text with its paragraphs broken to the width. Indented lines, as a table's are, stay whole."""
    return "\n".join(line if line.startswith(_MARGIN) else _filled(line, width) for line in text.splitlines())


def _table(table: Table) -> str:
    """Without its caption, which is for the page."""
    # The header goes in as a row, because tabulate pads a real one.
    rows = [[_one_line(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = _column_widths(rows)
    text = tabulate(
        [[_filled(cell, width) for cell, width in zip(row, widths, strict=True)] for row in rows],
        tablefmt="plain",
        colalign=["right" if numeric else "left" for numeric in table.numeric],
        disable_numparse=True,
    )
    return indent(text, _MARGIN)


def _column_widths(rows: list[list[str]]) -> list[int]:
    """The widest columns give way until the table fits, but none so far that it breaks an interval."""
    widths = [max(1, *map(len, column)) for column in zip(*rows, strict=True)]
    room = _TABLE_WIDTH - len(_MARGIN) * len(widths)
    while sum(widths) > room and max(widths) > _NARROWEST_WRAP:
        widths[widths.index(max(widths))] -= 1
    return widths


def _filled(text: str, width: int) -> str:
    return fill(text, width, break_on_hyphens=False, break_long_words=False)


def _one_line(text: str) -> str:
    return " ".join(str(text).split())
