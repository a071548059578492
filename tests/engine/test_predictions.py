"""Kept predictions give the scores that scikit-learn's scorers gave."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier

from protocol_audit.engine.predictions import methods_read_by, pack, predictions_of, score_predictions, unpack
from protocol_audit.engine.preprocessing import Evaluation
from protocol_audit.metrics import resolve_metric

OF_CLASSES = ["accuracy", "balanced_accuracy", "f1_macro"]
CASES = [
    (KNeighborsClassifier(3), 2, [*OF_CLASSES, "roc_auc", "neg_log_loss"]),
    (RidgeClassifier(), 2, ["roc_auc"]),
    (KNeighborsClassifier(3), 3, [*OF_CLASSES, "roc_auc_ovr"]),
    (Ridge(), 3, ["r2", "neg_mean_squared_error", "neg_mean_absolute_error"]),
]


@pytest.mark.parametrize(("model", "n_classes", "names"), CASES)
def test_any_subset_scores_as_in_scikit_learn(model, n_classes, names):
    X, y = make_classification(900, 5, n_informative=3, n_classes=n_classes, flip_y=0.3, random_state=0)
    model.fit(X[:50], y[:50])
    classes, metrics = getattr(model, "classes_", None), [resolve_metric(name) for name in names]
    evaluation = Evaluation(model, X, y, np.arange(len(y)))
    predictions = unpack(pack(predictions_of(evaluation, methods_read_by(metrics, model), classes)))
    for share in (0.05, 0.95):
        kept = np.random.default_rng(0).random(len(y)) < share
        for metric in metrics:
            expected = get_scorer(metric.scoring)(model, X[kept], y[kept])
            assert score_predictions(predictions, metric, classes, kept) == pytest.approx(expected)
