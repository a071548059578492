"""The everyday learners: scikit-learn's own models, each with a small search, and the baselines.

A verdict on one data set repeats each search some hundreds of times, so these are sound starting points,
not the best that each model can do. Every grid lists its plainest setting first, which wins a tie.
"""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from protocol_audit.learners.folds import UsableFolds

EVERYDAY_NAMES = ("logistic", "svm", "knn", "forest", "boosting", "dummy")
INNER_FOLDS = 3

Space = tuple[Any, dict[str, list[Any]]]
"""A model and its grid."""


def everyday_learner(name: str, regression: bool, scoring: Any = None, probabilities: bool = False) -> Any:
    """The unfitted search for one of `EVERYDAY_NAMES`, which picks by `scoring`. The dummy has no search."""
    if name == "dummy":
        return DummyRegressor() if regression else DummyClassifier()
    model, grid = {
        "logistic": _linear(regression),
        "svm": _svm(regression, probabilities),
        "knn": _neighbours(regression),
        "forest": _forest(regression),
        "boosting": _boosting(regression),
    }[name]
    folds = (KFold if regression else StratifiedKFold)(INNER_FOLDS, shuffle=True, random_state=0)
    return GridSearchCV(model, grid, scoring=scoring, cv=UsableFolds(folds, classes=not regression))


def _scaled(model: Any) -> Pipeline:
    # Arrays reach a learner unprepared. Centring would fill a sparse matrix, and changes no distance.
    return Pipeline([("scale", StandardScaler(with_mean=False)), ("model", model)])


def _linear(regression: bool) -> Space:
    model = Ridge() if regression else LogisticRegression(max_iter=1000)
    if "alpha" in model.get_params():
        return _scaled(model), {"model__alpha": [1.0, 10.0, 100.0, 0.1]}
    # Before scikit-learn 1.10, logistic regression knew the penalty only by its inverse.
    return _scaled(model), {"model__C": [1.0, 0.1, 0.01, 10.0]}


def _svm(regression: bool, probabilities: bool) -> Space:
    costs = [1.0, 10.0, 0.1]
    if regression:
        # C and the width of the tube are in the target's units.
        model = TransformedTargetRegressor(SVR(gamma="auto"), transformer=StandardScaler())
        return _scaled(model), {"model__regressor__C": costs}
    if probabilities:
        # Two folds, so that two rows of a rare class are enough.
        folds = StratifiedKFold(2, shuffle=True, random_state=0)
        model = CalibratedClassifierCV(SVC(gamma="auto"), cv=folds, ensemble=False)
        return _scaled(model), {"model__estimator__C": costs}
    return _scaled(SVC(gamma="auto")), {"model__C": costs}


def _neighbours(regression: bool) -> Space:
    model = KNeighborsRegressor() if regression else KNeighborsClassifier()
    return _scaled(model), {"model__n_neighbors": [9, 5, 3, 1]}


def _forest(regression: bool) -> Space:
    # On small data a tree costs about 2 ms whatever its size. An odd number of them cannot tie a vote.
    forest = RandomForestRegressor if regression else RandomForestClassifier
    return forest(n_estimators=21), {"min_samples_leaf": [1, 5]}


def _boosting(regression: bool) -> Space:
    boosting = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
    # Early stopping would hold out rows at random, whatever their groups or times.
    model = boosting(learning_rate=0.2, max_leaf_nodes=15, min_samples_leaf=5, early_stopping=False)
    return model, {"max_iter": [10, 25, 50]}


# The baseline of every forecast: that nothing changes.


class LastValueRegressor(RegressorMixin, BaseEstimator):
    """Predicts each group's latest target. The two features of a row are its group and its time.

    Rows that share the latest time are averaged, and a group that is new gets the latest of all rows.

    >>> model = LastValueRegressor().fit([[0, 1], [0, 2], [1, 1]], [5.0, 6.0, 20.0])
    >>> model.predict([[0, 9], [1, 9], [2, 9]]).tolist()
    [6.0, 20.0, 6.0]
    """

    def fit(self, X: Any, y: Any) -> Self:
        group, time = np.asarray(X).T
        targets = pd.DataFrame(np.asarray(y, dtype=float))
        is_latest = time == pd.Series(time).groupby(group).transform("max").to_numpy()
        self.by_group_ = targets[is_latest].groupby(group[is_latest]).mean()
        self.overall_ = targets[time == time.max()].mean()
        self.has_one_target_ = np.ndim(y) == 1
        return self

    def predict(self, X: Any) -> Any:
        latest = self.by_group_.reindex(np.asarray(X)[:, 0]).fillna(self.overall_).to_numpy()
        return latest[:, 0] if self.has_one_target_ else latest


class LastValueClassifier(ClassifierMixin, BaseEstimator):
    """As `LastValueRegressor`. The probability of a class is its share of the latest rows."""

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_ = np.unique(y)
        self.shares_ = LastValueRegressor().fit(X, np.asarray(y)[:, None] == self.classes_)
        return self

    def predict_proba(self, X: Any) -> Any:
        return self.shares_.predict(X)

    def predict(self, X: Any) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
