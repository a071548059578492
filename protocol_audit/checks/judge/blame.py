"""Finds the lines to blame for a leak that a probe has shown. The trace proposes, and an experiment decides.

The experiment repeats the probe while a suspect's results are held as they were on the true labels. If the
predictions then stay the same, the labels reach them through that line. If they still change, the next
suspect is held as well, so that one leak does not hide another. If none closes it, the line is unknown.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from protocol_audit.checks.judge.comparison import Comparison, Status, reports_same_model
from protocol_audit.checks.judge.experiments import CutOff, Run
from protocol_audit.checks.judge.issue import Issue
from protocol_audit.checks.judge.leaks import overlap, stops_on
from protocol_audit.checks.judge.probes import rivals
from protocol_audit.checks.judge.reported import Reading, Reported, share
from protocol_audit.checks.judge.splits import splits_by_result, splitting_site
from protocol_audit.checks.judge.trial import Hit
from protocol_audit.checks.records import Evaluation, Fit, Step, Trace, bits, known

_MOST_SUSPECTS = 6


@dataclass(frozen=True)
class Suspect:
    issue: Issue
    sites: frozenset[int]
    """Those to hold."""
    is_witnessed: bool = False
    """The trace itself shows that this call was given the scored labels, and had a part in the model."""


def unknown_line(entry: Reported) -> Issue:
    return Issue("depends-on-scored-labels", "line-unknown", entry=entry)


def blame(reading: Reading, hit: Hit, run: Run) -> list[Issue]:
    """One issue for each way in which the labels reach the predictions."""
    causes = _Causes(reading, hit)
    if (issue := causes.in_the_rows()) is not None:
        return [issue]
    proposed = list(causes.suspects(hit.trace))
    experiment = _Experiment(reading, hit, run, proposed)
    if proved := experiment.convict(causes):
        return [replace(issue, facts=issue.facts | {"proved": True}) for issue in causes.distinct(proved)]
    return [suspect.issue for suspect in proposed if suspect.is_witnessed][:1] or [unknown_line(hit.entry)]


def _sites(suspects: list[Suspect]) -> frozenset[int]:
    return frozenset(site for suspect in suspects for site in suspect.sites)


@dataclass
class _Experiment:
    """Repeats a probe with some of the `proposed` suspects held."""

    reading: Reading
    hit: Hit
    run: Run
    proposed: list[Suspect]

    def convict(self, causes: "_Causes") -> list[Suspect]:
        """The suspects that all have to be held to close the leak. None are, if it stays open."""
        held, tried, probed = list[Suspect](), set[frozenset[int]](), self.hit.trace
        for _ in range(_MOST_SUSPECTS):
            suspect = next((s for s in causes.suspects(probed) if s.sites not in tried), None)
            if suspect is None:
                break
            tried.add(suspect.sites)
            status, trace = self._repeat([*held, suspect])
            if status == "same":
                return self._without_the_innocent([*held, suspect])
            if status == "changed":
                held.append(suspect)
                probed = trace
        return []

    def _without_the_innocent(self, suspects: list[Suspect]) -> list[Suspect]:
        needed = suspects
        for suspect in suspects[:-1]:
            others = [other for other in needed if other is not suspect]
            if self._repeat(others)[0] == "same":
                needed = others
        return needed

    def _repeat(self, suspects: list[Suspect]) -> tuple[Status, Trace]:
        held, own = _sites(suspects), self.hit.probe.exaggerate
        status, trace = self._probe(held, own)
        # A choice can come out the same by luck, unless the scores that it rests on are pushed both ways.
        may_choose = any(
            s.issue.rule == "chosen-on-scored-rows" and not s.sites <= held for s in self.proposed
        )
        for direction in sorted({1, -1} - {own}) if status == "same" and may_choose else ():
            if (pushed := self._probe(held, direction))[0] == "changed":
                return pushed
        return status, trace

    def _probe(self, held: frozenset[int], exaggerate: int) -> tuple[Status, Trace]:
        hit, cut_off = self.hit, CutOff(held, _sites(self.proposed))
        trace = self.run(hit.changes, exaggerate=exaggerate, pin=hit.pin, cut_off=cut_off)
        status = Comparison(self.reading, hit.entry, trace, hit.probe.rows, hit.probe).effect().status
        # Forecasts rightly move with their lags, so there the question is which model was reported.
        if hit.other_model and status == "changed":
            status = "same" if reports_same_model(self.reading, hit.entry, trace, hit.probe.rows) else status
        return status, trace


def moved_steps(trace: Trace, probed: Trace, own: Evaluation) -> list[Step]:
    """The steps before an evaluation of the traced run that have no equal in the probed one."""
    there = {(step.site, step.digest) for step in probed.steps}
    return [step for step in trace.steps if step.time < own.time and (step.site, step.digest) not in there]


def moved_inputs(trace: Trace, probed: Trace, own: Evaluation) -> list[Step]:
    """Those of the moved steps that have a part in the predictions."""
    return [step for step in moved_steps(trace, probed, own) if own.steps >> step.site & 1]


def guilty_site(trace: Trace, probed: Trace, own: Evaluation, closes: Callable[[CutOff], bool]) -> int | None:
    """The first moved step on the way to the model that `closes` a leak when it is held."""
    steps, models = moved_inputs(trace, probed, own), {trace.fits[number].site for number in bits(own.models)}
    leads = [step.site for step in steps if step.kind == "lead"]
    others = [step.site for step in steps if step.kind != "evaluation" and step.site not in models]
    sites = list(dict.fromkeys(leads + others))[:_MOST_SUSPECTS]
    proved = (site for site in sites if closes(CutOff(frozenset({site}), frozenset(sites))))
    # A step that reads later rows is at fault even where it is not the only one.
    return next(proved, leads[0] if leads else None)


class _Causes:
    """What the trace proposes."""

    def __init__(self, reading: Reading, hit: Hit) -> None:
        entry, rows = hit.entry, hit.probe.rows
        self.reading, self.entry, self.rows, self.probed = reading, entry, rows, hit.trace
        self.trace, self.own, self.is_choice = reading.trace, reading[entry.number], hit.other_model
        self.scoring = [n for n in range(len(self.trace.evaluations)) if share(rows, reading.rows(n))]
        self.scored_at = [reading[n].site for n in self.scoring if reading[n].time < self.own.time]
        mask = sum(1 << n for n in self.scoring)
        self.choices = [c for c in self.trace.choices if c.scores & mask and c.time < entry.output.time]
        self.models = reading.fits(self.own.models)

    def in_the_rows(self) -> Issue | None:
        """A leak that shows in which rows the model learned from, and so needs no further experiment."""
        if self.is_choice or any(stops_on(fit, self.rows) for fit in self.models):
            return None
        if (seen := self.reading.seen(self.entry.number, inferred=True)).any():
            return overlap(self.reading, self.entry, seen)
        if self.choices or any(s.kind == "lead" for s in moved_inputs(self.trace, self.probed, self.own)):
            return None
        return self._shuffled_lags() or self._blend()

    def suspects(self, probed: Trace) -> Iterator[Suspect]:
        """The likeliest first."""
        moved = moved_steps(self.trace, probed, self.own)
        upstream = moved_inputs(self.trace, probed, self.own)
        if not self.is_choice:
            yield from (self._stopping(fit, True) for fit in self.models if stops_on(fit, self.rows))
            for step in (step for step in upstream if step.kind == "lead"):
                yield self._at(step.site, "look-ahead", "later-labels", is_witnessed=True)
            yield from self._steps_towards_features(upstream)
        yield from self._earlier_fits()
        if not self.is_choice:
            yield from self._own_label(upstream)
        yield from self._choice(upstream)
        # Holding the model or its score would close any leak, and so prove nothing.
        ends = {self.own.site, *(fit.site for fit in self.models)}
        for step in upstream + moved:
            if step.site not in ends:
                yield self._at(step.site, "depends-on-scored-labels", "labels-reach-model")

    def distinct(self, suspects: list[Suspect]) -> list[Issue]:
        """Statistics that work together, such as the means of two classes, are one leak."""
        moved = moved_steps(self.trace, self.probed, self.own)
        features = [step.time for step in moved if step.kind in ("column", "assignment")]

        def stage(suspect: Suspect) -> object:
            times = [step.time for step in moved if step.site in suspect.sites]
            if suspect.is_witnessed or suspect.issue.cause == "choice" or not times:
                return suspect.sites
            return sum(time < times[0] for time in features)

        firsts = {stage(suspect): suspect for suspect in reversed(suspects)}
        return [suspect.issue for suspect in suspects if firsts[stage(suspect)] is suspect]

    def _steps_towards_features(self, upstream: list[Step]) -> Iterator[Suspect]:
        seeing = [fit for fit in self.reading.fits(self.own.fits) if share(self.rows, fit.label_rows)]
        for step in upstream:
            fit = next((fit for fit in seeing if fit.site == step.site), None)
            if fit is not None and fit.kind == "search":
                yield self._search(fit, True)
            # Once a choice has looked at scores on these rows, any later step may differ because of it.
            elif step.site in self.scored_at or (self.choices and self.choices[0].time < step.time):
                return
            elif fit is not None:
                yield self._at(step.site, "features-from-scored-labels", "step-uses-labels", fit, True)
            elif step.kind == "statistic":
                yield self._at(step.site, "features-from-scored-labels", "step-uses-labels")

    def _earlier_fits(self) -> Iterator[Suspect]:
        for fit in (fit for fit in self.trace.fits if fit.time < self.own.time):
            if fit.kind == "search" and share(self.rows, fit.label_rows):
                yield self._search(fit, False)
            elif stops_on(fit, self.rows):
                yield self._stopping(fit, False)

    def _own_label(self, upstream: list[Step]) -> Iterator[Suspect]:
        """A column or a window that holds the very label that is to be predicted."""
        is_one_row = len(self.rows) == 1
        if is_one_row or (self.own.lagged and len(self.scoring) == 1):
            for step in (step for step in upstream if step.kind == "column"):
                yield self._at(step.site, "features-from-scored-labels", "column-from-label")
        if is_one_row and self.own.lagged and not self.choices:
            for site in (site for site in self.trace.windows if self.own.steps >> site & 1):
                yield self._at(site, "look-ahead", "later-labels")

    def _choice(self, upstream: list[Step]) -> Iterator[Suspect]:
        """The scores on these rows are held, and the line that compares them is blamed."""
        candidates = rivals(self.reading, self.entry.number)
        sites = [choice.site for choice in self.choices]
        sites += [step.site for step in upstream if step.site in self.scored_at]
        sites += [self.reading[n].site for n in candidates[:1]] + self.scored_at[-1:]
        if not sites or len(self.scoring) == 1:
            return
        if len(contests := self._contests()) > 1:
            for scored_at, site in contests.items():
                yield Suspect(Issue("chosen-on-scored-rows", "choice", site, self.entry), scored_at)
        if self.choices or candidates:
            issue = Issue("chosen-on-scored-rows", "choice", sites[0], self.entry)
        else:  # the earlier score may be a training loss
            issue = Issue("depends-on-scored-labels", "labels-reach-model", sites[0], self.entry)
        yield Suspect(issue, frozenset(self.reading[number].site for number in self.scoring))

    def _contests(self) -> dict[frozenset[int], int]:
        """The sets of sites whose scores are compared with one another, each with its first comparison."""
        contests: dict[frozenset[int], int] = {}
        for site, scores in dict.fromkeys((choice.site, choice.scores) for choice in self.choices):
            sites = frozenset(self.reading[number].site for number in bits(scores))
            joined = [other for other in contests if other & sites]
            firsts = [contests.pop(other) for other in joined]
            contests[sites.union(*joined)] = [*firsts, site][0]
        return contests

    def _shuffled_lags(self) -> Issue | None:
        """Lags put each label among the features of the next rows, which a shuffle sends to training."""
        is_lagged = self.own.lagged and (self.own.from_neighbours or self.own.labels.home is not None)
        for splits in splits_by_result(self.reading, [self.entry]) if is_lagged else ():
            if splits[-1].is_interleaved:
                site = splitting_site(self.trace, splits[-1])
                return Issue("overlapping-windows", "shuffled-lags", site, self.entry)
        return None

    def _blend(self) -> Issue | None:
        """New rows that are made from scored ones, under labels that the script writes itself."""
        for fit in self.models:
            if fit.copied_at is not None and share(known(self.own.feature_rows), known(fit.feature_rows)):
                return Issue("resampled-before-split", "blended", fit.copied_at, self.entry)
        return None

    def _stopping(self, fit: Fit, is_witnessed: bool) -> Suspect:
        return self._at(fit.site, "stopped-on-scored-rows", "stopping", fit, is_witnessed)

    def _search(self, fit: Fit, is_witnessed: bool) -> Suspect:
        return self._at(fit.site, "chosen-on-scored-rows", "search", fit, is_witnessed)

    def _at(
        self, site: int, rule: str, cause: str, fit: Fit | None = None, is_witnessed: bool = False
    ) -> Suspect:
        facts = {} if fit is None else {"name": fit.name}
        return Suspect(Issue(rule, cause, site, self.entry, facts), frozenset({site}), is_witnessed)
