"""Gives the result of each operation its tag."""

from typing import Any

from protocol_audit.checks.records import Fit
from protocol_audit.checks.watch import frames
from protocol_audit.checks.watch.adapter import for_value
from protocol_audit.checks.watch.evaluations import Rowwise, Scores
from protocol_audit.checks.watch.labels import LabelFinder
from protocol_audit.checks.watch.numbers import BEST, Numbers
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.outputs import claims_in
from protocol_audit.checks.watch.replay import Replay
from protocol_audit.checks.watch.selection import Selection
from protocol_audit.checks.watch.shapes import combine, stacked
from protocol_audit.checks.watch.sources import Sources
from protocol_audit.checks.watch.state import State
from protocol_audit.checks.watch.store import Tagged, identity, is_shared
from protocol_audit.checks.watch.tags import (
    EMPTY,
    PREDICTED,
    Tag,
    copied,
    has_repeats,
    influence,
    merge,
    single,
    stack,
)
from protocol_audit.checks.watch.values import CONTAINERS, TABULAR, is_scalar, kind

_METADATA = {
    *("shape", "size", "ndim", "dtype", "dtypes", "name", "names", "empty", "device", "keys", "items"),
    *("classes_", "feature_names_in_", "n_features_in_", "zeros_like", "empty_like", "ones_like", "numel"),
}
# Sums can cancel exactly, as when a fold's total is taken from the grand total, so they are never scaled.
_ADDITIVE = {"sum", "mean", "count", "agg", "aggregate", "dot", "bincount", "cumsum", "value_counts"}
_SCORING = {"score", "mean", "truediv", "item", "float"}
_STATISTICS = {"mean", "std", "var", "median", "nanmean", "nanstd", "nanmedian", "min", "max", "ptp", "svd"}
# Each fit takes a bit in every later tag, so statistics in long loops are no longer recorded.
_MOST_FITS = 5000
# A number with this many characters does not equal an earlier score by chance.
_TELLING_DIGITS = 13
_STACKING = {"concat", "concatenate", "vstack", "hstack", "cat", "append", "add", "iadd"}


class Count(int):
    """A small integer with an identity of its own, so that it can carry a score."""

    __slots__ = ()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return int, (int(self),)


