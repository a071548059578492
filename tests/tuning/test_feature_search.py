import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.pipeline import make_pipeline

from protocol_audit import AuditError, EvolutionaryFeatureSearch, corrected_score
from protocol_audit.datasets import Rows
from protocol_audit.tuning.estimators.features import dealt_splits, fixed_splits

X = np.random.default_rng(0).normal(size=(240, 5))
Y = X[:, 1] + X[:, 3] > 0


def search(estimator=None, **settings):
    small = {"cv": 0.5, "population": 6, "generations": 3, "random_state": 0}
    return EvolutionaryFeatureSearch(estimator or GaussianNB(), **small | settings)


def test_parsimony_leaves_just_the_features_that_matter():
    frame, y = pd.DataFrame(X, columns=list("abcde")), X[:, 1] - 2 * X[:, 3]
    fitted = search(LinearRegression(), population=10, generations=10).fit(frame, y)
    assert fitted.feature_names_in_[fitted.support_].tolist() == ["b", "d"]
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fitted)).predict(frame), y, atol=1e-9)
    assert is_regressor(fitted)
    assert not hasattr(fitted, "predict_proba")


def test_fitness_is_the_cross_validated_score_with_igels_penalty():
    fitted = search(cv=KFold(3), generations=1).fit(X, Y)
    results = fitted.cv_results_
    masks = np.array([params["features"] for params in results["params"]])
    scores = np.array([cross_val_score(GaussianNB(), X[:, mask], Y, cv=KFold(3)).mean() for mask in masks])
    np.testing.assert_allclose(results["mean_test_score"], scores)
    np.testing.assert_allclose(results["fitness"], masks.sum(axis=1) / (5 * 240) - scores)
    assert len(np.unique(masks, axis=0)) == len(masks)
    assert fitted.best_index_ == results["fitness"].argmin()
    assert corrected_score(fitted).best_score == pytest.approx(scores.max())


def test_a_seed_repeats_the_search_and_sparse_rows_work():
    unfitted = search(BernoulliNB())
    first, second = clone(unfitted).fit(X > 0, Y), unfitted.fit(sparse.coo_array(X > 0), Y)
    np.testing.assert_array_equal(first.cv_results_["fitness"], second.cv_results_["fitness"])
    assert is_classifier(unfitted)
    assert first.predict_proba(X > 0).shape == (240, 2)


@pytest.mark.parametrize("cv", [0.5, 2])
@pytest.mark.parametrize("groups", [None, np.arange(240) // 4])
def test_fresh_rows_are_scored_in_one_generation_only(cv, groups):
    rows = Rows(X, Y, groups)
    splits = fixed_splits(cv, rows, True, 0)
    dealt = dealt_splits(splits, rows, True, 4, np.random.default_rng(0))
    units = np.arange(240) if groups is None else groups
    scored = [set(units[split.test]) for generation in dealt for split in generation]
    assert sum(map(len, scored)) == len(set().union(*scored)) == len(set(units)) * (1 if cv == 2 else 0.5)
    assert not any(set(units[train]) & set(units[test]) for generation in dealt for train, test in generation)


def test_with_fresh_rows_the_last_generation_decides():
    fitted = search(fresh=True).fit(X, Y)
    results = pd.DataFrame(fitted.cv_results_)
    assert fitted.best_index_ == results[results.generation == 3].fitness.idxmin()
    with pytest.raises(AuditError, match="one value per candidate"):
        corrected_score(fitted)


def test_subsets_that_fail_are_passed_over_with_a_warning():
    fitted = search(make_pipeline(PCA(3), GaussianNB())).fit(X, Y)
    assert fitted.support_.sum() >= 3
    assert "n_components" in fitted.warnings_[0]


def test_a_column_with_a_missing_value_is_not_silently_bred_out():
    holed = X.copy()
    holed[0, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        search().fit(holed, Y)


def test_an_estimator_that_always_fails_gives_its_own_message():
    with pytest.raises(ValueError, match="var_smoothing"):
        search(GaussianNB(var_smoothing=-1)).fit(X, Y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fresh": True, "generations": 50}, "fewer generations"),
        ({"cv": 1.5}, "share to hold out"),
        ({"parsimony": -1}, "parsimony"),
        ({"scoring": ["f1", "accuracy"]}, "several metrics"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(AuditError, match=message):
        search(**settings).fit(X, Y)


def test_a_missing_value_is_refused_in_any_column_unless_the_estimator_takes_it():
    holed = X.copy()
    holed[0, 0] = np.nan
    plain = search(LinearRegression(), generations=10).fit(X, X[:, 1])
    assert not plain.support_[0]
    with pytest.raises(ValueError, match="NaN"):
        plain.predict(holed)
    imputing = search(make_pipeline(SimpleImputer(), LinearRegression())).fit(holed, X[:, 1])
    np.testing.assert_allclose(imputing.predict(holed), X[:, 1], atol=1e-9)
