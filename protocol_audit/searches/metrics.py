"""The score of an audit, with its direction."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import RANSACRegressor
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline

from protocol_audit.errors import AuditError, suggest

ERROR = "error"
ERROR_IN_PERCENT = "error (%)"
# The modules whose `score` is accuracy or R². A Poisson regressor's, for one, is D².
_USUAL_SCORES = ("sklearn.base", "sklearn.dummy", "sklearn.neighbors", "catboost", "protocol_audit")


@dataclass(frozen=True)
class Metric:
    """`scoring` is the same measure as a scikit-learn scorer, for which higher is always better."""

    name: str
    higher_is_better: bool
    scoring: Any = field(repr=False)

    def __call__(self, model: Any, X: Any, y: Any) -> float:
        score = self.raw(model, X, y)
        if not math.isfinite(score):
            raise AuditError(
                f"{self.name} is {score} on these {len(y)} rows. Use larger test sets (--cv) or another"
                " --scoring."
            )
        return score

    def raw(self, model: Any, X: Any, y: Any) -> float:
        """The score, or NaN where these rows leave it undefined, as one class does the AUC."""
        if not self.higher_is_better:
            return 100 * float(np.mean(_refusing_nan(np.ravel(model.predict(X))) != y))
        try:
            score = float(get_scorer(self.scoring)(model, X, y))
        except ValueError:
            _check_predictions(model, X)
            if np.isin(getattr(model, "classes_", []), y).all():
                raise
            return math.nan  # log loss, for one, wants every class among the rows
        # scikit-learn's metrics refuse a prediction of NaN, and the user's may count it as a miss.
        if not (math.isfinite(score) and isinstance(self.scoring, str)):
            _check_predictions(model, X)
        return score if math.isfinite(score) else math.nan

    @property
    def needs_probabilities(self) -> bool:
        """Whether it may call `predict_proba`, as log loss does. A plain function may call anything."""
        method = getattr(get_scorer(self.scoring), "_response_method", "predict_proba")
        return method in ("predict_proba", ["predict_proba"], ("predict_proba",))

    def from_scorer(self, value: float) -> float:
        """A value of `scoring`, such as a search's best score, in this metric's units."""
        return value if self.higher_is_better else 100 * (1 - value)


@dataclass(frozen=True)
class MetricScorer:
    """A metric as a search's `scoring`: its own value, negated if lower is better."""

    metric: Metric

    def __call__(self, model: Any, X: Any, y: Any) -> float:
        score = self.metric(model, X, y)
        return score if self.metric.higher_is_better else -score


def _check_predictions(model: Any, X: Any) -> None:
    for method in ("predict", "predict_proba", "decision_function"):
        if hasattr(model, method):
            _refusing_nan(getattr(model, method)(X))


def _refusing_nan(predictions: Any) -> Any:
    if np.any(pd.isna(predictions)):
        raise AuditError("it predicted NaN. Look for missing values in its input, or a fit that diverged.")
    return predictions


def own_score(model: Any, X: Any, y: Any) -> float:
    """The scorer of a search with ``scoring=None``."""
    return float(model.score(X, y))


def default_scoring(model: Any) -> Any:
    """What the model's `score` measures: accuracy or R² where that is known, and otherwise `own_score`."""
    if isinstance(model, Pipeline):
        return default_scoring(model.steps[-1][1])
    if isinstance(model, RFE | RANSACRegressor) and model.estimator is not None:
        return default_scoring(model.estimator)
    home = getattr(getattr(type(model), "score", None), "__module__", "")
    if home.startswith(_USUAL_SCORES):
        return "r2" if is_regressor(model) else "accuracy"
    return own_score


def resolve_metric(scoring: Any = None, regression: bool = False) -> Metric:
    """By default the error in percent, or R² for regression, which is comparable across data sets."""
    if scoring is None:
        scoring = "r2" if regression else ERROR
    if callable(scoring):
        return _from_callable(scoring)
    name = str(scoring).strip().lower()
    if name in (ERROR, ERROR_IN_PERCENT):
        if regression:
            raise AuditError(
                "The error rate is a score for classes. For regression use --scoring r2, or another."
            )
        return Metric(ERROR_IN_PERCENT, False, "accuracy")
    if name not in get_scorer_names():
        raise AuditError(f"Unknown --scoring {scoring!r}. {suggest(name, [ERROR, *get_scorer_names()])}")
    return Metric(name, True, name)


def _from_callable(scorer: Any) -> Metric:
    if getattr(scorer, "__module__", "").startswith("sklearn.metrics.") and hasattr(scorer, "__name__"):
        raise AuditError(
            f"{scorer.__name__} is a metric, not a scorer, so its direction is unknown. "
            f"Pass make_scorer({scorer.__name__}, greater_is_better=...)."
        )
    name = getattr(getattr(scorer, "_score_func", scorer), "__name__", "score")
    return Metric(f"neg_{name}" if getattr(scorer, "_sign", 1) < 0 else name, True, scorer)
