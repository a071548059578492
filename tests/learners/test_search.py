import numpy as np
import pytest
from scipy.optimize import Bounds
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.datasets import load_iris
from sklearn.metrics import r2_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_info, threadpool_limits

from protocol_audit.errors import AuditError
from protocol_audit.learners import (
    BUILTIN_NAMES,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    KernelSearch,
    Press,
    Regularised,
    builtin_learner,
)
from protocol_audit.learners.criteria import Evaluation, WarmStart
from protocol_audit.learners.kernels import Range
from protocol_audit.learners.linalg import NumericalError
from protocol_audit.learners.optimisers import OPTIMISERS, Expansion, descend, gauss_newton


@pytest.mark.parametrize("name", ["krr", "klr", "gpc"])
def test_both_optimisers_do_as_well_as_a_grid(rows, objective, name):
    (X, y), search = rows(size=60), builtin_learner(name)
    function, start = objective(search._criterion(), search.estimator, X, y)
    steps = np.logspace(-2, 2, 9)
    grid = min(function(dict(zip(start, (a, b), strict=True)), False).value for a in steps for b in steps)
    by_gradient = clone(search).fit(X, y)
    by_simplex = search.set_params(optimiser="nelder-mead").fit(X, y)
    assert by_gradient.converged_ and by_simplex.converged_
    assert -by_gradient.best_score_ < grid
    assert by_gradient.best_score_ == pytest.approx(by_simplex.best_score_, rel=1e-3)


@pytest.mark.parametrize("name", BUILTIN_NAMES)
def test_the_trace_replays_and_the_winner_refits(rows, name):
    X, y = rows()
    search = builtin_learner(name).fit(X, y)
    params, scores = search.cv_results_["params"], search.cv_results_["mean_test_score"]
    assert search.best_score_ == scores.max() == scores[search.best_index_]
    for index in (0, search.best_index_, -1):
        assert search.criterion_at(params[index], X, y) == pytest.approx(-scores[index], rel=1e-3)
    refitted = builtin_learner(name).estimator_for(search.best_params_).fit(X, y)
    np.testing.assert_array_equal(refitted.dual_coef_, search.best_estimator_.dual_coef_)


@pytest.mark.parametrize("name", ["krr-ard", "klr", "gpc"])
def test_nothing_carries_over_from_other_rows(rows, name):
    used = builtin_learner(name).fit(*rows(seed=1)).fit(*rows(seed=2))
    np.testing.assert_equal(used.cv_results_, builtin_learner(name).fit(*rows(seed=2)).cv_results_)


@pytest.mark.parametrize("name", ["krr", "gpc"])
def test_ard_starts_from_the_rbf_optimum_and_finds_the_idle_feature(rows, name):
    X, y = rows(size=120)
    rbf, ard = builtin_learner(name).fit(X, y), builtin_learner(f"{name}-ard").fit(X, y)
    assert len(set(ard.cv_results_["params"][0]["eta"])) == 1
    assert ard.cv_results_["mean_test_score"][0] == pytest.approx(rbf.best_score_, rel=1e-4)
    assert ard.best_score_ > rbf.best_score_
    assert ard.best_params_["eta"][2] < 0.2 * ard.best_params_["eta"][:2].min()


@pytest.mark.parametrize(
    ("name", "classes", "rows_off"),
    [("krr", None, 0), ("krr", 2, 0), ("krr", 3, 0), ("klr", 2, 1), ("gpc", 3, 1)],
)
def test_the_held_out_score_is_that_of_refitting_without_each_row(rows, name, classes, rows_off):
    X, y = rows(classes, size=40)
    search = builtin_learner(name, regression=classes is None).fit(X, y)
    predictions = cross_val_predict(search.best_estimator_, X, y, cv=LeaveOneOut())
    refitted = np.mean(predictions == y) if classes else r2_score(y, predictions)
    assert search.held_out_score(X, y) == pytest.approx(refitted, abs=rows_off / 40 + 1e-9)
    assert search.held_out_score(X, y) < search.score(X, y) - rows_off / 40


def test_a_warm_start_extends_a_linear_trend():
    start, slopes = WarmStart(), np.array([[1.0, -2.0], [0.5, 3.0]])
    assert start.guess({"a": 1.0, "b": 1.0}) is None
    for a, b in [(1.0, 1.0), (9.0, 1.0), (3.0, 9.0)]:
        start.record({"a": a, "b": b}, slopes @ np.log([a, b]))
    np.testing.assert_allclose(start.guess({"a": 20.0, "b": 50.0}), slopes @ np.log([20, 50]), atol=0.02)


def test_a_fit_leaves_the_thread_limits_as_it_found_them(rows):
    with threadpool_limits(2):
        before = threadpool_info()
        builtin_learner("krr").fit(*rows())
        assert threadpool_info() == before


def test_values_set_on_the_model_are_the_start(rows):
    search = KernelSearch(KernelRidgeClassifier("ard", regularisation=2, eta=[1, 2, 3])).fit(*rows())
    np.testing.assert_allclose(np.hstack(list(search.cv_results_["params"][0].values())), [2, 1, 2, 3])


@pytest.mark.parametrize("units", [1e-60, 1e60])
def test_targets_may_lie_outside_the_range_of_single_precision(rows, units):
    X, y = rows(classes=None, size=120)
    plain, scaled = (builtin_learner("krr", regression=True).fit(X, scale * y) for scale in (1, units))
    assert scaled.best_score_ / units**2 == pytest.approx(plain.best_score_, rel=1e-5)


