"""Features: each column of a table as numbers, categories or text, with a doubt where that may be wrong."""

import calendar
import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from protocol_audit.datasets.times import date_readings, in_seconds
from protocol_audit.io import numerals

MAX_CATEGORIES = 50
MISSING = "\N{EMPTY SET} missing"
NUMBERS, DATES, DURATIONS, CATEGORIES, TEXT = "numbers", "dates", "durations", "categories", "free text"
SET_ASIDE = "set aside"
SAVED_INDEX = "it is a saved index"

_NUMERIC_TYPES = ("integer", "floating", "mixed-integer-float", "decimal", "boolean")
# What pandas calls an index once it has been saved as a column.
_SAVED_INDEX = re.compile(r"Unnamed: \d+(\.\d+)*|__index_level_\d+__")
_MONTH = "|".join(calendar.month_abbr[1:])
# Starts as a number or a date does, after any sign, bracket, currency or month. Codes such as A12 do not.
_NUMBER_LIKE = rf"\W*(?:[A-Z]{{1,3}}[^\w-]+-?)?\d|(?i:(?:\w+\W+)?(?:{_MONTH})[a-z]*\W+\d)"
# An answer with its number in a questionnaire, such as "1. Male" or "0_no".
_NUMBERED_LABEL = rf"\d+ ?(?:[.):] \D|[.):=_-] ?(?!(?:{_MONTH})\b)[^\W\d])"
# A day and month with a short year, perhaps with the hour; a year with its period; or a month by name.
_STAMP = (
    r"\d\d?([/.-])\d\d?\1\d\d(?:\d\d)?(?:[ T].*)?|(?:1[6-9]|20)\d\d[ /.:-]?[QWM]\d\d?|Q\d[ /-]\d{2,4}"
    r"|\d{4}([/.-])\d\d?\2\d\d?(?:[ T].*)?"
    rf"|(?i:(?:\d\d?\W)?(?:{_MONTH})[a-z]*\W+\d\d.*)"
)
_PLACEHOLDER_YEARS = (1, 9999)
_NEARLY_ALL = 0.9
_FEWEST_IDENTIFIERS = 10


class Feature(NamedTuple):
    """A column as floats, or as texts. `doubt` continues a sentence about it."""

    values: pd.Series
    kind: str
    doubt: str = ""


def read_feature(column: pd.Series) -> Feature:
    """Changing a column's type learns nothing from the rows, so it can be done before they are split."""
    if column.dtype.kind in "fiub":
        return Feature(_as_floats(column), NUMBERS)
    if types.is_datetime64_any_dtype(column):
        return _dates(column)
    if types.is_timedelta64_dtype(column):
        return Feature(column.dt.total_seconds(), DURATIONS)
    if types.infer_dtype(column) in _NUMERIC_TYPES:
        return Feature(_as_floats(column), NUMBERS)
    texts = column.astype(str).astype(object).where(column.notna(), MISSING)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return Feature(texts, CATEGORIES, _doubt_on_number_of_categories(texts))
    feature = _reinterpreted(Feature(texts, CATEGORIES, _doubt_on_categories(texts)))
    if feature.kind == CATEGORIES and is_free_text(column):
        doubt = "is read as free text: its words are weighted by TF-IDF, which is fitted on the training rows"
        return Feature(texts.where(column.notna(), ""), TEXT, doubt)
    return feature


def _as_floats(column: pd.Series) -> pd.Series:
    return pd.Series(column.to_numpy(dtype=float, na_value=np.nan), index=column.index, name=column.name)


def as_table(features: Mapping[str, Feature]) -> pd.DataFrame:
    """The columns as floats, dates and texts, with missing values as such."""
    columns = {}
    for name, (values, kind, _) in features.items():
        if kind == DATES:
            columns[name] = (1000 * values.to_numpy()).astype("datetime64[ms]")
        else:
            columns[name] = (values.mask(values == MISSING) if kind == CATEGORIES else values).to_numpy()
    return pd.DataFrame(columns)


