"""Boosting: a fit of fewer rounds is the beginning of a fit of more."""

import copy
import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

from sklearn.base import clone
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)

from protocol_audit.searches.randomness import is_switched_on
from protocol_audit.searches.shortcuts.base import Predictions, Shortcut, is_count

_CLASSIC = (GradientBoostingClassifier, GradientBoostingRegressor)
_HISTOGRAM = (HistGradientBoostingClassifier, HistGradientBoostingRegressor)
_XGBOOST = ("XGBClassifier", "XGBRegressor")
_LIGHTGBM = ("LGBMClassifier", "LGBMRegressor")
# Above this many rows, early_stopping="auto" stops early.
_AUTO_STOPPING_ROWS = 10_000


def _shared_over(model: Any) -> tuple[str, ...]:
    """Early stopping, and dropping trees as DART does, let later rounds change the earlier ones' result."""
    name = type(model).__name__
    if type(model) in _CLASSIC:
        only_adds = model.n_iter_no_change is None
    elif type(model) in _HISTOGRAM:
        only_adds = not is_switched_on(model.early_stopping)
    elif name in _XGBOOST:
        # Both libraries take further settings by many names, of which we know nothing.
        is_plain = model.booster in (None, "gbtree") and not getattr(model, "kwargs", None)
        only_adds = is_plain and not model.early_stopping_rounds
    elif name in _LIGHTGBM:
        further = model.get_params().keys() - inspect.signature(type(model)).parameters.keys()
        only_adds = model.boosting_type == "gbdt" and further <= {"verbose", "verbosity"}
    else:
        return ()
    return (_setting(model),) if only_adds and is_count(_rounds(model)) else ()


def _setting(model: Any) -> str:
    return "max_iter" if type(model) in _HISTOGRAM else "n_estimators"


def _rounds(model: Any) -> Any:
    return getattr(model, _setting(model))


def _fit(models: Sequence[Any], X: Any, y: Any, X_test: Any) -> list[Any]:
    longest = clone(max(models, key=_rounds))
    if type(longest) in _HISTOGRAM and longest.early_stopping and len(y) > _AUTO_STOPPING_ROWS:
        return [None] * len(models)
    longest.fit(X, y)
    # LightGBM keeps no tree of a round that finds no split, and then round n is no longer tree n.
    if type(longest).__name__ in _LIGHTGBM and longest.booster_.current_iteration() < _rounds(longest):
        return [None] * len(models)
    return [_cut_to(longest, int(_rounds(model)), X_test) for model in models]


def _cut_to(longest: Any, rounds: int, X_test: Any) -> Any:
    if type(longest) in (*_CLASSIC, *_HISTOGRAM):
        shorter, trees = copy.copy(longest), "estimators_" if type(longest) in _CLASSIC else "_predictors"
        setattr(shorter, trees, getattr(longest, trees)[:rounds])
        return shorter
    is_xgboost = type(longest).__name__ in _XGBOOST
    limit = {"iteration_range": (0, rounds)} if is_xgboost else {"num_iteration": rounds}
    methods = [name for name in ("predict", "predict_proba", "decision_function") if hasattr(longest, name)]
    return Predictions(
        longest, **{name: partial(getattr(longest, name), X_test, **limit) for name in methods}
    )


ROUNDS = Shortcut("boosting rounds", _shared_over, _fit)
