"""The tables of numbers that finished cells give."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor

from protocol_audit.datasets import Dataset, Indices
from protocol_audit.datasets.resampling import repeats_of
from protocol_audit.engine.cells import Cell, Scored
from protocol_audit.engine.outcomes import Outcome
from protocol_audit.engine.predictions import PREDICTED, Predictions, pooled, score_predictions, unpack
from protocol_audit.engine.preprocessing import MADE_UP
from protocol_audit.errors import AuditError
from protocol_audit.metrics import Metric
from protocol_audit.protocols import Plan
from protocol_audit.scores import COLUMNS
from protocol_audit.searches.settings import Setting, readable

Row = tuple[Any, ...]

BLOCKS = 20
"""The jackknife leaves out one block at a time. Twenty give a steady variance for twenty more scores."""


class Pool:
    """The predictions of some of a cell's outcomes together, for test sets too small to score alone."""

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


@dataclass(frozen=True, eq=False)
class Finished:
    """A plan of a cell, with the indices of the splits to report."""

    cell: Cell
    plan: Plan
    indices: Sequence[int]

    @property
    def names(self) -> tuple[str, str, str]:
        return self.cell.source.name, self.cell.name, self.plan.protocol.name

    @cached_property
    def scored(self) -> dict[int, Scored]:
        found = {index: self.cell.scored(self.plan, index) for index in self.indices}
        return {index: scored for index, scored in found.items() if scored is not None}

    @cached_property
    def is_tested(self) -> bool:
        """Whether it reports scores on test rows. A search's own score is in the leading metric alone."""
        return self.plan.protocol.report == "test-score" or not self.cell.has_search

    @property
    def metrics(self) -> Sequence[Metric]:
        return self.cell.method.metrics if self.is_tested else self.cell.method.metrics[:1]

    def scores(self, metric: Metric) -> dict[int, float]:
        place = self.metrics.index(metric)
        return {index: (s.score, *s.outcome.further_scores)[place] for index, s in self.scored.items()}

    def pool(self, indices: Sequence[int]) -> Pool:
        return Pool(self.cell, [self.scored[index].outcome for index in indices])

    def sizes(self, index: int) -> Sequence[int]:
        """Of the training and test sets, with the rows that a sampler added."""
        return self.scored[index].outcome.sizes or [len(side) for side in self.cell.dataset.splits[index]]


def undefined_on_splits(finished: Sequence[Finished]) -> set[tuple[str, str]]:
    """The data sets and metrics with a test set that cannot be scored alone, as one class has no AUC."""
    return {
        (each.cell.source.name, metric.name)
        for each in finished
        for metric in each.metrics
        if any(map(math.isnan, each.scores(metric).values()))
    }


def scores_table(finished: Sequence[Finished]) -> pd.DataFrame:
    """Where a metric is undefined on some split, each repeat of the folds counts as one split."""
    undefined, rows = undefined_on_splits(finished), []
    for each in finished:
        for metric in each.metrics:
            by_repeat = (each.cell.source.name, metric.name) in undefined
            for number, score, sizes, first in (_by_repeat if by_repeat else _by_split)(each, metric):
                setting = shown(each.scored[first].outcome.setting)
                measured = number, score, metric.name, metric.higher_is_better, *sizes, setting
                rows.append((*each.names, *measured, each.plan.purpose, each.plan.draw))
    return pd.DataFrame(rows, columns=[*COLUMNS, "purpose", "draw"])


def _by_split(finished: Finished, metric: Metric) -> Iterator[Row]:
    for index, score in finished.scores(metric).items():
        yield index + 1, score, finished.sizes(index), index


def _by_repeat(finished: Finished, metric: Metric) -> Iterator[Row]:
    scores = finished.scores(metric)
    # The source's repeats, so that every protocol has the same number of scores.
    for number, repeat in enumerate(repeats_of(finished.cell.source.splits), start=1):
        if not (indices := [index for index in repeat if index in scores]):
            continue
        if finished.is_tested:
            score = finished.pool(indices).score(metric)
        else:
            score = float(np.mean([scores[index] for index in indices]))
        n_train, n_test = np.array([finished.sizes(index) for index in indices]).T
        if math.isnan(score):
            raise AuditError(
                f"{metric.name} is undefined on the {n_test.sum()} test rows of {finished.cell.source.name},"
                " even taken together. Use larger test sets (--cv) or another --scoring."
            )
        yield number, score, (round(n_train.mean()), int(n_test.sum())), indices[0]


def pooled_table(finished: Sequence[Finished]) -> pd.DataFrame:
    """The score of all of a plan's predictions together, and the same without each block of rows."""
    undefined, rows = undefined_on_splits(finished), []
    known: dict[tuple[int, ...], list[Row]] = {}
    for each in finished:
        if each.cell.conditions.keeps_predictions and each.is_tested and each.plan.is_as_published:
            # Protocols that change nothing for a method share its outcomes.
            key = tuple(id(scored.outcome) for scored in each.scored.values())
            if key not in known:
                pool = each.pool(each.indices)
                poolable = [metric for metric in each.metrics if metric.is_poolable]
                known[key] = [
                    (metric.name, pool.score(metric), pool.jackknife(metric)) for metric in poolable
                ]
            rows += [(*each.names, *row, (each.cell.source.name, row[0]) in undefined) for row in known[key]]
    return pd.DataFrame(
        rows, columns=["dataset", "method", "protocol", "metric", "score", "jackknife", "by_repeat"]
    )


def repeats_table(cells: Sequence[Cell]) -> pd.DataFrame:
    """For each lockbox and random order, the score that a plan reports and what its models earn when hidden
    rows test them. A repeat in which something failed has no row."""
    rows = []
    for cell in cells:
        grouping = _grouping(cell)
        for plan in cell.plans:
            each = Finished(cell, plan, range(len(cell.dataset.splits)))
            if len(each.scored) < len(each.indices):
                continue
            for place, metric in enumerate(each.metrics):
                reported = np.array(list(each.scores(metric).values()))
                hidden = np.zeros(len(reported))
                if cell.role == "lockbox":
                    hidden = np.array([s.outcome.hidden_scores[place] for s in each.scored.values()])
                if (defined := ~np.isnan(reported + hidden)).any():
                    means = float(reported[defined].mean()), float(hidden[defined].mean())
                    rows.append((*each.names, metric.name, cell.role, cell.repeat, *means, *grouping))
    columns = ["dataset", "method", "protocol", "metric", "role", "repeat", "reported", "hidden"]
    return pd.DataFrame(rows, columns=[*columns, "same_group", "same_fold"])


def _grouping(cell: Cell) -> tuple[float, float]:
    """The chance that another visible row shares a row's group, and that it shares its test set."""
    visible, groups = cell.dataset.visible, cell.source.groups

    def chance(sizes: Any) -> float:
        return float(np.average(np.subtract(sizes, 1), weights=sizes) / (len(visible) - 1))

    group_sizes = [1] if groups is None else np.bincount(pd.factorize(groups[visible])[0])
    return chance(group_sizes), chance([len(test) for _, test in cell.dataset.splits])


def shown(setting: Setting) -> str:
    return json.dumps({name: readable(value) for name, value in setting.items()}, ensure_ascii=False)
