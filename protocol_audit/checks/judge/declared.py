"""Reads the columns that `--groups` and `--time` name, as one number for each row."""

import warnings

import numpy as np

from protocol_audit.checks.judge.experiments import is_present
from protocol_audit.checks.judge.splits import RowValues, Split
from protocol_audit.checks.records import Array, Rows, Trace, column_of


class Unreadable(Exception):
    """The times cannot be put in order. The argument is one of them."""


def groups(trace: Trace, name: str, split: Split) -> RowValues:
    if name in trace.declared:
        return RowValues.of_names(_aligned(trace.declared[name], split))
    import pandas as pd

    from protocol_audit.datasets.related_rows import group_values

    column, pairs = column_of(name), []
    for rows, texts in _aligned(trace.declared[column], split):
        found = group_values(pd.DataFrame({column: texts}), name)
        assert found is not None
        pairs.append((rows, found[1].to_numpy().astype(str)))
    return RowValues.of_names(pairs)


def times(trace: Trace, name: str, split: Split) -> RowValues:
    pairs = _aligned(trace.declared[name], split)
    # The script's own reading of its dates is better than a guess.
    parsed = [rows for rows, values in pairs if values.dtype.kind == "M"]
    pairs = [p for p in pairs if p[1].dtype.kind == "M" or not any(np.isin(p[0], r).any() for r in parsed)]
    numbers = [_numbers(values) for _, values in pairs]
    return RowValues(np.concatenate([rows for rows, _ in pairs]), np.concatenate(numbers))


def _aligned(pairs: list[tuple[Rows, Array]], split: Split) -> list[tuple[Rows, Array]]:
    """A column in a file of its own goes with the labels by position, if it is just as long."""
    scored = np.concatenate([split.scored.rows, split.scored.label_rows])
    if any(np.isin(scored, rows).any() for rows, _ in pairs):
        return pairs
    columns, values = split.evaluation.labels.columns, pairs[-1][1]
    return [(column.rows, values) for column in columns if len(column.values) == len(values)] or pairs


def _numbers(values: Array) -> Array:
    if values.dtype.kind == "f":
        return values
    dates = values if values.dtype.kind == "M" else _dates(values)
    return np.where(np.isnat(dates), np.nan, dates.astype("datetime64[us]").astype(float))


def _dates(texts: Array) -> Array:
    """Day and month may stand in either order, as long as only one of them fits or both sort alike."""
    import pandas as pd

    present, readings = is_present(texts), []
    for options in ({"format": "ISO8601"}, {"dayfirst": False}, {"dayfirst": True}):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            dates = pd.to_datetime(texts, errors="coerce", utc=True, **options).tz_localize(None).to_numpy()
        if not np.isnat(dates[present]).any():
            if "format" in options:
                return np.asarray(dates)
            readings.append(np.asarray(dates))
    if len({np.argsort(dates, kind="stable").tobytes() for dates in readings}) != 1:
        raise Unreadable(str(texts[present][0]))
    return readings[0]
