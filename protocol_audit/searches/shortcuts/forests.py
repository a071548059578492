"""Forests: under one seed, a smaller forest is the first trees of a larger one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from protocol_audit.searches.shortcuts import trees
from protocol_audit.searches.shortcuts.base import Predictions, Shortcut, from_probabilities, is_count

_FORESTS = (RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor)


def _shared_over(model: Any) -> tuple[str, ...]:
    is_known = type(model) in _FORESTS and is_count(model.n_estimators) and not model.oob_score
    return ("n_estimators",) if is_known else ()


def _fit(models: Sequence[Any], X: Any, y: Any, X_test: Any) -> list[Any]:
    forest = clone(max(models, key=lambda model: model.n_estimators))
    if not trees.grow(forest, X, y):
        forest.fit(X, y)
    X_test = forest._validate_X_predict(X_test)
    sizes = {model.n_estimators for model in models}
    total, means = np.zeros(()), {}
    for size, tree in enumerate(forest.estimators_, start=1):
        total = total + tree.tree_.predict(X_test)  # in the forest's order, which decides the rounding
        if size in sizes:
            means[size] = total / size
    return [_predicting(forest, means[model.n_estimators]) for model in models]


def _predicting(forest: Any, mean: Any) -> Predictions:
    if is_classifier(forest):
        return from_probabilities(forest, mean)
    return Predictions(forest, predict=lambda: mean[:, 0])


# A forest that is alone in its family still gains, by the way in which its trees are grown and asked.
FORESTS = Shortcut("forests", _shared_over, _fit, fewest_models=1)
