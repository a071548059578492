"""Reads each column of a table as numbers or as categories, and says where that may not be what was meant."""

import calendar
import re
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
from pandas.api import types

from protocol_audit.datasets.dates import date_readings, in_seconds
from protocol_audit.io import numerals

MAX_CATEGORIES = 50
MISSING = "\N{EMPTY SET} missing"
NUMBERS, DATES, DURATIONS, CATEGORIES, SET_ASIDE = "numbers", "dates", "durations", "categories", "set aside"

_NUMERIC_TYPES = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")
# What pandas calls an index once it has been saved as a column.
_SAVED_INDEX = re.compile(r"Unnamed: \d+(\.\d+)*|__index_level_\d+__")
_NAMES_ROWS = re.compile(r"index|level_\d+|(.*[ _.])?id|\.\.\.1", re.IGNORECASE)
_MONTH = "|".join(calendar.month_abbr[1:])
# Starts as a number or a date does, after any sign, bracket, currency or month. Codes such as A12 do not.
_NUMBER_LIKE = rf"\W*(?:[A-Z]{{1,3}}[^\w-]+-?)?\d|(?i:(?:\w+\W+)?(?:{_MONTH})[a-z]*\W+\d)"
_PLACEHOLDER_YEARS = (1, 9999)


class Feature(NamedTuple):
    """`values` are floats, or texts for categories. `doubt` continues a sentence about the column."""

    values: pd.Series
    kind: str
    doubt: str = ""


def read_feature(name: str, column: pd.Series) -> Feature:
    """Changing a column's type learns nothing from the rows, so it can be done before they are split."""
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    if _SAVED_INDEX.fullmatch(name) and not declared and _names_rows(column):
        return Feature(
            column, SET_ASIDE, "is set aside, as a saved index; to keep it as a feature, rename it"
        )
    if types.is_datetime64_any_dtype(column):
        return _dates(column)
    if types.is_timedelta64_dtype(column):
        return Feature(column.dt.total_seconds(), DURATIONS)
    if types.infer_dtype(column) in _NUMERIC_TYPES:
        numbers = pd.Series(column.to_numpy(dtype=float, na_value=np.nan), index=column.index)
        return Feature(numbers, NUMBERS, _doubt_on_numbers(name, numbers))
    texts = column.astype(str).astype(object).where(column.notna(), MISSING)
    categories = Feature(texts, CATEGORIES, _doubt_on_categories(texts))
    return categories if declared else _reinterpreted(categories)


def is_missing_word(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() in numerals.MISSING


def spelled_twice(values: Any) -> list[str]:
    """Distinct texts that differ only in letter case, encoding or what surrounds them: the first such set."""
    spellings: dict[str, list[str]] = {}
    for text in pd.unique(values):
        if isinstance(text, str):
            spellings.setdefault(normalize("NFKC", text).strip().rstrip(".").casefold(), []).append(str(text))
    return next((sorted(alike) for _, alike in sorted(spellings.items()) if len(alike) > 1), [])


def _reinterpreted(categories: Feature) -> Feature:
    """The texts as dates or numbers if they all are, and with a doubt if most of them are."""
    texts = categories.values
    blanks = [text for text in texts.unique() if is_missing_word(text)]
    present = ~texts.isin([MISSING, *blanks]).to_numpy()
    given = texts[present].str.strip()
    if given.empty:
        return categories
    numbers = pd.to_numeric(given, errors="coerce")
    if numbers.notna().all() and blanks:
        values = pd.to_numeric(texts.where(present)).astype(float)
        return Feature(values, NUMBERS, f"is read as numbers, with {blanks[0]!r} as missing")
    readings = [] if numbers.notna().all() else date_readings(given.reset_index(drop=True))
    are_dates = readings[0].notna().to_numpy() if readings else np.zeros(len(given), dtype=bool)
    if are_dates.all() and len(readings) == 1:
        dates = readings[0].set_axis(np.flatnonzero(present)).reindex(range(len(texts)))
        return _dates(dates.set_axis(texts.index))
    if are_dates.all():
        problem = "the day or the month could come first. Write its dates as 2024-12-31"
    elif are_dates.mean() > 0.5:
        problem = f"{given[~are_dates].iloc[0]!r} is no date like the others. Write its dates as 2024-12-31"
    elif numbers.notna().all():
        problem = "its numbers are held as text. Convert them"
    elif given.str.match(_NUMBER_LIKE).mean() >= 0.5:
        example = given[numbers.isna().to_numpy()].iloc[0]
        problem = f"{example!r} is no plain number or date. Write them as 1234.5 or 2024-12-31"
    else:
        return categories
    return categories._replace(doubt=f"counts as categories, since {problem}, or confirm with --categorical")


def _dates(dates: pd.Series) -> Feature:
    years = dates.dt.year
    doubt = ""
    if (odd := years[years.isin(_PLACEHOLDER_YEARS)]).size:
        doubt = (
            f"has dates in the year {odd.iloc[0]:.0f}, which dwarf its others; if they stand for no date, "
            "leave those cells empty"
        )
    return Feature(in_seconds(dates), DATES, doubt)


def _names_rows(column: pd.Series) -> bool:
    whole = types.is_integer_dtype(column) or types.infer_dtype(column) == "string"
    return bool(whole and column.is_unique)


def _doubt_on_numbers(name: str, numbers: pd.Series) -> str:
    values = numbers.to_numpy()
    if len(values) <= 2 or not np.isfinite(values).all() or (values != np.round(values)).any():
        return ""
    consecutive = values.max() - values.min() == len(values) - 1
    if _SAVED_INDEX.fullmatch(name) or ((consecutive or _NAMES_ROWS.fullmatch(name)) and numbers.is_unique):
        return "just numbers the rows; unless it is a feature, leave it out with --drop"
    return ""


def _doubt_on_categories(texts: pd.Series) -> str:
    distinct = texts.unique()
    if len(distinct) > MAX_CATEGORIES:
        return (
            f"has {len(distinct)} different texts, and all but the {MAX_CATEGORIES - 1} commonest count as "
            "one category; if it is an identifier or a date, leave it out with --drop"
        )
    blanks = [
        "" if text == MISSING else text for text in distinct if text == MISSING or is_missing_word(text)
    ]
    if twins := spelled_twice(distinct) or (sorted(blanks) if len(blanks) > 1 else []):
        return f"is read so that {' and '.join(map(repr, twins))} count as different categories"
    return ""
