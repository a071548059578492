"""Follows rows through a library's function that splits, shuffles or resamples several arrays alike."""

from collections.abc import Callable
from typing import Any

import numpy as np

from protocol_audit.checks.watch.flow import Flow
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.replay import GLOBAL_GENERATOR
from protocol_audit.checks.watch.tags import has_repeats, select, unknown_rows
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
    flow.replay.randomness(op.site, GLOBAL_GENERATOR)
    adopt(flow, op, 0)
    size = length(op.args[0]) if op.args else None
    if size is None:
        return run(*op.args, **op.kwargs)
    pieces = run(*op.args, np.arange(size), **op.kwargs)
    each = len(pieces) // (len(op.args) + 1)
    pieces, positions = pieces[:-each], pieces[-each:]
    for at, piece in enumerate(pieces):
        tag, taken = flow.store.of(op.args[at // each]), positions[at % each]
        if tag is not None and tag.size == size:
            tag = select(tag, taken, op.site if has_repeats(taken) else None)
            flow.store.put(piece, tag)
            flow.state.log_cut(op.site, tag.anchors, by_library=op.kwargs.get("shuffle", True))
        elif tag is not None:
            flow.store.put(piece, tag.but(rows=unknown_rows(len(taken)), parts=None, fields=None))
    tag, splits = flow.store.of(op.args[-1]), flow.state.trace.splits
    if each == 2 and tag and tag.rows is not None and tag.size == size and len(splits) < _MOST_SPLITS:
        splits.append((tag.rows[positions[0]], tag.rows[positions[1]]))
    return pieces[0] if len(pieces) == 1 else pieces
