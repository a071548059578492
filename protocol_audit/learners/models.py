"""Kernel machines at fixed hyperparameters, as scikit-learn estimators."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import blas
from scipy.special import log_expit, log_ndtr, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from protocol_audit.errors import AuditError, suggest
from protocol_audit.learners.kernels import KERNELS, Kernel, Polynomial, Range
from protocol_audit.learners.linalg import Array, Params, Workspace, suitable_threads
from protocol_audit.learners.propagation import propagate
from protocol_audit.learners.solvers import (
    WORKING_MATRICES,
    RidgeSystem,
    Sample,
    fit_logistic,
    require_memory,
)

# Predictions go in blocks of about 2 MB of kernel values: small enough for the cache, and large enough to
# repay preparing the training rows for each.
_BLOCK_ENTRIES = 2**18
_SMALLEST_BLOCK_ROWS = 256
_LARGEST_FEATURE = 1e100  # Squared distances and their products must stay finite.


class KernelMachine(BaseEstimator):
    """A model f(x) = Σ αᵢk(xᵢ, x) + b. Subclasses say how targets are coded and how α and b are found."""

    strength: ClassVar[str]
    """The name of the one hyperparameter that belongs to the model and not to its kernel."""

    kernel: str
    degree: int

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        return self._fit_sample(self._sample(X, y))

    def _fit_sample(self, sample: Sample) -> Self:
        params = self._hyperparameters(sample.X)
        sample = sample.merged()
        require_memory(len(sample.X))
        self.kernel_ = self._kernel(params)
        space = Workspace.of_size(len(sample.X))
        with suitable_threads(len(sample.X)):
            self.kernel_.gram(sample.X, space.gram)
            self._solve(space, sample, params[self.strength])
        self.X_fit_, self.params_ = sample.X, params
        return self

    def _sample(self, X: ArrayLike, y: ArrayLike) -> Sample:
        """Check the training rows and code their targets."""
        raise NotImplementedError

    def _solve(self, space: Workspace, sample: Sample, strength: float) -> None:
        """Set `dual_coef_` and `intercept_`, given the kernel matrix in `space`."""
        raise NotImplementedError

    def _strength_range(self, kernel_scale: float) -> Range:
        raise NotImplementedError

    def _kernel(self, params: Params) -> Kernel:
        if self.kernel == "polynomial":
            return Polynomial(params["offset"], self.degree)
        return KERNELS[self.kernel](**{name: params[name] for name in params if name != self.strength})

    def _ranges(self, X: Array) -> dict[str, Range]:
        """Each tunable hyperparameter's default and bounds, on the scale of these rows."""
        if not isinstance(self.kernel, str) or self.kernel not in KERNELS:
            raise AuditError(f"There is no kernel {self.kernel!r}. {suggest(str(self.kernel), KERNELS)}")
        if not isinstance(self.degree, Integral) or self.degree < 1:
            raise AuditError(f"`degree` is {self.degree!r}. Give a whole number, 1 or more.")
        largest = np.abs(X).max()
        if 0 < largest < 1 / _LARGEST_FEATURE or largest > _LARGEST_FEATURE:
            raise AuditError(f"The largest feature value is {largest:.3g}. Standardise the features.")
        ranges = KERNELS[self.kernel].ranges(X)
        kernel = self._kernel({name: span.default for name, span in ranges.items()})
        return {self.strength: self._strength_range(float(kernel.diagonal(X).mean()) or 1.0), **ranges}

    def _hyperparameters(self, X: Array) -> Params:
        """The tunable hyperparameters, checked, with each `None` replaced by its default."""
        params = {}
        for name, span in self._ranges(X).items():
            given = getattr(self, name)
            length = X.shape[1] if (self.kernel, name) == ("ard", "eta") else None
            params[name] = _checked(name, span.default if given is None else given, length)
        return params

    def _in_blocks(self, X: ArrayLike, function: Callable[[Array], Array]) -> Array:
        """Apply `function` to a few rows at a time, so that memory does not grow with their number."""
        check_is_fitted(self, "params_")
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        step = max(_BLOCK_ENTRIES // len(self.X_fit_), _SMALLEST_BLOCK_ROWS)
        return np.concatenate([function(rows[start : start + step]) for start in range(0, len(rows), step)])

    def _latent(self, X: ArrayLike) -> Array:
        """f(x), with a column for each column of the targets."""
        return self._in_blocks(
            X, lambda rows: self.kernel_(rows, self.X_fit_) @ self.dual_coef_ + self.intercept_
        )


class KernelClassifier(ClassifierMixin, KernelMachine):
    """Codes two classes as one column of ±1, and more as a column for each class against the rest."""

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        return self._labels(self._latent(X))

    def _sample(self, X: ArrayLike, y: ArrayLike) -> Sample:
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise AuditError(
                f"The training rows hold only one class ({self.classes_[0]}). "
                "Give rows of at least two, for example with stratified splits."
            )
        columns = np.arange(len(self.classes_)) if len(self.classes_) > 2 else np.array([1])
        return Sample(rows, np.where(codes[:, None] == columns, 1.0, -1.0), np.ones(len(rows)))

    def _decisions(self, X: ArrayLike) -> Array:
        latent = self._latent(X)
        return latent[:, 0] if latent.shape[1] == 1 else latent

    def _labels(self, scores: Array) -> NDArray[Any]:
        winners = scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(int)
        labels: NDArray[Any] = self.classes_[winners]
        return labels


def class_probabilities(log_probability: Callable[[Array], Array], scores: Array) -> Array:
    """A probability for each class, from one-against-rest scores and the logarithm of their link."""
    if scores.shape[1] == 1:
        scores = np.hstack([-scores, scores])
    probabilities: Array = softmax(log_probability(scores), axis=1)
    return probabilities


def _checked(name: str, value: Any, length: int | None) -> float | Array:
    """A positive float, or a vector of `length` of them."""
    values = np.asarray(value)
    if values.shape not in ((), (length,)):
        wanted = "one number"
        if length:
            wanted += f", or one for each of the {length} features"
        elif name == "eta":
            wanted += ', or use kernel="ard"'
        raise AuditError(f"`{name}` holds {values.size} values. Give {wanted}.")
    is_finite = values.dtype.kind in "iuf" and np.isfinite(values).all()
    may_be_zero = name in ("eta", "offset")
    if not is_finite or values.min() < 0 or (values.min() == 0 and not may_be_zero):
        raise AuditError(f"`{name}` is {value!r}. Give a finite, positive number.")
    return np.full(length, values, dtype=np.float64) if length else float(values)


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

    def labels_at(self, decisions: Array) -> NDArray[Any]:
        """What `predict` gives for the rows that have these values of `decision_function`."""
        return self._labels(decisions.reshape(len(decisions), -1))


_NEWTON_TOLERANCE = 1e-3  # On the last Newton step, which leaves an error of about its square.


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
        fits = [
            fit_logistic(space, signs, sample.counts, strength, _NEWTON_TOLERANCE)
            for signs in sample.targets.T
        ]
        self.dual_coef_ = np.column_stack([fit.alpha for fit in fits])
        self.intercept_ = np.array([fit.bias for fit in fits])


_SITE_TOLERANCE = 1e-3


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
            posterior = propagate(space, signs, sample.counts, _SITE_TOLERANCE)
            alphas.append(posterior.alpha)
            self._inverse_factors.append(posterior.inverse_factor.copy(order="F"))
            self.log_evidence_ += posterior.log_evidence
        self.dual_coef_, self.intercept_ = strength * np.column_stack(alphas), np.zeros(len(alphas))
