"""What the check could not rule out in this script."""

import re
from pathlib import Path

import numpy as np

from protocol_audit.checks.judge.experiments import is_present
from protocol_audit.checks.judge.issue import Note
from protocol_audit.checks.judge.kinship import shared_groups
from protocol_audit.checks.judge.splits import RowValues, Split
from protocol_audit.checks.records import (
    TABLE_SHIFT,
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


def blind_spots(trace: Trace, plan: RunPlan, splits: list[Split], warned: set[str]) -> list[Note]:
    """`warned` are the columns that a finding names already."""
    notes = [] if trace.settings_at is None else [Note("constants", {"written_at": trace.settings_at})]
    if trace.too_large or not splits:
        return [*notes, Note("too-large" if trace.too_large else "sides-unseen")]
    scored, training = _tables(splits[-1].scored.rows), _tables(splits[-1].training.rows)
    columns = [column for column in trace.columns if column.table in scored and column.supplied]
    if columns:
        notes.append(Note("ready-made", {"files": list(dict.fromkeys(map(_source, columns)))}))
    if columns and training and not scored & training:
        notes.append(Note("separate-files"))
    named = [column for column in columns if column.name and not column.name.isdigit()]
    if columns and not named and not (plan.groups or plan.time):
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
    return bool(shared_groups(groups, column.name, splits).counts()["share"] > 0.5)


def _tables(rows: Rows) -> set[int]:
    return set(np.unique(rows >> TABLE_SHIFT).tolist())
