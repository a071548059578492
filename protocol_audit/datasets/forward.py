"""Time: reading a column of it, and splits that train on the past and test on what follows."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protocol_audit.datasets.dataset import Indices, Split
from protocol_audit.datasets.dates import date_readings
from protocol_audit.errors import AuditError

# A group that spans a split can serve only one side of it. Most are more use in training.
TESTED_SHARE = 1 / 3


def forward_splits(time: NDArray[np.float64], count: int, gap: float = 0, groups: Any = None) -> list[Split]:
    """Each split tests on the next stretch of time, and trains on all that came more than `gap` before it.

    Equal times stay together, and no group is on both sides.
    """
    moments, in_order = np.unique(time), np.argsort(time, kind="stable").astype(np.int32)
    if len(moments) <= count:
        raise AuditError(
            f"{count} forward splits need more than {len(moments)} different times. Choose fewer with --cv,"
            " or give a finer --time."
        )
    splits = []
    length = len(moments) // (count + 1)  # as in scikit-learn's TimeSeriesSplit, which makes no single split
    for number, stretch in enumerate(np.split(moments[-count * length :], count), start=1):
        start, end = stretch[0], stretch[-1]
        train = in_order[time[in_order] < start - gap]
        test = in_order[(start <= time[in_order]) & (time[in_order] <= end)]
        if groups is not None:
            train, test = _with_groups_apart(train, test, pd.factorize(groups)[0], seed=number)
        if not len(train):
            fix = "Choose a shorter --gap, or fewer" if gap else "Give more groups, or choose fewer"
            raise AuditError(
                f"forward split {number} has no earlier rows to train on. {fix} splits with --cv."
            )
        splits.append(Split(train, test))
    return splits


def _with_groups_apart(train: Indices, test: Indices, group: NDArray[Any], seed: int) -> Split:
    spanning = np.random.RandomState(seed).permutation(np.intersect1d(group[train], group[test]))
    tested, trained = np.split(spanning, [int(np.ceil(TESTED_SHARE * len(spanning)))])
    return Split(train[~np.isin(group[train], tested)], test[~np.isin(group[test], trained)])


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
