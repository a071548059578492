"""Follows rows and columns through pandas."""

from typing import Any

import numpy as np

from protocol_audit.leakage.records import UNKNOWN, Rows
from protocol_audit.leakage.watch.state import Op
from protocol_audit.leakage.watch.store import Store, Tagged
from protocol_audit.leakage.watch.tags import (
    EMPTY,
    LAGGED,
    Tag,
    frame_tag,
    influence,
    merge,
    select,
    stack,
    unknown_rows,
)
from protocol_audit.leakage.watch.values import inherits, kind, length, library, match_rows, row_hashes

PANDAS = ("frame", "series")
ROW_SELECTORS = {
    *("item", "loop", "dropna", "drop", "sample", "sort_values", "sort_index", "query", "head", "tail"),
    *("drop_duplicates", "nlargest", "nsmallest", "take", "reindex", "filter", "get_group", "truncate"),
    *("nth", "asfreq", "between_time"),
}
_LAGS = {"shift", "rolling", "expanding", "ewm", "diff", "pct_change", "cumsum", "ffill", "interpolate"}


def is_helper(value: Any) -> bool:
    """A group-by, a window, `.loc`, `.str` and the like: a view of a frame that has its tag."""
    return (
        kind(value) == "other" and library(value) == "pandas" and not inherits(value, "datetime", "timedelta")
    )


def sees_own_row(op: Op, tag: Tag) -> bool:
    """Whether this is a window over a column that was not shifted first, or a shift from the future."""
    if op.name not in _LAGS or tag.flags & LAGGED or library(op.receiver) != "pandas":
        return False
    return op.name != "shift" or (op.argument(0, "periods") or 1) < 0


def underlying(value: Any) -> Any:
    return getattr(value, "obj", value) if is_helper(value) else value


def positions_in(parent: Any, result: Any, index_kept: bool) -> Rows:
    """Where each row of `result` stands in `parent`: by index if that is telling, else by content."""
    if index_kept and parent.index.is_unique and parent.index.nlevels == result.index.nlevels:
        return np.asarray(parent.index.get_indexer(result.index), np.int64)
    if kind(parent) == "frame":
        result = result.to_frame() if kind(result) == "series" else result
        shared = [name for name in result.columns if name in parent.columns]
        if not shared:
            return unknown_rows(len(result))
        parent, result = parent[shared], result[shared]
    return match_rows(row_hashes(result, index_kept), row_hashes(parent, index_kept))


def fit_columns(tag: Tag, result: Any, key: Any = None) -> Tag:
    """The tag of a frame, cut down to the columns of `result`."""
    if not tag.fields:
        return tag
    if is_helper(result):
        names = key if kind(key) == "list" else [key] if kind(key) == "text" else list(tag.fields)
        chosen = {name: tag.fields.get(name, tag) for name in names}
        return chosen[key] if kind(key) == "text" else frame_tag(chosen)
    if kind(result) == "frame":
        rest = tag.but(fields=None)
        return frame_tag({name: tag.fields.get(name, rest) for name in result.columns})
    if kind(result) == "series" and result.name in tag.fields:
        return tag.fields[result.name]
    return tag.but(fields=None)


def follow(op: Op, result: Any, inputs: list[Tagged], store: Store) -> Tag | None:
    """The tag of a frame, series or helper that an operation made, where pandas's rules give one."""
    if op.name == "concat":
        return _concat(op, result, store)
    if op.name in ("merge", "join", "merge_asof") and kind(result) == "frame":
        return _merge(op, result, store)
    if op.name == "DataFrame":
        return _construct(op, result, store)
    source, tag = inputs[0]
    if op.before is not None:
        source = op.before
    others = [other for _, other in inputs[1:]]
    if is_helper(result):
        tag = influence(tag, [other for other in others if other.size != tag.size])
        return tag.but(flags=tag.flags | LAGGED) if op.name in _LAGS else tag
    if tag.rows is None:
        return None
    if is_helper(source) and inherits(source, "GroupBy"):
        return _grouped(op, result, tag, others)
    if length(result) != tag.size:
        return None
    if op.name in _LAGS:
        periods = op.argument(0, "periods")
        if op.name == "shift":
            moved = np.arange(tag.size) - (1 if periods is None else periods)
            tag = select(tag, np.where((moved >= 0) & (moved < tag.size), moved, UNKNOWN))
        return tag.but(flags=tag.flags | LAGGED, fields=None)
    if kind(result) == "frame" and tag.fields:
        return _same_rows(op, source, result, tag, others, store)
    return None


