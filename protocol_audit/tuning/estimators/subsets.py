"""An estimator on a subset of the features, and the fitness that this gives the evolution."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from protocol_audit.datasets import Rows, Split
from protocol_audit.errors import AuditError
from protocol_audit.tuning.estimates import Floats
from protocol_audit.tuning.evolution import Population, parsimony

Mask = NDArray[np.bool_]


class KeepFeatures(TransformerMixin, BaseEstimator):
    """Keeps the columns for which `features` is true."""

    def __init__(self, features: ArrayLike) -> None:
        self.features = features

    def fit(self, X: Any, y: Any = None) -> Self:
        validate_data(self, X, skip_check_array=True)
        self.support_ = np.asarray(self.features, dtype=float) >= 0.5
        if self.support_.shape != X.shape[1:]:
            raise AuditError(
                f"The features were chosen among {self.support_.size} columns, and these rows have "
                f"{X.shape[1]}. Encode categories beforehand, so that every split has the same columns."
            )
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        require_columns(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return _columns(X, self.support_)


class Evaluation(NamedTuple):
    features: Mask
    generation: int
    scores: Floats
    fitness: float


class EstimatorFitness:
    """Minus the mean score over some splits, plus the parsimony term. It keeps every evaluation.

    `splits` holds one list of splits for all generations, or a list for each.
    """

    def __init__(
        self,
        estimator: Any,
        rows: Rows,
        splits: Sequence[Sequence[Split]],
        scorer: Any,
        parsimony: float,
        jobs: int | None,
    ) -> None:
        self._estimator, self._rows, self._splits = estimator, rows, splits
        self._scorer, self._parsimony, self._jobs = scorer, parsimony, jobs
        self._known: dict[bytes, float] = {}
        self.evaluations: list[Evaluation] = []
        self.first_failure: Exception | None = None

    def __call__(self, individuals: Population, generation: int) -> Floats:
        fresh = len(self._splits) > 1
        splits = self._splits[generation if fresh else 0]
        if fresh:
            self._known.clear()
        # Many individuals recur, and one with no feature cannot be fitted: it loses every bout.
        new = {
            mask.tobytes(): mask for mask in individuals if mask.any() and mask.tobytes() not in self._known
        }
        if new:
            masks = np.array(list(new.values()))
            batches = np.array_split(masks, min(effective_n_jobs(self._jobs), len(masks)))
            results = Parallel(self._jobs)(
                delayed(_scores)(self._estimator, self._rows, splits, self._scorer, batch)
                for batch in batches
            )
            scores = np.concatenate([scores for scores, _ in results])
            self.first_failure = self.first_failure or next((error for _, error in results if error), None)
            penalty = self._parsimony * parsimony(masks, sum(len(split.test) for split in splits))
            fitness = penalty - scores.mean(axis=1)
            self._known.update(zip(new, fitness, strict=True))
            self.evaluations += map(Evaluation, masks, [generation] * len(masks), scores, fitness)
        return np.array([self._known.get(mask.tobytes(), np.nan) for mask in individuals])


def require_columns(X: Any) -> None:
    """Refuse anything but rows × features, whatever they hold."""
    check_array(X, dtype=None, accept_sparse=True, ensure_all_finite=False)


def _columns(X: Any, mask: Mask) -> Any:
    return X.iloc[:, mask] if isinstance(X, pd.DataFrame) else X[:, mask]


def _scores(
    estimator: Any, rows: Rows, splits: Sequence[Split], scorer: Any, masks: Population
) -> tuple[Floats, Exception | None]:
    """A score for each mask and split, NaN where the estimator failed, and the first failure."""
    scores, failure = np.full((len(masks), len(splits)), np.nan), None
    for column, split in enumerate(splits):
        train, test = rows.take(split.train), rows.take(split.test)
        for row, mask in enumerate(masks):
            try:
                model = clone(estimator).fit(_columns(train.X, mask), train.y)
                scores[row, column] = scorer(model, _columns(test.X, mask), test.y)
            except Exception as error:  # Some subsets do not suit some estimators, as PCA(5) shows.
                failure = failure or error
    return np.where(np.isfinite(scores), scores, np.nan), failure
