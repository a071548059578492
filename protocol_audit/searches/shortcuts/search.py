"""A grid or random search that shares work between its candidates, and chooses as scikit-learn's would.

It serves only where all goes well. After any failure scikit-learn runs the search itself, so its errors,
its warnings and its `error_score` need no imitation.
"""

import copy
import pickle
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import accuracy_score, check_scoring, get_scorer
from sklearn.model_selection import (
    GridSearchCV,
    ParameterGrid,
    ParameterSampler,
    RandomizedSearchCV,
    check_cv,
)
from sklearn.utils import indexable

from protocol_audit.metrics import MetricScorer
from protocol_audit.rows import copy_rows
from protocol_audit.searches.kinds import Params, default_scoring, own_score
from protocol_audit.searches.randomness import GeneratorStates
from protocol_audit.searches.shortcuts.base import Shortcut, is_repeatable
from protocol_audit.searches.shortcuts.forests import FORESTS
from protocol_audit.searches.shortcuts.neighbours import NEIGHBOURS
from protocol_audit.searches.shortcuts.rbf import RBF
from protocol_audit.searches.shortcuts.rounds import ROUNDS
from protocol_audit.searches.shortcuts.steps import STEPS, Prefix, Rows, Step, is_pipeline, split_pipeline

SHORTCUTS = (ROUNDS, FORESTS, NEIGHBOURS, RBF)


@dataclass
class Family:
    """Candidates that begin with the same `steps`, and whose `models` differ only as `shortcut` allows.

    `models` are unfitted, and keyed by the candidate's number. Without a shortcut there is just one.
    """

    steps: Sequence[Step]
    shortcut: Shortcut | None
    models: dict[int, Any] = field(default_factory=dict)


def select_with_shortcuts(search: Any, X: Any, y: Any, groups: Any = None) -> set[str] | None:
    """Does what a search's own `fit` does before the refit, and names the shortcuts that served.

    After None, the search is still to be fitted.
    """
    if type(search) not in (GridSearchCV, RandomizedSearchCV):
        return None
    if callable(search.refit) or search.return_train_score or not (scorings := _scorings(search)):
        return None
    generators = GeneratorStates()
    try:
        return _SharedSearch(search, scorings).select(X, y, groups)
    except Exception:
        generators.restore()
        return None


class _SharedSearch:
    def __init__(self, search: Any, scorings: dict[str, Any]) -> None:
        self.search, self.scorings = search, scorings
        self.candidates = _candidates(search)
        built = _build(search.estimator, self.candidates)
        # If any model may draw from the global generator, every fit that could move it has to be made,
        # in scikit-learn's order.
        self.in_any_order = all(is_repeatable(model) for _, model in built)
        self.families = _families(built, share_models=self.in_any_order)
        self.used = {STEPS for family in self.families if family.steps}

    def select(self, X: Any, y: Any, groups: Any) -> set[str] | None:
        if not any(family.steps or family.shortcut for family in self.families):
            return None
        X, y = indexable(X, y)
        cv = check_cv(self.search.cv, y, classifier=is_classifier(self.search.estimator))
        folds = [(Rows(X, y, train), Rows(X, y, test)) for train, test in cv.split(X, y, groups)]
        work = list(product(self.families, range(len(folds))))
        if self.in_any_order:
            work.sort(key=lambda pair: pair[1])  # fold by fold, the cache need hold only one fold
        scores = np.empty((len(self.scorings), len(self.candidates), len(folds)))
        for family, fold in work:
            for number, found in self._evaluate(family, *folds[fold]).items():
                scores[:, number, fold] = found
        if not (folds and np.isfinite(scores).all()):
            raise ValueError("scikit-learn has its own words for a candidate without a score")
        self._record(scores)
        return self.used

    def _evaluate(self, family: Family, train: Rows, test: Rows) -> dict[int, list[float]]:
        """Each member's scores on one fold."""
        prefix = Prefix(family.steps, train)
        fitted: Sequence[Any] = [None] * len(family.models)
        if family.shortcut:
            X_test = prefix.transform(test)
            with suppress(Exception):  # each model is then fitted alone
                fitted = family.shortcut.fit(list(family.models.values()), *prefix.output(), X_test)
        scores = {}
        for (number, unfitted), model in zip(family.models.items(), fitted, strict=True):
            if family.shortcut and model is not None:
                self.used.add(family.shortcut.name)
            else:
                # Of a library's unfitted model, a copy is as good as a clone, and takes a fifth of the time.
                model = copy.deepcopy(unfitted) if self.in_any_order else clone(unfitted)
                model.fit(*prefix.output())
                X_test = prefix.transform(test)
            scores[number] = self._scores(model, unfitted, X_test, test.y[test.positions])
        return scores

    def _scores(self, model: Any, unfitted: Any, X: Any, y: Any) -> list[float]:
        generators = GeneratorStates()
        scores = []
        for scoring in self.scorings.values():
            if scoring is None:  # a stand-in for a model has no `score` of its own
                scoring = default_scoring(unfitted) if self.in_any_order else own_score
            scorer: Callable[..., Any] = _accuracy if scoring == "accuracy" else get_scorer(scoring)
            scores.append(float(scorer(model, copy_rows(X), y.copy())))
        # Scorers that draw depend on their order. So do predictions, which scikit-learn makes once for all.
        if (self.in_any_order or len(scores) > 1) and generators.have_moved():
            raise RuntimeError("scoring drew from the global generator")
        return scores

    def _record(self, scores: Any) -> None:
        """Sets the search's fitted attributes. Of `cv_results_` it gets the candidates and their scores."""
        search = self.search
        results: dict[str, Any] = {"params": self.candidates}
        for name, by_fold in zip(self.scorings, scores, strict=True):
            results |= {f"split{fold}_test_{name}": column for fold, column in enumerate(by_fold.T)}
            results[f"mean_test_{name}"] = by_fold.mean(axis=1)
        is_multimetric = isinstance(search.scoring, list | tuple | dict)
        means = results[f"mean_test_{search.refit if is_multimetric else 'score'}"]
        scorers = {name: check_scoring(search.estimator, each) for name, each in self.scorings.items()}
        search.cv_results_, search.n_splits_ = results, scores.shape[2]
        search.multimetric_ = is_multimetric
        search.scorer_ = scorers if is_multimetric else scorers["score"]
        search.best_index_ = means.argmax()
        search.best_score_ = means[search.best_index_]
        search.best_params_ = self.candidates[search.best_index_]


