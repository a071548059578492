"""The kernels, shared by every learner.

A kernel knows its values, how to turn a criterion's sensitivity to the kernel matrix into a gradient for its
own parameters, and where a search for those parameters should start and stop.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from protocol_audit.learners.linalg import Array, NumericalError, Params

# Beyond this squared norm, |a|² + |b|² − 2a·b has lost six digits and distances are taken pair by pair.
_LARGEST_SAFE_NORM = 1e6
# exp(−80) vanishes beside a unit diagonal; far smaller entries breed subnormals, which slow LAPACK down.
_SMALLEST_EXPONENT = -80.0
# Rows of the kernel matrix that are worked on at once: few enough to stay in the cache.
_STRIP = 64


class Range(NamedTuple):
    """A hyperparameter's default, and the interval in which it is searched for."""

    default: float
    low: float
    high: float

    @classmethod
    def around(cls, default: float, below: float, above: float) -> "Range":
        return cls(default, default * below, default * above)


class Kernel(ABC):
    @abstractmethod
    def __call__(self, A: Array, B: Array) -> Array:
        """The kernel between each row of `A` and each row of `B`."""

    @abstractmethod
    def diagonal(self, X: Array) -> Array:
        """The kernel between each row and itself."""

    def gram(self, X: Array, out: Array) -> Array:
        """The kernel matrix of the training rows, written to `out`."""
        for strip in _strips(len(X)):
            out[:, strip] = self(X[strip], X).T
        return out

    @abstractmethod
    def gradient(self, X: Array, gram: Array, sensitivity: Array, scale: float = 1.0) -> Params:
        """⟨sensitivity, ∂gram/∂log θ⟩ for each tunable θ, where `gram` is `scale` times the kernel matrix.

        May overwrite `sensitivity`.
        """

    @staticmethod
    @abstractmethod
    def ranges(X: Array) -> dict[str, Range]:
        """The tunable parameters, on the scale of these rows."""


@dataclass(frozen=True, eq=False)
class Gaussian(Kernel):
    """exp(−Σ ηₖ(xₖ − x′ₖ)²): RBF with one `eta`, ARD with one for each feature."""

    eta: float | Array

    def __call__(self, A: Array, B: Array) -> Array:
        exponent = self._exponents(A, B)(slice(None), slice(None))
        return np.exp(exponent, out=exponent)

    def diagonal(self, X: Array) -> Array:
        return np.ones(len(X))

    def gram(self, X: Array, out: Array) -> Array:
        exponents = self._exponents(X, X)
        for strip in _strips(len(X)):  # One triangle only: the exponential is most of the cost.
            below = slice(strip.start, None)
            values = exponentiate(exponents(strip, below))
            out[strip, below], out[below, strip] = values, values.T
        np.fill_diagonal(out, 1.0)
        return out

    def gradient(self, X: Array, gram: Array, sensitivity: Array, scale: float = 1.0) -> Params:
        # Σᵢⱼ Wᵢⱼ(xᵢₖ − xⱼₖ)², expanded so that all the features together cost one n × n × d product.
        weights = np.multiply(sensitivity, gram, out=sensitivity)
        np.fill_diagonal(weights, 0.0)
        centred, ones = X - X.mean(axis=0), np.ones(len(X))
        spread = (weights @ ones + ones @ weights) @ centred**2
        spread -= 2 * np.einsum("ik,ik->k", centred, weights @ centred)
        return {"eta": -self.eta * (spread if np.ndim(self.eta) else spread.sum())}

    @staticmethod
    def ranges(X: Array) -> dict[str, Range]:
        variance = float((X - X[0]).var(axis=0).sum())  # The shift makes a constant's variance exactly zero.
        return {"eta": Range.around(0.5 / (variance or 1.0), 1e-6, 1e4)}

    def _exponents(self, A: Array, B: Array) -> Callable[[slice, slice], Array]:
        """The exponent between some rows of `A` and some of `B`, as one matrix product if that is safe."""
        centre, scale = B.mean(axis=0), np.sqrt(self.eta)
        A, B = (A - centre) * scale, (B - centre) * scale
        norms_a, norms_b = _squared_norms(A), _squared_norms(B)
        if max(norms_a.max(), norms_b.max()) > _LARGEST_SAFE_NORM:
            return lambda rows, columns: -cdist(A[rows], B[columns], "sqeuclidean")
        left = np.column_stack([2 * A, -norms_a, np.ones(len(A))])
        right = np.column_stack([B, np.ones(len(B)), -norms_b])
        return lambda rows, columns: left[rows] @ right[columns].T


