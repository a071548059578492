"""Remembers which evaluations gave each score, to know a score again when it is taken out of a table."""

from collections import defaultdict
from typing import Any

import numpy as np

from protocol_audit.checks.records import Choice
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.state import State
from protocol_audit.checks.watch.store import Tagged
from protocol_audit.checks.watch.tags import (
    CURVE,
    EMPTY,
    LOOSE,
    PRECISION_RECALL,
    SPREAD,
    TIED,
    TRADE_OFF,
    Tag,
    merge,
)
from protocol_audit.checks.watch.values import (
    TABULAR,
    floats_in,
    inherits,
    is_scalar,
    kind,
    length,
    plain,
    shape,
    take,
)

BEST = {"max", "min", "amax", "amin", "nanmax", "nanmin"}
POSITIONS = {"argmax", "argmin", "nanargmax", "nanargmin", "idxmax", "idxmin", "argsort", "index"}
_SUBSETS = {"item", "head", "tail", "nlargest", "nsmallest", "query", "first", "last", "get", "pop", "loop"}
_CHOICES = (
    BEST | POSITIONS | {"sort", "sorted", "sort_values", "nlargest", "nsmallest", "lt", "le", "gt", "ge"}
)
_AVERAGES = {"mean", "median", "nanmean", "average", "agg", "aggregate", "sum"}
_SPREADS = {"std", "nanstd", "stdev", "pstdev", "var", "nanvar", "variance", "pvariance", "sem", "ptp", "iqr"}
# Among more scores than this, a rounded number matches some by chance.
_MOST_ROUNDED = 2000


class Numbers:
    def __init__(self, state: State) -> None:
        self.state = state
        self._numbers: dict[float, set[int]] = defaultdict(set)
        self._records: dict[int, dict[Any, int]] = {}

    def note_summary(self, op: Op, result: Any, tag: Tag, inputs: list[Tagged]) -> None:
        if op.name == "DataFrame":
            self._note_table(op, result, tag)
        elif op.form == "call" and kind(result) in TABULAR and all(t.rows is None for _, t in inputs):
            self._note_averages(op, result, tag)

    def _note_table(self, op: Op, frame: Any, tag: Tag) -> None:
        """Remember the scores in each row of a new frame, since equal scores are common."""
        records = op.argument(0, "data")
        if kind(records) == "list" and len(records) == len(frame) <= 2000:
            masks = (merge((), [t for _, t in self.state.store.leaves([row])]).scores for row in records)
            self._records[tag.scores] = dict(zip(frame.index, masks, strict=True))

    def _within_record(self, row: Any, tag: Tag) -> Tag:
        """A row of such a frame, if its values bear out that it still has its first index."""
        mask = self._records.get(tag.scores, {}).get(row.name, 0)
        part = self.narrow(row, tag.but(scores=mask))
        return part if part and part.scores == mask else tag

    def _note_averages(self, op: Op, result: Any, tag: Tag) -> None:
        """Remember the mean of each group, row or column of a table of scores."""
        if not op.operands or op.name not in _AVERAGES or not 0 < (length(result) or 0) <= 500:
            return
        pieces = _averaged_pieces(op, result)
        if len(pieces) != length(result):
            return
        for at, piece in enumerate(pieces):
            means = floats_in(take(result, np.array([at])), 100)
            if means is not None and (found := self.narrow(piece, tag)) is not None:
                for mean in means:
                    self.remember(mean, found.scores)

    def note_choice(self, op: Op, inputs: list[Tagged]) -> None:
        if op.name in _CHOICES:
            scores = merge((), [tag for _, tag in inputs if tag.size <= 1]).scores
            if scores and len(self.state.trace.choices) < 20_000:
                self.state.trace.choices.append(Choice(op.site, self.state.now(), scores))

    def remember(self, value: Any, scores: int) -> None:
        self._numbers[float(value)].add(scores)

    def recall(self, value: float) -> Tag | None:
        """The tag of a score that went through a library and came back."""
        masks = self._numbers.get(value) or self._numbers.get(-value)
        return _one_of(EMPTY, masks) if masks else None

    def refine(self, op: Op, result: Any, tag: Tag, inputs: list[Tagged]) -> Tag:
        """The tag of a value that was computed from scores, or taken out of several."""
        if op.name in POSITIONS or _is_key(op, result):
            return tag.but(scores=0, picked_at=None, chosen_by=tag.scores)
        if op.name in _SPREADS and all(t.rows is None for _, t in inputs):
            return tag.but(flags=tag.flags | SPREAD)
        if tag.flags & CURVE:
            return _on_a_curve(op, tag, inputs)
        if not _takes_some(op, result) or any(t.size > 1 for _, t in inputs):
            return tag
        return self._taken(op, result, tag, inputs)

    def _taken(self, op: Op, result: Any, tag: Tag, inputs: list[Tagged]) -> Tag:
        """Find by their values which scores were taken out of a table."""
        if kind(result) == "series" and tag.scores in self._records:
            tag = self._within_record(result, tag)
        if self._is_summary(op, result, tag):
            return tag
        narrowed = self.narrow(result, tag)
        if narrowed is None and self._is_setting(op, result, tag):
            return tag.but(scores=0)
        if narrowed is None:
            narrowed = tag.but(flags=tag.flags | LOOSE) if tag.scores.bit_count() > 1 else tag
        by_position_of_best = op.form == "item" and any(t.chosen_by & tag.scores for _, t in inputs[1:])
        return narrowed.but(picked_at=op.site) if op.name in BEST or by_position_of_best else narrowed

    def _is_summary(self, op: Op, result: Any, tag: Tag) -> bool:
        """Whether these are whole columns of a table, and one mixes known scores with other numbers.

        An average of equal scores is one of them, which must not hide the other averages.
        """
        if kind(op.receiver) != "frame" or op.form != "item" or not 1 < (length(result) or 0) <= 100:
            return False
        if len(result) != len(op.receiver):
            return False
        for column in [result] if kind(result) == "series" else [c for _, c in result.items()]:
            cells = floats_in(column, 100)
            found = () if cells is None else cells[np.isfinite(cells)]
            if len({self.narrow(cell, tag) is None for cell in found}) > 1:
                return True
        return False

    def _is_setting(self, op: Op, result: Any, tag: Tag) -> bool:
        """Whether this is a cell that holds no score, in a row of a table whose scores are known."""
        in_row = kind(op.receiver) == "series" and op.form != "call" and is_scalar(result)
        return in_row and self.narrow(op.receiver, tag) is not None

    def narrow(self, value: Any, tag: Tag) -> Tag | None:
        """The tag with only those of its evaluations that gave the numbers in `value`."""
        if kind(value) == "series" and value.dtype == object:
            value = np.array([item for item in value if isinstance(item, float)])
        numbers = floats_in(value, 2000)
        if numbers is None:
            return None
        scores, flags = 0, 0
        for number in numbers.tolist():
            masks = {m for m in self._numbers.get(number, ()) if not m & ~tag.scores}
            if not masks and len(numbers) <= 20:
                masks = self._rounded(number, tag.scores)
            if masks:
                found = _one_of(tag, masks)
                scores, flags = scores | found.scores, flags | found.flags
        return tag.but(scores=scores, flags=flags) if scores else None

    def _rounded(self, number: float, within: int) -> set[int]:
        digits = len(repr(number).partition(".")[2])
        if not 0 < digits <= 6 or len(self._numbers) > _MOST_ROUNDED:
            return set()
        return {
            mask
            for value, masks in self._numbers.items()
            if abs(number) in (abs(round(value, digits)), abs(round(100 * value, digits)))
            for mask in masks
            if not mask & ~within
        }


