"""What differs between the kinds of search. scikit-learn has no interface that they all share.

To support another library, write a subclass of `Search` and name it in `read_search`.
"""

import inspect
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_regressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import RANSACRegressor
from sklearn.model_selection import GridSearchCV, ParameterGrid, ParameterSampler, check_cv
from sklearn.pipeline import Pipeline

from protocol_audit.errors import AuditError
from protocol_audit.learners import KernelSearch
from protocol_audit.learners.criteria import Regularised
from protocol_audit.learners.holdout import CrossValidation, HoldOut, ValidationSet
from protocol_audit.searches import inner_folds
from protocol_audit.searches.optuna_search import OptunaSearch

Params = dict[str, Any]


class Candidate(NamedTuple):
    """A setting that a search tried. Higher scores are better; NaN marks a failure."""

    params: Params
    score: float


class Search:
    """Reads a search that has `estimator_for(params)`, as all of ours do."""

    def __init__(self, search: Any) -> None:
        self.search = search

    def check(self) -> None:
        """Refuse settings under which an audit would be wrong."""

    def estimator_for(self, params: Params) -> Any:
        return self.search.estimator_for(params)

    @property
    def learner(self) -> Any:
        """The estimator that says whether this is classification or regression."""
        return self.search

    @property
    def scores_folds(self) -> bool:
        """Whether it picks by a scikit-learn `scoring` over `cv`, both of which can be replaced."""
        return {"cv", "scoring", "refit"} <= set(self.search.get_params(deep=False))

    @property
    def scoring(self) -> Any:
        """The scorer by which it picks, or None if it has a criterion of its own."""
        if not hasattr(self.search, "scoring"):
            return None
        if self.search.scoring:
            return self.search.scoring
        # Its space may put other models in the learner's place.
        models = [self.learner, *(choice for choice in self.choices() if hasattr(choice, "predict"))]
        return own_score if own_score in map(default_scoring, models) else default_scoring(self.learner)

    @property
    def folds_rows(self) -> bool:
        """Whether another order of the same rows can change its choice, as leave-one-out's cannot."""
        return True

    @property
    def cv(self) -> Any:
        """Its inner folds as the user gave them, or None."""
        return getattr(self.search, "cv", None)

    @property
    def can_change_folds(self) -> bool:
        return hasattr(self.search, "cv")

    def change_folds(self, cv: Any) -> None:
        self.search.set_params(cv=cv)

    def ignores(self, groups: bool, time: bool) -> bool:
        """Whether its folds are known to ignore the groups or the time, given which the data has."""
        if not hasattr(self.search, "cv"):
            return False
        if isinstance(self.cv, Real):  # unlike scikit-learn's searches, ours then follow any groups
            return time
        return inner_folds.ignores(self.cv, groups, time)

    def one_of_each(self) -> list[Params]:
        """Candidates that between them take each value that its space lists."""
        return []

    @property
    def n_candidates(self) -> int | None:
        return getattr(self.search, "n_trials", None)

    @property
    def n_fits(self) -> int | None:
        """Fits in one selection, where that is known beforehand."""
        if self.n_candidates is None or not self.scores_folds:
            return None
        try:
            return int(self.n_candidates * check_cv(self.search.cv).get_n_splits())
        except (ValueError, TypeError):  # the number of folds depends on the rows
            return None

    def cut_to(self, n_candidates: int) -> Params:
        """Settings that make it try only this many candidates. Needs `n_candidates` to be known."""
        return {"n_trials": n_candidates}

    def choices(self) -> list[Any]:
        """The values listed in its space, in a fixed order."""
        listed = getattr(self.search, "choices", None)
        if not isinstance(listed, Mapping):
            return []
        return [value for values in listed.values() for value in values]

    # The rest reads a fitted search.

    def best_score(self) -> float | None:
        return float(self.search.best_score_)

    def candidates(self) -> list[Candidate]:
        results = self.search.cv_results_
        return list(map(Candidate, results["params"], map(float, results["mean_test_score"])))

    def branch(self, params: Params) -> str:
        """The part of a conditional space that a candidate lies in, beyond what its names say."""
        if hasattr(self.search, "branch_of"):
            return str(self.search.branch_of(params))
        return str(getattr(self.search, "best_branch_", ""))

    def warnings(self) -> Iterator[str]:
        yield from getattr(self.search, "warnings_", ())
        if any(math.isnan(candidate.score) for candidate in self.candidates()):
            yield "Some candidates failed or were pruned, and the search passed over them."


