"""Makes a fit repeatable without overriding seeds that the user has chosen."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import clone


def seeded(estimator: Any, seed: int, *, replace: bool = False) -> Any:
    """A clone whose unset `random_state` parameters (with `replace`, all of them) are `seed`.

    It runs one job, since the order in which threads finish can change a result.
    """
    copy = clone(estimator)
    changes = {}
    for name, value in copy.get_params(deep=True).items():
        kind = name.rpartition("__")[2]
        if kind == "random_state" and (value is None or replace):
            changes[name] = seed
        elif kind == "n_jobs" and value not in (None, 1):
            changes[name] = 1
    return copy.set_params(**changes) if changes else copy


@contextmanager
def pinned_randomness(seed: int) -> Iterator[None]:
    """Seeds the global generators, which unseeded splitters draw from, and restores them after."""
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002
