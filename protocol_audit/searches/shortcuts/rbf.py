"""Support vector machines with an RBF kernel: every C and gamma starts from the same distances.

libsvm keeps its kernel in single precision. A matrix that rounds to the same values gives the same solver
steps, and so the very same model.
"""

import copy
import math
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.linalg.blas import ddot
from sklearn import config_context
from sklearn.svm import SVC, SVR
from sklearn.utils import check_array

from protocol_audit.searches.randomness import is_switched_on
from protocol_audit.searches.shortcuts.base import Predictions, Shortcut

# The matrices then take 100 MB, and libsvm, which computes only the columns that it needs, catches up.
MOST_ROWS = 2000
_EPSILON = float(np.finfo(np.float64).eps)


def _shared_over(model: Any) -> tuple[str, ...]:
    if type(model) not in (SVC, SVR) or model.kernel != "rbf":
        return ()
    if is_switched_on(getattr(model, "probability", False)):
        return ()
    is_number = isinstance(model.gamma, int | float) and 0 < model.gamma < math.inf
    if not (is_number or model.gamma in ("scale", "auto")):
        return ()
    return ("C", "gamma", "class_weight", "epsilon")


def _fit(models: Sequence[Any], X: Any, y: Any, X_test: Any) -> list[Any]:
    fitted: list[Any] = [None] * len(models)
    if len(y) > MOST_ROWS or not isinstance(X, np.ndarray) or not isinstance(X_test, np.ndarray):
        return fitted
    X, X_test = (check_array(rows, dtype=np.float64, order="C") for rows in (X, X_test))
    gammas = [_gamma(model, X) for model in models]
    if isinstance(models[0], SVC):
        # libsvm puts the rows in this order anyway, and then reads the kernel's memory straight through.
        order = np.argsort(y, kind="stable")
        X, y = X[order], y[order]
    distances, to_test = _squared_distances(X, X), cache(partial(_squared_distances, X_test, X))
    for gamma in dict.fromkeys(gammas):
        kernel, error = _kernel(X, distances, gamma), _relative_error(gamma, X, X_test)
        for index in (index for index, each in enumerate(gammas) if each == gamma):
            with config_context(assume_finite=True):
                model = copy.copy(models[index])
                model.kernel = "precomputed"
                model.fit(kernel, y)
            fitted[index] = _predictions(_as_rbf(model, X, gamma), X_test, to_test, error)
    return fitted


def _gamma(model: Any, X: Any) -> float:
    if model.gamma == "scale":
        return float(1.0 / (X.shape[1] * X.var())) if X.var() else 1.0
    return float(1.0 / X.shape[1] if model.gamma == "auto" else model.gamma)


def _squared_distances(rows: Any, others: Any) -> Any:
    distances = rows @ (-2 * others).T
    distances += (rows**2).sum(axis=1)[:, None]
    distances += (others**2).sum(axis=1)
    return distances


def _relative_error(gamma: float, *matrices: Any) -> float:
    """A bound on how far libsvm's value of the kernel lies from ours, which sums in another order."""
    longest = max((rows**2).sum(axis=1).max() for rows in matrices)
    return float(_EPSILON * (4 * gamma * (matrices[0].shape[1] + 4) * longest + 8))


def _kernel(X: Any, distances: Any, gamma: float) -> Any:
    """The few values that could round either way in single precision are computed as libsvm does it."""
    kernel, error = -gamma * distances, _relative_error(gamma, X)
    np.exp(kernel, out=kernel)
    low, high = (
        np.multiply(kernel, factor, out=np.empty(kernel.shape, np.float32))
        for factor in (1 - error, 1 + error)
    )
    doubtful = np.flatnonzero(low != high)
    if len(doubtful) > 10 * len(X):
        raise FloatingPointError("the rows lie too far from the origin for their distances to be shared")
    for i, j in zip(*np.divmod(doubtful, len(X)), strict=True):
        kernel[i, j] = math.exp(-gamma * (ddot(X[i], X[i]) + ddot(X[j], X[j]) - 2 * ddot(X[i], X[j])))
    np.fill_diagonal(kernel, 1)
    return kernel


def _as_rbf(precomputed: Any, X: Any, gamma: float) -> Any:
    """The same model, able to predict from rows."""
    model = copy.copy(precomputed)
    model.kernel, model._gamma, model.support_vectors_ = "rbf", gamma, X[model.support_]
    model.shape_fit_, model.n_features_in_ = X.shape, X.shape[1]
    return model


def _predictions(model: Any, X_test: Any, squared_distances: Any, error: float) -> Any:
    """Two classes are told apart by a sign, which the shared distances give unless a row is on the border."""
    if len(getattr(model, "classes_", ())) != 2:
        return model

    def predict() -> Any:
        weights, intercept = model.dual_coef_[0], model.intercept_[0]
        decision = np.exp(-model._gamma * squared_distances()[:, model.support_]) @ weights + intercept
        doubt = (error + 2 * len(weights) * _EPSILON) * (np.abs(weights).sum() + abs(intercept))
        if np.abs(decision).min() <= doubt:
            return model.predict(X_test)
        return model.classes_[(decision > 0).astype(int)]

    return Predictions(model, predict=predict, decision_function=partial(model.decision_function, X_test))


RBF = Shortcut("RBF distances", _shared_over, _fit)
