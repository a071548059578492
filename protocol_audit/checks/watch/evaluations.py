"""Notices where labels meet predictions, whether in whole columns or row by row in a loop."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

import numpy as np

from protocol_audit.checks.records import POSITION, TABLE_SHIFT, Evaluation, Labels, Rows, known
from protocol_audit.checks.watch.labels import LabelFinder, agreement
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.state import State
from protocol_audit.checks.watch.store import Tagged
from protocol_audit.checks.watch.tags import (
    EMPTY,
    FRESH,
    FROM_TARGET,
    LAGGED,
    MATRIX,
    ORDER,
    PIECED,
    PREDICTED,
    SPANS,
    Tag,
    merge,
    stack,
)
from protocol_audit.checks.watch.values import is_scalar, kind, length, plain, shape

_DIFFERENCES = {"eq", "ne", "sub", "equal", "not_equal", "subtract", "zip"}
# These only put columns side by side.
_HOLDERS = {
    *("DataFrame", "assign", "column_stack", "hstack", "vstack", "stack", "concat", "concatenate", "join"),
    *("merge", "array", "dict", "list", "tuple", "insert", "fillna", "where", "TensorDataset", "print"),
}
# Fewer values agree with some column by chance.
_FEWEST_PAIRS = 8


class Scores:
    """Records evaluations, and finds those that compare whole columns."""

    def __init__(self, state: State, finder: LabelFinder) -> None:
        self.state, self.finder = state, finder
        self._differences: dict[int, tuple[str, list[Tagged]]] = {}
        """The operands of the latest difference at each site, for as long as no model has been seen."""

    def record(self, site: int, name: str, labels: Labels, predictions: Any, tag: Tag, **facts: Any) -> int:
        """Add an evaluation to the trace and return its bit."""
        state = self.state
        values = None if predictions is None else plain(predictions)
        aligned = tag.size == len(labels.values)
        target = self.finder.bits(labels)
        named = target & ~MATRIX
        windows = bool(tag.flags & (LAGGED | FROM_TARGET)) and not len(known(tag.rows))
        state.log_step(site, "evaluation", [labels.values, values])
        state.trace.evaluations.append(
            Evaluation(
                *(site, state.moment(site, purpose=5), name, state.now(), labels, values, tag.margins),
                parts=tag.parts if aligned else None,
                models=tag.models,
                fits=tag.fits,
                steps=tag.steps,
                feature_rows=tag.rows if aligned else None,
                by_library=bool(tag.flags & PREDICTED),
                pieced=bool(tag.flags & PIECED) or not aligned,
                lagged=bool(tag.columns & (target if tag.flags & LAGGED else named)) or windows,
                anchors=anchors_of(tag, labels),
                columns=tag.columns,
                from_neighbours=bool(tag.flags & LAGGED),
                updates=state.updates,
                **facts,
            )
        )
        return 1 << (len(state.trace.evaluations) - 1)

    def compare(self, site: int, name: str, truth: Any, predictions: Any, **facts: Any) -> Tag:
        """Record a known pair of labels and predictions, and return the tag of their score."""
        store = self.state.store
        truth_tag, tag = store.of(truth) or EMPTY, store.of(predictions) or EMPTY
        if truth_tag.flags & PREDICTED and not tag.flags & PREDICTED:
            truth, predictions, truth_tag, tag = predictions, truth, tag, truth_tag
        labels = self.finder.resolve(truth, truth_tag, tag.columns)
        score = self.record(site, name, labels, predictions, tag, **facts)
        result = merge((), [truth_tag, tag])
        return result.but(scores=score, steps=result.steps | 1 << site)

    def meeting(self, op: Op, inputs: list[Tagged]) -> int:
        """The bit of a new evaluation, if labels meet predictions in this operation."""
        if op.name in _HOLDERS or (len(inputs) < 2 and op.name not in _DIFFERENCES):
            return 0
        vectors = [(v, t) for v, t in inputs if shape(v) and kind(v) != "frame" and not t.scores]
        if op.name in _DIFFERENCES and len(op.operands) == 2:
            vectors += self._unseen_predictions(op, vectors)
        for one, other in permutations(vectors, 2):
            (predictions, tag), (truth, truth_tag) = one, other
            if truth is predictions or truth_tag.flags & PREDICTED or not _shapes_agree(other, one):
                continue
            find = self._labels_for_a_model if tag.flags & PREDICTED else self._labels_for_arithmetic
            if (labels := find(op, other, one)) is not None:
                if length(predictions) != len(labels.values):
                    predictions = plain(predictions).T
                return self.record(op.site, op.name, labels, predictions, tag)
        return 0

    def may_be_errors(self, op: Op, inputs: list[Tagged]) -> bool:
        """Remember a difference of two columns. A rule or a naive forecast has no fit to be known by."""
        if op.name not in _DIFFERENCES or len(inputs) != 2 or self.has_seen_a_model:
            return False
        size = inputs[0][1].size
        if size < 2 or any(shape(value) != (size,) or tag.size != size for value, tag in inputs):
            return False
        self._differences[op.site] = (op.name, inputs)
        return True

    @property
    def has_seen_a_model(self) -> bool:
        evaluations = self.state.trace.evaluations
        return bool(self.finder.targets) or any(not last.presumed for last in evaluations[-1:])

    def presumed(self, op: Op, inputs: list[Tagged]) -> int:
        """The bit of a new evaluation, if this sums up such a difference once its signs are gone."""
        losses, tag = inputs[0]
        if not self._differences or tag.size < 2 or tag.scores or not is_scalar(op.result):
            return 0
        sites = [site for site in self._differences if tag.steps >> site & 1]
        if not sites or self.has_seen_a_model or (plain(losses) < 0).any():
            return 0
        name, pair = self._differences[sites[-1]]
        ranks = [self._likeness_to_labels(*operand) for operand in pair]
        if ranks[0] == ranks[1] or not max(ranks)[0]:
            return 0
        truth, (predictions, predicted) = pair if ranks[0] > ranks[1] else pair[::-1]
        return self.record(
            sites[-1], name, self.finder.resolve(*truth), predictions, predicted, presumed=True
        )

    def _likeness_to_labels(self, value: Any, tag: Tag) -> tuple[int, int]:
        """Labels are closer to a loaded column than predictions are. Of two parts of one, they are later."""
        labels = self.finder.resolve(value, tag)
        return (_likeness_to_column(labels), int(labels.rows.max())) if labels.exact else (0, 0)

    def _unseen_predictions(self, op: Op, vectors: list[Tagged]) -> list[Tagged]:
        """What is compared with labels, and is not data about the same rows, was predicted out of sight."""
        for truth, truth_tag in vectors:
            other = op.operands[truth is op.operands[0]]
            tag = self.state.store.of(other)
            if tag is not None and (kind(other) != "list" or np.array_equal(tag.rows, truth_tag.rows)):  # type: ignore[arg-type]
                continue
            if shape(other) == (truth_tag.size,) and not truth_tag.learned and _could_predict(other, truth):
                return [(other, Tag(flags=PIECED))]
        return []

    def _labels_for_a_model(self, op: Op, truth: Tagged, predicted: Tagged) -> Labels | None:
        """Whatever a model's predictions meet is their labels, if it comes from the target."""
        labels = self.finder.resolve(*truth, predicted[1].columns)
        if labels.columns:
            return labels if self.finder.is_target(labels) else None
        from_target = (truth[1].columns | truth[1].learned) & self.finder.targets
        return labels if from_target and op.name in _DIFFERENCES else None

    def _labels_for_arithmetic(self, op: Op, truth: Tagged, predicted: Tagged) -> Labels | None:
        """Without a model object, predictions are known by having learned from the column that they meet."""
        predictions, tag = predicted
        if not (tag.flags & PIECED or tag.learned) or _is_part_of_learning(op, truth, predicted):
            return None
        labels = self.finder.resolve(*truth, tag.columns)
        if not labels.exact or not self.finder.is_target(labels):
            return None
        is_compared = op.name in _DIFFERENCES
        if not (tag.learned & self.finder.bits(labels) or (tag.flags & PIECED and is_compared)):
            return None
        if _is_wide(predictions, truth[1].size) or not self.finder.recodes(predictions, tag, labels):
            return labels
        # A recoding of the labels is no prediction, unless it is tested for equality with them.
        is_tested = is_compared and op.name != "sub" and not tag.columns & ~MATRIX
        return labels if is_tested and not truth[1].learned else None


