"""Scikit-learn's scores under thousands of row weightings at once, which the row bootstrap needs.

Each maker takes the targets and a rows × candidates table of predictions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from protocol_audit.tuning.correction import WeightedScores, weighted_mean
from protocol_audit.tuning.picks import Floats

Values = NDArray[Any]


@dataclass(frozen=True)
class WeightedMetric:
    """`needs` says what the predictions are. For a ranking or probabilities, targets are 0 and 1."""

    make: Callable[[Values, Values], WeightedScores]
    needs: Literal["labels", "two labels", "ranking", "probabilities", "numbers"]


def _accuracy(y: Values, predicted: Values) -> WeightedScores:
    return weighted_mean((predicted == y[:, None]).astype(float))


def _error(y: Values, predicted: Values) -> WeightedScores:
    return weighted_mean(100.0 * (predicted != y[:, None]))


def _balanced_accuracy(y: Values, predicted: Values) -> WeightedScores:
    classes = [y == label for label in np.unique(y)]
    recalls = [(rows, _accuracy(y[rows], predicted[rows])) for rows in classes]
    return lambda weights: np.mean([recall(weights[:, rows]) for rows, recall in recalls], axis=0)


def _f1(y: Values, predicted: Values) -> WeightedScores:
    hits, positives = (predicted * y[:, None]).astype(float), (predicted + y[:, None]).astype(float)
    return lambda weights: 2 * (weights @ hits) / (weights @ positives)


def _roc_auc(y: Values, predicted: Values) -> WeightedScores:
    negative, positive = np.flatnonzero(y == 0), np.flatnonzero(y == 1)
    rankings = []
    for column in predicted.T:
        order = negative[np.argsort(column[negative])]
        below = np.searchsorted(column[order], column[positive], side="left")
        up_to = np.searchsorted(column[order], column[positive], side="right")
        rankings.append((order, below, up_to))

    def score(weights: Floats) -> Floats:
        by_row = np.ascontiguousarray(weights.T)
        positives = by_row[positive]
        running = np.zeros((len(negative) + 1, len(weights)))
        won = []
        for order, below, up_to in rankings:
            np.cumsum(by_row[order], axis=0, out=running[1:])
            won.append(np.einsum("ij,ij->j", positives, running[below] + running[up_to]) / 2)
        areas: Floats = (np.array(won) / (positives.sum(axis=0) * running[-1])).T
        return areas

    return score


def _neg_log_loss(y: Values, predicted: Values) -> WeightedScores:
    likelihood = np.where(y[:, None] == 1, predicted, 1 - predicted)
    return weighted_mean(np.log(np.maximum(likelihood, np.finfo(float).eps)))


def _neg_squared_error(y: Values, predicted: Values) -> WeightedScores:
    return weighted_mean(-((predicted - y[:, None]) ** 2))


def _neg_root_squared_error(y: Values, predicted: Values) -> WeightedScores:
    squared = _neg_squared_error(y, predicted)
    return lambda weights: -np.sqrt(-squared(weights))


def _neg_absolute_error(y: Values, predicted: Values) -> WeightedScores:
    return weighted_mean(-np.abs(predicted - y[:, None]))


def _r2(y: Values, predicted: Values) -> WeightedScores:
    centred = (y - y.mean())[:, None]
    squared, first, second = (
        _neg_squared_error(y, predicted),
        weighted_mean(centred),
        weighted_mean(centred**2),
    )

    def score(weights: Floats) -> Floats:
        variance = second(weights) - first(weights) ** 2
        return 1 + squared(weights) / np.where(variance > 1e-12 * y.var(), variance, np.nan)

    return score


METRICS = {
    "error": WeightedMetric(_error, "labels"),
    "accuracy": WeightedMetric(_accuracy, "labels"),
    "balanced_accuracy": WeightedMetric(_balanced_accuracy, "labels"),
    "f1": WeightedMetric(_f1, "two labels"),
    "roc_auc": WeightedMetric(_roc_auc, "ranking"),
    "neg_log_loss": WeightedMetric(_neg_log_loss, "probabilities"),
    "neg_brier_score": WeightedMetric(_neg_squared_error, "probabilities"),
    "neg_mean_squared_error": WeightedMetric(_neg_squared_error, "numbers"),
    "neg_root_mean_squared_error": WeightedMetric(_neg_root_squared_error, "numbers"),
    "neg_mean_absolute_error": WeightedMetric(_neg_absolute_error, "numbers"),
    "r2": WeightedMetric(_r2, "numbers"),
}
