"""From bytes to rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from bs4 import UnicodeDammit

from protocol_audit.errors import AuditError

SEPARATORS = "\t;|,"
"""In order of precedence: a comma may be a decimal mark, and a tab is hardly ever text."""

SAMPLE_ROWS = 200
_HEAD = 2_000_000


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Grid:
    """Rows of cells, with whatever stands around the table.

    `name` is for messages. `file` is the path, if there is one, and `part` the sheet, label or heading.
    `header_rows` is set where the format knows them. `separator` tells how to read ``1.234``.
    `metric` is what the scores measure, where the format states that apart from the cells.
    """

    name: str
    rows: list[Row]
    file: str = ""
    part: str = ""
    unit: str = "line"
    separator: str = ""
    header_rows: int | None = None
    metric: str = ""

    def place(self, line: int, column: str | None = None) -> str:
        return f"{self.name}, {self.unit} {line}" + ("" if column is None else f", column {column!r}")


def decode(data: bytes, name: str, encoding: str | None = None) -> tuple[str, list[str]]:
    """The text of a file, with every line end as ``\\n``, and a note if it was not Unicode."""
    if not data.strip(b"\xef\xbb\xbf \t\r\n"):
        raise AuditError(f"{name} is empty. Check that it was saved completely.")
    decoded = UnicodeDammit(data, [encoding] if encoding else [], user_encodings=["utf-8", "windows-1252"])
    text, used = decoded.unicode_markup, str(decoded.original_encoding)
    if encoding and len(decoded.tried_encodings) > 1:
        raise AuditError(f"{name} cannot be read as {encoding}. Check the encoding.")
    if not text or "\0" in text:
        raise AuditError(f"{name} is not plain text. Save it as CSV in UTF-8.")
    notes = [] if encoding or used.startswith("utf") else [f"{name}: read as {used}, since it is not UTF-8."]
    return io.StringIO(text.lstrip("\ufeff"), newline=None).read(), notes


def declared_separator(text: str) -> tuple[str | None, str]:
    """The separator of Excel's ``sep=;`` line, if any, and the text with that line left blank."""
    if found := re.match(r'"?sep=(.)"?[,; ]*(?=\n)', text, re.IGNORECASE):
        return found[1], text[found.end() :]
    return None, text


def find_separator(text: str, n_columns: int | None = None) -> str | None:
    """The separator that cuts the most rows into the same number of cells. None if none cuts half.

    `n_columns` is that number, if it is known.
    """
    head = text[:_HEAD]
    shares = {mark: _regularity(head, mark, n_columns) for mark in SEPARATORS if mark in head}
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best and shares[best] else None


def with_separator(text: str, n_columns: int | None = None) -> tuple[str, str]:
    """The text and its separator. Where runs of spaces cut the rows best, they become tabs."""
    declared, text = declared_separator(text)
    if declared:
        return text, declared
    head, separator = text[:_HEAD], find_separator(text, n_columns)
    if separator == "\t" and '"' in text and (rows := _rows_with_plain_quotes(text)):
        return as_text(rows), separator
    if separator and _regularity(head, separator, n_columns) == 1:
        return text, separator
    # Only a perfect fit speaks for spaces against another separator, since titles and texts hold them too.
    if _regularity(_tabs_for_spaces(head), "\t", n_columns) >= (1 if separator else 0.5):
        return _tabs_for_spaces(text), "\t"
    return text, separator or ","


def _regularity(text: str, separator: str, n_columns: int | None) -> float:
    """The share of the rows that have the usual number of cells. 0 unless half of them are cut at all."""
    try:
        widths = [len(row.cells) for row in sample_rows(text, separator, "")]
    except AuditError:
        return 0
    counts = Counter(width for width in widths if width > 1)
    if 2 * counts.total() < len(widths) or not counts:
        return 0
    share = max(counts.values()) / len(widths)
    return share if n_columns is None or n_columns in counts else share / 2


def _rows_with_plain_quotes(text: str) -> list[list[str]]:
    """The rows of tab-separated text in which a quote is just a character, as in a file of messages.

    It is if every line has all its cells, although a quote that opens a cell is not closed on its line.
    """
    rows = [line.split("\t") for line in text.split("\n")]
    is_whole = len({len(row) for row in rows if row != [""]}) == 1
    is_open = any(cell.startswith('"') and cell.count('"') % 2 for row in rows for cell in row)
    return rows if is_whole and is_open else []


def _tabs_for_spaces(text: str) -> str:
    # Every second piece is a quoted cell, whose spaces stay.
    pieces = re.split(r'("[^"\n]*")', "\n".join(line.strip(" \t") for line in text.split("\n")))
    pieces[::2] = [re.sub(r"[ \t]+", "\t", piece) for piece in pieces[::2]]
    return "".join(pieces)


def as_text(rows: Iterable[Iterable[str]]) -> str:
    """Rows of cells as tab-separated text."""
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue()


def split_rows(text: str, separator: str, name: str) -> Iterator[Row]:
    """Every row, empty ones too, with the line on which it starts."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield Row(line, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        raise AuditError(f"{name}, line {line}: {error}. Look for a quote that is never closed.") from None


def sample_rows(text: str, separator: str, name: str) -> list[Row]:
    """The first rows that are not empty."""
    return list(islice((row for row in split_rows(text, separator, name) if any(row.cells)), SAMPLE_ROWS))


def excerpt(cells: list[str]) -> str:
    """A row, short enough to quote in a message."""
    text = " ".join(" ".join(cells).split())
    return repr(text if len(text) <= 60 else text[:57] + "...")
