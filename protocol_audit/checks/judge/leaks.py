"""The leaks and warnings that one traced run proves."""

from dataclasses import replace
from typing import Any

import numpy as np

from protocol_audit.checks.judge.comparison import is_one_fold, is_part_of_a_summary
from protocol_audit.checks.judge.issue import Issue
from protocol_audit.checks.judge.probes import rivals
from protocol_audit.checks.judge.reported import Reading, Reported, share, union
from protocol_audit.checks.records import UNKNOWN, Array, Cut, Fit, Rows, Trace, among, bits, known


def from_trace(reading: Reading, entry: Reported) -> list[Issue]:
    """Every step that was fitted on scored labels or, failing that, the one other leak that shows."""
    number, steps = entry.number, []
    if reading[number].predictions is None:
        return list(filter(None, [_search_score(reading, entry)]))
    for fit in reading.fits(reading[number].fits):
        if fit.kind in ("sampler", "supervised") and _was_given_labels(fit, reading, number):
            rule = "resampled-before-split" if fit.kind == "sampler" else "features-from-scored-labels"
            facts = {"name": fit.name, **_counts(fit, reading, entry)}
            steps.append(Issue(rule, "fitted-on-labels", fit.site, entry, facts))
    return steps or list(filter(None, [_of_the_model(reading, entry)]))


def _of_the_model(reading: Reading, entry: Reported) -> Issue | None:
    number, evaluation = entry.number, reading[entry.number]
    if (seen := reading.seen(number)).any():
        return overlap(reading, entry, seen)
    if (cut := _filter_by_errors(reading, number)) is not None:
        return Issue("chosen-on-scored-rows", "filtered-by-errors", cut.site, entry)
    if entry.claim.picked_at is None or not (evaluation.chosen or _is_best_of_many(reading, entry)):
        return None
    facts = {"candidates": len(rivals(reading, number)) or None}
    if evaluation.chosen:
        return Issue("search-score-reported", "best-of-search", entry.claim.picked_at, entry, facts)
    return Issue("chosen-on-scored-rows", "best-of-many", entry.claim.picked_at, entry, facts)


def _was_given_labels(fit: Fit, reading: Reading, number: int) -> bool:
    """Whether a step saw scored rows. Among pooled folds, each fold's own step sees those of the others."""
    seen = share(reading.rows(number), fit.label_rows)
    return seen > 0 if reading[number].parts is None else seen == 1


def _counts(fit: Fit, reading: Reading, entry: Reported) -> dict[str, int]:
    """Over all the folds of the reported number. Rows that a sampler made up count as scored."""
    folds = {reading[n].labels.rows.tobytes(): reading[n].labels.rows for n in bits(entry.claim.scores)}
    rows = union(folds.values())
    made_up = sum(int((fold == UNKNOWN).sum()) for fold in folds.values())
    return {"rows": int(among(rows, fit.label_rows).sum()), "scored": len(rows) + made_up}


def _filter_by_errors(reading: Reading, number: int) -> Cut | None:
    """Where rows were dropped for being predicted badly, before the rest were split and scored.

    No probe shows this, since the rows that are left owe their predictions to no label of their own.
    """
    scored, training = reading.rows(number), reading.fitted(reading[number].models)
    for cut in (cut for cut in reading.trace.cuts if cut.scores):
        judged = union(reading.rows(n) for n in bits(cut.scores) if reading[n].by_library)
        # A score on the hard cases alone is meant as such, and its model learned from other rows.
        is_before_split = share(training, known(cut.rows)) == 1 and share(scored, known(cut.rows)) == 1
        if is_before_split and share(scored, judged) == 1:
            return cut
    return None


def overlap(reading: Reading, entry: Reported, seen: Array) -> Issue:
    """`seen` says which scored rows the model was fitted on."""
    evaluation, rows = reading[entry.number], reading.rows(entry.number)
    fits = [fit for fit in reading.fits(evaluation.models) if fit.labels is not None]
    fit = max(fits, key=lambda fit: share(rows, fit.label_rows))
    facts: dict[str, Any] = {"name": fit.name, "rows_in_training": int(seen.sum()), "scored": len(seen)}
    facts |= {"share": float(seen.mean())}
    at_fit = Issue("scored-rows-in-training", "fitted-on-scored", fit.site, entry, facts)
    if fit.copied_at is not None and not reading.is_training_score(entry.number):
        return Issue("resampled-before-split", "copied", fit.copied_at, entry, facts)
    # The later of the two cuts is the one that failed to leave out the other's rows.
    training, scored = _cut_of(reading.trace, fit.label_rows), _cut_of(reading.trace, rows)
    if training is None or scored is None or seen.all():
        return at_fit
    site = (training if training.time > scored.time else scored).site
    return replace(at_fit, cause="overlapping-cuts", site=site)


def _cut_of(trace: Trace, rows: Rows) -> Cut | None:
    return next((cut for cut in trace.cuts if np.array_equal(known(cut.rows), rows)), None)


def _search_score(reading: Reading, entry: Reported) -> Issue | None:
    """A score that a library computed while choosing is a leak if it is the winner's."""
    evaluation = reading[entry.number]
    candidates = reading.fits(evaluation.models)[0].candidates
    is_alone = sum(output.site == entry.output.site for output in reading.trace.outputs) == 1
    has_rivals = candidates is not None and len(candidates) > 1
    # Beside the whole table, a single number is more likely a statistic of it than its best entry.
    claims = [claim for output in reading.trace.outputs if not output.drawn for claim in output.claims]
    is_table_shown = any(claim.value is None and claim.scores >> entry.number & 1 for claim in claims)
    one_of_table = entry.claim.value is not None and is_alone and has_rivals and not is_table_shown
    if not (evaluation.chosen or entry.claim.picked_at or one_of_table):
        return None
    facts: dict[str, Any] = {"candidates": None if candidates is None else len(candidates)}
    return Issue("search-score-reported", "best-of-search", evaluation.site, entry, facts)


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
            if (fit.certain and not fit.weighted and share(rows, fit.label_rows)) or stops_on(fit, rows):
                return fit
    return None


def stops_on(fit: Fit, rows: Rows) -> bool:
    return share(rows, known(fit.stopped_by)) > 0


def preparation_warnings(reading: Reading, entry: Reported) -> list[Issue]:
    evaluation = reading[entry.number]
    rows = known(evaluation.anchors if evaluation.from_neighbours else evaluation.feature_rows)
    # Among pooled folds, each fold's own step covers most of the rows, and only a shared one covers all.
    least = 0 if evaluation.parts is None else 0.99
    return [
        Issue("prepared-on-scored-rows", "preparation", fit.site, entry, {"name": fit.name})
        for fit in reading.fits(evaluation.fits)
        if fit.kind == "preparation" and len(rows) > 1 and share(rows, known(fit.feature_rows)) > least
    ]
