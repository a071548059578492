"""Probes one set of scored rows until it is cleared or a hit is confirmed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from protocol_audit.checks.judge.comparison import (
    Comparison,
    Effect,
    differs,
    is_one_fold,
    is_part_of_a_summary,
    reports_same_model,
)
from protocol_audit.checks.judge.experiments import LATER_PART, Run
from protocol_audit.checks.judge.probes import Pool, Probe, ScoredSet, rivals
from protocol_audit.checks.judge.reported import Reading, Reported
from protocol_audit.checks.records import Array, Change, Rows, Trace, among

Excuse = Literal["lags", "folds", "pieces"]
"""Why predictions may rightly use the labels of other scored rows."""
# Of a score shown at every epoch, the last showings are compared; of batches and folds, far more.
_MEMBERS, _BATCHES = 80, 1000
# A choice moves predictions anywhere. This many all lie in the later part by a chance below 1%.
_FEWEST_LATER = 6


@dataclass
class Hit:
    """A probe that changed predictions, with what it takes to repeat it."""

    entry: Reported
    probe: Probe
    trace: Trace
    effect: Effect
    changes: tuple[Change, ...]
    pin: bool
    other_model: bool = False


@dataclass
class Verdict:
    """What the probes of one set of rows have shown."""

    status: Literal["clean", "leak", "moved", "crashed", "unrepeatable", "inconclusive", "ambiguous"]
    hit: Hit | None = None
    error: str | None = None
    row_by_row: bool = False
    may_choose: bool = False
    """More numbers moved than the reported scores explain, so something may choose by them."""


class Trials:
    """Makes the runs that probe a set of scored rows, and weighs what they show."""

    def __init__(self, reading: Reading, run: Run) -> None:
        self.reading, self._run = reading, run
        self._pin = False

    def judge_together(self, scored: ScoredSet) -> Verdict:
        """Change the labels of all folds at once, while each fold is still fitted on the old ones.

        This can only clear them. Whatever else it shows is left to the probes of single folds.
        """
        last = scored.members[-1].number
        probe = Pool(self.reading, last).shuffled(scored.rows, seed=0, exaggerate=0 if scored.suspect else 1)
        trace = self._run(probe.changes(self.reading[last].labels), exaggerate=probe.exaggerate, hold=True)
        for entry in self._compared(scored):
            effect = Comparison(self.reading, entry, trace, probe.rows, probe).effect()
            is_harmless = effect.status == "changed" and self._is_harmless(entry, effect)
            if effect.status != "same" and not is_harmless:
                return Verdict("moved")
        return Verdict("clean")

    def rows_compared(self, scored: ScoredSet) -> Rows:
        compared = np.concatenate([self.reading.rows(entry.number) for entry in self._compared(scored)])
        return scored.rows[among(scored.rows, compared)]

    def _compared(self, scored: ScoredSet) -> list[Reported]:
        one_of_each = {self.reading.rows(entry.number).tobytes(): entry for entry in scored.members}
        last = scored.members[-_MEMBERS:]
        return [*(entry for entry in list(one_of_each.values())[-_BATCHES:] if entry not in last), *last]

    def judge(self, scored: ScoredSet) -> Verdict:
        pool = Pool(self.reading, scored.members[-1].number)
        attempts = []
        for attempt in self._attempts(scored, pool):
            if attempt.hit is not None:
                return self._confirm(scored, attempt.hit)
            attempts.append(attempt)
        best = min(attempts, key=lambda attempt: ("clean", "crashed", "moved").index(attempt.status))
        if best.status == "crashed" and (hit := self._on_fewer_rows(scored, pool)) is not None:
            return self._confirm(scored, hit)
        return best

    def _on_fewer_rows(self, scored: ScoredSet, pool: Pool) -> Hit | None:
        """Changing all the labels can leave a filter with no features. Changing fewer may get through."""
        for stride in (2, 4, 8):
            rows = scored.rows[::stride]
            if (
                len(rows) > 3
                and (attempt := self._try(scored, pool, pool.shuffled(rows, 0))).status != "crashed"
            ):
                return attempt.hit
        return None

    def _attempts(self, scored: ScoredSet, pool: Pool) -> Iterator[Verdict]:
        """Shuffled labels first. Then labels aimed at a choice, for as long as there may be one."""
        rows, first = scored.rows, None
        if scored.thorough and not scored.suspect and not self._pin:
            first = self._try(scored, pool, pool.skewed(rows, seed=3, exaggerate=1))
            if first.status == "clean" and not first.may_choose:
                yield first
                return
        if scored.thorough:
            plain = pool.shuffled(rows, seed=0) if len(rows) > 3 else pool.skewed(rows, seed=0)
            yield self._try(scored, pool, plain)
        for direction in (1, -1) if scored.thorough else (1,):
            attempt = Verdict("moved")
            if first is not None and direction > 0 and not self._pin:
                attempt = first
                yield attempt
            elif not self._pin:
                rival = self._rival(scored) if direction > 0 else None
                aimed = None if rival is None else pool.favouring(rows, rival, direction)
                attempt = self._try(scored, pool, aimed or pool.skewed(rows, 2 + direction, direction))
                yield attempt
            if attempt.status != "clean":
                # A shuffle keeps the count of each class, which some scripts rely on.
                attempt = self._try(scored, pool, pool.shuffled(rows, 2 + direction, direction))
                yield attempt
            if not attempt.may_choose:
                return

    def _rival(self, scored: ScoredSet) -> Array | None:
        """The predictions, for the scored rows, of the candidate least like the reported one."""
        own = self.reading[scored.members[-1].number]
        others = [self.reading[n].predictions for n in rivals(self.reading, scored.members[-1].number)]
        if own.predictions is None or not others or not np.isin(scored.rows, own.labels.rows).all():
            return None
        mine = own.predictions
        rival = max((p for p in others if p is not None), key=lambda other: differs(mine, other).sum())
        order = np.argsort(own.labels.rows, kind="stable")
        return np.asarray(rival[order[np.searchsorted(own.labels.rows[order], scored.rows)]])

    def _try(self, scored: ScoredSet, pool: Pool, probe: Probe) -> Verdict:
        own = self.reading[scored.members[-1].number]
        if not differs(pool.labels_of(probe.rows), pool.labels_of(probe.donors)).any():
            return Verdict("moved")
        # A label that sums up a window changes only if most of the window does.
        is_window = own.labels.spans and not (own.labels.exact or own.lagged) and len(scored.rows) > 1
        stride = int(np.diff(scored.rows).min()) if is_window else 1
        changes = probe.changes(own.labels, stride)
        trace = self._run(changes, exaggerate=probe.exaggerate, pin=self._pin)
        statuses = set()
        for entry in self._compared(scored):
            effect = Comparison(self.reading, entry, trace, probe.rows, probe).effect()
            if effect.status == "changed" and not self._is_harmless(entry, effect):
                return Verdict("leak", Hit(entry, probe, trace, effect, changes, self._pin))
            statuses.add(effect.status)
        if statuses & {"same", "changed"}:
            shown = len({entry.number for entry in scored.members})
            return Verdict("clean", may_choose=trace.exaggerated > shown or len(trace.choices) > 0)
        if not self._pin and not probe.exaggerate and self.reading.trace.recording.selections:
            # The script may pick rows by their labels, as a hand-written stratified split does.
            self._pin = True
            retried = self._try(scored, pool, probe)
            self._pin = retried.status in ("leak", "clean")
            return retried
        crashed = trace.error is not None and "moved" not in statuses
        return Verdict("crashed", error=trace.error) if crashed else Verdict("moved")

    def _is_harmless(self, entry: Reported, effect: Effect) -> bool:
        """The best or worst of several may change, if it is shown as the end of a range."""
        if is_part_of_a_summary(self.reading, entry):
            return True
        return effect.other_rows and is_one_fold(self.reading, entry.number)

    def _confirm(self, scored: ScoredSet, hit: Hit) -> Verdict:
        """A hit counts if an unchanged run shows no difference and a further probe shows one again."""
        if not self._repeats(hit.entry, scored):
            return Verdict("unrepeatable", hit)
        pool = Pool(self.reading, hit.entry.number)
        digests = {0, *(fit.digest for fit in hit.trace.fits)}
        excuse = self._excuse(hit.entry, scored, digests)
        if excuse in (None, "pieces") and self._only_looks_back(scored, pool, hit):
            excuse = "lags"
        if excuse is None or len(scored.rows) == 1 or hit.effect.other_rows:
            repeated = self._try(replace(scored, members=[hit.entry]), pool, hit.probe).status == "leak"
            return Verdict("leak" if repeated else "unrepeatable", hit)
        if (
            excuse == "lags"
            and scored.suspect
            and (choice := self._other_model(scored, pool, hit)) is not None
        ):
            return Verdict("leak", choice)
        # One score's excuse, such as a naive forecast's, does not clear the scores beside it.
        others = [entry for entry in scored.members[-_MEMBERS:] if entry is not hit.entry]
        alike = [e for e in others if self._excuse(e, scored, digests) == excuse and self._repeats(e, scored)]
        verdict = self._row_by_row(
            replace(scored, members=[*alike, hit.entry]), pool, hit, excuse != "pieces"
        )
        rest = [entry for entry in others if entry not in alike]
        if verdict.status == "clean" and rest:
            return replace(self.judge(replace(scored, members=rest)), row_by_row=True)
        return verdict

    def _other_model(self, scored: ScoredSet, pool: Pool, hit: Hit) -> Hit | None:
        """Forecasts move with their lags, so a choice shows only in which model the script reports."""
        own = self.reading[hit.entry.number]
        if not own.models or not rivals(self.reading, hit.entry.number):
            return None
        for direction in (1, -1):
            attempt = self._try(
                replace(scored, members=[hit.entry]), pool, replace(hit.probe, exaggerate=direction)
            )
            again = attempt.hit
            if again is not None and not reports_same_model(
                self.reading, hit.entry, again.trace, scored.rows
            ):
                return replace(again, other_model=True)
        return None

    def _repeats(self, entry: Reported, scored: ScoredSet) -> bool:
        return Comparison(self.reading, entry, self._run(()), scored.rows, None).effect().status == "same"

    def _excuse(self, entry: Reported, scored: ScoredSet, digests: set[int]) -> Excuse | None:
        """`digests` are those of the probed run's fits: a forecast's model must not have changed."""
        evaluation = self.reading[entry.number]
        fits = self.reading.fits_behind(entry.number, scored.rows)
        if evaluation.lagged and all(fit.digest in digests for fit in fits):
            return "lags"
        if evaluation.by_library or evaluation.models:
            return None
        # Nearly all rows are scored, so they were predicted in folds.
        if len(scored.rows) > 0.9 * sum(len(column.values) for column in evaluation.labels.columns):
            return "folds"
        return "pieces" if evaluation.pieced else None

    def _only_looks_back(self, scored: ScoredSet, pool: Pool, hit: Hit) -> bool:
        """Lags can be written in any number of ways, so those that the trace missed go by their effect.

        The model stays as it was, and a change to the later labels moves later predictions alone.
        """
        own, probe = self.reading[hit.entry.number], hit.probe
        if hit.effect.other_rows or scored.rows[0] in hit.effect.changed:
            return False
        if not reports_same_model(self.reading, hit.entry, hit.trace, scored.rows):
            return False
        relabelled = np.flatnonzero(pool.labels_of(probe.rows) != pool.labels_of(probe.donors))
        at = relabelled[int(LATER_PART * len(relabelled))]
        later = replace(probe, rows=probe.rows[at:], donors=probe.donors[at:])
        trace = self._run(later.changes(own.labels), exaggerate=later.exaggerate, pin=self._pin)
        changed = Comparison(self.reading, hit.entry, trace, scored.rows, later).effect().changed
        fewest = min(_FEWEST_LATER, max(len(later.rows) - 1, 1))
        return len(changed) >= fewest and bool(changed.min() > later.rows[0])

    def _row_by_row(self, scored: ScoredSet, pool: Pool, hit: Hit, explained: bool) -> Verdict:
        """A row may learn from other scored rows, in folds or in forecasts, but never from its own label."""
        rows, donors = hit.probe.rows, hit.probe.donors
        relabelled = pool.labels_of(rows) != pool.labels_of(donors)
        affected = np.flatnonzero(relabelled & np.isin(rows, hit.effect.changed))
        affected = affected if len(affected) else np.flatnonzero(relabelled)
        valid = 0
        for at, direction in zip(np.linspace(0, len(affected) - 1, 3).astype(int), (0, -1, 1), strict=True):
            one = affected[at : at + 1]
            attempt = self._try(scored, pool, Probe(rows[one], donors[one], direction))
            if attempt.hit is not None:
                return attempt
            valid += attempt.status == "clean"
        return Verdict("clean", row_by_row=True) if explained and valid else Verdict("inconclusive", hit)
