"""Evaluations that a loop makes one row at a time, as in `if predicted[i] == actual[i]`."""

from dataclasses import dataclass, field
from typing import Any

from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.scores import Scores
from protocol_audit.checks.watch.store import Tagged
from protocol_audit.checks.watch.tags import PIECED, PREDICTED, stack
from protocol_audit.checks.watch.values import shape


@dataclass
class _Open:
    number: int
    name: str
    pairs: list[tuple[Tagged, Tagged]] = field(default_factory=list)


class Rowwise:
    def __init__(self, scores: Scores) -> None:
        self.scores, self.state = scores, scores.state
        self._open: dict[int, dict[int, _Open]] = {}

    def meeting(self, op: Op, inputs: list[Tagged]) -> int:
        """The bit of the evaluation that this comparison of one label with one prediction belongs to."""
        if op.name not in ("eq", "ne", "sub") or len(inputs) != 2 or not self.state.loops:
            return 0
        if any(tag.size != 1 or tag.scores or shape(value) for value, tag in inputs):
            return 0
        truth, prediction = sorted(inputs, key=lambda entry: entry[1].flags & (PREDICTED | PIECED))
        if truth[1].flags & PREDICTED or not prediction[1].flags & PREDICTED:
            return 0
        loop = self.state.loops[-1]
        sites = self._open.setdefault(id(loop), {})
        if op.site not in sites:
            sites[op.site] = _Open(len(self.state.trace.evaluations), op.name)
            self._record(op.site, op.name, [(truth, prediction)])
        sites[op.site].pairs.append((truth, prediction))
        loop[1] |= 1 << sites[op.site].number
        return 1 << sites[op.site].number

    def close(self, loop: Any) -> None:
        """Put all the rows of a finished loop in the place that its first row has held."""
        evaluations = self.state.trace.evaluations
        for site, entry in self._open.pop(id(loop), {}).items():
            self._record(site, entry.name, entry.pairs)
            evaluations[entry.number] = evaluations.pop()

    def _record(self, site: int, name: str, pairs: list[tuple[Tagged, Tagged]]) -> None:
        truth, predictions = ([pair[side][0] for pair in pairs] for side in (0, 1))
        truth_tag, tag = (stack([pair[side][1] for pair in pairs], [1] * len(pairs)) for side in (0, 1))
        labels = self.scores.finder.resolve(truth, truth_tag, tag.columns)
        self.scores.record(site, name, labels, predictions, tag)
