"""Notices where labels meet predictions, and keeps track of the numbers that come of it."""

from collections import defaultdict
from typing import Any

import numpy as np

from protocol_audit.leakage.records import Choice, Evaluation, Labels, known
from protocol_audit.leakage.watch.labels import LabelFinder
from protocol_audit.leakage.watch.state import Op, State
from protocol_audit.leakage.watch.store import Tagged
from protocol_audit.leakage.watch.tags import (
    CURVE,
    EMPTY,
    LAGGED,
    LOOSE,
    ORDER,
    PIECED,
    PRECISION_RECALL,
    PREDICTED,
    TIED,
    TRADE_OFF,
    Tag,
    merge,
)
from protocol_audit.leakage.watch.values import floats_in, is_scalar, kind, length, plain, shape

BEST = {"max", "min", "amax", "amin", "nanmax", "nanmin"}
POSITIONS = {"argmax", "argmin", "nanargmax", "nanargmin", "idxmax", "idxmin", "argsort", "index"}
_SUBSETS = {"item", "head", "tail", "nlargest", "nsmallest", "query", "first", "last", "get", "pop", "loop"}
_CHOICES = (
    BEST | POSITIONS | {"sort", "sorted", "sort_values", "nlargest", "nsmallest", "lt", "le", "gt", "ge"}
)
_DIFFERENCES = {"eq", "ne", "sub", "equal", "not_equal", "subtract", "zip"}
# These only put columns side by side.
_HOLDERS = {
    *("DataFrame", "assign", "column_stack", "hstack", "vstack", "stack", "concat", "concatenate", "join"),
    *("merge", "array", "dict", "list", "tuple", "insert", "fillna", "where", "TensorDataset", "print"),
}


class Scores:
    def __init__(self, state: State, finder: LabelFinder) -> None:
        self.state, self.finder = state, finder
        self._numbers: dict[float, set[int]] = defaultdict(set)

    def record(self, site: int, name: str, labels: Labels, predictions: Any, tag: Tag, **facts: Any) -> int:
        """Add an evaluation to the trace and return its bit."""
        state = self.state
        values = None if predictions is None else plain(predictions)
        aligned = tag.size == len(labels.values)
        target = self.finder.bits(labels)
        named = target & ~self.finder.sources.bit("matrix")
        windows = bool(tag.flags & LAGGED) and not len(known(tag.rows))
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
        for predictions, tag in vectors:
            if not (tag.flags & (PREDICTED | PIECED) or tag.learned):
                continue
            for truth, truth_tag in vectors:
                if truth is predictions or truth_tag.flags & PREDICTED:
                    continue
                labels = self._labels(op, (truth, truth_tag), (predictions, tag))
                if labels is not None:
                    if length(predictions) != len(labels.values):
                        predictions = plain(predictions).T
                    return self.record(op.site, op.name, labels, predictions, tag)
        return 0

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

    def _labels(self, op: Op, one: Tagged, other: Tagged) -> Labels | None:
        (truth, truth_tag), (predictions, tag) = one, other
        size, form = truth_tag.size or length(truth), shape(predictions)
        wide = [int(np.prod(dimensions)) != size for dimensions in (shape(truth), form)]
        modelled = bool(tag.flags & PREDICTED)
        if size not in (form[0], form[-1]) or (wide[0] and shape(truth) != form):
            return None
        if not modelled and (
            op.name in ("dot", "matmul") or (wide[0] and not np.isin(plain(truth), (0, 1)).all())
        ):
            return None
        if not modelled and (size == 1 or (wide[1] and not wide[0]) or truth_tag.rows is None):
            return None
        if not modelled and truth is op.receiver and op.form == "item" and not tag.flags & ORDER:
            return None  # labels sorted into the branches of a hand-written tree, for one
        labels = self.finder.resolve(truth, truth_tag, tag.columns)
        if not labels.columns:
            from_target = (truth_tag.columns | truth_tag.learned) & self.finder.targets
            return labels if modelled and from_target and op.name in _DIFFERENCES else None
        if not self.finder.is_target(labels):
            return None
        if modelled:
            return labels
        pieced = tag.flags & PIECED and op.name in _DIFFERENCES
        if not labels.exact or not (tag.learned & self.finder.bits(labels) or pieced):
            return None
        # A recoding of the labels is no prediction, unless it is compared with them as one.
        if not wide[1] and self.finder.recodes(predictions, tag, labels):
            compared = op.name in _DIFFERENCES and not tag.columns & ~self.finder.sources.bit("matrix")
            return labels if compared and op.name != "sub" and not truth_tag.learned else None
        return labels

    def note_choice(self, op: Op, inputs: list[Tagged]) -> None:
        if op.name in _CHOICES:
            scores = merge((), [tag for _, tag in inputs if tag.size <= 1]).scores
            if scores and len(self.state.trace.choices) < 20_000:
                self.state.trace.choices.append(Choice(op.site, self.state.now(), scores))

    def remember(self, value: Any, scores: int) -> None:
        self._numbers[float(value)].add(scores)

    def recall(self, value: float) -> Tag | None:
        """The tag of a score that went through a library and came back, such as Optuna's best value."""
        masks = self._numbers.get(value) or self._numbers.get(-value)
        return _one_of(EMPTY, masks) if masks else None

    def refine(self, op: Op, result: Any, tag: Tag, inputs: list[Tagged]) -> Tag:
        """Narrow the scores of a value that was taken out of several."""
        if op.name in POSITIONS or (kind(result) in ("text", "number") and _is_key(op, result)):
            return tag.but(scores=0, picked_at=None)
        if op.form == "operator" and sum(bool(t.flags & CURVE) for _, t in inputs) > 1:
            tag = tag.but(flags=tag.flags | TRADE_OFF)
        if op.name not in BEST and op.name not in _SUBSETS:
            return tag
        by_score = op.form == "item" and any(t.learned and is_scalar(v) for v, t in inputs[1:])
        if tag.flags & CURVE:
            best = op.name in BEST and tag.flags & TRADE_OFF and tag.flags & PRECISION_RECALL
            return tag.but(picked_at=op.site) if best or by_score else tag
        if any(t.size > 1 for _, t in inputs):
            return tag
        narrowed = self.narrow(result, tag)
        if narrowed is None:
            narrowed = tag.but(flags=tag.flags | LOOSE) if tag.scores.bit_count() > 1 else tag
        return narrowed.but(picked_at=op.site) if op.name in BEST or by_score else narrowed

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
        if not 0 < digits <= 6:
            return set()
        return {
            mask
            for value, masks in self._numbers.items()
            if abs(number) in (abs(round(value, digits)), abs(round(100 * value, digits)))
            for mask in masks
            if not mask & ~within
        }


def _could_predict(predictions: Any, truth: Any) -> bool:
    predictions, classes = plain(predictions), np.unique(plain(truth))
    if predictions.dtype.kind != classes.dtype.kind:
        return False
    fractional = classes.dtype.kind == "f" and bool((predictions % 1).any())
    return fractional or bool(np.isin(predictions, classes).all())


def _one_of(tag: Tag, masks: set[int]) -> Tag:
    scores = 0
    for mask in masks:
        scores |= mask
    return tag.but(scores=scores, flags=tag.flags & ~LOOSE | (TIED if len(masks) > 1 else 0))


def _is_key(op: Op, result: Any) -> bool:
    """Whether a choice returned the name or setting of the winner rather than its score."""
    chooses = op.name in BEST or op.name in _SUBSETS or op.form == "attribute"
    from_text = kind(op.receiver) == "text"
    return chooses and not from_text and (kind(result) == "text" or "key" in op.kwargs)
