"""Tells from shapes alone whether an operation works row by row or across rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from protocol_audit.checks.records import TABLE_SHIFT, UNKNOWN, Array
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.store import Store, Tagged
from protocol_audit.checks.watch.tags import (
    EMPTY,
    FRESH,
    LAGGED,
    MATRIX,
    ORDER,
    PIECED,
    PREDICTED,
    SPANS,
    Tag,
    merge,
)
from protocol_audit.checks.watch.values import kind, length, plain, shape

_PRODUCTS = {"matmul", "dot", "mm", "solve", "lstsq", "einsum", "cdist", "pairwise_distances"}
_ACROSS = {
    *("T", "transpose", "t", "unique", "sort", "sorted", "value_counts", "corr", "cov", "corrcoef"),
    *("describe", "nonzero", "flatnonzero", "bincount", "set", "solve", "lstsq", "inv", "pinv", "corrwith"),
}
_STACKS = {"concatenate", "vstack", "hstack", "cat", "append", "add", "iadd", "item"}
_CHANGES = {"sub", "truediv", "gt", "ge", "lt", "le"}


def combine(op: Op, result: Any, inputs: Sequence[Tagged], keys: Sequence[Tag] = ()) -> Tag:
    """The tag of a result that no more exact rule covers."""
    aligned, across = _sorted_inputs(op, shape(result), inputs, keys)
    tag = merge(aligned, across)
    if len(aligned) == 2 and _is_change(op, inputs):
        tag.rows, tag.flags = _later(*aligned).rows, tag.flags | LAGGED | SPANS
    if op.name in _PRODUCTS and any(len(shape(value)) > 1 for value in op.operands):
        tag.scores = 0  # residuals times features: a gradient
    if aligned:
        tag.margins = _margins(op, inputs[0], aligned[0], length(result))
    tag.flags |= _flags(op, tag, is_vector=bool(aligned) and len(shape(result)) == 1)
    return tag


def _sorted_inputs(
    op: Op, dimensions: tuple[int, ...], inputs: Sequence[Tagged], keys: Sequence[Tag]
) -> tuple[list[Tag], list[Tag]]:
    """The inputs that go into the result row by row, and those that go into it across their rows."""
    aligned, across = list[Tag](), list(keys)
    for value, tag in inputs:
        (aligned if _lines_up(op, value, tag, dimensions) else across).append(tag)
    if not aligned and _is_within_one_row(op, inputs):
        aligned = [tag for _, tag in inputs if tag.rows is not None]
        across = [tag for tag in across if tag.rows is None]
    if op.form == "operator" and dimensions:
        return _for_whole_arrays(aligned, across, [t for v, t in inputs if shape(v) == dimensions])
    return aligned, across


def _works_across(op: Op) -> bool:
    return op.name in _ACROSS or (op.name == "where" and len(op.args) == 1 and op.receiver is None)


def _lines_up(op: Op, value: Any, tag: Tag, dimensions: tuple[int, ...]) -> bool:
    """Whether each row of an operand goes into the same row of the result."""
    if not dimensions or tag.size != dimensions[0] or _works_across(op):
        return False
    if tag.size <= 1 and length(value) != 1:
        return False
    if op.name in _PRODUCTS:
        return value is op.operands[0] or len(shape(value)) > 2  # a matrix for each row
    if op.form == "operator" and kind(value) == "array":
        return len(value.shape) == len(dimensions)
    return not (op.kwargs.get("axis") == 0 and len(shape(value)) > len(dimensions))


def _is_within_one_row(op: Op, inputs: Sequence[Tagged]) -> bool:
    if any(tag.size > 1 for _, tag in inputs):
        return False
    rows = {int(tag.rows[0]) for _, tag in inputs if tag.rows is not None and tag.size}
    return len(rows) == 1 or _is_change(op, inputs)


def _is_change(op: Op, inputs: Sequence[Tagged]) -> bool:
    """Whether an operator sets one series against itself at other rows, as in tomorrow's less today's."""
    if op.name not in _CHANGES or len(inputs) != 2:
        return False
    (value, one), (other_value, other) = inputs
    if not _is_series(value, one) or not _is_series(other_value, other) or one.columns.bit_count() != 1:
        return False
    if one.size == 1 and (shape(value) or one.columns == MATRIX):
        return False  # a distance between two samples
    return bool(one.columns & other.columns or one.is_shifted) and _are_at_other_rows(one, other)


def _is_series(value: Any, tag: Tag) -> bool:
    """Whether a value is one column of data, with nothing learned or predicted in it."""
    return len(shape(value)) <= 1 and not tag.learned and not tag.flags & (PREDICTED | PIECED)


def _are_at_other_rows(one: Tag, other: Tag) -> bool:
    if one.rows is None or other.rows is None or one.size != other.size or one.rows is other.rows:
        return False
    both = (one.rows != UNKNOWN) & (other.rows != UNKNOWN)
    same_table = (one.rows[both] >> TABLE_SHIFT == other.rows[both] >> TABLE_SHIFT).all()
    return bool(both.any() and same_table and (one.rows[both] != other.rows[both]).all())


def _later(one: Tag, other: Tag) -> Tag:
    """The operand that lies further on, in the order in which the script holds the rows."""
    assert one.rows is not None and other.rows is not None
    both = np.flatnonzero((one.rows != UNKNOWN) & (other.rows != UNKNOWN))
    if np.isin(one.rows[both], other.rows).any():
        shared = one.rows[both][np.isin(one.rows[both], other.rows)][0]
        return one if (one.rows == shared).argmax() < (other.rows == shared).argmax() else other
    return one if one.rows[both[0]] > other.rows[both[0]] else other


def _for_whole_arrays(aligned: list[Tag], across: list[Tag], whole: list[Tag]) -> tuple[list[Tag], list[Tag]]:
    """`whole` are the operands that have the shape of the result."""
    if all(tag.flags & FRESH for tag in aligned) and any(tag.rows is None for tag in whole):
        aligned, across = [], across + aligned  # random numbers that get updates are weights, not data
    if whole and not any(tag.scores for tag in whole):
        across = [tag.but(scores=0) if tag.scores else tag for tag in across]
    return aligned, across


def _margins(op: Op, first: Tagged, aligned: Tag, size: int | None) -> Array | None:
    """The continuous output behind classes that the script derives by itself."""
    value, tag = first
    if op.name in ("argmax", "gt", "ge") and tag.learned and tag.size == size:
        return plain(value)
    return aligned.margins if op.name in ("astype", "int", "float", "long") else None


def _flags(op: Op, tag: Tag, is_vector: bool) -> int:
    if op.name == "argsort" and is_vector:
        return ORDER
    if op.name in ("roll", "convolve", "cumsum", "sliding_window_view"):
        return LAGGED
    is_applied = op.name in ("apply", "apply_along_axis", "fromiter", "vectorize")
    return PIECED if is_applied and tag.learned else 0


def stacked(op: Op, store: Store) -> tuple[list[Tag], list[int]] | None:
    """The tags and sizes of the pieces of a result that is made of its operands, one below another."""
    pieces = _pieces(op) if op.name in _STACKS and op.args else ()
    if kind(pieces) not in ("list", "tuple") or not pieces:
        return None
    tags = [store.own(piece) if piece is op.result else store.of(piece) for piece in pieces]
    sizes = [length(piece) or 0 for piece in pieces]
    if pieces[0] is op.result:
        sizes[0] -= sum(sizes[1:])
    kept = [(tag or EMPTY, size) for tag, size in zip(tags, sizes, strict=True) if size]
    if sum(sizes) != length(op.result) or not any(tag.size == size for tag, size in kept):
        return None
    return [tag for tag, _ in kept], [size for _, size in kept]


def _pieces(op: Op) -> Any:
    if op.name in ("add", "iadd"):
        return op.args if kind(op.result) == "list" else ()
    if op.name == "item":
        return op.args[0] if type(op.receiver).__name__ == "RClass" else ()  # np.r_[a, b]
    return op.args[:2] if op.name == "append" else op.args[0]
