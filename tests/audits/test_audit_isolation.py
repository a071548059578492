"""A recording learner shows who saw which rows. The first feature is the row's number."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from protocol_audit import audit

X = np.column_stack([np.arange(60.0), np.random.default_rng(0).normal(size=60)])
y = np.arange(60) % 2
SPLITS = list(ShuffleSplit(6, test_size=0.4, random_state=0).split(X))
EVENTS = []


def note(event, rows):
    entry = event, frozenset(np.asarray(rows)[:, 0].astype(int))
    if event != "predict" or EVENTS[-1] != entry:  # test rows are predicted to be scored, and to be kept
        EVENTS.append(entry)


class Recorder(ClassifierMixin, BaseEstimator):
    def __init__(self, guess=0):
        self.guess = guess

    def fit(self, X, y):
        note("fit", X)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        note("predict", X)
        return np.full(len(X), self.guess)


class Step(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        note("step", X)
        self.fitted_ = True
        return self

    def transform(self, X):
        return X


class CountedSearch(GridSearchCV):
    def fit(self, X, y, **params):
        note("select", X)
        return super().fit(X, y, **params)


@pytest.fixture(autouse=True)
def forget():
    EVENTS.clear()


def run(learner, data=(X, y), **settings):
    return audit(
        {"A": learner}, data, **{"cv": SPLITS, "lockbox": 0, "jobs": 1, "progress": False} | settings
    )


def search(**settings):
    return CountedSearch(Recorder(), {"guess": [0, 1]}, **{"cv": 2} | settings)


def rows_of(kind):
    return [rows for event, rows in EVENTS if event == kind]


def test_under_internal_test_rows_are_only_predicted():
    run(make_pipeline(Step(), search()), protocols="internal")
    events = iter(EVENTS)
    for train, test in SPLITS:
        before = list(iter(events.__next__, ("predict", frozenset(test))))
        assert {event for event, _ in before} == {"step", "select", "fit", "predict"}
        assert all(rows <= set(train) for _, rows in before)
        assert before[-1] == ("fit", frozenset(train))
    assert not list(events)


def test_the_standard_scaler_sees_training_rows_only(monkeypatch):
    fit = StandardScaler.fit
    monkeypatch.setattr(StandardScaler, "fit", lambda self, X, y=None: note("scale", X) or fit(self, X, y))
    table = pd.DataFrame(X, columns=["row", "noise"]).assign(y=y)
    run(search(), table, target="y", allow="row", protocols="internal")
    assert rows_of("scale") == [frozenset(train) for train, _ in SPLITS]


def test_the_median_makes_no_selection_of_its_own():
    run(search(), protocols=["median", "first-split", "best-cv-score"])
    assert rows_of("select") == [frozenset(train) for train, _ in SPLITS]


def test_tune_once_selects_on_every_row():
    run(search(), protocols="tune-once", draws=1)
    assert rows_of("select")[len(SPLITS) :] == [frozenset(range(60))]


@pytest.mark.parametrize("wrap", [lambda search: search, lambda search: make_pipeline(Step(), search)])
@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_inner_splitter(wrap, routing):
    groups = np.arange(60) // 6
    with config_context(enable_metadata_routing=routing):
        run(wrap(search(cv=GroupKFold(2))), groups=groups, cv=5)
    pairs = list(zip(rows_of("fit"), rows_of("predict"), strict=True))
    assert len(pairs) > 20
    assert all(not set(groups[list(fitted)]) & set(groups[list(scored)]) for fitted, scored in pairs)


def test_the_learner_that_was_passed_stays_unfitted():
    learner = make_pipeline(Step(), search())
    run(learner)
    assert not hasattr(learner[0], "fitted_")
    assert isinstance(learner[-1], CountedSearch)
    assert not hasattr(learner[-1], "best_params_")
