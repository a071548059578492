"""Polars: its frames are arrays with named columns, whose expressions say what each is made from."""

import re
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from protocol_audit.checks.records import Array, Rows
from protocol_audit.checks.watch.adapter import ArrayLibrary, Kind
from protocol_audit.checks.watch.flow import Flow
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.store import Tagged
from protocol_audit.checks.watch.tags import EMPTY, LAGGED, Tag, frame_tag, merge, select, shifted
from protocol_audit.checks.watch.values import inherits, kind, match_rows, row_hashes, shape

_REORDERING = {"sample", "filter", "sort", "drop_nulls", "drop_nans", "unique", "reverse", "shuffle"}
_SHIFT = re.compile(r"\.(?:shift|diff|pct_change)\(\[?(?:dyn int: )?(-?\d+)")
# The text of an expression does not tell which way it fills, so that is left to an experiment.
_FILL = re.compile(r"\.(interpolate|fill_null_with_strategy)")
_RUNNING = re.compile(r"\.(rolling_|ewm_|cum_)")
_AGGREGATE = re.compile(r"\.(mean|median|sum|std|var|min|max|quantile|rank)\(")


class Polars(ArrayLibrary):
    packages = ("polars",)
    preload = False  # it starts a pool of threads
    kinds: ClassVar[Mapping[str, Kind]] = {"DataFrame": "array", "Series": "array"}
    readers = ("read", "collect")
    shuffles = ("sample", "shuffle")

    def follow(self, flow: Flow, op: Op, inputs: list[Tagged]) -> Tag | None:
        source, tag = inputs[0]
        if source is not op.receiver or tag.rows is None:
            return None
        if kind(op.result) != "array":
            return merge((), [tag]) if op.name == "group_by" else None
        if op.name in ("slice", "head", "tail", "limit"):
            # By position, since equal rows cannot be told apart by their content.
            numbers = getattr(_numbers(source), op.name)(*op.args, **op.kwargs)
            return flow.selection.rows(op, source, tag, numbers.to_numpy(), pin=False)
        if op.name == "get_column" and tag.fields:
            return tag.fields.get(op.result.name)
        if op.name == "join" and tag.fields:
            return _joined(flow, op, tag)
        if op.name in ("select", "with_columns", "drop") and tag.fields and len(op.result) == tag.size:
            fields = tag.fields | (_made(flow, op, tag) if op.name != "drop" else {})
            return frame_tag({name: fields.get(name, tag.but(fields=None)) for name in op.result.columns})
        if op.name in _REORDERING and shape(op.result)[1:] == shape(source)[1:]:
            positions = match_rows(row_hashes(op.result), row_hashes(source))
            return flow.selection.rows(op, source, tag, positions, pin=False)
        return None

    def row_hashes(self, value: Any, index: bool = False) -> Array:
        return np.asarray(value.hash_rows() if shape(value)[1:] else value.hash())

    def column_names(self, value: Any) -> list[Any] | None:
        return list(value.columns) if shape(value)[1:] else None

    def copy_column(self, source: Any, target: Any, name: str) -> Any:
        return target.with_columns(source[name])

    def reorder_column(self, value: Any, key: Any, order: Rows) -> Any:
        return value[order] if key is None else value.with_columns(value[key][order])


def _numbers(frame: Any) -> Any:
    from polars import Series

    return Series(np.arange(len(frame)))


def _made(flow: Flow, op: Op, tag: Tag) -> dict[str, Tag]:
    """The tags of the columns that `select` or `with_columns` computes."""
    given = [item for value in op.args for item in (value if kind(value) in ("list", "tuple") else [value])]
    made = {}
    for name, value in [*((None, item) for item in given), *op.kwargs.items()]:
        if inherits(value, "Series"):
            made[name or value.name] = flow.store.of(value) or Tag(tag.rows)
        elif inherits(value, "Expr"):
            name = name or value.meta.output_name(raise_if_undetermined=False)
            if name in op.result.columns:
                made[name] = _of_expression(flow, op.site, value, tag, op.result[name])
    return made


def _of_expression(flow: Flow, site: int, expression: Any, frame: Tag, column: Any) -> Tag:
    assert frame.fields is not None
    roots = [frame.fields[name] for name in expression.meta.root_names() if name in frame.fields]
    tag, text = merge([*roots, Tag(frame.rows)]), str(expression)
    periods = [int(found) for found in _SHIFT.findall(text)]
    if _FILL.search(text):
        return flow.lead(site, column, tag)
    if periods and min(periods) < 0:
        tag = flow.lead(site, column, tag)
        # Within groups, the neighbouring row is not known.
        return tag if ".over(" in text else shifted(tag, np.arange(tag.size) - min(periods), spans=True)
    if periods or _RUNNING.search(text):
        return tag.but(flags=tag.flags | LAGGED)
    if _AGGREGATE.search(text) or len(roots) > 1:
        flow.state.log_step(site, "statistic" if _AGGREGATE.search(text) else "column", column)
        tag.steps |= 1 << site
    return tag


def _joined(flow: Flow, op: Op, tag: Tag) -> Tag:
    left, right = op.receiver, flow.store.of(op.argument(0, "other")) or EMPTY
    shared = [name for name in left.columns if name in op.result.columns]
    tag = select(tag, match_rows(row_hashes(op.result.select(shared)), row_hashes(left.select(shared))))
    looked_up = merge([Tag(tag.rows)], [right])
    return frame_tag({name: (tag.fields or {}).get(name, looked_up) for name in op.result.columns})
