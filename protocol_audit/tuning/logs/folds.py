"""Whether a log's folds can be resampled: their test rows must not overlap, but for whole repeats."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

from sklearn import model_selection as splitters

from protocol_audit.errors import AuditError

MOST_FOLDS_ASSUMED_DISJOINT = 10

_DISJOINT = (
    splitters.KFold,
    splitters.StratifiedKFold,
    splitters.GroupKFold,
    splitters.StratifiedGroupKFold,
    splitters.LeaveOneOut,
    splitters.LeaveOneGroupOut,
    splitters.PredefinedSplit,
    splitters.TimeSeriesSplit,
)
_OVERLAPPING = (
    splitters.ShuffleSplit,
    splitters.StratifiedShuffleSplit,
    splitters.GroupShuffleSplit,
    splitters.LeavePOut,
    splitters.LeavePGroupsOut,
)
_OVERLAP = (
    "The search's splits share test rows ({}), so no fold is untouched by the choice of the winner. Search "
    "with KFold or RepeatedKFold, or give out-of-fold predictions with the row's number as --groups."
)


def repeats_of(cv: Any) -> int | None:
    """How many times a search's `cv` passes over the rows, or None if that cannot be told."""
    if cv is None or isinstance(cv, (Integral, *_DISJOINT)):
        return 1
    if isinstance(cv, splitters.RepeatedKFold | splitters.RepeatedStratifiedKFold):
        return int(cv.n_repeats)
    if isinstance(cv, _OVERLAPPING):
        if isinstance(cv, splitters.ShuffleSplit | splitters.StratifiedShuffleSplit) and cv.n_splits == 1:
            return 1
        raise AuditError(_OVERLAP.format(type(cv).__name__))
    if isinstance(cv, Sequence):
        return _repeats_in([set(map(int, test)) for _, test in cv])
    return None


def _repeats_in(tests: list[set[int]]) -> int:
    rows = set().union(*tests)
    repeats, left_over = divmod(sum(map(len, tests)), len(rows))
    folds = len(tests) // repeats
    passes = (set().union(*tests[start : start + folds]) for start in range(0, len(tests), folds))
    if left_over or len(tests) % repeats or any(covered != rows for covered in passes):
        raise AuditError(_OVERLAP.format("its own list of splits"))
    return repeats


def settle_repeats(splits: int, repeats: int | None) -> tuple[int, tuple[str, ...]]:
    """The number of repeats among `splits` scores per candidate, and a sentence if it is assumed."""
    if splits < 2:
        raise AuditError(
            "The log has one score per candidate, from a single validation set, and that cannot be "
            "corrected. Search with k-fold cross-validation, or give each candidate's predictions for the "
            "validation rows."
        )
    if repeats is None:
        if splits > MOST_FOLDS_ASSUMED_DISJOINT:
            raise AuditError(
                f"The log has {splits} scores per candidate, which may be repeated cross-validation. Repeats "
                "share rows, and taking them for folds would hide the bias. Say how many there were with "
                "--repeats N, or --repeats 1 if no row was tested twice."
            )
        return 1, (
            f"The {splits} splits are taken to be folds with no test row in common. For repeated "
            "cross-validation, pass --repeats. ShuffleSplit's scores cannot be corrected.",
        )
    if repeats < 1 or splits % repeats or splits // repeats < 2:
        raise AuditError(
            f"{splits} scores per candidate do not make {repeats} repeats of at least two folds. Check "
            "--repeats."
        )
    return repeats, ()
