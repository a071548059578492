"""The front end of every reader: from a file to its text, its sheets or its typed columns."""

import io
import os
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd

from protocol_audit.errors import AuditError
from protocol_audit.io.text import Grid, Row, as_text, decode

Content: TypeAlias = str | list[Grid] | pd.DataFrame
"""Text, the sheets of a workbook, or the columns of a Parquet file."""

_OTHER_FORMATS = {
    b"%PDF": "is a PDF. Copy the table out of it into a text file",
    b"\xd0\xcf\x11\xe0": "is an old or locked Excel workbook. Save it as .xlsx or CSV, without a password",
}

# In a number format, these only print or pad: "text", \x, _x, *x and [colour, condition or currency].
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')


def read_bytes(path: str | os.PathLike[str], most: int = -1) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(most)
    except OSError as error:
        raise AuditError(f"Cannot read {os.fspath(path)}: {error.strerror}. Check the path.") from None


def open_content(
    data: bytes,
    name: str,
    *,
    encoding: str | None = None,
    percent: bool = False,
    check_cells: Callable[[int], None] = lambda count: None,
) -> tuple[Content, list[str]]:
    """What a file holds, going by its bytes and not by its name, and notes on how it was read.

    With `percent`, a cell that Excel shows as 93% is that text, and not the stored 0.93. `check_cells`
    may refuse a packed file before all of it is unpacked.
    """
    if data.startswith(b"PK\x03\x04"):
        return _read_excel(data, name, check_cells, percent), []
    if data.startswith(b"PAR1") and b"\0" in data:
        return _read_parquet(data, name, check_cells), []
    if problem := _OTHER_FORMATS.get(data[:4]):
        raise AuditError(f"{name} {problem}.")
    return decode(data, name, encoding)


def _read_parquet(data: bytes, name: str, check_cells: Callable[[int], None]) -> pd.DataFrame:
    from pyarrow import ArrowException, parquet

    try:
        shape = parquet.read_metadata(io.BytesIO(data))
        check_cells(shape.num_rows * shape.num_columns)
        return pd.read_parquet(io.BytesIO(data))
    except (ArrowException, OSError) as error:
        raise AuditError(f"{name} is a damaged Parquet file ({error}). Save it again.") from None


def largest_sheet(sheets: list[Grid], name: str) -> tuple[str, list[str]]:
    """The sheet with the most cells as tab-separated text, and a note if there were others."""
    sheet = max(sheets, key=lambda grid: sum(bool(cell) for row in grid.rows for cell in row.cells))
    used = sorted({column for row in sheet.rows for column, cell in enumerate(row.cells) if cell})
    text = as_text(
        [row.cells[column] if column < len(row.cells) else "" for column in used] for row in sheet.rows
    )
    note = f"{name}: of its {len(sheets)} sheets, the largest was read, {sheet.part!r}."
    return text, [note] if len(sheets) > 1 else []


def as_pandas(table: Any) -> Any:
    """A Polars frame or series as its pandas twin. Anything else is returned as it is."""
    polars = sys.modules.get("polars")  # Whoever holds one of its frames has imported it.
    if polars is None or not isinstance(table, polars.DataFrame | polars.LazyFrame | polars.Series):
        return table
    return (table.collect() if isinstance(table, polars.LazyFrame) else table).to_pandas()


# Excel


def _read_excel(content: bytes, name: str, check_cells: Callable[[int], None], percent: bool) -> list[Grid]:
    """One grid for each visible sheet. A formula gives the value that was saved with it."""
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [
                Grid(
                    name if len(sheets) == 1 else f"{name}, sheet {sheet.title!r}",
                    _rows(sheet, check_cells, percent),
                    part=sheet.title,
                    unit="row",
                )
                for sheet in sheets
            ]
    except AuditError:
        raise
    except (BadZipFile, KeyError, OSError, ParseError, ValueError):
        raise AuditError(f"{name} cannot be read as an Excel workbook. Save it as .xlsx or CSV.") from None


def _rows(sheet: Any, check_cells: Callable[[int], None], percent: bool) -> list[Row]:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    rows, n_cells = [], 0
    for line, cells in enumerate(sheet.iter_rows(), 1):
        n_cells += len(cells)
        check_cells(n_cells)
        rows.append(Row(line, [_text(cell, percent) for cell in cells]))
    return rows


def _text(cell: Any, percent: bool) -> str:
    value = cell.value
    if value is None:
        return ""
    if percent and type(value) in (int, float) and "%" in cell.number_format:
        scales = "%" in _LITERALS.sub("", cell.number_format)
        return f"{100 * value if scales else value:.14g}%"
    return str(value).strip()
