"""Notices where labels meet predictions."""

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
)
from protocol_audit.checks.watch.values import is_scalar, kind, length, plain, shape

_DIFFERENCES = {"eq", "ne", "sub", "equal", "not_equal", "subtract", "zip"}
# These only put columns side by side.
_HOLDERS = {
    *("DataFrame", "assign", "column_stack", "hstack", "vstack", "stack", "concat", "concatenate", "join"),
    *("merge", "array", "dict", "list", "tuple", "insert", "fillna", "where", "TensorDataset", "print"),
}


class Scores:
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
        if not labels.exact:
            return 0, 0
        cells = labels.columns[-1].values
        own = labels.rows >> TABLE_SHIFT == labels.columns[-1].table
        return agreement(cells[labels.rows[own] & POSITION], labels.values[own]), int(labels.rows.max())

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
