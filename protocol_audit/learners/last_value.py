"""The baseline of every forecast: that nothing changes."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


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
