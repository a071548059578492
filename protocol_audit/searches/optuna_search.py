"""A plain Optuna objective as a scikit-learn search."""

import inspect
import math
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from protocol_audit.errors import AuditError
from protocol_audit.rows import copy_rows

Params = dict[str, Any]


def _winner_has(method: str) -> Callable[["OptunaSearch"], bool]:
    return lambda search: not hasattr(search, "best_estimator_") or hasattr(search.best_estimator_, method)


class OptunaSearch(BaseEstimator):
    """Runs an Optuna objective in a fresh, seeded study at every `fit`, so that no trial outlives its rows.

    Parameters
    ----------
    objective
        ``objective(trial, X, y)``, and ``groups`` too if it has an argument of that name. It must read
        no other rows than these. Its space may be conditional.
    build
        ``build(params)`` returns the unfitted model. `params` holds a trial's parameters, and the numbers
        that it set with ``trial.set_user_attr``, such as the rounds that early stopping found.
    direction
        Whether to ``"maximize"`` or ``"minimize"`` the objective.
    n_trials
        Trials in each study.
    sampler
        A sampler's class, or any function of ``seed=``. By default, Optuna's TPE.
    pruner
        An Optuna pruner. By default, Optuna's own.
    scoring
        The scikit-learn scorer that `best_score_` is a value of. Only ``best-cv-score`` needs it.
    random_state
        Seeds the sampler.

    Attributes
    ----------
    best_params_, best_estimator_
        The winner, and its model fitted on all the rows.
    best_score_
        Its value, negated if that was minimised, so that higher is better.
    cv_results_
        ``"params"`` and ``"mean_test_score"`` of every trial; NaN for one that failed, was pruned
        or broke a constraint.
    study_
        The finished study.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn.svm import SVC
    >>> def objective(trial, X, y):
    ...     return cross_val_score(SVC(C=trial.suggest_float("C", 0.01, 100, log=True)), X, y).mean()
    >>> search = OptunaSearch(objective, lambda params: SVC(**params), direction="maximize", n_trials=3)
    >>> list(search.fit(*load_iris(return_X_y=True)).best_params_)
    ['C']
    """

    def __init__(
        self,
        objective: Callable[..., float],
        build: Callable[[Params], Any],
        *,
        direction: Literal["maximize", "minimize"],
        n_trials: int = 50,
        sampler: Callable[..., Any] | None = None,
        pruner: Any = None,
        scoring: Any = None,
        random_state: Any = None,
    ) -> None:
        self.objective = objective
        self.build = build
        self.direction = direction
        self.n_trials = n_trials
        self.sampler = sampler
        self.pruner = pruner
        self.scoring = scoring
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Run a fresh study on these rows."""
        self.check_settings()
        import optuna

        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        sampler = (self.sampler or optuna.samplers.TPESampler)(seed=seed)
        # Hyperband deals trials to brackets by the study's name, which is random unless given.
        study = optuna.create_study(
            direction=self.direction, sampler=sampler, pruner=self.pruner, study_name=str(seed)
        )
        extra = {"groups": groups} if "groups" in inspect.signature(self.objective).parameters else {}
        # Each trial gets its own copy of the rows, so that one which overwrites them spoils no other.
        study.optimize(
            lambda trial: self.objective(trial, copy_rows(X), copy_rows(y), **extra), n_trials=self.n_trials
        )

        sign = 1 if self.direction == "maximize" else -1
        trials = study.trials
        scores = np.array([sign * trial.values[0] if _can_win(trial) else math.nan for trial in trials])
        if np.isnan(scores).all():
            raise AuditError(
                "no trial of the objective finished within its constraints. Check that it returns a number, "
                "and is not always pruned or infeasible."
            )
        self.study_ = study
        self.cv_results_: dict[str, Any] = {
            "params": [_params_of(trial) for trial in trials],
            "mean_test_score": scores,
        }
        self.best_index_ = int(np.nanargmax(scores))
        self.best_params_ = self.cv_results_["params"][self.best_index_]
        self.best_score_ = float(scores[self.best_index_])
        self.best_estimator_ = self.estimator_for(self.best_params_).fit(X, y)
        return self

    def estimator_for(self, params: Params) -> Any:
        """An unfitted model with these hyperparameters. The search itself need not be fitted."""
        return self.build(dict(params))

    def branch_of(self, params: Params) -> str:
        """The part of a conditional space that a trial lies in: the ranges that it was drawn from."""
        trial = self.study_.trials[self.cv_results_["params"].index(params)]
        return repr(sorted(trial.distributions.items()))

    def check_settings(self) -> None:
        """Raise `AuditError` for settings that no fit could work with."""
        if find_spec("optuna") is None:
            raise AuditError(
                "OptunaSearch needs Optuna. Install it with: pip install 'protocol-audit[optuna]'"
            )
        if self.direction not in ("maximize", "minimize"):
            raise AuditError(f"its direction is {self.direction!r}. Give 'maximize' or 'minimize'.")
        if self.sampler is not None and not callable(self.sampler):
            raise AuditError(
                "its sampler is an object, which would carry its state from one split to the next. "
                f"Pass the class, sampler={type(self.sampler).__name__}, or a function of seed=."
            )
        signature = inspect.signature(self.objective)
        try:
            signature.bind(None, None, None, **{"groups": None} if "groups" in signature.parameters else {})
        except TypeError as error:
            raise AuditError(
                "its objective must take the rows as arguments, objective(trial, X, y). One that reads "
                "them from elsewhere would see every split's test rows."
            ) from error

    def predict(self, X: Any) -> Any:
        return self._winner().predict(X)

    @available_if(_winner_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        return self._winner().predict_proba(X)

    @available_if(_winner_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        return self._winner().decision_function(X)

    def score(self, X: Any, y: Any) -> float:
        return float(self._winner().score(X, y))

    @property
    def classes_(self) -> Any:
        return self._winner().classes_

    def __sklearn_tags__(self) -> Tags:
        # What it builds is known only once a trial has run.
        return (
            get_tags(self.best_estimator_) if hasattr(self, "best_estimator_") else super().__sklearn_tags__()
        )

    def _winner(self) -> Any:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_


def _can_win(trial: Any) -> bool:
    """Whether it finished and is feasible, which in Optuna is to have no constraint above zero."""
    if hasattr(trial, "constraints"):
        constraints = trial.constraints.values()
    else:  # before Optuna 5
        constraints = trial.system_attrs.get("constraints") or ()
    return trial.state.name == "COMPLETE" and all(value <= 0 for value in constraints)


def _params_of(trial: Any) -> Params:
    found = {
        name: value for name, value in trial.user_attrs.items() if isinstance(value, int | float | np.number)
    }
    return {**trial.params, **found}
