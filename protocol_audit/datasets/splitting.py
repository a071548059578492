"""Splits: the schemes that `--cv` names, as folds, random splits or forward splits."""

import re
import warnings
from collections.abc import Iterable, Iterator
from copy import copy
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import model_selection
from sklearn.metrics import adjusted_rand_score

from protocol_audit.datasets.dataset import Dataset, Indices, Rows, Split
from protocol_audit.errors import AuditError
from protocol_audit.seeds import derive_seed

DEFAULT_SCHEME = "4x5"
DEFAULT_FORWARD_SPLITS = 5
MAX_SPLITS = 10_000
# Two sets of folds that agree more than this (by the adjusted Rand index) are hardly a repeat.
MOST_AGREEMENT = 0.5
# scikit-learn takes about a second to stratify this many groups.
MOST_GROUPS_TO_BALANCE = 2_000
SCHEMES = (
    "'10' (ten folds), '4x5' (four repeats of five folds), 'shuffle:30:0.25' (30 random splits that "
    "test on a quarter of the rows) or 'timeseries:8' (eight splits that train on the past)"
)

FOLDS = re.compile(r"(?:kfold:)?(?:([1-9]\d*)[x×])?(\d+)")
SHUFFLE = re.compile(r"shuffle:([1-9]\d*)(?::(0?\.\d+))?")
_TIME = re.compile(r"timeseries:(\d+)")

# A group that spans a split can serve only one side of it. Most are more use in training.
TESTED_SHARE = 1 / 3


def draw_splits(cv: Any, rows: Rows, *, stratify: bool, seed: int) -> tuple[tuple[Split, ...], str]:
    """The splits that `cv` makes of these rows, and a phrase that describes them."""
    try:
        with warnings.catch_warnings():
            # Ignored groups and thin classes are found, and reported, from the splits themselves.
            warnings.simplefilter("ignore", UserWarning)
            pairs, description = _pairs(cv, rows, stratify, seed)
            drawn = list(islice(pairs, MAX_SPLITS + 1))
    except AuditError:
        raise
    except (ValueError, TypeError) as error:
        raise AuditError(
            f"cannot split {len(rows.y)} rows with cv={cv!r}: {error} Give more rows, or choose "
            "fewer folds with --cv."
        ) from error
    _check_count(len(drawn))
    return as_splits(drawn, len(rows.y)), description


def draw_forward_splits(
    cv: str | int, time: NDArray[np.float64], gap: float, groups: Any
) -> tuple[tuple[Split, ...], str]:
    """As `draw_splits`, for a scheme on rows whose time is declared."""
    text = str(cv).replace(" ", "").lower()
    count = text.removeprefix("timeseries:")
    if not count.isdecimal() or int(count) < 2:
        raise AuditError(
            f"--cv {text} does not split forwards in time, as --time asks. Give a number of splits from 2,"
            " such as --cv 8; to see what random folds would report, add --protocol ignore-time."
        )
    _check_count(int(count))
    pairs = forward_splits(time, int(count), gap, groups)
    description = f"{count} splits that train on earlier rows and test on later ones"
    if groups is not None:
        description += " of other groups"
    return as_splits(pairs, len(time)), description


def runs_forwards(cv: Any) -> bool:
    """Whether this takes the order of the rows for their order in time."""
    named = isinstance(cv, str) and cv.strip().lower().startswith("timeseries")
    return named or isinstance(cv, model_selection.TimeSeriesSplit)


def _check_count(count: int) -> None:
    if count > MAX_SPLITS:
        raise AuditError(f"--cv makes more than {MAX_SPLITS:,} splits, the limit. Choose fewer.")


def as_splits(pairs: Iterable[Any], n_rows: int) -> tuple[Split, ...]:
    """Checked splits from pairs of 0-based indices or of boolean masks."""
    return tuple(
        Split(_indices(train, n_rows, number, "training"), _indices(test, n_rows, number, "test"))
        for number, (train, test) in enumerate(pairs, start=1)
    )


