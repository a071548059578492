"""From bytes to rows of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from bs4 import UnicodeDammit

from protocol_audit.errors import AuditError

SEPARATORS = "\t;|,"
"""In order of precedence: a comma may be a decimal mark, and a tab is hardly ever text."""

SAMPLE_ROWS = 200


class Row(NamedTuple):
    line: int
    cells: list[str]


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


def find_separator(text: str) -> str | None:
    """The separator that cuts the most rows into the same number of cells. None if none cuts half."""
    head = text[:2_000_000]

    def regularity(separator: str) -> float:
        try:
            widths = [len(row.cells) for row in sample_rows(head, separator, "")]
        except AuditError:
            return 0
        counts = Counter(width for width in widths if width > 1)
        if 2 * counts.total() < len(widths) or not counts:
            return 0
        return max(counts.values()) / len(widths)

    shares = {separator: regularity(separator) for separator in SEPARATORS if separator in head}
    best = max(shares, key=shares.__getitem__, default=None)
    return best if best and shares[best] else None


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
