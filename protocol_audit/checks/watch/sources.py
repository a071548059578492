"""Notices where data enters the script, numbers its rows, and changes labels there for a probe."""

import os
import re
import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from protocol_audit.checks.records import TABLE_SHIFT, Change, Column, column_of, known
from protocol_audit.checks.watch import tables
from protocol_audit.checks.watch.adapter import for_call, for_value
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.state import State
from protocol_audit.checks.watch.store import Tagged
from protocol_audit.checks.watch.tags import (
    EMPTY,
    FRESH,
    MATRIX,
    Tag,
    frame_tag,
    single,
    unknown_rows,
)
from protocol_audit.checks.watch.values import (
    TABULAR,
    as_array,
    digest,
    kind,
    length,
    library,
    plain,
    row_hashes,
    shape,
    take,
)

# Shorter arrays are settings, such as a grid, and shorter lists of records are results.
MIN_ROWS = 12
_FEWEST_RECORDS = 50
# A site that makes more arrays than this is drawing noise or weights in a loop.
_PER_SITE = 60
_NOT_DATA = {
    *("zeros", "ones", "empty", "full", "eye", "identity", "arange", "linspace", "logspace", "geomspace"),
    *("zeros_like", "ones_like", "empty_like", "full_like", "permutation", "randperm", "date_range"),
    *("argsort", "flatnonzero", "setdiff1d", "array_split", "split", "meshgrid", "columns", "index"),
}


@dataclass
class Table:
    columns: list[Column]
    late: bool
    """Made by the script after it had begun to work on other data, so perhaps a copy of that."""
    loaded: bool


class RecordReader:
    """Stands in for a `csv` reader whose rows have been read already."""

    def __init__(self, reader: Any, records: list[Any]) -> None:
        self._reader, self._records = reader, iter(records)

    def __iter__(self) -> "RecordReader":
        return self

    def __next__(self) -> Any:
        return next(self._records)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader, name)


def path_in(op: Op) -> str | None:
    """The file that an operation names."""
    for value in op.operands[:3]:
        name = value if isinstance(value, str | os.PathLike) else None
        if library(value) in ("_io", "gzip", "tempfile"):
            name = getattr(value, "name", None)
        if isinstance(name, str | os.PathLike) and os.path.exists(name):  # noqa: PTH110
            return os.path.abspath(name)  # noqa: PTH100
    return None


def file_identity(path: str) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_dev, status.st_ino


