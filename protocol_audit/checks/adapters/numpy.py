"""NumPy: its readers, its random numbers, and its functions that move rows."""

import random
from typing import Any

import numpy as np

from protocol_audit.checks.watch.adapter import ArrayLibrary, Patches
from protocol_audit.checks.watch.calls import Calls
from protocol_audit.checks.watch.flow import Flow
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.sources import MIN_ROWS
from protocol_audit.checks.watch.store import Tagged
from protocol_audit.checks.watch.tags import LAGGED, SPANS, Tag, merge, select, shifted
from protocol_audit.checks.watch.values import inherits, length, shape

_MOVING = {"delete", "take", "repeat", "tile", "flip", "flipud", "roll"}
# These smooth a series from both sides. SciPy's are here too, since they return NumPy's arrays.
_FILTERS = {
    "convolve",
    "gradient",
    "savgol_filter",
    "filtfilt",
    "sosfiltfilt",
    "gaussian_filter1d",
    "uniform_filter1d",
}


class NumPy(ArrayLibrary):
    packages = ("numpy",)
    readers = ("load", "genfromtxt", "fromfile")
    shuffles = ("permutation", "shuffle", "choice")
    scalable = True

    def patches(self) -> Patches:
        return {"numpy": _seed}

    def archive(self, op: Op) -> str | None:
        return str(getattr(op.receiver.zip, "filename", "")) if inherits(op.receiver, "NpzFile") else None

    def follow(self, flow: Flow, op: Op, inputs: list[Tagged]) -> Tag | None:
        source, tag = inputs[0]
        if op.name == "T" and tag.transposed is not None:
            return tag.transposed
        if _lays_columns_flat(op, inputs):
            columns = [column for _, column in inputs]
            return merge([], columns).but(transposed=merge(columns))
        if not op.args or op.args[0] is not source or tag.size <= 1 or length(source) != tag.size:
            return None
        if op.name in _FILTERS and shape(source) == shape(op.result) == (tag.size,):
            return flow.lead(op.site, source, merge([tag, Tag(flags=LAGGED)]))
        if op.package != "numpy" or not shape(op.result):
            return None
        return _moved(flow, op, source, tag) or _shortened(flow, op, tag)


def _moved(flow: Flow, op: Op, source: Any, tag: Tag) -> Tag | None:
    """The tag of the result of a function that picks or reorders rows. It does the same to their numbers."""
    if op.name not in _MOVING:
        return None
    numbers = np.arange(tag.size)
    if op.name == "tile" and shape(op.result)[1:] == shape(source)[1:]:
        return flow.selection.rows(op, source, tag, np.resize(numbers, len(op.result)), pin=False)
    if len(shape(source)) > 1 and op.name != "flipud" and op.by_name().get("axis") != 0:
        return None
    if op.name in ("flip", "flipud"):
        return select(tag, numbers[::-1])
    if op.name == "roll":
        steps = int(np.sum(op.argument(1, "shift")))
        tag = flow.lead(op.site, source, tag) if steps < 0 else tag
        return shifted(tag, np.roll(numbers, steps), spans=steps < 0)
    positions = getattr(np, op.name)(numbers, op.argument(1, "obj", "indices", "repeats", "reps"))
    return flow.selection.rows(op, source, tag, positions, pin=True) if positions.ndim == 1 else None


def _shortened(flow: Flow, op: Op, tag: Tag) -> Tag | None:
    """The tag of differences or windows, each of which stands for its last row."""
    if op.name not in ("diff", "sliding_window_view") or len(op.result) >= tag.size:
        return None
    ends = np.arange(tag.size - len(op.result), tag.size)
    if op.name == "diff":
        return merge([select(tag, ends), Tag(flags=LAGGED | SPANS)])
    return flow.selection.windows.all_at_once(op.site, tag, tag.size - len(op.result) + 1, ends)


def _lays_columns_flat(op: Op, inputs: list[Tagged]) -> bool:
    """As in `np.array([age, weight])` and `np.atleast_2d(age)`, which scripts then transpose."""
    rows = inputs[0][1].rows
    if op.name not in ("array", "atleast_2d") or rows is None or len(rows) < MIN_ROWS:
        return False
    for value, tag in inputs:
        if tag.rows is None or tag.models or tag.scores:
            return False
        if shape(value) != rows.shape or not np.array_equal(tag.rows, rows):
            return False
    return shape(op.result)[1:] == rows.shape


def _seed(calls: Calls, module: Any) -> None:
    module.random.seed(0)
    # NumPy seeds every unseeded generator through this name.
    module.random.bit_generator.randbits = random.Random(0).getrandbits
