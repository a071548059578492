"""Fits that share the work which they have in common, with scikit-learn's own results to the last digit.

To add a shortcut for a kind of model, write a file that defines a `Shortcut`, list it in `search.SHORTCUTS`,
and add its searches to the tests' list.
"""

import copy
from typing import Any

import numpy as np
from sklearn import get_config

from protocol_audit.searches.shortcuts.forests import FORESTS, grow_forest
from protocol_audit.searches.shortcuts.search import select_with_shortcuts, with_params
from protocol_audit.searches.shortcuts.steps import STEPS, Prefix, Rows, sharing, split_pipeline

__all__ = ["fit_with_shortcuts", "sharing"]


def fit_with_shortcuts(estimator: Any, X: Any, y: Any, **arguments: Any) -> tuple[str, ...]:
    """Does what ``estimator.fit(X, y, **arguments)`` does, and names the shortcuts that it took."""
    is_one_target = type(y) is np.ndarray and y.ndim == 1
    if get_config()["enable_metadata_routing"] or not is_one_target:
        estimator.fit(X, y, **arguments)
        return ()
    with sharing():
        return tuple(sorted(_fit(estimator, X, y, arguments)))


def _fit(estimator: Any, X: Any, y: Any, arguments: dict[str, Any]) -> set[str]:
    steps, rest = split_pipeline(estimator)
    if rest is not estimator:
        prefix = Prefix(list(steps.values()), Rows(X, y))
        for position, fitted in zip(steps, prefix.steps, strict=True):
            # A copy, so that fitting the pipeline again would leave the cache as it is.
            estimator.steps[position] = estimator.steps[position][0], copy.copy(fitted)
        if rest is estimator.steps[-1][1]:
            arguments = {name.partition("__")[2]: value for name, value in arguments.items()}
        used = _fit(rest, *prefix.output(), arguments)
        return used | {STEPS} if steps else used

    shared = select_with_shortcuts(estimator, X, y, **arguments) if arguments.keys() <= {"groups"} else None
    if shared is not None:
        if estimator.refit:
            estimator.best_estimator_ = with_params(estimator.estimator, estimator.best_params_)
            shared |= _fit(estimator.best_estimator_, X, y, {})
        return shared

    if not arguments and grow_forest(estimator, X, y):
        return {FORESTS.name}
    estimator.fit(X, y, **arguments)
    return set()
