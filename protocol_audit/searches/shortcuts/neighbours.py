"""Nearest neighbours: the k nearest are the first k of one longer query."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from protocol_audit.searches.shortcuts.base import Shortcut, from_probabilities, is_count

_EPSILON = np.finfo(np.float64).eps


def _shared_over(model: Any) -> tuple[str, ...]:
    if type(model) not in (KNeighborsClassifier, KNeighborsRegressor):
        return ()
    is_known = (
        is_count(model.n_neighbors)
        and model.weights in ("uniform", "distance")
        and model.metric in ("minkowski", "euclidean", "manhattan")
        and model.p in (1, 2)
        and model.metric_params is None
    )
    return ("n_neighbors", "weights") if is_known else ()


def _fit(models: Sequence[Any], X: Any, y: Any, X_test: Any) -> list[Any]:
    # From half of the rows on, scikit-learn turns to an algorithm whose distances are rounded otherwise.
    sizes = [model.n_neighbors for model in models if model.n_neighbors < len(y) // 2]
    if not sizes or np.asarray(X).dtype != np.float64:
        return [None] * len(models)
    widest = copy.copy(models[0])
    widest.n_neighbors = max(sizes)
    widest.fit(X, y)
    distances, neighbours = widest.kneighbors(X_test, max(sizes) + 1)
    # Which of two equally distant rows comes first depends on k, so a tie sends a model to its own fit.
    is_tie = (np.diff(distances**2, axis=1) <= _rounding_error(X, X_test)).any(axis=0)
    # For each row, k and class: the votes among the k nearest. Regression has no classes.
    votes = np.cumsum(y[neighbours][:, :, None] == getattr(widest, "classes_", np.empty(0)), axis=1)

    fitted: list[Any] = []
    for model in models:
        k = model.n_neighbors
        if k not in sizes:
            fitted.append(None)
        elif isinstance(model, KNeighborsClassifier) and model.weights == "uniform":
            fitted.append(None if is_tie[k - 1] else from_probabilities(widest, votes[:, k - 1] / k))
        else:  # a sum, for which the order within the k matters too
            nearest = distances[:, :k].copy(), neighbours[:, :k].copy()
            fitted.append(None if is_tie[:k].any() else _given_neighbours(widest, model, *nearest))
    return fitted


def _rounding_error(X: Any, X_test: Any) -> float:
    """A generous bound on the error of a squared distance, by any of scikit-learn's algorithms."""
    longest = max(np.abs(np.asarray(rows)).sum(axis=1).max() for rows in (X, X_test))
    return float(16 * (X.shape[1] + 4) * _EPSILON * longest**2)


def _given_neighbours(widest: Any, model: Any, distances: Any, neighbours: Any) -> Any:
    """The model, with the answer to its query at hand."""
    fitted = copy.copy(widest)
    fitted.n_neighbors, fitted.weights = model.n_neighbors, model.weights
    fitted.kneighbors = lambda X, return_distance=True: (
        (distances, neighbours) if return_distance else neighbours
    )
    return fitted


NEIGHBOURS = Shortcut("neighbours", _shared_over, _fit)
