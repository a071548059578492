"""The leaks that one traced run proves, and the line to blame for those that a probe finds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from protocol_audit.leakage.judge.comparison import is_one_fold, is_part_of_a_summary
from protocol_audit.leakage.judge.optimism import Optimism, of_choice, of_overlap
from protocol_audit.leakage.judge.probes import rivals
from protocol_audit.leakage.judge.reported import Reading, Reported, share
from protocol_audit.leakage.records import Fit, Rows, Step, Trace, known


@dataclass
class Issue:
    """A finding in the making: which rule is broken, where, and how that is known."""

    rule: str
    site: int
    what: str
    entry: Reported | None = None
    optimism: Optimism | None = None
    evidence: dict[str, Any] = field(default_factory=dict)


def from_trace(reading: Reading, entry: Reported) -> Issue | None:
    number, evaluation = entry.number, reading[entry.number]
    if evaluation.predictions is None:
        shown = sum(output.site == entry.output.site for output in reading.trace.outputs)
        one_of_table = entry.claim.value is not None and shown == 1 and _compares(reading, number)
        return (
            _chosen_score(reading, entry)
            if evaluation.chosen or entry.claim.picked_at or one_of_table
            else None
        )
    rows, seen = reading.rows(number), reading.seen(number)
    for fit in reading.fits(evaluation.fits):
        if fit.kind in ("sampler", "supervised") and (count := _labels_used(fit, reading, number)):
            rule = "resampled-before-split" if fit.kind == "sampler" else "features-from-scored-labels"
            what = f"{fit.name} is fitted on the labels of {count} of the {len(rows)} scored rows"
            return Issue(rule, fit.site, f"{what}, and the model learns from its output.", entry)
    if seen.any():
        return _overlap(reading, entry, int(seen.sum()))
    if entry.claim.picked_at is not None and _is_best_of_many(reading, entry):
        count = len(rivals(reading, number))
        among = f"{count} scores" if count else "several scores"
        what = f"The reported number is the best of {among}, so the scored rows' labels chose it."
        return Issue("chosen-on-scored-rows", entry.claim.picked_at, what, entry, of_choice(reading, number))
    return None


def _compares(reading: Reading, number: int) -> bool:
    candidates = reading.fits(reading[number].models)[0].candidates
    return candidates is not None and len(candidates) > 1


def _labels_used(fit: Fit, reading: Reading, number: int) -> int:
    """How many scored rows a step saw, unless different steps served different rows, as in folds."""
    if fit.labels is None or (
        reading[number].parts is not None and share(reading.rows(number), fit.labels.rows) < 1
    ):
        return 0
    return int(np.isin(reading.rows(number), fit.labels.rows).sum())


def _overlap(reading: Reading, entry: Reported, count: int) -> Issue:
    evaluation = reading[entry.number]
    fits = [fit for fit in reading.fits(evaluation.models) if fit.labels is not None]
    fit = max(fits, key=lambda fit: share(reading.rows(entry.number), fit.label_rows))
    what = f"{fit.name} is fitted on {count} of the {len(evaluation.labels.rows)} rows that it is scored on."
    rule, site = "scored-rows-in-training", fit.site
    if fit.copied_at is not None and not reading.is_training_score(entry.number):
        rule, site, what = "resampled-before-split", fit.copied_at, f"Rows are copied here, so {what}"
    return Issue(rule, site, what, entry, of_overlap(reading, entry.number), {"rows_in_training": count})


def _chosen_score(reading: Reading, entry: Reported) -> Issue:
    fit = reading.fits(reading[entry.number].models)[0]
    among = "rounds" if fit.candidates is None else f"{len(fit.candidates)} candidates"
    what = f"The result is the best score among {among}, on the rows that chose the winner."
    issue = Issue("search-score-reported", reading[entry.number].site, what, entry)
    if fit.candidates is not None and np.isfinite(fit.candidates).any():
        lead = float(np.nanmax(fit.candidates) - np.nanmedian(fit.candidates))
        issue.what += f" It leads the median candidate by {lead:.3g}, and some of that is luck."
        issue.evidence["lead_over_median"] = lead
    return issue


def _is_best_of_many(reading: Reading, entry: Reported) -> bool:
    if is_part_of_a_summary(reading, entry) or is_one_fold(reading, entry.number):
        return False
    evaluation = reading[entry.number]
    if evaluation.name.endswith("curve"):
        return True
    # A known winner can be probed. One that is only known to be among several cannot.
    return entry.claim.loose and len(rivals(reading, entry.number)) > 1


def is_unknown_pick(reading: Reading, entry: Reported) -> bool:
    """Whether a lone number came out of a table of candidates, and it is not known whose it is."""
    if not entry.claim.loose or entry.claim.value is None:
        return False
    claims = sum(c.scores == entry.claim.scores for output in reading.trace.outputs for c in output.claims)
    return claims == 1 and sum(entry.claim.scores >> n & 1 for n in rivals(reading, entry.number)) > 1


def suspect(reading: Reading, number: int) -> Fit | None:
    """A fit that saw scored labels and had some part in the predictions."""
    evaluation = reading[number]
    for models, positions in reading.parts(number):
        rows = known(evaluation.labels.rows[positions])
        for fit in reading.fits(models if evaluation.parts is not None else evaluation.fits):
            if (fit.labels and not fit.weighted and share(rows, fit.labels.rows)) or _stops_on(fit, rows):
                return fit
    return None


def _stops_on(fit: Fit, rows: Rows) -> bool:
    return share(rows, known(fit.stopped_by)) > 0


def blame(reading: Reading, entry: Reported, probed: Trace, rows: Rows) -> Issue:
    """The first step that the changed labels reached on their way to the predictions."""
    evaluation, trace = reading[entry.number], reading.trace
    for fit in reading.fits(evaluation.models):
        if _stops_on(fit, rows):
            return _stopping_issue(fit, entry)
    scoring = [n for n in range(len(trace.evaluations)) if share(rows, reading.rows(n))]
    earlier = [reading[n].site for n in scoring if reading[n].time < evaluation.time]
    moved = [step for step in _moved_steps(trace, probed) if step.time < evaluation.time]
    upstream = [step for step in moved if evaluation.steps >> step.site & 1]
    seeing = [fit for fit in reading.fits(evaluation.fits) if share(rows, fit.label_rows)]
    # Once a choice has looked at scores on these rows, any later step may differ because of that choice.
    mask = sum(1 << n for n in scoring)
    choices = [c for c in trace.choices if c.scores & mask and c.time < entry.output.time]
    for step in upstream:
        source = next((fit for fit in seeing if fit.site == step.site), None)
        if source is not None and source.kind == "search":
            return _search_issue(source, entry)
        if step.site in earlier or (choices and choices[0].time < step.time):
            break
        if step.kind == "statistic" or source is not None:
            name = source.name if source else "This line"
            what = f"{name} uses the labels of scored rows, and its result reaches their predictions."
            return Issue("features-from-scored-labels", step.site, what, entry)
    for fit in trace.fits:
        if fit.kind == "search" and fit.time < evaluation.time and share(rows, fit.label_rows):
            return _search_issue(fit, entry)
        if fit.time < evaluation.time and _stops_on(fit, rows):
            return _stopping_issue(fit, entry)
    if len(rows) == 1 and (made := [step for step in upstream if step.kind == "column"]):
        what = "This column is made from each row's own label, and the model is given it."
        return Issue("features-from-scored-labels", made[0].site, what, entry)
    candidates = rivals(reading, entry.number)
    sites = [choice.site for choice in choices]
    sites += [step.site for step in upstream if step.site in earlier]
    sites += [reading[n].site for n in candidates[:1]] + earlier[-1:]
    scored_before = bool(sites) and len(scoring) > 1
    site = sites[0] if scored_before else next((step.site for step in upstream + moved), evaluation.site)
    # An earlier score that is neither compared nor a rival's may be a training loss.
    if scored_before and (choices or candidates):
        what = "A choice is made by scores on the rows that the result is then reported on."
        return Issue("chosen-on-scored-rows", site, what, entry, of_choice(reading, entry.number))
    what = "The labels of the scored rows reach the model here."
    return Issue("depends-on-scored-labels", site, what, entry)


def _stopping_issue(fit: Fit, entry: Reported) -> Issue:
    what = f"Early stopping of {fit.name} watches the rows that are then scored."
    return Issue("stopped-on-scored-rows", fit.site, what, entry)


def _search_issue(search: Fit, entry: Reported) -> Issue:
    what = f"{search.name} chooses settings with the labels of rows that are scored later."
    return Issue("chosen-on-scored-rows", search.site, what, entry)


def _moved_steps(trace: Trace, probed: Trace) -> list[Step]:
    """The steps of the traced run that have no equal in the probed one."""
    there = {(step.site, step.digest) for step in probed.steps}
    return [step for step in trace.steps if (step.site, step.digest) not in there]


def preparation_warnings(reading: Reading, entry: Reported) -> list[Issue]:
    evaluation = reading[entry.number]
    rows, issues = known(evaluation.feature_rows), []
    for fit in reading.fits(evaluation.fits):
        covered = share(rows, known(fit.feature_rows))
        if (
            fit.kind == "preparation"
            and covered > (0 if evaluation.parts is None else 0.99)
            and len(rows) > 1
        ):
            what = f"{fit.name} learns from the features of scored rows, though not from their labels."
            issues.append(Issue("prepared-on-scored-rows", fit.site, what, entry))
    return issues
