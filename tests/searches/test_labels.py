"""On codes, a rewritten learner and scorer give what scikit-learn gives on the labels."""

import pickle
from functools import partial

import numpy as np
import pytest
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, make_scorer, recall_score, roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB

from protocol_audit import AuditError
from protocol_audit.searches.labels import in_codes
from protocol_audit.searches.settings import encode, readable

X, IS_RARE = make_classification(120, 5, weights=[0.75], flip_y=0.2, random_state=0)
PLAIN = LogisticRegression()


def cases(rare, common):
    def missed(y, predicted):
        return np.mean((y == rare) & (predicted != rare))

    def area(model, X, y):
        return roc_auc_score(y == rare, model.predict_proba(X)[:, list(model.classes_).index(rare)])

    disguised = partial(f1_score, pos_label=rare)
    disguised.__name__, disguised.__module__ = f1_score.__name__, f1_score.__module__
    f1 = make_scorer(f1_score, pos_label=rare)
    weights = {"class_weight": [None, {rare: 6}, {common: 6}]}
    return {
        "pos_label": (PLAIN, f1),
        "probabilities": (
            PLAIN,
            make_scorer(average_precision_score, response_method="predict_proba", pos_label=rare),
        ),
        "labels": (PLAIN, make_scorer(recall_score, labels=[rare], pos_label=rare, average="macro")),
        "partial": (PLAIN, make_scorer(disguised)),
        "own metric": (PLAIN, make_scorer(missed)),
        "own scorer": (PLAIN, area),
        "class_weight": (LogisticRegression(class_weight={rare: 6}), "accuracy"),
        "voting": (VotingClassifier([("a", LogisticRegression(class_weight={1: 6}))]), f1),
        "tuned voting": (
            GridSearchCV(
                make_pipeline(VotingClassifier([("a", PLAIN)])),
                {"votingclassifier__a__class_weight": [{0: 6}]},
                cv=2,
            ),
            f1,
        ),
        "sampler": (
            make_pipeline(RandomUnderSampler(sampling_strategy={common: 9}, random_state=0), PLAIN),
            f1,
        ),
        "grid": (GridSearchCV(PLAIN, [weights], scoring={"f1": f1}, refit="f1", cv=2), "accuracy"),
        "threshold": (FixedThresholdClassifier(PLAIN, threshold=0.1, pos_label=rare), "accuracy"),
        "constant": (DummyClassifier(strategy="constant", constant=rare), "accuracy"),
        "priors": (GaussianNB(priors=[0.9, 0.1]), "accuracy"),
    }


@pytest.mark.filterwarnings("ignore:Note that pos_label")
@pytest.mark.parametrize("case", cases(1, 2))
@pytest.mark.parametrize(
    ("rare", "common", "classes"), [(1, 2, (1, 2)), ("a", "b", ("a", "b")), (0, 1, (1, 0))]
)
def test_a_setting_refers_to_the_label(case, rare, common, classes):
    learner, scoring = cases(rare, common)[case]
    labels = np.where(IS_RARE, rare, common)
    codes = np.array([classes.index(label) for label in labels])
    split = [(np.arange(80), np.arange(80, 120))]
    score = partial(cross_val_score, X=X, cv=split, error_score="raise")
    expected = score(learner, y=labels, scoring=scoring)
    assert score(in_codes(learner, classes), y=codes, scoring=in_codes(scoring, classes)) == pytest.approx(
        expected
    )


def test_what_names_no_label_is_left_as_it_is():
    search = GridSearchCV(make_pipeline(PLAIN), {"logisticregression__C": np.logspace(0, 1)}, scoring="f1")
    for value in (search, make_scorer(f1_score), "f1", None):
        assert in_codes(value, ("no", "yes")) is value


def test_codes_still_work_where_they_cannot_be_labels():
    assert in_codes(LogisticRegression(class_weight={1: 6}), ("no", "yes")).class_weight == {1: 6}


def test_an_unknown_label_is_refused():
    with pytest.raises(AuditError, match="class_weight names the class 'Yes'"):
        in_codes(LogisticRegression(class_weight={"Yes": 6}), ("no", "yes"))


def test_reports_show_the_label():
    search = in_codes(GridSearchCV(PLAIN, {"class_weight": [{"no": 6}, {"yes": 6}]}), ("no", "yes"))
    choices = pickle.loads(pickle.dumps(search)).param_grid["class_weight"]
    stored = encode({"class_weight": dict(choices[1])}, choices)["class_weight"]
    assert (stored["choice"], readable(stored)) == (1, {"yes": 6})