class Flow:
    def __init__(self, state: State) -> None:
        self.state, self.store = state, state.store
        self.sources = Sources(state)
        self.finder = LabelFinder(self.sources, state.plan.target)
        self.replay = Replay(state)
        self.scores = Scores(state, self.finder)
        self.numbers = Numbers(state)
        self.rowwise = Rowwise(self.scores)
        self.selection = Selection(state, self.replay)

    def follow(self, op: Op, in_place: bool = False) -> None:
        """Tag `op.result`, which a probe may also replace."""
        if op.name in _METADATA and kind(op.result) != "series":
            return
        self.rowwise.note_cases(op)
        has_identity = not is_shared(op.result) and kind(op.result) != "text"
        is_tagged = has_identity and self.store.own(op.result) is not None
        if is_tagged and not in_place and op.name != "best_estimator_":
            self._passed_on(op)
            return
        inputs = self._inputs(op)
        if not has_identity:
            self.store.recent.pop(identity(op.result), None)
        if inputs:
            self._from_inputs(op, inputs)
        else:
            self._from_nothing(op)

    def _from_inputs(self, op: Op, inputs: list[Tagged]) -> None:
        self.numbers.note_choice(op, inputs)
        if op.result is None:
            return
        self.state.note_conditions(tag for _, tag in inputs)
        score = self.scores.meeting(op, inputs) or self.rowwise.meeting(op)
        score = score or self.scores.presumed(op, inputs)
        if not score and (self.sources.simulate(op, inputs) or self.selection.cut(op, inputs)):
            return
        tag = self._exact_tag(op, inputs, pin=not score)
        if score or self.scores.may_be_errors(op, inputs):
            tag = tag or combine(op, op.result, inputs)
            tag = tag.but(scores=score or tag.scores, steps=tag.steps | 1 << op.site)
        op.result = self.attach(op, op.result, tag, inputs)
        if op.name in ("DataFrame", "assign", "rename", "with_columns"):
            self.sources.note_declared(op.result)

    def _inputs(self, op: Op) -> list[Tagged]:
        if op.form in ("item", "attribute") and kind(op.receiver) not in TABULAR:
            # An item of a container owes nothing to its neighbours.
            tag = self.store.of(op.receiver) if kind(op.receiver) == "list" else self.store.own(op.receiver)
            return ([(op.receiver, tag)] if tag else []) + self.store.leaves(op.args)
        return self.store.leaves(op.operands)

    def _passed_on(self, op: Op) -> None:
        """The result is a value that has its tag already, such as an item of a list."""
        self.state.note_conditions([self.store.own(op.result) or EMPTY])
        if op.name in BEST:
            self.numbers.note_choice(op, self._inputs(op))

    def _from_nothing(self, op: Op) -> None:
        if isinstance(op.result, float):
            if len(repr(op.result)) >= _TELLING_DIGITS and (tag := self.numbers.recall(op.result)):
                op.result = type(op.result)(op.result * 1.0)
                self.store.put(op.result, tag)
        elif op.form == "call" or kind(op.receiver) not in CONTAINERS:
            self.sources.discover(op)

    def _exact_tag(self, op: Op, inputs: list[Tagged], pin: bool) -> Tag | None:
        """The tag of the result, where a rule says exactly which rows and columns it has."""
        value, tag = inputs[0]
        if value is op.receiver and op.form == "item":
            return self._of_item(op, inputs, pin)
        if value is op.receiver and op.form == "attribute":
            if op.name in ("columns", "index") and kind(value) in frames.INDEXED:
                return tag.but(rows=None, columns=0, scores=0, models=0, flags=0, parts=None, fields=None)
            if tag.fields and kind(op.result) in frames.INDEXED and op.name != "T":
                return frames.fit_columns(tag, op.result)
        if op.name == "pop" and tag.fields:
            self.store.put(value, frames.fit_columns(tag, value))
            return frames.fit_columns(tag, op.result)
        found: Tag | None = for_value(op.result).follow(self, op, inputs) or self._of_stack(op)
        if found is not None and op.name in _STACKING and has_repeats(found.rows):
            return copied(found, op.site)
        return found

    def _of_item(self, op: Op, inputs: list[Tagged], pin: bool) -> Tag | None:
        (_, tag), *keys = inputs
        if tag.size > 1:
            return self.selection.subscript(op, tag, keys, pin)
        if tag.fields and (kind(op.result) in frames.INDEXED or frames.is_view(op.result)):
            return frames.fit_columns(tag, op.result, op.args[0])
        if tag.size == 1:
            return single(tag, 0)
        return combine(op, op.result, inputs[:1], [key.but(scores=0) for _, key in keys])

    def _of_stack(self, op: Op) -> Tag | None:
        if (pieces := stacked(op, self.store)) is None:
            return None
        tags, sizes = pieces
        return stack([self.selection.as_piece(op.site, tag) for tag in tags], sizes)

    def attach(self, op: Op, result: Any, tag: Tag | None, inputs: list[Tagged]) -> Any:
        """Put a tag on a result, or on each of its members, and return what the script should get."""
        if tag is None:
            tag = frames.with_columns(combine(op, result, inputs), result, inputs)
        if kind(result) in CONTAINERS and tag.rows is None:
            return self._attach_members(op, result, tag, inputs)
        if tag.scores and tag.size <= 1:
            tag = self.numbers.refine(op, result, tag, inputs)
            self.numbers.note_summary(op, result, tag, inputs)
        if kind(result) == "text":
            return self._attach_to_text(result, tag, inputs)
        if tag.rows is None and tag.transposed is None and kind(result) in (*TABULAR, "number"):
            result, tag = self._across_rows(op, result, tag, inputs)
        else:
            tag = self._with_step(op, result, tag)
        result = self._as_own_object(op, result, tag)
        if _is_part_of_a_model(op, result):
            tag = tag.but(fit=inputs[0][1].fit)
        self.store.put(result, tag)
        return result

    def _attach_to_text(self, text: str, tag: Tag, inputs: list[Tagged]) -> str:
        claims = claims_in(inputs) if tag.scores else ()
        if claims:
            text = text[:1] + text[1:]  # a new object, which can carry them
        self.store.put(text, tag.but(claims=claims))
        return text

    def _with_step(self, op: Op, result: Any, tag: Tag) -> Tag:
        """Log the operations that make features row by row, since one of them may be to blame."""
        if op.name in ("column_stack", "hstack") and not (tag.models or tag.scores):
            self.state.log_step(op.site, "column", result)
        elif op.name == "transform":
            self.state.log_step(op.site, "statistic", result)
        else:
            return tag
        return influence(tag, [Tag(steps=1 << op.site)])

    def _as_own_object(self, op: Op, result: Any, tag: Tag) -> Any:
        """Give a number an identity that can carry its tag, and remember it if it is a new score."""
        if op.form != "operator":
            result = _distinct(result)
        if tag.scores and type(result) is int:
            result = Count(result)
        computed = op.form != "item" and tag.picked_at != op.site
        if tag.scores and computed and tag.size <= 1 and is_scalar(result):
            self.numbers.remember(result.item() if kind(result) == "array" else result, tag.scores)
        return result

    def _across_rows(self, op: Op, result: Any, tag: Tag, inputs: list[Tagged]) -> tuple[Any, Tag]:
        """A summary of rows is a step that may be to blame, and a probe may exaggerate it."""
        if any(other.size > 1 for _, other in inputs) and op.name not in ("T", "columns", "index"):
            self.state.log_step(op.site, "statistic", result)
            tag = tag.but(
                steps=tag.steps | 1 << op.site, fits=tag.fits | self._as_preparation(op, inputs[0][1])
            )
        if _may_decide_a_choice(op, result, tag, inputs):
            result = self.replay.exaggerate(op.site, result)
        return result, tag

    def _as_preparation(self, op: Op, source: Tag) -> int:
        """Record a hand-written mean, range or the like as a preparation step, and return its bit."""
        fits = self.state.trace.fits
        if op.name not in _STATISTICS or source.scores or source.flags & PREDICTED or len(fits) > _MOST_FITS:
            return 0
        fits.append(Fit(op.site, f"{op.name}()", "preparation", self.state.now(), source.rows))
        return 1 << (len(fits) - 1)

    def lead(self, site: int, source: Any, tag: Tag) -> Tag:
        """Note that this site reads later rows of `source`, whose tag is returned with that step."""
        self.state.log_step(site, "lead", source)
        return influence(tag, [Tag(steps=1 << site)])

    def _attach_members(self, op: Op, result: Any, tag: Tag, inputs: list[Tagged]) -> Any:
        self.store.put(result, tag.but(scores=0))
        if op.package == "builtins" and not any(kind(value) in TABULAR for value, _ in inputs):
            return result
        if len(result) > 2000 or (op.form == "item" and kind(op.receiver) in CONTAINERS):
            return result
        if isinstance(result, tuple):
            members = tuple(self._attach_member(op, member, tag, inputs) for member in result)
            if type(result) is not tuple:  # a named one cannot be made anew
                return result
            self.store.put(members, tag.but(scores=0))
            return members
        for key in list(result) if kind(result) == "dict" else range(len(result)):
            if (member := self._attach_member(op, result[key], tag, inputs)) is not result[key]:
                result[key] = member
        return result

    def _attach_member(self, op: Op, member: Any, tag: Tag, inputs: list[Tagged]) -> Any:
        if kind(member) in ("text", "none") or self.store.own(member) is not None:
            return member
        if not tag.scores:
            return self.attach(op, member, None, inputs)
        narrowed = self.numbers.narrow(member, tag) if isinstance(member, float) else None
        return self.attach(op, member, narrowed or tag, inputs)

    def element(self, site: int, value: Any, tag: Tag, position: int) -> None:
        """Tag the item that a loop is about to get."""
        if tag.fields and type(value) is tuple and all(type(lane) is int for lane in tag.fields):
            for lane, lane_tag in tag.fields.items():
                self.element(site, value[lane], lane_tag.but(scores=lane_tag.scores | tag.scores), position)
        elif tag.size and tag.scores:
            self.store.recent[identity(value)] = (value, single(tag, position))
        elif is_shared(value) or self.store.own(value) is None:
            self._untagged_element(site, value, tag, position)

    def _untagged_element(self, site: int, value: Any, tag: Tag, position: int) -> None:
        if tag.size:
            self.store.put(value, single(tag, position))
        elif type(value) is tuple:
            for member in value:
                self.element(site, member, tag, position)
        elif kind(value) != "text":
            narrowed = self.numbers.narrow(value, tag) if tag.scores else None
            self.store.put(value, narrowed or influence(EMPTY, [tag]).but(scores=tag.scores))

    def members(self, record: Any) -> None:
        """Tag the members of a short record, since a loop may unpack them."""
        tag = self.store.own(record)
        if tag is not None and tag.size == 1 and len(record) <= 8:
            for member in record:
                if is_shared(member) or self.store.own(member) is None:
                    self.store.put(member, tag)

    def group(self, site: int, grouped: Any, tag: Tag, item: tuple[Any, Any]) -> tuple[Any, Any]:
        """Tag one turn of a loop over a group-by."""
        if tag.rows is None:
            self.store.put(item[1], self.numbers.narrow(item[1], tag) or merge((), [tag]))
            return item
        op = Op(site, "loop", grouped, result=item[1])
        positions = frames.positions_in(grouped.obj, item[1], index_kept=True)
        group_tag = self.selection.rows(op, grouped.obj, tag, positions, pin=True)
        self.store.put(op.result, group_tag)
        return item[0], op.result


def _is_part_of_a_model(op: Op, result: Any) -> bool:
    """A search's winner or a pipeline's step shares its fit. A member of an ensemble may not."""
    is_looked_up = op.form != "call" and not op.name.endswith("s_")
    return is_looked_up and kind(result) == "other" and hasattr(result, "fit")


def _may_decide_a_choice(op: Op, result: Any, tag: Tag, inputs: list[Tagged]) -> bool:
    """Whether a summary is a score, a coefficient or the like, by which a script may rank candidates."""
    spans_rows = any(other.size > 1 for _, other in inputs)
    if tag.scores:
        return is_scalar(result) and (spans_rows or (op.name in _SCORING and op.form != "item"))
    if op.name in _ADDITIVE:
        return False
    if op.form == "attribute":
        return inputs[0][1].fit is not None
    return op.form == "call" and op.name != "array" and (spans_rows or op.name in ("abs", "absolute"))


def _distinct(value: Any) -> Any:
    """An equal number that is another object, since a looked-up one may be a constant used elsewhere."""
    return value * 1 if type(value) in (float, int) else value
