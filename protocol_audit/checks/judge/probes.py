"""Designs changes to the labels of scored rows. A row always takes a value that another row really has."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from protocol_audit.checks.judge.reported import Reading, Reported, union
from protocol_audit.checks.records import (
    MOST_CLASSES,
    POSITION,
    TABLE_SHIFT,
    Array,
    Change,
    Evaluation,
    Labels,
    Rows,
    known,
)

# A set with fewer rows has too few labels to trade, and borrows from the other folds.
_FEW_ROWS = 10


@dataclass
class ScoredSet:
    """Rows that were predicted by one model, and the reported evaluations that score them."""

    rows: Rows
    members: list[Reported]
    thorough: bool = True
    """Further folds of one score get a single probe."""
    suspect: bool = True
    """Something in the trace may choose by these rows, so one probe is not enough."""


@dataclass(frozen=True)
class Probe:
    """Each of `rows` takes the label of its donor."""

    rows: Rows
    donors: Rows
    exaggerate: int = 0

    @property
    def keeps_counts(self) -> bool:
        return np.array_equal(np.sort(self.donors), self.rows)

    def changes(self, labels: Labels, stride: int = 1) -> tuple[Change, ...]:
        """With a stride, each row takes along the rows before it, as the label of a window needs."""
        changes = []
        for column in labels.columns:
            inside = self.rows >> TABLE_SHIFT == column.table
            positions, donors = (
                np.subtract.outer(rows[inside] & POSITION, np.arange(stride)).clip(min=0).ravel()
                for rows in (self.rows, self.donors)
            )
            changes.append(Change(column, positions, donors))
        return tuple(changes)


def all_sets(reading: Reading, results: list[Reported]) -> list[ScoredSet]:
    """Batches that one model predicted, and that one number sums up, make one set."""
    batches: dict[object, list[tuple[Reported, Rows]]] = {}
    for entry in results:
        own = reading[entry.number]
        for models, positions in reading.parts(entry.number) if own.predictions is not None else ():
            is_one_model = own.by_library and own.parts is None and (models or own.updates)
            key = (id(entry.claim), own.site, own.updates) if is_one_model else id(entry)
            batches.setdefault((key, models), []).append((entry, known(own.labels.rows[positions])))
    sets: dict[bytes, ScoredSet] = {}
    for found in batches.values():
        rows = union(rows for _, rows in found)
        are_batches = len(rows) == sum(len(own_rows) for _, own_rows in found)
        for entry, own_rows in found:
            scored = rows if are_batches else own_rows
            if len(scored):
                sets.setdefault(scored.tobytes(), ScoredSet(scored, [])).members.append(entry)
    return list(sets.values())


def chosen_sets(reading: Reading, sets: list[ScoredSet]) -> list[ScoredSet]:
    """The first, last and middle fold of each reported score, the latest scores first."""
    by_score: dict[object, dict[int, None]] = {}
    for at, scored in enumerate(sets):
        for entry in scored.members:
            by_score.setdefault(reading.place(entry), {})[at] = None
    chosen: dict[int, bool] = {}
    for folds in map(list, reversed(by_score.values())):
        for rank, at in enumerate([folds[-1], folds[0], folds[len(folds) // 2]]):
            is_fold = any(entry.claim.scores.bit_count() > 1 for entry in sets[at].members)
            is_fold = is_fold or any(reading[entry.number].parts is not None for entry in sets[at].members)
            chosen[at] = chosen.get(at, False) or rank == 0 or not is_fold
    return [replace(sets[at], thorough=first) for at, first in chosen.items()]


def is_helpers_fold(reading: Reading, own: Evaluation) -> bool:
    fits = reading.fits(own.models)
    return bool(fits) and all(fit.by_helper for fit in fits)


def _is_alike(reading: Reading, own: Evaluation, other: Evaluation) -> bool:
    """Whether two evaluations hold their labels in the same form. Folds may each scale them anew."""
    if own.site != other.site or own.labels.values.dtype.kind != other.labels.values.dtype.kind:
        return False
    if [id(column) for column in own.labels.columns] != [id(column) for column in other.labels.columns]:
        return False
    is_batch = own.by_library and (own.models, own.updates) == (other.models, other.updates)
    return is_batch or len(own.labels.rows) < _FEW_ROWS or is_helpers_fold(reading, other)


class Pool:
    """The label of every row that evaluations like this one scored."""

    def __init__(self, reading: Reading, number: int) -> None:
        own = reading[number]
        alike = [own.labels, *(e.labels for e in reading.trace.evaluations if _is_alike(reading, own, e))]
        self.rows, first = np.unique(np.concatenate([labels.rows for labels in alike]), return_index=True)
        self.values = np.concatenate([labels.values for labels in alike])[first]

    def labels_of(self, rows: Rows) -> Array:
        return np.asarray(self.values[np.searchsorted(self.rows, rows).clip(max=len(self.rows) - 1)])

    def _tables(self, rows: Rows) -> Iterator[tuple[Array, Rows]]:
        for table in np.unique(rows >> TABLE_SHIFT):
            yield rows >> TABLE_SHIFT == table, self.rows[self.rows >> TABLE_SHIFT == table]

    def shuffled(self, rows: Rows, seed: int, exaggerate: int = 0) -> Probe:
        """The rows trade labels among themselves, so that as many as possible get another."""
        rng, donors = np.random.default_rng(seed), rows.copy()
        for inside, _ in self._tables(rows):
            own = rng.permutation(np.flatnonzero(inside))
            own = own[np.argsort(self.labels_of(rows[own]), kind="stable")]
            commonest = np.unique(self.labels_of(rows[own]), return_counts=True)[1].max()
            donors[own] = rows[np.roll(own, max(commonest, len(own) // 2))]
        return Probe(rows, donors, exaggerate)

    def aimed(self, rows: Rows, wanted: Array, exaggerate: int = 0) -> Probe:
        """Each row takes the existing label nearest to the wanted one."""
        donors = rows.copy()
        for inside, offered in self._tables(rows):
            values, first = np.unique(self.labels_of(offered), return_index=True)
            above = np.searchsorted(values, wanted[inside]).clip(max=len(values) - 1)
            if values.dtype.kind == "f":
                below = (above - 1).clip(min=0)
                nearer = abs(values[below] - wanted[inside]) < abs(values[above] - wanted[inside])
                above = np.where(nearer, below, above)
            donors[inside] = offered[first[above]]
        return Probe(rows, donors, exaggerate)

    def skewed(self, rows: Rows, seed: int, exaggerate: int = 0) -> Probe:
        """Labels with another distribution: other classes, or mostly high values."""
        rng, own = np.random.default_rng(seed), self.labels_of(rows)
        classes, counts = np.unique(self.labels_of(self.rows[self.rows >= 0]), return_counts=True)
        if len(classes) > MOST_CLASSES or len(classes) > max(2, counts.sum() / 2):
            ranks = rng.random(len(rows)) ** 0.25
            ranks = np.where((own > classes[len(classes) // 2]) & (len(rows) < _FEW_ROWS), 1 - ranks, ranks)
            return self.aimed(rows, classes[(ranks * (len(classes) - 1)).astype(int)], exaggerate)
        wanted = classes[(np.searchsorted(classes, own) + 1) % len(classes)]
        if len(rows) >= 4 * len(classes):
            wanted[rng.random(len(rows)) < 0.4] = classes[counts.argmin()]
            # Every class keeps a row, since many metrics need that.
            wanted[: len(classes)] = classes
        return self.aimed(rows, wanted, exaggerate)

    def favouring(self, rows: Rows, rival: Array, exaggerate: int = 0) -> Probe | None:
        """Labels that agree with the predictions of a candidate that lost."""
        if rival.ndim != 1 or rival.dtype.kind != self.values.dtype.kind:
            return None
        probe = self.aimed(rows, rival, exaggerate)
        classes = np.unique(self.labels_of(rows))
        complete = len(classes) > MOST_CLASSES or np.isin(classes, self.labels_of(probe.donors)).all()
        return probe if complete else None

    def expected(self, labels: Labels, probe: Probe) -> Array:
        """What these labels become under the probe."""
        at = np.searchsorted(probe.rows, labels.rows).clip(max=len(probe.rows) - 1)
        return np.where(probe.rows[at] == labels.rows, self.labels_of(probe.donors[at]), labels.values)


def rivals(reading: Reading, number: int) -> list[int]:
    """The evaluations of other predictions for the same rows, at the same place in the code."""
    own, found = reading[number], dict[int, dict[bytes, int]]()
    earlier = [n for n, e in enumerate(reading.trace.evaluations) if e.predictions is not None]
    same_rows = [n for n in earlier if np.array_equal(reading[n].labels.rows, own.labels.rows)]
    for other in same_rows:
        predictions = reading[other].predictions
        assert predictions is not None
        found.setdefault(reading[other].site, {})[predictions.tobytes()] = other
    best = max([dict[bytes, int](), *found.values()], key=len)
    return list(best.values()) if len(best) > 1 else []
