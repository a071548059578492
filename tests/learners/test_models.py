"""The models at fixed hyperparameters, against answers reached another way."""

import numpy as np
import pytest
from scipy.special import log_ndtr, ndtr
from scipy.stats import multivariate_normal, norm
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier

from protocol_audit.learners import (
    EPGaussianProcessClassifier,
    KernelLogisticRegression,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
)

NEW = np.random.default_rng(9).normal(size=(7, 3))


def test_ridge_solves_the_bordered_system(rows):
    X, y = rows(classes=None)
    ones = np.ones((30, 1))
    system = np.block([[rbf_kernel(X, gamma=0.4) + 0.3 * np.eye(30), ones], [ones.T, 0]])
    *alpha, bias = np.linalg.solve(system, [*y, 0])
    model = KernelRidgeRegressor(regularisation=0.3, eta=0.4).fit(X, y)
    assert len(model.X_fit_) == 27
    np.testing.assert_allclose(model.predict(NEW), rbf_kernel(NEW, X, gamma=0.4) @ alpha + bias)


def test_linear_ridge_is_scikit_learns(rows):
    X, y = rows(classes=None)
    ours = KernelRidgeRegressor("linear", regularisation=2.0).fit(X, y)
    np.testing.assert_allclose(ours.predict(NEW), Ridge(alpha=2.0).fit(X, y).predict(NEW))


@pytest.mark.parametrize("ridge", [1e-4, 0.1, 10.0])
def test_logistic_is_scikit_learns_on_the_kernels_features(rows, ridge):
    X, y = rows()
    values, vectors = np.linalg.eigh(rbf_kernel(np.vstack([X, NEW]), gamma=0.4))
    features = vectors * np.sqrt(values.clip(0))
    peer = LogisticRegression(C=1 / ridge, solver="newton-cholesky", tol=1e-12).fit(features[:30], y)
    ours = KernelLogisticRegression(regularisation=ridge, eta=0.4).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(NEW), peer.predict_proba(features[30:]), atol=1e-6)


def textbook_propagation(gram, signs, across, prior):
    """One site at a time, as in Rasmussen and Williams's chapter 3: the log evidence and the predictions."""
    precision, shift, covariance = np.zeros(len(signs)), np.zeros(len(signs)), gram.copy()
    cavity_mean, cavity_variance = np.zeros((2, len(signs)))
    for i in list(range(len(signs))) * 25:
        v = cavity_variance[i] = 1 / (1 / covariance[i, i] - precision[i])
        m = cavity_mean[i] = v * (covariance[i] @ shift / covariance[i, i] - shift[i])
        z = signs[i] * m / np.sqrt(1 + v)
        ratio = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) / ndtr(z)
        mean, variance = m + signs[i] * v * ratio / np.sqrt(1 + v), v - v**2 * ratio * (z + ratio) / (1 + v)
        change = 1 / variance - 1 / v - precision[i]
        precision[i], shift[i] = precision[i] + change, mean / variance - m / v
        covariance -= np.outer(covariance[i], covariance[i]) * change / (1 + change * covariance[i, i])
    site_mean, noisy = shift / precision, gram + np.diag(1 / precision)
    evidence = (
        log_ndtr(signs * cavity_mean / np.sqrt(1 + cavity_variance)).sum()
        - norm.logpdf(site_mean, cavity_mean, np.sqrt(cavity_variance + 1 / precision)).sum()
        + multivariate_normal(cov=noisy).logpdf(site_mean)
    )
    solved = np.linalg.solve(noisy, across.T)
    return evidence, ndtr(site_mean @ solved / np.sqrt(1 + prior - np.sum(across.T * solved, axis=0)))


@pytest.mark.parametrize("variance", [0.1, 5.0, 1000.0])
def test_propagation_matches_the_sequential_algorithm(rows, variance):
    X, y = rows()
    gram, across = variance * rbf_kernel(X, gamma=0.4), variance * rbf_kernel(NEW, X, gamma=0.4)
    evidence, probabilities = textbook_propagation(gram, 2.0 * y - 1, across, variance)
    model = EPGaussianProcessClassifier(variance=variance, eta=0.4).fit(X, y)
    assert model.log_evidence_ == pytest.approx(evidence, abs=1e-4)
    np.testing.assert_allclose(model.predict_proba(NEW)[:, 1], probabilities, atol=3e-4)


def test_propagation_is_close_to_exact_integration():
    # With a probit likelihood the evidence is the mass of N(0, K + I) in the orthant that the labels name.
    X, signs = np.array([[0.0], [0.7], [1.5], [2.0], [0.3]]), np.array([1, 1, -1, -1, 1])
    covariance = (2 * rbf_kernel(X, gamma=0.5) + np.eye(5)) * np.outer(signs, signs)
    four, five = (multivariate_normal(cov=covariance[:n, :n], seed=0).cdf(np.zeros(n)) for n in (4, 5))
    model = EPGaussianProcessClassifier(variance=2, eta=0.5).fit(X[:4], signs[:4])
    assert model.log_evidence_ == pytest.approx(np.log(four), abs=5e-3)
    assert model.predict_proba(X[4:])[0, 1] == pytest.approx(five / four, abs=2e-3)


@pytest.mark.parametrize(
    "model", [KernelRidgeClassifier, KernelLogisticRegression, EPGaussianProcessClassifier]
)
def test_several_classes_are_scikit_learns_one_against_rest(rows, model):
    X, y = rows(classes=3)
    ours, theirs = model().fit(X, y), OneVsRestClassifier(model()).fit(X, y)
    method = "predict_proba" if hasattr(ours, "predict_proba") else "decision_function"
    np.testing.assert_allclose(getattr(ours, method)(NEW), getattr(theirs, method)(NEW), atol=1e-3)
    np.testing.assert_array_equal(ours.predict(NEW), theirs.predict(NEW))


def test_prediction_in_blocks_equals_prediction_at_once(rows):
    model = KernelRidgeRegressor(eta=0.4).fit(*rows(classes=None))
    many = np.random.default_rng(0).normal(size=(12_000, 3))
    at_once = rbf_kernel(many, model.X_fit_, gamma=0.4) @ model.dual_coef_ + model.intercept_
    np.testing.assert_allclose(model.predict(many), at_once.ravel())