def _likeness_to_column(labels: Labels) -> int:
    if not labels.exact:
        return 0
    own = labels.rows >> TABLE_SHIFT == labels.columns[-1].table
    return agreement(labels.columns[-1].values[labels.rows[own] & POSITION], labels.values[own])


def _is_wide(value: Any, size: int | None) -> bool:
    """Whether there are several numbers for each row, as in one-hot labels."""
    return int(np.prod(shape(value))) != size


def _shapes_agree(truth: Tagged, predicted: Tagged) -> bool:
    size, form = truth[1].size or length(truth[0]), shape(predicted[0])
    return size in (form[0], form[-1]) and (not _is_wide(truth[0], size) or shape(truth[0]) == form)


def _is_part_of_learning(op: Op, one: Tagged, other: Tagged) -> bool:
    """Labels also meet other arrays while a hand-written model learns, or while data is simulated."""
    (truth, truth_tag), (predictions, tag) = one, other
    if truth_tag.size <= 1 or op.name in ("dot", "matmul"):
        return True
    if truth_tag.flags & FRESH and op.name in ("add", "iadd", "mul"):
        return True  # signal plus noise
    if truth is op.receiver and op.form == "item" and not tag.flags & ORDER:
        return True  # labels sorted into the branches of a tree
    if _is_wide(truth, truth_tag.size):
        return not np.isin(plain(truth), (0, 1)).all()
    return _is_wide(predictions, truth_tag.size)


