"""What the search of a kernel machine minimises, each criterion with its gradient."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist, squareform
from scipy.special import expit, log_expit

from protocol_audit.errors import AuditError
from protocol_audit.learners import linalg
from protocol_audit.learners.kernels import exponentiate
from protocol_audit.learners.linalg import Array, Params, Workspace
from protocol_audit.learners.models import (
    EPGaussianProcessClassifier,
    KernelLogisticRegression,
    KernelMachine,
    RidgeMachine,
)
from protocol_audit.learners.propagation import Sites, propagate
from protocol_audit.learners.solvers import RidgeSystem, Sample, fit_logistic, require_memory


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A criterion at one setting of the hyperparameters."""

    value: float
    """The criterion in its own units, as reported."""
    loss: float
    """An increasing function of `value` on the scale of a log likelihood, so one stopping rule suits all."""
    gradient: Params
    """Of `loss`, by the logarithm of each hyperparameter. Empty unless asked for."""
    left_out: Array | None = None
    """From a leave-one-out criterion: the scores of each distinct row by a model that lacks that row."""
    hessian: Array | None = None
    """Gauss–Newton's approximation for `loss`, in the order of the hyperparameters. See `Press`."""


Objective: TypeAlias = Callable[[Params, bool], Evaluation]
"""Takes the hyperparameters, and whether the gradient is wanted."""


class Criterion(ABC):
    """An estimate, from the training rows alone, of how badly a setting will generalise."""

    model: ClassVar[type[KernelMachine]]
    model_names: ClassVar[str]

    @abstractmethod
    def bind(self, model: KernelMachine, sample: Sample, groups: ArrayLike | None = None) -> Objective:
        """The criterion as a function of the hyperparameters, on these rows alone."""

    def check(self, model: KernelMachine) -> None:
        if not isinstance(model, self.model):
            raise AuditError(
                f"{type(self).__name__} is a criterion for {self.model_names}, not for "
                f"{type(model).__name__}. Leave `criterion` out to get the model's own."
            )


def distinct_rows(sample: Sample) -> Sample:
    """The sample with its repeats merged, once it is known to fit in memory."""
    merged = sample.merged()
    require_memory(len(merged.X))
    return merged


def summed(parts: list[Evaluation]) -> Evaluation:
    """The total over the one-against-rest problems, which share their hyperparameters."""
    gradient = {name: sum(part.gradient[name] for part in parts) for name in parts[0].gradient}
    left_out = np.column_stack([part.left_out for part in parts if part.left_out is not None])
    return Evaluation(sum(part.value for part in parts), sum(part.loss for part in parts), gradient, left_out)


def squared_error_loss(mean_square: float, targets: Array, rows: int) -> tuple[float, float]:
    """(n/2)·log of a mean squared error, and its derivative. A floor keeps a perfect fit finite."""
    floored = mean_square + 1e-14 * (float(np.var(targets)) or 1.0)
    return rows / 2 * float(np.log(floored)), rows / 2 / floored


# The most that rounding may move a slope: far below the 0.05 at which a search stops.
_GRADIENT_ERROR = 3e-3


class MovingGram:
    """Keeps `space.gram` at the latest setting, and differentiates it there."""

    def __init__(self, model: KernelMachine, X: Array) -> None:
        self.space = Workspace.of_size(len(X))
        self._model, self._X = model, X
        # With one width the distances never change, and each setting costs only their exponential.
        self._distances = squareform(pdist(X, "sqeuclidean")).T if model.kernel == "rbf" else None

    def move_to(self, params: Params, scale: float = 1.0) -> Array:
        """`scale` times the kernel matrix at these hyperparameters."""
        self._params, self._scale, gram = params, scale, self.space.gram
        if self._distances is None:
            self._model._kernel(params).gram(self._X, gram)
        else:
            exponentiate(np.multiply(self._distances, -params["eta"], out=gram))
        return gram if scale == 1 else np.multiply(gram, scale, out=gram)

    def derivative(self, out: Array) -> Array:
        """∂gram/∂log η of the RBF kernel, in the precision of `out`, which may be the gram itself."""
        assert self._distances is not None
        np.multiply(self._distances, self.space.gram, out=out)
        out *= -float(self._params["eta"])
        return out

    @property
    def allowed_error(self) -> float:
        """The rounding in a sensitivity that leaves the gradient right to about three decimals."""
        return _GRADIENT_ERROR / (float(self.space.gram.diagonal().max()) or 1.0)

    def gradient(self, sensitivity: Array) -> Params:
        """⟨sensitivity, ∂gram/∂log θ⟩ for each parameter θ of the kernel. May overwrite `sensitivity`."""
        if self._distances is None:
            return self._model._kernel(self._params).gradient(
                self._X, self.space.gram, sensitivity, self._scale
            )
        weights = np.multiply(sensitivity, self.space.gram, out=sensitivity)
        return {"eta": -self._params["eta"] * np.vdot(weights.T, self._distances.T)}


