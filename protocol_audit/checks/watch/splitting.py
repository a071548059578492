"""Follows rows through a library's function that splits, shuffles or resamples several arrays alike."""

from collections.abc import Callable
from typing import Any

import numpy as np

from protocol_audit.checks.records import Rows
from protocol_audit.checks.watch.flow import Flow
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.replay import GLOBAL_GENERATOR
from protocol_audit.checks.watch.tags import EMPTY, has_repeats, select, unknown_rows
from protocol_audit.checks.watch.values import length

# They tell test rows from validation rows, for which the first few are enough.
_MOST_SPLITS = 200


def adopt(flow: Flow, op: Op, first: int) -> None:
    """Data that was never seen to be loaded, such as a plain list, starts at this call."""
    late = flow.state.has_used_data
    op.args = tuple(
        flow.sources.register(op.site, value, late=late)
        if at >= first and flow.store.of(value) is None
        else value
        for at, value in enumerate(op.args)
    )


def split(flow: Flow, op: Op, run: Callable[..., Any]) -> Any:
    """Make the call with the rows' positions as one more array."""
    with flow.state.observing(op.site):
        flow.replay.randomness(op.site, GLOBAL_GENERATOR)
        adopt(flow, op, 0)
    size = length(op.args[0]) if op.args else None
    if size is None:
        return run(*op.args, **op.kwargs)
    pieces = run(*op.args, np.arange(size), **op.kwargs)
    each = len(pieces) // (len(op.args) + 1)
    pieces, sides = pieces[:-each], pieces[-each:]
    with flow.state.observing(op.site):
        for at, piece in enumerate(pieces):
            _tag_piece(flow, op, op.args[at // each], piece, sides[at % each])
        labels, splits = flow.store.of(op.args[-1]) or EMPTY, flow.state.trace.splits
        if each == 2 and labels.rows is not None and labels.size == size and len(splits) < _MOST_SPLITS:
            splits.append((labels.rows[sides[0]], labels.rows[sides[1]]))
    return pieces[0] if len(pieces) == 1 else pieces


def _tag_piece(flow: Flow, op: Op, whole: Any, piece: Any, positions: Rows) -> None:
    tag = flow.store.of(whole)
    if tag is None:
        return
    if tag.size == length(whole):
        tag = select(tag, positions, op.site if has_repeats(positions) else None)
        flow.state.log_cut(op.site, tag.anchors, by_library=op.kwargs.get("shuffle", True))
    else:
        tag = tag.but(rows=unknown_rows(len(positions)), parts=None, fields=None)
    flow.store.put(piece, tag)
