"""Copies and undeclared groups among the rows of a split, found by the detector that `run` uses.

That detector needs pandas and scikit-learn, which take as long to import as a small script takes to run. So
it is asked only about tables in which it could find something, and in a process that has them already.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from protocol_audit.checks.judge.experiments import is_present
from protocol_audit.checks.judge.issue import Issue
from protocol_audit.checks.judge.splits import RowValues, Split, all_values, label_columns, splitting_site
from protocol_audit.checks.records import MOST_CLASSES, TABLE_SHIFT, Array, Column, Rows, Trace

# The detector takes a text of this length for a document, which does not recur by chance. Nor does an image.
_DOCUMENT = 20
_COMPARED_COLUMNS = 10

Compute = Callable[[Callable[[], Any]], Any]
"""Does a job, perhaps in another process, and returns its result."""


@dataclass
class _Table:
    """The rows on either side of some splits, with their cells as they were loaded."""

    rows: Rows
    labels: Array
    columns: dict[str, Array]
    """Every column but the labels."""
    features: list[str]
    """Those that the predictions are made from."""

    def only(self, kept: Array) -> "_Table":
        columns = {name: values[kept] for name, values in self.columns.items()}
        return _Table(self.rows[kept], self.labels[kept], columns, self.features)

    def frame(self, names: list[str]) -> Any:
        import pandas as pd

        return pd.DataFrame({name: _as_read(self.columns[name]) for name in names})


def copies(trace: Trace, splits: list[Split], compute: Compute = operator.call) -> RowValues | None:
    """A number for each row, which its copies share. None if chance explains the equal rows."""
    table = _table(trace, splits)
    if table is None or not table.features:
        return None
    measured = [table.columns[name] for name in table.features if _is_measured(table.columns[name])]
    cells = np.nan_to_num(np.array(measured[:_COMPARED_COLUMNS]))
    if measured and np.unique(cells, axis=1).shape[1] == len(table.rows):
        return None
    codes = compute(partial(_copies_in, table))
    return None if codes is None else RowValues(table.rows, codes)


def _copies_in(table: _Table) -> Array | None:
    from protocol_audit.datasets import related_rows

    return related_rows.copies(table.frame(table.features), table.labels)


def undeclared_groups(trace: Trace, splits: list[Split], compute: Compute) -> Issue | None:
    """A warning of groups that the splits tear apart, where a quick model gains much from that."""
    own, table = splits[-1].evaluation, _table(trace, splits)
    is_forecast = own.labels.home is not None or (own.lagged and own.from_neighbours)
    if table is None or is_forecast or not any(column.supplied for column in own.labels.columns):
        return None
    if all(_is_measured(values) or len(np.unique(values)) <= 2 for values in table.columns.values()):
        return None
    facts = compute(partial(_groups_in, table, [(s.training.rows, s.scored.rows) for s in splits]))
    if facts is None:
        return None
    site = splitting_site(trace, splits[-1])
    return Issue("possible-groups", "possible-groups", site, splits[-1].entry, facts)


def _groups_in(table: _Table, splits: list[tuple[Rows, Rows]]) -> dict[str, Any] | None:
    from protocol_audit.datasets import related_rows
    from protocol_audit.datasets.dataset import Split as Fold

    if table.features:  # copies within one side would make any column look like groups
        table = table.only(related_rows.is_original(_copies_in(table), len(table.rows)))
    classes, codes = np.unique(table.labels, return_inverse=True)
    regression = table.labels.dtype.kind == "f" and len(classes) > MOST_CLASSES
    sides = [[np.flatnonzero(np.isin(table.rows, rows)) for rows in split] for split in splits]
    frame, labels = table.frame(list(table.columns)), table.labels if regression else codes
    folds = [Fold(training, scored) for training, scored in sides]
    found = related_rows.hidden_groups(frame, labels, regression, table.features or None, folds)
    if found is None:
        return None
    grouping, gap = found
    groups = np.where(grouping.codes < 0, np.nan, grouping.codes)
    torn = np.concatenate([np.isin(groups[scored], groups[training]) for training, scored in sides])
    return {
        "column": grouping.name,
        "rows": int(torn.sum()),
        "scored": len(torn),
        "share": float(torn.mean()),
        "groups": grouping.n_groups,
        "mixed": float(gap.mixed),
        "apart": float(gap.apart),
    }


def _table(trace: Trace, splits: list[Split]) -> _Table | None:
    own = splits[-1].evaluation
    targets = label_columns(trace, own.labels)
    if not targets:
        return None
    sides = [side for split in splits for side in (split.scored, split.training)]
    rows, first = np.unique(np.concatenate([side.rows for side in sides]), return_index=True)
    label_rows = np.concatenate([side.label_rows for side in sides])[first]
    labelled = np.concatenate([column.rows[is_present(column.values)] for column in targets])
    has_label = np.isin(label_rows, labelled)
    rows, label_rows = rows[has_label], label_rows[has_label]
    if not len(rows):
        return None
    table = _Table(rows, _cells(targets, label_rows), {}, [])
    numbers = np.unique(rows >> TABLE_SHIFT).tolist()
    for name, columns in _shared_columns(trace, numbers, targets).items():
        table.columns[name] = _cells(columns, rows)
        if not name or columns[0].bit & own.columns:
            table.features.append(name)
    return table


def _shared_columns(trace: Trace, numbers: list[int], targets: list[Column]) -> dict[str, list[Column]]:
    """The columns that all these tables have. A table of images has one, without a name: their hashes."""
    if all(number in trace.contents for number in numbers):
        texts = {number: np.char.zfill(trace.contents[number].astype(str), _DOCUMENT) for number in numbers}
        return {"": [Column(number, "", "", texts[number], site=0) for number in numbers]}
    labels = {(column.table, column.name) for column in targets}
    by_name: dict[str, dict[int, Column]] = {}
    for column in trace.columns:
        if column.table in numbers and (column.table, column.name) not in labels:
            by_name.setdefault(column.name, {})[column.table] = column
    return {name: list(found.values()) for name, found in by_name.items() if len(found) == len(numbers)}


def _cells(columns: list[Column], rows: Rows) -> Array:
    """The values at these rows of one column, which may be spread over several tables."""
    pairs = [(column.rows, column.values) for column in sorted(columns, key=lambda column: column.table)]
    return np.asarray(all_values(pairs)[np.searchsorted(np.concatenate([own for own, _ in pairs]), rows)])


def _is_measured(values: Array) -> bool:
    """Whether a column holds fractions, and so is neither a running number nor the name of a group."""
    return values.dtype.kind == "f" and bool((values[np.isfinite(values)] % 1).any())


def _as_read(values: Array) -> Any:
    """A column as `run` would read it: with gaps, and with dates as dates, whose months are no groups."""
    import pandas as pd

    from protocol_audit.datasets.times import date_readings

    if values.dtype.kind == "f":
        return values
    texts = pd.Series(values, dtype=object).where(is_present(values))
    for dates in date_readings(texts.dropna())[:1] if texts.count() else ():
        if dates.notna().all():
            return dates.reindex(texts.index)
    return texts
