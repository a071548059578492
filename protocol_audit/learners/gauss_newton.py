"""A trust-region Gauss–Newton method in a box, for a loss that costs far more than choosing a step.

Gauss–Newton's Hessian leaves out a term that is large where the residuals are, as they are in any noisy
problem. The last gradients make up for it, by BFGS updates. scipy's `least_squares` has no such correction.
"""

from collections import deque
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, brentq

from protocol_audit.learners.linalg import Array
from protocol_audit.learners.optimisers import ROUNDING, Function, promises_little, steepest_slope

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
