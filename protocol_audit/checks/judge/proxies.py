"""Warns of features that give the label away, as a proxy of the target does."""

from collections.abc import Iterable

import numpy as np

from protocol_audit.checks.judge.experiments import Run, is_present, moves, positions_in, shuffle
from protocol_audit.checks.judge.issue import Issue
from protocol_audit.checks.judge.splits import Split
from protocol_audit.checks.records import (
    MOST_CLASSES,
    POSITION,
    TABLE_SHIFT,
    Array,
    Trace,
)

# How often neighbours along a column may differ in their labels, as a share of how often any two rows do.
# A copy of a binary label with 3% of errors gives 0.12, while an honest feature that is right nine times
# in ten gives about 0.3. With more classes honest features come closer, as petal width does for iris.
_TWO_CLASSES, _MORE_CLASSES = 0.12, 0.04
# Five bands of the target itself have this rank correlation with it.
_RANK_CORRELATION = 0.98
# With fewer differing neighbours to expect, a good feature can look perfect by luck.
_FEWEST_DIFFERENCES = 20
_MOST_EXPERIMENTS = 3


def _along(values: Array, labels: Array) -> tuple[Array, float]:
    """Whether neighbours along the sorted values differ in their labels, and how often any two rows do."""
    # Ties fall at random, since the file may be sorted by label.
    order = np.random.default_rng(0).permutation(np.flatnonzero(is_present(labels)))
    order = order[np.argsort(values[order], kind="stable")]
    shares = np.unique(labels[order], return_counts=True)[1] / len(order)
    return labels[order][1:] != labels[order][:-1], float(1 - shares @ shares)


def find(trace: Trace, split: Split, run: Run, skip: Iterable[str] = ()) -> list[Issue]:
    """Columns that alone predict the label almost perfectly, and that the model is shown to use."""
    own, fit = split.evaluation, split.fit
    rows, labels = (fit.anchors, fit.labels) if fit and fit.labels else (own.anchors, own.labels)
    if rows is None or len(rows) != len(labels.values):
        return []
    skip, suspects = {*skip, *(column.name for column in own.labels.columns)}, {}
    rows, first = np.unique(rows, return_index=True)
    for column in trace.columns:
        inside = rows >> TABLE_SHIFT == column.table
        is_feature = column.supplied and column.bit & own.columns and column.name not in skip and inside.any()
        if is_feature and (
            facts := closeness(column.values[rows[inside] & POSITION], labels.values[first][inside])
        ):
            suspects[column.name] = (column.site, facts)
    issues = []
    for name, (site, facts) in list(suspects.items())[:_MOST_EXPERIMENTS]:
        # A pipeline may be given the column and drop it.
        namesakes = [column for column in trace.columns if column.name == name and column.supplied]
        changes = tuple(shuffle(column, positions_in(column, split.scored.rows)) for column in namesakes)
        if moves(run, own, changes, split.scored.label_rows):
            cause = "proxy-of-numbers" if "correlation" in facts else "proxy-of-classes"
            issues.append(Issue("proxy-feature", cause, site, split.entry, {"column": name, **facts}))
    return issues


def closeness(values: Array, labels: Array) -> dict[str, float] | None:
    """How closely a column follows the labels, if too closely. Both are in the order of the file."""
    classes = len(np.unique(labels))
    if classes > MOST_CLASSES:
        return _correlation(values, labels) if values.dtype.kind == labels.dtype.kind == "f" else None
    differs, expected = _along(values, labels)
    if expected * len(differs) < _FEWEST_DIFFERENCES:
        return None
    stray = max(0, int(differs.sum()) - (classes - 1)) / len(differs)
    if stray > (_TWO_CLASSES if classes == 2 else _MORE_CLASSES) * expected:
        return None
    return {"agreement": 1 - stray / 2}  # a stray label differs from both its neighbours


def _correlation(values: Array, labels: Array) -> dict[str, float] | None:
    present = ~(np.isnan(values) | np.isnan(labels))
    values, labels = _ranks(values[present]), _ranks(labels[present])
    if len(values) < MOST_CLASSES or not values.std() or not labels.std():
        return None
    correlation = abs(float(np.corrcoef(values, labels)[0, 1]))
    # In a slow series, anything recent is as close as the previous label is. A proxy is far closer.
    previous = abs(float(np.corrcoef(labels[1:], labels[:-1])[0, 1]))
    if correlation < _RANK_CORRELATION or 1 - correlation > max((1 - previous) / 10, 1e-6):
        return None
    return {"correlation": correlation}


def _ranks(values: Array) -> Array:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[inverse])
