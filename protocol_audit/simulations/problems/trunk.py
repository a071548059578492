"""Trunk's problem: two unit Gaussians at ±m, with m_i = 1/√i, and a plug-in classifier.

By symmetry a row (x, y) counts only through y·x, so every row here is positive. The classifier's weights
are the sum of its training rows, and it errs on a row whose margin, the product with the weights of the
chosen features, is not positive. A whole population is therefore scored by one matrix product.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpstrf
from scipy.sparse import csr_array
from scipy.special import ndtr

from protocol_audit.tuning.evolution import Population, parsimony
from protocol_audit.tuning.picks import Floats


class Trunk:
    def __init__(self, features: int = 500) -> None:
        self.mean = 1 / np.sqrt(np.arange(1, features + 1))

    @property
    def bayes_error(self) -> float:
        return float(ndtr(-np.linalg.norm(self.mean)))

    def sample(self, rows: int, rng: np.random.Generator) -> Floats:
        return self.mean + rng.standard_normal((rows, len(self.mean)))

    def true_error(self, individuals: Population, weights: Floats) -> Floats:
        """The paper's equation 6. With no feature there is nothing but a guess."""
        along, squared_norm = (individuals @ np.column_stack([self.mean * weights, weights**2])).T
        error: Floats = ndtr(-along / np.sqrt(np.where(squared_norm > 0, squared_norm, 1)))
        return error


class FixedRows:
    """Errors on rows that never change. `terms` holds each row times the weights that classify it."""

    def __init__(self, terms: Floats) -> None:
        self._terms = np.ascontiguousarray(terms.T, dtype=np.float32)

    @classmethod
    def cross_validated(cls, rows: Floats, folds: int) -> "FixedRows":
        total = rows.sum(axis=0)
        return cls(np.concatenate([fold * (total - fold.sum(axis=0)) for fold in np.split(rows, folds)]))

    def error(self, individuals: Population) -> Floats:
        # Once evolution is under way, each individual differs from the usual one in only a few features.
        usual = 2 * np.count_nonzero(individuals, axis=0) > len(individuals)
        owners, features = np.divmod(np.flatnonzero(individuals != usual), len(usual))
        if len(features) > individuals.size / 10:
            return _share(individuals.astype(np.float32) @ self._terms <= 0)
        signs = np.where(usual[features], np.float32(-1), np.float32(1))
        starts = np.searchsorted(owners, np.arange(len(individuals) + 1))
        changes = csr_array((signs, features, starts), shape=individuals.shape)
        return _share(changes @ self._terms <= -(usual.astype(np.float32) @ self._terms))

    def fitness(self, individuals: Population, generation: int) -> Floats:
        return self.error(individuals) + parsimony(individuals, self._terms.shape[1])


class FreshRows:
    """Errors on rows that are drawn anew for every generation."""

    def __init__(self, problem: Trunk, weights: Floats, rows: int, rng: np.random.Generator) -> None:
        self._mean, self._weights, self._rows, self._rng = problem.mean, weights, rows, rng

    def error(self, individuals: Population) -> Floats:
        # A row's margins under all individuals are jointly Gaussian. Drawing them directly is exact, and
        # takes one number per individual, not per feature. Pivoting copes with identical individuals.
        shared = individuals.all(axis=0)
        varying = individuals.any(axis=0) & ~shared
        own = individuals[:, varying] * self._weights[varying]
        factor, pivots, rank, _ = dpstrf(own @ own.T + np.sum(self._weights[shared] ** 2), lower=True)
        root = np.tril(factor)[np.argsort(pivots), :rank].astype(np.float32)
        means = own @ self._mean[varying] + self._weights[shared] @ self._mean[shared]
        return _share(root @ _normals(rank, self._rows, self._rng) <= -means.astype(np.float32)[:, None])

    def fitness(self, individuals: Population, generation: int) -> Floats:
        return self.error(individuals) + parsimony(individuals, self._rows)


def _normals(rows: int, columns: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """Box and Muller's transform, which vectorises and so takes half the time of `standard_normal`."""
    uniform, turn = rng.random((2, (rows + 1) // 2, columns), dtype=np.float32)
    radius, angle = np.sqrt(-2 * np.log(1 - uniform)), 2 * np.pi * turn
    normals: NDArray[np.float32] = np.concatenate([radius * np.cos(angle), radius * np.sin(angle)])
    return normals[:rows]


def _share(wrong: NDArray[np.bool_]) -> Floats:
    share: Floats = wrong.sum(axis=1, dtype=np.int32) / wrong.shape[1]
    return share
