"""Compares the reported predictions of two runs."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from protocol_audit.checks.judge.probes import Pool, Probe
from protocol_audit.checks.judge.reported import (
    Reading,
    Reported,
    claims_beside,
    everything_reported,
    is_average,
    share,
)
from protocol_audit.checks.records import UNKNOWN, Array, Claim, Evaluation, Fit, Rows, Trace, among, bits

Status = Literal["same", "changed", "moved", "missing"]


@dataclass(frozen=True)
class Effect:
    """What a probe did to the predictions.

    `moved` means that the scored rows or labels are not as planned, `missing` that the run ended early.
    """

    status: Status
    changed: Rows = field(default_factory=lambda: np.empty(0, np.int64))
    """The probed rows whose predictions changed."""
    other_rows: bool = False
    """The script went on to report a score on other rows."""


def differs(one: Array, other: Array, tolerance: float = 1e-6) -> Array:
    """For each row, whether two arrays differ by more than rounding."""
    if one.shape != other.shape or one.dtype.kind != other.dtype.kind:
        return np.ones(len(one), bool)
    if one.dtype.kind == "f":
        scale = np.abs(one[np.isfinite(one)]).max(initial=0)
        unequal = ~np.isclose(one, other, rtol=tolerance, atol=scale * tolerance / 10, equal_nan=True)
    else:
        unequal = one != other
    return np.asarray(unequal.reshape(len(one), -1).any(axis=1))


def prediction_changes(one: Evaluation, other: Evaluation) -> Array:
    assert one.predictions is not None and other.predictions is not None
    changed = differs(one.predictions, other.predictions)
    if one.margins is not None and other.margins is not None and len(one.margins) == len(changed):
        changed |= differs(one.margins, other.margins)
    return changed


class Comparison:
    """One reported evaluation of the traced run against another run, with or without a probe."""

    def __init__(
        self, reading: Reading, entry: Reported, trace: Trace, rows: Rows, probe: Probe | None
    ) -> None:
        self.reading, self.entry, self.trace, self.probe = reading, entry, trace, probe
        self.own = own = reading[entry.number]
        self.watched = among(own.labels.rows, rows)
        self.expected = (
            Pool(reading, entry.number).expected(own.labels, probe) if probe else own.labels.values
        )

    def effect(self) -> Effect:
        before = claims_beside(self.entry, self.reading.trace)
        after = claims_beside(self.entry, self.trace)
        same_rows = {
            n for claim in after for n in bits(claim.scores) if self._same_rows(self.trace.evaluations[n])
        }
        if not same_rows:
            return self._without_counterpart(bool(after))
        planned = {n for n in same_rows if self._as_planned(self.trace.evaluations[n])}
        if not planned:
            return Effect("moved")
        changes = {n: prediction_changes(self.own, self.trace.evaluations[n]) & self.watched for n in planned}
        kept = {n for n, changed in changes.items() if not changed.any()}
        if kept and not self._shown_less_often(before, after, kept, planned):
            return Effect("same")
        if self.entry.claim.tied and self._tie_survives(planned):
            return Effect("same")
        counterparts = [n for n in planned - kept if self.trace.evaluations[n].moment == self.own.moment]
        changed = changes[(counterparts or sorted(planned - kept))[-1]]
        return Effect("changed", np.unique(self.own.labels.rows[changed]))

    def _same_rows(self, other: Evaluation) -> bool:
        rows = other.labels.rows
        if other.predictions is None or len(rows) != len(self.own.labels.rows):
            return False
        if (rows != UNKNOWN).any():
            return np.array_equal(rows, self.own.labels.rows)
        return other.moment == self.own.moment or (len(rows) >= 20 and self._as_planned(other))

    def _as_planned(self, other: Evaluation) -> bool:
        """Whether the probe changed these labels as intended, and no label that a model was fitted on."""
        if self.probe is not None and self._split_moved(other):
            return False
        if not self.own.labels.exact and self.probe is not None:
            # A rise or a fall can stay what it was although its last value changed.
            return self.own.labels.spans or bool(differs(self.own.labels.values, other.labels.values).any())
        if differs(self.expected, other.labels.values, 1e-4).any():
            return False
        if self.probe is None or self.probe.keeps_counts or self.own.parts is not None:
            return True
        # Where classes are cut at a quantile, other values for some rows can move the classes of others.
        fits = zip(self.reading.fits(self.own.models), Reading(self.trace).fits(other.models), strict=False)
        return not any(
            old.labels
            and new.labels
            and old.labels.exact
            and np.array_equal(old.labels.rows, new.labels.rows)
            and (
                differs(old.labels.values, new.labels.values) & ~among(old.labels.rows, self.probe.rows)
            ).any()
            for old, new in fits
        )

    def _split_moved(self, other: Evaluation) -> bool:
        """Whether the same rows are scored, but in other folds."""
        if self.own.parts is None or other.parts is None or not self.watched.any():
            return False
        fold = other.parts == other.parts[self.watched][0]
        return not np.array_equal(fold, self.own.parts == self.own.parts[self.watched][0])

    def _shown_less_often(
        self, before: list[Claim], after: list[Claim], kept: set[int], planned: set[int]
    ) -> bool:
        """A table of every candidate with its winner named again shows the winner twice."""
        if planned == kept or any(claim.tied or claim.loose for claim in before + after):
            return False
        mine = {n for claim in before for n in bits(claim.scores) if self._is_mine(self.reading[n])}
        # Folds with equal scores can put a rival into an average that is not its own.
        certain = [claim for claim in before if claim.value is None or not self._has_rival(claim, mine)]
        counts = [
            sum(bool(numbers.intersection(bits(claim.scores))) for claim in claims)
            for claims, numbers in ((certain, mine), (after, kept))
        ]
        return len(before) == len(after) and counts[1] < counts[0]

    def _has_rival(self, claim: Claim, mine: set[int]) -> bool:
        return any(n not in mine and self._same_rows(self.reading[n]) for n in bits(claim.scores))

    def _is_mine(self, other: Evaluation) -> bool:
        same_rows = other.predictions is not None and np.array_equal(other.labels.rows, self.own.labels.rows)
        return same_rows and not (prediction_changes(self.own, other) & self.watched).any()

    def _tie_survives(self, planned: set[int]) -> bool:
        tied = [self.reading[n] for n in bits(self.entry.claim.scores)]
        tied = [
            e
            for e in tied
            if e.predictions is not None and np.array_equal(e.labels.rows, self.own.labels.rows)
        ]
        return any(
            not (prediction_changes(old, self.trace.evaluations[n]) & self.watched).any()
            for old in tied
            for n in planned
        )

    def _without_counterpart(self, reported_something: bool) -> Effect:
        twins = [e for e in self.trace.evaluations if self._same_rows(e) and self._as_planned(e)]
        twin = next((e for e in twins if e.moment == self.own.moment), None)
        if twins and reported_something and not self.entry.claim.tied:
            return Effect("changed", self.own.labels.rows[self.watched], other_rows=True)
        if twin is not None:
            changed = prediction_changes(self.own, twin) & self.watched
            return Effect("changed", self.own.labels.rows[changed]) if changed.any() else Effect("same")
        reached = reported_something or any(e.moment == self.own.moment for e in self.trace.evaluations)
        return Effect("moved" if reached else "missing")


def reports_same_model(reading: Reading, entry: Reported, trace: Trace, rows: Rows) -> bool:
    """Whether the score that another run shows here predicts these rows from the same data and settings."""

    def identity(fits: list[Fit]) -> list[tuple[int, int, int]]:
        return [(fit.site, fit.digest, fit.settings) for fit in fits]

    own, other = identity(reading.fits_behind(entry.number, rows)), Reading(trace)
    shown = [number for claim in claims_beside(entry, trace) for number in bits(claim.scores)]
    return not shown or any(identity(other.fits_behind(number, rows)) == own for number in shown)


def is_part_of_a_summary(reading: Reading, entry: Reported) -> bool:
    """Whether the score is one of several whose average is reported too, like the ends of a range."""
    if entry.claim.scores.bit_count() > 1 and not entry.claim.tied and entry.claim.picked_at is None:
        return False
    for other in everything_reported(reading.trace):
        if other.number == entry.number and is_average(other.claim):
            return True
    return False


def is_one_fold(reading: Reading, number: int) -> bool:
    """Whether the other evaluations at this place are on rows that this one does not score."""
    own = reading[number]
    others = [n for n, e in enumerate(reading.trace.evaluations) if e.site == own.site and n != number]
    return bool(others) and not any(share(reading.rows(n), reading.rows(number)) for n in others)
