"""Minimisers over a box. They keep no answer: the search reads the best point from its own trace."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.optimize import Bounds, minimize

from protocol_audit.learners.arrays import Array

Function: TypeAlias = Callable[[Array, bool], tuple[float, Array]]
"""A loss at a point and, if asked for, its gradient. The loss is infinite where it cannot be computed."""
Optimiser: TypeAlias = Callable[[Function, Array, Bounds, float], bool]
"""Takes a function, a start, bounds and a tolerance on the loss, and says whether it converged."""

_UNLIMITED = 10**9  # The search counts evaluations, and stops the optimiser itself.


class _Settled(Exception):
    pass


def follow_gradient(function: Function, start: Array, bounds: Bounds, tolerance: float) -> bool:
    """L-BFGS-B, until no slope is steeper than `tolerance` or the next step promises less than its square."""
    first_loss, first_gradient = function(start, True)
    best = first_loss, start, first_gradient
    # In a box L-BFGS-B's first step is the gradient itself, which can jump to a flat corner and stay there.
    scale = max(float(np.linalg.norm(first_gradient)), tolerance) or 1.0

    def scaled(point: Array) -> tuple[float, Array]:
        nonlocal best
        least, origin, slope = best
        if (point == origin).all():
            return (least - first_loss) / scale, slope / scale
        free_slope = origin - np.clip(origin - slope, bounds.lb, bounds.ub)
        # A short step on a steep slope is a sign of a narrow valley, and not of its end.
        if abs(slope @ (point - origin)) < tolerance**2 and np.abs(free_slope).max() < 10 * tolerance:
            raise _Settled
        loss, gradient = function(point, True)
        if loss < least:
            best = loss, point.copy(), gradient
        # Any loss above the first makes the line search step back; an infinite one would end it.
        return (loss - first_loss) / scale if np.isfinite(loss) else 1.0, gradient / scale

    options = {"gtol": tolerance / scale, "ftol": 1e-12, "maxfun": _UNLIMITED, "maxiter": _UNLIMITED}
    try:
        result = minimize(scaled, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    except _Settled:
        return True
    return bool(result.success)


def nelder_mead(function: Function, start: Array, bounds: Bounds, tolerance: float) -> bool:
    """The simplex method, until its corners lie within `tolerance` of each other."""
    steps = np.where(start + 1 <= bounds.ub, 1.0, -1.0)
    options = {
        "initial_simplex": np.vstack([start, start + np.diag(steps)]),
        "xatol": tolerance,
        "fatol": tolerance,
        "adaptive": len(start) > 2,
        "maxfev": _UNLIMITED,
        "maxiter": _UNLIMITED,
    }
    result = minimize(
        lambda point: function(point, False)[0], start, method="Nelder-Mead", bounds=bounds, options=options
    )
    return bool(result.success)


OPTIMISERS: dict[str, Optimiser] = {"gradient": follow_gradient, "nelder-mead": nelder_mead}
