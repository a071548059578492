"""pandas: what its methods do to rows and columns."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np

from protocol_audit.checks.records import TABLE_SHIFT, UNKNOWN, Array, Rows
from protocol_audit.checks.watch import frames
from protocol_audit.checks.watch.adapter import ArrayLibrary, Kind
from protocol_audit.checks.watch.calls import Calls
from protocol_audit.checks.watch.flow import Flow
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.replay import GLOBAL_GENERATOR
from protocol_audit.checks.watch.store import Store, Tagged
from protocol_audit.checks.watch.tags import (
    EMPTY,
    LAGGED,
    SPANS,
    Tag,
    frame_tag,
    influence,
    merge,
    select,
    shifted,
    stack,
)
from protocol_audit.checks.watch.values import inherits, is_single, kind, length, library, shape

_ROW_SELECTORS = {
    *("dropna", "drop", "sample", "sort_values", "sort_index", "query", "head", "tail", "drop_duplicates"),
    *("nlargest", "nsmallest", "take", "reindex", "filter", "get_group", "truncate", "nth", "asfreq"),
    "between_time",
}
_SHIFTS = {"shift", "diff", "pct_change"}
_FILLS = {"ffill", "pad", "bfill", "backfill", "interpolate", "fillna"}
_LAGS = {*_SHIFTS, *_FILLS, "rolling", "expanding", "ewm", "cumsum"}


class Pandas(ArrayLibrary):
    packages = ("pandas",)
    kinds: ClassVar[Mapping[str, Kind]] = {
        "DataFrame": "frame",
        "Series": "series",
        "Index": "array",
        "ExtensionArray": "array",
    }
    readers = ("read",)
    shuffles = ("sample",)
    scalable = True

    def prepare(self, calls: Calls, op: Op) -> None:
        if op.name == "sample":
            calls.flow.replay.randomness(op.site, GLOBAL_GENERATOR)
        if op.name == "apply" and inherits(op.receiver, "GroupBy") and op.args and callable(op.args[0]):
            op.args = (_on_groups(calls.store, op.receiver, op.args[0]), *op.args[1:])
        elif op.kwargs.get("inplace") is True and kind(op.receiver) in frames.INDEXED:
            op.before = op.receiver.copy()

    def follow(self, flow: Flow, op: Op, inputs: list[Tagged]) -> Tag | None:
        if kind(op.result) not in frames.INDEXED and not frames.is_view(op.result):
            return None
        if op.name == "concat":
            return _concatenated(op, op.result, flow.store)
        if op.name in ("merge", "join", "merge_asof") and kind(op.result) == "frame":
            return _merged(op, op.result, flow)
        if op.name == "DataFrame":
            return _constructed(op, op.result, flow.store)
        return _of_method(flow, op, inputs)

    def is_view(self, value: Any) -> bool:
        return library(value) == "pandas" and not inherits(value, "datetime", "timedelta")

    def picked(self, base: Any, key: Any, size: int) -> Any:
        from pandas import Series

        if inherits(base, "GroupBy", "BaseWindow", "StringMethods"):
            return None
        is_mask = len(shape(key)) == 1 and np.asarray(key).dtype == bool
        if kind(base) == "frame" and not isinstance(key, slice) and not is_mask:
            return None
        parent = frames.underlying(base)
        numbers = Series(np.arange(size), index=parent.index)
        if inherits(base, "_iLocIndexer", "_iAtIndexer"):
            return np.asarray(numbers.iloc[key])
        return np.asarray(
            numbers[key] if base is parent else numbers.loc[key(parent) if callable(key) else key]
        )

    def take(self, value: Any, positions: Rows) -> Any:
        return value.iloc[positions] if kind(value) in frames.INDEXED else value[positions]

    def row_hashes(self, value: Any, index: bool = False) -> Array:
        from pandas.util import hash_pandas_object

        if kind(value) not in frames.INDEXED:
            return super().row_hashes(value)
        try:
            return np.asarray(hash_pandas_object(value, index=index))
        except (TypeError, ValueError):  # pandas cannot hash a cell that holds a list, say
            texts = value.map(lambda cell: cell if is_single(cell) else str(cell))
            return np.asarray(hash_pandas_object(texts, index=index))

    def column_names(self, value: Any) -> list[Any] | None:
        return list(value.columns) if kind(value) == "frame" else None

    def reorder_column(self, value: Any, key: Any, order: Rows) -> Any:
        if kind(value) == "frame":
            value[key] = value[key].iloc[order].set_axis(value.index)
        elif kind(value) == "series":
            value.iloc[:] = value.iloc[order].to_numpy()
        return value if kind(value) in frames.INDEXED else None


def _of_method(flow: Flow, op: Op, inputs: list[Tagged]) -> Tag | None:
    """The tag of what a method makes of one frame, series or view."""
    (source, tag), others = inputs[0], [other for _, other in inputs[1:]]
    if _uses_neighbours(op) and tag.rows is not None and source is op.receiver:
        return _lagged(flow, op, tag)
    if frames.is_view(op.result):
        return influence(tag, [other for other in others if other.size != tag.size])
    if tag.rows is None:
        return None
    source = source if op.before is None else op.before
    if (selected := _selected(flow, op, frames.underlying(source), tag, others)) is not None:
        return selected
    if inherits(source, "GroupBy"):
        return _grouped(op, tag, others)
    if kind(op.result) == "frame" and len(op.result) == tag.size and tag.fields:
        return _same_rows(op, source, op.result, tag, others, flow.store)
    return None


def _uses_neighbours(op: Op) -> bool:
    return bool(op.kwargs.get("method")) if op.name == "fillna" else op.name in _LAGS


def _on_groups(store: Store, grouped: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """The function of a group-by's `apply`, with each group tagged and each result noted."""
    tag, returned = store.own(grouped), list[Tag]()

    def watched(group: Any, *args: Any, **kwargs: Any) -> Any:
        if tag is not None and tag.rows is not None:
            positions = frames.positions_in(grouped.obj, group, index_kept=True)
            store.put(group, frames.fit_columns(select(tag, positions), group))
        result = function(group, *args, **kwargs)
        returned.extend(found for _, found in store.leaves([result]) if found.rows is None)
        return result

    store.adopt_items(watched, returned)
    return watched


