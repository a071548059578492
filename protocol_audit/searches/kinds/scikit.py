"""scikit-learn's own searches."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, ParameterGrid, ParameterSampler

from protocol_audit.errors import AuditError
from protocol_audit.searches.kinds.base import Candidate, Params, WrappingSearch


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

    def _mean_scores(self) -> Any:
        """None if it has several metrics and `refit` names none of them."""
        metric = self.search.refit if self.search.multimetric_ else "score"
        return self.search.cv_results_.get(f"mean_test_{metric}")

    def best_score(self) -> float | None:
        # By index: with refit=callable there is no best_score_, and a halving winner need not be the argmax.
        scores = self._mean_scores()
        return None if scores is None else float(scores[self.search.best_index_])

    def candidates(self) -> list[Candidate]:
        scores = self._mean_scores()
        if scores is None:
            return []
        return list(map(Candidate, self.search.cv_results_["params"], map(float, scores)))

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
