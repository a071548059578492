"""Learners and scores in plain NumPy. scikit-learn's own would spend most of the time checking input."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin

NEIGHBOURS = 5


class _Neighbours(BaseEstimator):
    def __init__(self, columns=None):
        self.columns = columns

    def fit(self, X, y):
        self.X_, self.y_ = self._own(X), y
        return self

    def _own(self, X):
        return X if self.columns is None else X[:, self.columns]

    def mean_target(self, X):
        distances = cdist(self._own(X), self.X_, "sqeuclidean")
        return self.y_[np.argpartition(distances, NEIGHBOURS - 1, axis=1)[:, :NEIGHBOURS]].mean(axis=1)


class NeighboursRegressor(RegressorMixin, _Neighbours):
    def predict(self, X):
        return self.mean_target(X)


class NeighboursClassifier(ClassifierMixin, _Neighbours):
    classes_ = np.array([0, 1])

    def predict_proba(self, X):
        share = self.mean_target(X)
        return np.column_stack([1 - share, share])

    def predict(self, X):
        return (self.mean_target(X) > 0.5).astype(int)


class Scale(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.scale_ = X.std(axis=0)
        return self

    def transform(self, X):
        return X / self.scale_


class BestTen(TransformerMixin, BaseEstimator):
    """The features that correlate most with the target, which is the F-test's choice."""

    def fit(self, X, y):
        self.kept_ = np.argsort(-np.abs((y - y.mean()) @ X) / X.std(axis=0))[:10]
        return self

    def transform(self, X):
        return X[:, self.kept_]


def error(y, share):
    return 100 * np.mean((share > 0.5) != y)


def auc(y, share):
    """The share of positive neighbours has few values, so the pairs can be counted by value."""
    levels = np.rint(share * NEIGHBOURS).astype(int)
    positive, negative = (np.bincount(levels[y == label], minlength=NEIGHBOURS + 1) for label in (1, 0))
    n_pairs = positive.sum() * negative.sum()
    return positive @ (negative.cumsum() - negative / 2) / n_pairs if n_pairs else np.nan


def r2(y, prediction):
    return 1 - np.mean((y - prediction) ** 2) / y.var() if len(y) > 1 else np.nan


SCORING = {"error": "error", "AUC": "roc_auc", "R²": "r2"}
SCORES = {"error (%)": error, "roc_auc": auc, "r2": r2}
