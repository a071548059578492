"""Tells the estimators whose fit depends on nothing but their settings and their rows."""

from collections.abc import Mapping
from numbers import Integral, Number
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector
from sklearn.feature_selection import chi2, f_classif, f_regression, r_regression

from protocol_audit.searches.parts import is_estimator

_LIBRARIES = ("sklearn.", "imblearn.", "xgboost.sklearn", "lightgbm.sklearn")
# Isomap draws from the global generator, and has no seed to say so.
_UNSEEDED = ("sklearn.manifold",)
# Mutual information is not among them, since it adds noise.
_PURE_FUNCTIONS = (chi2, f_classif, f_regression, r_regression)
_PLAIN_VALUES = (str, Number, np.generic, np.ufunc, np.dtype, slice, range, make_column_selector)


def is_repeatable(value: Any) -> bool:
    """Whether an estimator is a library's own, and seeded, through and through.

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
