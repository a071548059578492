"""Finds the line to blame for a leak that a probe has shown: the first that the changed labels reached."""

from dataclasses import replace

from protocol_audit.checks.judge.issue import Issue
from protocol_audit.checks.judge.leaks import overlap, stops_on
from protocol_audit.checks.judge.probes import rivals
from protocol_audit.checks.judge.reported import Reading, Reported, share
from protocol_audit.checks.judge.splits import splits_by_result, splitting_site
from protocol_audit.checks.records import Evaluation, Fit, Rows, Step, Trace, known

# Rules that say less than a look-ahead, a shuffle of lags or a blend of rows does.
_GENERAL = ("features-from-scored-labels", "depends-on-scored-labels")


def blame(reading: Reading, entry: Reported, probed: Trace, rows: Rows) -> Issue:
    """`rows` had their labels changed in the run that `probed` records."""
    causes = _Causes(reading, entry, probed, rows)
    issue = (
        causes.stopping_of_own_model()
        or causes.inferred_overlap()
        or causes.step_towards_features()
        or causes.earlier_fit()
        or causes.column_from_own_label()
        or causes.window_with_own_label()
        or causes.choice_or_first_step()
    )
    if (
        issue.rule in _GENERAL
        and (exact := causes.lead() or causes.shuffled_lags() or causes.blend()) is not None
    ):
        return replace(exact, alias=(issue.rule, issue.site))
    return issue


def blame_choice(reading: Reading, entry: Reported, probed: Trace, rows: Rows) -> Issue:
    """For a probe that made the script report another model."""
    causes = _Causes(reading, entry, probed, rows)
    return causes.earlier_fit() or causes.choice_or_first_step()


def moved_steps(trace: Trace, probed: Trace, own: Evaluation) -> list[Step]:
    """The steps before an evaluation of the traced run that have no equal in the probed one."""
    there = {(step.site, step.digest) for step in probed.steps}
    return [step for step in trace.steps if step.time < own.time and (step.site, step.digest) not in there]


def leading_step(trace: Trace, probed: Trace, own: Evaluation, fallback: bool = False) -> Step | None:
    """The first moved step that reads later rows on its way to the predictions, or else the likeliest."""
    upstream = [step for step in moved_steps(trace, probed, own) if own.steps >> step.site & 1]
    leads = [step for step in upstream if step.kind == "lead"]
    others = [step for step in upstream if step.kind == "statistic"][-1:] + upstream if fallback else []
    return next(iter(leads + others), None)


class _Causes:
    """Each method tries one explanation."""

    def __init__(self, reading: Reading, entry: Reported, probed: Trace, rows: Rows) -> None:
        self.reading, self.entry, self.probed, self.rows = reading, entry, probed, rows
        self.trace, self.own = reading.trace, reading[entry.number]
        self.scoring = [n for n in range(len(self.trace.evaluations)) if share(rows, reading.rows(n))]
        self.scored_at = [reading[n].site for n in self.scoring if reading[n].time < self.own.time]
        self.moved = moved_steps(self.trace, probed, self.own)
        self.upstream = [step for step in self.moved if self.own.steps >> step.site & 1]
        mask = sum(1 << n for n in self.scoring)
        self.choices = [c for c in self.trace.choices if c.scores & mask and c.time < entry.output.time]

    def stopping_of_own_model(self) -> Issue | None:
        stopped = [fit for fit in self.reading.fits(self.own.models) if stops_on(fit, self.rows)]
        return self._stopping(stopped[0]) if stopped else None

    def inferred_overlap(self) -> Issue | None:
        seen = self.reading.seen(self.entry.number, inferred=True)
        return overlap(self.reading, self.entry, seen) if seen.any() else None

    def step_towards_features(self) -> Issue | None:
        seeing = [fit for fit in self.reading.fits(self.own.fits) if share(self.rows, fit.label_rows)]
        for step in self.upstream:
            source = next((fit for fit in seeing if fit.site == step.site), None)
            if source is not None and source.kind == "search":
                return self._search(source)
            # Once a choice has looked at scores on these rows, any later step may differ because of it.
            if step.site in self.scored_at or (self.choices and self.choices[0].time < step.time):
                return None
            if step.kind in ("statistic", "lead") or source is not None:
                facts = {"name": source.name if source else None}
                return Issue("features-from-scored-labels", "step-uses-labels", step.site, self.entry, facts)
        return None

    def earlier_fit(self) -> Issue | None:
        for fit in self.trace.fits:
            if fit.time < self.own.time and fit.kind == "search" and share(self.rows, fit.label_rows):
                return self._search(fit)
            if fit.time < self.own.time and stops_on(fit, self.rows):
                return self._stopping(fit)
        return None

    def column_from_own_label(self) -> Issue | None:
        made = [step for step in self.upstream if step.kind == "column"]
        if not made or not (len(self.rows) == 1 or (self.own.lagged and len(self.scoring) == 1)):
            return None
        return Issue("features-from-scored-labels", "column-from-label", made[0].site, self.entry)

    def window_with_own_label(self) -> Issue | None:
        sites = [site for site in self.trace.windows if self.own.steps >> site & 1]
        if not sites or len(self.rows) > 1 or not self.own.lagged or self.choices:
            return None
        return Issue("look-ahead", "later-labels", sites[0], self.entry)

    def choice_or_first_step(self) -> Issue:
        candidates = rivals(self.reading, self.entry.number)
        sites = [choice.site for choice in self.choices]
        sites += [step.site for step in self.upstream if step.site in self.scored_at]
        sites += [self.reading[n].site for n in candidates[:1]] + self.scored_at[-1:]
        if not sites or len(self.scoring) == 1:
            site = next((step.site for step in self.upstream + self.moved), self.own.site)
            return Issue("depends-on-scored-labels", "labels-reach-model", site, self.entry)
        if not (self.choices or candidates):  # the earlier score may be a training loss
            return Issue("depends-on-scored-labels", "labels-reach-model", sites[0], self.entry)
        return Issue("chosen-on-scored-rows", "choice", sites[0], self.entry)

    def lead(self) -> Issue | None:
        step = leading_step(self.trace, self.probed, self.own)
        return None if step is None else Issue("look-ahead", "later-labels", step.site, self.entry)

    def shuffled_lags(self) -> Issue | None:
        """Lags put each label among the features of the next rows, which a shuffle sends to training."""
        is_lagged = self.own.from_neighbours and self.own.lagged
        for splits in splits_by_result(self.reading, [self.entry]) if is_lagged else ():
            if splits[-1].is_interleaved:
                site = splitting_site(self.trace, splits[-1])
                return Issue("overlapping-windows", "shuffled-lags", site, self.entry)
        return None

    def blend(self) -> Issue | None:
        """New rows that are made from scored ones, under labels that the script writes itself."""
        for fit in self.reading.fits(self.own.models):
            if fit.copied_at is not None and share(known(self.own.feature_rows), known(fit.feature_rows)):
                return Issue("resampled-before-split", "blended", fit.copied_at, self.entry)
        return None

    def _stopping(self, fit: Fit) -> Issue:
        return Issue("stopped-on-scored-rows", "stopping", fit.site, self.entry, {"name": fit.name})

    def _search(self, fit: Fit) -> Issue:
        return Issue("chosen-on-scored-rows", "search", fit.site, self.entry, {"name": fit.name})
