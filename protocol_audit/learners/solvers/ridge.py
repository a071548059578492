"""The linear system of kernel ridge regression, which is also each step of kernel logistic regression."""

import numpy as np

from protocol_audit.learners import linalg
from protocol_audit.learners.arrays import Array


class RidgeSystem:
    """(K + diag(ridge))α + b = y with Σα = 0, so that the bias b is not penalised."""

    def __init__(self, gram: Array, ridge: Array | float, out: Array) -> None:
        self._factor = linalg.cholesky(linalg.plus_diagonal(gram, ridge, out))
        self._solved_ones = linalg.solve(self._factor, np.ones(len(gram)))

    def solve(self, targets: Array, total: Array | float = 0.0) -> tuple[Array, Array]:
        """α and b for a vector of targets, or for each column of a matrix. `total` is what Σα must be."""
        unconstrained = linalg.solve(self._factor, targets)
        bias = (unconstrained.sum(axis=0) - total) / self._solved_ones.sum()
        return unconstrained - np.multiply.outer(self._solved_ones, bias), bias

    def into_inverse(self, out: Array) -> Array:
        """The symmetric M with α = My. The factor is overwritten, so the system is spent afterwards."""
        inverse = linalg.mirror(linalg.lower_inverse(linalg.invert_triangle(self._factor)), out)
        del self._factor
        return linalg.add_product(inverse, self._solved_ones, -self._solved_ones / self._solved_ones.sum())