def _averaged_pieces(op: Op, result: Any) -> list[Any]:
    """The groups, rows or columns of a table, of which each gave one entry of the result."""
    table, *others = op.operands
    if inherits(table, "GroupBy"):
        return [group for _, group in table]
    axis = op.kwargs.get("axis", others[0] if others else 0)
    if len(shape(result)) != 1 or axis not in (0, 1, -1):
        return []
    cells = plain(table).reshape(-1) if kind(table) == "list" else floats_in(table, 100_000)
    if cells is None or len(cells) % len(table):
        return []
    rows = cells.reshape(len(table), -1)
    return list(rows if axis else rows.T)


def _takes_some(op: Op, result: Any) -> bool:
    is_cell = op.form == "attribute" and kind(op.receiver) == "series" and is_scalar(result)
    return op.name in BEST or op.name in _SUBSETS or is_cell


def _on_a_curve(op: Op, tag: Tag, inputs: list[Tagged]) -> Tag:
    """A point of a curve is a choice if it is the best trade-off, or stands at a computed position."""
    if op.form == "operator" and sum(bool(t.flags & CURVE) for _, t in inputs) > 1:
        return tag.but(flags=tag.flags | TRADE_OFF)
    is_best = op.name in BEST and tag.flags & TRADE_OFF and tag.flags & PRECISION_RECALL
    is_looked_up = op.form == "item" and any(t.learned and is_scalar(v) for v, t in inputs[1:])
    return tag.but(picked_at=op.site) if is_best or is_looked_up else tag


def _one_of(tag: Tag, masks: set[int]) -> Tag:
    scores = 0
    for mask in masks:
        scores |= mask
    return tag.but(scores=scores, flags=tag.flags & ~LOOSE | (TIED if len(masks) > 1 else 0))


def _is_key(op: Op, result: Any) -> bool:
    """Whether a choice returned the name or setting of the winner rather than its score."""
    chooses = op.name in BEST or op.name in _SUBSETS or op.form == "attribute"
    is_name = kind(result) == "text" or (kind(result) == "number" and "key" in op.kwargs)
    return chooses and is_name and kind(op.receiver) != "text"
