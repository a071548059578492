"""A grid or random search that shares work between its candidates, and ends as scikit-learn's would."""

import copy
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from numbers import Integral
from typing import Any

from sklearn.base import clone, is_classifier
from sklearn.model_selection import (
    GridSearchCV,
    ParameterGrid,
    ParameterSampler,
    RandomizedSearchCV,
    check_cv,
)
from sklearn.model_selection._validation import _score, _warn_or_raise_about_fit_failures
from sklearn.utils import indexable

from protocol_audit.searches.kinds import Params
from protocol_audit.searches.shortcuts import prefixes
from protocol_audit.searches.shortcuts.cache import Cache
from protocol_audit.searches.shortcuts.candidates import Family, families_of
from protocol_audit.searches.shortcuts.prefixes import Prefix, Rows
from protocol_audit.searches.shortcuts.scoring import scorer_for, scorings_of

Result = dict[str, Any]
"""Of one candidate on one fold, as scikit-learn's searches record it."""


def shared_search(search: Any, cache: Cache) -> "SharedSearch | None":
    """None for a search that is not recognised exactly, or whose candidates have nothing in common."""
    if type(search) not in (GridSearchCV, RandomizedSearchCV):
        return None
    if callable(search.refit) or search.return_train_score or not (scorings := scorings_of(search)):
        return None
    try:
        search._validate_params()
        search._get_scorers()
        candidates = _candidates(search)
        families = families_of(search.estimator, candidates)
    except Exception:  # scikit-learn will say what is wrong with it
        return None
    if not any(family.steps or family.shortcut for family in families):
        return None
    return SharedSearch(search, candidates, families, scorings, cache)


def _candidates(search: Any) -> list[Params]:
    """Empty if drawing them could move a generator that the search itself would then draw from."""
    if isinstance(search, GridSearchCV):
        return list(ParameterGrid(search.param_grid))
    sampler = ParameterSampler(search.param_distributions, search.n_iter, random_state=search.random_state)
    drawn = [each for space in sampler.param_distributions for each in space.values() if hasattr(each, "rvs")]
    is_seeded = all(type(each).__module__.startswith("scipy.") for each in drawn)
    return list(sampler) if is_seeded and isinstance(search.random_state, Integral) else []


class SharedSearch:
    """`used` names the shortcuts that served."""

    def __init__(
        self,
        search: Any,
        candidates: list[Params],
        families: Sequence[Family],
        scorings: dict[str, Any],
        cache: Cache,
    ) -> None:
        self.search, self.candidates, self.families, self.cache = search, candidates, families, cache
        self.used = {prefixes.NAME for family in families if family.steps}
        self.has_several_metrics = isinstance(search.scoring, list | tuple | dict)
        self.scorers = {
            number: {name: scorer_for(each, model, family.is_repeatable) for name, each in scorings.items()}
            for family in families
            for number, model in family.models.items()
        }

    def select(self, X: Any, y: Any, groups: Any) -> None:
        """Does all that the search's own `fit` does, but for the refit."""
        X, y = indexable(X, y)
        cv = check_cv(self.search.cv, y, classifier=is_classifier(self.search.estimator))
        folds = [(Rows(X, y, train), Rows(X, y, test)) for train, test in cv.split(X, y, groups)]
        # Fold by fold, the cache need hold only one fold. But a model that may draw from the global
        # generator has to be fitted in scikit-learn's order, which is candidate by candidate.
        work = list(product(self.families, range(len(folds))))
        if all(family.is_repeatable for family in self.families):
            work.sort(key=lambda pair: pair[1])
        results = {}
        for family, fold in work:
            for number, result in self._evaluate(family, *folds[fold]).items():
                results[number, fold] = result
        self._record([results[key] for key in sorted(results)], len(folds))

    def _evaluate(self, family: Family, train: Rows, test: Rows) -> dict[int, Result]:
        started, y_test = time.perf_counter(), test.y[test.positions]
        fitted: Sequence[Any] = [None] * len(family.models)
        if family.shortcut:
            with suppress(Exception):  # each model is then fitted alone, and fails or not as it would have
                prefix = Prefix(family.steps, train, self.cache)
                X_test = prefix.transform(test)
                fitted = family.shortcut.fit(list(family.models.values()), *prefix.output(), X_test)
        seconds = (time.perf_counter() - started) / len(fitted)
        results = {}
        for number, model in zip(family.models, fitted, strict=True):
            if family.shortcut and model is not None:
                self.used.add(family.shortcut.name)
                results[number] = self._scored(number, model, lambda: X_test, y_test, seconds)
            else:
                results[number] = self._fit_alone(family, number, train, test)
        return results

    def _fit_alone(self, family: Family, number: int, train: Rows, test: Rows) -> Result:
        # Of a library's unfitted model, a copy is as good as a clone, and takes a fifth of the time.
        started, model = (
            time.perf_counter(),
            (copy.deepcopy if family.is_repeatable else clone)(family.models[number]),
        )
        try:
            prefix = Prefix(family.steps, train, self.cache)
            model.fit(*prefix.output())
        except Exception:
            if self.search.error_score == "raise":
                raise
            scores = dict.fromkeys(self.scorers[number], self.search.error_score)
            return _result(scores, time.perf_counter() - started, 0.0, traceback.format_exc())
        seconds = time.perf_counter() - started
        return self._scored(number, model, lambda: prefix.transform(test), test.y[test.positions], seconds)

    def _scored(self, number: int, model: Any, features: Any, y: Any, fit_seconds: float) -> Result:
        """`features` gives the rows when called, since a step that fails on them fails only the score."""
        started, scores = time.perf_counter(), {}
        for name, scorer in self.scorers[number].items():

            def score(model: Any, _: Any, y: Any, scorer: Any = scorer) -> Any:
                return scorer(model, features(), y)

            scores[name] = _score(model, None, y, score, None, self.search.error_score)
        return _result(scores, fit_seconds, time.perf_counter() - started)

    def _record(self, results: list[Result], n_folds: int) -> None:
        search = self.search
        if not results:
            raise ValueError("No fits were performed, since the search's cv gave no folds.")
        _warn_or_raise_about_fit_failures(results, search.error_score)
        search.cv_results_ = search._format_results(self.candidates, n_folds, results)
        search.n_splits_, search.multimetric_ = n_folds, self.has_several_metrics
        scorer = search._get_scorers()[0]
        search.scorer_ = scorer._scorers if self.has_several_metrics else scorer
        if search.refit or not self.has_several_metrics:
            metric = search.refit if self.has_several_metrics else "score"
            search.best_index_ = search.cv_results_[f"rank_test_{metric}"].argmin()
            search.best_score_ = search.cv_results_[f"mean_test_{metric}"][search.best_index_]
            search.best_params_ = self.candidates[search.best_index_]


def _result(scores: dict[str, Any], fit_time: float, score_time: float, error: str | None = None) -> Result:
    return {"test_scores": scores, "fit_time": fit_time, "score_time": score_time, "fit_error": error}
