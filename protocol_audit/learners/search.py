"""The search that tunes a kernel machine on its training rows."""

from collections.abc import Callable
from copy import deepcopy
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from protocol_audit.errors import AuditError, suggest
from protocol_audit.learners.criteria import (
    ApproximateLeaveOneOut,
    Criterion,
    Evidence,
    Objective,
    Press,
    Regularised,
)
from protocol_audit.learners.linalg import Array, Params, suitable_threads
from protocol_audit.learners.models import KernelMachine
from protocol_audit.learners.optimisers import OPTIMISERS, Optimiser, Trace, descend, gauss_newton
from protocol_audit.learners.solvers import Sample

_DEFAULT_CRITERIA = (Press(), ApproximateLeaveOneOut(), Evidence())


def _model_has(method: str) -> Callable[["KernelSearch"], bool]:
    return lambda search: hasattr(search.estimator, method)


class KernelSearch(MetaEstimatorMixin, BaseEstimator):
    """Tunes a kernel machine by minimising a criterion over its log hyperparameters, then fits it.

    Parameters
    ----------
    estimator : a kernel machine. Hyperparameters that are set on it are where the search starts.
    criterion : what to minimise. Default: `Press` for kernel ridge, `ApproximateLeaveOneOut` for kernel
        logistic regression, `Evidence` for the Gaussian process.
    optimiser : "gradient" or "nelder-mead". The first is Gauss–Newton for `Press` with the RBF kernel, and
        otherwise L-BFGS-B, both with analytic derivatives.
    tolerance : the search ends when no slope of the criterion, as a log likelihood, is steeper than this,
        or when the next step promises to gain less than its square.
    max_evaluations : the search ends, with a warning, after this many evaluations of the criterion.

    Attributes
    ----------
    best_params_, best_estimator_ : the best setting evaluated, and the model fitted with it on all the rows.
    best_score_ : minus the criterion there, so that higher is better.
    cv_results_ : the trace: "params", "mean_test_score" and "param_<name>", in the order of evaluation.
        The plain search that gives ARD or `Regularised` its start is not in it.
    converged_, warnings_ : whether the optimiser converged, and a sentence for each bound or failure met.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from protocol_audit.learners import KernelRidgeClassifier
    >>> search = KernelSearch(KernelRidgeClassifier()).fit(*make_moons(noise=0.3, random_state=0))
    >>> sorted(search.best_params_), search.warnings_
    (['eta', 'regularisation'], ())
    """

    def __init__(
        self,
        estimator: KernelMachine,
        criterion: Criterion | None = None,
        *,
        optimiser: str = "gradient",
        tolerance: float = 0.05,
        max_evaluations: int = 200,
    ) -> None:
        self.estimator = estimator
        self.criterion = criterion
        self.optimiser = optimiser
        self.tolerance = tolerance
        self.max_evaluations = max_evaluations

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Select and fit. `groups` keeps rows together in the criteria that split: `CrossValidation` etc."""
        self._check_settings()
        criterion, model = self._criterion(), clone(self.estimator)
        sample = model._sample(X, y)
        if sample.size < 2:
            raise AuditError("A search cannot judge a setting on 1 sample. Give at least two rows.")
        with suitable_threads(sample.size):
            trace = self._search(model, criterion, sample, groups)
        self.best_index_ = trace.best
        self.best_params_ = deepcopy(trace.params[trace.best])
        self.best_score_ = -trace.values[trace.best]
        self.best_estimator_ = model.set_params(**deepcopy(self.best_params_))._fit_sample(sample)
        self.cv_results_ = {
            "params": trace.params,
            "mean_test_score": -np.array(trace.values),
            **{f"param_{name}": [params[name] for params in trace.params] for name in self.best_params_},
        }
        self.converged_ = trace.converged
        self.warnings_ = trace.warnings
        return self

    def estimator_for(self, params: Params) -> KernelMachine:
        """An unfitted model with these hyperparameters. The search itself need not be fitted."""
        model: KernelMachine = clone(self.estimator).set_params(**deepcopy(params))
        return model

    def criterion_at(
        self, params: Params, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None
    ) -> float:
        """The criterion (lower is better) at these hyperparameters. The search itself need not be fitted."""
        criterion, model = self._criterion(), self.estimator_for(params)
        sample = model._sample(X, y)
        setting = model._hyperparameters(sample.X)
        return criterion.bind(model, sample, groups)(setting, False).value

    def held_out_score(self, X: ArrayLike, y: ArrayLike) -> float:
        """Leave-one-out accuracy (R² for regression) at `best_params_`, on these rows.

        Exact for kernel ridge, approximate for the others, and optimistic on the rows that the search saw.
        """
        model = clone(self._fitted())
        sample = model._sample(X, y).merged()
        left_out = self._own_criterion().bind(model, sample)(model._hyperparameters(sample.X), False).left_out
        assert left_out is not None
        if is_classifier(model):
            hits = model._labels(left_out) == model._labels(sample.targets)
            return float(np.average(hits, weights=sample.counts))
        return float(r2_score(sample.targets, left_out, sample_weight=sample.counts))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        predictions: NDArray[Any] = self._fitted().predict(X)
        return predictions

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: ArrayLike) -> Array:
        probabilities: Array = self._fitted().predict_proba(X)
        return probabilities

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: ArrayLike) -> Array:
        scores: Array = self._fitted().decision_function(X)
        return scores

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        return float(self._fitted().score(X, y, sample_weight))

    @property
    def classes_(self) -> Any:
        return self._fitted().classes_

    @property
    def n_features_in_(self) -> Any:
        return self._fitted().n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        return self._fitted().feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)

    def _fitted(self) -> KernelMachine:
        check_is_fitted(self, "best_estimator_")
        model: KernelMachine = self.best_estimator_
        return model

    def _search(
        self, model: KernelMachine, criterion: Criterion, sample: Sample, groups: ArrayLike | None
    ) -> Trace:
        def minimise(objective: Objective, optimiser: Optimiser, start: KernelMachine) -> Trace:
            return descend(
                objective,
                start._hyperparameters(sample.X),
                start._ranges(sample.X),
                optimiser,
                tolerance=self.tolerance,
                max_evaluations=self.max_evaluations,
            )

        if self.optimiser == "gradient" and model.kernel == "rbf" and type(criterion) is Press:
            objective = criterion.bind_with_hessian(model, sample, allowed_error=self.tolerance / 2)
            return minimise(objective, gauss_newton, model)

        optimiser, start = OPTIMISERS[self.optimiser], model
        plain = criterion.criterion if isinstance(criterion, Regularised) else criterion
        # ARD and the regularised criterion have many minima, so they set out from the plain optimum.
        if model.eta is None and (model.kernel == "ard" or plain is not criterion):
            simpler = clone(model).set_params(kernel="rbf") if model.kernel == "ard" else model
            trace = minimise(plain.bind(simpler, sample, groups), optimiser, simpler)
            start = self.estimator_for(trace.params[trace.best])
        return minimise(criterion.bind(model, sample, groups), optimiser, start)

    def _own_criterion(self) -> Criterion:
        for criterion in _DEFAULT_CRITERIA:
            if isinstance(self.estimator, criterion.model):
                return criterion
        raise AuditError(
            f"KernelSearch tunes this package's kernel machines, not {type(self.estimator).__name__}. "
            "Put it at the end of a pipeline, or use GridSearchCV for other estimators."
        )

    def _criterion(self) -> Criterion:
        own = self._own_criterion()
        if self.criterion is None:
            return own
        if not isinstance(self.criterion, Criterion):
            raise AuditError(f"`criterion` is {self.criterion!r}. Give an object such as CrossValidation(5).")
        self.criterion.check(self.estimator)
        return self.criterion

    def _check_settings(self) -> None:
        if self.optimiser not in OPTIMISERS:
            hint = suggest(str(self.optimiser), OPTIMISERS)
            raise AuditError(f"There is no optimiser {self.optimiser!r}. {hint}")
        if not isinstance(self.max_evaluations, Integral) or self.max_evaluations < 1:
            raise AuditError(
                f"`max_evaluations` is {self.max_evaluations!r}. Give a whole number, 1 or more."
            )
        if not isinstance(self.tolerance, Real) or not self.tolerance >= 0:
            raise AuditError(f"`tolerance` is {self.tolerance!r}. Give a number, 0 or more.")
