"""HTML tables, alone or in a page."""

import re
from typing import Any

from bs4 import BeautifulSoup

from protocol_audit.io.grid import Grid
from protocol_audit.io.text import Row
from protocol_audit.tables.limits import check_size

_TABLE = re.compile(r"<table\b.*?</table\s*>", re.IGNORECASE | re.DOTALL)
_CELLS = ("td", "th")
_WIDEST_SPAN = 1000
"""The limit that the HTML standard sets on `colspan`."""


def is_html(text: str) -> bool:
    return bool(
        re.search(r"<table[\s>]", text, re.IGNORECASE) and re.search(r"<t[dh][\s>]", text, re.IGNORECASE)
    )


def without_tables(text: str) -> str:
    """Keeps the numbers of the other lines."""
    return _TABLE.sub(lambda found: "\n" * found[0].count("\n"), text)


def read_html(text: str, name: str) -> list[Grid]:
    """One grid for each table. A table's `part` is its caption, or the heading above it."""
    page = BeautifulSoup(_with_end_tags(text), "html.parser")
    # MathML repeats each formula as LaTeX in an annotation.
    for hidden in page.find_all(["script", "style", "annotation", "annotation-xml"]):
        hidden.extract()
    # A mark that ran into its number would change it.
    for tag, mark in (("sup", "^"), ("sub", "_"), ("br", " "), ("p", " "), ("div", " ")):
        for element in page.find_all(tag):
            element.insert_before(mark)
    # A table that holds tables only lays out the page.
    tables = [table for table in page.find_all("table") if not table.find("table")]
    return [Grid(name, _rows(table, name), part=_caption(table), unit="row") for table in tables]


def _with_end_tags(text: str) -> str:
    """HTML lets cells go unclosed, and Python's parser would then nest them. It ignores spare ends."""
    if len(re.findall(r"(?i)</t[dh]\b", text)) >= len(re.findall(r"(?i)<t[dh]\b", text)):
        return text
    text = re.sub(r"(?i)<t[dh][\s>]", r"</td></th>\g<0>", text)
    return re.sub(r"(?i)<tr[\s>]", r"</tr>\g<0>", text)


def _caption(table: Any) -> str:
    heading = table.find("caption") or table.find_previous(re.compile(r"^h[1-6]$"))
    return _text(heading) if heading else ""


def _text(element: Any) -> str:
    return " ".join(element.get_text().split())


def _rows(table: Any, name: str) -> list[Row]:
    """A merged cell has its text in its first place and blanks in the others, as in a spreadsheet."""
    rows, n_cells = [], 0
    covered_until: dict[int, int] = {}  # by column, the last row that a cell above reaches
    for number, element in enumerate(table.find_all("tr"), 1):
        cells: list[str] = []
        for cell in element.find_all(_CELLS):
            while covered_until.get(len(cells), 0) >= number:
                cells.append("")
            width, height = _span(cell, "colspan"), _span(cell, "rowspan")
            covered_until |= dict.fromkeys(range(len(cells), len(cells) + width), number + height - 1)
            cells += [_text(cell), *[""] * (width - 1)]
        while covered_until.get(len(cells), 0) >= number:
            cells.append("")
        n_cells += len(cells)
        check_size(name, n_cells, "cells")
        rows.append(Row(number, cells))
    return rows


def _span(cell: Any, attribute: str) -> int:
    found = re.match(r"\s*(\d{1,9})", cell.get(attribute, ""))
    return min(max(int(found[1]), 1), _WIDEST_SPAN) if found else 1
