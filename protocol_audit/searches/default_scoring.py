"""What a search with ``scoring=None`` picks by: its model's own `score`."""

from typing import Any

from sklearn.base import is_regressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import RANSACRegressor
from sklearn.pipeline import Pipeline

# The modules whose `score` is accuracy or R². A Poisson regressor's, for one, is D².
_USUAL_SCORES = ("sklearn.base", "sklearn.dummy", "sklearn.neighbors", "catboost", "protocol_audit")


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
