"""Reasons to withhold a pass although no probe found a leak. Seeing nothing is never a pass."""

from collections.abc import Iterator

import numpy as np

from protocol_audit.checks.judge import declared, leaks
from protocol_audit.checks.judge.blame import guilty_site, unknown_line
from protocol_audit.checks.judge.experiments import Run, shuffle
from protocol_audit.checks.judge.issue import Issue, Note
from protocol_audit.checks.judge.probes import rivals
from protocol_audit.checks.judge.reported import Reading, Reported
from protocol_audit.checks.judge.results import lost
from protocol_audit.checks.judge.splits import Split
from protocol_audit.checks.records import UNKNOWN, RunPlan, Trace


def suspicion(reading: Reading, results: list[Reported], trace_only: bool) -> Issue | None:
    """Scored labels that visibly had a say are never passed over in silence."""
    shown = {entry.number for entry in results}
    for entry in results:
        own = reading[entry.number]
        if own.predictions is None:
            continue
        if (fit := leaks.suspect(reading, entry.number)) is not None:
            return Issue("suspected", "given-labels", fit.site, entry, {"name": fit.name})
        if leaks.is_unknown_pick(reading, entry):
            return Issue("result-unclear", "unknown-pick", entry.output.site, entry)
        if trace_only and (not own.by_library or set(rivals(reading, entry.number)) - shown):
            return Issue("suspected", "needs-probes", own.site, entry)
    return None


def lost_labels(trace: Trace, results: list[Reported]) -> Issue | None:
    for entry in lost(trace, results)[-1:]:
        own = trace.evaluations[entry.number]
        cause = "several-columns" if own.labels.rivals else "labels-lost"
        return Issue("target-unknown", cause, own.site, entry, {"columns": list(own.labels.rivals)})
    return None


def lost_rows(trace: Trace, results: list[Reported]) -> Issue | None:
    """No probe reaches a scored row that could not be followed, and those may be the very ones that leak."""
    for entry in results:
        own = trace.evaluations[entry.number]
        is_lost = own.labels.rows == UNKNOWN
        if own.anchors is not None and len(own.anchors) == len(is_lost):
            is_lost &= own.anchors == UNKNOWN  # the last row of a series has no next value, but is known
        if own.predictions is not None and is_lost.any():
            facts = {"rows": int(is_lost.sum()), "scored": len(is_lost), "share": float(is_lost.mean())}
            return Issue("not-followed", "rows-lost", own.site, entry, facts)
    return None


def of_declared_columns(trace: Trace, plan: RunPlan, results: list[list[Split]]) -> Iterator[Issue | Note]:
    """A column for groups or time that says nothing about one side must not look like a pass."""
    columns = ((plan.groups, declared.groups, "groups-apart"), (plan.time, declared.times, "time-in-order"))
    for name, read, note in columns:
        if name is None:
            continue
        lasts = [splits[-1] for splits in results]
        values = [read(trace, name, s).of(side) for s in lasts for side in (s.scored, s.training)]
        if values and not any(np.isnan(side).all() for side in values):
            yield Note(note, {"column": name})
        else:
            yield Issue("column-unknown", "column-unlinked", facts={"column": name})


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
