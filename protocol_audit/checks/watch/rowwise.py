"""Evaluations that a loop makes one row at a time, as in `if predicted[i] == actual[i]`."""

from dataclasses import dataclass, field
from typing import Any

from protocol_audit.checks.records import Labels, known
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.scores import Scores
from protocol_audit.checks.watch.tags import EMPTY, PREDICTED, Tag, stack
from protocol_audit.checks.watch.values import is_scalar, kind

# Fewer values agree with some column by chance.
_FEWEST_PAIRS = 8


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


@dataclass
class _Comparison:
    """One operator in one run of a loop."""

    name: str
    sides: tuple[_Side, _Side] = field(default_factory=lambda: (_Side(), _Side()))
    truth: int | None = None
    """The side of the labels, once that is known."""
    number: int = 0
    """That of its evaluation."""


class Rowwise:
    def __init__(self, scores: Scores) -> None:
        self.scores, self.state = scores, scores.state
        self._open: dict[int, dict[int, _Comparison]] = {}
        self._without_labels: set[int] = set()

    def meeting(self, op: Op) -> int:
        """The bit of the evaluation that this comparison of one label with one prediction belongs to."""
        if op.name not in ("eq", "ne", "sub") or len(op.operands) != 2 or not self.state.loops:
            return 0
        if not all(is_scalar(value) or kind(value) == "text" for value in op.operands):
            return 0
        tags = [self.state.store.own(value) or EMPTY for value in op.operands]
        tags[0] = op.left or tags[0]
        is_modelled = any(tag.flags & PREDICTED for tag in tags)
        if not is_modelled and (op.site in self._without_labels or self.scores.has_seen_a_model):
            return 0
        loop = self.state.loops[-1]
        comparison = self._open.setdefault(id(loop), {}).setdefault(op.site, _Comparison(op.name))
        for side, value, tag in zip(comparison.sides, op.operands, tags, strict=True):
            side.add(value, tag)
        if comparison.truth is None:
            comparison.truth = _beside_a_model(tags) if is_modelled else self._by_values(op.site, comparison)
            if comparison.truth is None:
                return 0
            comparison.number = len(self.state.trace.evaluations)
            self._record(op.site, comparison)
        loop[1] |= 1 << comparison.number
        return 1 << comparison.number

    def close(self, loop: Any) -> None:
        """Put all the rows of a finished loop in the place that its first rows have held."""
        evaluations = self.state.trace.evaluations
        for site, comparison in self._open.pop(id(loop), {}).items():
            if comparison.truth is not None:
                self._record(site, comparison)
                evaluations[comparison.number] = evaluations.pop()

    def _by_values(self, site: int, comparison: _Comparison) -> int | None:
        """With a hand-written model, the side that walks along a loaded column while the other varies too."""
        if len(comparison.sides[0].values) < _FEWEST_PAIRS or not all(s.varies for s in comparison.sides):
            return None
        for at, side in enumerate(comparison.sides):
            labels = self._labels(side)
            if labels.exact and len(known(labels.rows)) == len(labels.rows):
                return at
        self._without_labels.add(site)
        return None

    def _labels(self, side: _Side) -> Labels:
        return self.scores.finder.resolve(side.values, side.tag())

    def _record(self, site: int, comparison: _Comparison) -> None:
        assert comparison.truth is not None
        truth, predictions = comparison.sides[comparison.truth], comparison.sides[1 - comparison.truth]
        labels, tag = self._labels(truth), predictions.tag()
        presumed = not tag.flags & PREDICTED
        if presumed:  # its own tags may be those of equal numbers
            tag = Tag(labels.rows, steps=tag.steps)
        self.scores.record(site, comparison.name, labels, predictions.values, tag, presumed=presumed)


def _beside_a_model(tags: list[Tag]) -> int | None:
    """The side of the label, if the other is a model's prediction for one row."""
    plain = [at for at, tag in enumerate(tags) if not tag.flags & PREDICTED]
    return plain[0] if plain and all(tag.size == 1 and not tag.scores for tag in tags) else None