class Sources:
    def __init__(self, state: State) -> None:
        self.state = state
        self.tables: dict[int, Table] = {}
        self.largest = 0
        self._unspent: set[int] = set()
        """The tables of random draws that nothing has used yet."""
        self.saved: dict[tuple[int, int], Tag] = {}
        """The tag of what the script wrote to each file."""
        plan = state.plan
        self.declared = {plan.groups, plan.groups and column_of(plan.groups), plan.time} - {None}
        """The names of the columns for groups and time."""
        self._has_stored = False
        """From then on, what comes from no file may be that data again."""
        self._bits: dict[Any, int] = {}
        self._count: Counter[int] = Counter()
        self._changes: dict[str, list[Change]] = defaultdict(list)
        for change in state.plan.changes:
            self._changes[change.column.name].append(change)

    def discover(self, op: Op) -> None:
        """Treat the result of an operation on no known data as new data."""
        if op.module in ("csv", "_csv") and op.name in ("reader", "DictReader"):
            records = list(op.result)
            header = records[:1] if op.name == "reader" and _has_header(records) else []
            op.result = RecordReader(op.result, header + self._load(op, records[len(header) :]))
        elif op.name == "loads" and kind(op.result) == "list":
            op.result = self.register(op.site, op.result, late=bool(self.tables))
        elif op.form == "call" and (op.name.startswith(for_call(op).readers) or ".datasets" in op.module):
            op.result = self._load(op, op.result)
        elif kind(op.result) in TABULAR and op.name not in _NOT_DATA:
            self._made(op)

    def note_stored(self, value: Any) -> None:
        """Data has gone into a database, a text or the like, where no file's name identifies it."""
        self._has_stored |= kind(value) == "frame" and (self.state.store.own(value) or EMPTY).size > 1

    def adopt_arguments(self, op: Op, first: int) -> None:
        """Data that was never seen to be loaded, such as a plain list, starts at a split or a fit."""
        args, late = list(op.args), self.state.has_used_data
        for at in range(first, len(args)):
            if self.state.store.of(args[at]) is None:
                args[at] = self.register(op.site, args[at], late=late)
        op.args = tuple(args)

    def adopt_records(self, site: int, items: Any) -> None:
        """A long list of records that the script parsed by itself is data too."""
        records = len(items) >= _FEWEST_RECORDS and kind(items[-1]) in ("dict", "list", "tuple")
        if records and not self.state.store.leaves([items]):
            self.register(site, items, late=self.state.has_used_data)

    def adopt_filled(self, site: int) -> None:
        """So are the lists that it filled while reading a file."""
        filled, self.state.filled = self.state.filled, None
        for items in (filled or {}).values():
            if self.state.store.of(items) is None:
                self.register(site, items, late=self.state.has_used_data)

    def _made(self, op: Op) -> None:
        if (archive := for_value(op.receiver).archive(op)) is not None:
            op.result = self.register(op.site, op.result, f"{archive}[{op.args[:1]}]", loaded=True)
            self._declare(op.args[0], op.result, [self.state.store.own(op.result) or EMPTY])
        elif "random" in op.module or op.name in ("randn", "rand", "randint", "normal"):
            op.result = self.generate(op.site, op.result, pin=True, drawn=True)
        elif op.form != "operator":
            from_items = any(kind(value) in ("list", "dict", "other") for value in op.operands)
            late = from_items and (self.state.has_used_data or self._has_stored)
            op.result = self.register(op.site, op.result, fresh=True, late=late)

    def _load(self, op: Op, result: Any) -> Any:
        path = path_in(op)
        if path and (saved := self.saved.get(file_identity(path))) is not None:
            self._reload(result, saved)
            return result
        first = next(iter(result.values()), None) if kind(result) == "dict" else result
        first = first[0] if kind(first) == "tuple" and first else first
        if path:
            settings = {k: v for k, v in op.kwargs.items() if k in ("sheet_name", "skiprows", "key")}
            origin = f"{path}{settings or ''}"
        else:
            origin = f"{op.name}:{digest(first)}"
        return self._register_all(op, result, origin, has_file=bool(path))

    def _reload(self, result: Any, saved: Tag) -> None:
        """Data that this run wrote and read back is still the same data."""
        size = length(result)
        if saved.size != size and size:
            saved = saved.but(rows=unknown_rows(size), fields=None, parts=None)
        if not size:
            saved = saved.but(rows=None, fields=None, parts=None, fit=saved.fit)
        self.state.store.put(result, saved)

    def _register_all(self, op: Op, result: Any, origin: str, has_file: bool) -> Any:
        def member(key: Any, value: Any) -> Any:
            if isinstance(key, str) and key.endswith("names"):
                return value
            return self._register_all(op, value, f"{origin}[{key}]" if has_file else origin, has_file)

        if kind(result) == "dict" and len(result) < 50:
            for key, value in list(result.items()):
                result[key] = member(key, value)
            return result
        if type(result) in (tuple, list) and len(result) < MIN_ROWS:
            return type(result)(member(key, value) for key, value in enumerate(result))
        if kind(result) in TABULAR or (kind(result) == "list" and op.name != "readlines"):
            example = ".datasets" in op.module and not op.name.startswith("fetch")
            fresh = op.name.startswith("make_")
            late = self._has_stored and not has_file and ".datasets" not in op.module
            return self.register(
                op.site, result, origin, loaded=True, fresh=fresh, late=late, example=example
            )
        return result

    def simulate(self, op: Op, inputs: list[Tagged]) -> bool:
        """Register the result as new data if this operation is still part of simulating it."""
        size = length(op.result)
        if kind(op.result) not in ("array", "series") or len(shape(op.result)) > 2 or _only_moves_values(op):
            return False
        aligned = [(value, tag) for value, tag in inputs if tag.size == size]
        draws = {int(tag.rows[0]) for _, tag in aligned if tag.rows is not None} & self._unspent
        if not all(_is_simulated(tag, bool(draws)) for _, tag in aligned):
            return False
        is_draw = "random" in op.module and op.name not in ("permutation", "choice", "shuffle")
        if is_draw:
            is_new = bool(aligned) or not self.state.has_used_data
        else:
            is_learned = not draws and any(tag.learned for _, tag in inputs)
            is_new = _mixes_columns(op, aligned) and not is_learned
        if not is_new:
            return False
        self._unspent -= draws
        self.state.store.forget(op.result)
        op.result = self.generate(op.site, op.result, pin=is_draw or bool(draws), drawn=not aligned)
        return self.state.store.own(op.result) is not None

    def generate(self, site: int, value: Any, pin: bool, drawn: bool = False) -> Any:
        """Register simulated data. Pinned data is the same in every run, even if made from the labels."""
        if (length(value) or 0) < MIN_ROWS or self._count[site] >= _PER_SITE:
            return value
        if pin and isinstance(value, np.ndarray):
            moment = self.state.moment(site, purpose=1)
            recording = self.state.plan.recording
            if recording is None:
                self.state.trace.recording.generated[moment] = value.copy()
            elif shape(recording.generated.get(moment)) == value.shape:
                value[...] = recording.generated[moment]
        value = self.register(site, value, fresh=True)
        tag = self.state.store.own(value)
        if drawn and tag is not None and tag.rows is not None:
            self._unspent.add(int(tag.rows[0]))
        return value

    def register(
        self,
        site: int,
        value: Any,
        origin: str | None = None,
        *,
        loaded: bool = False,
        fresh: bool = False,
        late: bool = False,
        example: bool = False,
    ) -> Any:
        """Number the rows of new data, and return it with the changes that the plan asks for."""
        size = length(value) or 0
        if size < MIN_ROWS or (not loaded and self._count[site] >= _PER_SITE):
            return value
        self._count[site] += 1
        origin = origin or str(self.state.moment(site, purpose=2))
        if loaded and size > (limit := self.state.plan.max_rows or size):
            value, size = _sample(value, size, limit), limit
            self.state.trace.sampled = True
        self.largest = max(self.largest, size)
        number = zlib.crc32(f"{origin}/{size}".encode()) >> 1
        table = self.tables.setdefault(number, Table([], late, loaded))
        earlier, bits = {column.name: column for column in table.columns}, self._bits_of(value)
        for key, bit in bits.items():
            name, cells = "" if key is None else str(key), tables.read_column(value, key)
            column = Column(number, origin, name, cells, site, bit, supplied=loaded and not example)
            value = self._changed(value, key, column)
            if name not in earlier or not _same(column, earlier[name]):
                table.columns.append(column)
        self._tag(value, number, size, bits, FRESH if fresh else 0)
        self.note_declared(value)
        if loaded and self.state.plan.recording is None and _has_unlisted_columns(value):
            self.state.trace.contents[number] = row_hashes(value)
        return value

    def _bits_of(self, value: Any) -> dict[Any, int]:
        """Columns of one name share a bit, so that a training file and a test file agree."""
        has_names, bits = tables.has_names(value), {}
        for key in tables.column_keys(value):
            is_named = has_names or key is None
            bits[key] = self._bits.setdefault(key, 2 << len(self._bits)) if is_named else MATRIX
        return bits

    def _changed(self, value: Any, key: Any, column: Column) -> Any:
        # Two columns with the same content are told apart by their names, if both have one.
        named = [*self._changes[column.name], *self._changes[""]]
        for change in named if column.name else self.state.plan.changes:
            if _same(change.column, column):
                value = tables.change_column(value, key, change.positions, change.donors)
                column.values = tables.read_column(value, key)
        return value

    def note_declared(self, table: Any) -> None:
        """Keep the columns for groups and time where they first appear, and again once they hold dates."""
        tag = self.state.store.own(table)
        if tag is None or not self.declared:
            return
        parts = list((tag.fields or {0: tag}).values())
        for key in tables.column_keys(table):
            if str(key) in self.declared:
                self._declare(str(key), tables.cells_of(table, key), parts)
        if kind(table) in ("frame", "series"):
            for name in filter(None, table.index.names):
                self._declare(name, table.index.get_level_values(name), parts)

    def _declare(self, name: Any, cells: Any, parts: list[Tag]) -> None:
        plan, declared = self.state.plan, self.state.trace.declared
        if plan.recording is not None or name not in self.declared or len(shape(cells)) != 1:
            return
        is_date = as_array(cells).dtype.kind == "M"
        values = as_array(cells).copy() if is_date else plain(cells)
        for rows in {id(part.anchors): part.anchors for part in parts}.values():
            if rows is None or len(rows) != len(values):
                continue
            if is_date or not any(rows[-1] in old for old, _ in declared.get(name, ())):
                declared.setdefault(name, []).append((rows, values))

    def _tag(self, value: Any, number: int, size: int, names: dict[Any, int], flags: int) -> None:
        rows = (number << TABLE_SHIFT) + np.arange(size, dtype=np.int64)
        if names and tables.has_names(value):
            tag = frame_tag({key: Tag(rows, bit, flags=flags) for key, bit in names.items()})
        else:
            tag = Tag(rows, sum(set(names.values())) or MATRIX, flags=flags)
        self.state.store.put(value, tag)
        if kind(value) == "list" and kind(value[-1]) in ("list", "tuple", "dict"):
            for position, record in enumerate(value):
                self.state.store.put(record, single(tag, position))