def anchors_of(features: Tag, labels: Labels | None) -> Rows | None:
    """The row that each sample belongs to. Where no shift or window tells, that is the row of its label."""
    fitting = labels is None or features.size == len(labels.rows)
    own = features.anchors if fitting and len(known(features.anchors)) else None
    if labels is None or not labels.columns or (own is not None and features.is_shifted):
        return own
    rows = labels.rows if labels.home is None else labels.home
    if own is None:
        return rows
    if own.max() >> TABLE_SHIFT != rows.max() >> TABLE_SHIFT:
        return own
    return np.maximum(own, rows) if features.flags & SPANS else rows


def _could_predict(predictions: Any, truth: Any) -> bool:
    predictions, classes = plain(predictions), np.unique(plain(truth))
    if predictions.dtype.kind != classes.dtype.kind:
        return False
    fractional = classes.dtype.kind == "f" and bool((predictions % 1).any())
    return fractional or bool(np.isin(predictions, classes).all())


@dataclass
class _Side:
    """What has stood on one side of an operator, turn after turn."""

    values: list[Any] = field(default_factory=list)
    tags: list[Tag] = field(default_factory=list)
    varies: bool = False

    def add(self, value: Any, tag: Tag) -> None:
        self.values.append(value)
        self.tags.append(tag)
        self.varies = self.varies or bool(value != self.values[0])

    def tag(self) -> Tag:
        return stack(self.tags, [1] * len(self.tags))


@dataclass(eq=False)
class _Comparison:
    """The labels and predictions that one run of a loop has set side by side so far."""

    site: int
    name: str
    sides: tuple[_Side, _Side] = field(default_factory=lambda: (_Side(), _Side()))
    truth: int | None = None
    """The side of the labels, once that is known."""
    number: int = 0
    """That of its evaluation."""


@dataclass
class _Loop:
    """What one run of a loop has compared."""

    by_site: dict[int, _Comparison] = field(default_factory=dict)
    by_model: dict[int, _Comparison] = field(default_factory=dict)
    """Where labels and predictions never meet in one operator, but are each looked at in the same turn."""
    turn: int = -1
    label: Tagged | None = None
    predictions: dict[int, Tagged | None] = field(default_factory=dict)
    """Those of this turn by their models, and None once they have been paired with its label."""


