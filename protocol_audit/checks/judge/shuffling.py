"""Runs in which all labels are shuffled, so that nothing can be learned honestly."""

import numpy as np

from protocol_audit.checks.judge.blame import moved_steps
from protocol_audit.checks.judge.experiments import Run, shuffle
from protocol_audit.checks.judge.issue import Issue, Note
from protocol_audit.checks.judge.reported import Reading, Reported, claims_beside
from protocol_audit.checks.judge.splits import label_columns
from protocol_audit.checks.records import Evaluation, Trace, bits


def score_on_noise(reading: Reading, entry: Reported, run: Run) -> dict[str, float]:
    """What the script still reports on shuffled labels, and what chance gives where that is known."""
    own = reading[entry.number]
    if entry.claim.value is None or not own.labels.columns:
        return {}
    trace = run(tuple(shuffle(column) for column in label_columns(reading.trace, own.labels)))
    before, after = (claims_beside(entry, t) for t in (reading.trace, trace))
    at = next(at for at, claim in enumerate(before) if claim is entry.claim)
    value = after[at].value if len(after) == len(before) else None
    if value is None or not np.isfinite([value, entry.claim.value]).all():
        return {}
    facts = {"score": entry.claim.value, "shuffled_score": value}
    chance = _chance([trace.evaluations[number] for number in bits(after[at].scores)], value)
    return facts if chance is None else facts | {"chance": chance}


def _chance(evaluations: list[Evaluation], value: float) -> float | None:
    """Known for the area under the ROC curve, and for a number that turns out to be an accuracy."""
    if all("roc_auc" in evaluation.name for evaluation in evaluations):
        return 0.5
    pairs = [(e.labels.values, p) for e in evaluations if (p := e.predictions) is not None]
    if any(labels.shape != p.shape or labels.dtype.kind != p.dtype.kind for labels, p in pairs):
        return None
    if (
        not pairs
        or not value
        or not np.isclose(np.mean([(labels == p).mean() for labels, p in pairs]), value)
    ):
        return None
    expected = [sum((labels == c).mean() * (p == c).mean() for c in np.unique(p)) for labels, p in pairs]
    return float(np.mean(expected))


def of_search_table(reading: Reading, entry: Reported, run: Run) -> Issue | Note | None:
    """A search's table scores each candidate on held-out folds: sound, if no label shaped its features."""
    trace, own = reading.trace, reading[entry.number]
    search = reading.fits(own.models)[0]
    if search.kind != "search" or search.labels is None or not search.labels.columns:
        return None
    # Copies of a row may stand in several folds, and an earlier search may have set this one up.
    earlier = [fit for fit in trace.fits if fit.time < search.time and fit.labels and fit.site != search.site]
    is_set_up = any(own.steps >> fit.site & 1 for fit in earlier if fit.kind == "search")
    if search.labels.rows.size != search.label_rows.size or is_set_up:
        return None

    def inputs(trace: Trace) -> list[tuple[bytes, int]]:
        return [(f.label_rows.tobytes(), f.feature_digest) for f in trace.fits if f.site == search.site]

    probed = run(tuple(shuffle(column) for column in search.labels.columns))
    if inputs(probed) == inputs(trace):
        return Note("search-table", {"rows": len(search.label_rows)})
    same_rows = [rows for rows, _ in inputs(probed)] == [rows for rows, _ in inputs(trace)]
    steps = [step for step in moved_steps(trace, probed, own) if own.steps >> step.site & 1]
    if not same_rows or not steps or inputs(run(())) != inputs(trace):
        return None
    return Issue("features-from-scored-labels", "step-uses-labels", steps[0].site, entry)
