"""Ripley's mixture as Cawley uses it: four equally likely Gaussians in the plane, two for each class."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from protocol_audit.learners import KernelRidgeClassifier, KernelSearch
from protocol_audit.simulations.problems import ripley
from protocol_audit.tuning.curve import Scale, Trace
from protocol_audit.tuning.picks import Floats, History

CENTRES = np.array([[0.4, 0.7], [-0.3, 0.7], [-0.7, 0.3], [0.3, 0.3]])
LABELS = np.array([1, 1, -1, -1])
SPREAD = 0.2

# The cells of the quadrature reach five standard deviations beyond every centre.
_STEP = 0.01
_EDGES = (np.arange(-1.7, 1.405, _STEP), np.arange(-0.7, 1.705, _STEP))


def sample(rows: int, rng: np.random.Generator) -> tuple[Floats, NDArray[np.int_]]:
    components = rng.integers(len(CENTRES), size=rows)
    return CENTRES[components] + SPREAD * rng.standard_normal((rows, 2)), LABELS[components]


def bayes_error() -> float:
    """The lowest possible error, in percent."""
    return _error_of(_excess_of_positives() > 0)


def true_error(model: KernelRidgeClassifier) -> float:
    """The error in percent of a fitted model with an RBF or ARD kernel.

    Such a kernel is a product over the two axes, so the output on the whole grid is one matrix product.
    """
    across, up = (
        np.exp(-np.minimum(eta * ((edges[:-1] + _STEP / 2)[:, None] - centres) ** 2, 200))
        for eta, edges, centres in zip(
            np.broadcast_to(model.params_["eta"], 2), _EDGES, model.X_fit_.T, strict=True
        )
    )
    return _error_of((across * model.dual_coef_[:, 0]) @ up.T > -model.intercept_)


def _error_of(called_positive: NDArray[np.bool_]) -> float:
    """Calling everything negative errs on half. Each cell called positive mends its excess of positives."""
    return 100 * (0.5 - float(np.vdot(_excess_of_positives(), called_positive)))


@cache
def _excess_of_positives() -> Floats:
    """For each cell, the probability of a positive row in it less that of a negative one."""
    across, up = (
        np.diff(ndtr((edges[:, None] - centres) / SPREAD), axis=0)
        for edges, centres in zip(_EDGES, CENTRES.T, strict=True)
    )
    excess: Floats = (across * LABELS / len(LABELS)) @ up.T
    return excess


TRUE_ERROR = Scale("true error (%)")


def true_trace(search: KernelSearch, X: ArrayLike, y: ArrayLike) -> Trace:
    """Fit each leader of a fitted search on these rows. No other candidate can be on the curve."""
    results: dict[str, Any] = search.cv_results_
    history = History(-results["mean_test_score"])
    errors = np.full(len(history.losses), np.nan)
    for leader in history.shortlist():
        model = search.estimator_for(results["params"][leader]).fit(X, y)
        errors[leader] = ripley.true_error(model)
    leading = history.leading()
    return Trace(history.losses[leading], errors[leading])
