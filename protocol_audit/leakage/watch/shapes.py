"""Tells from shapes alone whether an operation works row by row or across rows."""

from collections.abc import Sequence
from typing import Any

from protocol_audit.leakage.watch.state import Op
from protocol_audit.leakage.watch.store import Store, Tagged
from protocol_audit.leakage.watch.tags import EMPTY, FRESH, LAGGED, ORDER, PIECED, Tag, merge, unknown_rows
from protocol_audit.leakage.watch.values import kind, length, plain, shape

_PRODUCTS = {"matmul", "dot", "mm", "solve", "lstsq", "einsum", "cdist", "pairwise_distances"}
_ACROSS = {
    *(
        "T",
        "transpose",
        "t",
        "unique",
        "sort",
        "sorted",
        "value_counts",
        "corr",
        "cov",
        "corrcoef",
        "describe",
    ),
    *("nonzero", "flatnonzero", "bincount", "set", "solve", "lstsq", "inv", "pinv", "corrwith"),
}
_BUILDERS = {"array", "asarray", "tensor", "stack", "vstack"}
_STACKS = {"concatenate", "vstack", "hstack", "cat", "append", "add", "iadd", "item"}


def combine(op: Op, result: Any, inputs: Sequence[Tagged], keys: Sequence[Tag] = ()) -> Tag:
    """The tag of a result that no more exact rule covers."""
    dimensions = shape(result)
    size = dimensions[0] if dimensions else None
    across_only = op.name in _ACROSS or (op.name == "where" and len(op.args) == 1 and op.receiver is None)
    product = op.name in _PRODUCTS
    aligned, across = list[Tag](), list(keys)
    for value, tag in inputs:
        fits = tag.size == size and not across_only and (tag.size > 1 or length(value) == 1)
        if fits and product:
            fits = value is op.operands[0]
        elif fits and op.form == "operator" and kind(value) == "array":
            fits = len(value.shape) == len(dimensions)
        elif fits and op.kwargs.get("axis") == 0 and len(shape(value)) > len(dimensions):
            fits = False
        (aligned if fits else across).append(tag)
    if not aligned and not across_only and all(tag.size <= 1 for _, tag in inputs):
        # Arithmetic within one row.
        singles = [tag for _, tag in inputs if tag.rows is not None]
        if len({int(tag.rows[0]) for tag in singles if tag.rows is not None and tag.size}) == 1:
            aligned, across = singles, [tag for tag in across if tag.rows is None]
    if op.form == "operator" and dimensions:
        whole = [tag for value, tag in inputs if shape(value) == dimensions]
        if all(tag.flags & FRESH for tag in aligned) and any(tag.rows is None for tag in whole):
            aligned, across = [], across + aligned  # random numbers that get updates are weights, not data
        if whole and not any(tag.scores for tag in whole):
            across = [tag.but(scores=0) if tag.scores else tag for tag in across]
    tag = merge(aligned, across)
    if (
        not aligned
        and op.name in _BUILDERS
        and not tag.scores
        and op.args
        and _is_long_list(op.args[0], size)
    ):
        return tag.but(rows=unknown_rows(len(op.args[0])), flags=PIECED)
    if product and any(len(shape(value)) > 1 for value in op.operands):
        tag.scores = 0  # residuals times features: a gradient
    if aligned and op.name in ("argmax", "gt", "ge") and inputs[0][1].learned and inputs[0][1].size == size:
        tag.margins = plain(inputs[0][0])
    elif op.name in ("astype", "int", "float", "long") and aligned:
        tag.margins = aligned[0].margins
    if aligned and op.name == "argsort" and len(dimensions) == 1:
        tag.flags |= ORDER
    elif op.name in ("roll", "convolve", "cumsum", "sliding_window_view"):
        tag.flags |= LAGGED
    elif op.name in ("apply", "apply_along_axis", "fromiter", "vectorize") and tag.learned:
        tag.flags |= PIECED
    return tag


def _is_long_list(value: Any, size: int | None) -> bool:
    return kind(value) == "list" and len(value) == size and len(value) >= 40


def stacked(op: Op, store: Store) -> tuple[list[Tag], list[int]] | None:
    """The tags and sizes of the pieces of a result that is made of its operands, one below another."""
    if op.name not in _STACKS or not op.args:
        return None
    if op.name in ("add", "iadd"):
        pieces = op.args if kind(op.result) == "list" else ()
    elif op.name == "item":
        pieces = op.args[0] if type(op.receiver).__name__ == "RClass" else ()
    else:
        pieces = op.args[:2] if op.name == "append" else op.args[0]
    if kind(pieces) not in ("list", "tuple") or len(pieces) < 1:
        return None
    tags = [store.own(piece) if piece is op.result else store.of(piece) for piece in pieces]
    sizes = [length(piece) or 0 for piece in pieces]
    if pieces[0] is op.result:
        sizes[0] -= sum(sizes[1:])
    kept = [(tag or EMPTY, size) for tag, size in zip(tags, sizes, strict=True) if size]
    if sum(sizes) != length(op.result) or not any(tag.size == size for tag, size in kept):
        return None
    return [tag for tag, _ in kept], [size for _, size in kept]
