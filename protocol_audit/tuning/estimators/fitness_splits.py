"""The rows on which each generation's fitness is measured."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection as splitters

from protocol_audit.datasets import Rows, Split
from protocol_audit.errors import AuditError

FEWEST_FRESH_ROWS = 10


def fixed_splits(cv: Any, rows: Rows, classifier: bool, seed: int) -> list[Split]:
    """A share gives one hold-out set, and a number that many shuffled folds. Groups stay whole."""
    grouped = rows.groups is not None
    if isinstance(cv, Integral):
        by_group = splitters.StratifiedGroupKFold if classifier else splitters.GroupKFold
        by_row = splitters.StratifiedKFold if classifier else splitters.KFold
        cv = (by_group if grouped else by_row)(cv, shuffle=True, random_state=seed)
    elif isinstance(cv, Real):
        if not 0 < float(cv) < 1:
            raise AuditError(f"`cv` is {cv}. Give a number of folds, or the share to hold out, such as 0.5.")
        by_row = splitters.StratifiedShuffleSplit if classifier else splitters.ShuffleSplit
        cv = (splitters.GroupShuffleSplit if grouped else by_row)(1, test_size=cv, random_state=seed)
    positions = np.arange(len(rows.y))
    splits = splitters.check_cv(cv, rows.y, classifier=classifier).split(*rows)
    return [Split(positions[train], positions[test]) for train, test in splits]


def dealt_splits(
    splits: list[Split], rows: Rows, classifier: bool, parts: int, rng: np.random.Generator
) -> list[list[Split]]:
    """Deal the test rows into `parts`, so that no row, and no group, is scored in two generations."""
    first_split = np.full(len(rows.y), -1)
    for number, split in reversed(list(enumerate(splits))):
        first_split[split.test] = number
    tested = rng.permutation(np.flatnonzero(first_split >= 0))
    # Dealing in order of split and class gives every part its share of both.
    classes = pd.factorize(rows.y)[0] if classifier else np.zeros(len(rows.y))
    tested = tested[np.lexsort((classes[tested], first_split[tested]))]
    part = np.full(len(rows.y), -1)
    part[tested] = pd.factorize(tested if rows.groups is None else rows.groups[tested])[0] % parts

    dealt = [[Split(train, test[part[test] == number]) for train, test in splits] for number in range(parts)]
    fewest = min(len(split.test) for generation in dealt for split in generation)
    if fewest < FEWEST_FRESH_ROWS:
        raise AuditError(
            f"With fresh=True, {len(tested)} evaluation rows are dealt among {parts} generations, which "
            f"leaves {fewest} to score a split on. That needs {FEWEST_FRESH_ROWS}: run fewer generations, "
            "use a hold-out set (cv=0.5) or give more rows."
        )
    return dealt