def _indices(given: Any, n_rows: int, number: int, side: str) -> Any:
    values = np.asarray(given)
    if values.dtype == bool and values.shape == (n_rows,):
        values = np.flatnonzero(values)
    if values.size == 0:
        raise AuditError(f"split {number} has no {side} rows. Give every split rows on both sides.")
    if values.ndim != 1 or values.dtype.kind not in "iuf" or (values != np.round(values)).any():
        raise AuditError(f"the {side} rows of split {number} are not row numbers. Give whole numbers.")
    if values.size == n_rows > 2 and values.max() <= 1:
        raise AuditError(
            f"the {side} rows of split {number} are all 0 or 1. If that is a mask, save it as booleans."
        )
    if values.min() < 0 or values.max() >= n_rows:
        raise AuditError(
            f"the {side} rows of split {number} run from {values.min():g} to {values.max():g}, but the "
            f"{n_rows} rows are numbered 0 to {n_rows - 1}. If the indices count from 1, subtract 1."
        )
    return values.astype(np.int32)


def _pairs(cv: Any, rows: Rows, stratify: bool, seed: int) -> tuple[Iterable[Any], str]:
    if isinstance(cv, str | int | np.integer):
        return _scheme(str(cv).replace(" ", "").lower(), rows, stratify, seed)
    if not hasattr(cv, "split"):
        return cv, "the splits given"
    if getattr(cv, "random_state", 0) is None:
        # An unseeded splitter would draw other splits in every run.
        cv = _with_seed(cv, seed)
    if hasattr(cv, "get_n_splits"):
        _check_count(cv.get_n_splits(*rows))
    return cv.split(*rows), type(cv).__name__


def _with_seed(splitter: Any, seed: int) -> Any:
    seeded = copy(splitter)
    seeded.random_state = seed
    return seeded


def _scheme(text: str, rows: Rows, stratify: bool, seed: int) -> tuple[Iterable[Any], str]:
    grouped = rows.groups is not None
    if match := FOLDS.fullmatch(text):
        repeats, folds = int(match[1] or 1), int(match[2])
        _check_count(repeats * folds)
        manner = {f"{repeats} repeats of": repeats > 1, "stratified": stratify, "grouped": grouped}
        words = [word for word, holds in manner.items() if holds]
        description = " ".join([*words, f"{folds}-fold cross-validation"])
        return _repeated_folds(rows, repeats, folds, stratify, seed), description
    if match := SHUFFLE.fullmatch(text):
        count, share = int(match[1]), float(match[2] or 0.25)
        _check_count(count)
        pairs = random_splitter(rows, count, share, stratify, seed).split(*rows)
        return (
            pairs,
            f"{count} random splits that test on {share:.0%} of the {'groups' if grouped else 'rows'}",
        )
    if match := _TIME.fullmatch(text):
        pairs = model_selection.TimeSeriesSplit(int(match[1])).split(rows.X)
        return pairs, f"{match[1]} splits that train on earlier rows and test on later ones"
    raise AuditError(f"unknown --cv scheme {text!r}. Use {SCHEMES}.")


def _repeated_folds(rows: Rows, repeats: int, n_folds: int, stratify: bool, seed: int) -> Iterator[Any]:
    first: list[Any] = []
    for repeat in range(repeats):
        own_seed = derive_seed(seed, repeat)
        if rows.groups is not None and stratify:
            folds = _stratified_group_folds(rows, n_folds, own_seed)
            # Only groups that tie in size are shuffled there, so on uneven groups it repeats itself.
            if first and _agreement(first, folds) > MOST_AGREEMENT:
                folds = random_folds(rows, n_folds, stratify, own_seed)
        elif stratify and pd.Series(rows.y).value_counts().max() < n_folds <= len(rows.y):
            # scikit-learn refuses more folds than any class has rows, as leave-one-out has.
            folds = random_folds(rows, n_folds, stratify, own_seed)
        else:
            kind = model_selection.StratifiedKFold if stratify else model_selection.KFold
            if rows.groups is not None:
                kind = model_selection.GroupKFold
            folds = list(kind(n_folds, shuffle=True, random_state=own_seed).split(*rows))
        first = first or folds
        yield from folds