def _lagged(flow: Flow, op: Op, tag: Tag) -> Tag:
    """The tag of a shift, a window, a running total, or gaps filled from neighbouring rows."""
    arguments = op.by_name()
    periods = arguments.get("periods", 1) if op.name in _SHIFTS else 0
    furthest = int(np.min(periods))  # `shift` takes several at once, and makes a column for each
    tag = _with_step(flow, op, tag, reads_later=furthest < 0 or _looks_both_ways(op))
    if frames.is_view(op.result):
        return _from_neighbours(tag)
    if length(op.result) != tag.size:
        return merge((), [tag])
    if arguments.get("freq") is None and (op.name == "shift" or furthest < 0):
        return shifted(tag, _shifted_positions(op.receiver, tag.size, furthest), spans=furthest < 0)
    if op.name in _FILLS:
        return _from_neighbours(tag)
    return tag.but(flags=tag.flags | LAGGED | (SPANS if op.name in _SHIFTS else 0), fields=None)


def _from_neighbours(tag: Tag) -> Tag:
    fields = tag.fields and {name: _from_neighbours(field) for name, field in tag.fields.items()}
    return tag.but(flags=tag.flags | LAGGED, fields=fields)


def _looks_both_ways(op: Op) -> bool:
    if op.name in _FILLS:
        return op.kwargs.get("method", op.name) not in ("ffill", "pad")
    return bool(op.by_name().get("center"))


