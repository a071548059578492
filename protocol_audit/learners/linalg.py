"""Dense linear algebra on column-major matrices, in place wherever LAPACK allows it."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from protocol_audit.errors import AuditError
from protocol_audit.learners.arrays import Array

_SMALLEST_BLOCK = 64
_SINGLE_EPSILON = float(np.finfo(np.float32).eps)
_CLEAR_OF_SUBNORMALS = np.float32(1e-14)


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
    half = len(factor) // 16 * 8
    top, bottom = invert_triangle(factor[:half, :half]), invert_triangle(factor[half:, half:])
    corner = blas.dtrmm(1.0, top, factor[half:, :half], side=1, lower=True)
    factor[half:, :half] = blas.dtrmm(-1.0, bottom, corner, lower=True, overwrite_b=True)
    return factor


def lower_inverse(inverse_factor: Array) -> Array:
    """The lower triangle of A⁻¹, from the inverse of A's Cholesky factor, which it overwrites."""
    lower: Array = lapack.dlauum(inverse_factor, lower=True, overwrite_c=True)[0]
    return lower


def mirror(lower: Array, out: Array) -> Array:
    """The symmetric matrix with this lower triangle. `lower` must be zero above the diagonal."""
    np.add(lower, lower.T, out=out)
    np.fill_diagonal(out, lower.diagonal())
    return out


def folded_square(matrix: Array, out: Array, allowed_error: float = 0.0) -> Array:
    """matrix·matrixᵀ with its upper triangle folded onto the lower, at half the cost of the product.

    Folding leaves the inner product with any symmetric matrix unchanged. `out` must be zero above the
    diagonal. Single precision halves the cost again. It moves the inner product with a matrix of entries up
    to 1 by about ε times the trace, and is used where that is within `allowed_error`.
    """
    diagonal = np.einsum("ij,ij->i", matrix, matrix)
    trace = diagonal.sum()
    if len(matrix) > _SMALLEST_BLOCK and 0 < _SINGLE_EPSILON * trace < allowed_error:
        single = np.multiply(matrix, trace**-0.5, out=np.empty_like(matrix, np.float32), casting="same_kind")
        single += _CLEAR_OF_SUBNORMALS
        np.multiply(blas.ssyrk(2.0, single, lower=True), trace, out=out)
    else:
        out = blas.dsyrk(2.0, matrix, c=out, lower=True, overwrite_c=True)
    np.fill_diagonal(out, diagonal)
    return out


def add_product(matrix: Array, left: Array, right: Array) -> Array:
    """matrix + left·rightᵀ for vectors or thin matrices. Overwrites `matrix`."""
    left, right = left.reshape(len(left), -1), right.reshape(len(right), -1)
    total: Array = blas.dgemm(1.0, left, right, beta=1.0, c=matrix, trans_b=True, overwrite_c=True)
    return total


def plus_diagonal(matrix: Array, diagonal: Array | float, out: Array) -> Array:
    np.copyto(out, matrix)
    np.fill_diagonal(out, matrix.diagonal() + diagonal)
    return out
