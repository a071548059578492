"""A procedure: any estimator, with its search if it has one, behind `select` and `fit_with`."""

import copy
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from protocol_audit.errors import AuditError
from protocol_audit.learners.folds import UsableFolds
from protocol_audit.rows import copy_rows
from protocol_audit.searches import inner_folds, parts
from protocol_audit.searches.fingerprint import NOT_FINGERPRINTED
from protocol_audit.searches.kinds import Candidate, Params, ScikitSearch, Search, read_search
from protocol_audit.searches.parts import ending_in, last_step, parts_of
from protocol_audit.searches.randomness import may_be_random, pinned_randomness, seeded
from protocol_audit.searches.shortcuts import fit_with_shortcuts
from protocol_audit.searches.user_code import LearnerFile, origin_of


@dataclass(frozen=True)
class Selection:
    """What one run of a search chose. `score` is its own criterion, for which higher is better.

    `model` is fitted on all the rows that the search saw, and `search` is the fitted search itself.
    `tuned_itself` is set when an estimator that we took for a baseline turns out to have searched.
    `shortcuts` names the ways in which its candidates shared their work.
    """

    params: Params
    model: Any = field(repr=False)
    score: float | None = None
    branch: str = ""
    candidates: tuple[Candidate, ...] = field(default=(), repr=False)
    warnings: tuple[str, ...] = ()
    tuned_itself: bool = False
    search: Any = field(default=None, repr=False)
    shortcuts: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Procedure:
    """A learner with its search, if it has one. Every fit works on a clone.

    `file` is the file that defined it, if it was named as `file.py:object` or `module:object`.
    `is_built_in` holds for a baseline, and for a learner that was asked for by its name.
    `is_matched` and `gap` are set by `matched`. `shortcuts` lets fits share work, which changes no result.
    """

    estimator: Any
    file: LearnerFile | None = None
    is_built_in: bool = False
    is_matched: bool = False
    gap: float = 0.0
    shortcuts: bool = field(default=True, metadata=NOT_FINGERPRINTED)

    @property
    def search(self) -> Search | None:
        """The search that protocols control: the estimator itself, or the end of its pipeline."""
        return read_search(last_step(self.estimator))

    @property
    def hidden_tuners(self) -> list[str]:
        """Parts that tune themselves where no protocol can reach."""
        return parts.hidden_tuners(self.estimator)

    @property
    def is_random(self) -> bool:
        """Whether fitting one setting under another seed could change the model."""
        search = self.search
        if search and not hasattr(search.search, "estimator"):
            return True  # what it builds is known only once it has run
        # The search's own seed draws candidates, and is no part of the fit of one.
        fitted = [part for part in parts_of(self.estimator) if not (search and part is search.search)]
        varied = [self.estimator_for(params) for params in search.one_of_each()] if search else []
        return any(map(may_be_random, [*fitted, *(part for each in varied for part in parts_of(each))]))

    def ignores(self, groups: bool, time: bool) -> bool:
        """Whether its inner folds ignore the groups or the time, given which of them the data has."""
        search = self.search
        if search is None or (self.is_matched and search.can_change_folds):
            return False
        readers = map(read_search, parts.searches_behind(search.search))
        return any(reader.ignores(groups, time) for reader in readers if reader)

    def matched(self, gap: float = 0.0) -> "Procedure":
        """The same search, on as many inner folds, which follow the groups or times that `select` is given.

        A search with no folds to replace stays as it is, and `ignores` goes on saying so.
        """
        return replace(self, is_matched=True, gap=gap)

    def with_search_settings(self, **settings: Any) -> "Procedure":
        changed = clone(self.estimator)
        last_step(changed).set_params(**settings)
        return replace(self, estimator=changed)

    def select(
        self, X: Any, y: Any, groups: Any = None, seed: int = 0, times: Any = None, *, refit: bool = True
    ) -> Selection:
        """Run the search on these rows and no others. Without `refit`, the selection may have no model."""
        fitted = self._seeded(seed)
        search = read_search(last_step(fitted))
        if search and self.is_matched and search.can_change_folds:
            self._match_folds(search, y, groups, times)
        shortcuts = self._fit(fitted, X, y, groups, seed)
        last = last_step(fitted)
        if search is None:
            return Selection({}, fitted, tuned_itself=hasattr(last, "best_params_"), shortcuts=shortcuts)
        candidates = tuple(search.candidates())
        if candidates and all(math.isnan(candidate.score) for candidate in candidates):
            raise AuditError(
                "the search could score none of its candidates. Check that its scoring suits the target, "
                "and that its folds are large enough."
            )
        params = dict(last.best_params_)
        if hasattr(last, "best_estimator_"):
            model = ending_in(fitted, last.best_estimator_)
        else:
            model = self.fit_with(params, X, y, groups, seed) if refit else None
        doubts = tuple(search.warnings())
        return Selection(
            params,
            model,
            search.best_score(),
            search.branch(params),
            candidates,
            doubts,
            search=last,
            shortcuts=shortcuts,
        )

    def estimator_for(self, params: Params) -> Any:
        """The unfitted learner with these hyperparameters and no search, its pipeline included."""
        return _without_search(clone(self.estimator), params)

    def fit_with(
        self, params: Params, X: Any, y: Any, groups: Any = None, seed: int = 0, *, reseed: bool = False
    ) -> Any:
        """Fit the learner with these hyperparameters and no search.

        With `reseed`, the seed also replaces any that the user has fixed.
        """
        estimator = _without_search(self._seeded(seed), params)
        if reseed:
            estimator = seeded(estimator, seed, replace=True)
        self._fit(estimator, X, y, groups, seed)
        return estimator

    def _seeded(self, seed: int) -> Any:
        if not self.is_built_in:
            return seeded(self.estimator, seed)
        # On small data, cloning takes a tenth of a run. Our own learners can be copied instead.
        placeholder, pattern = self._with_placeholder_for_seed
        return copy.deepcopy(pattern, {id(placeholder): seed})

    @cached_property
    def _with_placeholder_for_seed(self) -> tuple[Any, Any]:
        placeholder: Any = object()
        return placeholder, seeded(self.estimator, placeholder)

    def _fit(self, estimator: Any, X: Any, y: Any, groups: Any, seed: int) -> tuple[str, ...]:
        """Fits in place, and names the shortcuts that were taken."""
        X, y = copy_rows(X), copy_rows(y)
        with pinned_randomness(seed), config_context(skip_parameter_validation=self.is_built_in or None):
            arguments = _hand_over_groups(estimator, X, y, groups)
            if self.shortcuts:
                return fit_with_shortcuts(estimator, X, y, **arguments)
            estimator.fit(X, y, **arguments)
        return ()

    def _match_folds(self, search: Search, y: Any, groups: Any, times: Any) -> None:
        """Gives the search, in place, folds that follow these groups or times."""
        count, classes = inner_folds.number_of_folds(search.cv), is_classifier(search.learner)
        # The first training set of a short panel is one period, whose rows have no order.
        if times is not None and min(times) < max(times):
            folds = inner_folds.forward_folds(count, times, self.gap, groups)
        elif groups is not None and search.ignores(groups=True, time=False):
            folds = inner_folds.grouped_folds(count, y, groups, stratify=classes)
        else:
            return
        cv: Any = inner_folds.DrawnFolds(folds, len(y))
        # Whole groups or stretches of time can lack a class, which only the error rate can put up with.
        if isinstance(search.cv, UsableFolds) or (classes and search.scoring not in (None, "accuracy")):
            cv = UsableFolds(cv, classes)
        search.change_folds(cv)


