import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, make_scorer, precision_score, recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score

from protocol_audit import AuditError, Study, audit
from protocol_audit.audits.design import design_of

X, y = make_classification(120, 5, weights=[0.85], class_sep=0.7, flip_y=0.05, random_state=3)
LABELS = np.where(y, "died", "survived")
TABLE = pd.DataFrame(X, columns=list("abcde")).assign(y=LABELS)
MODEL = LogisticRegression()


def run(scoring, folds):
    settings = {"target": "y", "positive": "died", "preprocess": "none", "protocols": [], "progress": False}
    return audit(MODEL, TABLE, scoring=scoring, cv=folds, jobs=1, **settings)


def test_they_follow_the_positive_class():
    folds = StratifiedKFold(2)
    expected = {
        "sensitivity": make_scorer(recall_score, pos_label="died"),
        "specificity": make_scorer(recall_score, pos_label="survived"),
        "ppv": make_scorer(precision_score, pos_label="died"),
        "npv": make_scorer(precision_score, pos_label="survived"),
        "brier": make_scorer(brier_score_loss, response_method="predict_proba", pos_label="died"),
    }
    for name, rows in run(list(expected), folds).scores.groupby("metric"):
        assert list(rows["score"]) == pytest.approx(
            cross_val_score(MODEL, X, LABELS, cv=folds, scoring=expected[name])
        )


def test_a_fold_that_calls_no_row_positive_does_not_count_as_a_ppv_of_zero():
    folds = StratifiedKFold(10)
    called = cross_val_predict(MODEL, X, y, cv=folds)
    assert not all(called[test].any() for _, test in folds.split(X, y))
    assert list(run("ppv", folds).scores["score"]) == pytest.approx([precision_score(y, called)])


@pytest.mark.parametrize(
    ("scoring", "target", "message"),
    [
        ("specificity", np.arange(120) % 3, "for two classes"),
        ("auc", X[:, 0] * X[:, 1], "is a quantity"),
        ("mae", np.resize([10, 20, 50], 120), "--task regression"),
    ],
)
def test_a_metric_must_suit_the_target(scoring, target, message):
    with pytest.raises(AuditError, match=message):
        design_of(Study("knn", (X, target), scoring=scoring))


def test_the_dummy_scores_what_a_guess_can():
    result = run(["sensitivity", "ppv", "npv", "f1"], StratifiedKFold(2))
    dummy, share = result.estimates.query("method == 'DUMMY'").set_index("metric")["score"], y.mean()
    expected = {"ppv": share, "npv": 1 - share, "f1": 2 * share / (1 + share)}
    assert dict(dummy) == pytest.approx(expected, abs=1e-3)
    assert "died as the positive class" in result.verdict and "beats the dummy" not in result.verdict
