"""Grows a random forest's trees without setting each one up anew.

On a few hundred rows, scikit-learn spends nine tenths of a forest's fit on cloning trees and on checking
the same rows for each. So it fits only the first tree, and its own builder is called directly for the rest.
That builder is private, so the first tree is grown both ways, and any difference ends the attempt.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.tree import _classes as internals

from protocol_audit.searches.shortcuts.base import is_count

# Above this many values, building a tree takes far longer than setting it up.
MOST_VALUES = 200_000
_UNLIMITED = int(np.iinfo(np.int32).max)
_DEFAULTS: dict[str, Any] = {
    "bootstrap": True,
    "ccp_alpha": 0,
    "class_weight": None,
    "max_leaf_nodes": None,
    "max_samples": None,
    "min_weight_fraction_leaf": 0,
    "monotonic_cst": None,
    "oob_score": False,
}


def grow(forest: Any, X: Any, y: Any) -> bool:
    """Fits the forest in place and says True, or leaves it for its own `fit`."""
    if not is_plain(forest) or sparse.issparse(X) or np.prod(np.shape(X)) > MOST_VALUES:
        return False
    first = copy.copy(forest)
    first.n_estimators = 1
    first.fit(X, y)
    X = np.asarray(X, dtype=np.float32)
    if np.isnan(X).any():
        return False
    if isinstance(forest, RandomForestClassifier):
        y = np.searchsorted(first.classes_, y)
    template = first.estimators_[0]
    build = _builder(template, X, np.ascontiguousarray(y[:, None], dtype=np.float64), forest.random_state)
    try:
        grown = [build() for _ in range(forest.n_estimators)]
    except (TypeError, AttributeError):  # a later scikit-learn builds its trees in another way
        return False
    if not _are_equal(grown[0].tree_, template.tree_):
        return False
    vars(forest).update(vars(first), n_estimators=len(grown), estimators_=grown)
    return True


def is_plain(forest: Any) -> bool:
    if type(forest) not in (RandomForestClassifier, RandomForestRegressor):
        return False
    counts = forest.n_estimators, forest.min_samples_leaf, forest.min_samples_split
    settings = ((getattr(forest, name, default), default) for name, default in _DEFAULTS.items())
    return all(map(is_count, counts)) and all(np.array_equal(value, default) for value, default in settings)


def _builder(template: Any, X: Any, y: Any, forest_seed: int) -> Callable[[], Any]:
    """A function that grows the forest's next tree."""
    n_rows, n_features = X.shape
    n_classes = np.array([getattr(template, "n_classes_", 1)], dtype=np.intp)
    leaf = template.min_samples_leaf
    split, depth = max(template.min_samples_split, 2 * leaf), template.max_depth or _UNLIMITED
    # Seeding one generator again takes a twentieth of the time of making another.
    seeds, generator = np.random.RandomState(forest_seed), np.random.RandomState(0)

    def build() -> Any:
        tree = copy.copy(template)
        tree.random_state = seeds.randint(_UNLIMITED)
        generator.seed(tree.random_state)
        weights = np.bincount(generator.randint(0, n_rows, n_rows), minlength=n_rows).astype(np.float64)
        generator.seed(tree.random_state)
        if hasattr(template, "n_classes_"):
            criterion = internals.CRITERIA_CLF[template.criterion](1, n_classes)
        else:
            criterion = internals.CRITERIA_REG[template.criterion](1, n_rows)
        splitter = internals.DENSE_SPLITTERS["best"](criterion, tree.max_features_, leaf, 0, generator, None)
        builder = internals.DepthFirstTreeBuilder(splitter, split, leaf, 0, depth, tree.min_impurity_decrease)
        tree.tree_ = internals.Tree(n_features, n_classes, 1)
        builder.build(tree.tree_, X, y, weights, None)
        return tree

    return build


def _are_equal(one: Any, other: Any) -> bool:
    return all(
        np.array_equal(getattr(one, name), getattr(other, name)) for name in ("feature", "threshold", "value")
    )
