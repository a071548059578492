"""What the rewritten script calls in place of its operators. Each hook does the real thing, then looks."""

import builtins
import inspect
import operator
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from protocol_audit.checks.sizing.stand_ins import RepairedCalls
from protocol_audit.checks.watch import frames
from protocol_audit.checks.watch.adapter import DEFAULT, for_value
from protocol_audit.checks.watch.calls import Calls
from protocol_audit.checks.watch.flow import Count, Flow
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.outputs import claims_in, labelled_claims
from protocol_audit.checks.watch.replay import serial_stand_in
from protocol_audit.checks.watch.state import State
from protocol_audit.checks.watch.store import identity
from protocol_audit.checks.watch.tags import EMPTY, FRESH, Tag, merge
from protocol_audit.checks.watch.values import CONTAINERS, TABULAR, inherits, kind, library

_BLIND = set(
    map(identity, (len, range, isinstance, hasattr, type, id, callable, open, next, getattr, setattr))
)
_CONVERSIONS: dict[int, Callable[[Any], Any]] = {-1: lambda value: value, 115: str, 114: repr, 97: ascii}
_SCALAR_BUDGET = 10_000
_CALL = "_protocol_audit_call"
_RELAY = compile(f"{_CALL}()", "<protocol-audit>", "eval")


