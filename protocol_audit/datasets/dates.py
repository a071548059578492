"""Dates that are written as text."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

_MOST_EXAMPLES = 20
_YEAR_DAY_MONTH = re.compile(r"%Y\W*%d")


def date_readings(texts: pd.Series) -> list[pd.Series]:
    """The different ways to read the most of these texts as dates of one format, with NaT for the others.

    There are two where 01/02/2024 could be either way round, and none where no text is a date.
    """
    readings: list[pd.Series] = []
    for layout in _formats(texts):
        dates = pd.to_datetime(texts, format=layout, utc=True, errors="coerce")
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
    distinct = distinct[distinct.str.contains(r"\d{4}")]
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