def _candidates(search: Any) -> list[Params]:
    """Empty if drawing them could move a generator that the search itself would then draw from."""
    if isinstance(search, GridSearchCV):
        return list(ParameterGrid(search.param_grid))
    sampler = ParameterSampler(search.param_distributions, search.n_iter, random_state=search.random_state)
    drawn = [each for space in sampler.param_distributions for each in space.values() if hasattr(each, "rvs")]
    is_seeded = all(type(each).__module__.startswith("scipy.") for each in drawn)
    return list(sampler) if is_seeded and isinstance(search.random_state, Integral) else []


class _Built(NamedTuple):
    """A candidate as the steps that it can share, and the rest of it as one model."""

    steps: list[Step]
    model: Any


def _build(estimator: Any, candidates: Sequence[Params]) -> list[_Built]:
    built = []
    # Cloning is slow, so a pipeline is made once for all that differ only in their last step's settings.
    pipelines: dict[Hashable, tuple[_Built, bool]] = {}
    for params in candidates:
        if not is_pipeline(estimator) or "steps" in params:
            built.append(_Built([], with_params(estimator, params)))
            continue
        last = f"{estimator.steps[-1][0]}__"
        of_last = {name: value for name, value in params.items() if name.startswith(last)}
        of_others = {name: value for name, value in params.items() if name not in of_last}
        key = tuple((name, id(value)) for name, value in of_others.items())
        if key not in pipelines:
            pipeline = with_params(estimator, of_others)
            steps, rest = split_pipeline(pipeline)
            pipelines[key] = _Built(list(steps.values()), rest), rest is pipeline.steps[-1][1]
        common, model_is_last_step = pipelines[key]
        if model_is_last_step:
            of_last = {name.removeprefix(last): value for name, value in of_last.items()}
        built.append(_Built(common.steps, with_params(common.model, of_last)))
    return built


def _families(built: Sequence[_Built], share_models: bool) -> list[Family]:
    """In the order of their first members."""
    families: dict[Hashable, Family] = {}
    for number, (steps, model) in enumerate(built):
        shortcut = next((each for each in SHORTCUTS if share_models and each.shared_over(model)), None)
        key: Hashable = number
        if shortcut:
            varied = shortcut.shared_over(model)
            fixed = [value for name, value in model.get_params(deep=False).items() if name not in varied]
            key = type(model), *map(pickle.dumps, fixed), *(step.settings for step in steps)
        families.setdefault(key, Family(steps, shortcut)).models[number] = model
    for family in families.values():
        if family.shortcut and len(family.models) < family.shortcut.fewest_models:
            family.shortcut = None
    return list(families.values())


def with_params(estimator: Any, params: Params) -> Any:
    # Values can be estimators that the grid shares, so they are cloned too.
    return clone(estimator).set_params(**clone(params, safe=False))


def _scorings(search: Any) -> dict[str, Any] | None:
    """By the names that they have in `cv_results_`. None if one may look inside the whole pipeline."""
    scoring = search.scoring
    if scoring is None:
        return {"score": None} if hasattr(search.estimator, "score") else None
    if isinstance(scoring, list | tuple):
        scoring = {name: name for name in scoring}
    named = scoring if isinstance(scoring, dict) else {"score": scoring}
    return named if all(map(_needs_only_predictions, named.values())) else None


def _needs_only_predictions(scoring: Any) -> bool:
    if isinstance(scoring, MetricScorer):
        scoring = scoring.metric.scoring
    return isinstance(scoring, str) or type(scoring) is type(get_scorer("accuracy"))


def _accuracy(model: Any, X: Any, y: Any) -> float:
    """scikit-learn's checks of the labels take longer than a small fit, and these need none."""
    predicted = np.asarray(model.predict(X))
    if predicted.dtype.kind == y.dtype.kind and y.dtype.kind in "biU" and predicted.shape == y.shape:
        return float(np.mean(predicted == y))
    return float(accuracy_score(y, predicted))
