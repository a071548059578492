"""Forests: under one seed, a smaller forest is the first trees of a larger one.

On a few hundred rows, scikit-learn also spends nine tenths of a forest's fit on cloning trees and on checking
the same rows for each. `grow_forest` calls its tree builder directly. That builder is private, so it is first
tried against a public fit, and any error or difference leaves the forest to scikit-learn.
"""

import copy
import pickle
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)

from protocol_audit.searches.shortcuts.base import Predictions, Shortcut, from_probabilities, is_count
from protocol_audit.searches.shortcuts.steps import shared_cache

_FORESTS = (RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor)

# Above this many values, building a tree takes far longer than setting it up.
MOST_VALUES = 200_000
_UNLIMITED = int(np.iinfo(np.int32).max)
# The settings that `_grow_trees` follows, or that change no tree. Any other must have its default.
_FOLLOWED = {
    *("criterion", "max_depth", "max_features", "min_impurity_decrease", "min_samples_leaf"),
    *("min_samples_split", "n_estimators", "n_jobs", "random_state"),
}
_DEFAULTS = {kind: vars(kind()) for kind in (RandomForestClassifier, RandomForestRegressor)}


def _shared_over(model: Any) -> tuple[str, ...]:
    is_known = type(model) in _FORESTS and is_count(model.n_estimators) and not model.oob_score
    return ("n_estimators",) if is_known else ()


def _fit(models: Sequence[Any], X: Any, y: Any, X_test: Any) -> list[Any]:
    forest = copy.copy(max(models, key=lambda model: model.n_estimators))
    if not grow_forest(forest, X, y):
        forest = clone(forest).fit(X, y)
    X_test = forest._validate_X_predict(X_test)
    sizes = {model.n_estimators for model in models}
    total, means = np.zeros(()), {}
    for size, tree in enumerate(forest.estimators_, start=1):
        total = total + tree.tree_.predict(X_test)  # in the forest's order, which decides the rounding
        if size in sizes:
            means[size] = total / size
    return [_predicting(forest, means[model.n_estimators]) for model in models]


def _predicting(forest: Any, mean: Any) -> Predictions:
    if is_classifier(forest):
        return from_probabilities(forest, mean)
    return Predictions(forest, predict=lambda: mean[:, 0])


# A forest that is alone in its family still gains, by the way in which its trees are grown and asked.
FORESTS = Shortcut("forests", _shared_over, _fit, fewest_models=1)


def grow_forest(forest: Any, X: Any, y: Any) -> bool:
    """Fits a plain random forest in place and says True. Any other estimator is left for its own `fit`."""
    if not _is_plain(forest) or sparse.issparse(X) or np.prod(np.shape(X)) > MOST_VALUES:
        return False
    try:
        rows = np.asarray(X, dtype=np.float32)
        if is_classifier(forest):
            classes, targets = np.unique(y, return_inverse=True)
        else:
            classes, targets = None, y
        targets = np.ascontiguousarray(targets[:, None], dtype=np.float64)
        if not (np.isfinite(rows).all() and np.isfinite(targets).all() and len(rows) == len(y)):
            return False
        pattern = _pattern(forest, X, y, classes, rows, targets)
        trees = _grow_trees(pattern.estimators_[0], rows, targets, forest.random_state, forest.n_estimators)
    except Exception:  # bad rows, of which its own fit will tell, or a builder that has changed
        return False
    vars(forest).update(
        vars(pattern), n_estimators=len(trees), random_state=forest.random_state, estimators_=trees
    )
    return True


def _is_plain(forest: Any) -> bool:
    if type(forest) not in _DEFAULTS or not isinstance(forest.random_state, int | np.integer):
        return False
    if not all(map(is_count, (forest.n_estimators, forest.min_samples_leaf, forest.min_samples_split))):
        return False
    if forest.criterion == "poisson":  # which has to check every target
        return False
    others = _DEFAULTS[type(forest)].keys() - _FOLLOWED - {"estimator"}
    return all(_is_same(getattr(forest, name), _DEFAULTS[type(forest)][name]) for name in others)


def _is_same(value: Any, default: Any) -> bool:
    return type(value) is type(default) and value == default


def _pattern(forest: Any, X: Any, y: Any, classes: Any, rows: Any, targets: Any) -> Any:
    """A forest of one tree, fitted publicly on rows of this shape, which the builder has reproduced."""
    settings = [getattr(forest, name) for name in sorted(_FOLLOWED - {"n_estimators", "random_state"})]
    columns = list(getattr(X, "columns", ()))
    key = pickle.dumps((type(forest), settings, rows.shape, columns, classes))
    if (pattern := shared_cache().get(key)) is None:
        pattern = clone(forest).set_params(n_estimators=1).fit(X, y)
        theirs = pattern.estimators_[0]
        (ours,) = _grow_trees(theirs, rows, targets, forest.random_state, 1)
        for name in ("feature", "threshold", "value"):
            if not np.array_equal(getattr(ours.tree_, name), getattr(theirs.tree_, name)):
                raise RuntimeError("this scikit-learn builds its trees in another way")
        shared_cache().put(key, pattern, len(pickle.dumps(pattern)))
    return pattern


def _grow_trees(like: Any, X: Any, y: Any, seed: int, count: int) -> list[Any]:
    """The first trees of the forest that has this seed. `like` is a fitted tree with their settings."""
    private = import_module(type(like).__module__)
    new_tree, tree_arguments, _ = like.tree_.__reduce__()  # its arguments differ between versions
    n_rows = len(X)
    if is_classifier(like):
        criterion = private.CRITERIA_CLF[like.criterion](1, np.array([like.n_classes_], dtype=np.intp))
    else:
        criterion = private.CRITERIA_REG[like.criterion](1, n_rows)
    leaf = like.min_samples_leaf
    split, depth = max(like.min_samples_split, 2 * leaf), like.max_depth or _UNLIMITED

    # Seeding one generator again takes a twentieth of the time of making another.
    generator = np.random.RandomState(seed)
    trees = []
    for tree_seed in [generator.randint(_UNLIMITED) for _ in range(count)]:
        generator.seed(tree_seed)
        weights = np.bincount(generator.randint(0, n_rows, n_rows), minlength=n_rows).astype(np.float64)
        generator.seed(tree_seed)
        splitter = private.DENSE_SPLITTERS["best"](criterion, like.max_features_, leaf, 0, generator, None)
        builder = private.DepthFirstTreeBuilder(splitter, split, leaf, 0, depth, like.min_impurity_decrease)
        tree = object.__new__(type(like))
        vars(tree).update(vars(like), random_state=tree_seed, tree_=new_tree(*tree_arguments))
        builder.build(tree.tree_, X, y, weights, None)
        trees.append(tree)
    return trees