def _without_search(estimator: Any, params: Params) -> Any:
    """Puts the model with these hyperparameters in the search's place. A pipeline is changed in place."""
    search = read_search(last_step(estimator))
    return ending_in(estimator, search.estimator_for(params)) if search else estimator


def adapt(estimator: Any) -> Procedure:
    """The procedure for an estimator, unless it cannot be audited correctly."""
    if isinstance(estimator, type):
        raise AuditError(
            f"it is the class {estimator.__name__}. Pass an instance: {estimator.__name__}(...)."
        )
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise AuditError(
            f"it is a {type(estimator).__name__}, not a scikit-learn estimator. "
            "Pass a search such as GridSearchCV(...), or a dict of them by name."
        )
    try:
        for part in parts_of(estimator):
            _check_part(part)
        unfitted = clone(estimator)
    except (TypeError, RuntimeError, AttributeError) as error:
        raise AuditError(
            f"it cannot be cloned ({error}). Its __init__ must store its arguments unchanged."
        ) from error
    if isinstance(estimator, BaseEstimator) and get_tags(estimator).input_tags.pairwise:
        raise AuditError(
            "it takes a precomputed kernel, and the audit hands over rows. Give it a kernel function."
        )
    is_everyday = isinstance(getattr(unfitted, "cv", None), UsableFolds)
    return Procedure(unfitted, origin_of(estimator), is_matched=is_everyday)


def _check_part(part: Any) -> None:
    name, search = type(part).__name__, read_search(part)
    if name == "FrozenEstimator":
        raise AuditError(
            "it holds a FrozenEstimator, which was fitted beforehand, perhaps on test rows. "
            "Pass that step unfitted, so that every split fits its own."
        )
    if inner_folds.lists_rows(search.cv if search else getattr(part, "cv", None)):
        raise AuditError(
            f"the cv of its {name} lists row numbers, but every split hands it other rows. Give it a "
            "splitter, such as KFold(5), GroupKFold(5) or ShuffleSplit(1)."
        )
    if search:
        search.check()


def _hand_over_groups(estimator: Any, X: Any, y: Any, groups: Any) -> dict[str, Any]:
    """The arguments of `fit` by which groups reach the search. Steps that take none get their folds drawn."""
    if groups is None:
        return {}
    prefix, last = parts.path_to_last_step(estimator), last_step(estimator)
    takes_groups = has_fit_parameter(last, "groups")
    if get_config()["enable_metadata_routing"]:
        routed = get_routing_for_object(estimator).consumes("fit", ["groups"])
        return {"groups": groups} if routed or (takes_groups and not prefix) else {}
    takes_groups = takes_groups or isinstance(read_search(last), ScikitSearch)
    for step in parts.steps_of(estimator):
        # As in LogisticRegressionCV(cv=GroupKFold()), which only metadata routing could serve.
        if inner_folds.needs_groups(getattr(step, "cv", None)) and not (step is last and takes_groups):
            step.set_params(cv=inner_folds.DrawnFolds(list(step.cv.split(X, y, groups)), len(y)))
    return {f"{prefix}groups": groups} if takes_groups else {}
