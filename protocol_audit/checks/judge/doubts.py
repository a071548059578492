"""What the probes leave open: reasons to withhold a pass, and the blind spots that a pass names."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from protocol_audit.checks.judge import kinship, leaks
from protocol_audit.checks.judge.blame import guilty_site, unknown_line
from protocol_audit.checks.judge.experiments import Run, is_present, shuffle
from protocol_audit.checks.judge.issue import Issue, Note
from protocol_audit.checks.judge.probes import rivals
from protocol_audit.checks.judge.reported import Reading, Reported
from protocol_audit.checks.judge.results import lost
from protocol_audit.checks.judge.splits import RowValues, Split
from protocol_audit.checks.records import (
    TABLE_SHIFT,
    UNKNOWN,
    Column,
    Rows,
    RunPlan,
    Trace,
)

_GROUP_NAME = re.compile(
    r"(?<![a-z])(patient|subject|person|participant|speaker|user|customer|client|session|id)s?(?![a-z])"
    r"|^groups?$|(?-i:[a-z]I[dD]$)",
    re.IGNORECASE,
)
# Fewer values than this are categories.
_FEWEST_GROUPS = 8
_TIME_NAME = re.compile(r"(?<![a-z])(date|timestamp|datetime)(?![a-z])|^time$", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}")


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
    columns = (
        (plan.groups, kinship.declared_groups, "groups-apart"),
        (plan.time, kinship.declared_times, "time-in-order"),
    )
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


def blind_spots(trace: Trace, plan: RunPlan, splits: list[Split], warned: set[str]) -> list[Note]:
    """`warned` are the columns that a finding names already."""
    notes = [] if trace.settings_at is None else [Note("constants", {"written_at": trace.settings_at})]
    if trace.too_large or not splits:
        return [*notes, Note("too-large" if trace.too_large else "sides-unseen")]
    scored, training = _tables(splits[-1].scored.rows), _tables(splits[-1].training.rows)
    columns = [column for column in trace.columns if column.table in scored and column.supplied]
    if columns:
        notes.append(Note("ready-made", {"files": list(dict.fromkeys(map(_source, columns)))}))
        if training and not scored & training:
            notes.append(Note("separate-files"))
        notes += _undeclared_structure(columns, plan, splits, warned)
    return notes


def _undeclared_structure(
    columns: list[Column], plan: RunPlan, splits: list[Split], warned: set[str]
) -> list[Note]:
    """Groups and times that a column's name suggests. A name proves nothing, so these are only notes."""
    notes = []
    named = [column for column in columns if column.name and not column.name.isdigit()]
    if not named and not (plan.groups or plan.time):
        notes.append(Note("unnamed-columns"))
    groups = [
        c.name for c in named if _GROUP_NAME.search(c.name) and c.name not in warned and _is_torn(c, splits)
    ]
    if groups and plan.groups is None:
        notes.append(Note("groups", {"column": groups[0]}))
    times = [c.name for c in named if _TIME_NAME.search(c.name) or _DATE.match(str(c.values[0]))]
    if times and plan.time is None:
        notes.append(Note("time", {"column": times[0]}))
    return notes


def _source(column: Column) -> str:
    """An origin is a path, perhaps with a sheet or a key after it, or else names the reading function."""
    path = Path(re.split(r"[{[]", column.origin)[0])
    return path.name if path.is_absolute() else "the loaded data"


def _is_torn(column: Column, splits: list[Split]) -> bool:
    """Whether a column has many values, and most scored rows share theirs with a training row."""
    if len(np.unique(column.values[is_present(column.values)])) < _FEWEST_GROUPS:
        return False
    groups = RowValues.of_names([(column.rows, column.values)])
    return bool(kinship.shared_groups(groups, column.name, splits).counts()["share"] > 0.5)


def _tables(rows: Rows) -> set[int]:
    return set(np.unique(rows >> TABLE_SHIFT).tolist())
