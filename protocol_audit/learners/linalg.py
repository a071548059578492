"""Dense linear algebra on column-major matrices, in place wherever LAPACK allows it."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, get_blas_funcs, get_lapack_funcs, lapack
from threadpoolctl import ThreadpoolController

from protocol_audit.errors import AuditError

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Params: TypeAlias = dict[str, Any]
"""Hyperparameters by name: each a float, or a vector for the widths of the ARD kernel."""


SINGLE_EPSILON = float(np.finfo(np.float32).eps)

# Below this size, the calls of a further halving cost more than its matrix products save.
_SMALLEST_BLOCK = 64
# Smaller matrices take less time to factorise than threads lose in waking.
_FEWEST_ROWS_FOR_THREADS = 2000


class NumericalError(AuditError):
    """The model cannot be computed in double precision at these hyperparameters."""


class Workspace(NamedTuple):
    """Three n × n matrices, reused by every step of a search: fresh pages cost a third of the arithmetic."""

    gram: Array
    factor: Array
    spare: Array

    @classmethod
    def of_size(cls, rows: int) -> "Workspace":
        return cls(*(matrix.T for matrix in np.empty((3, rows, rows))))


def single_halves(matrix: Array) -> tuple[Array, Array]:
    """Two single-precision matrices of this one's shape, which live in its memory."""
    first, second = matrix.T.view(np.float32).reshape(2, *matrix.shape)
    return first.T, second.T


def suitable_threads(rows: int) -> AbstractContextManager[Any]:
    """One BLAS thread for a small matrix.

    numpy and scipy each bring a pool, whose idle threads spin. Short calls that alternate between the two can
    then run ten times slower than on one thread.
    """
    return _pools().limit(limits=1, user_api="blas") if rows < _FEWEST_ROWS_FOR_THREADS else nullcontext()


@cache
def _pools() -> Any:
    return ThreadpoolController()


def cholesky(matrix: Array) -> Array:
    """The lower Cholesky factor, zero above the diagonal. Overwrites `matrix`."""
    factor: Array
    factor, info = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
    if info or not np.isfinite(factor.trace()):
        raise NumericalError(
            "The kernel matrix is singular to working precision. Standardise the features, and raise "
            "`regularisation` (or lower a Gaussian process's `variance`)."
        )
    return factor


def solve(factor: Array, right: Array) -> Array:
    """A⁻¹·right, from the Cholesky factor of A."""
    if right.ndim == 1:  # Twice as fast as dpotrs, which repacks the factor.
        solution: Array = blas.dtrsv(factor, blas.dtrsv(factor, right, lower=True), lower=True, trans=1)
    else:
        solution = lapack.dpotrs(factor, right, lower=True)[0]
    return solution


def invert_triangle(factor: Array) -> Array:
    """The inverse of a lower triangular matrix. Overwrites `factor`.

    Halving turns the work into matrix products, which OpenBLAS runs about twice as fast as its own dtrtri.
    """
    if len(factor) <= _SMALLEST_BLOCK:
        factor[:] = lapack.dtrtri(factor, lower=True)[0]
        return factor
    half = len(factor) // 16 * 8  # a multiple of 8 rows, which suits the vector units
    top, bottom = invert_triangle(factor[:half, :half]), invert_triangle(factor[half:, half:])
    corner = blas.dtrmm(1.0, top, factor[half:, :half], side=1, lower=True)
    factor[half:, :half] = blas.dtrmm(-1.0, bottom, corner, lower=True, overwrite_b=True)
    return factor


def times_inverse(inverse_factor: Array, right: Array) -> Array:
    """A⁻¹·right, from the inverse of A's Cholesky factor."""
    if right.ndim > 1:
        return np.column_stack([times_inverse(inverse_factor, column) for column in right.T])
    half = blas.dtrmv(inverse_factor, right, lower=True)
    product: Array = blas.dtrmv(inverse_factor, half, lower=True, trans=1)
    return product


def column_squares(matrix: Array) -> Array:
    """Each column's sum of squares. For the inverse of A's Cholesky factor, that is the diagonal of A⁻¹."""
    squares: Array = np.vecdot(matrix.T, matrix.T)
    return squares


def quadratic_forms(symmetric: Array, columns: Array, scratch: Array) -> Array:
    """xᵀ·symmetric·x for each column x. The diagonal of `symmetric` must be zero.

    One triangle then gives half of each form, at half the cost of the full product.
    """
    np.copyto(scratch, columns)
    trmm = get_blas_funcs("trmm", [columns])
    product = trmm(2.0, symmetric, scratch, lower=True, overwrite_b=True)
    forms: Array = np.vecdot(columns.T, product.T)
    return forms


def lower_inverse(inverse_factor: Array) -> Array:
    """The lower triangle of A⁻¹, from the inverse of A's Cholesky factor, which it overwrites."""
    lauum = get_lapack_funcs("lauum", [inverse_factor])
    lower: Array = lauum(inverse_factor, lower=True, overwrite_c=True)[0]
    return lower


def mirror(lower: Array, out: Array) -> Array:
    """The symmetric matrix with this lower triangle. `lower` must be zero above the diagonal."""
    np.copyto(out, lower.T)  # numpy transposes twice as fast in a copy as in a sum
    out += lower
    np.fill_diagonal(out, lower.diagonal())
    return out


def add_product(matrix: Array, left: Array, right: Array) -> Array:
    """matrix + left·rightᵀ for vectors or thin matrices. Overwrites `matrix`."""
    left, right = left.reshape(len(left), -1), right.reshape(len(right), -1)
    gemm = get_blas_funcs("gemm", [matrix])
    total: Array = gemm(1.0, left, right, beta=1.0, c=matrix, trans_b=True, overwrite_c=True)
    return total


def plus_diagonal(matrix: Array, diagonal: Array | float, out: Array) -> Array:
    np.copyto(out, matrix)
    np.fill_diagonal(out, matrix.diagonal() + diagonal)
    return out
