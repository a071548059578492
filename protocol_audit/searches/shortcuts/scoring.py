"""A search's scorers, where they look at nothing but a model's predictions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import accuracy_score, get_scorer
from sklearn.metrics._scorer import _Scorer

from protocol_audit.metrics import MetricScorer
from protocol_audit.searches.default_scoring import default_scoring, own_score

Scorer = Callable[[Any, Any, Any], float]


def scorings_of(search: Any) -> dict[str, Any] | None:
    """By the names that they have in `cv_results_`. None if one may look inside the whole pipeline."""
    scoring = search.scoring
    if scoring is None:
        return {"score": None} if hasattr(search.estimator, "score") else None
    if isinstance(scoring, list | tuple):
        scoring = {name: name for name in scoring}
    named = scoring if isinstance(scoring, dict) else {"score": scoring}
    return named if all(map(_needs_only_predictions, named.values())) else None


def _needs_only_predictions(scoring: Any) -> bool:
    if isinstance(scoring, MetricScorer):
        scoring = scoring.metric.scoring
    return isinstance(scoring, str) or type(scoring) is _Scorer


def scorer_for(scoring: Any, model: Any, is_repeatable: bool) -> Scorer:
    """`model` is unfitted. What is scored may be a stand-in for it, which has no `score` of its own."""
    if scoring is None:
        scoring = default_scoring(model) if is_repeatable else own_score
    scorer: Scorer = _accuracy if scoring == "accuracy" else get_scorer(scoring)
    return scorer


def _accuracy(model: Any, X: Any, y: Any) -> float:
    """scikit-learn's checks of the labels take longer than a small fit, and integers need none."""
    predicted = np.asarray(model.predict(X))
    if predicted.dtype.kind == y.dtype.kind == "i" and predicted.shape == y.shape:
        return float(np.mean(predicted == y))
    return float(accuracy_score(y, predicted))
