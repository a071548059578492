"""The same rows split in other ways: with a part hidden, or blind to groups or time.

Each function returns a data set that shares the features of the one given, and numbers its rows alike.
"""

from collections.abc import Iterable
from dataclasses import replace
from math import ceil

import numpy as np
import pandas as pd

from protocol_audit.datasets.dataset import Dataset, Indices, Rows, Split
from protocol_audit.datasets.splitting import forward_splits, random_folds, random_splitter
from protocol_audit.seeds import derive_seed

HIDDEN_PARTS = 5
"""The lockbox hides one of this many parts."""

FEWEST_UNITS = 10
"""With fewer groups or rows, the hidden fifth would be a single one."""

MOST_FOLDS = 10
"""In one repeat of the lockbox. Leave-one-out would cost a search for every row of every repeat."""

RANDOM_SPLITS = 5
"""In one repeat of the lockbox, where the data set's own splits are no folds."""


def repeats_of(splits: tuple[Split, ...]) -> list[range]:
    """The splits' indices in runs that test on no row twice: the repeats of a cross-validation."""
    starts, tested = [0], np.zeros(1 + max(int(split.test.max()) for split in splits), dtype=bool)
    for index, split in enumerate(splits):
        if tested[split.test].any():
            starts.append(index)
            tested[:] = False
        tested[split.test] = True
    return [range(start, end) for start, end in zip(starts, [*starts[1:], len(splits)], strict=True)]


def why_nothing_can_be_hidden(dataset: Dataset) -> str | None:
    """What keeps the lockbox from this data set, if anything does."""
    noun = "rows" if dataset.groups is None else "groups"
    if dataset.n_units < FEWEST_UNITS:
        return f"it has {dataset.n_units} {noun}, and hiding a fifth takes {FEWEST_UNITS}"
    if (rarer := _units_of_rarer_class(dataset)) < HIDDEN_PARTS:
        return f"its rarer class is in {rarer} {noun}, and hiding a fifth takes {HIDDEN_PARTS}"
    return None


def with_hidden_rows(dataset: Dataset, seed: int, fewest_splits: int = 1) -> Dataset:
    """A random fifth of the rows or groups is hidden, and the rest split as the whole was, in one repeat."""
    part = random_folds(_rows(dataset), HIDDEN_PARTS, not dataset.regression, derive_seed(seed, "hidden"))
    rest = replace(dataset, hidden=part[0].test)
    if dataset.time is not None:
        return replace(rest, splits=_forward(rest))
    test_share = float(np.mean([len(test) / (len(train) + len(test)) for train, test in dataset.splits]))
    in_folds = len(repeats_of(dataset.splits)[0]) > 1 and test_share <= 0.5
    if in_folds:
        # No more folds than can each test on both classes.
        most = min(MOST_FOLDS, _units_of_rarer_class(rest))
        n_folds = max(2, min(round(1 / test_share), most))
        return replace(rest, splits=_folds(rest, n_folds, ceil(fewest_splits / n_folds), seed))
    rows, count = _rows(rest), max(min(RANDOM_SPLITS, len(dataset.splits)), fewest_splits)
    splitter = random_splitter(rows, count, test_share, not dataset.regression, seed)
    return replace(rest, splits=_renumbered(splitter.split(*rows), rest.visible))


def ignoring_groups(dataset: Dataset, seed: int) -> Dataset:
    """Rows are dealt to the splits at random, and the groups that a search is told mean nothing.

    Each split keeps its size and its count of each class. Were only one protocol's folds stratified, that
    alone would pass for flattery in one audit of nine.
    """
    assert dataset.groups is not None
    random = np.random.RandomState(derive_seed(seed, "ignore-groups"))
    groups = dataset.groups[_shuffle_within_classes(dataset, random)]
    if dataset.time is not None:
        return replace(dataset, groups=groups, splits=_forward(replace(dataset, groups=None)))
    splits = []
    for repeat in repeats_of(dataset.splits):
        swap = _shuffle_within_classes(dataset, random)
        splits += [Split(*(np.sort(swap[side]) for side in dataset.splits[index])) for index in repeat]
    return replace(dataset, groups=groups, splits=tuple(splits))


def ignoring_time(dataset: Dataset, seed: int) -> Dataset:
    """Shuffled folds in place of as many forward splits. Groups stay whole."""
    count = len(dataset.splits)
    return replace(dataset, time=None, splits=_folds(dataset, max(count, 2), 1, seed)[:count])


def in_random_order(dataset: Dataset, seed: int) -> Dataset:
    """The same forward splits, after the rows have swapped their times at random."""
    assert dataset.time is not None
    swap = np.random.RandomState(derive_seed(seed, "order")).permutation(len(dataset.y)).astype(np.int32)
    shuffled = replace(dataset, time=dataset.time[np.argsort(swap)])
    if dataset.groups is not None:
        return replace(shuffled, splits=_forward(shuffled))
    return replace(shuffled, splits=_renumbered(dataset.splits, swap))


def _shuffle_within_classes(dataset: Dataset, random: np.random.RandomState) -> Indices:
    """For each visible row, another of its class to take its place."""
    swap, visible = np.arange(len(dataset.y), dtype=np.int32), dataset.visible
    classes = np.zeros(len(visible)) if dataset.regression else pd.factorize(dataset.y[visible])[0]
    for code in np.unique(classes):
        swap[visible[classes == code]] = random.permutation(visible[classes == code])
    return swap


def _units_of_rarer_class(dataset: Dataset) -> int:
    """The groups, or else rows, that hold the second commonest class. For a quantity, all of them."""
    rows = _rows(dataset)
    units = pd.Series(np.arange(len(rows.y)) if rows.groups is None else rows.groups)
    if dataset.regression:
        return int(units.nunique())
    return int(units.groupby(rows.y).nunique().nlargest(2).iloc[-1])


def _folds(dataset: Dataset, n_folds: int, repeats: int, seed: int) -> tuple[Split, ...]:
    rows, stratify = _rows(dataset), not dataset.regression
    drawn = (random_folds(rows, n_folds, stratify, derive_seed(seed, "folds", n)) for n in range(repeats))
    return _renumbered((split for folds in drawn for split in folds), dataset.visible)


def _forward(dataset: Dataset) -> tuple[Split, ...]:
    assert dataset.time is not None
    count = len(dataset.splits)
    pairs = forward_splits(dataset.time[dataset.visible], max(count, 2), dataset.gap, _rows(dataset).groups)
    return _renumbered(pairs[:count], dataset.visible)


def _rows(dataset: Dataset) -> Rows:
    """The visible rows as a splitter needs them, without a copy of the features."""
    return Rows(np.arange(len(dataset.y)), dataset.y, dataset.groups).take(dataset.visible)


def _renumbered(pairs: Iterable[tuple[Indices, Indices]], rows: Indices) -> tuple[Split, ...]:
    return tuple(Split(rows[train], rows[test]) for train, test in pairs)
