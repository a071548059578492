"""pandas: frames that are put together from several others."""

from typing import Any

import numpy as np

from protocol_audit.checks.records import TABLE_SHIFT, UNKNOWN, Rows
from protocol_audit.checks.watch import frames
from protocol_audit.checks.watch.flow import Flow
from protocol_audit.checks.watch.frames import column_tag, fields_of, fit_columns, positions_in
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.store import Store
from protocol_audit.checks.watch.tags import EMPTY, LAGGED, Tag, frame_tag, merge, select, stack
from protocol_audit.checks.watch.values import kind


def concatenated(op: Op, result: Any, store: Store) -> Tag | None:
    pieces = op.argument(0, "objs")
    if kind(pieces) not in ("list", "tuple"):
        return None
    tags = [store.of(piece) or EMPTY for piece in pieces]
    if not any(tag.rows is not None for tag in tags):
        return None
    if op.kwargs.get("axis") in (1, "columns"):
        fields: dict[Any, Tag] = {}
        for piece in pieces:
            fields |= fields_of(piece, column_tag(result, piece, EMPTY, store))
        return fit_columns(frame_tag(fields), result)
    sizes = [len(piece) for piece in pieces]
    if kind(result) == "series":
        return stack(tags, sizes)
    columns = [fields_of(piece, tag) for piece, tag in zip(pieces, tags, strict=True)]
    fields = {name: stack([c.get(name, EMPTY) for c in columns], sizes) for name in result.columns}
    # Columns with the same rows share one array, so that later steps do their work once for all.
    arrays: dict[bytes, Rows] = {}
    for field in fields.values():
        assert field.rows is not None
        field.rows = arrays.setdefault(field.rows.tobytes(), field.rows)
    return frame_tag(fields)


def merged(op: Op, result: Any, flow: Flow) -> Tag:
    sides = [value for value in op.operands if kind(value) in frames.INDEXED][:2]
    suffixes = op.kwargs.get("suffixes") or (op.kwargs.get("lsuffix", "_x"), op.kwargs.get("rsuffix", "_y"))
    in_both = set.intersection(*(set(fields_of(side, EMPTY)) for side in sides))
    fields: dict[Any, Tag] = {}
    left = EMPTY
    for side, suffix in zip(sides, suffixes, strict=False):
        tag, is_left = flow.store.of(side) or EMPTY, not fields
        renamed = {name: f"{name}{suffix}" for name in in_both if f"{name}{suffix}" in result}
        if tag.rows is not None:
            as_joined = side.rename(columns=renamed) if kind(side) == "frame" else side
            tag = select(tag, positions_in(as_joined, result, index_kept=op.name == "join" and is_left))
        if is_left:
            left = tag
        if steps := _steps_apart(left, tag):
            tag = _as_lags(flow.lead(op.site, side, tag) if steps > 0 else tag, left)
        fields = {renamed.get(name, name): field for name, field in fields_of(side, tag).items()} | fields
    whole = frame_tag(fields)
    # A column that was looked up in a summary stands for the rows that it was joined to.
    joined = Tag(whole.rows)
    fields = {name: f if f.rows is not None else merge([joined], [f]) for name, f in fields.items()}
    return fit_columns(frame_tag(fields), result) if whole.rows is not None else whole.but(fields=None)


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


def constructed(op: Op, result: Any, store: Store) -> Tag | None:
    data = op.argument(0, "data")
    tag = store.of(data)
    if tag is not None and tag.size == len(result):
        if frames.is_matrix(data):
            return frame_tag(dict(zip(result.columns, fields_of(data, tag).values(), strict=True)))
        return frame_tag(fields_of(result, tag))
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
