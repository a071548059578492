"""Probes one group of scored rows until it is cleared or a hit is confirmed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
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
from protocol_audit.leakage.records import Change, Rows, Trace

Run = Callable[[tuple[Change, ...], int, bool], Trace]
"""Runs the code with these changes, this exaggeration and with selections pinned or not."""
_SINGLE_ROWS = 3


@dataclass
class Hit:
    entry: Reported
    probe: Probe
    trace: Trace
    outcome: Outcome


@dataclass
class Verdict:
    status: Literal["clean", "leak", "moved", "crashed", "unrepeatable", "inconclusive"]
    hit: Hit | None = None
    probes: int = 0
    error: str | None = None
    row_by_row: bool = False
    cleared: list[Reported] = field(default_factory=list)


class Trials:
    def __init__(self, reading: Reading, run: Run) -> None:
        self.reading, self._run = reading, run
        self._control: Trace | None = None
        self._pin = False
        self._probes = 0

    def judge(self, group: Group) -> Verdict:
        self._probes = 0
        verdict = self._judge(group)
        verdict.probes = self._probes
        return verdict

    def _judge(self, group: Group) -> Verdict:
        pool = Pool(self.reading, group.members[-1].number)
        valid, failure = 0, Verdict("moved")
        for probe in self._designs(group, pool):
            result = self._try(group, probe)
            if isinstance(result, Hit):
                return self._confirm(group, pool, result)
            valid += result.status == "clean"
            failure = result if result.status == "crashed" else failure
        return Verdict("clean") if valid else failure

    def _designs(self, group: Group, pool: Pool) -> Iterator[Probe]:
        """Shuffled labels first. Then, as far as anything reacts to them, labels aimed at a choice."""
        rows = group.rows
        if group.first_of_its_score:
            yield pool.shuffled(rows, seed=0) if len(rows) > 3 else pool.skewed(rows, seed=0)
        self._valid = False
        for direction in (1, -1) if group.first_of_its_score else (1,):
            if not self._pin:
                rival = self._rival(group) if direction > 0 else None
                aimed = rival is not None and pool.favouring(rows, rival, direction)
                yield aimed or pool.skewed(rows, seed=2 + direction, exaggerate=direction)
            if self._pin or not self._valid:
                yield pool.shuffled(rows, seed=2 + direction, exaggerate=direction)
            if not self._could_choose:
                return

    def _rival(self, group: Group) -> np.ndarray | None:
        """The predictions, for the group's rows, of the candidate least like the reported one."""
        own = self.reading[group.members[-1].number]
        others = [self.reading[n].predictions for n in rivals(self.reading, group.members[-1].number)]
        if own.predictions is None or not others:
            return None
        mine = own.predictions
        rival = max((p for p in others if p is not None), key=lambda other: differs(mine, other).sum())
        order = np.argsort(own.labels.rows, kind="stable")
        return np.asarray(rival[order[np.searchsorted(own.labels.rows[order], group.rows)]])

    def _try(self, group: Group, probe: Probe) -> Hit | Verdict:
        labels = self.reading[group.members[-1].number].labels
        pool = Pool(self.reading, group.members[-1].number)
        self._valid = False
        if not differs(labels.values, pool.expected(labels, probe)).any():
            self._could_choose = False
            return Verdict("moved")
        trace = self._run(probe.changes(labels), probe.exaggerate, self._pin)
        self._probes += 1
        self._could_choose = (
            (trace.exaggerated > 1 and len(trace.evaluations) > 1) or trace.exaggerated > len(trace.evaluations)
        )
        members = [
            e
            for e in group.members
            if self.reading[e.number].labels.columns[0].name == labels.columns[0].name
        ]
        outcomes = [
            (e, Comparison(self.reading, e, trace, probe.rows, probe).outcome()) for e in members[-60:]
        ]
        for entry, outcome in outcomes:
            if outcome.status == "changed" and not self._is_harmless(entry, outcome):
                return Hit(entry, probe, trace, outcome)
        statuses = {outcome.status for _, outcome in outcomes}
        if statuses & {"same", "changed"}:
            self._valid = True
            return Verdict("clean")
        if not self._pin and not probe.exaggerate and self.reading.trace.recording.selections:
            # The script picks rows by their labels, as a hand-written stratified split does.
            self._pin = True
            retried = self._try(group, probe)
            self._pin = isinstance(retried, Hit) or retried.status == "clean"
            return retried
        return (
            Verdict("crashed", error=trace.error)
            if trace.error and "moved" not in statuses
            else Verdict("moved")
        )

    def _is_harmless(self, entry: Reported, outcome: Outcome) -> bool:
        """The best or worst of several may change, if it is shown as the end of a range."""
        if is_part_of_a_summary(self.reading, entry) and (outcome.other_rows or self._was_picked(entry)):
            return True
        return outcome.other_rows and is_one_fold(self.reading, entry.number)

    def _was_picked(self, entry: Reported) -> bool:
        return entry.claim.picked_at is not None

    def _confirm(self, group: Group, pool: Pool, hit: Hit) -> Verdict:
        """A hit counts if an unchanged run shows no difference and a further probe shows one again."""
        if self._control is None:
            self._control = self._run((), 0, False)
        if Comparison(self.reading, hit.entry, self._control, group.rows, None).outcome().status != "same":
            return Verdict("unrepeatable", hit)
        alone = replace(group, members=[hit.entry])
        evaluation = self.reading[hit.entry.number]
        whole_table = len(group.rows) > 0.9 * sum(len(c.values) for c in evaluation.labels.columns)
        mixed = not evaluation.by_library and (evaluation.pieced or whole_table) and not evaluation.models
        refitted = not {fit.digest for fit in self.reading.fits(evaluation.models)} <= {
            0,
            *(fit.digest for fit in hit.trace.fits),
        }
        forecasts = evaluation.lagged and not refitted
        if len(group.rows) > 1 and (mixed or forecasts) and not hit.outcome.other_rows:
            return self._row_by_row(alone, pool, hit, explained=evaluation.lagged or whole_table)
        again = self._try(alone, hit.probe)
        return Verdict("leak", hit) if isinstance(again, Hit) else Verdict("unrepeatable", hit)

    def _row_by_row(self, group: Group, pool: Pool, hit: Hit, explained: bool) -> Verdict:
        """A row may learn from other scored rows, in folds or in forecasts, but never from its own label."""
        changed = hit.outcome.changed
        assert changed is not None
        spread: Rows = np.unique(changed[np.linspace(0, len(changed) - 1, _SINGLE_ROWS).astype(int)])
        valid = 0
        for turn, row in enumerate(spread):
            for direction in (0,) if turn == 0 else ((-1) ** turn,):
                result = self._try(group, pool.skewed(np.array([row]), seed=turn, exaggerate=direction))
                if isinstance(result, Hit):
                    return Verdict("leak", result)
                valid += result.status == "clean"
        return Verdict("clean", row_by_row=True) if explained and valid else Verdict("inconclusive", hit)
