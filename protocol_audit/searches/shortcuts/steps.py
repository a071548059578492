"""Fits each distinct prefix of a pipeline's steps once for each set of rows.

An entry's key is a digest of the very rows that were fitted, with the settings of every step so far. So
whichever candidate, protocol or learner asks, nothing is ever shared between different rows.
"""

import pickle
import threading
import warnings
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.pipeline import Pipeline

from protocol_audit.rows import copy_rows, take_rows
from protocol_audit.searches.randomness import GeneratorStates
from protocol_audit.searches.shortcuts.base import is_repeatable

STEPS = "pipeline steps"

# For each worker. It holds several steps' output for every fold of a search on a few million values.
MOST_BYTES = 256 * 2**20


class Cache:
    """Keeps what was fitted for as long as a run lasts. When it is full, the entry used longest ago goes."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self.n_bytes = 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()

    def get(self, key: Hashable) -> Any:
        """None if it is not there."""
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: Any, n_bytes: int) -> None:
        if n_bytes > self.most_bytes or key in self._entries:
            return
        while self.n_bytes + n_bytes > self.most_bytes:
            _, (_, freed) = self._entries.popitem(last=False)
            self.n_bytes -= freed
        self._entries[key] = value, n_bytes
        self.n_bytes += n_bytes


_thread = threading.local()


@contextmanager
def sharing() -> Iterator[Cache]:
    """This thread's fits share one cache until the outermost such block ends."""
    outer = getattr(_thread, "cache", None)
    _thread.cache = outer or Cache(MOST_BYTES)
    try:
        yield _thread.cache
    finally:
        _thread.cache = outer


def shared_cache() -> Cache:
    """The cache of the `sharing` block that this thread is in."""
    cache: Cache = _thread.cache
    return cache


@dataclass(frozen=True, eq=False)
class Rows:
    """Some of the rows of `X` and `y`, or all of them if `positions` is None."""

    X: Any
    y: Any
    positions: Any = None

    def take(self) -> tuple[Any, Any]:
        """Copies, which a step is free to overwrite."""
        if self.positions is None:
            return copy_rows(self.X), self.y.copy()
        return take_rows(self.X, self.positions), self.y[self.positions]

    @cached_property
    def digest(self) -> bytes:
        hashed = sha256()
        for part in _pickled((self.take(), get_config())):
            hashed.update(part)
        return hashed.digest()


class Step:
    """An unfitted step. `settings` are equal only for steps that do the same."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.settings = self.settings_but_seed = pickle.dumps(estimator)
        if type(estimator) is PCA:
            self.settings_but_seed = pickle.dumps(clone(estimator).set_params(random_state=None))


class Fitted(NamedTuple):
    """Steps that were fitted in turn, the rows that came out of the last, and the warnings that it gave."""

    key: Hashable
    steps: tuple[Any, ...]
    X: Any
    y: Any
    warnings: tuple[Warning | str, ...] = ()


def is_pipeline(estimator: Any) -> bool:
    """scikit-learn's or imbalanced-learn's, and no subclass of either."""
    is_exact = type(estimator).__module__ in ("sklearn.pipeline", "imblearn.pipeline")
    return isinstance(estimator, Pipeline) and is_exact and hasattr(estimator.steps[-1][1], "fit")


def split_pipeline(estimator: Any) -> tuple[dict[int, Step], Any]:
    """The early steps that can be shared, by their positions, and the rest as one estimator."""
    if not is_pipeline(estimator):
        return {}, estimator
    shared: dict[int, Step] = {}
    takes_samplers = type(estimator) is not Pipeline
    for position, (_, step) in enumerate(estimator.steps[:-1]):
        if step is None or step == "passthrough":
            continue
        is_step = takes_samplers if _is_sampler(step) else hasattr(step, "fit_transform")
        if not (is_step and is_repeatable(step)):
            # With a memory, the rest would fit clones of its steps, which the whole would never see.
            return (shared, estimator[position:]) if shared and not estimator.memory else ({}, estimator)
        shared[position] = Step(step)
    return shared, estimator.steps[-1][1]


class Prefix:
    """These steps, fitted on these rows."""

    def __init__(self, steps: Sequence[Step], rows: Rows) -> None:
        self._rows, self._cache = rows, shared_cache()
        self._fitted: Fitted | None = None
        for step in steps:
            self._fitted = self._followed_by(step)
            for warning in self._fitted.warnings:  # every fit gives them, whichever came first
                warnings.warn(warning, stacklevel=1)

    @property
    def steps(self) -> tuple[Any, ...]:
        return self._fitted.steps if self._fitted else ()

    def output(self) -> tuple[Any, Any]:
        """Copies of the features and targets that the next step is fitted on."""
        return Rows(self._fitted.X, self._fitted.y).take() if self._fitted else self._rows.take()

    def transform(self, rows: Rows) -> Any:
        """A copy of other rows' features, as the next step gets them. No sampler touches them."""
        if self._fitted is None:
            return rows.take()[0]
        key = "transformed", self._fitted.key, rows.digest
        if (X := self._cache.get(key)) is None:
            X = rows.take()[0]
            for step in self.steps:
                X = X if _is_sampler(step) else step.transform(X)
            self._cache.put(key, X, _size(X))
        return copy_rows(X)

    def _followed_by(self, step: Step) -> Fitted:
        before = self._fitted.key if self._fitted else self._rows.digest
        key: Hashable = before, step.settings
        key_but_seed = before, step.settings_but_seed
        found: Fitted | None = self._cache.get(key) or self._cache.get(key_but_seed)
        if found:
            return found
        estimator, (X, y) = clone(step.estimator), self.output()
        generators = GeneratorStates()
        with warnings.catch_warnings(record=True, action="always") as caught:
            X, y = (
                estimator.fit_resample(X, y) if _is_sampler(estimator) else (estimator.fit_transform(X, y), y)
            )
        # Each learner has a seed of its own, which PCA's exact solvers never use.
        if getattr(estimator, "_fit_svd_solver", "") in ("full", "covariance_eigh"):
            key = key_but_seed
        # SVR, for one, draws a seed in every fit. Skipping that fit would change what is drawn after it.
        if generators.have_moved():
            key = object()
        fitted = Fitted(key, (*self.steps, estimator), X, y, tuple(each.message for each in caught))
        self._cache.put(key, fitted, _size((estimator, X, y)))
        return fitted


def _is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample")


def _pickled(value: Any) -> list[memoryview]:
    """Its pickle, and the memory of the arrays in it, which is not copied."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    return [memoryview(rest), *(array.raw() for array in arrays)]


def _size(value: Any) -> int:
    return sum(part.nbytes for part in _pickled(value))
