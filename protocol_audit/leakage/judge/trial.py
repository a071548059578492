"""Probes one group of scored rows until it is cleared or a hit is confirmed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from protocol_audit.leakage.judge.comparison import (
    Comparison,
    Outcome,
    differs,
    is_one_fold,
    is_part_of_a_summary,
)
from protocol_audit.leakage.judge.probes import Group, Pool, Probe, rivals
from protocol_audit.leakage.judge.reported import Reading, Reported
from protocol_audit.leakage.records import Array, Change, Trace

Run = Callable[[tuple[Change, ...], int, bool], Trace]
"""Runs the code with these changes, this exaggeration and with selections pinned or not."""
Excuse = Literal["lags", "folds", "pieces"]
"""Why predictions may rightly use the labels of other scored rows."""
_MEMBERS = 80


@dataclass
class Hit:
    entry: Reported
    probe: Probe
    trace: Trace
    outcome: Outcome


@dataclass
class Verdict:
    status: Literal["clean", "leak", "moved", "crashed", "unrepeatable", "inconclusive", "ambiguous"]
    hit: Hit | None = None
    probes: int = 0
    error: str | None = None
    row_by_row: bool = False
    may_choose: bool = False
    """More numbers moved than the reported scores explain, so something may choose by them."""


class Trials:
    def __init__(self, reading: Reading, run: Run) -> None:
        self.reading, self._run = reading, run
        self._control: Trace | None = None
        self._pin = False
        self._probes = 0

    def judge(self, group: Group) -> Verdict:
        self._probes = 0
        return replace(self._judge(group), probes=self._probes)

    def _judge(self, group: Group) -> Verdict:
        pool = Pool(self.reading, group.members[-1].number)
        attempts = []
        for attempt in self._attempts(group, pool):
            if attempt.hit is not None:
                return self._confirm(group, attempt.hit)
            attempts.append(attempt)
        best = min(attempts, key=lambda attempt: ("clean", "crashed", "moved").index(attempt.status))
        if best.status == "crashed" and (hit := self._gently(group, pool)) is not None:
            return self._confirm(group, hit)
        return best

    def _gently(self, group: Group, pool: Pool) -> Hit | None:
        """Changing all the labels can leave a filter with no features. Changing fewer may get through."""
        for stride in (2, 4, 8):
            rows = group.rows[::stride]
            if (
                len(rows) > 3
                and (attempt := self._try(group, pool, pool.shuffled(rows, 0))).status != "crashed"
            ):
                return attempt.hit
        return None

    def _attempts(self, group: Group, pool: Pool) -> Iterator[Verdict]:
        """Shuffled labels first. Then labels aimed at a choice, for as long as there may be one."""
        rows = group.rows
        if group.thorough:
            plain = pool.shuffled(rows, seed=0) if len(rows) > 3 else pool.skewed(rows, seed=0)
            yield self._try(group, pool, plain)
        for direction in (1, -1) if group.thorough else (1,):
            attempt = Verdict("moved")
            if not self._pin:
                rival = self._rival(group) if direction > 0 else None
                aimed = None if rival is None else pool.favouring(rows, rival, direction)
                attempt = self._try(group, pool, aimed or pool.skewed(rows, 2 + direction, direction))
                yield attempt
            if attempt.status != "clean":
                # A shuffle keeps the count of each class, which some scripts rely on.
                attempt = self._try(group, pool, pool.shuffled(rows, 2 + direction, direction))
                yield attempt
            if not attempt.may_choose:
                return

    def _rival(self, group: Group) -> Array | None:
        """The predictions, for the group's rows, of the candidate least like the reported one."""
        own = self.reading[group.members[-1].number]
        others = [self.reading[n].predictions for n in rivals(self.reading, group.members[-1].number)]
        if own.predictions is None or not others:
            return None
        mine = own.predictions
        rival = max((p for p in others if p is not None), key=lambda other: differs(mine, other).sum())
        order = np.argsort(own.labels.rows, kind="stable")
        return np.asarray(rival[order[np.searchsorted(own.labels.rows[order], group.rows)]])

    def _try(self, group: Group, pool: Pool, probe: Probe) -> Verdict:
        labels = self.reading[group.members[-1].number].labels
        if not differs(labels.values, pool.expected(labels, probe)).any():
            return Verdict("moved")
        trace = self._run(probe.changes(labels), probe.exaggerate, self._pin)
        self._probes += 1
        statuses = set()
        for entry in group.members[-_MEMBERS:]:
            outcome = Comparison(self.reading, entry, trace, probe.rows, probe).outcome()
            if outcome.status == "changed" and not self._is_harmless(entry, outcome):
                return Verdict("leak", Hit(entry, probe, trace, outcome))
            statuses.add(outcome.status)
        if statuses & {"same", "changed"}:
            shown = len({entry.number for entry in group.members})
            return Verdict("clean", may_choose=trace.exaggerated > shown or len(trace.choices) > 0)
        if not self._pin and not probe.exaggerate and self.reading.trace.recording.selections:
            # The script may pick rows by their labels, as a hand-written stratified split does.
            self._pin = True
            retried = self._try(group, pool, probe)
            self._pin = retried.status in ("leak", "clean")
            return retried
        crashed = trace.error is not None and "moved" not in statuses
        return Verdict("crashed", error=trace.error) if crashed else Verdict("moved")

    def _is_harmless(self, entry: Reported, outcome: Outcome) -> bool:
        """The best or worst of several may change, if it is shown as the end of a range."""
        if is_part_of_a_summary(self.reading, entry):
            return True
        return outcome.other_rows and is_one_fold(self.reading, entry.number)

    def _confirm(self, group: Group, hit: Hit) -> Verdict:
        """A hit counts if an unchanged run shows no difference and a further probe shows one again."""
        if not self._repeats(hit.entry, group):
            return Verdict("unrepeatable", hit)
        pool = Pool(self.reading, hit.entry.number)
        digests = {0, *(fit.digest for fit in hit.trace.fits)}
        excuse = self._excuse(hit.entry, group, digests)
        if excuse is None or len(group.rows) == 1 or hit.outcome.other_rows:
            repeated = self._try(replace(group, members=[hit.entry]), pool, hit.probe).status == "leak"
            return Verdict("leak" if repeated else "unrepeatable", hit)
        # One score's excuse, such as a naive forecast's, does not clear the scores beside it.
        others = [entry for entry in group.members[-_MEMBERS:] if entry is not hit.entry]
        alike = [e for e in others if self._excuse(e, group, digests) == excuse and self._repeats(e, group)]
        verdict = self._row_by_row(replace(group, members=[*alike, hit.entry]), pool, hit, excuse != "pieces")
        rest = [entry for entry in others if entry not in alike]
        if verdict.status == "clean" and rest:
            return replace(self._judge(replace(group, members=rest)), row_by_row=True)
        return verdict

    def _repeats(self, entry: Reported, group: Group) -> bool:
        if self._control is None:
            self._control = self._run((), 0, False)
        return Comparison(self.reading, entry, self._control, group.rows, None).outcome().status == "same"

    def _excuse(self, entry: Reported, group: Group, digests: set[int]) -> Excuse | None:
        """`digests` are those of the probed run's fits: a forecast's model must not have changed."""
        evaluation = self.reading[entry.number]
        if evaluation.lagged and all(fit.digest in digests for fit in self.reading.fits(evaluation.models)):
            return "lags"
        if evaluation.by_library or evaluation.models:
            return None
        if len(group.rows) > 0.9 * sum(len(column.values) for column in evaluation.labels.columns):
            return "folds"
        return "pieces" if evaluation.pieced else None

    def _row_by_row(self, group: Group, pool: Pool, hit: Hit, explained: bool) -> Verdict:
        """A row may learn from other scored rows, in folds or in forecasts, but never from its own label."""
        rows, donors = hit.probe.rows, hit.probe.donors
        relabelled = pool.labels_of(rows) != pool.labels_of(donors)
        affected = np.flatnonzero(relabelled & np.isin(rows, hit.outcome.changed))
        affected = affected if len(affected) else np.flatnonzero(relabelled)
        valid = 0
        for at, direction in zip(np.linspace(0, len(affected) - 1, 3).astype(int), (0, -1, 1), strict=True):
            one = affected[at : at + 1]
            attempt = self._try(group, pool, Probe(rows[one], donors[one], direction))
            if attempt.hit is not None:
                return attempt
            valid += attempt.status == "clean"
        return Verdict("clean", row_by_row=True) if explained and valid else Verdict("inconclusive", hit)