def _only_moves_values(op: Op) -> bool:
    return op.form in ("item", "attribute") or op.name in ("column_stack", "hstack", "stack", "Series")


def _is_simulated(tag: Tag, beside_new_draws: bool) -> bool:
    return bool(tag.flags & FRESH) or (beside_new_draws and not len(known(tag.rows)))


def _mixes_columns(op: Op, aligned: list[Tagged]) -> bool:
    """Whether the result is made from several columns, as simulated labels are from features and noise."""
    if not aligned:
        return False
    columns = sum(length(value) == length(op.result) for value in op.operands)
    return columns > 1 or len(shape(aligned[0][0])) > len(shape(op.result))


def _has_unlisted_columns(value: Any) -> bool:
    """Images, sparse matrices and very wide ones, whose rows are then known by their hashes."""
    if kind(value) != "array":
        return False
    is_narrow = tables.has_names(value) or shape(value)[1:] <= (tables.WIDE,)
    return not (is_narrow and tables.column_keys(value))


def _has_header(records: list[list[str]]) -> bool:
    """A first line that holds a number with a decimal point, or a cell that recurs below it, is data."""
    first, rest = records[0] if records else [], records[1:]
    recurs = any(cell == other for record in rest for cell, other in zip(first, record, strict=False) if cell)
    return not recurs and not any(re.fullmatch(r"-?\d*\.\d+", cell) for cell in first)


def _same(one: Column, other: Column) -> bool:
    return (
        one.table == other.table
        and one.values.dtype.kind == other.values.dtype.kind
        and np.array_equal(one.values, other.values, equal_nan=one.values.dtype.kind == "f")
    )


def _sample(value: Any, size: int, limit: int) -> Any:
    """The choice depends on the size alone, so features and labels from two files stay in step."""
    positions = np.sort(np.random.default_rng(size).choice(size, limit, replace=False))
    sample = take(value, positions)
    if kind(value) in ("frame", "series") and type(value.index).__name__ == "RangeIndex":
        return sample.reset_index(drop=True)
    return sample if shape(sample) else value
