import doctest

import pytest
from sklearn.utils.estimator_checks import check_estimator

from protocol_audit.learners import (
    EPGaussianProcessClassifier,
    KernelLogisticRegression,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    KernelSearch,
    models,
    names,
    search,
)

MODELS = [
    KernelRidgeClassifier(),
    KernelRidgeRegressor(),
    KernelLogisticRegression(),
    EPGaussianProcessClassifier(),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator", [*MODELS, *(KernelSearch(model, max_evaluations=3) for model in MODELS)], ids=repr
)
def test_check_estimator(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    assert {
        result["check_name"]: result["exception"] for result in results if result["status"] == "failed"
    } == {}


@pytest.mark.parametrize("module", [models, names, search])
def test_docstring_examples(module):
    outcome = doctest.testmod(module)
    assert outcome.attempted and not outcome.failed