_REMEMBERED = 3
_DAMPING = 0.05  # Settings closer than this, in logarithms, say little about a step further away.
_TINY = 1e-300  # `eta` and `offset` may be zero.


class WarmStart:
    """Extends the last few solutions linearly in the log hyperparameters."""

    def __init__(self) -> None:
        self._fits: deque[tuple[Array, Array]] = deque(maxlen=_REMEMBERED)

    def record(self, params: Params, solution: Array) -> None:
        self._fits.append((_position(params), solution))

    def guess(self, params: Params) -> Array | None:
        if not self._fits:
            return None
        positions, solutions = map(np.array, zip(*self._fits, strict=True))
        # The step to `params`, as a ridge regression on the steps back to the earlier fits.
        moves = positions[:-1] - positions[-1]
        overlaps = moves @ moves.T + _DAMPING**2 * np.eye(len(moves))
        shares = np.linalg.solve(overlaps, moves @ (_position(params) - positions[-1]))
        guess: Array = solutions[-1] + np.tensordot(shares, solutions[:-1] - solutions[-1], axes=1)
        return guess


def _position(params: Params) -> Array:
    position: Array = np.log(np.hstack(list(params.values())) + _TINY)
    return position


@dataclass(frozen=True)
class Press(Criterion):
    """The mean squared leave-one-out residual (Allen's PRESS over n), at the cost of one inversion."""

    model = RidgeMachine
    model_names = "kernel ridge models"

    def bind(self, model: KernelMachine, sample: Sample, groups: ArrayLike | None = None) -> Objective:
        sample = distinct_rows(sample)
        gram = MovingGram(model, sample.X)

        def objective(params: Params, with_gradient: bool) -> Evaluation:
            fit = _LeaveOneOut(sample, gram, params)
            if with_gradient:
                return Evaluation(fit.value, fit.loss, fit.gradient())
            return Evaluation(fit.value, fit.loss, {}, sample.targets - fit.residuals)

        return objective

    def bind_with_hessian(self, model: KernelMachine, sample: Sample, allowed_error: float) -> Objective:
        """For the RBF kernel, where every residual's derivatives cost no more than the gradient alone.

        Rounding may move a slope by up to `allowed_error`.
        """
        sample = distinct_rows(sample)
        gram = MovingGram(model, sample.X)

        def objective(params: Params, with_gradient: bool) -> Evaluation:
            fit = _LeaveOneOut(sample, gram, params)
            (by_ridge, by_eta), hessian = fit.gradient_and_hessian(allowed_error)
            gradient = {"regularisation": by_ridge, "eta": by_eta}
            return Evaluation(fit.value, fit.loss, gradient, hessian=hessian)

        return objective


