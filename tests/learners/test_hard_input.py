"""Degenerate rows give a valid fit or a clear error, and memory stays within its stated limit."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from protocol_audit.errors import AuditError
from protocol_audit.learners import (
    BUILTIN_NAMES,
    CrossValidation,
    EPGaussianProcessClassifier,
    KernelLogisticRegression,
    KernelRidgeClassifier,
    KernelSearch,
    SplitSample,
    ValidationSet,
    builtin_learner,
)
from protocol_audit.learners.solvers import WORKING_MATRICES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MODELS = [KernelRidgeClassifier, KernelLogisticRegression, EPGaussianProcessClassifier]
NOISE = np.random.default_rng(0).normal(size=(24, 2))
LABELS = np.arange(24) % 2
APART = NOISE + 20 * LABELS[:, None]
SEPARABLE = {
    "far apart": APART,
    "a constant feature": np.column_stack([APART, np.full(24, 0.1)]),
    "two distinct rows": LABELS[:, None] * 1.0,
    "huge units": 1e30 * APART,
    "tiny units": 1e-30 * APART,
}
HOPELESS = {
    "all rows equal": (np.full((24, 2), 0.1), LABELS),
    "each row in both classes": (np.repeat(NOISE[:12], 2, axis=0), LABELS),
    "one row of a class": (NOISE, np.arange(24) == 0),
    "two rows": (NOISE[:2], LABELS[:2]),
}


def assert_finite(model, X):
    method = model.predict_proba if hasattr(model, "predict_proba") else model.decision_function
    assert np.isfinite(method(np.vstack([X, X + 1e3]))).all()


@pytest.mark.parametrize("case", SEPARABLE)
@pytest.mark.parametrize("name", BUILTIN_NAMES)
def test_separable_classes_are_separated(name, case):
    search = builtin_learner(name).fit(SEPARABLE[case], LABELS)
    assert_finite(search, SEPARABLE[case])
    assert search.score(SEPARABLE[case], LABELS) == 1


@pytest.mark.parametrize("case", HOPELESS)
@pytest.mark.parametrize("name", BUILTIN_NAMES)
def test_rows_without_a_signal_give_a_finite_fit(name, case):
    X, y = HOPELESS[case]
    search = builtin_learner(name).fit(X, y)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert_finite(search, X)


@pytest.mark.parametrize("units", [1e-90, 1e90])
@pytest.mark.parametrize("model", MODELS)
def test_a_linear_kernel_does_not_mind_its_units(rows, model, units):
    X, y = rows(size=120)
    plain, scaled = (KernelSearch(model("linear")).fit(scale * X, y) for scale in (1, units))
    assert scaled.best_score_ == pytest.approx(plain.best_score_, rel=1e-4)


def test_a_constant_target_is_predicted():
    search = builtin_learner("krr", regression=True).fit(NOISE, np.full(24, 0.1))
    np.testing.assert_allclose(search.predict(NOISE + 1), 0.1)


@pytest.mark.parametrize("eta", [0, 1e-300, 1e-12, 1e12, 1e300])
@pytest.mark.parametrize("model", MODELS)
def test_extreme_widths_give_a_finite_fit(model, eta):
    fitted = model(eta=eta).fit(NOISE, LABELS)
    assert_finite(fitted, NOISE)
    assert eta < 1 or fitted.score(NOISE, LABELS) == 1


@pytest.mark.parametrize("strength", [1e-300, 1e-12, 1e12, 1e300])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("model", MODELS)
def test_extreme_regularisation_gives_a_finite_fit_or_advice(model, kernel, strength):
    try:
        assert_finite(model(kernel, **{model.strength: strength}).fit(NOISE, LABELS), NOISE)
    except AuditError as error:
        assert model.strength in str(error)


@pytest.mark.parametrize(
    ("model", "X", "y", "message"),
    [
        (KernelRidgeClassifier("boolean", eta=1e9), APART, LABELS, "Boolean kernel overflows"),
        (KernelRidgeClassifier(), 1e200 * NOISE, LABELS, "Standardise the features"),
        (KernelLogisticRegression(), NOISE, np.ones(24), "only one class"),
    ],
)
def test_what_cannot_be_fitted_is_explained(model, X, y, message):
    with pytest.raises(AuditError, match=message):
        model.fit(X, y)


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "learner",
    [
        *(model() for model in MODELS),
        *map(builtin_learner, ["krr", "klr", "gpc"]),
        KernelSearch(KernelRidgeClassifier(), CrossValidation()),
    ],
)
def test_too_many_rows_are_refused_before_allocation(monkeypatch, learner):
    monkeypatch.setattr(
        psutil, "virtual_memory", lambda: SimpleNamespace(available=8 * WORKING_MATRICES * 10**6)
    )

    def fit():
        with pytest.raises(AuditError, match=r"3,000 training rows needs .* the limit here is 1,000 rows"):
            learner.fit(np.arange(3000.0)[:, None], np.arange(3000) % 2)

    assert peak_bytes(fit) < 3000**2


def test_repeats_do_not_count_against_the_limit():
    search = builtin_learner("gpc").fit(np.tile(APART, (2000, 1)), np.tile(LABELS, 2000))
    assert len(search.best_estimator_.X_fit_) == 24


@pytest.mark.parametrize(
    "search",
    [
        *(KernelSearch(model("ard", eta=0.1)) for model in MODELS),
        KernelSearch(KernelRidgeClassifier("polynomial"), SplitSample(5, 0.9)),
        KernelSearch(KernelRidgeClassifier(), ValidationSet(0.05)),
    ],
)
def test_memory_stays_within_the_stated_matrices(search):
    X = np.random.default_rng(0).normal(size=(6000, 10))
    search.set_params(max_evaluations=2)
    peak = peak_bytes(lambda: search.fit(X[:400], X[:400, 0] > 0).predict(X))
    assert peak < WORKING_MATRICES * 8 * 400**2
