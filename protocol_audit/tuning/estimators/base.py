"""What the two searches share: they predict with the model that they chose."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from protocol_audit.datasets import Rows
from protocol_audit.errors import AuditError
from protocol_audit.io import as_pandas


def _model_has(method: str) -> Callable[["ChoosingEstimator"], bool]:
    return lambda search: hasattr(getattr(search, "best_estimator_", search._wrapped), method)


class ChoosingEstimator(MetaEstimatorMixin, BaseEstimator):
    best_estimator_: Any

    @property
    def _wrapped(self) -> Any:
        """The unfitted estimator whose methods and tags this one takes on."""
        raise NotImplementedError

    def predict(self, X: Any) -> Any:
        return self._call("predict", X)

    @available_if(_model_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        return self._call("predict_proba", X)

    @available_if(_model_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        return self._call("decision_function", X)

    def score(self, X: Any, y: Any) -> float:
        """The chosen model's own `score`."""
        return float(self._call("score", X, y))

    @property
    def classes_(self) -> Any:
        return self.best_estimator_.classes_

    def _call(self, method: str, X: Any, *others: Any) -> Any:
        check_is_fitted(self, "best_estimator_")
        return getattr(self.best_estimator_, method)(as_table(X), *others)

    def _rows(self, X: Any, y: Any, groups: Any) -> Rows:
        """The rows in a form that can be indexed. What they may hold is for the wrapped estimator to say."""
        X = as_table(X)
        validate_data(self, X, y, skip_check_array=True)
        check_consistent_length(X, y, groups)
        return Rows(X, column_or_1d(y, warn=True), None if groups is None else np.asarray(groups))

    def __sklearn_tags__(self) -> Tags:
        tags = deepcopy(get_tags(self._wrapped))
        tags.transformer_tags, tags.array_api_support = None, False
        tags.target_tags.required, tags.target_tags.multi_output = True, False
        if tags.classifier_tags:
            tags.classifier_tags.multi_label = False
        return tags


def as_table(X: Any) -> Any:
    if sparse.issparse(X):
        return X.tocsr()
    X = as_pandas(X)
    return X if isinstance(X, pd.DataFrame) else np.asarray(X)


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def require_estimator(name: str, estimator: Any) -> None:
    if isinstance(estimator, type) or not hasattr(estimator, "fit"):
        raise AuditError(f"`{name}` is {estimator!r}. Give an instance of a scikit-learn estimator.")
