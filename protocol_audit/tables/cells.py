"""Printed scores, such as ``10.4 ± 0.05``, ``68.4(7.1)``, ``**93.1%**`` and ``--``, as numbers."""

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
from protocol_audit.io.text import Grid
from protocol_audit.tables.latex import to_text
from protocol_audit.tables.options import ReadingLog, each, quoted, some
from protocol_audit.tables.titles import word_set

Floats = NDArray[np.float64]
Texts = NDArray[np.object_]

PLAIN = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,3})?", re.ASCII)
PLUS_MINUS = re.compile(r"\$?\\pm(?![a-zA-Z])\$?|\+/?[-−]|&plusmn;|Â±|\ufffd|±")
NARROW = str.maketrans("０１２３４５６７８９．％（）", "0123456789.%()")

_UNSIGNED = r"(?:\d+(?:[.,'’ ]\d+)*\.?|[.,]\d+)(?:[eE][-+−]?\d+)?"
_MARKS = r"(?:[ *†‡§¶•◦∘○●⋆★∗↑↓▲▼△▽✓🥇🥈🥉ᵃᵇᶜᵈᵉ⁺⁻]|\^[^\d\s±(]{1,4}(?![^ ±(]))*+"
_SCORE = re.compile(
    rf"[ *_†•~≈]*(?P<value>[-+−–]?{_UNSIGNED}) ?(?P<percent>%)?_*{_MARKS}"
    rf"(?:(?P<joint>_ ?±?|\^?±) ?(?P<spread>{_UNSIGNED}) ?(?P<late_percent>%)?_*{_MARKS})?"
    rf"(?P<brackets>(?:[(\[][^()\[\]]*[)\]]_*{_MARKS})*)"
    r"(?:(?<=[ )])[-+−=≈~v])?",
    re.ASCII,
)
_BRACKET = re.compile(r"[(\[] ?([^()\[\]]*?) ?[)\]]")
_SPREAD_ALONE = re.compile(rf"± ?({_UNSIGNED})%?|\( ?±? ?({_UNSIGNED})%? ?\)")
_POWER = re.compile(r" ?[×x·⋅] ?10(?:\^([-+−]?\d+)|([⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+))")
_GAIN = re.compile(r" ?[_^]? ?([↑↓] ?\d[\d.,]*%?)$")
_LOWERED = str.maketrans("⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "+-0123456789")
_NUMBER_LIKE = re.compile(r"[^\w(]*\d+[.,]\d|[-+]?inf(inity)?$", re.IGNORECASE)
_QUANTITY = re.compile(
    r"[~≈<>]?(?:\\?[$€£¥] ?[\d.,]+ ?[kKMB]?"
    r"|[\d.,]+ ?(?:[kKMBGT×x€£$]|[kKMGT]i?B|m?s|sec|min|m|h|hrs?|hours?|days?|USD|EUR)|\d+b)"
)
_NOT_THERE = word_set(
    "oom oot tle mle timeout t/o t.o. dnf failed fail crash crashed none missing × ✗ / . nr n/r"
)
_TRAILING_ZERO = re.compile(r"[.,]\d+0$")
_MACRO = re.compile(r"(?<=[\d.])\\(?!pm\b)[a-zA-Z]+(?= )")
_MOST_LISTED = 200
_UNROUNDED = 1e-9
"""A number whose last digit is less than this share of it was not rounded for print."""


class Cell(NamedTuple):
    """The parts of a score, as printed. `bracket` may be a spread, a rank or something else."""

    value: str
    spread: str = ""
    bracket: str = ""
    percent: bool = False


@lru_cache(maxsize=1 << 16)
def parse(text: str) -> Cell | None:
    """None unless the whole text is one score."""
    if PLAIN.fullmatch(text):
        return Cell(text)
    if len(text) > 200 or not any(map(str.isdigit, text)):
        return None
    found = _SCORE.fullmatch(_standard(text))
    if not found or not all(
        numerals.is_number(number) for number in found.group("value", "spread") if number
    ):
        return None
    spread, bracket = found["spread"] or "", next(iter(_BRACKET.findall(found["brackets"])), "")
    if spread and "±" not in found["joint"]:
        spread, bracket = "", spread  # A bare subscript may be a rank, like a number in brackets.
    elif bracket.startswith("±") and not spread:
        spread, bracket = spread_alone(bracket), ""
    percent = bool(found["percent"] or found["late_percent"])
    return Cell(found["value"].removesuffix("."), spread, bracket.removesuffix("%").strip(), percent)


def _standard(text: str) -> str:
    """One spelling for ±, a shared % sign, gains, powers of ten and spaces."""
    text = PLUS_MINUS.sub("±", text.translate(NARROW))
    if "\\" in text or "$" in text:
        text = to_text(re.sub(r"(?<!\\)%", r"\\%", text))
    text = re.sub(r"^\(([^()]+±[^()]+)\) ?%", r"\1%", text)
    text = _GAIN.sub(r" (\1)", text)
    text = _POWER.sub(lambda power: "e" + (power[1] or power[2].translate(_LOWERED)), text)
    return " ".join(re.sub(r"(?i)± ?nan\b", "", text).split())  # One run has no spread.


def parts(text: str) -> list[str]:
    """The scores in ``90.2/83.2`` or ``90.2 / --``. Empty for any other cell, such as a tally of 3/0/1."""
    if "/" not in text or not re.search(r"\d[.,]\d", text):
        return []
    pieces = [piece.strip(" *") for piece in re.sub(r"(?i)\+/[-−]|n/a", _without_slash, text).split("/")]
    return pieces if len(pieces) > 1 and all(parse(piece) or is_missing(piece) for piece in pieces) else []


def _without_slash(found: re.Match[str]) -> str:
    return "±" if found[0].startswith("+") else "NA"


def holds_scores(text: str) -> bool:
    return bool(parse(text) or parts(text))


def is_quantity(text: str) -> bool:
    """As ``$120``, ``3.1M`` and ``12 ms`` are."""
    return bool(_QUANTITY.fullmatch(text))


def spread_alone(text: str) -> str:
    """The number in ``± 0.05`` or ``(0.05)``, where it has a cell of its own. Otherwise empty."""
    found = _SPREAD_ALONE.fullmatch(PLUS_MINUS.sub("±", text))
    return (found[1] or found[2]) if found else ""


@lru_cache(maxsize=1 << 16)
def is_missing(text: str) -> bool:
    text = re.sub(r"^-+(?: ?/ ?-+)*$", "-", text.rstrip("^*†‡")) or text
    return text.lower() in numerals.MISSING or text.casefold() in _NOT_THERE or text.startswith("#DIV/0")


def looks_numeric(text: str) -> bool:
    """True also of a score with a slip in it, which must lead to an error and not pass as a name."""
    return bool(text) and (parse(text) is not None or bool(_NUMBER_LIKE.match(text)))


def is_fraction(text: str) -> bool:
    """Whether this is a number with decimals, as scores mostly are and counts and years are not."""
    return looks_numeric(text) and not is_whole(text.removesuffix("%")) and not is_quantity(text)


def is_whole(text: str) -> bool:
    """As ``150`` and ``48,842`` are."""
    return bool(re.fullmatch(r"\d+(?:[, ]\d{3})*", text))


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


def read_values(texts: Texts, place: Callable[[int, int], Place], grid: Grid, log: ReadingLog) -> Values:
    """Each distinct text is read once. `place` says where a row and column are, for messages."""
    codes, distinct = pd.factorize(texts.ravel())
    codes = codes.reshape(len(texts), -1)

    def where(code: int) -> str:
        return place(*np.argwhere(codes == code)[0]).words

    parsed = [parse(text) for text in distinct]
    unread = np.array(
        [not cell and not is_missing(text) for text, cell in zip(distinct, parsed, strict=True)]
    )
    if unread.any():
        raise _no_score(unread[codes], texts, place)
    mark = _decimal_mark([cell for cell in parsed if cell], grid, log)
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
        spread = _with_brackets(spread, brackets, digit, grid.name, log)
    percent = np.array([bool(cell and cell.percent) for cell in parsed])[codes]
    keeps_zeros = any(cell and _TRAILING_ZERO.search(cell.value) for cell in parsed)
    return Values(score, spread, _resolution(score, digit, keeps_zeros), percent)


def _no_score(unread: NDArray[np.bool_], texts: Texts, place: Callable[[int, int], Place]) -> AuditError:
    places = [place(row, column) for row, column in np.argwhere(unread)[:_MOST_LISTED]]
    distinct = list(dict.fromkeys(texts[unread]))
    if macro := _MACRO.search(distinct[0]):
        return AuditError(
            f"{places[0].words}: the macro {macro[0]} is not defined. Copy its \\newcommand into the file."
        )
    rows, columns = [*dict.fromkeys(at.row for at in places)], [*dict.fromkeys(at.column for at in places)]
    fixes = [
        Fix(f"you can do without {some(quoted(names), 3)}", each("--exclude", names))
        for names in sorted((columns, rows), key=len)
        if all(names)
    ]
    if len(distinct) == 1 and not any(map(str.isdigit, distinct[0])):
        fixes.insert(0, Fix(f"{distinct[0]!r} marks a missing score", ("--missing-code", distinct[0])))
    return NeedsFlags(
        f"{places[0].words}: {distinct[0][:60]!r} is not a score. Correct it if it is a slip.", *fixes
    )


class _MarkInDoubt(Exception):
    pass


def _numbers_in(cell: Cell, mark: str | None) -> tuple[float, float, float, float]:
    """The score, its spread, the number in its brackets, and the value of its last digit."""

    def plain(number: str) -> str:
        if not number or (mark in ("", ".") and PLAIN.fullmatch(number)):
            return number or "nan"
        if (text := numerals.plain(number, mark)) is None:
            raise _MarkInDoubt(numerals.doubt(number))
        return text

    # With a sign, it is a gain over a baseline.
    bracket = cell.bracket if cell.bracket[:1] not in "+-−–" and numerals.is_number(cell.bracket) else ""
    score = plain(cell.value)
    return float(score), float(plain(cell.spread)), float(plain(bracket)), _last_digit(score)


def _decimal_mark(parsed: list[Cell], grid: Grid, log: ReadingLog) -> str | None:
    numbers = [number for cell in parsed for number in (cell.value, cell.spread) if number]
    if stated := log.options.decimal:
        if numerals.marks_shown(numbers) in (set(), {stated}, {".", ","}):
            log.used.add("decimal")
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


def _with_brackets(spread: Floats, brackets: Floats, digit: Floats, source: str, log: ReadingLog) -> Floats:
    """A number in brackets or a subscript is the spread, unless it is a rank or there is a ± as well."""
    present = np.isfinite(brackets)
    numbers = brackets[present]
    like_ranks = ((numbers >= 1) & (numbers <= max(brackets.shape)) & (numbers % 0.5 == 0)).all()
    whole_beside_fractions = (numbers % 1 == 0).all() and (digit[present] < 1).any()
    if np.isfinite(spread).any() or like_ranks or whole_beside_fractions:
        log.notes.append(f"{source}: set aside the brackets or subscripts after the scores, such as ranks.")
        return spread
    return brackets


@lru_cache(maxsize=1 << 16)
def roughly(text: str) -> float:
    """A cell's number or NaN, for judging what a column is before its decimal mark is settled."""
    cell = parse(text)
    plain = cell and (numerals.plain(cell.value, ".") or numerals.plain(cell.value, ","))
    return float(plain or "nan")


def rough_numbers(texts: Texts) -> Floats:
    return np.array([roughly(text) for text in texts.ravel()], dtype=float).reshape(texts.shape)