def _stratified_group_folds(rows: Rows, n_folds: int, seed: int) -> list[Any]:
    """The groups are shuffled here, since scikit-learn 1.6 loses track of their classes when it shuffles."""
    assert rows.groups is not None
    names, groups = np.unique(rows.groups, return_inverse=True)
    if len(names) < n_folds:
        raise ValueError(f"{n_folds} folds need as many groups, and there are {len(names)}.")
    if len(names) > MOST_GROUPS_TO_BALANCE:
        return random_folds(rows, n_folds, True, seed)
    shuffled = np.argsort(np.random.RandomState(seed).permutation(len(names)))[groups]
    return list(model_selection.StratifiedGroupKFold(n_folds).split(rows.X, rows.y, shuffled))


def _agreement(first: list[Any], second: list[Any]) -> float:
    fold_of = np.zeros((2, sum(map(len, first[0]))), dtype=int)
    for which, folds in enumerate((first, second)):
        for number, (_, test) in enumerate(folds):
            fold_of[which, test] = number
    return float(adjusted_rand_score(*fold_of))


def random_folds(rows: Rows, n_folds: int, stratify: bool, seed: int) -> list[Split]:
    """Folds that keep groups whole and the classes' shares, and that differ with every seed."""
    random = np.random.RandomState(seed)
    classes = pd.factorize(rows.y)[0] if stratify else np.zeros(len(rows.y), dtype=int)
    if rows.groups is None:
        by_class = np.lexsort((random.permutation(len(classes)), classes))
        fold_of = np.argsort(by_class) % n_folds
    else:
        groups = pd.factorize(rows.groups)[0]
        fold_of = _deal_groups(groups, classes, n_folds, random)[groups]
    # In random order, since the first fold dealt is a little larger than the last.
    tested = (fold_of == fold for fold in random.permutation(n_folds))
    return list(as_splits(((~test, test) for test in tested), len(classes)))


def _deal_groups(
    groups: NDArray[Any], classes: NDArray[Any], n_folds: int, random: np.random.RandomState
) -> NDArray[Any]:
    """Each group in random order goes to the fold that has least of its classes, or else the smallest."""
    shares = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(shares, (groups, classes), 1)
    shares /= shares.sum(axis=0)
    held, fold_of = np.zeros((n_folds, shares.shape[1])), np.zeros(len(shares), dtype=int)
    for group in random.permutation(len(shares)):
        fold_of[group] = np.lexsort((held.sum(axis=1), held @ shares[group]))[0]
        held[fold_of[group]] += shares[group]
    return fold_of


def holdout_split(dataset: Dataset, test_share: float, seed: int) -> Split:
    """One random split of all the visible rows, apart from the data set's own."""
    rows = Rows(np.arange(len(dataset.y)), dataset.y, dataset.groups).take(dataset.visible)
    splitter = random_splitter(rows, 1, test_share, not dataset.regression, seed)
    try:
        train, test = as_splits(splitter.split(*rows), len(rows.y))[0]
        return Split(dataset.in_order(dataset.visible[train]), dataset.visible[test])
    except ValueError as error:
        raise AuditError(f"Cannot hold out {test_share:.0%} of data set {dataset.name!r}: {error}") from error


def random_splitter(rows: Rows, count: int, test_share: float, stratify: bool, seed: int) -> Any:
    """Random splits that keep groups whole or, failing groups, keep the classes' shares."""
    if rows.groups is not None:
        kind = model_selection.GroupShuffleSplit
    else:
        kind = model_selection.StratifiedShuffleSplit if stratify else model_selection.ShuffleSplit
    return kind(count, test_size=test_share, random_state=seed)


# Forward splits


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
