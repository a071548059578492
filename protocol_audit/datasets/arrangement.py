"""The arrangement of a data set's rows: in order of time, sampled, and split with their copies."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import resample

from protocol_audit.datasets.dataset import Dataset, Indices, Split
from protocol_audit.datasets.related_rows import joined_by_copies, share_torn
from protocol_audit.datasets.source import Data
from protocol_audit.datasets.splitting import (
    DEFAULT_FORWARD_SPLITS,
    DEFAULT_SCHEME,
    draw_forward_splits,
    draw_splits,
    runs_forwards,
)
from protocol_audit.datasets.times import read_time
from protocol_audit.errors import AuditError
from protocol_audit.findings import warning
from protocol_audit.seeds import derive_seed

# Fewer copies across a split than this cannot move an error rate by more than about a point.
_NOTABLE_COPIES = 0.01


def with_splits(
    dataset: Dataset, data: Data, time: Any, copy_sets: Indices | None, max_splits: int | None, seed: int
) -> Dataset:
    """`dataset` comes with the source's own splits, if it has any."""
    had_splits, lists_rows = bool(dataset.splits), isinstance(data.cv, list | tuple | Iterator)
    is_scheme = isinstance(data.cv, str | int | np.integer) and not runs_forwards(data.cv)
    if copy_sets is not None and time is None and (is_scheme or (data.cv is None and not had_splits)):
        dataset = _with_copies_as_groups(dataset, copy_sets)
    if time is not None:
        dataset = _sorted_by_time(dataset, time, data.gap)
    elif data.gap is not None:
        raise AuditError("--gap has no effect without --time. Name the column of times, or leave --gap out.")
    if data.max_rows is not None and len(dataset.y) > data.max_rows:
        if lists_rows:
            raise AuditError(
                "its splits number rows that max_rows would sample. Give a splitter, or leave one out."
            )
        dataset = _sampled(dataset, data.max_rows, derive_seed(seed, dataset.name, "sample"))
    if data.cv is not None or not dataset.splits:
        dataset = _split(dataset, data, derive_seed(seed, dataset.name, "splits"))
        dataset = _described(dataset, had_splits, data.cv is None, max_splits)
    if lists_rows:
        dataset = _renumbered(dataset)
    dataset = replace(dataset, splits=dataset.splits[:max_splits])
    _check_splits(dataset)
    # Splits that are the user's own, or run forwards, stand even if they part copies.
    share = 0.0 if copy_sets is None else share_torn(copy_sets[dataset.places], dataset.splits)
    if share >= _NOTABLE_COPIES:
        dataset = replace(dataset, findings=(warning("duplicate-rows", dataset=dataset.name, share=share),))
    return dataset


def _described(dataset: Dataset, had_splits: bool, is_default: bool, max_splits: int | None) -> Dataset:
    note = f"split by {dataset.splitting}"
    if had_splits:
        note += ", in place of its own splits"
    if is_default:
        note += " (the default; --cv changes it)"
    if max_splits is not None and max_splits < len(dataset.splits):
        dataset = replace(dataset, splitting=f"the first of {dataset.splitting}")
    return dataset.with_notes(note)


def _renumbered(dataset: Dataset) -> Dataset:
    """The user's splits number the rows as they were given, and those may have been sorted since."""
    if dataset.row_numbers is None:
        return dataset
    place = np.argsort(dataset.row_numbers).astype(np.int32)
    splits = (Split(np.sort(place[train]), np.sort(place[test])) for train, test in dataset.splits)
    return replace(dataset, splits=tuple(splits))


def _with_copies_as_groups(dataset: Dataset, copy_sets: Indices) -> Dataset:
    n_copies = len(copy_sets) - copy_sets.max() - 1
    note = f"{n_copies:,} of its rows repeat others beyond chance, and stay with them in each split"
    if dataset.groups is None:
        return replace(dataset, groups=copy_sets, group_name="distinct record").with_notes(note)
    joined = joined_by_copies(dataset.groups, copy_sets)
    if joined is None:
        return dataset
    return replace(dataset, groups=joined).with_notes(f"{note}, which joins some groups")