def is_free_text(column: pd.Series) -> bool:
    """Whether its cells are phrases: too many to be categories, and made of words that recur among them."""
    if column.dtype.kind not in "OU" or isinstance(column.dtype, pd.CategoricalDtype):
        return False
    sample = column.dropna().iloc[:: len(column) // 1000 + 1].astype(str)
    distinct = sample.unique()
    if len(distinct) <= min(MAX_CATEGORIES, len(sample) / 2):
        return False
    phrases = [
        [word for word in text.lower().split() if len(word) > 1 and re.search(r"[^\W\d]", word)]
        for text in distinct
    ]
    words = pd.Series([word for phrase in phrases for word in set(phrase)])
    return bool(
        np.mean([len(phrase) for phrase in phrases]) >= 3 and words.duplicated(keep=False).mean() >= 0.25
    )


def are_stamps(column: pd.Series) -> bool:
    """Whether these could be times in a form that is not read as dates, such as 1/13/20, or with a slip."""
    first = column.iloc[:200].astype(str)
    is_stamp = first.astype(object).str.fullmatch(_STAMP)
    return bool(is_stamp.mean() >= _NEARLY_ALL and column.nunique() > len(column) / 2)


def is_row_number(column: pd.Series) -> bool:
    """Whether these numbers were handed out one to a row, and not measured.

    Measurements that lay this close together would now and then coincide. An income is spared, since it lies
    thousands from the next. So are numbers with gaps, unless the file is in their order.
    """
    if column.dtype.kind not in "iuf" or len(column) < _FEWEST_IDENTIFIERS:
        return False
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if not (np.abs(values) < 2**62).all() or (values % 1 != 0).any():
        return False
    gaps = np.diff(np.sort(values)).astype(np.int64)
    if np.mean(gaps == 0) > 0.02:
        return False
    is_in_order = (np.diff(values) >= 0).all() or (np.diff(values) <= 0).all()
    gap = np.median(gaps) / (np.gcd.reduce(gaps) if is_in_order else 1)
    if (gaps == 0).any():  # a few records were entered twice
        return bool(gap == 1)
    return bool(len(values) >= _FEWEST_IDENTIFIERS * gap and (gap <= 2 or is_in_order))


def why_it_names_rows(name: str, feature: Feature, is_original: NDArray[np.bool_]) -> str:
    """What makes this column an identifier, to follow "since". Empty if it is none.

    Only the rows marked in `is_original` count, because the copy of a row has its identifier too.
    """
    values = feature.values if is_original.all() else feature.values[is_original]
    if _SAVED_INDEX.fullmatch(name) and values.is_unique:
        is_whole = feature.kind != NUMBERS or (values % 1 == 0).all()
        return SAVED_INDEX if is_whole else ""
    if feature.kind == NUMBERS:
        return "it just numbers the rows" if is_row_number(values) else ""
    if feature.kind == CATEGORIES:
        texts = values[values != MISSING]
        if len(texts) >= max(_FEWEST_IDENTIFIERS, len(values) / 2) and texts.nunique() >= _NEARLY_ALL * len(
            texts
        ):
            return f"nearly every row has a text of its own there, such as {texts.iloc[0][:40]!r}"
    return ""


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
    elif (given.str.match(_NUMBER_LIKE) & ~given.str.match(_NUMBERED_LABEL)).mean() >= 0.5:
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


def _doubt_on_number_of_categories(texts: pd.Series) -> str:
    if (count := texts.nunique()) <= MAX_CATEGORIES:
        return ""
    return (
        f"has {count} different texts, and all but the {MAX_CATEGORIES - 1} commonest count as one category"
    )


def _doubt_on_categories(texts: pd.Series) -> str:
    if doubt := _doubt_on_number_of_categories(texts):
        return doubt
    distinct = texts.unique()
    blanks = [
        "" if text == MISSING else text for text in distinct if text == MISSING or is_missing_word(text)
    ]
    if twins := spelled_twice(distinct) or (sorted(blanks) if len(blanks) > 1 else []):
        return f"is read so that {' and '.join(map(repr, twins))} count as different categories"
    return ""
