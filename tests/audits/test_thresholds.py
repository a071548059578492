"""threshold-on-test and its honest twin, against scikit-learn's ROC curve and its own threshold search."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import f1_score, roc_curve
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from protocol_audit import AuditError, Study, audit
from protocol_audit.audits.design import design_of
from protocol_audit.datasets import Rows
from protocol_audit.engine.thresholds import best_threshold, threshold_within
from protocol_audit.metrics import meaning_of

X, y = make_classification(150, 6, weights=[0.8], flip_y=0.2, class_sep=0.6, random_state=0)
FOLDS = list(StratifiedKFold(3).split(X, y))


def youden(y, scores):
    """The sensitivity and specificity at the best point of the ROC curve, and the score just above it."""
    false, true, cuts = roc_curve(y, scores, drop_intermediate=False)
    best = np.argmax(true - false)
    return true[best], 1 - false[best], (cuts[best] + cuts[best + 1]) / 2


@pytest.mark.parametrize(
    ("model", "method"), [(LogisticRegression(), "predict_proba"), (RidgeClassifier(), "decision_function")]
)
def test_both_thresholds_are_those_of_the_roc_curve(model, method):
    settings = {"protocols": "threshold-on-test", "cv": FOLDS, "lockbox": 0, "jobs": 1, "progress": False}
    result = audit(model, (X, y), scoring=["auc", "sensitivity", "specificity"], **settings)
    found = result.scores.set_index(["protocol", "split", "metric"])["score"].sort_index()
    for number, (train, test) in enumerate(FOLDS, start=1):
        scores = getattr(model.fit(X[train], y[train]), method)(X[test]).reshape(len(test), -1)[:, -1]
        honest, flawed = found["internal", number], found["threshold-on-test", number]
        assert flawed["sensitivity"] + flawed["specificity"] == pytest.approx(
            sum(youden(y[test], scores)[:2])
        )
        inner = StratifiedKFold(5, shuffle=True, random_state=0)
        unseen = cross_val_predict(model, X[train], y[train], cv=inner, method=method)
        called = scores > youden(y[train], unseen.reshape(len(train), -1)[:, -1])[2]
        assert honest["sensitivity"] == pytest.approx(called[y[test] == 1].mean())
        assert honest["specificity"] == pytest.approx(1 - called[y[test] == 0].mean())
        assert honest["auc"] == flawed["auc"]


@pytest.mark.parametrize("seed", range(5))
def test_no_threshold_does_better_even_among_tied_scores(seed):
    random = np.random.default_rng(seed)
    scores, truth = random.integers(6, size=30), random.random(30) < 0.4
    picked = best_threshold(scores, truth, meaning_of("f1").definition)
    assert f1_score(truth, scores > picked) == max(f1_score(truth, scores >= cut) for cut in range(6))


def test_the_honest_threshold_is_picked_on_other_groups():
    seen = []

    class Recording(LogisticRegression):
        def fit(self, X, y):
            self.groups_ = set(X[:, 0])
            return super().fit(X, y)

        def predict_proba(self, X):
            seen.append(self.groups_ & set(X[:, 0]))
            return super().predict_proba(X)

    rows = Rows(np.c_[np.arange(150) // 5, X], y, np.arange(150) // 5)
    threshold_within(Recording().fit(rows.X, y), rows, None, 0, 1, meaning_of("f1").definition)
    assert seen == [set()] * 5


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scoring": ["auc", "brier"]}, "no --scoring depends on a threshold"),
        ({"data": (X, np.arange(150) % 3)}, "two classes"),
        ({"protocols": ["threshold-on-test", "best-cv-score"], "scoring": "f1"}, "separate runs"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(AuditError, match=message):
        design_of(
            Study(**{"learners": "logistic", "data": (X, y), "protocols": "threshold-on-test"} | settings)
        )


def test_all_does_not_change_the_honest_model():
    design = design_of(Study("logistic", (X, y), protocols="all", lockbox=0))
    assert design.threshold_by is None and "only when named" in design.left_out["threshold-on-test"]