class _LeaveOneOut:
    """The residuals at one setting. Differentiating them spends the workspace, so it can be done once."""

    def __init__(self, sample: Sample, gram: MovingGram, params: Params) -> None:
        counts, ridge = sample.counts, params["regularisation"]
        targets = sample.targets - sample.targets.mean(axis=0)  # The bias absorbs a shift; rounding does not.
        self._gram, self._counts, self._ridge = gram, counts, ridge / counts
        self._inverse = RidgeSystem(gram.move_to(params), self._ridge, gram.space.factor).into_inverse()
        self._alpha = self._inverse @ targets
        # Leaving out one of m copies of a row: the usual α/Mᵢᵢ when m is 1.
        self._other_copies = (counts - 1) / ridge
        self._divisor = self._other_copies + self._inverse.diagonal / counts
        self.residuals = self._alpha / self._divisor[:, None]

        squares, terms = (self.residuals**2).sum(axis=1), sample.size * targets.shape[1]
        self.value = float(counts @ squares) / terms
        self.loss, slope = squared_error_loss(self.value, targets, sample.size)
        # The loss moves by weight × residual with each residual, and by minus this with each divisor.
        self._weights = 2 * slope / terms * counts
        self._by_divisor = np.abs(self._weights / self._divisor * squares)

    def gradient(self) -> Params:
        """For any kernel: one sensitivity to its matrix serves all of its parameters."""
        gram, inverse = self._gram, self._inverse
        adjoint = inverse @ ((self._weights / self._divisor)[:, None] * self.residuals)
        sensitivity = inverse.weighted_square(
            self._by_divisor / self._counts, gram.space.spare, gram.allowed_error
        )
        sensitivity = linalg.add_product(sensitivity, -adjoint, self._alpha)
        by_ridge = sensitivity.diagonal() @ self._ridge + self._by_divisor @ self._other_copies
        return {"regularisation": by_ridge, **gram.gradient(sensitivity)}

    def gradient_and_hessian(self, allowed_error: float) -> tuple[Array, Array]:
        """Jᵀr and JᵀJ, where J holds the residuals' derivatives by log λ and log η."""
        gram, counts = self._gram, self._counts
        single = self._inverse.single_suffices(self._by_divisor / counts, allowed_error)
        by_ridge, by_eta = self._inverse.into_derivatives(
            self._alpha, self._ridge, gram.derivative, gram.space, single
        )
        alphas = np.array([by_ridge.alpha, by_eta.alpha])
        divisors = np.array([by_ridge.diagonal / counts - self._other_copies, by_eta.diagonal / counts])
        # The quotient rule, as hyperparameters × rows × columns of the targets.
        jacobian = (alphas - self.residuals * divisors[:, :, None]) / self._divisor[:, None]
        weighted = (self._weights[:, None] * jacobian).reshape(2, -1)
        return weighted @ self.residuals.ravel(), weighted @ jacobian.reshape(2, -1).T


@dataclass(frozen=True)
class ApproximateLeaveOneOut(Criterion):
    """The mean cross-entropy of each row after one Newton step without it.

    `tolerance` is how far a logit may still move when the fit at each setting counts as converged.
    """

    tolerance: float = 2e-3

    model = KernelLogisticRegression
    model_names = "kernel logistic regression"

    def bind(self, model: KernelMachine, sample: Sample, groups: ArrayLike | None = None) -> Objective:
        sample = distinct_rows(sample)
        gram = MovingGram(model, sample.X)
        space, counts = gram.space, sample.counts
        starts = [WarmStart() for _ in sample.targets.T]

        def one_class(column: int, params: Params, with_gradient: bool) -> Evaluation:
            signs, ridge = sample.targets[:, column], params["regularisation"]
            fit = fit_logistic(space, signs, counts, ridge, self.tolerance, starts[column].guess(params))
            starts[column].record(params, fit.latent)
            # The last Newton step is a ridge regression on working targets z, with this noise on each row.
            alpha, noise = fit.alpha, ridge / fit.weights
            inverse = fit.system.into_inverse()
            others = (counts - 1) / noise
            divisor = others + inverse.diagonal / counts
            misfit = alpha * noise / counts
            left_out = fit.latent + misfit - alpha / divisor
            loss = -float(counts @ log_expit(signs * left_out))
            value = loss / (sample.size * sample.targets.shape[1])
            if not with_gradient:
                return Evaluation(value, loss, {}, left_out)

            # First as in PRESS, with z and the noise held still...
            by_logit = -counts * signs * expit(-signs * left_out)
            adjoint = inverse @ (by_logit / divisor)
            curvature = np.abs(by_logit * alpha / divisor / divisor)
            sensitivity = inverse.weighted_square(curvature / counts, space.spare, gram.allowed_error)
            by_noise = (sensitivity.diagonal() + adjoint * alpha) * noise / counts + curvature * others
            # ...then through the fitted logits, on which both depend.
            by_latent = np.tanh(fit.latent / 2) * ((by_logit - adjoint) * misfit + by_noise)
            through_fit = inverse @ (by_latent * noise / counts)
            sensitivity = linalg.add_product(sensitivity, adjoint + through_fit, alpha)
            by_ridge = by_noise.sum() + (through_fit - by_latent) @ misfit
            return Evaluation(
                value, loss, {"regularisation": by_ridge, **gram.gradient(sensitivity)}, left_out
            )

        def objective(params: Params, with_gradient: bool) -> Evaluation:
            gram.move_to(params)
            return summed(
                [one_class(column, params, with_gradient) for column in range(sample.targets.shape[1])]
            )

        return objective


