"""Finds the reported result of a traced run and its rows, or says why there is none to check."""

import numpy as np

from protocol_audit.checks.judge import reported
from protocol_audit.checks.judge.comparison import differs
from protocol_audit.checks.judge.experiments import Run, contrary
from protocol_audit.checks.judge.issue import Issue
from protocol_audit.checks.judge.reported import Reading, Reported, share
from protocol_audit.checks.records import (
    POSITION,
    TABLE_SHIFT,
    Array,
    Change,
    Column,
    Evaluation,
    Labels,
    Rows,
    RunPlan,
    Trace,
    column_of,
)


def find_results(trace: Trace, plan: RunPlan, metric: str | None, run: Run | None) -> list[Reported] | Issue:
    """`run` is used only where the scored rows were lost on their way through the script."""
    if (obstacle := _obstacle(trace, plan)) is not None:
        return obstacle
    shown = reported.candidates(trace, metric)
    if metric is None and not any(evaluation.marked for evaluation in trace.evaluations):
        shown += reported.closing_evaluation(trace, shown)
    if not shown:
        return _nothing_reported(trace, metric)
    if trace.loaded_model is not None and not any(fit.labels for fit in trace.fits):
        return Issue("no-training", "no-training", trace.loaded_model)
    results = _among(trace, shown, metric)
    missing = lost(trace, results)
    for entry in (missing or results)[-1:]:
        own = trace.evaluations[entry.number]
        if any(_is_formula_of(own, column) for column in own.labels.columns or trace.targets):
            return Issue("target-unknown", "labels-from-feature", own.site, entry)
    if run is not None and trace.targets and missing:
        locate(trace, run)
        return _among(trace, shown, metric)
    return results


def _is_formula_of(own: Evaluation, column: Column) -> bool:
    """Whether simulated labels are a formula of their one feature, so that no probe can change them alone."""
    rows = own.feature_rows
    if column.supplied or column.name or rows is None or own.from_neighbours or not own.by_library:
        return False
    is_feature = bool(column.bit & own.columns and (rows >> TABLE_SHIFT == column.table).all())
    return is_feature and not np.array_equal(column.values[rows & POSITION], own.labels.values)


def _obstacle(trace: Trace, plan: RunPlan) -> Issue | None:
    if trace.error is not None:
        return Issue("crashed", "refused" if trace.refused else "crashed", facts={"error": trace.error})
    names = trace.column_names
    if plan.target and names and plan.target not in names:
        return Issue("target-unknown", "no-such-column", facts={"column": plan.target, "columns": names})
    for name in filter(None, (plan.groups, plan.time)):
        if name not in trace.declared and not (name == plan.groups and column_of(name) in trace.declared):
            return Issue("column-unknown", "no-such-column", facts={"column": name, "columns": names})
    return None


def _nothing_reported(trace: Trace, metric: str | None) -> Issue:
    if metric is not None and reported.candidates(trace, None):
        names = sorted({evaluation.name for evaluation in trace.evaluations})
        return Issue("no-such-metric", "no-such-metric", facts={"metric": metric, "scores": names})
    if certain := [evaluation for evaluation in trace.evaluations if not evaluation.presumed]:
        return Issue("no-evaluation", "score-not-shown", certain[-1].site)
    return Issue("no-evaluation", "no-score")


def _among(trace: Trace, shown: list[Reported], metric: str | None) -> list[Reported]:
    reading = Reading(trace)
    results = reported.results(reading, shown)
    if metric is None and not any(is_held_out(reading, entry) for entry in results):
        return reported.results(reading, shown + reported.everything_reported(trace, drawn=True))
    return results


def is_held_out(reading: Reading, entry: Reported) -> bool:
    return reading.is_held_out(entry.number)


def lost(trace: Trace, results: list[Reported]) -> list[Reported]:
    """The results whose labels could not be followed back to loaded data."""
    evaluations = [(entry, trace.evaluations[entry.number]) for entry in results]
    return [entry for entry, own in evaluations if own.predictions is not None and not own.labels.columns]


def has_unseen_test(reading: Reading, entry: Reported) -> bool:
    """Whether other rows are predicted too, so that the real result may have gone by unseen."""
    trace, rows, own = reading.trace, reading[entry.number].feature_rows, reading.rows(entry.number)
    modelled = [n for n, e in enumerate(trace.evaluations) if e.by_library and e.predictions is not None]
    if any(not share(reading.rows(n), own) for n in modelled):
        return True
    return any(rows is None or not share(unseen, rows) for unseen in trace.unscored)


def locate(trace: Trace, run: Run) -> None:
    """Find the scored rows by experiment, where they could not be followed through the code.

    Run k changes the label of every row whose number has bit k set. The runs in which a scored label changes
    spell that row's number. The probes that follow check the answer, since they know what labels to expect.
    """
    columns = list({column.table: column for column in trace.targets}.values())
    lost = {e.moment: e for e in trace.evaluations if not e.labels.columns and e.predictions is not None}
    starts = np.cumsum([1, *(len(column.values) for column in columns)])
    codes = {moment: np.zeros(len(e.labels.values), np.int64) for moment, e in lost.items()}
    donors = [contrary(column.values) for column in columns]
    for bit in range(int(starts[-1]).bit_length()):
        chosen = [
            np.flatnonzero((start + np.arange(len(d))) >> bit & 1)
            for start, d in zip(starts, donors, strict=False)
        ]
        changes = tuple(Change(c, at, d[at]) for c, at, d in zip(columns, chosen, donors, strict=True))
        seen = {e.moment: e.labels.values for e in run(changes).evaluations}
        for moment in list(codes):
            if moment in seen and seen[moment].shape == codes[moment].shape:
                codes[moment] |= differs(lost[moment].labels.values, seen[moment]).astype(np.int64) << bit
            else:
                del codes[moment]
        if not codes:
            return
    for moment, code in codes.items():
        if code.min() >= 1 and code.max() < starts[-1] and len(np.unique(code)) > len(code) / 2:
            lost[moment].labels = _decoded(lost[moment].labels, code, columns, starts)


def _decoded(labels: Labels, code: Rows, columns: list[Column], starts: Array) -> Labels:
    owner = np.searchsorted(starts, code, side="right") - 1
    tables = np.array([column.table for column in columns], np.int64)
    rows = (tables[owner] << TABLE_SHIFT) + code - starts[owner]
    return Labels(labels.values, rows, tuple(columns[at] for at in np.unique(owner)), exact=True)
