from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris, make_classification
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from protocol_audit import AuditError, EvolutionaryFeatureSearch, FinalSelection, audit
from protocol_audit.datasets import Rows
from protocol_audit.learners import builtin_learner
from protocol_audit.searches import adapt
from protocol_audit.tuning.searched import set_aside

X, Y = make_classification(80, 6, random_state=0)
NUMBERED = np.column_stack([np.arange(80), X])
SMOOTHING = {"var_smoothing": [1e-9, 1]}


class Sign(ClassifierMixin, BaseEstimator):
    """Predicts by one column's sign, and records the numbers of the rows that it meets."""

    calls: ClassVar[list] = []

    def __init__(self, column=1):
        self.column = column

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.calls.append(("fit", set(X[:, 0])))
        return self

    def decision_function(self, X):
        self.calls.append(("score", set(X[:, 0])))
        return X[:, self.column]

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


@pytest.mark.parametrize("among", ["leaders", "all"])
def test_the_pick_is_made_on_rows_that_the_search_never_saw(among):
    Sign.calls.clear()
    search = RandomizedSearchCV(Sign(), {"column": range(1, 7)}, n_iter=6, cv=2, scoring="roc_auc")
    fitted = FinalSelection(search, among=among, final_size=0.25, random_state=0).fit(NUMBERED, Y)

    *earlier, (_, final), last = Sign.calls
    assert last == ("fit", set(range(80)))
    assert len(final) == 20
    assert all(not rows & final or (kind, rows) == ("score", final) for kind, rows in earlier)

    inner, rows = fitted.search_.cv_results_, sorted(map(int, final))
    seen = inner["mean_test_score"]
    considered = [i for i in range(6) if among == "all" or all(seen[i] > seen[:i])]
    scores = [roc_auc_score(Y[rows], NUMBERED[rows, inner["params"][i]["column"]]) for i in considered]
    assert fitted.cv_results_["search_index"].tolist() == considered
    assert fitted.cv_results_["mean_test_score"] == pytest.approx(scores)
    assert fitted.best_params_ == inner["params"][considered[np.argmax(scores)]]
    assert fitted.best_estimator_.column == fitted.best_params_["column"]


def test_a_pipeline_that_ends_in_a_search_is_wrapped_whole():
    wrapper = FinalSelection(make_pipeline(StandardScaler(), builtin_learner("krr")), random_state=0)
    assert is_classifier(wrapper)
    assert adapt(wrapper).hidden_tuners == []
    fitted = wrapper.fit(X, Y)
    again = wrapper.estimator_for(fitted.best_params_).fit(X, Y)
    np.testing.assert_allclose(fitted.decision_function(X), again.decision_function(X))
    np.testing.assert_allclose(fitted.best_estimator_[0].mean_, X.mean(axis=0))


def test_groups_stay_whole_and_a_time_series_gives_up_its_end():
    plain, in_time = (adapt(GridSearchCV(GaussianNB(), {}, cv=cv)).search for cv in (3, TimeSeriesSplit()))
    design, final = set_aside(Rows(NUMBERED, Y, np.arange(80) // 4), 16, plain, 0)
    assert len(final.y) == 16
    assert not set(design.groups) & set(final.groups)
    assert set_aside(Rows(NUMBERED, Y), 0.1, in_time, 0)[1].X[:, 0].tolist() == list(range(72, 80))


@pytest.mark.parametrize(
    ("wrapper", "message"),
    [
        (FinalSelection(GaussianNB()), "is no search"),
        (FinalSelection(GridSearchCV(GaussianNB(), SMOOTHING), among="leader"), "Did you mean 'leaders'"),
        (FinalSelection(GridSearchCV(GaussianNB(), SMOOTHING), final_size=1.5), "final_size"),
        (FinalSelection(GridSearchCV(GaussianNB(), SMOOTHING), final_size=500), "cannot set"),
        (FinalSelection(GridSearchCV(GaussianNB(), SMOOTHING, cv=[([0], [1])])), "lists row numbers"),
    ],
)
def test_bad_settings_are_refused(wrapper, message):
    with pytest.raises(AuditError, match=message):
        wrapper.fit(X, Y)


def test_both_searches_can_be_audited_under_the_median_protocol():
    evolution = EvolutionaryFeatureSearch(GaussianNB(), cv=0.5, population=3, generations=1)
    objects = GridSearchCV(
        make_pipeline(StandardScaler(), GaussianNB()), {"standardscaler": [StandardScaler(), None]}, cv=2
    )
    learners = {"evolution": evolution, "careful": FinalSelection(evolution), "grid": FinalSelection(objects)}
    scores = audit(learners, (X, Y), cv=6, lockbox=0, jobs=1).scores
    assert scores.groupby(["method", "protocol"]).score.count().tolist() == [6] * 6
    assert scores[scores.protocol == "median"].groupby("method").params.nunique().tolist() == [1, 1, 1]


def test_a_polars_frame_keeps_its_column_names():
    features, labels = load_iris(return_X_y=True, as_frame=True)
    by_name = make_column_transformer(("passthrough", ["petal width (cm)"]))
    search = GridSearchCV(make_pipeline(by_name, GaussianNB()), {"gaussiannb__var_smoothing": [0.1, 9]}, cv=2)
    predictions = [
        FinalSelection(search, random_state=0).fit(frame, labels).predict(frame).tolist()
        for frame in (features, pl.from_pandas(features))
    ]
    assert predictions[0] == predictions[1]