def _call_from(frame: FrameType, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call from a frame with the script's variables, in which formulas and queries look up their names."""
    variables = {} if frame.f_locals is frame.f_globals else dict(frame.f_locals)
    variables[_CALL] = partial(callee, *args, **kwargs)
    return eval(_RELAY, frame.f_globals, variables)


def _is_models_method(callee: Any) -> bool:
    """Whether the script's own function is the `fit` or a `predict` of a model written by hand."""
    if type(callee) is not MethodType:
        return False
    is_fit = callee.__name__ == "fit" and hasattr(callee.__self__, "predict")
    return is_fit or callee.__name__ in DEFAULT.predictions


class Hooks:
    slice = builtins.slice

    def __init__(self, state: State) -> None:
        self.state, self.store = state, state.store
        self.flow = Flow(state)
        repairs = state.plan.repairs
        self.calls = Calls(self.flow) if repairs is None else RepairedCalls(self.flow, repairs)
        self._operators: dict[int, Callable[..., Any]] = {}
        self._building: dict[int, list[Tag]] = {}
        # Following single numbers is slow, so a site that handles far more of them than there are rows
        # is left alone from then on.
        self._scalars: dict[int, int] = defaultdict(int)
        self._unwatched: set[int] = set()

    def _follow(self, op: Op, in_place: bool = False) -> Any:
        with self.state.observing(op.site):
            self.flow.follow(op, in_place)
        self._count_scalar(op.site, op.result)
        return op.result

    def _count_scalar(self, site: int, result: Any) -> None:
        if kind(result) not in TABULAR:
            self._scalars[site] += 1
            if self._scalars[site] > _SCALAR_BUDGET + 3 * self.flow.sources.largest:
                self._unwatched.add(site)

    def call(self, site: int, callee: Any) -> Any:
        self.state.called.add(site)
        if site in self._unwatched or identity(callee) in _BLIND:
            return callee
        function = callee.__func__ if type(callee) is MethodType else callee
        by_user = type(function) is FunctionType and function.__code__.co_filename in self.state.user_files
        if by_user and not _is_models_method(callee):
            return callee
        if isinstance(callee, type) and self._is_users(callee):
            return callee
        if (
            function is not callee
            and getattr(function, "__name__", "") == "fit_transform"
            and self._fits_by_hand(callee)
        ):
            return callee
        return serial_stand_in(callee) or partial(self._invoke, site, callee, by_user)

    def _is_users(self, cls: type) -> bool:
        return getattr(sys.modules.get(cls.__module__), "__file__", None) in self.state.user_files

    def _fits_by_hand(self, method: Any) -> bool:
        code = getattr(getattr(method.__self__, "fit", None), "__code__", None)
        return code is not None and code.co_filename in self.state.user_files

    def _invoke(self, site: int, callee: Any, by_user: bool, /, *args: Any, **kwargs: Any) -> Any:
        receiver = callee.__self__ if inspect.isroutine(callee) and hasattr(callee, "__self__") else None
        module = getattr(callee, "__module__", None)
        if isinstance(receiver, ModuleType | type):
            module, receiver = module or getattr(receiver, "__module__", receiver.__name__), None
        name = getattr(callee, "__name__", None)
        name = name if isinstance(name, str) else self.state.trace.sites[site].name
        module = module or type(callee if receiver is None else receiver).__module__
        op = Op(site, name, receiver, args, kwargs, module=str(module), callee=callee)
        for_value(callee).describe(op)
        run = partial(self.state.gate.call, op, partial(_call_from, sys._getframe(1), callee))
        if self.state.paused:
            return run(*op.args, **op.kwargs)
        result = self.calls.make(op, run, by_user)
        if op.package in ("builtins", "math") and name != "print":
            self._count_scalar(site, result)
        return result

    def side(self, value: Any) -> tuple[Any, Tag | None]:
        """A side of `==` with its tag, which a small number or a text may lose to the other side."""
        return value, self.store.own(value)

    def compare(self, site: int, left: tuple[Any, Tag | None], right: tuple[Any, Tag | None]) -> Any:
        return self.operate(site, left[0], right[0], sides=(left[1] or EMPTY, right[1] or EMPTY))

    def operate(
        self, site: int, *operands: Any, sides: tuple[Tag, ...] = (), is_assigned: bool = False
    ) -> Any:
        function = self._operators.get(site)
        if function is None:
            function = self._operators[site] = getattr(operator, f"__{self.state.trace.sites[site].name}__")
        result = self.flow.replay.held(site, function(*operands))
        if site in self._unwatched or self.state.paused:
            return result
        name = self.state.trace.sites[site].name
        is_tally = name == "iadd" or (is_assigned and isinstance(result, int))
        if is_tally and kind(result) == "number" and self.state.loops and self.state.loops[-1][1]:
            return self._tally(result, operands)
        op = Op(site, name, None, operands, result=result, form="operator", sides=sides)
        return self._follow(op, in_place=result is operands[0] and kind(result) != "number")

    def _tally(self, total: Any, operands: tuple[Any, ...]) -> Any:
        """A sum inside a loop over labels and predictions counts their hits or errors."""
        tag = merge((), [Tag(scores=self.state.loops[-1][1]), *(t for _, t in self.store.leaves(operands))])
        total = Count(total) if type(total) is int else total
        self.store.put(total, tag)
        return total

    def item(self, site: int, base: Any, key: Any) -> Any:
        result = self.flow.replay.held(site, self.state.gate.read(site, operator.getitem, base, key))
        if site in self._unwatched or self.state.paused:
            return result
        return self._follow(Op(site, "item", base, (key,), result=result, form="item"))

    def attribute(self, site: int, base: Any, name: str) -> Any:
        result = self.state.gate.read(site, getattr, base, name)
        if (
            site in self._unwatched
            or self.state.paused
            or type(base) is ModuleType
            or type(result) is MethodType
        ):
            return result
        op = Op(site, name, base, result=result, form="attribute", module=str(type(base).__module__))
        adapter = for_value(base)
        if name in adapter.best_scores or name in adapter.score_tables:
            with self.state.observing(site):
                if adapter.attribute(self.calls, op):
                    return op.result
        return self._follow(op)

    def target(self, site: int, base: Any) -> Any:
        return base if kind(base) in CONTAINERS else _Target(self, site, base)

    def assign(self, site: int, base: Any, key: Any, value: Any) -> None:
        base[key] = value = self.flow.replay.held(site, value)
        if site in self._unwatched or self.state.paused:
            return
        if kind(frames.underlying(base)) not in TABULAR:
            if kind(base) == "other":
                self.flow.sources.note_stored(value)
            return
        with self.state.observing(site):
            old, new = self.store.own(base) or EMPTY, self.store.of(value) or EMPTY
            simulating = old.flags & FRESH and not (new.learned or new.models or new.scores)
            if simulating and kind(base) == "array":
                self.flow.sources.generate(site, base, pin=True)
            else:
                self.flow.selection.assign(site, base, key, value)
                if type(key) is str and key in self.flow.sources.declared:
                    self.flow.sources.note_declared(base)
        self._count_scalar(site, value)

    def hold(self, site: int, base: Any, key: Any) -> tuple[Any, Any, Any]:
        return base, key, self.item(site, base, key)

    def augment(self, site: int, held: tuple[Any, Any, Any], value: Any) -> None:
        base, key, old = held
        self.assign(site, base, key, self.operate(site, old, value))

    def either(self, test: Any, yes: Any, no: Any) -> Any:
        result, tag = yes if test else no, self.store.own(test)
        if tag is not None and tag.size == 1:
            self.store.recent[identity(result)] = (result, tag)
        return result

    def field(self, value: Any, conversion: int, spec: str) -> tuple[str, Any]:
        return format(_CONVERSIONS[conversion](value), spec), value

    def text(self, site: int, *pieces: Any) -> str:
        text = "".join([piece if type(piece) is str else piece[0] for piece in pieces])
        values = [piece if type(piece) is str else piece[1] for piece in pieces]
        with self.state.observing(site):
            inputs = self.store.leaves(values)
            if claims_in(inputs):
                tag = merge((), [tag for _, tag in inputs if tag.size <= 1])
                text = text[:1] + text[1:]  # a new object, which can carry the claims
                self.store.put(text, tag.but(claims=labelled_claims(self.store, values)))
        return text

    def manager(self, site: int, manager: Any) -> Any:
        return self.state.gate.manager(site, manager)

    def loop(self, site: int, iterable: Any) -> Any:
        iterable = self.state.gate.iterable(site, iterable)
        if site in self._unwatched or self.state.paused:
            return iterable
        if type(iterable) is list and self.store.own(iterable) is None:
            with self.state.observing(site):
                self.flow.sources.adopt_records(site, iterable)
        return self._turns(site, iterable, iter(iterable))

    def _turns(self, site: int, iterable: Any, items: Iterator[Any]) -> Iterator[Any]:
        state = self.state
        tag = None if kind(iterable) in ("frame", "dict") else self.store.of(iterable)
        counter = [0, 0]
        if tag is not None:
            state.note_conditions([tag])
            if tag.size > 1:
                state.looped_over_data, counter[1] = True, tag.scores
        state.loops.append(counter)
        reads_text = library(iterable) == "_io" or (tag is None and _are_lines(iterable))
        if reads_text:
            state.filled = {}
        try:
            for counter[0], item in enumerate(items):
                is_watched = tag is not None and site not in self._unwatched
                yield self._turn(site, iterable, tag or EMPTY, item, counter[0]) if is_watched else item
        finally:
            state.loops[:] = [loop for loop in state.loops if loop is not counter]
            with state.observing(site):
                self.flow.rowwise.close(counter)
                self.flow.selection.windows.close()
                if reads_text:
                    self.flow.sources.adopt_filled(site)
            self.store.recent.clear()

    def _turn(self, site: int, iterable: Any, tag: Tag, item: Any, position: int) -> Any:
        self.store.recent.clear()
        self._count_scalar(site, None)
        with self.state.observing(site):
            if kind(item) == "tuple" and inherits(iterable, "GroupBy"):
                return self.flow.group(site, iterable, tag, item)
            self.flow.element(site, item, tag, position)
            if type(item) in (tuple, list):
                self.flow.members(item)
        return item

    def unpack(self, site: int, value: Any) -> Any:
        tag = self.store.own(value) if kind(value) in ("array", "series") else None
        if tag is None or tag.rows is not None or self.state.paused:
            return value
        return [self._follow(Op(site, "item", value, (0,), result=item, form="item")) for item in value]

    def yielded(self, value: Any) -> Any:
        if self.state.yielded is not None:
            self.state.yielded += [tag for _, tag in self.store.leaves([value])]
        return value

    def begin(self, site: int) -> tuple[Any, ...]:
        outer = self._building.get(site), self.state.conditions
        self._building[site], self.state.conditions = [], {}
        return self._building[site], *outer

    def element(self, site: int, value: Any) -> Any:
        if site in self._unwatched:
            return value
        with self.state.observing(site):
            tag = self.store.own(value) or self.store.record(value) or EMPTY
            if tag is EMPTY and self.state.loops and self.state.loops[-1][1]:
                tag = Tag(scores=self.state.loops[-1][1])  # as in sum(1 for ... if predicted == actual)
            self.flow.selection.windows.added(self._building[site], len(self._building[site]), value)
            self._building[site].append(tag)
            self._count_scalar(site, None)
        return value

    def collect(self, site: int, begun: tuple[Any, ...], result: Any) -> Any:
        conditions = self.state.conditions
        tags, outer, self.state.conditions = begun
        if site in self._unwatched:
            return result
        if kind(result) != "list":
            self.store.adopt_items(result, tags)
            return result
        if outer is not None:
            self._building[site] = outer
        if (windows := self.flow.selection.windows.tag_of(tags)) is not None and tags[-1].size != 1:
            self.store.put(result, windows)
        elif any(tag.size for tag in tags):
            self.store.adopt_items(result, tags)
            self.store.filled_at[identity(result)] = site
        elif conditions and all(kind(item) == "text" or type(item) is int for item in result[:5]):
            # Names or positions of columns, which whatever was compared has chosen.
            self.store.put(result, merge((), conditions.values()).but(scores=0, picked_at=None))
        return result


def _are_lines(items: Any) -> bool:
    """As `readlines` gives them."""
    return type(items) is list and len(items) > 1 and type(items[0]) is str and items[0].endswith("\n")


class _Target:
    """Receives the assignment in `base[key] = value`."""

    def __init__(self, hooks: Hooks, site: int, base: Any) -> None:
        self._assign = partial(hooks.assign, site, base)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._assign(key, value)
