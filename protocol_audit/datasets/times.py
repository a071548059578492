"""Times: dates that are written as text, and the column that `--time` names."""

import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from protocol_audit.errors import AuditError

_MOST_EXAMPLES = 20
_PLAIN_ISO = r"\d{4}-\d\d-\d\d(?:[ T][\d:]+)?"
_YEAR_DAY_MONTH = re.compile(r"%Y\W*%d")


def date_readings(texts: pd.Series) -> list[pd.Series]:
    """The different ways to read the most of these texts as dates of one format, with NaT for the others.

    There are two where 01/02/2024 could be either way round, and none where no text is a date.
    """
    readings: list[pd.Series] = []
    for layout in _formats(texts):
        dates = pd.to_datetime(texts, format=layout, utc=True, errors="coerce")
        if layout == "ISO8601" and dates.isna().any() and texts.str.fullmatch(_PLAIN_ISO).all():
            with suppress(ValueError):  # pandas 2 reads no year after 2262, such as the placeholder 9999
                dates = pd.Series(np.array(texts.tolist(), dtype="datetime64[s]"), index=texts.index)
        if layout == "ISO8601" and dates.notna().all():
            return [dates]
        if dates.notna().any() and not any(dates.equals(known) for known in readings):
            readings.append(dates)
    most = max((dates.count() for dates in readings), default=0)
    return [dates for dates in readings if dates.count() == most]


def in_seconds(dates: pd.Series) -> pd.Series:
    """Since 1970. They are not taken through nanoseconds, which end in the year 2262."""
    moments = (dates if dates.dt.tz is None else dates.dt.tz_convert(None)).to_numpy()
    return pd.Series((moments - np.datetime64(0, "s")) / np.timedelta64(1, "s"), index=dates.index)


def _formats(texts: pd.Series) -> list[str]:
    """What pandas makes of several texts, since the first may be no date, or a May that hides its format."""
    distinct = texts.drop_duplicates()
    distinct = distinct[distinct.str.contains(r"\d{4}", na=False)]
    examples = distinct.iloc[:: len(distinct) // _MOST_EXAMPLES + 1]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas remarks on the order of day and month, which is settled here
        guesses = [
            guess_datetime_format(text, dayfirst=first) for text in examples for first in (False, True)
        ]
    # A year alone is a number, a month alone is a category, and nobody writes the day between them.
    formats = [
        guess
        for guess in dict.fromkeys(guesses)
        if guess and "%Y" in guess and re.search("%[mbB]", guess) and not _YEAR_DAY_MONTH.match(guess)
    ]
    return ["ISO8601", *formats] if examples.str.match(r"\d{4}-\d\d-\d\d").any() else formats


# The column of times


def read_time(given: Any, gap: float | str | None, n_rows: int) -> tuple[NDArray[np.float64], float]:
    """The times as numbers, which for dates are seconds, and the gap in the same unit."""
    if np.shape(given) != (n_rows,):
        raise AuditError(f"the times have shape {np.shape(given)}. Give one for each of the {n_rows} rows.")
    column = pd.Series(given).reset_index(drop=True)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif isinstance(column.dtype, pd.CategoricalDtype):
        column = column.cat.codes.where(column.notna()) if column.cat.ordered else column.astype(object)
    column = column.infer_objects()
    if column.isna().any():
        raise AuditError(f"the time is missing in data row {column.isna().idxmax() + 1}. Give every row one.")
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(dtype=float), _gap_in_units(gap)
    if not pd.api.types.is_timedelta64_dtype(column):
        dates = column if pd.api.types.is_datetime64_any_dtype(column) else _dates(column.astype(str))
        column = dates - dates.min()
    return column.dt.total_seconds().to_numpy(dtype=float), _gap_in_seconds(gap)


def _dates(texts: pd.Series) -> pd.Series:
    readings = date_readings(texts.str.strip())
    if not readings or readings[0].isna().any():
        row = readings[0].isna().idxmax() if readings else 0
        raise AuditError(
            f"the time {texts[row]!r} in data row {row + 1} is no date or number like the others. Write"
            " times as 2024-12-31 or 2024-12-31 23:59."
        )
    if (differs := readings[0] != readings[-1]).any():
        raise AuditError(
            f"the time {texts[differs.idxmax()]!r} could have the day or the month first. Write dates as"
            " 2024-12-31."
        )
    return readings[0]


def _gap_in_units(gap: float | str | None) -> float:
    units = pd.to_numeric(0 if gap is None else gap, errors="coerce")
    if not 0 <= units < np.inf:
        raise AuditError(f"--gap is {gap!r}, and the times are plain numbers. Give a number in their unit.")
    return float(units)


def _gap_in_seconds(gap: Any) -> float:
    if gap in (None, 0, "0"):
        return 0.0
    # pandas would take a bare number for nanoseconds.
    has_unit = pd.isna(pd.to_numeric(str(gap), errors="coerce"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it prefers 7D to 7d
        duration = pd.to_timedelta(gap, errors="coerce") if has_unit else pd.NaT
    if pd.isna(duration) or duration < pd.Timedelta(0):
        raise AuditError(f"--gap is {gap!r}, and the times are dates. Give a duration such as 7d or 12h.")
    return float(duration.total_seconds())
