"""Excel workbooks."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from openpyxl import load_workbook

from protocol_audit.errors import AuditError
from protocol_audit.io.grid import Grid
from protocol_audit.io.text import Row

# In a number format, these only print or pad: "text", \x, _x, *x and [colour, condition or currency].
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')


def read_excel(content: bytes, name: str, check_cells: Callable[[int], None], percent: bool) -> list[Grid]:
    """One grid for each visible sheet. A formula gives the value that was saved with it."""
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
