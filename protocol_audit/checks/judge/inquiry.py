"""The course of one check, in the steps that docs/check-internals.md lists."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from protocol_audit.checks.judge import (
    doubts,
    kinship,
    leaks,
    lookahead,
    proxies,
    related_rows,
)
from protocol_audit.checks.judge.blame import blame, unknown_line
from protocol_audit.checks.judge.comparison import reports_same_model
from protocol_audit.checks.judge.coverage import LEAST_PROBED, Coverage, later_tests
from protocol_audit.checks.judge.experiments import CutOff
from protocol_audit.checks.judge.issue import Issue, Note
from protocol_audit.checks.judge.reported import Reading, Reported, share
from protocol_audit.checks.judge.results import find_results, has_unseen_test, is_held_out
from protocol_audit.checks.judge.splits import Split, splits_by_result, without
from protocol_audit.checks.judge.trial import Hit, Trials
from protocol_audit.checks.records import Change, Rows, RunPlan, Trace

_DOUBTS = {"unrepeatable": "not-repeatable", "ambiguous": "result-unclear"}


@dataclass
class Inquiry:
    """Its fields hold what is known so far, so a time limit loses nothing."""

    run: Callable[[RunPlan], Trace]
    plan: RunPlan
    metric: str | None = None
    trace_only: bool = False
    compute: related_rows.Compute = operator.call
    trace: Trace = field(default_factory=Trace)
    issues: list[Issue] = field(default_factory=list)
    results: list[Reported] = field(default_factory=list)
    verified: list[Note] = field(default_factory=list)
    blind_spots: list[Note] = field(default_factory=list)
    _controls: dict[frozenset[int], Trace] = field(default_factory=dict)
    _within: Rows | None = None
    _unscored: Rows | None = None

    def conduct(self) -> None:
        self.trace = self.run(self.plan)
        found = find_results(self.trace, self.plan, self.metric, None if self.trace_only else self._rerun)
        if isinstance(found, Issue):
            return self._note(found)
        try:
            pending = self._find_leaks(found)
        except kinship.Unreadable as error:
            facts = {"column": self.plan.time, "example": str(error)}
            return self._note(Issue("column-unknown", "unreadable-times", facts=facts))
        splits = splits_by_result(self.reading, pending)
        if self._passes():
            self._require_evidence(pending, splits)
        if self._passes():
            self.examine_columns(splits)
        self._warn_of_preparation(pending)
        return None

    def _warn_of_preparation(self, pending: list[Reported]) -> None:
        """The warning says that a step used no labels, so it is not given where a leak says that it did."""
        sites = self.trace.sites
        leaking = {(sites[i.site].file, sites[i.site].line) for i in self.issues if i.kind == "leak"}
        # A model that is fitted on the scored rows takes its own statistics from them too.
        trained_on = {i.entry.number for i in self.issues if i.entry and i.rule == "scored-rows-in-training"}
        models = {self.reading[number].models for number in trained_on}
        for entry in (entry for entry in pending if self.reading[entry.number].models not in models):
            for warning in leaks.preparation_warnings(self.reading, entry):
                if (sites[warning.site].file, sites[warning.site].line) not in leaking:
                    self._note(warning)

    def look_again(self, trace: Trace, results: list[Reported], within: Rows | None, unscored: Rows) -> None:
        """Look for leaks alone, in a repaired run.

        A repair may hold only `within` some scored rows. Those that are `unscored` may have kin in training.
        """
        self.trace, self._within, self._unscored = trace, within, unscored
        self._find_leaks(results)

    def _find_leaks(self, results: list[Reported]) -> list[Reported]:
        """Note the leaks, and return the results that neither the trace nor the splits have condemned."""
        self.results, self.reading = results, Reading(self.trace)
        pending = self._examine_splits(self._read_trace())
        if not self.trace_only:
            self._probe(pending)
        kept = set(self.results)
        pending = [entry for entry in pending if entry in kept]
        if not self.issues and not self.trace_only:
            self._look_ahead(splits_by_result(self.reading, pending))
        return pending

    def _passes(self) -> bool:
        return all(issue.kind == "warning" for issue in self.issues)

    def _note(self, outcome: Issue | Note | None) -> None:
        if isinstance(outcome, Issue):
            self.issues.append(outcome)
        elif outcome is not None:
            self.verified.append(outcome)

    def _rerun(
        self,
        changes: tuple[Change, ...],
        *,
        exaggerate: int = 0,
        pin: bool = False,
        hold: bool = False,
        cut_off: CutOff | None = None,
    ) -> Trace:
        if not changes:
            return self._control(frozenset())
        plan = replace(self.plan, changes=changes, recording=self.trace.recording)
        if cut_off is not None:
            results = self._control(cut_off.suspected).recording.results
            plan = replace(plan, held=cut_off.held, recording=replace(self.trace.recording, results=results))
        return self.run(replace(plan, exaggerate=exaggerate, pin_selections=pin, hold_training=hold))

    def _control(self, recorded: frozenset[int]) -> Trace:
        """A run without changes, which keeps the results of these sites."""
        if recorded not in self._controls:
            self._controls[recorded] = self.run(
                replace(self.plan, recording=self.trace.recording, held=recorded)
            )
        return self._controls[recorded]

    def _read_trace(self) -> list[Reported]:
        """Note what the trace proves, and return the results that it leaves open."""
        reading, pending = self.reading, []
        only_in_sample = self.metric is None and not any(is_held_out(reading, e) for e in self.results)
        for entry in self.results:
            is_judged = self._within is None or share(reading.rows(entry.number), self._within) == 1
            issues = leaks.from_trace(reading, entry) if is_judged else []
            if not issues:
                pending.append(entry)
            elif only_in_sample and has_unseen_test(reading, entry):
                self._note(Issue("no-evaluation", "training-score-only", reading[entry.number].site))
            elif only_in_sample and entry.output.drawn:
                cause = "best-drawn" if issues[0].cause == "best-of-search" else "training-fit-drawn"
                self._note(Issue("no-evaluation", cause, entry.output.site))
            elif not any(later_tests(reading, self.results, entry)):
                self.issues += issues
        return pending

    def _examine_splits(self, pending: list[Reported]) -> list[Reported]:
        """Note kin on both sides of a split, and return the results that have none."""
        failed = set()
        # The best of many candidates may have kin in training too.
        chosen = [issue.entry for issue in self.issues if issue.entry and issue.cause.startswith("best-of")]
        for splits in splits_by_result(self.reading, pending + chosen):
            if self._unscored is not None and not (splits := without(splits, self._unscored)):
                continue
            # A validation score beside a test score may be split as it likes.
            if any(later_tests(self.reading, self.results, splits[-1].entry)):
                continue
            run = None if self.trace_only else self._rerun
            if issue := kinship.find(self.trace, splits, self.plan, run, self.compute):
                self._note(issue)
                failed.add(self.reading.place(splits[-1].entry))
        return [entry for entry in pending if self.reading.place(entry) not in failed]

    def _probe(self, pending: list[Reported]) -> None:
        coverage = Coverage(
            self.reading, self.results, pending, Trials(self.reading, self._rerun), self._within
        )
        for scored, verdict in coverage.failures():
            entry = verdict.hit.entry if verdict.hit else scored.members[-1]
            if verdict.hit is not None and verdict.status == "leak":
                self._explain(verdict.hit)
            else:
                rule, site = _DOUBTS.get(verdict.status, "probe-failed"), self.reading[entry.number].site
                cause = "probe-crashed" if verdict.status == "crashed" else verdict.status
                self._note(Issue(rule, cause, site, entry, {"error": verdict.error}))
        self.results = coverage.results
        if self.issues or not len(coverage.rows_scored()):
            return
        counts = {"rows": len(coverage.rows_probed()), "scored": len(coverage.rows_scored())}
        facts = {**counts, "share": coverage.share_probed(), "least": LEAST_PROBED}
        if coverage.share_probed() < LEAST_PROBED:
            entry = coverage.sets[-1].members[-1]
            site = self.reading[entry.number].site
            self._note(Issue("too-few-probed", "too-few-probed", site, entry, facts))
        uses_others = any(verdict.row_by_row for _, verdict in coverage.cleared)
        self._note(Note("probed-row-by-row" if uses_others else "probed", facts))

    def _explain(self, hit: Hit) -> None:
        facts = {
            "labels_changed": len(hit.probe.rows),
            "predictions_changed": len(hit.effect.changed),
            "enlarged": bool(hit.probe.exaggerate),
            "other_rows": hit.effect.other_rows,
            "same_model": reports_same_model(self.reading, hit.entry, hit.trace, hit.probe.rows),
        }
        # Noted at once, so that the leak is reported even if the time runs out in the search for its line.
        self._note(replace(unknown_line(hit.entry), facts=facts))
        issues = blame(self.reading, hit, self._rerun)
        issues[0].facts |= facts
        self.issues[-1:] = issues

    def _look_ahead(self, results: list[list[Split]]) -> None:
        trace, time = self.trace, self.plan.time
        forecasts = [
            splits for splits in results if time or lookahead.is_forecast(trace, splits[-1].evaluation)
        ]
        forecasts = [splits for splits in forecasts if splits[-1].evaluation.anchors is not None]
        if not forecasts:
            return
        last = forecasts[-1][-1]
        alike = [splits for splits in forecasts if np.array_equal(splits[-1].scored.rows, last.scored.rows)]
        order = (
            kinship.declared_times(trace, time, last)
            if time
            else lookahead.order_of_rows(trace, forecasts[-1])
        )
        outcome = lookahead.probe(self.reading, alike, order, self._rerun, bool(time)) if order else None
        self._note(outcome)
        if outcome is None and (time or last.evaluation.from_neighbours):
            self.blind_spots.append(Note("look-ahead" if time else "order-unknown"))

    def _require_evidence(self, pending: list[Reported], splits: list[list[Split]]) -> None:
        doubt = doubts.suspicion(self.reading, pending, self.trace_only)
        doubt = doubt or doubts.lost_labels(self.trace, self.results)
        self._note(doubt or doubts.lost_rows(self.trace, self.results))
        if not any(self.reading[entry.number].predictions is not None for entry in self.results):
            searches = {self.reading[entry.number].models: entry for entry in self.results}
            for entry in searches.values():
                found = None if self.trace_only else doubts.of_search_table(self.reading, entry, self._rerun)
                self._note(found or Issue("no-evaluation", "search-table-only"))
        if not self.results:
            self._note(Issue("no-evaluation", "no-score"))
        for outcome in doubts.of_declared_columns(self.trace, self.plan, splits) if self._passes() else ():
            self._note(outcome)

    def examine_columns(self, results: list[list[Split]]) -> None:
        """Warnings and blind spots, which matter only where nothing graver was found."""
        modelled = [splits for splits in results if splits[-1].evaluation.by_library] or results
        splits = modelled[-1] if modelled else []
        if splits and not (self.plan.groups or self.plan.time):
            self._note(related_rows.undeclared_groups(self.trace, splits, self.compute))
        warned = {issue.facts["column"] for issue in self.issues if "column" in issue.facts}
        if splits and not self.trace_only:
            self.issues += proxies.find(self.trace, splits[-1], self._rerun, skip=warned)
        self.blind_spots += doubts.blind_spots(self.trace, self.plan, splits, warned)
