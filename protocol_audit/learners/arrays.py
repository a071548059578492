"""Type names shared by the learners."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Params: TypeAlias = dict[str, Any]
"""Hyperparameters by name: each a float, or a vector for the widths of the ARD kernel."""