class WrappingSearch(Search):
    """A search that sets hyperparameters on its `estimator`."""

    def estimator_for(self, params: Params) -> Any:
        # Values can be estimators that the grid shares, so they are cloned too.
        return clone(self.search.estimator).set_params(**clone(params, safe=False))

    @property
    def learner(self) -> Any:
        return self.search.estimator

    def ignores(self, groups: bool, time: bool) -> bool:
        return inner_folds.ignores(self.cv, groups, time)


def all_results(search: Any) -> Any:
    """Its `cv_results_`. From scikit-learn 1.10, a halving search keeps only its last round in those."""
    return getattr(search, "all_cv_results_", search.cv_results_)


class ScikitSearch(WrappingSearch):
    """Grid, randomised and halving searches, and others built on their base class."""

    def check(self) -> None:
        try:
            if hasattr(self.search, "param_grid"):
                ParameterGrid(self.search.param_grid)
            elif hasattr(self.search, "param_distributions"):
                ParameterSampler(self.search.param_distributions, 1)
        except (TypeError, ValueError) as error:
            raise AuditError(f"its search space is not valid. {error}") from error
        if self._several_metrics and not self.search.refit:
            raise AuditError(
                "its search has several metrics and picks by none. Set refit to one metric's name."
            )

    @property
    def _several_metrics(self) -> bool:
        return isinstance(self.search.scoring, list | tuple | set | dict)

    @property
    def _halving(self) -> bool:
        return hasattr(self.search, "factor")

    @property
    def _grids(self) -> list[Mapping[str, Any]]:
        space = getattr(self.search, "param_grid", None) or getattr(self.search, "param_distributions", [])
        return [space] if isinstance(space, Mapping) else list(space)

    @property
    def scores_folds(self) -> bool:
        return not self._halving  # which would subsample a fixed validation set

    @property
    def scoring(self) -> Any:
        if not self._several_metrics:
            return super().scoring
        if not isinstance(self.search.refit, str):
            return None
        named = self.search.scoring
        return named[self.search.refit] if isinstance(named, dict) else self.search.refit

    @property
    def n_candidates(self) -> int | None:
        if self._halving:
            return None
        if isinstance(self.search, GridSearchCV):
            return len(ParameterGrid(self.search.param_grid))
        return len(ParameterSampler(self._grids, self.search.n_iter)) if self._grids else None

    def cut_to(self, n_candidates: int) -> Params:
        if not isinstance(self.search, GridSearchCV):
            return {"n_iter": n_candidates}
        sample = ParameterSampler(self._grids, n_candidates, random_state=0)
        return {"param_grid": [{name: [value] for name, value in params.items()} for params in sample]}

    def choices(self) -> list[Any]:
        lists = (values for grid in self._grids for values in grid.values() if not hasattr(values, "rvs"))
        return [value for values in lists for value in values]

    def one_of_each(self) -> list[Params]:
        return [
            {name: value}
            for grid in self._grids
            for name, values in grid.items()
            if not hasattr(values, "rvs") and name in self.search.estimator.get_params()
            for value in values
        ]

    def _mean_scores(self, results: Mapping[str, Any]) -> Any:
        """None if it has several metrics and `refit` names none of them."""
        metric = self.search.refit if self.search.multimetric_ else "score"
        return results.get(f"mean_test_{metric}")

    def best_score(self) -> float | None:
        # By index: with refit=callable there is no best_score_, and a halving winner need not be the argmax.
        scores = self._mean_scores(self.search.cv_results_)
        return None if scores is None else float(scores[self.search.best_index_])

    def candidates(self) -> list[Candidate]:
        results = all_results(self.search)
        scores = self._mean_scores(results)
        if scores is None:
            return []
        return list(map(Candidate, results["params"], map(float, scores)))

    def branch(self, params: Params) -> str:
        holders = (
            str(number)
            for number, grid in enumerate(self._grids)
            if grid.keys() == params.keys() - {getattr(self.search, "resource", None)}
            and all(_offers(values, params[name]) for name, values in grid.items())
        )
        return next(holders, "")


