"""A whole `internal` run against scikit-learn's nested `cross_validate`, with the scores checked equal.

python benchmarks/shortcut_speed.py [--splits N] [--turns N] [NAME ...]
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import sys
import time
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from protocol_audit import audit

TRAINING_ROWS = 800


class OwnSVC(SVC):
    """A subclass, which no shortcut recognises."""


class Case(NamedTuple):
    model: Any
    grid: dict
    n_features: int


def scaled(*steps):
    return Pipeline([("scale", StandardScaler()), *zip(("pca", "model")[-len(steps) :], steps, strict=True)])


def of_model(grid):
    return {f"model__{name}": values for name, values in grid.items()}


WITH_PCA = scaled(PCA(20, random_state=0), LogisticRegression())
COSTS = {"model__C": np.logspace(-3, 2, 10)}
SIZES = {"n_estimators": [10, 20, 30, 40, 50]}
NEIGHBOURS = {"n_neighbors": list(range(1, 31, 2))}
RBF = {"C": [0.1, 1, 10, 100], "gamma": [0.003, 0.03, 0.3]}
# How much a shared step saves depends on its share of the fit, so the cases come in pairs.
CASES = {
    "pca-200": Case(WITH_PCA, COSTS, 200),
    "pca-1000": Case(WITH_PCA, COSTS, 1000),
    "boosting": Case(GradientBoostingClassifier(random_state=0), SIZES, 20),
    "forest": Case(RandomForestClassifier(random_state=0), SIZES, 20),
    "knn": Case(KNeighborsClassifier(), NEIGHBOURS, 20),
    "scaled-knn": Case(scaled(KNeighborsClassifier()), of_model(NEIGHBOURS), 20),
    "svm": Case(SVC(), RBF, 20),
    "scaled-svm": Case(scaled(SVC()), of_model(RBF), 20),
    "plain": Case(OwnSVC(), RBF, 20),
}


def timed(function):
    started = time.process_time()
    value = function()
    return value, time.process_time() - started


def measure(case, n_splits, turns):
    """The median CPU seconds of the peer and of the audit, in alternating turns, and their median ratio."""
    n_rows = TRAINING_ROWS * n_splits // (n_splits - 1)
    X, y = make_classification(n_rows, case.n_features, n_informative=10, flip_y=0.1, random_state=0)
    search, splits = GridSearchCV(case.model, case.grid), list(StratifiedKFold(n_splits).split(X, y))
    settings = {"protocols": "internal", "scoring": "accuracy", "lockbox": 0, "jobs": 1, "progress": False}
    audit(KNeighborsClassifier(), (X, y), cv=splits, **settings)  # loads what a first run imports
    seconds = []
    for _ in range(turns):
        theirs, peer = timed(lambda: cross_validate(search, X, y, cv=splits)["test_score"])
        ours, own = timed(lambda: audit({"A": search}, (X, y), cv=splits, **settings).scores)
        if ours.query("method == 'A'")["score"].tolist() != theirs.tolist():
            sys.exit("The scores differ.")
        seconds.append((peer, own, peer / own))
    return [median(column) for column in zip(*seconds, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    print(f"{'search':<12}{'scikit-learn':>14}{'audit':>10}{'gain':>9}  scores")
    for name in arguments.names or CASES:
        peer, own, gain = measure(CASES[name], arguments.splits, arguments.turns)
        print(
            f"{name:<12}{peer:>12.2f} s{own:>8.2f} s{gain:>8.2f}x  equal",
            flush=True,
        )


if __name__ == "__main__":
    main()
