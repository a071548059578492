"""Decides which columns of text are really numbers, and converts them."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from protocol_audit.errors import AuditError
from protocol_audit.io import numerals

_UNIT = re.compile(r"(?:^|(?<=^[-+−]))[$€£¥]\s*|\s*[%$€£¥]$")
_INFINITE = {"inf", "+inf", "-inf", "infinity", "-infinity"}


def is_text(column: pd.Series) -> bool:
    return bool(column.dtype.kind == "O")


def convert_numbers(
    frame: pd.DataFrame, name: str, separator: str, shown: set[str], may_mix: Callable[[str], bool]
) -> list[str]:
    """Convert in place, and return notes. `shown` holds the decimal marks that are already proven."""
    notes: list[str] = []
    numeric = {}
    for title in frame.columns:
        if is_text(frame[title]) and (numbers := _numbers_of(frame[title], name, may_mix(title), notes)):
            numeric[title] = numbers
            shown = shown | numerals.marks_shown(numbers.values())
    for title, numbers in numeric.items():
        own = numerals.marks_shown(numbers.values()) if len(shown) > 1 else shown
        mark = numerals.assumed_mark(own or shown, separator)
        values = {}
        for cell, number in numbers.items():
            text = number if number.lower() in _INFINITE else numerals.plain(number, mark)
            if text is None:
                raise AuditError(
                    f"{_place(frame[title], cell, name)}: {numerals.doubt(number)}. Save the file with "
                    "commas between cells, decimal points and no thousands separators."
                )
            values[cell] = float(text)
        column = frame[title].map(values).astype(float)
        whole = ((column % 1 == 0) & (column.abs() < 2**53)).all()
        frame[title] = column.astype(np.int64) if whole else column
    return notes


def _numbers_of(column: pd.Series, name: str, may_mix: bool, notes: list[str]) -> dict[str, str]:
    """Each distinct cell of a numeric column, without its unit. Empty for a column of text."""
    counts = column.value_counts(sort=False)
    cells = {cell: count for cell, count in counts.items() if cell.lower() not in numerals.MISSING}
    if not any(numerals.is_number(_UNIT.sub("", cell)) for cell in list(cells)[:1000]):
        return {}
    units = {"".join(_UNIT.findall(cell)).strip() for cell in cells}
    unit = units.pop() if len(units) == 1 else ""
    numbers = {cell: _UNIT.sub("", cell) if unit else cell for cell in cells}
    words = [
        cell for cell, text in numbers.items() if not (numerals.is_number(text) or text.lower() in _INFINITE)
    ]
    if not words:
        if unit:
            notes.append(f"{name}: column {column.name!r} is read without its unit {unit!r}.")
        return numbers
    if may_mix:
        return {}
    n_words, n_cells = sum(cells[word] for word in words), sum(cells.values())
    rare = n_words <= n_cells / 10 or (n_words == 1 and n_cells > 3)
    if rare or (len(words) <= 3 and len(cells) > 20):
        raise AuditError(
            f"{_place(column, words[0], name)}: {words[0]!r} stands among numbers. "
            "Correct it, or leave the cell empty if the value is missing."
        )
    return {}


def _place(column: pd.Series, cell: str, name: str) -> str:
    return f"{name}, line {column.index[column == cell][0]}, column {column.name!r}"