def _with_step(flow: Flow, op: Op, tag: Tag, reads_later: bool) -> Tag:
    """Log what may be to blame: reading later rows, or taking in a row's own value for want of a shift."""
    source = frames.underlying(op.receiver)
    if reads_later:
        tag = flow.lead(op.site, source, tag)
    elif op.name != "shift" and not tag.flags & LAGGED:
        flow.state.log_step(op.site, "statistic", source)
        tag = influence(tag, [Tag(steps=1 << op.site)])
    width = op.argument(0, "window")
    if op.name == "rolling" and isinstance(width, int) and source is op.receiver:
        return flow.selection.windows.note(op.site, tag, width)
    return tag


def _shifted_positions(receiver: Any, size: int, periods: int) -> Rows:
    from pandas import Series

    if not inherits(receiver, "GroupBy"):
        return np.arange(size) - periods
    moved = Series(np.arange(size)).groupby(receiver.ngroup().to_numpy()).shift(periods)
    return np.asarray(moved.fillna(UNKNOWN), np.int64)


def _selected(flow: Flow, op: Op, parent: Any, tag: Tag, others: list[Tag]) -> Tag | None:
    """The tag of the result of a call that picks or reorders rows."""
    result = op.result
    if op.form != "call" or tag.size <= 1 or kind(parent) not in frames.INDEXED or len(parent) != tag.size:
        return None
    regrouped = op.name == "apply" and inherits(op.receiver, "GroupBy") and kind(result) == "frame"
    if regrouped and result.index.nlevels > parent.index.nlevels:
        result = result.droplevel(0)
    elif op.name not in _ROW_SELECTORS and not (regrouped and result.shape[1] > 2):
        return None
    positions = frames.positions_in(parent, result, not op.kwargs.get("ignore_index"))
    across = others if len(positions) == tag.size else []
    return influence(flow.selection.rows(op, parent, tag, positions, pin=True), across)


def _grouped(op: Op, tag: Tag, others: list[Tag]) -> Tag:
    across = merge((), [tag, *others])
    if length(op.result) != tag.size:
        return across
    if op.name.startswith("cum"):
        return tag.but(flags=tag.flags | LAGGED, fields=None)
    return influence(tag.but(fields=None, steps=tag.steps | 1 << op.site), [across])


def _same_rows(op: Op, source: Any, result: Any, tag: Tag, others: list[Tag], store: Store) -> Tag:
    assert tag.fields is not None
    if op.name in ("rename", "set_axis", "add_prefix", "add_suffix") and result.shape == source.shape:
        return frame_tag({new: tag.fields.get(old, tag) for new, old in zip(result, source, strict=True)})
    if op.name == "assign":
        given = {name: frames.column_tag(result, value, tag, store) for name, value in op.kwargs.items()}
        return frame_tag({**tag.fields, **given})
    aligned = [other.but(fields=None) for other in others if other.size == tag.size]
    across = [other for other in others if other.size != tag.size]
    gone = [field for name, field in tag.fields.items() if name not in result.columns]
    rest = merge(gone or [tag]) if op.name == "get_dummies" else tag.but(fields=None)
    fields = {name: tag.fields.get(name, rest) for name in result.columns}
    if aligned:
        fields = {name: merge([field, *aligned]) for name, field in fields.items()}
    return influence(frame_tag(fields), across)


def _concatenated(op: Op, result: Any, store: Store) -> Tag | None:
    pieces = op.argument(0, "objs")
    if kind(pieces) not in ("list", "tuple"):
        return None
    tags = [store.of(piece) or EMPTY for piece in pieces]
    if not any(tag.rows is not None for tag in tags):
        return None
    if op.kwargs.get("axis") in (1, "columns"):
        fields: dict[Any, Tag] = {}
        for piece in pieces:
            fields |= frames.fields_of(piece, frames.column_tag(result, piece, EMPTY, store))
        return frames.fit_columns(frame_tag(fields), result)
    sizes = [len(piece) for piece in pieces]
    if kind(result) == "series":
        return stack(tags, sizes)
    columns = [frames.fields_of(piece, tag) for piece, tag in zip(pieces, tags, strict=True)]
    fields = {name: stack([c.get(name, EMPTY) for c in columns], sizes) for name in result.columns}
    # Columns with the same rows share one array, so that later steps do their work once for all.
    arrays: dict[bytes, Rows] = {}
    for field in fields.values():
        assert field.rows is not None
        field.rows = arrays.setdefault(field.rows.tobytes(), field.rows)
    return frame_tag(fields)


