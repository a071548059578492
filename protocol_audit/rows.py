"""Takes and copies rows, in whatever container a learner or one of its steps holds them."""

import copy
from typing import Any

import numpy as np


def take_rows(X: Any, positions: Any) -> Any:
    """A copy of these rows of an array, a frame, a sparse matrix or a list."""
    if hasattr(X, "iloc"):
        return X.take(positions)
    if isinstance(X, list):
        return [X[position] for position in positions]
    return X[positions]


def copy_rows(X: Any) -> Any:
    """A copy that a learner is free to overwrite, as a step with ``copy=False`` does."""
    # An array keeps its order in memory, on which the rounding of sums depends.
    return X.copy(order="K") if isinstance(X, np.ndarray) else copy.deepcopy(X)
