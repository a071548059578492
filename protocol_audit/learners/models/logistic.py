"""Kernel logistic regression."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_expit

from protocol_audit.learners.arrays import Array
from protocol_audit.learners.kernels import Range
from protocol_audit.learners.linalg import Workspace
from protocol_audit.learners.models.base import KernelClassifier, class_probabilities
from protocol_audit.learners.models.ridge import PenalisedMachine
from protocol_audit.learners.sample import Sample
from protocol_audit.learners.solvers.logistic import fit_logistic

_TOLERANCE = 1e-3  # On the last Newton step, which leaves an error of about its square.


class KernelLogisticRegression(KernelClassifier, PenalisedMachine):
    """Minimises the summed cross-entropy plus (λ/2)αᵀKα, with a free bias.

    Its parameters are those of `KernelRidgeRegressor`, but the default λ is a tenth as large.

    Examples
    --------
    >>> model = KernelLogisticRegression(regularisation=0.1).fit([[0], [1], [4], [5]], [0, 0, 1, 1])
    >>> model.predict_proba([[2.5]]).round(2)
    array([[0.5, 0.5]])
    """

    def decision_function(self, X: ArrayLike) -> Array:
        return self._decisions(X)

    def predict_proba(self, X: ArrayLike) -> Array:
        return class_probabilities(log_expit, self._latent(X))

    def _strength_range(self, kernel_scale: float) -> Range:
        # A row weighs p(1 − p), about a tenth of what it does in ridge regression.
        return super()._strength_range(kernel_scale)._replace(default=kernel_scale / 10)

    def _solve(self, space: Workspace, sample: Sample, strength: float) -> None:
        fits = [fit_logistic(space, signs, sample.counts, strength, _TOLERANCE) for signs in sample.targets.T]
        self.dual_coef_ = np.column_stack([fit.alpha for fit in fits])
        self.intercept_ = np.array([fit.bias for fit in fits])
