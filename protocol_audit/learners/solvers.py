"""The numerical core of kernel ridge and kernel logistic regression: arrays in, arrays out.

The linear system of the first is also each step of the second, which reweights its least squares.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import isqrt
from typing import NamedTuple

import numpy as np
import psutil
from scipy.linalg import get_blas_funcs
from scipy.special import expit, log_expit

from protocol_audit.errors import AuditError
from protocol_audit.learners import linalg
from protocol_audit.learners.linalg import Array, NumericalError, Workspace

WORKING_MATRICES = 6
"""The most n × n matrices that a fit or a search holds at once."""
_ALWAYS_FITS = 1000  # rows, or 48 MB: not worth asking the system about


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows, their targets (a column for each output or class) and how many copies each row stands for."""

    X: Array
    targets: Array
    counts: Array

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    def merged(self) -> "Sample":
        """The same sample with each repeated (row, target) held once. Every solver treats counts exactly."""
        table = np.ascontiguousarray(np.column_stack([self.X, self.targets]))
        # Each row as one string of bytes, which sorts far faster than `np.unique(axis=0)` does.
        rows = table.view(np.dtype((np.void, table.itemsize * table.shape[1]))).ravel()
        _, first, group = np.unique(rows, return_index=True, return_inverse=True)
        order = np.argsort(first)
        kept = first[order]
        counts = np.bincount(group, weights=self.counts).astype(np.float64)
        return Sample(self.X[kept], self.targets[kept], counts[order])


def require_memory(rows: int, matrices: int = WORKING_MATRICES) -> None:
    """Refuse, before anything is allocated, a training set whose n × n matrices would not fit in memory."""
    if rows <= _ALWAYS_FITS:
        return
    available, needed = psutil.virtual_memory().available, 8 * matrices * rows**2
    if needed > available:
        raise AuditError(
            f"A kernel machine on {rows:,} training rows needs {needed / 1e9:,.1f} GB for its n × n "
            f"matrices, and {available / 1e9:,.1f} GB is free: the limit here is "
            f"{isqrt(available // (8 * matrices)):,} rows. Train on fewer rows, or use a learner that "
            "approximates the kernel, such as scikit-learn's Nystroem."
        )


# With fewer rows, the casts cost more than single precision saves.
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


