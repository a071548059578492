"""Excel workbooks."""

import io
import warnings
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from openpyxl import load_workbook

from protocol_audit.delimited.text import Row
from protocol_audit.errors import AuditError
from protocol_audit.tables.grid import Grid
from protocol_audit.tables.limits import check_size


def read_excel(content: bytes, name: str) -> list[Grid]:
    """One grid for each visible sheet. A formula gives the value that was saved with it."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [_grid(sheet, name, alone=len(sheets) == 1) for sheet in sheets]
    except AuditError:
        raise
    except (BadZipFile, KeyError, OSError, ParseError, ValueError):
        raise AuditError(f"{name} cannot be read as an Excel workbook. Save it as .xlsx or CSV.") from None


def _grid(sheet: Any, name: str, alone: bool) -> Grid:
    sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
    rows, n_cells = [], 0
    for line, cells in enumerate(sheet.iter_rows(), 1):
        n_cells += len(cells)
        check_size(name, n_cells, "cells")
        rows.append(Row(line, [_text(cell) for cell in cells]))
    return Grid(name if alone else f"{name}, sheet {sheet.title!r}", rows, part=sheet.title, unit="row")


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, int | float) and cell.number_format.endswith("%"):
        return f"{100 * value:.14g}%"
    return str(value).strip()
