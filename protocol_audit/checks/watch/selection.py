"""Follows rows through subscripts, sorting, sampling and assignment."""

from itertools import repeat
from typing import Any

import numpy as np

from protocol_audit.checks.records import UNKNOWN, Fit, Rows
from protocol_audit.checks.watch import frames
from protocol_audit.checks.watch.adapter import for_value
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.replay import Replay
from protocol_audit.checks.watch.state import State
from protocol_audit.checks.watch.store import Tagged
from protocol_audit.checks.watch.tags import (
    EMPTY,
    FRESH,
    LAGGED,
    ORDER,
    PIECED,
    Tag,
    frame_tag,
    has_repeats,
    influence,
    merge,
    parts_of,
    select,
    single,
    unknown_rows,
    with_field,
)
from protocol_audit.checks.watch.values import (
    TABULAR,
    as_array,
    inherits,
    is_scalar,
    kind,
    length,
    shape,
    take,
)
from protocol_audit.checks.watch.windows import Windowing

_CUTS = {"split", "array_split", "vsplit", "tensor_split", "chunk"}
# Each piece takes a bit in every later tag, so very many would slow the run.
_MOST_PIECES = 3000


def row_key(base: Any, key: Any) -> Any:
    """The part of a subscript that picks rows."""
    if type(key) is tuple and kind(base) not in frames.INDEXED:
        return key[0] if key else slice(None)
    return key


def positions_for(base: Any, key: Any, size: int) -> Any:
    """The position or positions that a subscript picks, or None if it picks columns."""
    key, parent = row_key(base, key), frames.underlying(base)
    if kind(parent) not in frames.INDEXED:
        if key is Ellipsis or kind(key) == "text" or (kind(key) == "list" and key and kind(key[0]) == "text"):
            return None
        if isinstance(key, slice):
            return None if key == slice(None) else np.arange(*key.indices(size))
        if _picks_cells(key):
            return np.unique(np.nonzero(as_array(key))[0])
        return np.arange(size)[as_array(key)] if key is not None else UNKNOWN
    return for_value(base).picked(base, key, size)


def _picks_cells(key: Any) -> bool:
    """Whether this is a mask over the cells of a matrix, as in `X[X < 0]`."""
    return kind(key) == "array" and len(key.shape) > 1 and _is_mask(key)


def _is_mask(key: Any) -> bool:
    return kind(key) in TABULAR and as_array(key).dtype == bool


