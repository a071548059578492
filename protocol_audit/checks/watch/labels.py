"""Finds the loaded column that a vector of labels comes from, by checking its values."""

import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from protocol_audit.checks.records import POSITION, TABLE_SHIFT, UNKNOWN, Array, Column, Labels, Rows
from protocol_audit.checks.watch.sources import Sources
from protocol_audit.checks.watch.tags import LAGGED, SPANS, Tag, parts_of, unknown_rows
from protocol_audit.checks.watch.values import as_vector, kind

_EQUAL, _RECODED, _FUNCTION = 3, 2, 1
# From this many rows on, labels no longer agree with a wrong column by chance.
_TELLING = 64


def agreement(cells: Array, values: Array) -> int:
    """How closely `values` follow from `cells`: equal, one to one, a function of them, or (0) not."""
    numeric = cells.dtype.kind == values.dtype.kind == "f"
    if numeric:
        present = ~(np.isnan(cells) | np.isnan(values))
        cells, values = cells[present], values[present]
        if not len(cells):
            return 0
        if (abs(cells - values) <= 1e-6 * abs(values)).all():
            return _EQUAL
    elif cells.dtype.kind == values.dtype.kind and (cells == values).all():
        return _EQUAL
    order = np.argsort(cells, kind="stable")
    cells, values = cells[order], values[order]
    new_cell, new_value = cells[1:] != cells[:-1], values[1:] != values[:-1]
    if (new_value & ~new_cell).any():
        return 0
    distinct, classes = new_cell.sum() + 1, len(np.unique(values))
    if distinct > max(2, len(cells) / 3):
        # Anything is a function of an identifier, so ask for a monotone function or for bins.
        rising = numeric and ((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all())
        binned = classes <= len(cells) / 3 and new_value.sum() + 1 == classes
        if cells.dtype.kind != "f" or not (rising or binned):
            return 0
    return _RECODED if distinct == classes else _FUNCTION


class LabelFinder:
    def __init__(self, sources: Sources, target: str | None) -> None:
        self.sources, self.target = sources, target
        self.targets = 0
        """The bits of the columns that models were fitted to predict."""
        self._shifted = 0
        """Those of them whose labels were taken from other rows, such as tomorrow's."""
        self._names: set[str] = set()
        self._usual: dict[int, Column] = {}
        self._found: dict[tuple[int, ...], Labels] = {}

    def resolve(self, value: Any, tag: Tag | None, features: int = 0) -> Labels:
        """The labels in `value`. Rows count as followed only if the values bear that out."""
        values = as_vector(value)
        if tag is None or tag.rows is None or len(tag.rows) != len(values):
            return Labels(values, unknown_rows(len(values)))
        key = (zlib.crc32(values.tobytes()), zlib.crc32(tag.rows.tobytes()), tag.columns, features)
        if key not in self._found:
            labels = self._resolve(values, tag.rows, tag.columns, features, bool(tag.flags & SPANS))
            if not labels.columns and tag.flags & LAGGED:  # such as a series less its moving average
                labels = self._resolve(values, tag.rows, tag.columns, features, spans=True)
            labels.home = tag.home if tag.is_shifted else None
            self._found[key] = labels
        return self._found[key]

    def given(self, value: Any, tag: Tag | None, features: int) -> Labels:
        """The labels that a fit is given. A row whose label is a model's guess gives nothing away."""
        if tag is not None and tag.models and tag.rows is not None:
            guessed = parts_of(tag) != 0
            if not guessed.all() or not tag.columns & self.targets:
                tag = tag.but(rows=np.where(guessed, UNKNOWN, tag.rows))
        return self.resolve(value, tag, features)

    def without_labels(self, frame: Any, tag: Tag) -> Tag:
        """A frame may hold its rows' own labels for a formula or a pipeline to drop. They are no lags."""
        if (
            kind(frame) != "frame"
            or not tag.fields
            or tag.size < _TELLING // 4
            or tag.columns & self._shifted
        ):
            return tag
        for name, field in tag.fields.items():
            if field.columns & self.targets and (
                field.flags & LAGGED or name not in frame or not self.resolve(frame[name], field).exact
            ):
                return tag
        return tag.but(columns=tag.columns & ~self.targets)

    def learn(self, labels: Labels, tag: Tag | None) -> None:
        self._names.update(column.name for column in labels.columns)
        self.targets |= self.bits(labels) or (tag.columns | tag.learned if tag else 0)
        if tag is not None and tag.flags & LAGGED:
            self._shifted |= self.bits(labels)

    def bits(self, labels: Labels) -> int:
        return sum({column.bit for column in labels.columns})

    def is_target(self, labels: Labels) -> bool:
        """Whether these could be labels, given what the models so far were fitted to predict."""
        names = {column.name for column in labels.columns}
        return not self._names or "" in names or "" in self._names or bool(names & self._names)

    def _resolve(self, values: Array, rows: Rows, lineage: int, features: int, spans: bool) -> Labels:
        lost = Labels(values, unknown_rows(len(values)))
        columns, exact = [], True
        numbers = rows >> TABLE_SHIFT
        for number in np.unique(numbers[rows != UNKNOWN]):
            table = self.sources.tables[int(number)]
            options = [column for column in table.columns if column.bit & lineage]
            if table.late or not options:
                return lost
            inside = numbers == number
            positions, own = rows[inside] & POSITION, values[inside]
            column = self._best(options, positions, own)
            if column is None:
                exact = False
                column = options[0] if spans and len(options) == 1 else self._left(options, features)
            if column is None:
                is_ambiguous = len({option.bit for option in options}) > 1
                return (
                    replace(lost, rivals=tuple(option.name for option in options)) if is_ambiguous else lost
                )
            columns.append(column)
        return Labels(values, rows, tuple(columns), exact, spans=spans) if columns else lost

    def _left(self, options: list[Column], features: int) -> Column | None:
        """Of several columns that labels are made from, as a price per square metre is, the one to change."""
        if len({option.bit for option in options}) < 2:
            return None
        left = [column for column in options if column.name == self.target]
        left = left or [column for column in options if not column.bit & features]
        return left[0] if len(left) == 1 else None

    def _best(self, options: list[Column], positions: Rows, values: Array) -> Column | None:
        named = [column for column in options if column.name == self.target]
        # A few rows can agree with a wrong column by chance, so they go by what longer vectors showed.
        usual = [column for column in options if self._usual.get(column.table) is column]
        if len(values) < _TELLING and usual and agreement(usual[0].values[positions], values):
            return usual[0]
        ranked = [
            (agreement(column.values[positions], values), column.name in self._names, at, column)
            for at, column in enumerate(named or options)
        ]
        best = max(ranked, key=lambda entry: entry[:3])
        if best[0] >= _RECODED and len(options) > 1 and len(values) >= _TELLING // 4:
            self._usual[best[3].table] = best[3]
        return best[3] if best[0] else None

    def recodes(self, value: Any, tag: Tag, labels: Labels) -> bool:
        """Whether a vector is only these labels in another form."""
        if len(labels.columns) > 1 or tag.rows is None or not np.array_equal(tag.rows, labels.rows):
            return False
        values = as_vector(value)
        return (
            len(values) == tag.size and agreement(labels.columns[0].values[tag.rows & POSITION], values) > 0
        )

    def probable_targets(self, values: Array) -> list[Column]:
        """The columns to try when the rows behind these labels could not be followed."""
        tables = [table for table in self.sources.tables.values() if not table.late]
        tables = [table for table in tables if table.loaded] or tables
        columns = [column for table in tables for column in table.columns]
        names = {self.target} if self.target else self._names
        return [column for column in columns if column.name in names] or _with_values(columns, values)


def _with_values(columns: list[Column], values: Array) -> list[Column]:
    """The columns that hold all these values: lone vectors, or else one named column."""
    distinct = np.unique(values)
    holding = [column for column in columns if _holds(column.values, distinct)]
    alike = [column for column in holding if len(np.unique(column.values)) == len(distinct)] or holding
    vectors = [column for column in alike or columns if not column.name]
    return vectors or (alike if len({column.name for column in alike}) == 1 else [])


def _holds(cells: Array, distinct: Array) -> bool:
    if cells.dtype.kind == distinct.dtype.kind == "f":
        return bool(np.isin(distinct.astype(np.float32), cells.astype(np.float32)).all())
    return cells.dtype.kind == distinct.dtype.kind and bool(np.isin(distinct, cells).all())
