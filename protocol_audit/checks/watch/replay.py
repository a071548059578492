"""Makes a probe repeat the traced run in all but the labels, and then exaggerates what they move."""

import concurrent.futures
import multiprocessing.pool
import pickle
import random
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from protocol_audit.checks.records import Array, Rows
from protocol_audit.checks.watch.adapter import for_call, for_value
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.state import State
from protocol_audit.checks.watch.values import TABULAR, floats_in, kind, length

GLOBAL_GENERATOR = np.random.mtrand._rand
# Limits on what is recorded, which keep a trace to some tens of megabytes.
_STATES = 5000
_SELECTED_ROWS = 5_000_000
_NUMBERS_PER_VALUE = 300_000
_NUMBERS_PER_SITE = 600_000
_VALUES_PER_SITE = 3000
_BYTES_PER_SITE = 30 << 20
# The purposes of the moments at which a site is held.
_RESULT, _ARGUMENTS = 7, 8
# Small enough to overturn any close choice, while a score stays positive and in its range.
_SMALLEST_FACTOR = 0.15


class Replay:
    def __init__(self, state: State) -> None:
        self.state = state
        self.earlier = state.plan.recording
        self.recording = state.trace.recording
        self._selected = 0
        self._last_labels: tuple[Any, Any] = (None, None)
        self._numbers: Counter[int] = Counter()
        self._turns: Counter[int] = Counter()
        self._bytes: Counter[tuple[int, int]] = Counter()
        self._pools: dict[int, Array] = {}
        self._noise = np.random.default_rng(state.plan.exaggerate + 1)

    def strata(self, labels: Any) -> Any:
        """The labels that a stratified splitter got in the traced run, so that it splits alike."""
        moment = self.state.moment(self.state.site, purpose=-(length(labels) or 1))
        if self.earlier is None:
            self.recording.strata[moment] = np.array(labels)
            return labels
        return self.earlier.strata.get(moment, labels)

    def unchanged(self, site: int, labels: Any) -> Array | None:
        """In a probe that holds training labels fixed, the labels that the traced run had here."""
        moment = self.state.moment(site, purpose=6)
        if self.earlier is not None:
            return self.earlier.strata.get(moment) if self.state.plan.hold_training else None
        if self._last_labels[0] is not labels:  # the folds of one call share a copy
            self._last_labels = (labels, np.array(labels))
        self.recording.strata[moment] = self._last_labels[1]
        return None

    def randomness(self, site: int, generator: Any) -> None:
        """Put a generator where it was in the traced run, whatever earlier fits drew from it."""
        moment = self.state.moment(site, purpose=3)
        if self.earlier is None:
            if len(self.recording.states) < _STATES:
                self.recording.states[moment] = (type(generator).__name__, _state_of(generator))
        elif (entry := self.earlier.states.get(moment)) and entry[0] == type(generator).__name__:
            _restore(generator, entry[1])

    def selection(self, site: int, size: int, positions: Rows) -> Rows | None:
        """The rows that the traced run selected here, if they differ and are to be pinned."""
        if self.earlier is not None and not self.state.plan.pin_selections:
            return None
        moment = self.state.moment(site, purpose=4)
        if self.earlier is None:
            self._selected += len(positions)
            if self._selected < _SELECTED_ROWS and (positions >= 0).all():
                self.recording.selections[moment] = (size, positions)
            return None
        old_size, old = self.earlier.selections.get(moment, (None, positions))
        return old if old_size == size and not np.array_equal(old, positions) else None

    def held(self, site: int, value: Any, purpose: int = _RESULT, is_summary: bool = False) -> Any:
        """At a site that is suspected of a leak, the value that it had on the true labels."""
        if site not in self.state.plan.held or self.earlier is None:
            return value
        moment = self.state.moment(site, purpose)
        if not self.state.plan.changes and self._bytes[site, purpose] < _BYTES_PER_SITE:
            with suppress(Exception):  # what cannot be pickled cannot be held, and so is never blamed
                self.recording.results[moment] = pickle.dumps(value)
                self._bytes[site, purpose] += len(self.recording.results[moment])
        if moment not in self.earlier.results:
            return value
        earlier = pickle.loads(self.earlier.results[moment])
        if length(earlier) != length(value):
            return earlier
        # A whole frame brings its labels along, and those have to stay changed. In a summary, such as a
        # table of correlations, the column of that name is the very thing to hold.
        for name in () if is_summary else {change.column.name for change in self.state.plan.changes}:
            if all(name in (for_value(table).column_names(table) or ()) for table in (value, earlier)):
                with suppress(TypeError):  # a table that cannot be changed is then never blamed
                    earlier = for_value(value).copy_column(value, earlier, name)
        if (tag := self.state.store.own(value)) is not None:
            self.state.store.put(earlier, tag)
        return earlier

    def call(self, op: Op, run: Callable[..., Any]) -> Any:
        """Make a call. One that is held gets its true arguments too, since not every result can be kept."""
        if op.site not in self.state.plan.held:
            return run(*op.args, **op.kwargs)
        if op.name in for_call(op).fits:
            # A fit keeps its present features, through which another leak may pass.
            args, kwargs = self.held(op.site, (op.args[1:], op.kwargs), _ARGUMENTS)
            return run(*op.args[:1], *args, **kwargs)
        args, kwargs = op.args, op.kwargs
        if all(kind(value) in TABULAR for value in args):
            args = self.held(op.site, args, _ARGUMENTS)
        result = run(*args, **kwargs)
        is_summary = kind(op.receiver) == "frame" and length(op.receiver) != length(result)
        return self.held(op.site, result, is_summary=is_summary)

    def moved(self, site: int, value: Any) -> Array | None:
        """Which numbers of a value the traced run never computed here: they depend on the changed labels."""
        if self.earlier is not None and not self.state.plan.exaggerate:
            return None
        if self.earlier is None and self.recording.numbers.get(site, ()) is None:
            return None
        numbers = floats_in(value, _NUMBERS_PER_VALUE)
        if numbers is None:
            return None
        if self.earlier is None:
            kept = self.recording.numbers.setdefault(site, [])
            self._numbers[site] += len(numbers)
            if kept is None or self._numbers[site] > _NUMBERS_PER_SITE or len(kept) >= _VALUES_PER_SITE:
                self.recording.numbers[site] = None
            else:
                kept.append(numbers)
            return None
        self._turns[site] += 1
        if not (kept := self.earlier.numbers.get(site)):
            return None
        if site not in self._pools:
            self._pools[site] = np.unique(np.concatenate([*kept, [np.inf]]))
        pool = self._pools[site]
        above = np.searchsorted(pool, numbers).clip(max=len(pool) - 1)
        near = [np.isclose(numbers, pool[at], rtol=1e-6, atol=1e-12) for at in (above, above - 1)]
        moved = np.isfinite(numbers) & ~near[0] & ~near[1]
        return moved if moved.any() else None

    def exaggerate(self, site: int, value: Any) -> Any:
        """Scale the moved numbers, so that any choice that rests on them changes too."""
        moved = self.moved(site, value)
        direction = self.state.plan.exaggerate
        if moved is None or self.earlier is None or not (type(value) is float or for_value(value).scalable):
            return value
        self.state.trace.exaggerated += 1
        if kind(value) == "number":
            turns = len(self.earlier.numbers.get(site) or ())
            progress = (
                (self._turns[site] - 1) / (turns - 1) if turns > 1 else self.state.trace.exaggerated % 2
            )
            progress = min(progress, 1.0)
            return type(value)(value * _SMALLEST_FACTOR ** (1 - progress if direction > 0 else progress))
        factors = np.where(moved, _SMALLEST_FACTOR ** (2 * self._noise.random(len(moved))), 1.0)
        if kind(value) != "frame":
            return value * factors.reshape(value.shape).astype(value.dtype)
        value, columns = value.copy(), value.select_dtypes("floating").columns
        value[columns] = value[columns] * factors.reshape(len(value), -1)
        return value


