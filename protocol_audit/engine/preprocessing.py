"""How a task's rows reach the learner: prepared on the training rows, or by steps that saw them all."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from protocol_audit.datasets import Dataset, Indices, Rows
from protocol_audit.rows import take_rows
from protocol_audit.searches import Procedure
from protocol_audit.searches.early_steps import (
    CandidateSteps,
    Transformed,
    TunedOnAllRows,
    fit_on_all_rows,
    take_early_steps,
)
from protocol_audit.searches.parts import last_step
from protocol_audit.searches.randomness import seeded

MADE_UP = -1
"""The number of a row that a sampler made."""


class Evaluation(NamedTuple):
    """A fitted model with rows as it takes them, and their numbers in the data set."""

    model: Any
    X: Any
    y: Any
    rows: Indices


class AfterSplit:
    """The honest way: the data set's preparation learns from `learned_from` alone."""

    def __init__(self, dataset: Dataset, procedure: Procedure, learned_from: Any) -> None:
        self.dataset, self.procedure = dataset, procedure
        self._preparation = (
            None if dataset.preparation is None else clone(dataset.preparation).fit(learned_from)
        )

    def prepared(self, rows: Rows) -> Rows:
        return rows._replace(X=self._preparation.transform(rows.X)) if self._preparation is not None else rows

    def take(self, rows: Indices) -> Rows:
        return self.prepared(self.dataset.rows.take(rows))

    def times(self, rows: Indices) -> Any:
        return None if self.dataset.time is None else self.dataset.time[rows]

    def size(self, model: Any, rows: Indices) -> int:
        return len(rows)

    def on_test_rows(self, model: Any, rows: Indices) -> Evaluation:
        X, y, _ = self.take(rows)
        return Evaluation(model, X, y, rows)

    on_hidden_rows = on_test_rows


@dataclass(frozen=True, eq=False)
class BeforeSplit:
    """The preparation and the pipeline's early steps have been fitted on all the visible rows.

    `procedure` is what remains of the learner. With `tuned` steps it gets numbers of rows for features.
    """

    dataset: Dataset
    procedure: Procedure
    preparation: AfterSplit
    early: Transformed
    tuned: bool

    @classmethod
    def fit(cls, dataset: Dataset, procedure: Procedure, n_steps: int, seed: int) -> "BeforeSplit":
        everything = dataset.rows.take(dataset.visible)
        preparation = AfterSplit(dataset, procedure, everything.X)
        steps, rest, n_tuned = take_early_steps(procedure.estimator, n_steps)
        early = fit_on_all_rows(
            steps, preparation.prepared(everything).X, everything.y, dataset.visible, seed
        )
        if n_tuned:
            search = last_step(rest)
            # Seeded here, or each split would seed them in its own way and so make up other rows.
            for name, step in search.estimator.steps[:n_tuned]:
                if hasattr(step, "get_params"):
                    search.estimator.set_params(**{name: seeded(step, seed)})
            search.estimator = TunedOnAllRows(search.estimator, CandidateSteps(early, n_tuned, seed))
        return cls(dataset, replace(procedure, estimator=rest), preparation, early, bool(n_tuned))

    def take(self, rows: Indices) -> Rows:
        early, groups = self.early, self.dataset.groups
        at = early.positions_of(rows)
        X = at[:, None] if self.tuned else take_rows(early.X, at)
        return Rows(X, early.y[at], None if groups is None else groups[early.origin[at]])

    def times(self, rows: Indices) -> Any:
        return self.preparation.times(self.early.origin[self.early.positions_of(rows)])

    def size(self, model: Any, rows: Indices) -> int:
        at = self.early.positions_of(rows)
        return len(last_step(model).rows_.positions_of(at) if self.tuned else at)

    def on_test_rows(self, model: Any, rows: Indices) -> Evaluation:
        early = self.early
        at, numbers = early.positions_of(rows), np.where(early.made_up, MADE_UP, early.origin)
        if self.tuned:
            model, early = self._rest_of(model)
            at, numbers = early.positions_of(at), np.where(early.made_up, MADE_UP, numbers[early.origin])
        return Evaluation(model, take_rows(early.X, at), early.y[at], numbers[at])

    def on_hidden_rows(self, model: Any, rows: Indices) -> Evaluation:
        X, y, _ = self.preparation.take(rows)
        X = self.early.transform(X)
        if self.tuned:
            model, later = self._rest_of(model)
            X = later.transform(X)
        return Evaluation(model, X, y, rows)

    @staticmethod
    def _rest_of(model: Any) -> tuple[Any, Transformed]:
        winner = last_step(model)
        return winner.rest_, winner.rows_


Preprocessing = AfterSplit | BeforeSplit