def _merged(op: Op, result: Any, flow: Flow) -> Tag:
    sides = [value for value in op.operands if kind(value) in frames.INDEXED][:2]
    suffixes = op.kwargs.get("suffixes") or (op.kwargs.get("lsuffix", "_x"), op.kwargs.get("rsuffix", "_y"))
    in_both = set.intersection(*(set(frames.fields_of(side, EMPTY)) for side in sides))
    fields: dict[Any, Tag] = {}
    left = None
    for side, suffix in zip(sides, suffixes, strict=False):
        renamed = {name: f"{name}{suffix}" for name in in_both if f"{name}{suffix}" in result}
        tag = _side_of_join(flow, op, side, renamed, left)
        left = left or tag
        own = {renamed.get(name, name): field for name, field in frames.fields_of(side, tag).items()}
        fields = own | fields
    whole = frame_tag(fields)
    if whole.rows is None:
        return whole.but(fields=None)
    for name, field in fields.items():
        if field.rows is None:  # looked up in a summary, it stands for the rows that it was joined to
            fields[name] = merge([Tag(whole.rows)], [field])
    return frames.fit_columns(frame_tag(fields), result)


def _side_of_join(flow: Flow, op: Op, side: Any, renamed: dict[Any, str], left: Tag | None) -> Tag:
    """The tag of one side, with its rows as they stand in the result."""
    tag = flow.store.of(side) or EMPTY
    if tag.rows is None:
        return tag
    as_joined = side.rename(columns=renamed) if kind(side) == "frame" else side
    tag = select(
        tag, frames.positions_in(as_joined, op.result, index_kept=op.name == "join" and left is None)
    )
    if left is None or not (steps := _steps_apart(left, tag)):
        return tag
    return _as_lags(flow.lead(op.site, side, tag) if steps > 0 else tag, left)


def _steps_apart(left: Tag, right: Tag) -> float:
    """How far most rows are from those that they were joined to, where a table is joined to itself.

    That is how lags are made by moving a date. Anything else gives 0.
    """
    if left.rows is None or right.rows is None or not left.size:
        return 0
    is_same_table = (right.rows >> TABLE_SHIFT == left.rows >> TABLE_SHIFT) & (left.rows != UNKNOWN)
    return float(np.median(np.where(is_same_table, right.rows - left.rows, 0)))


def _as_lags(tag: Tag, left: Tag) -> Tag:
    fields = tag.fields and {name: _as_lags(field, left) for name, field in tag.fields.items()}
    return tag.but(home=left.anchors, flags=tag.flags | LAGGED, fields=fields)


def _constructed(op: Op, result: Any, store: Store) -> Tag | None:
    data = op.argument(0, "data")
    tag = store.of(data)
    if tag is not None and tag.size == len(result):
        if frames.is_matrix(data):
            return frame_tag(dict(zip(result.columns, frames.fields_of(data, tag).values(), strict=True)))
        return frame_tag(frames.fields_of(result, tag))
    if kind(data) == "dict" and list(data) == list(result.columns):
        columns = data
    elif kind(data) == "list" and data and kind(data[0]) == "dict":
        columns = {name: [row.get(name) for row in data] for name in result.columns}
    else:
        return None
    fields = {}
    for name, value in columns.items():
        tag = store.of(value)
        if tag is not None and tag.size == len(result) > 1:
            fields[name] = frames.column_tag(result, value, EMPTY, store)
        else:
            fields[name] = merge((), [found for _, found in store.leaves([value])])
    return frame_tag(fields)
