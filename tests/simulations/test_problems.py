import numpy as np
import pytest

from protocol_audit.learners import KernelRidgeClassifier
from protocol_audit.simulations.problems import ripley
from protocol_audit.simulations.problems.trunk import FixedRows, FreshRows, Trunk


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_ripleys_bayes_error_is_the_published_one():
    assert ripley.bayes_error() == pytest.approx(12.38, abs=0.015)


@pytest.mark.parametrize(
    "model", [KernelRidgeClassifier(eta=3.0), KernelRidgeClassifier("ard", eta=[0.5, 20])]
)
def test_quadrature_agrees_with_sampling(rng, model):
    model.fit(*ripley.sample(30, rng))
    X, y = ripley.sample(200_000, rng)
    assert ripley.true_error(model) == pytest.approx(100 * np.mean(model.predict(X) != y), abs=0.3)


def test_trunks_closed_form_and_fresh_rows_agree_with_sampling(rng):
    problem, individuals = Trunk(12), rng.random((4, 12)) < 0.5
    individuals[3] = individuals[0]
    weights = problem.sample(10, rng).sum(axis=0)
    wrong = (individuals * weights) @ problem.sample(100_000, rng).T <= 0
    fresh = FreshRows(problem, weights, 100_000, rng).error(individuals)
    np.testing.assert_allclose(problem.true_error(individuals, weights), wrong.mean(axis=1), atol=0.005)
    np.testing.assert_allclose(fresh, wrong.mean(axis=1), atol=0.007)
    assert fresh[3] == pytest.approx(fresh[0], abs=1e-4)  # All individuals meet the same rows.


@pytest.mark.parametrize("variety", [0.02, 0.5])
def test_cross_validation_agrees_with_a_plain_loop(rng, variety):
    rows = Trunk(40).sample(100, rng)
    individuals = (rng.random(40) < 0.5) ^ (rng.random((15, 40)) < variety)
    folds = np.split(np.arange(100), 5)
    plain = [
        np.mean(
            [rows[fold][:, used] @ np.delete(rows, fold, axis=0)[:, used].sum(axis=0) <= 0 for fold in folds]
        )
        for used in individuals
    ]
    np.testing.assert_allclose(FixedRows.cross_validated(rows, 5).error(individuals), plain)