class Rowwise:
    """Evaluations that a loop makes one row at a time, as in `if predicted[i] == actual[i]`."""

    def __init__(self, scores: Scores) -> None:
        self.scores, self.state = scores, scores.state
        self._open: dict[int, _Loop] = defaultdict(_Loop)
        self._without_labels: set[int] = set()

    def meeting(self, op: Op) -> int:
        """The bit of the evaluation that this comparison of one label with one prediction belongs to."""
        if op.name not in ("eq", "ne", "sub") or len(op.operands) != 2 or not self.state.loops:
            return 0
        if not all(map(_is_cell, op.operands)):
            return 0
        cells = self._cells(op, op.operands)
        tags = [tag for _, tag in cells]
        is_modelled = any(tag.flags & PREDICTED for tag in tags)
        if not is_modelled and (op.site in self._without_labels or self.scores.has_seen_a_model):
            return 0
        loop, truth = self._open[id(self.state.loops[-1])], _beside_a_model(tags) if is_modelled else None
        if is_modelled and truth is None:
            return 0
        if truth is not None and (counted := loop.by_model.get(tags[1 - truth].models)) is not None:
            return 0 if counted.truth is None else 1 << counted.number
        comparison = loop.by_site.setdefault(op.site, _Comparison(op.site, op.name))
        for side, cell in zip(comparison.sides, cells, strict=True):
            side.add(*cell)
        if comparison.truth is None:
            self._begin(comparison, truth if is_modelled else self._by_values(comparison))
        return 0 if comparison.truth is None else 1 << comparison.number

    def note_cases(self, op: Op) -> None:
        """Follow a confusion matrix that is counted by hand.

        That is `if predicted[i] == 1 and actual[i] == 1`, or `counts[actual[i], predicted[i]] += 1`.
        """
        if op.name not in ("eq", "ne", "item") or not self.state.loops or not self.scores.finder.targets:
            return
        loop, turn = self._open[id(self.state.loops[-1])], self.state.loops[-1][0]
        # A row of data, or the name of a class, is only looked up.
        if loop.by_site or kind(op.result) == "text" or (self.state.store.of(op.receiver) or EMPTY).size > 1:
            return
        if loop.turn != turn:
            loop.turn, loop.label, loop.predictions = turn, None, {}
        self._note_cells(op, loop)
        self._pair_cells(loop)

    def _note_cells(self, op: Op, loop: _Loop) -> None:
        """Keep the label and the predictions that this operation looks at."""
        values = op.args[0] if op.form == "item" and type(op.args[0]) is tuple else op.args
        cells = [(value, tag) for value, tag in self._cells(op, values) if tag.size == 1 and _is_cell(value)]
        for value, tag in cells:
            if tag.flags & PREDICTED and not tag.scores:
                loop.predictions.setdefault(tag.models, (value, tag))
                if op.form == "item" or len(cells) == 1:
                    loop.by_model.setdefault(tag.models, _Comparison(op.site, "eq"))
            elif tag.columns & self.scores.finder.targets and not tag.scores:
                loop.label = value, tag

    def _pair_cells(self, loop: _Loop) -> None:
        """Once a turn has seen its label, each of its predictions is set beside that."""
        for models, prediction in loop.predictions.items():
            if loop.label and prediction and (comparison := loop.by_model.get(models)):
                loop.predictions[models] = None
                comparison.sides[0].add(*loop.label)
                comparison.sides[1].add(*prediction)
                if comparison.truth is None:
                    self._begin(comparison, 0)

    def close(self, counter: Any) -> None:
        """Put all the rows of a finished loop in the place that its first rows have held."""
        loop, evaluations = self._open.pop(id(counter), None) or _Loop(), self.state.trace.evaluations
        for comparison in [*loop.by_site.values(), *loop.by_model.values()]:
            if comparison.truth is None:
                continue
            if evaluations[comparison.number].presumed:
                comparison.truth = self._likelier_labels(comparison)
            self._record(comparison)
            own = evaluations[comparison.number] = evaluations.pop()
            # What was looked at beside the predictions may have been a feature.
            if comparison in loop.by_model.values() and not self.scores.finder.is_target(own.labels):
                own.presumed = True

    def _cells(self, op: Op, values: Any) -> list[Tagged]:
        tags = op.sides or [self.state.store.own(value) or EMPTY for value in values]
        return list(zip(values, tags, strict=True))

    def _begin(self, comparison: _Comparison, truth: int | None) -> None:
        """Once the labels are known, whatever the loop counts is a score."""
        if truth is not None:
            comparison.truth, comparison.number = truth, len(self.state.trace.evaluations)
            self._record(comparison)
            self.state.loops[-1][1] |= 1 << comparison.number

    def _by_values(self, comparison: _Comparison) -> int | None:
        """With a hand-written model, the side that walks along a loaded column while the other varies too."""
        if len(comparison.sides[0].values) < _FEWEST_PAIRS or not all(s.varies for s in comparison.sides):
            return None
        ranks = [self._likeness(side) for side in comparison.sides]
        if not any(ranks):
            self._without_labels.add(comparison.site)
        return ranks.index(max(ranks)) if any(ranks) else None

    def _likelier_labels(self, comparison: _Comparison) -> int | None:
        """Predictions can follow from a loaded column too, as from the one feature that decides them."""
        one, other = map(self._likeness, comparison.sides)
        if one != other:
            return int(other > one)
        return comparison.truth if comparison.sides[0].values == comparison.sides[1].values else None

    def _likeness(self, side: _Side) -> int:
        labels = self.scores.finder.resolve(side.values, side.tag())
        return _likeness_to_column(labels) if len(known(labels.rows)) == len(labels.rows) else 0

    def _record(self, comparison: _Comparison) -> None:
        """If it is not known which side holds the labels, their rows count as lost."""
        truth, predictions = comparison.sides[:: -1 if comparison.truth else 1]
        labels = self.scores.finder.resolve(truth.values, None if comparison.truth is None else truth.tag())
        tag = predictions.tag()
        presumed = not tag.flags & PREDICTED
        if presumed:  # its own tags may be those of equal numbers
            tag = Tag(labels.rows, steps=tag.steps)
        self.scores.record(
            comparison.site, comparison.name, labels, predictions.values, tag, presumed=presumed
        )


def _is_cell(value: Any) -> bool:
    return is_scalar(value) or kind(value) == "text"


def _beside_a_model(tags: list[Tag]) -> int | None:
    """The side of the label, if the other is a model's prediction for one row."""
    plain = [at for at, tag in enumerate(tags) if not tag.flags & PREDICTED]
    return plain[0] if plain and all(tag.size == 1 and not tag.scores for tag in tags) else None
