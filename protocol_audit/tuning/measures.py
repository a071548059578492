"""The measure by which a search picks, in a form that can be taken again on other rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_expit
from sklearn.base import is_regressor
from sklearn.metrics import check_scoring

from protocol_audit.learners import (
    CrossValidation,
    KernelLogisticRegression,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    KernelSearch,
    Press,
    Regularised,
    SplitSample,
    ValidationSet,
)
from protocol_audit.metrics import Metric, resolve_metric
from protocol_audit.searches.kinds import Search
from protocol_audit.tuning.curve import Scale
from protocol_audit.tuning.estimates import Floats

OBJECTIVE = "objective"
"""The name of a measure that we know nothing of."""

_SQUARED_ERRORS = (Press, CrossValidation, SplitSample, ValidationSet)


@dataclass(frozen=True)
class Measure:
    """`scorer` is a scikit-learn scorer, or None for a criterion that only training rows have.

    `shown` turns its values, and the search's own scores, into the units of `scale`.
    """

    scale: Scale
    scorer: Any
    shown: Callable[[Floats], Floats]


def metric_of(scoring: Any) -> Metric:
    """The metric that a scorer stands for. Accuracy is shown as the error in percent, as everywhere."""
    return resolve_metric(None if scoring == "accuracy" else scoring)


def scale_of(metric: Metric) -> Scale:
    return Scale(metric.name, metric.higher_is_better)


def own_measure(search: Search, metric: Metric | None = None) -> Measure:
    """What `search` picks by: in the units of `metric`, if that is the same measure."""
    if isinstance(search.search, KernelSearch):
        return _kernel_measure(search.search)
    if search.scoring is None:
        higher = getattr(search.search, "direction", None) != "minimize"
        return Measure(Scale(OBJECTIVE, higher), None, np.positive if higher else np.negative)
    own = metric if metric and metric.scoring == search.scoring else metric_of(search.scoring)
    return Measure(scale_of(own), search.scoring, np.vectorize(own.from_scorer, otypes=[float]))


def score(scoring: Any, model: Any, X: Any, y: Any) -> float:
    """By a scorer or its name or, for None, by the model's own `score`."""
    return float(check_scoring(model, scoring)(model, X, y))


def neg_squared_error(model: Any, X: Any, y: Any) -> float:
    """What kernel ridge searches minimise: a classifier's outputs are compared with targets of ±1."""
    if is_regressor(model):
        return -float(np.mean((model.predict(X) - y) ** 2))
    return -float(np.mean((1 - _margins(model, X, y)) ** 2))


def neg_cross_entropy(model: Any, X: Any, y: Any) -> float:
    return float(np.mean(log_expit(_margins(model, X, y))))


def _margins(model: Any, X: Any, y: Any) -> Floats:
    """Outputs times their targets, with a column for each class that is set against the rest."""
    outputs = model.decision_function(X).reshape(len(y), -1)
    classes = model.classes_[-outputs.shape[1] :]
    margins: Floats = np.where(np.asarray(y)[:, None] == classes, outputs, -outputs)
    return margins


def _kernel_measure(search: KernelSearch) -> Measure:
    model, criterion = search.estimator, search.criterion
    if isinstance(criterion, Regularised):
        return Measure(Scale("regularised criterion"), None, np.negative)
    if isinstance(model, KernelLogisticRegression):
        return Measure(Scale("cross-entropy"), neg_cross_entropy, np.negative)
    if not isinstance(model, KernelRidgeClassifier | KernelRidgeRegressor):
        return Measure(Scale("−log evidence"), None, np.negative)
    if criterion is None or isinstance(criterion, _SQUARED_ERRORS):
        return Measure(Scale("squared error"), neg_squared_error, np.negative)
    return Measure(Scale("selection criterion"), None, np.negative)
