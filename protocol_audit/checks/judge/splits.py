"""The two sides of each reported score: the scored rows, and those that the model learned from."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from protocol_audit.checks.judge.experiments import is_present
from protocol_audit.checks.judge.reported import Reading, Reported, share, union
from protocol_audit.checks.records import (
    POSITION,
    TABLE_SHIFT,
    UNKNOWN,
    Array,
    Column,
    Evaluation,
    Fit,
    Labels,
    Rows,
    Trace,
    among,
)

# Enough folds to measure a share, and few enough for leave-one-out on a large table.
_MOST_SPLITS = 200
# A cut made one side if it holds nearly all of it: the script may add or drop a few rows later.
_MOSTLY = 0.9
# After a shuffle, half of the scored rows or more are followed by a training row. After a cut, at most one.
_SCATTERED = 1 / 3

Batch = tuple[Reported, int, Rows]
"""An evaluation, some models, and the positions in it that they predicted."""


@dataclass(frozen=True)
class Side:
    """For each sample, the row that it belongs to and the row of its label."""

    rows: Rows
    label_rows: Rows


@dataclass(frozen=True)
class Split:
    entry: Reported
    evaluation: Evaluation
    scored: Side
    training: Side
    fit: Fit | None
    """None for a hand-made model, which is then taken to have learned from all other rows."""

    @property
    def certain(self) -> bool:
        return self.fit is not None and self.fit.certain

    @property
    def is_interleaved(self) -> bool:
        """Whether scored rows lie scattered among the training rows, as after a shuffle."""
        rows = np.concatenate([self.scored.rows, self.training.rows])
        is_scored = np.argsort(rows, kind="stable") < len(self.scored.rows)
        followed = int((is_scored[:-1] & ~is_scored[1:]).sum())
        return followed > max(1, _SCATTERED * len(self.scored.rows))


class RowValues:
    """A number for each of some rows. Where a row is given twice, the later value counts."""

    def __init__(self, rows: Rows, numbers: Array) -> None:
        self.rows, last = np.unique(rows[::-1], return_index=True)
        self.numbers = np.where(self.rows == UNKNOWN, np.nan, numbers[::-1][last])

    @classmethod
    def of_names(cls, pairs: Sequence[tuple[Rows, Array]]) -> "RowValues":
        """Equal values get equal numbers, and missing ones NaN."""
        values = all_values(pairs)
        codes = np.unique(values, return_inverse=True)[1]
        return cls(np.concatenate([rows for rows, _ in pairs]), np.where(is_present(values), codes, np.nan))

    def at(self, rows: Rows) -> Array:
        found = np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1)
        return np.where(self.rows[found] == rows, self.numbers[found], np.nan)

    def of(self, side: Side) -> Array:
        own = self.at(side.rows)
        return np.where(np.isnan(own), self.at(side.label_rows), own)


def all_values(pairs: Sequence[tuple[Rows, Array]]) -> Array:
    """The values of one column in several tables, which may have loaded it as numbers or as text."""
    is_numeric = all(values.dtype.kind == "f" for _, values in pairs)
    return np.concatenate([values if is_numeric else values.astype(str) for _, values in pairs])


def label_columns(trace: Trace, labels: Labels) -> list[Column]:
    """The columns behind these labels, and their namesakes in other files, such as a training file."""
    names, tables = {c.name for c in labels.columns if c.name}, {c.table for c in labels.columns}
    others = {c.table: c for c in trace.columns if c.name in names and c.table not in tables and c.supplied}
    return [*labels.columns, *others.values()]


def splits_by_result(reading: Reading, results: list[Reported]) -> list[list[Split]]:
    """For each place that reports a score, one split for each fold. Batches make one split together."""
    places: dict[object, dict[object, list[Batch]]] = {}
    for entry in {(reading.place(entry), entry.number): entry for entry in results}.values():
        own = reading[entry.number]
        if own.predictions is None or reading.is_training_score(entry.number):
            continue
        folds = places.setdefault(reading.place(entry), {})
        for models, positions in reading.parts(entry.number):
            model = (models, own.updates) if models or own.updates else entry.number
            folds.setdefault(model, []).append((entry, models, positions))
    found = []
    for folds in places.values():
        splits = (_split(reading, batches) for batches in list(folds.values())[-_MOST_SPLITS:])
        distinct = {(s.scored.rows.tobytes(), s.training.rows.tobytes()): s for s in splits if s is not None}
        found.append(list(distinct.values()))
    return [splits for splits in found if splits]


def without(splits: list[Split], rows: Rows) -> list[Split]:
    """The splits as if they did not score these rows."""
    wanted = [~among(split.scored.label_rows, rows) for split in splits]
    return [
        replace(split, scored=Side(split.scored.rows[at], split.scored.label_rows[at]))
        for split, at in zip(splits, wanted, strict=True)
        if at.any()
    ]


def _split(reading: Reading, batches: list[Batch]) -> Split | None:
    entry, models, _ = batches[-1]
    own = reading[entry.number]
    sides = [(_side(reading[e.number].anchors, reading[e.number].labels), at) for e, _, at in batches]
    scored = _joined([Side(side.rows[at], side.label_rows[at]) for side, at in sides])
    if not len(scored.rows):
        return None
    fits = [fit for fit in reading.fits(models) if fit.labels is not None and not fit.weighted]
    training = _joined([_side(fit.anchors, fit.labels) for fit in fits if fit.labels is not None])
    if len(training.rows):
        return Split(entry, own, scored, training, fits[-1])
    others = np.setdiff1d(union(c.rows for c in label_columns(reading.trace, own.labels)), scored.label_rows)
    # Features in an array of their own line up with the labels by position.
    is_apart = scored.rows[0] >> TABLE_SHIFT != scored.label_rows[0] >> TABLE_SHIFT
    rows = (scored.rows[0] & ~POSITION) + (others & POSITION) if is_apart else others
    outside = ~np.isin(rows, scored.rows)
    return Split(entry, own, scored, Side(rows[outside], others[outside]), None)


def _side(anchors: Rows | None, labels: Labels) -> Side:
    if anchors is None or len(anchors) != len(labels.rows):
        return Side(labels.rows, labels.rows)
    return Side(anchors, labels.rows)


def _joined(sides: list[Side]) -> Side:
    """Each row once, in the order of its first appearance."""
    empty = [np.empty(0, np.int64)]
    rows = np.concatenate(empty + [side.rows for side in sides])
    label_rows = np.concatenate(empty + [side.label_rows for side in sides])
    first = np.sort(np.unique(rows, return_index=True)[1])
    first = first[rows[first] != UNKNOWN]
    return Side(rows[first], label_rows[first])


def splitting_site(trace: Trace, split: Split) -> int:
    """The line that decided which rows are scored: the split or, where that only cuts, the shuffle."""
    shuffles: list[int] = []
    for cut in trace.cuts:
        if cut.time > split.evaluation.time:
            break
        if cut.rows is None:
            shuffles.append(cut.site)
            continue
        for scored, training in zip(astuple(split.scored), astuple(split.training), strict=True):
            less, more = sorted([share(scored, cut.rows), share(training, cut.rows)])
            if less == 0 and more >= _MOSTLY:
                return shuffles[-1] if shuffles and split.is_interleaved and not cut.by_library else cut.site
    loaded = split.evaluation.labels.columns
    if loaded and loaded[0].table not in split.training.label_rows >> TABLE_SHIFT:
        return loaded[0].site  # the sides come from different files
    return shuffles[0] if shuffles else (split.fit or split.evaluation).site
