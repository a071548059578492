"""What a shortcut consists of, and which estimators may take one."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Number
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector
from sklearn.feature_selection import chi2, f_classif, f_regression, r_regression
from sklearn.utils import Tags, get_tags

from protocol_audit.learners.steps import f_test
from protocol_audit.searches.parts import is_estimator

_LIBRARIES = ("sklearn.", "imblearn.", "xgboost.sklearn", "lightgbm.sklearn")
# Isomap draws from the global generator, and has no seed to say so.
_UNSEEDED = ("sklearn.manifold",)
# Mutual information is not among them, since it adds noise.
_PURE_FUNCTIONS = (chi2, f_classif, f_regression, f_test, r_regression)
_PLAIN_VALUES = (str, Number, np.generic, np.ufunc, np.dtype, slice, range, make_column_selector)


class Shortcut(NamedTuple):
    """`shared_over(model)` names the settings in which models may differ and still share their work.
    It names none for a model that the shortcut does not recognise.

    `fit(models, X, y, X_test)` gives for each model something that predicts `X_test` exactly as that model
    would after its own fit. Where it cannot be sure of that it gives None, and the model is fitted alone.
    """

    name: str
    shared_over: Callable[[Any], tuple[str, ...]]
    fit: Callable[[Sequence[Any], Any, Any, Any], Sequence[Any]]
    fewest_models: int = 2


class Predictions:
    """Stands in for a fitted model before a scorer, and answers for one fold's validation rows only."""

    def __init__(self, like: Any, **methods: Callable[[], Any]) -> None:
        self._like = like
        if hasattr(like, "classes_"):
            self.classes_ = like.classes_
        for name, answer in methods.items():
            setattr(self, name, _as_method(name, answer))

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._like)


def _as_method(name: str, answer: Callable[[], Any]) -> Callable[[Any], Any]:
    def method(X: Any) -> Any:
        return answer()

    method.__name__ = name  # scikit-learn's scorers go by it
    return method


def from_probabilities(like: Any, probabilities: Any) -> Predictions:
    """For a classifier that predicts its most probable class, and the first of those that tie."""
    return Predictions(
        like, predict=lambda: like.classes_[probabilities.argmax(axis=1)], predict_proba=lambda: probabilities
    )


def is_count(value: Any) -> bool:
    """A model with anything else in place of a count is fitted alone, so that it fails as it should."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0


def is_repeatable(value: Any) -> bool:
    """Whether an estimator's fit depends on nothing but its settings and its rows.

    It must be a library's own, and seeded, through and through.
    Nothing is known of a subclass or a function of the user's, which may count its calls or draw at random.
    """
    if value is None or isinstance(value, _PLAIN_VALUES):
        return True
    if isinstance(value, type):
        return issubclass(value, np.generic | Number)  # a dtype
    if isinstance(value, np.ndarray | pd.Index):
        return value.dtype != object or is_repeatable(value.tolist())
    if isinstance(value, list | tuple):
        return all(map(is_repeatable, value))
    if isinstance(value, Mapping):
        return all(map(is_repeatable, value.values()))
    if is_estimator(value):
        return _is_repeatable_estimator(value)
    if type(value).__module__ == "sklearn.model_selection._split":
        return not getattr(value, "shuffle", True) or isinstance(getattr(value, "random_state", 0), Integral)
    return any(value is function for function in _PURE_FUNCTIONS)


def _is_repeatable_estimator(estimator: Any) -> bool:
    module, settings = type(estimator).__module__, estimator.get_params(deep=False)
    return (
        module.startswith(_LIBRARIES)
        and not module.startswith(_UNSEEDED)
        and isinstance(settings.get("random_state", 0), Integral)
        and not settings.get("sample_posterior")  # such an imputer draws anew whenever it transforms
        and is_repeatable(settings)
    )