def _sorted_by_time(dataset: Dataset, given: Any, gap: float | str | None) -> Dataset:
    time, length = read_time(given, gap, len(dataset.y))
    # Equal times go by their content, so that the order of the file changes nothing.
    content = pd.DataFrame({"y": dataset.y, "group": dataset.groups})
    if isinstance(dataset.X, np.ndarray | pd.DataFrame) and dataset.X.ndim == 2:
        content = pd.concat([content, pd.DataFrame(dataset.X).reset_index(drop=True)], axis=1)
    order = np.lexsort((pd.util.hash_pandas_object(content, index=False), time))
    return _subset(replace(dataset, time=time, gap=length, time_declared=True), order)


def _sampled(dataset: Dataset, size: int, seed: int) -> Dataset:
    if size < 2:
        raise AuditError(f"max_rows is {size}. It must be at least 2.")
    classes = None if dataset.regression else dataset.y
    rows = np.arange(len(dataset.y))
    chosen = resample(rows, n_samples=size, replace=False, stratify=classes, random_state=seed)
    sample = _subset(dataset, np.sort(chosen))  # in their order, which a time series needs
    notes = [f"a seeded sample of {size} of its {len(rows)} rows is used"]
    if classes is not None and (lost := len(pd.unique(classes)) - len(pd.unique(sample.y))):
        notes.append(f"that sample misses {lost} of its classes, which have too few rows")
    return sample.with_notes(*notes)


def _subset(dataset: Dataset, chosen: Indices) -> Dataset:
    rows = dataset.rows.take(chosen)
    return replace(
        dataset,
        X=rows.X,
        y=rows.y,
        groups=rows.groups,
        splits=(),
        time=None if dataset.time is None else dataset.time[chosen],
        table=None if dataset.table is None else dataset.table.iloc[chosen],
        time_column=None if dataset.time_column is None else dataset.time_column.iloc[chosen],
        group_column=None if dataset.group_column is None else dataset.group_column.iloc[chosen],
        row_numbers=dataset.places[chosen],
    )


def _default_scheme(dataset: Dataset) -> str:
    if dataset.time is None:
        return DEFAULT_SCHEME
    # A short panel has fewer periods to test on.
    n_later = len(np.unique(dataset.time)) - 1
    if n_later < 2:
        raise AuditError(
            f"--time has {n_later + 1} different values, and two forward splits need 3. Give finer times."
        )
    return f"timeseries:{min(DEFAULT_FORWARD_SPLITS, n_later)}"


def _split(dataset: Dataset, data: Data, seed: int) -> Dataset:
    cv = _default_scheme(dataset) if data.cv is None else data.cv
    if dataset.time is not None and isinstance(cv, str | int | np.integer):
        splits, splitting = draw_forward_splits(str(cv), dataset.time, dataset.gap, dataset.groups)
        if dataset.gap:
            splitting += f", after a gap of {data.gap}"
        return replace(dataset, splits=splits, splitting=splitting)
    splits, splitting = draw_splits(cv, dataset.rows, stratify=not dataset.regression, seed=seed)
    if dataset.time is None and runs_forwards(cv):
        dataset = replace(dataset, time=np.arange(len(dataset.y), dtype=float), gap=getattr(cv, "gap", 0.0))
    return replace(dataset, splits=splits, splitting=splitting)


def _check_splits(dataset: Dataset) -> None:
    if not dataset.splits:
        raise AuditError("it has no splits. Give at least one, or a --cv scheme.")
    for number, (train, test) in enumerate(dataset.splits, start=1):
        if not dataset.regression and len(pd.unique(dataset.y[train])) < 2:
            raise AuditError(
                f"the {len(train)} training rows of split {number} are all of one class. "
                "Give more rows of the other classes, or choose other splits with --cv."
            )
        if dataset.time is not None and dataset.time[train].max() + dataset.gap >= dataset.time[test].min():
            raise AuditError(
                f"split {number} trains on rows that are not earlier than its test rows, by the gap, as"
                " --time asks. Give a number of splits as --cv, or leave it out."
            )
