"""Igel's sixth recommendation as a wrapper: pick among a search's leaders, on rows that it never saw."""

from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, get_tags

from protocol_audit.errors import AuditError, suggest
from protocol_audit.searches import Procedure, adapt
from protocol_audit.searches.kinds import Params, Search, read_search
from protocol_audit.tuning.estimators.base import ChoosingEstimator, draw_seed
from protocol_audit.tuning.picks import Pick
from protocol_audit.tuning.searched import Searched, own_measure, set_aside

_AMONG: dict[str, Pick] = {"leaders": "among_leaders", "all": "among_all"}


class FinalSelection(ChoosingEstimator):
    """Runs a search on most of the rows, and picks its result on the rest (Igel 2013).

    The candidates that were once the search's leader are scored on the rows set aside, by the search's own
    measure. The best of them is fitted on all the rows. A tie goes to the better selection score, so that
    it departs from the search's own choice only on evidence. The rows set aside keep the classes' shares, or
    whole groups; with `TimeSeriesSplit` they are the last rows.

    Parameters
    ----------
    search : a grid, randomised, halving or Optuna search, one of this package's, or a pipeline that ends in
        one. A grid has no order of its own, so its candidates are taken in a shuffled one.
    final_size : the share, or the number, of rows to set aside.
    among : "leaders", or "all" to score every candidate.
    random_state : seeds the choice of rows, and whatever in `search` has no seed.

    Attributes
    ----------
    best_params_, best_estimator_ : the pick, and its model fitted on all the rows.
    best_score_ : its score on the rows set aside. They chose it, so this is optimistic too.
    cv_results_ : for each candidate considered, "params", "mean_test_score" on the rows set aside, and the
        "search_index" and "search_score" that it had in the search.
    search_ : the fitted search.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV
    >>> from sklearn.svm import SVC
    >>> search = FinalSelection(GridSearchCV(SVC(), {"C": [0.001, 1]}), random_state=0)
    >>> search.fit(*load_iris(return_X_y=True)).best_params_
    {'C': 1}
    """

    def __init__(
        self, search: Any, *, final_size: float = 0.2, among: str = "leaders", random_state: Any = None
    ) -> None:
        self.search = search
        self.final_size = final_size
        self.among = among
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Set rows aside, search on the others, and pick among the candidates on those set aside."""
        if self.among not in _AMONG:
            raise AuditError(f"`among` is {self.among!r}. {suggest(str(self.among), _AMONG)}")
        try:
            procedure, search = adapt(self.search), self._reader()
            rows, seed = self._rows(X, y, groups), draw_seed(self.random_state)
            design, final = set_aside(rows, self.final_size, search, seed)
            searched = Searched.run(procedure, design, seed)
            order, history = next(searched.history.orders(np.random.default_rng(seed)))
            considered = order[history.shortlist()] if self.among == "leaders" else order
            losses = searched.final_losses(considered, self.scoring, final)
        except AuditError as error:
            raise AuditError(f"Final selection: {error}") from error
        best = int(order[history.picks(losses[order])[_AMONG[self.among]][-1]])

        considered = np.flatnonzero(~np.isnan(losses))
        self.search_ = searched.selection.search
        self.cv_results_: dict[str, Any] = {
            "params": [searched.selection.candidates[index].params for index in considered],
            "mean_test_score": -losses[considered],
            "search_index": considered,
            "search_score": searched.scores[considered],
        }
        self.best_index_ = int(np.searchsorted(considered, best))
        self.best_params_ = dict(self.cv_results_["params"][self.best_index_])
        self.best_score_ = -float(losses[best])
        self.best_estimator_ = searched.fit(best, rows)
        self.warnings_ = searched.selection.warnings
        return self

    def estimator_for(self, params: Params) -> Any:
        """An unfitted model with these hyperparameters. The search itself need not be fitted."""
        return Procedure(self.search).estimator_for(params)

    def branch_of(self, params: Params) -> str:
        """The part of the search's conditional space that a candidate lies in."""
        search = read_search(self.search_)
        return search.branch(params) if search else ""

    @property
    def scoring(self) -> Any:
        """The scorer for the rows set aside, or None for the model's own `score`."""
        return own_measure(self._reader()).scorer

    @property
    def choices(self) -> dict[str, list[Any]]:
        """The values that the search lists, by which an audit stores a choice of an object."""
        search = Procedure(self.search).search
        return {"search": search.choices() if search else []}

    @property
    def _wrapped(self) -> Any:
        search = Procedure(self.search).search
        return getattr(self, "best_estimator_", search.learner if search else self.search)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = copy(get_tags(self.search).input_tags)  # A pipeline may take more than its end.
        return tags

    def _reader(self) -> Search:
        search = Procedure(self.search).search
        if search is None:
            raise AuditError(
                f"{type(self.search).__name__} is no search, so it has no candidates to pick from. "
                "Wrap a search such as GridSearchCV(...)."
            )
        return search
