import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import linear_kernel, polynomial_kernel, rbf_kernel

from protocol_audit.learners import linalg
from protocol_audit.learners.kernels import Boolean, Gaussian, Linear, Polynomial

WIDTHS = np.array([0.1, 2.0, 0.0])


@pytest.mark.parametrize(
    ("kernel", "plain"),
    [
        (Linear(), linear_kernel),
        (Polynomial(1.5, 3), lambda A, B: polynomial_kernel(A, B, degree=3, gamma=1, coef0=1.5)),
        (Boolean(0.3), lambda A, B: 1.3 ** (A @ B.T)),
        (Gaussian(0.7), lambda A, B: rbf_kernel(A, B, gamma=0.7)),
        (Gaussian(WIDTHS), lambda A, B: np.exp(-((A[:, None] - B) ** 2) @ WIDTHS)),
    ],
)
def test_values_match_the_definition(kernel, plain):
    A, B = np.split(np.random.default_rng(0).normal(size=(160, 3)), [150])
    np.testing.assert_allclose(kernel(A, B), plain(A, B), atol=1e-12)
    np.testing.assert_allclose(kernel.gram(A, np.empty((150, 150))), plain(A, A), atol=1e-12)
    np.testing.assert_allclose(kernel.diagonal(A), plain(A, A).diagonal())


def test_boolean_kernel_counts_shared_conjunctions():
    # Three shared features make 2³ conjunctions, the empty one included.
    assert Boolean(1.0)(np.array([[1.0, 1, 1, 0]]), np.array([[1.0, 1, 1, 1]])).item() == pytest.approx(8)


@pytest.mark.parametrize(("shift", "outlier"), [(1e9, 0.0), (0.0, 1e9)])
def test_distances_survive_a_large_offset_or_outlier(shift, outlier):
    X = np.random.default_rng(0).normal(size=(20, 2)) + shift
    X[0] += outlier
    np.testing.assert_allclose(Gaussian(0.5)(X, X), np.exp(-0.5 * cdist(X, X, "sqeuclidean")), atol=1e-9)


@pytest.mark.parametrize("size", [1, 64, 65, 203])
def test_inversion_by_halves_matches_numpy(size):
    root = np.random.default_rng(size).normal(size=(size, size))
    matrix = root @ root.T + np.eye(size)
    lower = linalg.lower_inverse(linalg.invert_triangle(linalg.cholesky(matrix.copy(order="F"))))
    np.testing.assert_allclose(linalg.mirror(lower, np.empty_like(lower)), np.linalg.inv(matrix), atol=1e-12)
