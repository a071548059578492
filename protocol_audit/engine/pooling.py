"""Scores of all the out-of-fold predictions together, for test sets that are too small to score alone."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from protocol_audit.datasets import Dataset, Indices
from protocol_audit.engine.cells import Cell
from protocol_audit.engine.outcomes import Outcome
from protocol_audit.engine.predictions import PREDICTED, Predictions, pooled, score_predictions, unpack
from protocol_audit.engine.preprocessing import MADE_UP
from protocol_audit.metrics import Metric

BLOCKS = 20
"""The jackknife leaves out one block at a time. Twenty give a steady variance for twenty more scores."""


class Pool:
    """The predictions of some of a cell's outcomes."""

    def __init__(self, cell: Cell, outcomes: Sequence[Outcome]) -> None:
        self.dataset = cell.dataset
        self.predictions = pooled([unpack(outcome.predictions) for outcome in outcomes])
        if isinstance(cell.method.procedure.estimator, DummyClassifier | DummyRegressor):
            self.predictions = _constant(self.predictions)

    def score(self, metric: Metric, kept: Any = None) -> float:
        return score_predictions(self.predictions, metric, self.dataset.sorted_classes, kept)

    def jackknife(self, metric: Metric) -> list[float]:
        """The score without each block in turn."""
        return [self.score(metric, self._blocks != block) for block in np.unique(self._blocks)]

    @cached_property
    def _blocks(self) -> Indices:
        rows = self.predictions["row"]
        is_real = rows != MADE_UP
        blocks = np.arange(len(rows)) % BLOCKS
        blocks[is_real] = blocks_of(self.dataset, rows[is_real])
        return blocks


def blocks_of(dataset: Dataset, rows: Indices) -> Indices:
    """Rows that depend on each other share a block: those of a group, or of a stretch of time."""
    if dataset.groups is None and dataset.time is not None:
        moments, place = np.unique(dataset.time[rows], return_inverse=True)
        return np.asarray(place * min(BLOCKS, len(moments)) // len(moments))
    units = rows if dataset.groups is None else pd.factorize(dataset.groups)[0][rows]
    distinct, place = np.unique(units, return_inverse=True)
    return np.asarray(np.random.RandomState(0).permutation(len(distinct))[place] % BLOCKS)


def _constant(predictions: Predictions) -> Predictions:
    """A dummy predicts less of whatever its test rows hold, so pooled it would seem worse than chance."""
    return {
        name: np.repeat(values[:1], len(values), axis=0) if name in PREDICTED else values
        for name, values in predictions.items()
    }
