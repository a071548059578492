"""Runs in which all labels are shuffled, so that nothing can be learned honestly."""

from protocol_audit.checks.judge.blame import moved_steps
from protocol_audit.checks.judge.experiments import Run, shuffle
from protocol_audit.checks.judge.issue import Issue, Note
from protocol_audit.checks.judge.reported import Reading, Reported
from protocol_audit.checks.records import Trace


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