@dataclass(frozen=True)
class Evidence(Criterion):
    """Minus the log evidence, as expectation propagation approximates it.

    `tolerance` is the relative error left in each row's moments. The evidence errs by about its square.
    """

    tolerance: float = 2e-3

    model = EPGaussianProcessClassifier
    model_names = "the Gaussian process classifier"

    def bind(self, model: KernelMachine, sample: Sample, groups: ArrayLike | None = None) -> Objective:
        sample = distinct_rows(sample)
        gram = MovingGram(model, sample.X)
        space = gram.space
        last_sites: dict[int, Sites] = {}

        def one_class(column: int, with_gradient: bool) -> Evaluation:
            signs = sample.targets[:, column]
            posterior = propagate(space, signs, sample.counts, self.tolerance, last_sites.get(column))
            last_sites[column] = posterior.sites
            loss = -posterior.log_evidence
            if not with_gradient:
                return Evaluation(loss, loss, {}, posterior.left_out)

            # At the fixed point the sites' own movement drops out, leaving ½((K + S)⁻¹ − ααᵀ). The lower
            # triangle with half its diagonal stands for half of the symmetric inverse.
            sensitivity = linalg.lower_inverse(posterior.inverse_factor)
            np.fill_diagonal(sensitivity, sensitivity.diagonal() / 2)
            sensitivity = linalg.add_product(sensitivity, posterior.alpha, -posterior.alpha / 2)
            by_variance = np.vdot(sensitivity.T, space.gram.T)
            gradient = {"variance": by_variance, **gram.gradient(sensitivity)}
            return Evaluation(loss, loss, gradient, posterior.left_out)

        def objective(params: Params, with_gradient: bool) -> Evaluation:
            gram.move_to(params, scale=params["variance"])
            return summed([one_class(column, with_gradient) for column in range(sample.targets.shape[1])])

        return objective


@dataclass(frozen=True)
class Regularised(Criterion):
    """(n/2)·log Q + (d/2)·log Ω, where Q is a squared-error `criterion` and Ω = ½Σηₖ² over d parameters.

    It falls without limit as η → 0. The answer wanted is a local minimum, so a search starts from the optimum
    of Q and reports when it slides to a bound. Around another criterion, the penalty is added to its summed
    negative log likelihood.
    """

    criterion: Criterion = field(default_factory=Press)

    def check(self, model: KernelMachine) -> None:
        self.criterion.check(model)
        if model.kernel in ("linear", "polynomial"):
            raise AuditError(
                f"Regularised penalises `eta`, which the {model.kernel} kernel lacks. "
                'Use kernel="rbf", "ard" or "boolean", or another criterion.'
            )

    def bind(self, model: KernelMachine, sample: Sample, groups: ArrayLike | None = None) -> Objective:
        unpenalised = self.criterion.bind(model, sample, groups)

        def objective(params: Params, with_gradient: bool) -> Evaluation:
            plain, largest = unpenalised(params, with_gradient), np.max(params["eta"])
            if largest == 0:
                raise AuditError("Regularised is unbounded where `eta` is 0. Give a positive `eta`.")
            # Relative to the largest, since the squares of tiny widths underflow.
            squares = (params["eta"] / largest) ** 2
            count, total = np.size(squares), np.sum(squares)
            loss = plain.loss + count * float(np.log(total / 2) / 2 + np.log(largest))
            if not with_gradient:
                return Evaluation(loss, loss, {})
            by_eta = plain.gradient["eta"] + count * squares / total
            return Evaluation(loss, loss, {**plain.gradient, "eta": by_eta})

        return objective
