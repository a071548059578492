"""How the judge asks for another run, and the simplest questions that one can answer."""

from typing import NamedTuple, Protocol

import numpy as np

from protocol_audit.checks.judge.comparison import prediction_changes
from protocol_audit.checks.records import (
    POSITION,
    TABLE_SHIFT,
    Array,
    Change,
    Column,
    Evaluation,
    Rows,
    Trace,
    known,
)

_MISSING = ("", "nan", "None", "<NA>", "NaT")

LATER_PART = 0.57
"""Where a series is cut to change what comes later. Weeks or months often end at the very middle, and a
feature that looks ahead only within them would not show there."""


class CutOff(NamedTuple):
    """The sites that a run holds, out of all that are `suspected`, whose results are recorded together."""

    held: frozenset[int]
    suspected: frozenset[int]


class Run(Protocol):
    """Runs the code again with these changes. The keywords are those of `RunPlan`."""

    def __call__(
        self,
        changes: tuple[Change, ...],
        *,
        exaggerate: int = 0,
        pin: bool = False,
        hold: bool = False,
        cut_off: CutOff | None = None,
    ) -> Trace: ...


def is_present(values: Array) -> Array:
    return np.asarray(~np.isnan(values) if values.dtype.kind == "f" else ~np.isin(values, _MISSING))


def contrary(values: Array) -> Rows:
    """For each row, a row with a very different value. Rows without a value keep to themselves."""
    present = is_present(values)
    donors, positions = np.arange(len(values)), np.flatnonzero(present)
    distinct, first, inverse = np.unique(values[present], return_index=True, return_inverse=True)
    if len(distinct):
        donors[present] = positions[first[(inverse + max(1, len(distinct) // 2)) % len(distinct)]]
    return donors


def shuffle(column: Column, positions: Rows | None = None) -> Change:
    """The cells trade places at random. Missing ones stay, so that the script drops the same rows."""
    positions = np.arange(len(column.values)) if positions is None else positions
    positions = positions[is_present(column.values[positions])]
    return Change(column, positions, np.random.default_rng(0).permutation(positions))


def positions_in(column: Column, rows: Rows) -> Rows:
    rows = known(rows)
    return np.asarray(rows[rows >> TABLE_SHIFT == column.table] & POSITION)


def counterpart(own: Evaluation, trace: Trace) -> Evaluation | None:
    """The same evaluation in another run, if it scored the same rows there."""
    for other in trace.evaluations:
        if other.moment == own.moment and other.predictions is not None:
            is_lost = not len(known(other.labels.rows)) and len(other.labels.rows) == len(own.labels.rows)
            return other if is_lost or np.array_equal(other.labels.rows, own.labels.rows) else None
    return None


def moves(run: Run, own: Evaluation, changes: tuple[Change, ...], watched: Rows) -> bool | None:
    """Whether these changes move the predictions for the watched labels, or None if that cannot be told."""
    other = counterpart(own, run(changes)) or counterpart(own, run(changes, pin=True))
    if other is None:
        return None
    if not prediction_changes(own, other)[np.isin(own.labels.rows, watched)].any():
        return False
    return repeats(run, own) or None


def repeats(run: Run, own: Evaluation) -> bool:
    """Whether an unchanged run makes the same predictions."""
    control = counterpart(own, run(()))
    return control is not None and not prediction_changes(own, control).any()
