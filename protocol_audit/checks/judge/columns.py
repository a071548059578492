"""Warns of loaded columns that give the label away: undeclared groups, and proxies of the target."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from protocol_audit.checks.judge.experiments import Run, is_present, moves, positions_in, shuffle
from protocol_audit.checks.judge.issue import Issue
from protocol_audit.checks.judge.kinship import shared_groups
from protocol_audit.checks.judge.splits import RowValues, Split, splitting_site
from protocol_audit.checks.records import (
    MOST_CLASSES,
    POSITION,
    TABLE_SHIFT,
    Array,
    Column,
    Trace,
)

GROUP_NAME = re.compile(
    r"(?<![a-z])(patient|subject|person|participant|speaker|user|customer|client|session|id)s?(?![a-z])"
    r"|^groups?$|(?-i:[a-z]I[dD]$)",
    re.IGNORECASE,
)
# Fewer values than this are categories.
_FEWEST_GROUPS = 8
# With fewer rows to a value, a column is a key or a measurement with some ties.
_ROWS_IN_A_GROUP = 1.5
# How often neighbours along a column may differ in their labels, as a share of how often any two rows do.
# A copy of a binary label with 3% of errors gives 0.12, while an honest feature that is right nine times
# in ten gives about 0.3. With more classes honest features come closer, as petal width does for iris.
_FIXES_LABEL, _TWO_CLASSES, _MORE_CLASSES = 0.1, 0.12, 0.04
# Five bands of the target itself have this rank correlation with it.
_RANK_CORRELATION = 0.98
# With fewer differing neighbours to expect, a good feature can look perfect by luck.
_FEWEST_DIFFERENCES = 20
_MOST_EXPERIMENTS = 3


def may_be_groups(column: Column) -> bool:
    """Whether a column holds codes that recur, such as the ids of patients."""
    values = column.values[is_present(column.values)]
    if not column.supplied or not column.name or (values.dtype.kind == "f" and (values % 1).any()):
        return False
    return _FEWEST_GROUPS <= len(np.unique(values)) <= len(values) / _ROWS_IN_A_GROUP


def straddling(column: Column, splits: list[Split]) -> dict[str, Any]:
    """How many scored rows have a value of the column that also occurs in training."""
    return shared_groups(RowValues.of_names([(column.rows, column.values)]), column.name, splits).counts()


def undeclared_groups(trace: Trace, splits: list[Split]) -> Issue | None:
    split = splits[-1]
    for target in split.evaluation.labels.columns:
        others = [c for c in trace.columns if c.table == target.table and c.name != target.name]
        for column in sorted(filter(may_be_groups, others), key=lambda c: not GROUP_NAME.search(c.name)):
            if _fixes(column, target.values) and (counts := straddling(column, splits))["rows"]:
                site, facts = splitting_site(trace, split), {"column": column.name, **counts}
                return Issue("possible-groups", "possible-groups", site, split.entry, facts)
    return None


def _fixes(column: Column, labels: Array) -> bool:
    """Whether rows with one value share their label, other than because the column measures the label."""
    values, differs, expected = _along(column.values, labels)
    alike = values[1:] == values[:-1]
    if alike.sum() * expected < _FEWEST_DIFFERENCES / 2 or differs[alike].mean() > _FIXES_LABEL * expected:
        return False
    rises_with_label = values.dtype.kind == "f" and differs.sum() < len(np.unique(labels))
    renames_label = len(np.unique(values)) == len(np.unique(labels)) <= MOST_CLASSES
    return bool(GROUP_NAME.search(column.name)) or not (rises_with_label or renames_label)


def _along(values: Array, labels: Array) -> tuple[Array, Array, float]:
    """The sorted values, whether neighbours there differ in their labels, and how often any two rows do."""
    # Ties fall at random, since the file may be sorted by label.
    order = np.random.default_rng(0).permutation(np.flatnonzero(is_present(labels)))
    order = order[np.argsort(values[order], kind="stable")]
    shares = np.unique(labels[order], return_counts=True)[1] / len(order)
    return values[order], labels[order][1:] != labels[order][:-1], float(1 - shares @ shares)


def proxies(trace: Trace, split: Split, run: Run, skip: Iterable[str] = ()) -> list[Issue]:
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
    _, differs, expected = _along(values, labels)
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