def is_generator(value: Any) -> bool:
    return isinstance(value, np.random.Generator | np.random.RandomState) or type(value) is random.Random


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, random.Random):
        return generator.getstate()
    return generator.get_state()


def _restore(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(state)


class InlineExecutor(concurrent.futures.Executor):
    """Does each task at once, where it can be observed."""

    def __init__(self, *_: Any, initializer: Any = None, initargs: Any = (), **__: Any) -> None:
        if initializer is not None:
            initializer(*initargs)

    def submit(self, fn: Any, /, *args: Any, **kwargs: Any) -> concurrent.futures.Future[Any]:
        future: concurrent.futures.Future[Any] = concurrent.futures.Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def serial_stand_in(callee: Any) -> Any:
    """What the script gets in place of a pool of workers."""
    name, module = (str(getattr(callee, key, "")) for key in ("__name__", "__module__"))
    if name.endswith("PoolExecutor") and module.startswith("concurrent"):
        return InlineExecutor
    if name in ("Pool", "ThreadPool") and module.startswith("multiprocessing"):
        return lambda processes=None, initializer=None, initargs=(), *_, **__: (
            multiprocessing.pool.ThreadPool(1, initializer, initargs)
        )
    return None


def pin_randomness() -> None:
    random.seed(0)
    seed, fallback = random.Random.seed, random.Random(1)
    random.Random.seed = lambda self, a=None, version=2: seed(  # type: ignore[method-assign]
        self, fallback.getrandbits(64) if a is None else a, version
    )
