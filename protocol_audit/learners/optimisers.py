"""Minimisers over a box, and the descent that runs one over the logarithms of the hyperparameters.

A minimiser keeps no answer: the descent records every step, and the search reads the best from that trace.
"""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, brentq, minimize

from protocol_audit.learners.criteria import Objective
from protocol_audit.learners.kernels import Range
from protocol_audit.learners.linalg import Array, NumericalError, Params


class Expansion(NamedTuple):
    """The loss at a point, infinite where it cannot be computed, with whichever derivatives are at hand."""

    loss: float
    gradient: Array
    hessian: Array | None = None


Function: TypeAlias = Callable[[Array, bool], Expansion]
"""Takes a point, and whether derivatives are wanted."""
Optimiser: TypeAlias = Callable[[Function, Array, Bounds, float], bool]
"""Takes a function, a start, bounds and a tolerance on the loss, and says whether it converged."""

ROUNDING = 1e-12
"""A gain of this share of the loss cannot be told from rounding."""
_UNLIMITED = 10**9  # The search counts evaluations, and stops the optimiser itself.


class _Converged(Exception):
    pass


def steepest_slope(point: Array, gradient: Array, bounds: Bounds) -> float:
    """Among the directions that the bounds leave open."""
    return float(np.abs(point - np.clip(point - gradient, bounds.lb, bounds.ub)).max())


def promises_little(point: Array, gradient: Array, step: Array, bounds: Bounds, tolerance: float) -> bool:
    """Whether `step` is not worth an evaluation."""
    # A short step on a steep slope is a sign of a narrow valley, and not of its end.
    is_gentle = steepest_slope(point, gradient, bounds) < 10 * tolerance
    return is_gentle and abs(float(gradient @ step)) < tolerance**2


def lbfgs(function: Function, start: Array, bounds: Bounds, tolerance: float) -> bool:
    """L-BFGS-B, until no slope is steeper than `tolerance` or the next step promises less than its square."""
    first_loss, first_gradient, _ = function(start, True)
    best = first_loss, start, first_gradient
    # In a box L-BFGS-B's first step is the gradient itself, which can jump to a flat corner and stay there.
    scale = max(float(np.linalg.norm(first_gradient)), tolerance) or 1.0

    def scaled(point: Array) -> tuple[float, Array]:
        nonlocal best
        least, origin, slope = best
        if (point == origin).all():
            return (least - first_loss) / scale, slope / scale
        if promises_little(origin, slope, point - origin, bounds, tolerance):
            raise _Converged
        loss, gradient, _ = function(point, True)
        if loss < least:
            best = loss, point.copy(), gradient
        # Any loss above the first makes the line search step back; an infinite one would end it.
        return (loss - first_loss) / scale if np.isfinite(loss) else 1.0, gradient / scale

    options = {"gtol": tolerance / scale, "ftol": ROUNDING, "maxfun": _UNLIMITED, "maxiter": _UNLIMITED}
    try:
        result = minimize(scaled, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    except _Converged:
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
        lambda point: function(point, False).loss, start, method="Nelder-Mead", bounds=bounds, options=options
    )
    return bool(result.success)


OPTIMISERS: dict[str, Optimiser] = {"gradient": lbfgs, "nelder-mead": nelder_mead}


_AT_BOUND = 1e-3  # in logarithms, so within 0.1%


@dataclass(frozen=True, eq=False)
class Trace:
    """The settings evaluated, in order, with the criterion at each and what went wrong on the way."""

    params: list[Params]
    values: list[float]
    converged: bool
    warnings: tuple[str, ...]

    @property
    def best(self) -> int:
        return int(np.argmin(self.values))


class _OutOfEvaluations(Exception):
    pass


def descend(
    objective: Objective,
    start: Params,
    ranges: dict[str, Range],
    optimiser: Optimiser,
    *,
    tolerance: float,
    max_evaluations: int,
) -> Trace:
    """Minimise `objective` from `start`, which is first moved inside `ranges`."""
    # The optimiser sees one flat vector, in which each hyperparameter has its place.
    sizes = [np.size(value) for value in start.values()]
    places = {
        name: slice(end - size, end) for name, size, end in zip(start, sizes, np.cumsum(sizes), strict=True)
    }
    low, high = np.repeat([(ranges[name].low, ranges[name].high) for name in start], sizes, axis=0).T
    visited: list[Params] = []
    values: list[float] = []
    failures = 0

    def function(point: Array, with_gradient: bool) -> Expansion:
        nonlocal failures
        if len(values) + failures >= max_evaluations:
            raise _OutOfEvaluations
        flat = np.exp(point)
        params = {name: flat[at] if np.ndim(start[name]) else flat[at].item() for name, at in places.items()}
        try:
            evaluation = objective(params, with_gradient)
            gradient = np.empty(0)
            if with_gradient:
                gradient = np.hstack([evaluation.gradient[name] for name in start])
            if not (np.isfinite(evaluation.loss) and np.isfinite(gradient).all()):
                raise NumericalError("The selection criterion overflows. Standardise features and targets.")
        except NumericalError:
            if not values:
                raise
            failures += 1
            return Expansion(np.inf, np.zeros_like(point))
        visited.append(params)
        values.append(evaluation.value)
        return Expansion(evaluation.loss, gradient, evaluation.hessian)

    first = np.log(np.clip(np.hstack(list(start.values())), low, high))
    try:
        converged = optimiser(function, first, Bounds(np.log(low), np.log(high)), tolerance)
        warnings = [] if converged else ["The search stalled before it converged."]
    except _OutOfEvaluations:
        converged, warnings = False, ["The search ran out of evaluations before it converged."]
    if failures:
        warnings.append("The search met settings at which the model could not be computed.")
    warnings += _bounds_reached(visited[int(np.argmin(values))], ranges)
    return Trace(visited, values, converged, tuple(warnings))


