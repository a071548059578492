"""The cells of a table as numbers, with their spread and their printed precision."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.io import numerals
from protocol_audit.io.grid import Grid
from protocol_audit.tables import cells
from protocol_audit.tables.block import Block
from protocol_audit.tables.options import Session

Floats = NDArray[np.float64]

_TRAILING_ZERO = re.compile(r"[.,]\d+0$")
_MACRO = re.compile(r"(?<=[\d.])\\(?!pm\b)[a-zA-Z]+(?= )")
_UNROUNDED = 1e-9
"""A number whose last digit is less than this share of it was not rounded for print."""


@dataclass(frozen=True)
class Values:
    """Rows × columns, with NaN for what is missing or unknown."""

    score: Floats
    spread: Floats
    resolution: Floats
    percent: NDArray[np.bool_]


class Place(NamedTuple):
    """Where a cell is, in words, and the names by which --exclude knows its row and its column."""

    words: str
    row: str
    column: str


def read_values(
    texts: list[list[str]], place: Callable[[int, int], Place], grid: Grid, session: Session
) -> Values:
    """Each distinct text is read once. `place` says where a row and column are, for messages."""
    codes, distinct = pd.factorize(np.array(texts, dtype=object).ravel())
    codes = codes.reshape(len(texts), -1)

    def where(code: int) -> str:
        return place(*np.argwhere(codes == code)[0]).words

    parsed = [cells.parse(text) for text in distinct]
    unread = np.array(
        [not cell and not cells.is_missing(text) for text, cell in zip(distinct, parsed, strict=True)]
    )
    if unread.any():
        raise _no_score(unread[codes], texts, place)
    mark = _decimal_mark([cell for cell in parsed if cell], grid, session)
    numbers = np.full((4, len(parsed)), np.nan)
    for code, cell in enumerate(parsed):
        if cell:
            try:
                numbers[:, code] = _numbers_in(cell, mark)
            except _MarkInDoubt as doubt:
                fixes = (Fix(f"{sign!r} is the decimal mark", ("--decimal", sign)) for sign in ".,")
                raise NeedsFlags(f"{where(code)}: {doubt}.", *fixes) from None
    if (too_large := np.isinf(numbers).any(axis=0)).any():
        raise AuditError(f"{where(int(too_large.argmax()))}: the number is too large. Correct it.")
    score, spread, brackets, digit = numbers[:, codes]
    if any(cell and cell.bracket for cell in parsed):
        spread = _with_brackets(spread, brackets, digit, grid.name, session)
    percent = np.array([bool(cell and cell.percent) for cell in parsed])[codes]
    _refuse_mixed_units(score, percent, place)
    keeps_zeros = any(cell and _TRAILING_ZERO.search(cell.value) for cell in parsed)
    return Values(score, spread, _resolution(score, digit, keeps_zeros), percent)


def _no_score(
    unread: NDArray[np.bool_], texts: list[list[str]], place: Callable[[int, int], Place]
) -> AuditError:
    row, column = np.argwhere(unread)[0]
    text, at = texts[row][column], place(row, column)
    if macro := _MACRO.search(text):
        return AuditError(
            f"{at.words}: the macro {macro[0]} is not defined. Copy its \\newcommand into the file."
        )
    lines = [("column", at.column), ("row", at.row)]
    if unread[row].mean() > unread[:, column].mean():
        lines.reverse()
    return NeedsFlags(
        f"{at.words}: {text[:60]!r} is not a score. Correct it, or write -- if the score is missing.",
        *(Fix(f"its {line} is not needed", ("--exclude", name)) for line, name in lines if name),
    )


class _MarkInDoubt(Exception):
    pass


def _numbers_in(cell: cells.Cell, mark: str | None) -> tuple[float, float, float, float]:
    """The score, its spread, the number in its brackets, and the value of its last digit."""

    def plain(number: str) -> str:
        if not number or (mark in ("", ".") and cells.PLAIN.fullmatch(number)):
            return number or "nan"
        if (text := numerals.plain(number, mark)) is None:
            raise _MarkInDoubt(numerals.doubt(number))
        return text

    # With a sign, it is a gain over a baseline.
    bracket = cell.bracket if cell.bracket[:1] not in "+-−–" and numerals.is_number(cell.bracket) else ""
    score = plain(cell.value)
    return float(score), float(plain(cell.spread)), float(plain(bracket)), _last_digit(score)


def _decimal_mark(parsed: list[cells.Cell], grid: Grid, session: Session) -> str | None:
    numbers = [number for cell in parsed for number in (cell.value, cell.spread) if number]
    if stated := session.options.decimal:
        if numerals.marks_shown(numbers) in (set(), {stated}, {".", ","}):
            session.used.add("decimal")
        return stated
    if grid.separator != ";" and not any("," in number for number in numbers):
        return "."
    return numerals.assumed_mark(numerals.marks_shown(numbers), grid.separator)


def _last_digit(plain: str) -> float:
    if len(plain) > 15:
        plain = f"{float(plain):.13g}"  # 0.7630000000000001 has three decimals
    return float(10.0 ** min(int(Decimal(plain).as_tuple().exponent), 300)) if "inf" not in plain else np.nan


def _resolution(score: Floats, digit: Floats, keeps_zeros: bool) -> Floats:
    """The value of the last digit, allowing for spreadsheets, which write 0.750 as 0.75.

    A cell has as many decimals as both its row and its column show. In a table without any trailing
    zero, it also has as many significant digits as its column shows.
    """
    by_row, by_column = (np.fmin.reduce(digit, axis=axis, keepdims=True) for axis in (1, 0))
    resolution = np.fmax(by_row, by_column)
    if not keeps_zeros:
        first_digit = 10 ** np.floor(np.log10(np.where(score == 0, np.nan, np.abs(score))))
        finest = np.fmin.reduce(digit / first_digit, axis=0, keepdims=True)
        resolution = np.fmin(resolution, np.fmax(finest * first_digit, by_column))
    unrounded = (digit < _UNROUNDED * np.abs(score)).any(axis=0)
    return np.where(unrounded | np.isnan(score), np.nan, resolution)


def _with_brackets(spread: Floats, brackets: Floats, digit: Floats, source: str, session: Session) -> Floats:
    """A number in brackets is the spread, unless it is a rank or the score has a ± as well."""
    present = np.isfinite(brackets)
    numbers = brackets[present]
    like_ranks = ((numbers >= 1) & (numbers <= max(brackets.shape)) & (numbers % 0.5 == 0)).all()
    whole_beside_fractions = (numbers % 1 == 0).all() and (digit[present] < 1).any()
    if np.isfinite(spread).any() or like_ranks or whole_beside_fractions:
        session.notes.append(f"{source}: set aside what stands in brackets after the scores, such as ranks.")
        return spread
    return brackets


def _refuse_mixed_units(
    score: Floats, percent: NDArray[np.bool_], place: Callable[[int, int], Place]
) -> None:
    """0.93 beside 93% would lose by a factor of a hundred."""
    fractions = ~percent & (score != 0) & (np.abs(score) <= 1)
    large = percent & (np.abs(score) > 1)
    mixed = fractions & large.any(axis=1, keepdims=True)
    if mixed.any():
        raise AuditError(
            f"{place(*np.argwhere(mixed)[0]).words}: {score[mixed][0]:g} has no % sign, while others in "
            "its row do. Write every score in percent, or none."
        )


@lru_cache(maxsize=1 << 16)
def roughly(text: str) -> float:
    """A cell's number or NaN, for judging what a column is before its decimal mark is settled."""
    cell = cells.parse(text)
    plain = cell and (numerals.plain(cell.value, ".") or numerals.plain(cell.value, ","))
    return float(plain or "nan")


def typical_size(block: Block, column: int) -> float:
    sizes = np.abs([roughly(row.cells[column]) for row in block.body[:200]])
    return float(np.median(sizes[np.isfinite(sizes)])) if np.isfinite(sizes).any() else 0.0