class DotProductKernel(Kernel):
    """A kernel that is a function of x·x′."""

    @abstractmethod
    def of_products(self, products: Array) -> Array: ...

    def __call__(self, A: Array, B: Array) -> Array:
        return self._checked(A @ B.T)

    def diagonal(self, X: Array) -> Array:
        return self._checked(_squared_norms(X))

    def _checked(self, products: Array) -> Array:
        with np.errstate(over="ignore"):
            values = self.of_products(products)
        if not np.isfinite(values).all():
            raise NumericalError(
                f"The {type(self).__name__} kernel overflows on these rows. "
                "Standardise the features, or lower its `eta` or `degree`."
            )
        return values


@dataclass(frozen=True)
class Linear(DotProductKernel):
    """x·x′"""

    def of_products(self, products: Array) -> Array:
        return products

    def gradient(self, X: Array, gram: Array, sensitivity: Array, scale: float = 1.0) -> Params:
        return {}

    @staticmethod
    def ranges(X: Array) -> dict[str, Range]:
        return {}


@dataclass(frozen=True)
class Polynomial(DotProductKernel):
    """(x·x′ + offset)^degree"""

    offset: float
    degree: int

    def of_products(self, products: Array) -> Array:
        return (products + self.offset) ** self.degree

    def gradient(self, X: Array, gram: Array, sensitivity: Array, scale: float = 1.0) -> Params:
        lower = Polynomial(self.offset, self.degree - 1)
        total = sum(np.vdot(sensitivity[:, strip].T, lower(X[strip], X)) for strip in _strips(len(X)))
        return {"offset": scale * self.offset * self.degree * total}

    @staticmethod
    def ranges(X: Array) -> dict[str, Range]:
        return {"offset": Range.around(float(_squared_norms(X).mean()) or 1.0, 1e-4, 1e2)}


@dataclass(frozen=True)
class Boolean(DotProductKernel):
    """(1 + eta)^(x·x′): on 0/1 features, every conjunction of them, weighted by `eta` to its length."""

    eta: float

    def of_products(self, products: Array) -> Array:
        values: Array = np.exp(np.log1p(self.eta) * products)
        return values

    def gradient(self, X: Array, gram: Array, sensitivity: Array, scale: float = 1.0) -> Params:
        weights = np.multiply(sensitivity, gram, out=sensitivity)
        return {"eta": self.eta / (1 + self.eta) * np.einsum("ik,ik->", X, weights @ X)}

    @staticmethod
    def ranges(X: Array) -> dict[str, Range]:
        # The largest kernel entry is e at the default and e¹⁶ at the upper bound.
        longest = max(float(_squared_norms(X).max()), 1.0)
        return {"eta": Range(*(float(np.expm1(exponent / longest)) for exponent in (1.0, 1e-4, 16.0)))}


KERNELS: dict[str, type[Kernel]] = {
    "linear": Linear,
    "polynomial": Polynomial,
    "boolean": Boolean,
    "rbf": Gaussian,
    "ard": Gaussian,
}


def exponentiate(exponents: Array) -> Array:
    """A Gaussian kernel's values, written over its exponents."""
    return np.exp(exponents.clip(_SMALLEST_EXPONENT, 0.0, out=exponents), out=exponents)


def _strips(rows: int) -> list[slice]:
    return [slice(start, start + _STRIP) for start in range(0, rows, _STRIP)]


def _squared_norms(X: Array) -> Array:
    norms: Array = np.einsum("ik,ik->i", X, X)
    return norms
