"""Splits for data that brings none."""

import re
import warnings
from collections.abc import Iterable
from copy import copy
from itertools import islice
from typing import Any

import numpy as np
from sklearn import model_selection

from protocol_audit.datasets.dataset import Dataset, Rows, Split
from protocol_audit.errors import AuditError
from protocol_audit.seeds import derive_seed

DEFAULT_SCHEME = "4x5"
MAX_SPLITS = 10_000
SCHEMES = (
    "'10' (ten folds), '4x5' (four repeats of five folds), 'shuffle:30:0.25' (30 random splits that "
    "test on a quarter of the rows) or 'timeseries:8' (eight splits that train on the past)"
)

_FOLDS = re.compile(r"(?:kfold:)?(?:([1-9]\d*)[x×])?(\d+)")
_SHUFFLE = re.compile(r"shuffle:([1-9]\d*)(?::(0?\.\d+))?")
_TIME = re.compile(r"timeseries:(\d+)")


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
    if match := _FOLDS.fullmatch(text):
        repeats, folds = int(match[1] or 1), int(match[2])
        _check_count(repeats * folds)
        kind = f"{'Stratified' * stratify}{'Group' * grouped}KFold"
        splitters = (
            getattr(model_selection, kind)(folds, shuffle=True, random_state=derive_seed(seed, repeat))
            for repeat in range(repeats)
        )
        pairs = (pair for splitter in splitters for pair in splitter.split(*rows))
        manner = "stratified " * stratify + "grouped " * grouped
        return pairs, f"{f'{repeats} repeats of ' * (repeats > 1)}{manner}{folds}-fold cross-validation"
    if match := _SHUFFLE.fullmatch(text):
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


def holdout_split(dataset: Dataset, test_share: float, seed: int) -> Split:
    """One random split of all the rows, apart from the data set's own."""
    rows = Rows(dataset.X, dataset.y, dataset.groups)
    splitter = random_splitter(rows, 1, test_share, not dataset.regression, seed)
    try:
        return as_splits(splitter.split(*rows), len(rows.y))[0]
    except ValueError as error:
        raise AuditError(f"Cannot hold out {test_share:.0%} of data set {dataset.name!r}: {error}") from error


def random_splitter(rows: Rows, count: int, test_share: float, stratify: bool, seed: int) -> Any:
    """Random splits that keep groups whole or, failing groups, keep the classes' shares."""
    kind = "Group" if rows.groups is not None else "Stratified" * stratify
    return getattr(model_selection, f"{kind}ShuffleSplit")(count, test_size=test_share, random_state=seed)
