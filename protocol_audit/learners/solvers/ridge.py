"""The linear system of kernel ridge regression, which is also each step of kernel logistic regression."""

import numpy as np
from scipy.linalg import get_blas_funcs

from protocol_audit.learners import linalg
from protocol_audit.learners.arrays import Array

_SINGLE_EPSILON = float(np.finfo(np.float32).eps)
_FEWEST_ROWS_FOR_SINGLE = 100
# Added to matrices of entries up to 1, so that no product is subnormal: those are slow on many processors.
_FLOOR = 1e-12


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

    def into_inverse(self) -> "RidgeInverse":
        """The factor is overwritten, so the system is spent afterwards."""
        inverse_factor = linalg.invert_triangle(self._factor)
        del self._factor
        return RidgeInverse(inverse_factor, self._solved_ones / np.sqrt(self._solved_ones.sum()))


class RidgeInverse:
    """The symmetric M with α = My, held as WᵀW − vvᵀ with W lower triangular."""

    def __init__(self, inverse_factor: Array, bias_part: Array) -> None:
        self._factor, self._bias_part = inverse_factor, bias_part
        self.diagonal = linalg.column_squares(inverse_factor) - bias_part**2

    def __matmul__(self, right: Array) -> Array:
        unconstrained = linalg.times_inverse(self._factor, right)
        return unconstrained - np.multiply.outer(self._bias_part, self._bias_part @ right)

    def into_matrix(self, out: Array) -> Array:
        """M itself. The factor is overwritten."""
        return _full(self._factor, self._bias_part, out)

    def weighted_square(self, weights: Array, out: Array, allowed_error: float) -> Array:
        """M·diag(weights)·M, with its upper triangle folded onto the lower.

        Folding halves the cost, and leaves the inner product with any symmetric matrix unchanged. Single
        precision halves it again. That moves the inner product with a matrix of entries up to 1 by less than
        ε times the trace, and is used where this is within `allowed_error`.
        """
        size, heaviest = self._factor.diagonal().max(), weights.max()
        unit = size**2 * heaviest * size**2
        rounding = _SINGLE_EPSILON * (weights * self.diagonal @ self.diagonal) + _FLOOR * unit * out.size
        if len(weights) < _FEWEST_ROWS_FOR_SINGLE or not 0 < rounding < allowed_error:
            np.copyto(out, self._factor)
            return _folded_square(out, self._bias_part, weights, floor=0.0)
        # Scaled to entries up to about 1, for single precision has a narrow range.
        single = np.multiply(self._factor, 1 / size, out=np.empty_like(out, np.float32))
        single += _FLOOR
        square = _folded_square(single, self._bias_part / size, weights / heaviest, _FLOOR)
        np.multiply(square, unit, out=out)
        return out


def _full(inverse_factor: Array, bias_part: Array, out: Array) -> Array:
    return linalg.add_product(linalg.mirror(linalg.lower_inverse(inverse_factor), out), bias_part, -bias_part)


def _folded_square(inverse_factor: Array, bias_part: Array, weights: Array, floor: float) -> Array:
    """Works in the precision of `inverse_factor`, and overwrites it."""
    scaled = _full(inverse_factor, bias_part, np.empty_like(inverse_factor))
    scaled *= np.sqrt(weights).astype(scaled.dtype)
    if floor:
        scaled += floor
    syrk = get_blas_funcs("syrk", [scaled])
    folded: Array = syrk(2.0, scaled, c=inverse_factor, lower=True, overwrite_c=True)
    np.fill_diagonal(folded, folded.diagonal() / 2)
    return folded
