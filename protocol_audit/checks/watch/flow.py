"""Gives the result of each operation its tag."""

from typing import Any

from protocol_audit.checks.records import Fit, known
from protocol_audit.checks.watch import frames
from protocol_audit.checks.watch.adapter import for_value
from protocol_audit.checks.watch.labels import LabelFinder
from protocol_audit.checks.watch.numbers import BEST, Numbers
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.outputs import claims_in
from protocol_audit.checks.watch.replay import Replay
from protocol_audit.checks.watch.rowwise import Rowwise
from protocol_audit.checks.watch.scores import Scores
from protocol_audit.checks.watch.selection import Selection
from protocol_audit.checks.watch.shapes import combine, stacked
from protocol_audit.checks.watch.sources import Sources
from protocol_audit.checks.watch.state import State
from protocol_audit.checks.watch.store import Tagged, is_shared
from protocol_audit.checks.watch.tags import (
    EMPTY,
    FRESH,
    PREDICTED,
    Tag,
    copied,
    has_repeats,
    influence,
    merge,
    single,
    stack,
)
from protocol_audit.checks.watch.values import CONTAINERS, TABULAR, is_scalar, kind, length, shape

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
        store, result = self.store, op.result
        if op.name in _METADATA and kind(result) != "series":
            return None
        if is_shared(result) or kind(result) == "text":
            inputs = self._inputs(op)
            store.recent.pop(id(result), None)
        else:
            if not in_place and store.own(result) is not None and op.name != "best_estimator_":
                return self._passed_on(op)
            inputs = self._inputs(op)
        if not inputs:
            return self._from_nothing(op)
        self.numbers.note_choice(op, inputs)
        if result is None:
            return None
        if self.state.conditions is not None:
            self.state.conditions.update({id(tag): tag for _, tag in inputs if tag.rows is None})
        score = self.scores.meeting(op, inputs) or self.rowwise.meeting(op)
        score = score or self.scores.presumed(op, inputs)
        if not score and (self._generates(op, inputs) or self.selection.cut(op, inputs)):
            return None
        tag = self._structural(op, inputs, pin=not score)
        if score or self.scores.may_be_errors(op, inputs):
            tag = tag or combine(op, op.result, inputs)
            tag = tag.but(scores=score or tag.scores, steps=tag.steps | 1 << op.site)
        op.result = self.attach(op, op.result, tag, inputs)
        if op.name in ("DataFrame", "assign", "rename", "with_columns"):
            self.sources.note_declared(op.result)
        return None

    def _inputs(self, op: Op) -> list[Tagged]:
        if op.form in ("item", "attribute") and kind(op.receiver) not in TABULAR:
            # An item of a container owes nothing to its neighbours.
            tag = self.store.of(op.receiver) if kind(op.receiver) == "list" else self.store.own(op.receiver)
            return ([(op.receiver, tag)] if tag else []) + self.store.leaves(op.args)
        return self.store.leaves(op.operands)

    def _passed_on(self, op: Op) -> None:
        tag = self.store.own(op.result)
        if self.state.conditions is not None and tag is not None and tag.rows is None:
            self.state.conditions[id(tag)] = tag
        if op.name in BEST:
            self.numbers.note_choice(op, self._inputs(op))

    def _from_nothing(self, op: Op) -> None:
        if isinstance(op.result, float):
            if len(repr(op.result)) >= _TELLING_DIGITS and (tag := self.numbers.recall(op.result)):
                op.result = type(op.result)(op.result * 1.0)
                self.store.put(op.result, tag)
        elif op.form == "call" or kind(op.receiver) not in CONTAINERS:
            self.sources.discover(op)

    def _generates(self, op: Op, inputs: list[Tagged]) -> bool:
        """Whether this operation is still simulating data. If so, its result is new data."""
        size = length(op.result)
        aligned = [(value, tag) for value, tag in inputs if tag.size == size]
        drawn = "random" in op.module and op.name not in ("permutation", "choice", "shuffle")
        if not (aligned or drawn) or kind(op.result) not in ("array", "series"):
            return False
        if op.form in ("item", "attribute") or (not aligned and self.state.has_used_data):
            return False
        draws = {int(tag.rows[0]) for _, tag in aligned if tag.rows is not None} & self.sources.unspent
        if not all(tag.flags & FRESH or (draws and not len(known(tag.rows))) for _, tag in aligned):
            return False
        mixed = drawn or sum(length(value) == size for value in op.operands) > 1
        mixed = mixed or len(shape(aligned[0][0])) > len(shape(op.result))
        if not (drawn or mixed) or (not (drawn or draws) and any(tag.learned for _, tag in inputs)):
            return False
        if op.name in ("column_stack", "hstack", "stack", "Series") or len(shape(op.result)) > 2:
            return False
        self.sources.unspent -= draws
        self.store.forget(op.result)
        op.result = self.sources.generate(op.site, op.result, pin=drawn or bool(draws), drawn=not aligned)
        return self.store.own(op.result) is not None

    def _structural(self, op: Op, inputs: list[Tagged], pin: bool) -> Tag | None:
        value, tag = inputs[0]
        if value is op.receiver and op.form in ("item", "attribute"):
            if op.form == "item" and tag.size > 1:
                return self.selection.subscript(op, tag, inputs[1:], pin)
            if op.name in ("columns", "index") and kind(value) in frames.INDEXED:
                return tag.but(rows=None, columns=0, scores=0, models=0, flags=0, parts=None, fields=None)
            if tag.fields and kind(op.result) in frames.INDEXED and op.name != "T":
                return frames.fit_columns(tag, op.result)
            if tag.fields and op.form == "item" and frames.is_view(op.result):
                return frames.fit_columns(tag, op.result, op.args[0])
            if op.form == "item":
                keys = [key.but(scores=0) for _, key in inputs[1:]]
                return single(tag, 0) if tag.size == 1 else combine(op, op.result, [inputs[0]], keys)
        if op.name == "pop" and tag.fields:
            self.store.put(value, frames.fit_columns(tag, value))
            return frames.fit_columns(tag, op.result)
        found: Tag | None = for_value(op.result).follow(self, op, inputs)
        if found is None and (pieces := stacked(op, self.store)) is not None:
            found = stack([self.selection.as_piece(op.site, piece) for piece in pieces[0]], pieces[1])
        if found is not None and op.name in _STACKING and has_repeats(found.rows):
            found = copied(found, op.site)
        return found

    def attach(self, op: Op, result: Any, given: Tag | None, inputs: list[Tagged]) -> Any:
        """Put a tag on a result, or on each of its members, and return what the script should get."""
        tag = given or combine(op, result, inputs)
        if given is None and tag.rows is not None:
            tag = frames.with_columns(tag, result, inputs)
        result_kind = kind(result)
        if result_kind in CONTAINERS and tag.rows is None:
            return self._attach_members(op, result, tag, inputs)
        if tag.scores and tag.size <= 1:
            tag = self.numbers.refine(op, result, tag, inputs)
            self.numbers.note_summary(op, result, tag, inputs)
        if result_kind == "text":
            claims = claims_in(inputs) if tag.scores else ()
            result = result[:1] + result[1:] if claims else result  # a new object, which can carry them
            self.store.put(result, tag.but(claims=claims))
            return result
        if (
            tag.rows is None
            and tag.transposed is None
            and (result_kind in TABULAR or result_kind == "number")
        ):
            result, tag = self._across_rows(op, result, tag, inputs)
        elif op.name in ("column_stack", "hstack") and not (tag.models or tag.scores):
            self.state.log_step(op.site, "column", result)
            tag = tag.but(steps=tag.steps | 1 << op.site)
        elif op.name == "transform":
            self.state.log_step(op.site, "statistic", result)
            tag = influence(tag, [Tag(steps=1 << op.site)])
        result = self._as_own_object(op, result, tag)
        # A search's winner or a pipeline's step shares its fit. A member of an ensemble may not.
        is_part = op.form != "call" and not op.name.endswith("s_")
        if is_part and result_kind == "other" and hasattr(result, "fit"):
            tag = tag.but(fit=inputs[0][1].fit)
        self.store.put(result, tag)
        return result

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
        spans_rows = any(other.size > 1 for _, other in inputs)
        if spans_rows and op.name not in ("T", "columns", "index"):
            self.state.log_step(op.site, "statistic", result)
            tag = tag.but(
                steps=tag.steps | 1 << op.site, fits=tag.fits | self._as_preparation(op, inputs[0][1])
            )
        if tag.scores:
            scalable = (spans_rows or (op.name in _SCORING and op.form != "item")) and is_scalar(result)
        else:
            fitted = op.form == "attribute" and inputs[0][1].fit is not None
            scalable = op.name not in _ADDITIVE and (fitted or (op.form == "call" and op.name != "array"))
            scalable = scalable and (spans_rows or fitted or op.name in ("abs", "absolute"))
        return (self.replay.exaggerate(op.site, result) if scalable else result), tag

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
        members = dict(result) if kind(result) == "dict" else dict(enumerate(result))
        for key, member in members.items():
            if kind(member) in ("text", "none") or self.store.own(member) is not None:
                continue
            own = tag if tag.scores else None
            if tag.scores and isinstance(member, float):
                own = self.numbers.narrow(member, tag) or tag
            members[key] = self.attach(op, member, own, inputs)
            if kind(result) != "tuple" and members[key] is not member:
                result[key] = members[key]
        if type(result) is tuple:
            result = tuple(members.values())
            self.store.put(result, tag.but(scores=0))
        return result

    def element(self, site: int, value: Any, tag: Tag, position: int) -> None:
        """Tag the item that a loop is about to get."""
        if tag.fields and type(value) is tuple and all(type(lane) is int for lane in tag.fields):
            for lane, lane_tag in tag.fields.items():
                self.element(site, value[lane], lane_tag.but(scores=lane_tag.scores | tag.scores), position)
        elif is_shared(value) or self.store.own(value) is None or (tag.scores and tag.size):
            if tag.size and tag.scores:
                self.store.recent[id(value)] = (value, single(tag, position))
            elif tag.size:
                self.store.put(value, single(tag, position))
            elif type(value) is tuple:
                for member in value:
                    self.element(site, member, tag, position)
            elif kind(value) != "text":
                narrowed = tag.scores and self.numbers.narrow(value, tag)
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


def _distinct(value: Any) -> Any:
    """An equal number that is another object, since a looked-up one may be a constant used elsewhere."""
    return value * 1 if type(value) in (float, int) else value