def _offers(values: Any, value: Any) -> bool:
    if hasattr(values, "rvs"):
        if not hasattr(values, "support"):
            return True
        low, high = values.support()
        return isinstance(value, int | float | np.number) and bool(low <= value <= high)
    return any(
        item is value or (np.isscalar(item) and np.isscalar(value) and item == value) for item in values
    )


class OptunaIntegrationSearch(WrappingSearch):
    """`OptunaSearchCV`."""

    def check(self) -> None:
        if self.search.study is not None:
            raise AuditError(
                "its OptunaSearchCV was given a study, which would carry trials from one split to the next, "
                "and so leak. Leave out study=; to choose the sampler, use protocol_audit.OptunaSearch."
            )

    @property
    def scores_folds(self) -> bool:
        return bool(self.search.subsample == 1.0)

    @property
    def can_change_folds(self) -> bool:
        return self.scores_folds

    def choices(self) -> list[Any]:
        distributions = self.search.param_distributions.values()
        return [value for distribution in distributions for value in getattr(distribution, "choices", ())]

    def candidates(self) -> list[Candidate]:
        return [
            Candidate(trial.params, trial.value if trial.state.name == "COMPLETE" else math.nan)
            for trial in self.search.trials_
        ]


class ObjectiveSearch(Search):
    """Our `OptunaSearch`, whose objective is the user's own."""

    def check(self) -> None:
        self.search.check_settings()

    @property
    def scoring(self) -> Any:
        return self.search.scoring

    def ignores(self, groups: bool, time: bool) -> bool:
        return groups and "groups" not in inspect.signature(self.search.objective).parameters


class KernelMachineSearch(Search):
    """Our `KernelSearch`, whose criterion takes the place of folds and scoring."""

    @property
    def _criterion(self) -> Any:
        criterion = self.search.criterion
        return criterion.criterion if isinstance(criterion, Regularised) else criterion

    @property
    def folds_rows(self) -> bool:
        return isinstance(self._criterion, HoldOut)

    @property
    def cv(self) -> Any:
        return getattr(self._criterion, "cv", None)

    @property
    def can_change_folds(self) -> bool:
        return isinstance(self.search.estimator, CrossValidation.model)

    def change_folds(self, cv: Any) -> None:
        criterion: Any = CrossValidation(cv)
        if isinstance(self.search.criterion, Regularised):
            criterion = replace(self.search.criterion, criterion=criterion)
        self.search.set_params(criterion=criterion)

    def ignores(self, groups: bool, time: bool) -> bool:
        if hasattr(self.cv, "split"):
            return inner_folds.ignores(self.cv, groups, time)
        if isinstance(self._criterion, ValidationSet) and not isinstance(self._criterion.rows, float):
            return False  # the user chose the rows
        # Leave-one-out and the evidence take every row as independent. Drawn folds follow any groups.
        return time or (groups and not self.folds_rows)


def read_search(estimator: Any) -> Search | None:
    """The reader for this search, or None if it is no search that we know."""
    if isinstance(estimator, OptunaSearch):
        return ObjectiveSearch(estimator)
    if isinstance(estimator, KernelSearch):
        return KernelMachineSearch(estimator)
    if hasattr(type(estimator), "estimator_for"):
        return Search(estimator)
    bases = {base.__name__ for base in type(estimator).__mro__}
    if "BaseSearchCV" in bases:
        return ScikitSearch(estimator)
    if "OptunaSearchCV" in bases:
        return OptunaIntegrationSearch(estimator)
    return None


# The modules whose `score` is accuracy or R². A Poisson regressor's, for one, is D².
_USUAL_SCORES = ("sklearn.base", "sklearn.dummy", "sklearn.neighbors", "catboost", "protocol_audit")


def own_score(model: Any, X: Any, y: Any) -> float:
    """The scorer of a search with ``scoring=None``."""
    return float(model.score(X, y))


def default_scoring(model: Any) -> Any:
    """What the model's `score` measures: accuracy or R² where that is known, and otherwise `own_score`."""
    if isinstance(model, Pipeline):
        return default_scoring(model.steps[-1][1])
    if isinstance(model, RFE | RANSACRegressor) and model.estimator is not None:
        return default_scoring(model.estimator)
    home = getattr(getattr(type(model), "score", None), "__module__", "")
    if home.startswith(_USUAL_SCORES):
        return "r2" if is_regressor(model) else "accuracy"
    return own_score
