"""Kernel ridge regression with an unpenalised bias, also known as the least-squares SVM."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils.validation import validate_data

from protocol_audit.learners.arrays import Array
from protocol_audit.learners.kernels import Range
from protocol_audit.learners.linalg import Workspace
from protocol_audit.learners.models.base import KernelClassifier, KernelMachine
from protocol_audit.learners.sample import Sample
from protocol_audit.learners.solvers.ridge import RidgeSystem


class PenalisedMachine(KernelMachine):
    """A summed loss plus (λ/2)αᵀKα. λ is `regularisation`, and is not scaled by the number of rows."""

    strength = "regularisation"

    def __init__(
        self,
        kernel: str = "rbf",
        *,
        regularisation: float | None = None,
        eta: ArrayLike | None = None,
        degree: int = 2,
        offset: float | None = None,
    ) -> None:
        self.kernel = kernel
        self.regularisation = regularisation
        self.eta = eta
        self.degree = degree
        self.offset = offset

    def _strength_range(self, kernel_scale: float) -> Range:
        return Range.around(kernel_scale, 1e-7, 1e5)


class RidgeMachine(PenalisedMachine):
    def _solve(self, space: Workspace, sample: Sample, strength: float) -> None:
        system = RidgeSystem(space.gram, strength / sample.counts, out=space.gram)
        self.dual_coef_, self.intercept_ = system.solve(sample.targets)


class KernelRidgeRegressor(RegressorMixin, RidgeMachine):
    """Kernel ridge regression: solves (K + λI)α + b = y, with the bias b unpenalised.

    Parameters
    ----------
    kernel : "rbf", "ard", "linear", "polynomial" or "boolean"
    regularisation : λ, not scaled by the number of rows. Default: the mean of K's diagonal.
    eta : the parameter of the RBF and Boolean kernels; for ARD, one number or one for each feature.
    degree, offset : the parameters of the polynomial kernel.

    A hyperparameter left at `None` is set from the scale of the training rows; `params_` has the values used.

    Examples
    --------
    >>> model = KernelRidgeRegressor("linear", regularisation=1e-6).fit([[0], [1], [2]], [5, 7, 9])
    >>> model.predict([[3]]).round(3)
    array([11.])
    """

    def predict(self, X: ArrayLike) -> Array:
        return self._latent(X)[:, 0]

    def _sample(self, X: ArrayLike, y: ArrayLike) -> Sample:
        rows, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        return Sample(rows, targets.astype(np.float64)[:, None], np.ones(len(rows)))


class KernelRidgeClassifier(KernelClassifier, RidgeMachine):
    """Kernel ridge regression on targets of ±1. Its parameters are those of `KernelRidgeRegressor`.

    Examples
    --------
    >>> KernelRidgeClassifier().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[4.5]]).tolist()
    ['b']
    """

    def decision_function(self, X: ArrayLike) -> Array:
        return self._decisions(X)
