"""A search's own folds: whether they respect the data's groups and time, and folds that do."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from numbers import Number
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, PredefinedSplit, StratifiedGroupKFold, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from protocol_audit.datasets.splitting import forward_splits
from protocol_audit.errors import AuditError

DEFAULT_FOLDS = 5
MOST_REMEMBERED_ROWS = 2000

Fold = tuple[Any, Any]
"""The positions of its training rows and of its validation rows."""


@dataclass(frozen=True, eq=False)
class DrawnFolds:
    """Folds drawn beforehand, so that a search needs no groups or times to be routed to it."""

    folds: Sequence[Fold]
    n_rows: int

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Fold]:
        if (n_rows := np.shape(X)[0]) != self.n_rows:
            raise AuditError(
                f"a step before its search turns {self.n_rows} rows into {n_rows}, so its folds cannot "
                "follow the groups or times. Move that step inside the search."
            )
        return iter(self.folds)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self.folds)


def lists_rows(cv: Any) -> bool:
    """Whether `cv` names rows by their numbers, which mean other rows in every training set."""
    if cv is None or isinstance(cv, Number | str):
        return False
    return isinstance(cv, PredefinedSplit) or not hasattr(cv, "split")


def needs_groups(cv: Any) -> bool:
    return hasattr(cv, "split") and bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def ignores(cv: Any, groups: bool, time: bool) -> bool:
    """Whether `cv` puts a group on both sides, or trains on rows later than those it validates on.

    It is tried on made-up rows, which serves for a splitter of the user's own as for scikit-learn's.
    """
    rows = np.arange(240)
    group, y = np.random.default_rng(0).permutation(rows % 24), rows % 2
    try:
        with warnings.catch_warnings(action="ignore"):
            folds = list(check_cv(cv).split(rows[:, None], y, group))
    except Exception:  # it reads the real rows, so it was written with them in mind
        return False
    mixes_groups = any(np.isin(group[test], group[train]).any() for train, test in folds)
    looks_ahead = any(max(train) > min(test) for train, test in folds)
    return (groups and mixes_groups) or (time and looks_ahead)


def number_of_folds(cv: Any) -> int:
    """Five, as in scikit-learn, where the number depends on the rows. Two at least."""
    try:
        return max(int(check_cv(cv).get_n_splits()), 2)
    except (ValueError, TypeError):
        return DEFAULT_FOLDS


def grouped_folds(count: int, y: Any, groups: Any, stratify: bool) -> list[Fold]:
    """Fewer than `count` if there are fewer groups."""
    y, groups = (np.unique(values, return_inverse=True)[1] for values in (y, groups))
    # Dealing groups takes longer than a small fit, and every learner and protocol asks for the same folds.
    deal = _grouped_folds if len(y) <= MOST_REMEMBERED_ROWS else _grouped_folds.__wrapped__
    return list(deal(count, tuple(y.tolist()), tuple(groups.tolist()), stratify))


@lru_cache(maxsize=128)
def _grouped_folds(
    count: int, classes: tuple[int, ...], members: tuple[int, ...], stratify: bool
) -> list[Fold]:
    y, groups = np.array(classes), np.array(members)
    count = min(count, len(np.unique(groups)))
    if count < 2:
        raise AuditError(
            "a training set holds only one group, so its search has none to validate on. "
            "Use more groups, or a learner without a search."
        )
    can_stratify = stratify and np.unique(y, return_counts=True)[1].max() >= count
    splitter = StratifiedGroupKFold(count) if can_stratify else GroupKFold(count)
    return [(train, test) for train, test in splitter.split(y, y, groups) if len(train) and len(test)]


def forward_folds(count: int, times: Any, gap: float, groups: Any) -> list[Fold]:
    """Fewer than `count` if the rows span too little time for that many."""
    for tried in range(count, 0, -1):
        with suppress(AuditError):
            return list(forward_splits(np.asarray(times), tried, gap, groups))
    raise AuditError(
        f"a training set of {len(times)} rows spans too little time for its search to validate forwards. "
        "Choose a shorter --gap, or fewer splits with --cv."
    )