class Derivative(NamedTuple):
    """How α and the diagonal of M move with one hyperparameter."""

    alpha: Array
    diagonal: Array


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
        precision halves it again, and is used where it moves that inner product by less than `allowed_error`.
        """
        size, heaviest = self._factor.diagonal().max(), weights.max()
        unit = size**2 * heaviest * size**2
        error = self._single_rounding(weights) + _FLOOR * unit * out.size
        if len(weights) < _FEWEST_ROWS_FOR_SINGLE or not 0 < error < allowed_error:
            np.copyto(out, self._factor)
            return _folded_square(out, self._bias_part, weights, floor=0.0)
        # Scaled to entries up to about 1, for single precision has a narrow range.
        single = np.multiply(self._factor, 1 / size, out=np.empty_like(out, np.float32))
        single += _FLOOR
        square = _folded_square(single, self._bias_part / size, weights / heaviest, _FLOOR)
        np.multiply(square, unit, out=out)
        return out

    def single_suffices(self, weights: Array, allowed_error: float) -> bool:
        """Whether `into_derivatives` can work in single precision, if its diagonals get these weights."""
        return len(weights) >= _FEWEST_ROWS_FOR_SINGLE and self._single_rounding(weights) < allowed_error

    def _single_rounding(self, weights: Array) -> float:
        """How far single precision moves ⟨M·diag(weights)·M, B⟩, for a B with entries up to 1.

        This is ε times about the trace.
        """
        return linalg.SINGLE_EPSILON * float(weights * self.diagonal @ self.diagonal)

    def into_derivatives(
        self,
        alpha: Array,
        ridge: Array,
        kernel_derivative: Callable[[Array], Array],
        space: linalg.Workspace,
        single: bool,
    ) -> tuple[Derivative, Derivative]:
        """By the logarithms of the ridge and of a Gaussian kernel's width, from dM = −M·dA·M.

        `kernel_derivative` writes the second dA to the matrix that it is given. All of `space` is spent.
        """
        if single:
            factor, inverse = linalg.single_halves(space.spare)
            np.copyto(factor, self._factor)
            factor += _FLOOR * float(self._factor.diagonal().max())
            kernel_slope = kernel_derivative(linalg.single_halves(space.factor)[0])
            kernel_slope += _FLOOR
        else:
            factor, inverse, kernel_slope = self._factor, space.spare, kernel_derivative(space.gram)
        inverse = _full(factor, self._bias_part, inverse)
        # Vectors of another precision would make numpy convert the whole matrix. α is in the units of the
        # targets, which may lie outside the range of single precision.
        unit = np.abs(alpha).max() or np.float64(1)
        alpha, ridge = (alpha / unit).astype(inverse.dtype), ridge.astype(inverse.dtype)
        squares = np.square(inverse, out=factor)
        by_ridge = Derivative(-unit * (inverse @ (ridge[:, None] * alpha)), -(squares @ ridge))
        forms = linalg.quadratic_forms(kernel_slope, inverse, scratch=factor)
        return by_ridge, Derivative(-unit * (inverse @ (kernel_slope @ alpha)), -forms)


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


_SMALLEST_WEIGHT = 1e-12  # The ridge is divided by it.
_MOST_FACTORISATIONS = 100
_STEPS_PER_FACTORISATION = 8
_MOST_HALVINGS = 30


@dataclass(frozen=True, eq=False)
class LogisticFit:
    alpha: Array
    bias: float
    latent: Array
    weights: Array
    """p(1 − p) as `system` holds it."""
    system: RidgeSystem


def fit_logistic(
    space: Workspace, signs: Array, counts: Array, ridge: float, tolerance: float, guess: Array | None = None
) -> LogisticFit:
    """Minimise the summed cross-entropy plus (ridge/2)αᵀKα, with K in `space`.

    A step costs O(n²) and a factorisation O(n³), so each factorisation serves several steps. The fit has
    converged when a fresh one moves no logit by more than `tolerance`. `guess` is the logits of a similar fit
    to the same rows.
    """
    gram = space.gram

    def penalised_loss(alpha: Array, bias: float, latent: Array) -> float:
        return float(ridge / 2 * (alpha @ (latent - bias)) - counts @ log_expit(signs * latent))

    alpha, bias, latent = np.zeros(len(signs)), 0.0, np.zeros(len(signs))
    loss = penalised_loss(alpha, bias, latent)
    around = latent if guess is None else guess
    for _ in range(_MOST_FACTORISATIONS):
        weights = np.maximum(expit(around) * expit(-around), _SMALLEST_WEIGHT)
        system = RidgeSystem(gram, ridge / (counts * weights), space.factor)
        # Rows too certain to carry weight get more room.
        importance = np.minimum(1.0, 1e3 * np.sqrt(weights))
        for step in range(_STEPS_PER_FACTORISATION):
            new_alpha, intercept = system.solve(around + signs * expit(-signs * around) / weights)
            new_bias = float(intercept)
            new_latent = gram @ new_alpha + new_bias
            converged = np.max(importance * np.abs(new_latent - around)) < tolerance
            if converged and step == 0:
                return LogisticFit(new_alpha, new_bias, new_latent, weights, system)
            # Far from the optimum a Newton step can overshoot, so it is halved until the loss does not rise.
            for _ in range(_MOST_HALVINGS):
                new_loss = penalised_loss(new_alpha, new_bias, new_latent)
                if new_loss <= loss * (1 + 1e-9):
                    alpha, bias, latent, loss = new_alpha, new_bias, new_latent, new_loss
                    break
                new_alpha, new_bias = (alpha + new_alpha) / 2, (bias + new_bias) / 2
                new_latent = (latent + new_latent) / 2
            around = latent
            if converged:
                break
    raise NumericalError(
        "Kernel logistic regression did not converge. Standardise the features, or raise `regularisation`."
    )