def test_gauss_newton_does_as_well_as_scipy_in_fewer_evaluations(rows, objective):
    ours = theirs = 0
    for seed, classes in enumerate([None, 2, 3] * 4):
        X, y = rows(classes, size=110, seed=seed)
        search = builtin_learner("krr", regression=classes is None).fit(X, y)
        function, start = objective(Press(), clone(search.estimator), X, y)
        ranges = search.estimator._ranges(X)
        trace = descend(function, start, ranges, OPTIMISERS["gradient"], tolerance=0.05, max_evaluations=99)
        assert search.converged_
        # On the scale of a log likelihood, and to the search's own tolerance.
        assert len(y) / 2 * np.log(-search.best_score_ / min(trace.values)) < 0.05
        ours, theirs = ours + len(search.cv_results_["params"]), theirs + len(trace.values)
    assert ours < theirs


def test_gauss_newton_slides_along_a_bound_to_the_best_point_on_it():
    hessian, outside = np.array([[10.0, 9.0], [9.0, 10.0]]), np.array([3.0, -2.0])
    seen = {}

    def function(point, with_gradient):
        gradient = hessian @ (point - outside)
        seen[loss := gradient @ (point - outside) / 2] = point
        return Expansion(loss, gradient, hessian)

    assert gauss_newton(function, np.zeros(2), Bounds([-1, -1], [1, 1]), 1e-6)
    np.testing.assert_allclose(seen[min(seen)], [1, -0.2])
    assert np.abs(list(seen.values())).max() == 1


def test_gauss_newton_stalls_where_every_step_fails():
    def function(point, with_gradient):
        return Expansion(np.inf, np.zeros(1)) if point.any() else Expansion(1.0, np.ones(1), np.eye(1))

    assert not gauss_newton(function, np.zeros(1), Bounds([-9], [9]), 0.05)


def test_units_of_features_and_targets_do_not_matter(rows):
    X, y = rows(classes=None)
    plain = builtin_learner("krr", regression=True).fit(X, y).predict(X)
    scaled = builtin_learner("krr", regression=True).fit(1e4 * X + 1e6, 1e-6 * y).predict(1e4 * X + 1e6)
    np.testing.assert_allclose(1e6 * scaled, plain, rtol=1e-6)


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_running_out_of_evaluations_is_reported(rows, optimiser):
    search = KernelSearch(KernelRidgeClassifier(), optimiser=optimiser, max_evaluations=3).fit(*rows())
    assert len(search.cv_results_["params"]) == 3
    assert not search.converged_
    assert search.warnings_ == ("The search ran out of evaluations before it converged.",)


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_a_bound_is_reported(rows, optimiser):
    X, _ = rows()
    search = KernelSearch(KernelRidgeRegressor("linear"), optimiser=optimiser).fit(X, X @ [1, 2, 3])
    assert "The search ended on the lower bound of regularisation." in search.warnings_


@pytest.mark.parametrize("optimiser", [*OPTIMISERS.values(), gauss_newton])
def test_a_search_steps_back_from_settings_that_fail(optimiser):
    def objective(params, with_gradient):
        position = np.log(params["a"])
        if position > 0.8:
            raise NumericalError
        loss, too_flat = 50 * (position - 0.5) ** 2, np.array([[10.0]])
        return Evaluation(loss, loss, {"a": 100 * (position - 0.5)}, hessian=too_flat)

    trace = descend(
        objective, {"a": 1.0}, {"a": Range(1, 1e-3, 1e3)}, optimiser, tolerance=0.01, max_evaluations=99
    )
    assert np.log(trace.params[trace.best]["a"]) == pytest.approx(0.5, abs=0.01)
    assert trace.warnings == ("The search met settings at which the model could not be computed.",)


@pytest.mark.parametrize("name", ["krr", "klr", "gpc"])
def test_three_classes_work_inside_the_search_or_around_it(name):
    X, y = load_iris(return_X_y=True)
    for learner in (builtin_learner(name), OneVsRestClassifier(builtin_learner(name))):
        assert learner.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


def test_names_give_the_right_kind_of_learner():
    assert all(is_classifier(builtin_learner(name.upper())) for name in BUILTIN_NAMES)
    assert is_regressor(builtin_learner("krr-ard-br", regression=True))
    with pytest.raises(AuditError, match="GPC is a classifier"):
        builtin_learner("gpc", regression=True)
    with pytest.raises(AuditError, match="Did you mean 'krr-ard'"):
        builtin_learner("krr_ard")


@pytest.mark.parametrize(
    ("search", "message"),
    [
        (KernelSearch(SVC()), "not SVC"),
        (KernelSearch(KernelRidgeClassifier(), optimiser="neldermead"), "Did you mean 'nelder-mead'"),
        (KernelSearch(KernelRidgeClassifier(), max_evaluations=0), "max_evaluations"),
        (KernelSearch(KernelRidgeClassifier(), tolerance=-1), "tolerance"),
        (KernelSearch(KernelRidgeClassifier("linear"), Regularised()), "linear kernel lacks"),
        (KernelSearch(KernelRidgeClassifier("poly nomial")), "Did you mean 'polynomial'"),
        (KernelSearch(KernelRidgeClassifier(degree=1.5)), "whole number"),
        (KernelSearch(KernelRidgeClassifier(regularisation=0)), "positive number"),
        (KernelSearch(KernelRidgeClassifier(eta="scale")), "positive number"),
        (KernelSearch(KernelRidgeClassifier(eta=[1, 2, 3])), 'use kernel="ard"'),
        (KernelSearch(KernelRidgeClassifier("ard", eta=[1, 2])), "each of the 3 features"),
    ],
)
def test_a_bad_setting_is_explained(rows, search, message):
    with pytest.raises(AuditError, match=message):
        search.fit(*rows())
