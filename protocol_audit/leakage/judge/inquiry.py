"""The course of one check: trace, find the reported result, read the trace, probe."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from protocol_audit.leakage.judge import leaks, reported
from protocol_audit.leakage.judge.comparison import Comparison
from protocol_audit.leakage.judge.leaks import Issue
from protocol_audit.leakage.judge.locating import locate
from protocol_audit.leakage.judge.probes import Group, all_groups, chosen_groups, rivals
from protocol_audit.leakage.judge.reported import Reading, Reported, share
from protocol_audit.leakage.judge.trial import Hit, Trials, Verdict
from protocol_audit.leakage.records import Change, Claim, Plan, Trace

_MOST_GROUPS = 12
_DOUBTS = {
    "moved": "The scored rows or their labels did not change as planned when the loaded labels were changed.",
    "crashed": "The script failed when it was run with changed labels",
    "unrepeatable": "Two runs on the same data gave different predictions, although all seeds were pinned.",
    "inconclusive": "The predictions depend on labels of other scored rows, and their folds were not visible.",
}


@dataclass
class Inquiry:
    """Its fields hold what is known so far, so a time limit loses nothing."""

    run: Callable[[Plan], Trace]
    plan: Plan
    metric: str | None = None
    trace_only: bool = False
    trace: Trace = field(default_factory=Trace)
    issues: list[Issue] = field(default_factory=list)
    results: list[Reported] = field(default_factory=list)
    cleared: list[tuple[Group, Verdict]] = field(default_factory=list)
    groups: int = 0
    _leaking: list[Group] = field(default_factory=list)

    def conduct(self) -> None:
        self.trace = self.run(self.plan)
        if self.trace.error is not None:
            return self._doubt("crashed", f"The script stopped with {self.trace.error}")
        shown = reported.candidates(self.trace, self.metric)
        if self.metric is None and not any(e.marked for e in self.trace.evaluations):
            shown += _closing_evaluation(self.trace, shown)
        if not shown:
            return self._nothing_reported()
        if self.trace.loaded_model is not None and not any(fit.labels for fit in self.trace.fits):
            what = "The model was not fitted in this run, so the rows that it learned from are unknown."
            return self._doubt("no-training", what, self.trace.loaded_model)
        self._find_results(shown)
        if not self.trace_only and self.trace.targets and self._lost():
            locate(self.trace, lambda changes: self._rerun(changes, 0, False))
            self._find_results(shown)
        self.reading = Reading(self.trace)
        pending = self._read_trace()
        if self.trace_only:
            self._suspect(pending, "Run without --trace-only to settle it.")
        else:
            self._probe(pending)
        if not self.issues:
            self._require_coverage()
        for entry in self._still_results(pending):
            self.issues += leaks.preparation_warnings(self.reading, entry)
        return None

    def _still_results(self, entries: list[Reported]) -> list[Reported]:
        kept = set(self.results)
        return [entry for entry in entries if entry in kept]

    def _doubt(self, rule: str, what: str, site: int = 0, entry: Reported | None = None) -> None:
        self.issues.append(Issue(rule, site, what, entry))

    def _rerun(self, changes: tuple[Change, ...], exaggerate: int, pin: bool) -> Trace:
        changed = replace(self.plan, changes=changes, exaggerate=exaggerate, pin_selections=pin)
        return self.run(replace(changed, recording=self.trace.recording))

    def _nothing_reported(self) -> None:
        evaluations = self.trace.evaluations
        if self.metric is not None and reported.candidates(self.trace, None):
            names = ", ".join(sorted({e.name for e in evaluations}))
            self._doubt(
                "no-such-metric", f"No reported score matches {self.metric!r}. The scores are: {names}."
            )
        elif evaluations:
            what = "A score is computed here, but it was not seen to be printed, logged or saved."
            self._doubt("no-evaluation", what, evaluations[-1].site)
        else:
            self._doubt("no-evaluation", "No labels were seen to be compared with predictions.")

    def _find_results(self, shown: list[Reported]) -> None:
        reading = Reading(self.trace)
        self.results = reported.results(reading, shown)
        if self.metric is None and not any(self._is_held_out(reading, entry) for entry in self.results):
            drawn = reported.everything_reported(self.trace, drawn=True)
            self.results = reported.results(reading, shown + drawn)

    def _is_held_out(self, reading: Reading, entry: Reported) -> bool:
        return reading[entry.number].predictions is not None and not reading.is_training_score(entry.number)

    def _lost(self) -> list[Reported]:
        evaluations = [(entry, self.trace.evaluations[entry.number]) for entry in self.results]
        return [entry for entry, e in evaluations if e.predictions is not None and not e.labels.columns]

    def _read_trace(self) -> list[Reported]:
        """Note what the trace proves, and return the results that it leaves open."""
        reading, pending = self.reading, []
        only_in_sample = not any(self._is_held_out(reading, entry) for entry in self.results)
        for entry in self.results:
            issue = leaks.from_trace(reading, entry)
            if issue is not None and only_in_sample and self._has_unseen_test(entry):
                what = "The only score that was seen is on training rows, but other rows are predicted too."
                self._doubt("no-evaluation", what, reading[entry.number].site)
            elif issue is not None and issue.rule == "chosen-on-scored-rows" and self._beside_a_test(entry):
                continue
            elif issue is not None:
                self.issues.append(issue)
            else:
                pending.append(entry)
        return pending

    def _has_unseen_test(self, entry: Reported) -> bool:
        rows = self.reading[entry.number].feature_rows
        return any(rows is None or not share(unseen, rows) for unseen in self.trace.unscored)

    def _beside_a_test(self, entry: Reported, hit: Hit | None = None) -> bool:
        """Whether these rows served to make a choice whose outcome is then scored on other rows."""
        reading, own = self.reading, self.reading[entry.number]
        if own.marked:
            return False
        rows = reading.rows(entry.number)
        averaged = {other.claim.scores for other in self.results if reported.is_average(other.claim)}
        numbers = range(len(self.trace.evaluations))
        choosing = [
            reading[n].time for n in numbers if reading[n].site == own.site and share(reading.rows(n), rows)
        ]
        for other in self.results:
            test, test_rows = reading[other.number], reading.rows(other.number)
            if test.predictions is None or not len(test_rows) or share(test_rows, rows):
                continue
            if any(mask >> entry.number & mask >> other.number & 1 for mask in averaged):
                continue
            if share(test_rows, reading.fitted(own.models)) or (
                hit and not self._is_settled(other, len(rows))
            ):
                continue
            if test.time > max(choosing) or (
                hit and Comparison(reading, other, hit.trace, test_rows, None).outcome().status == "changed"
            ):
                return True
        return False

    def _is_settled(self, entry: Reported, size: int) -> bool:
        """Whether a score is sound, or has a leak of its own and is on fewer rows, as a test set is."""
        groups = [g for g, _ in self.cleared] + [g for g in self._leaking if len(g.rows) < size / 1.5]
        return any(entry.number == member.number for group in groups for member in group.members)

    def _probe(self, pending: list[Reported]) -> None:
        groups = all_groups(self.reading, pending)
        self.groups = len(groups)
        trials, open_groups = Trials(self.reading, self._rerun), []
        for group in chosen_groups(self.reading, groups)[:_MOST_GROUPS]:
            known_leaks = {v.hit.entry.output.site for _, v in open_groups if v.hit and v.status == "leak"}
            if not group.first_of_its_score and known_leaks & {entry.output.site for entry in group.members}:
                continue
            verdict = trials.judge(group)
            (self.cleared if verdict.status == "clean" else open_groups).append((group, verdict))
        self._leaking = [group for group, verdict in open_groups if verdict.status == "leak"]
        for group, verdict in open_groups:
            hit = verdict.hit
            entry = hit.entry if hit else group.members[-1]
            if (self.cleared or hit) and self._beside_a_test(entry, hit):
                self.results = [other for other in self.results if other not in group.members]
            elif hit is not None and verdict.status == "leak":
                self.issues.append(self._explain(group, hit))
            else:
                what = _DOUBTS[verdict.status] + (f": {verdict.error}" if verdict.error else "")
                rule = "not-repeatable" if verdict.status == "unrepeatable" else "probe-failed"
                self._doubt(rule, what, self.reading[entry.number].site, entry)
        if not self.issues:
            self._suspect(self._still_results(pending), "No probe moved a prediction.")

    def _explain(self, group: Group, hit: Hit) -> Issue:
        issue = leaks.blame(self.reading, hit.entry, hit.trace, hit.probe.rows)
        rows, changed = (
            len(hit.probe.rows),
            len(hit.outcome.changed if hit.outcome.changed is not None else ()),
        )
        cause = (
            f"Changing the labels of {rows} scored rows" if rows > 1 else "Changing one scored row's label"
        )
        cause += ", and enlarging the numbers that this moved," if hit.probe.exaggerate else ""
        effect = f"changed {changed} of their predictions" if rows > 1 else "changed its prediction"
        effect = "made the script report other rows" if hit.outcome.other_rows else effect
        issue.what += f" {cause} {effect}; an unchanged run did not."
        issue.evidence |= {"labels_changed": rows, "predictions_changed": changed}
        return issue

    def _suspect(self, entries: list[Reported], advice: str) -> None:
        """Scored labels that visibly had a say are never passed over in silence."""
        for entry in entries:
            fit, evaluation = leaks.suspect(self.reading, entry.number), self.reading[entry.number]
            if evaluation.predictions is None:
                continue
            if fit is not None:
                what = f"{fit.name} is given the labels of scored rows, and may shape their predictions."
                return self._doubt("suspected", f"{what} {advice}", fit.site, entry)
            if self.trace_only and (not evaluation.by_library or self._follows_a_choice(entry)):
                what = "One run cannot show whether these predictions depend on the scored rows' labels."
                return self._doubt("suspected", f"{what} {advice}", evaluation.site, entry)
        return None

    def _follows_a_choice(self, entry: Reported) -> bool:
        shown = {other.number for other in self.results}
        return any(number not in shown for number in rivals(self.reading, entry.number))

    def _require_coverage(self) -> None:
        """Seeing nothing is never a pass."""
        for entry in self._lost()[-1:]:
            evaluation = self.reading[entry.number]
            if evaluation.labels.rivals:
                what = f"The labels are made from several columns: {', '.join(evaluation.labels.rivals[:8])}."
                return self._doubt("target-unknown", what, evaluation.site, entry)
            what = "The labels of this score could not be followed back to loaded data."
            return self._doubt("target-unknown", what, evaluation.site, entry)
        if not any(self.reading[entry.number].predictions is not None for entry in self.results):
            self._doubt("no-evaluation", "Only a search's own table of scores is reported.")
        return None


def _closing_evaluation(trace: Trace, shown: list[Reported]) -> list[Reported]:
    """A last evaluation of new rows, with nothing but output after it, is reported by some unseen path."""
    reading, number, output = Reading(trace), len(trace.evaluations) - 1, trace.last_output
    if number < 0 or output is None or not reading[number].by_library or reading[number].predictions is None:
        return []
    own, rows = reading[number], reading.rows(number)
    if output.time < own.time or any(fit.time > own.time and fit.labels for fit in trace.fits):
        return []
    if sum(e.site == own.site for e in trace.evaluations) > 1 or reading.is_training_score(number):
        return []
    if any(share(rows, reading.rows(other)) for other in {entry.number for entry in shown}):
        return []
    return [Reported(number, output, Claim(1 << number))]
