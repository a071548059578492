"""Markdown and HTML tables, alone or in a page, and tables that are drawn with bars."""

import re
from typing import Any

from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from protocol_audit.io.text import Grid, Row
from protocol_audit.tables.options import check_size

_HTML_TABLE = re.compile(r"<table[\s>]", re.IGNORECASE)
_RULER = re.compile(
    r"^[ \t]*(?:\|[ :]*-[-:+| ]*|:?-+:? *\|[-:| ]*|\+[-=]+\+[-=+]*|[┌├╒╞┏╭][─═━].*)$", re.MULTILINE
)
_BAR = re.compile(r"(?<!\\)[|│┃]")
_WIDEST_SPAN = 1000
"""The limit that the HTML standard sets on `colspan`."""


def read_page(text: str, name: str) -> list[Grid]:
    """One grid for each table that a browser would show. Its `part` is its caption or the heading above."""
    if not (_HTML_TABLE.search(text) or _RULER.search(text)):
        return []
    check_size(name, text.count("<td") + text.count("|") - text.count("\n"), "cells")
    if not re.match(r"(?i)\s*<(!doctype|html)", text):
        # With the rule for code, the indented rows of an HTML table would be shown as they are typed.
        text = MarkdownIt("commonmark").enable("table").disable("code").render(text)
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
    """What the element shows, without the marks of GitHub's footnotes, which CommonMark does not know."""
    return " ".join(re.sub(r"\[\^\w+\]", "", element.get_text()).split())


def _rows(table: Any, name: str) -> list[Row]:
    """A merged cell has its text in its first place and blanks in the others, as in a spreadsheet."""
    rows, n_cells = [], 0
    covered_until: dict[int, int] = {}  # by column, the last row that a cell above reaches
    for number, element in enumerate(table.find_all("tr"), 1):
        cells: list[str] = []
        for cell in element.find_all(["td", "th"]):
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


def is_drawn(text: str) -> bool:
    """Whether the text holds a table with rulers and bars, as programs print them in a terminal."""
    return bool(_RULER.search(text))


def read_drawn(text: str, name: str) -> Grid:
    rows = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not _RULER.fullmatch(line):
            inside = re.sub(rf"^{_BAR.pattern}|{_BAR.pattern}$", "", line)
            rows.append(Row(number, [cell.strip() for cell in _BAR.split(inside)]))
    return Grid(name, rows)
