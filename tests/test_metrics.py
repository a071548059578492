import math

import numpy as np
import pytest
from sklearn import metrics as reference
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer_names, make_scorer

from protocol_audit.errors import AuditError
from protocol_audit.metrics import (
    DEFINITIONS,
    Counts,
    direction_of,
    meaning_of,
    resolve_metric,
    resolve_metrics,
    same_metric,
)

X, y = make_classification(80, 4, flip_y=0.3, weights=[0.65], random_state=0)
MODEL = LogisticRegression().fit(X, y)
CALLED = MODEL.predict(X)
EXPECTED = {
    "accuracy": reference.accuracy_score(y, CALLED),
    "balanced_accuracy": reference.balanced_accuracy_score(y, CALLED),
    "sensitivity": reference.recall_score(y, CALLED),
    "specificity": reference.recall_score(y, CALLED, pos_label=0),
    "ppv": reference.precision_score(y, CALLED),
    "npv": reference.precision_score(y, CALLED, pos_label=0),
    "f1": reference.f1_score(y, CALLED),
    "jaccard": reference.jaccard_score(y, CALLED),
    "mcc": reference.matthews_corrcoef(y, CALLED),
}


@pytest.mark.parametrize(
    ("higher", "names"),
    [
        (
            True,
            ["accuracy", "Top-1 Acc. (%)", "roc_auc", "F1-score", "neg_mean_squared_error", "R²", "foo ↑"],
        ),
        (False, ["Test Error Rate", "RMSE", "log_loss", "-Log Evidence", "negative log likelihood", "x ↓"]),
        (None, ["score", "error reduction", "accuracy drop", "1 - AUC", "bias", "", "time saved", "F"]),
    ],
)
def test_direction_is_known_only_from_a_whole_name(higher, names):
    assert [direction_of(name) for name in names] == [higher] * len(names)


def test_no_spelling_names_two_metrics():
    spellings = [name for each in DEFINITIONS for name in (each.name.replace("_", ""), *each.aliases.split())]
    assert len(spellings) == len(set(spellings))


def test_scikit_learns_scorers_are_never_misread():
    assert {direction_of(name) for name in get_scorer_names()} == {True, None}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("top-1 accuracy", "top5_acc"),
        ("macro F1", "f1_micro"),
        ("val_auc", "test AUC"),
        ("accuracy", "balanced accuracy"),
        ("precision", "average precision"),
        ("mean absolute error", "median absolute error"),
        ("mse", "neg_mean_squared_error"),
        ("NDCG@5", "NDCG@10"),
        ("best accuracy", "final accuracy"),
    ],
)
def test_different_metrics(first, second):
    assert not same_metric(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Recall", "sensitivity"),
        ("Macro-F1", "f1_macro"),
        ("val_acc", "Valid accuracy"),
        ("a_b", "A B"),
    ],
)
def test_aliases(first, second):
    assert same_metric(first, second)


@pytest.mark.parametrize("name", EXPECTED)
def test_scores_by_name_and_from_counts_agree_with_scikit_learn(name):
    tn, fp, fn, tp = reference.confusion_matrix(y, CALLED).ravel()
    assert resolve_metric(name)(MODEL, X, y) == pytest.approx(EXPECTED[name])
    assert meaning_of(name).definition.from_counts(Counts(tp, fp, fn, tn)) == pytest.approx(EXPECTED[name])
    assert Counts(tp, fp, fn, tn).kappa() == pytest.approx(reference.cohen_kappa_score(y, CALLED))


def test_the_brier_score_is_a_loss():
    brier = resolve_metric("brier")
    assert not brier.higher_is_better
    assert brier(MODEL, X, y) == pytest.approx(reference.brier_score_loss(y, MODEL.predict_proba(X)[:, 1]))


@pytest.mark.parametrize("name", ["sensitivity", "npv", "f1", "f1_macro", "balanced_accuracy"])
def test_rows_of_one_class_have_no_score_and_not_a_score_of_zero(name):
    assert math.isnan(resolve_metric(name).raw(MODEL, X[y == 0], y[y == 0]))


def test_what_a_scorer_is_called_does_not_decide_what_it_is():
    def accuracy(y, predicted):
        return np.sum(y == predicted)

    renamed, own = resolve_metrics({"error (%)": "roc_auc", "r2": make_scorer(accuracy)}, False)
    assert renamed.meaning == meaning_of("roc_auc")
    assert renamed(MODEL, X, y) == resolve_metric("roc_auc")(MODEL, X, y)
    assert own.meaning.bounds == (-math.inf, math.inf)


def test_units():
    names = ["error (%)", "Percent_correct", "neg_mean_absolute_percentage_error", "MAPE (%)"]
    assert [meaning_of(name).in_percent for name in names] == [True, True, False, True]


def test_a_mistyped_name():
    with pytest.raises(AuditError, match="Did you mean 'specificity'"):
        resolve_metric("specifity")