def _grouped(op: Op, result: Any, tag: Tag, others: list[Tag]) -> Tag:
    across = merge((), [tag, *others])
    if length(result) != tag.size:
        return across
    if op.name in _LAGS or op.name.startswith("cum"):
        return tag.but(flags=tag.flags | LAGGED, fields=None)
    return influence(tag.but(fields=None, steps=tag.steps | 1 << op.site), [across])


def _same_rows(op: Op, source: Any, result: Any, tag: Tag, others: list[Tag], store: Store) -> Tag:
    assert tag.fields is not None
    if op.name in ("rename", "set_axis", "add_prefix", "add_suffix") and result.shape == source.shape:
        return frame_tag({new: tag.fields.get(old, tag) for new, old in zip(result, source, strict=True)})
    if op.name == "assign":
        given = {name: column_tag(result, value, tag, store) for name, value in op.kwargs.items()}
        return frame_tag({**tag.fields, **given})
    aligned = [other.but(fields=None) for other in others if other.size == tag.size]
    across = [other for other in others if other.size != tag.size]
    gone = [field for name, field in tag.fields.items() if name not in result.columns]
    rest = merge(gone or [tag]) if op.name == "get_dummies" else tag.but(fields=None)
    fields = {name: tag.fields.get(name, rest) for name in result.columns}
    if aligned:
        fields = {name: merge([field, *aligned]) for name, field in fields.items()}
    return influence(frame_tag(fields), across)


def column_tag(frame: Any, value: Any, tag: Tag, store: Store) -> Tag:
    """The tag of a value once it is a column of `frame`, whose tag is `tag`."""
    own = store.of(value)
    if own is None:
        # Made by a function of the frame, or a constant.
        return tag.but(fields=None) if callable(value) else Tag(tag.rows)
    if own.size <= 1:
        return merge([Tag(tag.rows)], [own]) if tag.rows is not None else own
    if kind(value) in PANDAS and not value.index.equals(frame.index):
        if not value.index.is_unique or value.index.nlevels != frame.index.nlevels:
            return own.but(rows=unknown_rows(len(frame)), parts=None, fields=None)
        return select(own, value.index.get_indexer(frame.index))
    return own


def _fields(value: Any, tag: Tag) -> dict[Any, Tag]:
    names = value.columns if kind(value) == "frame" else [value.name]
    rest = tag.but(fields=None)
    return {name: (tag.fields or {}).get(name, rest) for name in names}


def _concat(op: Op, result: Any, store: Store) -> Tag | None:
    pieces = op.argument(0, "objs")
    if kind(pieces) not in ("list", "tuple"):
        return None
    tags = [store.of(piece) or EMPTY for piece in pieces]
    if not any(tag.rows is not None for tag in tags):
        return None
    if op.kwargs.get("axis") in (1, "columns"):
        fields: dict[Any, Tag] = {}
        for piece in pieces:
            fields |= _fields(piece, column_tag(result, piece, EMPTY, store))
        return fit_columns(frame_tag(fields), result)
    sizes = [len(piece) for piece in pieces]
    if kind(result) == "series":
        return stack(tags, sizes)
    columns = [_fields(piece, tag) for piece, tag in zip(pieces, tags, strict=True)]
    return frame_tag({name: stack([c.get(name, EMPTY) for c in columns], sizes) for name in result.columns})


def _merge(op: Op, result: Any, store: Store) -> Tag:
    sides = [value for value in op.operands if kind(value) in PANDAS][:2]
    fields: dict[Any, Tag] = {}
    for side in reversed(sides):
        tag = store.of(side) or EMPTY
        if tag.rows is not None:
            tag = select(tag, positions_in(side, result, index_kept=op.name == "join" and side is sides[0]))
        fields |= _fields(side, tag)
    whole = frame_tag(fields)
    # A column that was looked up in a summary stands for the rows that it was joined to.
    joined = Tag(whole.rows)
    fields = {name: f if f.rows is not None else merge([joined], [f]) for name, f in fields.items()}
    return fit_columns(frame_tag(fields), result) if whole.rows is not None else whole.but(fields=None)


def _construct(op: Op, result: Any, store: Store) -> Tag | None:
    data = op.argument(0, "data")
    tag = store.of(data)
    if tag is not None and tag.size == len(result):
        return frame_tag(_fields(result, tag))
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
            fields[name] = column_tag(result, value, EMPTY, store)
        else:
            fields[name] = merge((), [found for _, found in store.leaves([value])])
    return frame_tag(fields)
