"""What users are told of a data set: how it was read, what is odd about its splits, and why a fit failed."""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from hashlib import sha256

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from protocol_audit.datasets.dataset import Dataset
from protocol_audit.datasets.features import CATEGORIES, SET_ASIDE
from protocol_audit.findings import Finding, warning

_MOST_LISTED = 200


def describe_columns(dataset: Dataset) -> str:
    """What every column of a table was read as, a line for each kind. Empty if the columns have no names."""
    by_kind: dict[str, list[str]] = {}
    for name, kind in dataset.columns.items():
        count = f" ({dataset.X[name].nunique()})" if kind == CATEGORIES else ""
        by_kind.setdefault(kind, []).append(name + count)
    lines = []
    for kind, names in by_kind.items():
        more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
        lines.append(f"  {kind}: {', '.join(names[:_MOST_LISTED])}{more}")
    return "\n".join([f"Columns of {dataset.name}:", *lines]) if lines else ""


def split_findings(datasets: Sequence[Dataset]) -> Iterator[Finding]:
    """Warnings of repeated splits, misplaced rows, and rows that belong together."""
    if repeats := {dataset.name: facts for dataset in datasets if (facts := _repeats(dataset))}:
        yield warning("repeated-splits", datasets=repeats)
    for dataset in datasets:
        yield from _misplaced(dataset)
        if dataset.time is not None and not dataset.time_declared:
            yield warning("unknown-order", dataset=dataset.name)
        yield from dataset.findings


def _repeats(dataset: Dataset) -> dict[str, object] | None:
    first_seen: dict[bytes, int] = {}
    repeats = []
    for number, split in enumerate(dataset.splits, start=1):
        content = b"|".join(np.sort(side).tobytes() for side in split)
        if (first := first_seen.setdefault(sha256(content).digest(), number)) != number:
            repeats.append([number, first])
    if not repeats:
        return None
    return {"n_distinct": len(first_seen), "n_splits": len(dataset.splits), "example": repeats[0]}


def _misplaced(dataset: Dataset) -> Iterator[Finding]:
    warn = partial(warning, dataset=dataset.name, n_splits=len(dataset.splits))
    if not dataset.regression:
        classes = pd.factorize(dataset.y)[0]
        if unseen := sum(not np.isin(classes[test], classes[train]).all() for train, test in dataset.splits):
            yield warn("unseen-class", n_affected=unseen)
    shared_rows = [int(np.isin(test, train).sum()) for train, test in dataset.splits]
    if any(shared_rows):
        yield warn("rows-on-both-sides", n_affected=sum(map(bool, shared_rows)), most_rows=max(shared_rows))
    if dataset.groups is not None:
        groups = pd.factorize(dataset.groups)[0]
        if torn := sum(np.isin(groups[test], groups[train]).any() for train, test in dataset.splits):
            yield warn("groups-on-both-sides", n_affected=int(torn))


def twin_share(dataset: Dataset) -> float | None:
    """The share of test rows that equal another row of their training set, target included.

    None where the features are no plain table.
    """
    if not isinstance(dataset.X, np.ndarray | pd.DataFrame) or dataset.X.ndim != 2:
        return None
    try:
        pattern = _patterns(_whole_rows(dataset))
    except TypeError:  # cells that hold lists
        return None
    return float(np.mean([np.isin(pattern[test], pattern[train]).mean() for train, test in dataset.splits]))


def _whole_rows(dataset: Dataset) -> pd.DataFrame:
    features = pd.DataFrame(dataset.X).reset_index(drop=True)
    return pd.concat([features, pd.Series(dataset.y)], axis=1, ignore_index=True)


def _patterns(table: pd.DataFrame) -> NDArray[np.intp]:
    """A number for each row, which equal rows share."""
    return np.asarray(pd.factorize(pd.util.hash_pandas_object(table, index=False))[0])


def advice_for(failure: str, dataset: Dataset) -> str:
    """A sentence to append, with its leading space, or nothing."""
    if "'groups' parameter should not be None" in failure:
        if dataset.groups is None:
            return " Name the column of groups with --groups."
        return (
            " Groups reach folds inside another estimator only under"
            " sklearn.set_config(enable_metadata_routing=True)."
        )
    for name, kind in dataset.columns.items():
        if kind == SET_ASIDE and re.search(rf"['\"]{re.escape(name)}['\"]|not a column of", failure):
            return f" Column {name!r} was set aside as an identifier; --allow {shlex.quote(name)} keeps it."
    if "could not convert string to float" in failure and dataset.preparation is None:
        return " Encode the text in its pipeline, or pass --preprocess standard."
    return ""
