"""Runs in which all labels are shuffled, so that nothing can be learned honestly."""

from protocol_audit.checks.judge.blame import guilty_site, unknown_line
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

    changes = tuple(shuffle(column) for column in search.labels.columns)
    probed = run(changes)
    if inputs(probed) == inputs(trace):
        return Note("search-table", {"rows": len(search.label_rows)})
    same_rows = [rows for rows, _ in inputs(probed)] == [rows for rows, _ in inputs(trace)]
    if not same_rows or inputs(run(())) != inputs(trace):
        return None
    site = guilty_site(
        trace, probed, own, lambda cut_off: inputs(run(changes, cut_off=cut_off)) == inputs(trace)
    )
    if site is None:
        return unknown_line(entry)
    return Issue("features-from-scored-labels", "step-uses-labels", site, entry)
