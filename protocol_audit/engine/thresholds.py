"""A classifier's decision threshold: picked within its training rows, or on the very rows that score it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.metaestimators import available_if

from protocol_audit.datasets import Rows
from protocol_audit.errors import AuditError
from protocol_audit.metrics import Counts, Definition, Metric, meaning_of
from protocol_audit.searches import inner_folds

INNER_FOLDS = 5


class Threshold(NamedTuple):
    """A row is called `positive` if its score for that class is above `value`."""

    value: float
    positive: Any


def criterion_for(metrics: Sequence[Metric]) -> Definition | None:
    """What a threshold is picked by: the first metric that it moves, if that counts both kinds of mistake.

    Otherwise it is the balanced accuracy, which picks as Youden's index does. None if it moves no metric.
    """
    for metric in metrics:
        definition = metric.meaning.definition
        if definition is None or definition.from_counts is not None:
            can_pick = definition and not (definition.one_sided or metric.meaning.variant)
            return definition if can_pick else meaning_of("balanced_accuracy").definition
    return None


def best_threshold(scores: Any, is_positive: Any, criterion: Definition) -> float:
    """The threshold above which rows are best called positive. It lies midway between two of the scores.

    >>> best_threshold([1, 2, 4, 9], [False, False, True, True], meaning_of("f1").definition)
    3.0
    """
    levels, level_of_row = np.unique(scores, return_inverse=True)
    thresholds = np.concatenate([[-np.inf], (levels[:-1] + levels[1:]) / 2, [np.inf]])
    # How many rows of each class lie below each threshold, and so are called negative.
    missed, cleared = (
        np.concatenate([[0], np.bincount(level_of_row, weights=rows).cumsum()])
        for rows in (np.asarray(is_positive), ~np.asarray(is_positive))
    )
    counts = Counts(tp=missed[-1] - missed, fp=cleared[-1] - cleared, fn=missed, tn=cleared)
    assert criterion.from_counts is not None
    merit = criterion.from_counts(counts) * (1 if criterion.higher_is_better else -1)
    # Of several that tie, the middle one has the most room on either side.
    best = np.flatnonzero(np.isclose(merit, merit.max(), rtol=0, atol=1e-12))
    return float(thresholds[best[len(best) // 2]])


def threshold_on(model: Any, X: Any, y: Any, positive: Any, criterion: Definition) -> Threshold:
    """The best threshold for a fitted model on these rows."""
    return Threshold(best_threshold(_scores(model, X, positive), y == positive, criterion), positive)


def threshold_within(
    model: Any, rows: Rows, times: Any, gap: float, positive: Any, criterion: Definition
) -> Threshold:
    """The best threshold on the model's training rows, each predicted by a copy fitted on the others."""
    scores, is_positive = [], []
    for learn, validate in _folds(rows, times, gap):
        X, y, _ = rows.take(learn)
        if len(np.unique(y)) == 2:
            held_out = rows.take(validate)
            scores.append(_scores(clone(model).fit(X, y), held_out.X, positive))
            is_positive.append(held_out.y == positive)
    if not scores or len(np.unique(np.concatenate(is_positive))) < 2:
        raise AuditError(
            "its training rows hold too few of one class to pick a threshold. Leave out threshold-on-test."
        )
    return Threshold(best_threshold(np.concatenate(scores), np.concatenate(is_positive), criterion), positive)


def _folds(rows: Rows, times: Any, gap: float) -> Sequence[inner_folds.Fold]:
    if times is not None:
        return inner_folds.forward_folds(INNER_FOLDS, times, gap, rows.groups)
    if rows.groups is not None:
        return inner_folds.grouped_folds(INNER_FOLDS, rows.y, rows.groups, stratify=True)
    rarer = np.unique(rows.y, return_counts=True)[1].min()
    folds = StratifiedKFold(np.clip(rarer, 2, INNER_FOLDS), shuffle=True, random_state=0)
    return list(folds.split(rows.y, rows.y))


def _scores(model: Any, X: Any, positive: Any) -> Any:
    """How positive each row looks."""
    column = list(model.classes_).index(positive)
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, column]
    if hasattr(model, "decision_function"):
        return np.ravel(model.decision_function(X)) * (1 if column else -1)
    raise AuditError("it gives neither probabilities nor margins, so it has no threshold to move.")


def _model_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.model, method))


class AtThreshold(ClassifierMixin, BaseEstimator):
    """A fitted model of two classes, which calls a row positive if its score is above `threshold`."""

    def __init__(self, model: Any, threshold: Threshold) -> None:
        self.model = model
        self.threshold = threshold

    @property
    def classes_(self) -> Any:
        return self.model.classes_

    def predict(self, X: Any) -> Any:
        value, positive = self.threshold
        column = list(self.classes_).index(positive)
        return self.classes_[np.where(_scores(self.model, X, positive) > value, column, 1 - column)]

    @_model_has("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        return self.model.predict_proba(X)

    @_model_has("decision_function")
    def decision_function(self, X: Any) -> Any:
        return self.model.decision_function(X)
