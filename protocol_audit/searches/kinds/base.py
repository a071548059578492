"""What every kind of search is asked, with the answers for our own."""

import math
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.model_selection import check_cv

from protocol_audit.searches import inner_folds
from protocol_audit.searches.default_scoring import default_scoring, own_score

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
