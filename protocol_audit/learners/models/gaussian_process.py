"""The Gaussian process classifier, by expectation propagation."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import blas
from scipy.special import log_ndtr

from protocol_audit.learners.arrays import Array
from protocol_audit.learners.kernels import Range
from protocol_audit.learners.linalg import Workspace
from protocol_audit.learners.models.base import KernelClassifier, class_probabilities
from protocol_audit.learners.sample import WORKING_MATRICES, Sample, require_memory
from protocol_audit.learners.solvers.propagation import propagate

_TOLERANCE = 1e-3


class EPGaussianProcessClassifier(KernelClassifier):
    """A zero-mean Gaussian process with covariance σ²·k(x, x′) and a probit likelihood.

    `variance` is σ²; by default the prior variance of the latent function averages 1 on the training rows.
    The other parameters are those of `KernelRidgeRegressor`. After `fit`, `log_evidence_` is the log marginal
    likelihood.

    Examples
    --------
    >>> model = EPGaussianProcessClassifier(variance=4).fit([[0], [1], [4], [5]], [0, 0, 1, 1])
    >>> model.predict_proba([[2.5]]).round(2)
    array([[0.5, 0.5]])
    """

    strength = "variance"

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        variance: float | None = None,
        eta: ArrayLike | None = None,
        degree: int = 2,
        offset: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.variance = variance
        self.eta = eta
        self.degree = degree
        self.offset = offset

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        # Between two classes the mean's sign decides, which spares the O(n²) variance of each row.
        two_classes = len(getattr(self, "classes_", ())) == 2
        return self._labels(self._latent(X) if two_classes else self._in_blocks(X, self._margins))

    def predict_proba(self, X: ArrayLike) -> Array:
        return class_probabilities(log_ndtr, self._in_blocks(X, self._margins))

    def _margins(self, rows: Array) -> Array:
        """mean/√(1 + variance) of the latent function, whose probit is the predictive probability."""
        across, scale = self.kernel_(rows, self.X_fit_), self.params_["variance"]
        explained = [
            (blas.dtrmm(scale, factor, across.T, lower=True) ** 2).sum(axis=0)
            for factor in self._inverse_factors
        ]
        variance = scale * self.kernel_.diagonal(rows)[:, None] - np.column_stack(explained)
        margins: Array = across @ self.dual_coef_ / np.sqrt(1 + np.maximum(variance, 0.0))
        return margins

    def _strength_range(self, kernel_scale: float) -> Range:
        return Range.around(1 / kernel_scale, 1e-4, 1e6)

    def _solve(self, space: Workspace, sample: Sample, strength: float) -> None:
        require_memory(len(sample.X), WORKING_MATRICES + sample.targets.shape[1] - 1)
        np.multiply(space.gram, strength, out=space.gram)
        alphas, self._inverse_factors, self.log_evidence_ = [], [], 0.0
        for signs in sample.targets.T:
            posterior = propagate(space, signs, sample.counts, _TOLERANCE)
            alphas.append(posterior.alpha)
            self._inverse_factors.append(posterior.inverse_factor.copy(order="F"))
            self.log_evidence_ += posterior.log_evidence
        self.dual_coef_, self.intercept_ = strength * np.column_stack(alphas), np.zeros(len(alphas))
