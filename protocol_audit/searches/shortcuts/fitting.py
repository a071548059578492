"""The seam: fits an estimator by whichever shortcuts apply to it."""

import copy
import time
from typing import Any

import numpy as np
from sklearn import get_config

from protocol_audit.searches.shortcuts import prefixes, trees
from protocol_audit.searches.shortcuts.cache import Cache, sharing
from protocol_audit.searches.shortcuts.candidates import with_params
from protocol_audit.searches.shortcuts.forests import FORESTS
from protocol_audit.searches.shortcuts.prefixes import Prefix, Rows, split_pipeline
from protocol_audit.searches.shortcuts.repeatable import is_repeatable
from protocol_audit.searches.shortcuts.search import shared_search


def fit_with_shortcuts(estimator: Any, X: Any, y: Any, **arguments: Any) -> tuple[str, ...]:
    """Does what ``estimator.fit(X, y, **arguments)`` does, and names the shortcuts that it took."""
    is_one_target = type(y) is np.ndarray and y.ndim == 1
    if get_config()["enable_metadata_routing"] or not is_one_target:
        estimator.fit(X, y, **arguments)
        return ()
    with sharing() as cache:
        return tuple(sorted(_fit(estimator, X, y, arguments, cache)))


def _fit(estimator: Any, X: Any, y: Any, arguments: dict[str, Any], cache: Cache) -> set[str]:
    steps, rest = split_pipeline(estimator)
    if rest is not estimator:
        prefix = Prefix(list(steps.values()), Rows(X, y), cache)
        for position, fitted in zip(steps, prefix.steps, strict=True):
            # A copy, so that fitting the pipeline again would leave the cache as it is.
            estimator.steps[position] = estimator.steps[position][0], copy.copy(fitted)
        if rest is estimator.steps[-1][1]:
            arguments = {name.partition("__")[2]: value for name, value in arguments.items()}
        used = _fit(rest, *prefix.output(), arguments, cache)
        return used | {prefixes.NAME} if steps else used
    if arguments.keys() <= {"groups"} and (shared := shared_search(estimator, cache)):
        shared.select(X, y, arguments.get("groups"))
        return shared.used | (_refit(estimator, X, y, cache) if estimator.refit else set())
    if (
        not arguments
        and trees.is_plain(estimator)
        and is_repeatable(estimator)
        and trees.grow(estimator, X, y)
    ):
        return {FORESTS.name}
    estimator.fit(X, y, **arguments)
    return set()


def _refit(search: Any, X: Any, y: Any, cache: Cache) -> set[str]:
    started = time.perf_counter()
    search.best_estimator_ = with_params(search.estimator, search.best_params_)
    used = _fit(search.best_estimator_, X, y, {}, cache)
    search.refit_time_ = time.perf_counter() - started
    return used