def _bounds_reached(params: Params, ranges: dict[str, Range]) -> list[str]:
    warnings = []
    for name, value in params.items():
        for side, bound in (("lower", ranges[name].low), ("upper", ranges[name].high)):
            reached = np.abs(np.log(value / bound)) < _AT_BOUND
            if reached.all():
                warnings.append(f"The search ended on the {side} bound of {name}.")
            elif reached.any():
                warnings.append(f"The search ended on the {side} bound of {name} for some features.")
    return warnings


# A trust-region Gauss–Newton method in a box, for a loss that costs far more than choosing a step.
#
# Gauss–Newton's Hessian leaves out a term that is large where the residuals are, as they are in any noisy
# problem. The last gradients make up for it, by BFGS updates. scipy's `least_squares` has no such correction.

# In logarithms, so the first step changes a hyperparameter by a factor of e at most, as L-BFGS-B's does.
_FIRST_RADIUS = 1.0
# Older steps describe a part of the surface that the search has left.
_REMEMBERED_STEPS = 2
# Powell's damping: one update may cut the curvature along its step to this share, and no further.
_LEAST_CURVATURE = 0.2


def gauss_newton(function: Function, start: Array, bounds: Bounds, tolerance: float) -> bool:
    """Descend until no slope is steeper than `tolerance`, or the next step promises less than its square."""
    point, here, radius = start, function(start, True), _FIRST_RADIUS
    secants: deque[tuple[Array, Array]] = deque(maxlen=_REMEMBERED_STEPS)
    while steepest_slope(point, here.gradient, bounds) > tolerance:
        assert here.hessian is not None
        hessian = _corrected(here.hessian, secants)
        step = _step_in_box(point, here.gradient, hessian, radius, bounds)
        if promises_little(point, here.gradient, step, bounds, tolerance):
            return True
        if abs(here.gradient @ step) <= ROUNDING * max(abs(here.loss), 1.0):
            # Either the minimum is as exact as it can be, or failed steps have shrunk the region to nothing.
            return bool(np.linalg.norm(step) < radius / 2)

        target = _stop_at_bounds(point, step, bounds)
        step, there = target - point, function(target, True)
        promised = -(here.gradient @ step + step @ hessian @ step / 2)
        gained, length = here.loss - there.loss, float(np.linalg.norm(step))
        # The usual thresholds: the region shrinks where the model was far off, and grows where it held.
        if gained < 0.25 * promised:
            radius = length / 2
        elif gained > 0.75 * promised:
            radius = max(radius, 2 * length)
        if there.hessian is not None:
            explained = (here.hessian + there.hessian) / 2 @ step
            secants.append((step, there.gradient - here.gradient - explained))
        if gained > 0:
            point, here = target, there
    return True


def _corrected(approximation: Array, secants: Iterable[tuple[Array, Array]]) -> Array:
    """The Hessian, updated by each step and the change of gradient that Gauss–Newton left unexplained."""
    hessian: Array = approximation + ROUNDING * (approximation.trace() + 1) * np.eye(len(approximation))
    for step, unexplained in secants:
        predicted, observed = hessian @ step, approximation @ step + unexplained
        old, new = predicted @ step, observed @ step
        if new < _LEAST_CURVATURE * old:
            trust = (1 - _LEAST_CURVATURE) * old / (old - new)
            observed, new = trust * observed + (1 - trust) * predicted, _LEAST_CURVATURE * old
        hessian = hessian - np.outer(predicted, predicted) / old + np.outer(observed, observed) / new
    return hessian


def _step_in_box(point: Array, gradient: Array, hessian: Array, radius: float, bounds: Bounds) -> Array:
    """The best step in the region, holding still each coordinate that would leave by the bound it is on."""

    def leaves(direction: Array) -> NDArray[np.bool_]:
        return np.asarray((direction < 0) & (point <= bounds.lb) | (direction > 0) & (point >= bounds.ub))

    free = ~leaves(-gradient)
    while free.any():
        step = np.zeros_like(point)
        step[free] = _damped_step(gradient[free], hessian[free][:, free], radius)
        if not leaves(step).any():
            return step
        free &= ~leaves(step)
    return np.zeros_like(point)


def _damped_step(gradient: Array, hessian: Array, radius: float) -> Array:
    """Newton's step, damped just enough to stay within `radius` (Levenberg and Marquardt)."""
    curvatures, axes = np.linalg.eigh(hessian)
    curvatures, slopes = np.maximum(curvatures, ROUNDING), axes.T @ gradient

    def overshoot(damping: float) -> float:
        return float(np.linalg.norm(slopes / (curvatures + damping))) - radius

    damping = 0.0
    if overshoot(damping) > 0:
        # At the upper end, even a flat surface would give a step of half the radius.
        damping = brentq(overshoot, 0.0, 2 * np.linalg.norm(slopes) / radius, rtol=1e-3)
    step: Array = -axes @ (slopes / (curvatures + damping))
    return step


def _stop_at_bounds(point: Array, step: Array, bounds: Bounds) -> Array:
    """Where the step ends, or first meets a bound. Clipping each coordinate instead could turn it uphill."""
    ahead = np.where(step < 0, bounds.lb, bounds.ub)
    shares = np.divide(ahead - point, step, out=np.full(len(step), np.inf), where=step != 0)
    share = min(1.0, shares.min())
    return np.where(shares <= share, ahead, point + share * step)
