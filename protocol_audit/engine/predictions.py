"""A model's predictions for its test rows: made once, kept in the store, and scored again when pooled."""

from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from io import BytesIO
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.utils import Tags, get_tags

from protocol_audit.engine.preprocessing import Evaluation
from protocol_audit.learners import KernelRidgeClassifier
from protocol_audit.metrics import Metric, refusing_nan
from protocol_audit.rows import copy_rows
from protocol_audit.searches.labels import places_among

Predictions = Mapping[str, Any]
"""Arrays by name: `row`, `y`, and what the model's methods returned. Classes are places in order of code."""

PREDICTED = ("predict", "predict_proba", "decision_function")


class Remembering:
    """A fitted model before the scorers of one set of rows. It makes each kind of prediction once."""

    def __init__(self, model: Any, X: Any) -> None:
        self._model, self._X = model, X
        self.answers: dict[str, Any] = {}

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._model)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._model, name)
        if name not in PREDICTED:
            return found

        def answer(X: Any = None) -> Any:
            if name == "predict" and type(self._model) is KernelRidgeClassifier:
                return self._model.labels_at(self.decision_function())  # its margins are kept as well
            if name not in self.answers:
                self.answers[name] = refusing_nan(np.asarray(found(copy_rows(self._X))))
            return self.answers[name].copy()

        answer.__name__ = name  # by which scikit-learn tells probabilities from margins
        return answer


def methods_read_by(metrics: Sequence[Metric], model: Any) -> list[str]:
    """The methods of this model from whose predictions these metrics can be computed again."""
    methods = []
    for metric in metrics:
        if metric.is_poolable:
            choices = np.ravel(get_scorer(metric.scoring)._response_method)
            methods += [str(method) for method in choices if hasattr(model, method)][:1]
    return methods


def methods_for_readers(model: Any) -> list[str]:
    """Those that `Result.predictions` shows: the prediction, and the probabilities or else the margin."""
    return ["predict", "predict_proba" if hasattr(model, "predict_proba") else "decision_function"]


def predictions_of(evaluation: Evaluation, methods: Sequence[str], classes: Any) -> Predictions:
    """`classes` are all those of the data set, in the order of their codes, or None for a quantity."""
    arrays = {"row": evaluation.rows.astype(np.int32), "y": _coded(evaluation.y, classes)}
    for method in dict.fromkeys(methods):
        # A model may lack the method or refuse it. No split's score depends on these.
        with suppress(Exception):
            arrays[method] = _aligned(
                method, getattr(evaluation.model, method)(evaluation.X), evaluation.model, classes
            )
    return arrays


def pack(arrays: Predictions) -> str:
    packed = BytesIO()
    np.savez(packed, **arrays)
    return b64encode(packed.getvalue()).decode("ascii")


def _aligned(method: str, values: Any, model: Any, classes: Any) -> Any:
    """A fold's model may know only some of the classes."""
    if method == "predict":
        return _coded(np.ravel(values), classes)
    known = _coded(model.classes_, classes)
    if method == "predict_proba":
        probabilities = np.zeros((len(values), len(classes)))
        probabilities[:, known] = values
        return probabilities
    if len(known) < len(classes):
        raise ValueError("a margin for an unknown class cannot be made up")
    if np.ndim(values) == 1 and known[0] > known[1]:
        return -np.asarray(values, dtype=float)  # the model's later class is not the positive one
    return np.asarray(values, dtype=float)


def _coded(values: Any, classes: Any) -> Any:
    if classes is None:
        return np.asarray(values, dtype=float)
    codes = places_among(classes, np.asarray(values))
    if (codes < 0).any():
        raise ValueError("these are not the data set's classes")
    return codes.astype(np.min_scalar_type(len(classes)))


def unpack(text: str) -> Predictions:
    with np.load(BytesIO(b64decode(text)), allow_pickle=False) as arrays:
        return dict(arrays)


def pooled(parts: Sequence[Predictions]) -> Predictions:
    """One after the other, with the arrays that all of them have."""
    names = set.intersection(*(set(part) for part in parts))
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


def score_predictions(predictions: Predictions, metric: Metric, classes: Any, kept: Any = None) -> float:
    """The metric of these predictions, or of those in the mask `kept`. NaN where it is undefined."""
    if not metric.is_poolable:
        return float("nan")
    positions = np.arange(len(predictions["y"])) if kept is None else np.flatnonzero(kept)
    if (quick := _by_formula(metric, predictions, positions, classes)) is not None:
        return metric.from_scorer(quick)
    y, model = predictions["y"], _ReplayedRegressor() if classes is None else _ReplayedClassifier()
    for method in predictions.keys() & PREDICTED:
        values = predictions[method]
        if method == "predict" and classes is not None:
            values = classes[values]
        setattr(model, method, _looking_up(method, values))
    if classes is not None:
        y, model.classes_ = classes[y], classes
    try:
        return metric.without_calls_as_zero().raw(model, positions, y[positions])
    except (AttributeError, ValueError):  # what the metric needs was not predicted, or a class is absent
        return float("nan")


def _by_formula(metric: Metric, predictions: Predictions, positions: Any, classes: Any) -> float | None:
    """The scorer's value for the usual metrics, or None. A scorer's checks cost more than a small search."""
    y = predictions["y"][positions]
    if len(y) < 2 or y.min() == y.max():
        return None  # the scorer knows what is undefined
    is_binary = classes is not None and len(classes) == 2
    if metric.scoring == "roc_auc" and is_binary and predictions.keys() & PREDICTED[1:]:
        has_margins = "decision_function" in predictions
        values = predictions["decision_function"] if has_margins else predictions["predict_proba"][:, 1]
        n_positive = int(y.sum(dtype=int))
        wins = rankdata(values[positions])[y == 1].sum() - n_positive * (n_positive + 1) / 2
        return float(wins / (n_positive * (len(y) - n_positive)))
    if "predict" not in predictions:
        return None
    predicted = predictions["predict"][positions]
    match metric.scoring:
        case "accuracy":
            return float(np.mean(predicted == y))
        case "balanced_accuracy":
            return float(np.mean([np.mean(predicted[y == code] == code) for code in np.unique(y)]))
        case "r2" if classes is None:
            return float(1 - np.mean((predicted - y) ** 2) / y.var())
        case "neg_mean_squared_error" if classes is None:
            return float(-np.mean((predicted - y) ** 2))
        case "neg_mean_absolute_error" if classes is None:
            return float(-np.mean(np.abs(predicted - y)))
    return None


def _looking_up(method: str, values: Any) -> Any:
    def look_up(positions: Any) -> Any:
        return values[positions]

    look_up.__name__ = method  # by which scikit-learn tells probabilities from margins
    return look_up


class _ReplayedClassifier(ClassifierMixin, BaseEstimator):
    """A scorer wants a model. This one's features are positions in predictions that were made before."""


class _ReplayedRegressor(RegressorMixin, BaseEstimator):
    pass