class Selection:
    def __init__(self, state: State, replay: Replay) -> None:
        self.state, self.replay = state, replay
        self.windows = Windowing(state)

    def subscript(self, op: Op, tag: Tag, keys: list[Tagged], pin: bool) -> Tag | None:
        """The tag of `base[key]`, where the base stands for several rows."""
        base, key, result = op.receiver, op.args[0], op.result
        if _picks_cells(row_key(base, key)):
            return None
        picker = self.state.store.of(row_key(base, key))
        if _looks_up(row_key(base, key), picker, result):
            return merge([picker or EMPTY], [tag])
        tag = frames.picked_columns(base, key, tag)
        positions = positions_for(base, key, tag.size)
        if positions is None:
            return influence(frames.fit_columns(tag, result, key), [t for _, t in keys])
        if np.ndim(positions) == 0:
            return _of_one_row(key, tag, int(positions))
        if positions.ndim == 2 and positions.shape[1] > 1 and (np.diff(positions) == 1).all():
            return self.windows.all_at_once(op.site, tag, positions.shape[1], positions[:, -1])
        if positions.ndim > 1 or len(positions) != length(result):
            return None
        columns = [t for v, t in keys if v is not row_key(base, key)]
        return influence(self._picked(op, tag, positions, picker or EMPTY, pin), columns)

    def _picked(self, op: Op, tag: Tag, positions: Rows, picker: Tag, pin: bool) -> Tag:
        """The tag of the rows that a slice, a mask or a list of positions picks."""
        parent = frames.underlying(op.receiver)
        if not isinstance(row_key(op.receiver, op.args[0]), slice):
            return self.rows(op, parent, tag, positions, pin, picker.scores if picker.size == tag.size else 0)
        if len(positions) > 1 and positions[1] == positions[0] + 1:
            tag = self.windows.sliced(op.site, tag, positions)
        return self.rows(op, parent, tag, positions, pin=False)

    def rows(self, op: Op, parent: Any, tag: Tag, positions: Rows, pin: bool, scores: int = 0) -> Tag:
        """The tag of these rows of `parent`. A probe may put the traced run's rows in their place."""
        pinned = self.replay.selection(op.site, tag.size, positions) if pin else None
        if pinned is not None:
            retaken, positions = _retake(op, parent, pinned), pinned
            if op.before is None:
                op.result = retaken
            else:  # the call was made in place, so the script's own frame has to take the rows
                op.result.__init__(retaken)
        copied_at = op.site if has_repeats(positions) else None
        taken = select(tag, positions, copied_at)
        if 1 < len(positions) < tag.size:
            self.state.log_cut(op.site, taken.anchors, scores=scores)
        return frames.fit_columns(taken, op.result)

    def cut(self, op: Op, inputs: list[Tagged]) -> bool:
        """Tag the consecutive pieces that `np.split` and its relatives return."""
        tag = inputs[0][1]
        if op.name not in _CUTS or tag.size <= 1 or kind(op.result) not in ("list", "tuple"):
            return False
        sizes = [length(piece) or 0 for piece in op.result]
        if sum(sizes) == tag.size:
            for piece, end, size in zip(op.result, np.cumsum(sizes), sizes, strict=True):
                self.state.store.put(piece, select(tag, np.arange(end - size, end)))
        return sum(sizes) == tag.size

    def assign(self, site: int, base: Any, key: Any, value: Any) -> None:
        """Follow `base[key] = value` for an array, a series or a frame."""
        store, target = self.state.store, frames.underlying(base)
        old, new = store.of(target), store.of(value)
        if new is None and (old is None or kind(target) != "frame"):
            return
        if kind(target) == "frame":
            tag = self._assign_columns(site, base, key, value, old or EMPTY)
        else:
            tag = self._assign_rows(site, base, key, old or EMPTY, new or EMPTY)
        store.put(target, tag)

    def _assign_columns(self, site: int, base: Any, key: Any, value: Any, old: Tag) -> Tag:
        frame = frames.underlying(base)
        if base is frame and not (isinstance(key, slice) or _is_mask(key)):
            return self._set_columns(site, frame, key, value, old)
        fields, new = frames.fields_of(frame, old), self.state.store.of(value) or EMPTY
        for name in _assigned_names(base, key):
            before = (old.fields or {}).get(name) or Tag(old.rows)
            fields[name] = self._assign_rows(site, base, key, before, new)
        return frame_tag(fields)

    def _set_columns(self, site: int, frame: Any, key: Any, value: Any, old: Tag) -> Tag:
        """Follow `frame[key] = value` for one or several whole columns."""
        tag = frames.column_tag(frame, value, old, self.state.store)
        is_one = kind(key) in ("text", "number")
        if is_one and old.fields and len(old.fields) + (key not in old.fields) == frame.shape[1]:
            return with_field(old, key, self._new_column(site, frame[key], tag))
        fields, names = frames.fields_of(frame, old), _assigned_names(frame, key)
        given = list(frames.fields_of(value, tag).values())
        for name, own in zip(names, given if len(given) == len(names) else repeat(tag), strict=False):
            fields[name] = self._new_column(site, frame[name], own)
        return frame_tag(fields)

    def _new_column(self, site: int, column: Any, tag: Tag) -> Tag:
        """A column that is made from other columns of its own rows is a step that may be to blame."""
        if not tag.columns or tag.models or tag.flags & LAGGED:
            if not tag.models:
                self.state.log_step(site, "assignment", column)
            return tag.but(fields=None)
        self.state.log_step(site, "column", column)
        return tag.but(fields=None, steps=tag.steps | 1 << site)

    def _assign_rows(self, site: int, base: Any, key: Any, old: Tag, new: Tag) -> Tag:
        size = length(frames.underlying(base)) or 0
        if new.scores and new.size == 1:  # one row's error
            return merge((), [old, new])
        if new.rows is None:
            return merge([old], [new]) if old.rows is not None else merge((), [old, new])
        positions = positions_for(base, key, size)
        positions = np.arange(size) if positions is None else np.reshape(positions, -1)
        if old.size != size:
            old = merge([Tag(unknown_rows(size))], [old.but(scores=0)])
        tag = merge([old.but(parts=None, fits=0), new.but(parts=None, rows=old.rows)])
        assert tag.rows is not None
        tag.flags &= ~FRESH
        if new.size != len(positions):
            return tag.but(parts=old.parts, flags=tag.flags | PIECED)
        tag.rows = tag.rows.copy()
        tag.rows[positions] = new.rows
        tag.home = None
        if new.models or new.learned:
            tag.parts = parts_of(old).copy()
            if new.size > 1:
                new = self.as_piece(site, new)
            tag.parts[positions] = parts_of(new)
            tag.models |= new.models
            tag.flags |= 0 if new.models else PIECED
        return tag

    def as_piece(self, site: int, tag: Tag) -> Tag:
        """Give hand-made predictions a model of their own, since each piece may be a fold."""
        fits = self.state.trace.fits
        if tag.models or not tag.learned or tag.size <= 1:
            return tag
        if len(fits) > _MOST_PIECES:
            return tag.but(flags=tag.flags | PIECED)
        fits.append(Fit(site, "", "piece", self.state.now()))
        return tag.but(models=1 << (len(fits) - 1))


def _of_one_row(key: Any, tag: Tag, position: int) -> Tag | None:
    if position == UNKNOWN:
        return None
    if type(key) is tuple and tag.fields and kind(key[1]) == "text":
        tag = tag.fields.get(key[1], tag)
    return single(tag, position)


def _assigned_names(base: Any, key: Any) -> list[Any]:
    """The columns that `frame[key] = ...`, `frame.loc[key] = ...` and the like write to."""
    frame = frames.underlying(base)
    names = slice(None) if _is_mask(key) else key
    if base is not frame:
        names = key[1] if type(key) is tuple else slice(None)
    if inherits(base, "_iLocIndexer", "_iAtIndexer") or isinstance(names, slice):
        names = frame.columns[names]
    names = names if shape(names) and type(names) is not tuple else [names]
    return [name for name in names if name in frame.columns]


def _looks_up(key: Any, picker: Tag | None, result: Any) -> bool:
    """Whether each row of the key names a row of the base, as its nearest neighbour does."""
    if picker is None or picker.size <= 1 or not picker.learned or picker.flags & (ORDER | FRESH):
        return False
    return kind(key) == "array" and as_array(key).dtype.kind in "iu" and length(result) == picker.size


def _retake(op: Op, parent: Any, positions: Rows) -> Any:
    if kind(parent) not in frames.INDEXED:
        key = op.args[0] if op.form == "item" else None
        return parent[(positions, *key[1:])] if type(key) is tuple else take(parent, positions)
    taken = parent.iloc[positions]
    if kind(parent) == "frame" and not is_scalar(op.result):
        taken = taken[op.result.columns if kind(op.result) == "frame" else op.result.name]
    return taken.reset_index(drop=True) if op.kwargs.get("ignore_index") else taken.copy()
