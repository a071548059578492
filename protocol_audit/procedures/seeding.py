"""Makes a fit repeatable without overriding seeds that the user has chosen."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import clone


def seeded(estimator: Any, seed: int, *, replace: bool = False) -> Any:
    """A clone whose unset `random_state` parameters (with `replace`, all of them) are `seed`."""
    copy = clone(estimator)
    unset = {
        name: seed
        for name, value in copy.get_params(deep=True).items()
        if name.rpartition("__")[2] == "random_state" and (value is None or replace)
    }
    return copy.set_params(**unset) if unset else copy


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
