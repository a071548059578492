"""A search that has run on some rows: the measure by which it picked, and its candidates."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.special import log_expit
from sklearn.base import is_regressor
from sklearn.metrics import check_scoring
from sklearn.model_selection import (
    GridSearchCV,
    GroupShuffleSplit,
    TimeSeriesSplit,
    train_test_split,
)

from protocol_audit.datasets import Rows
from protocol_audit.errors import AuditError
from protocol_audit.learners import (
    CrossValidation,
    KernelLogisticRegression,
    KernelRidgeClassifier,
    KernelRidgeRegressor,
    KernelSearch,
    Press,
    Regularised,
    SplitSample,
    ValidationSet,
)
from protocol_audit.metrics import Metric, resolve_metric
from protocol_audit.rows import copy_rows
from protocol_audit.searches import Procedure, Selection
from protocol_audit.searches.kinds import Search, all_results
from protocol_audit.tuning.curve import Scale
from protocol_audit.tuning.estimators.features import EvolutionaryFeatureSearch
from protocol_audit.tuning.picks import Floats, History

OBJECTIVE = "objective"
"""The name of a measure that we know nothing of."""

_SQUARED_ERRORS = (Press, CrossValidation, SplitSample, ValidationSet)


@dataclass(frozen=True)
class Measure:
    """`scorer` is a scikit-learn scorer, or None for a criterion that only training rows have.

    `shown` turns its values, and the search's own scores, into the units of `scale`.
    """

    scale: Scale
    scorer: Any
    shown: Callable[[Floats], Floats]


def metric_of(scoring: Any) -> Metric:
    """The metric that a scorer stands for. Accuracy is shown as the error in percent, as everywhere."""
    return resolve_metric(None if scoring == "accuracy" else scoring)


def scale_of(metric: Metric) -> Scale:
    return Scale(metric.name, metric.higher_is_better)


def own_measure(search: Search, metric: Metric | None = None) -> Measure:
    """What `search` picks by: in the units of `metric`, if that is the same measure."""
    if isinstance(search.search, KernelSearch):
        return _kernel_measure(search.search)
    if search.scoring is None:
        higher = getattr(search.search, "direction", None) != "minimize"
        return Measure(Scale(OBJECTIVE, higher), None, np.positive if higher else np.negative)
    own = metric if metric and metric.scoring == search.scoring else metric_of(search.scoring)
    return Measure(scale_of(own), search.scoring, np.vectorize(own.from_scorer, otypes=[float]))


def score(scoring: Any, model: Any, X: Any, y: Any) -> float:
    """By a scorer or its name or, for None, by the model's own `score`."""
    return float(check_scoring(model, scoring)(model, X, y))


def neg_squared_error(model: Any, X: Any, y: Any) -> float:
    """What kernel ridge searches minimise: a classifier's outputs are compared with targets of ±1."""
    if is_regressor(model):
        return -float(np.mean((model.predict(X) - y) ** 2))
    return -float(np.mean((1 - _margins(model, X, y)) ** 2))


def neg_cross_entropy(model: Any, X: Any, y: Any) -> float:
    return float(np.mean(log_expit(_margins(model, X, y))))


def _margins(model: Any, X: Any, y: Any) -> Floats:
    """Outputs times their targets, with a column for each class that is set against the rest."""
    outputs = model.decision_function(X).reshape(len(y), -1)
    classes = model.classes_[-outputs.shape[1] :]
    margins: Floats = np.where(np.asarray(y)[:, None] == classes, outputs, -outputs)
    return margins


def _kernel_measure(search: KernelSearch) -> Measure:
    model, criterion = search.estimator, search.criterion
    if isinstance(criterion, Regularised):
        return Measure(Scale("regularised criterion"), None, np.negative)
    if isinstance(model, KernelLogisticRegression):
        return Measure(Scale("cross-entropy"), neg_cross_entropy, np.negative)
    if not isinstance(model, KernelRidgeClassifier | KernelRidgeRegressor):
        return Measure(Scale("−log evidence"), None, np.negative)
    if criterion is None or isinstance(criterion, _SQUARED_ERRORS):
        return Measure(Scale("squared error"), neg_squared_error, np.negative)
    return Measure(Scale("selection criterion"), None, np.negative)


@dataclass(frozen=True, eq=False)
class Searched:
    procedure: Procedure
    rows: Rows
    seed: int
    selection: Selection

    @classmethod
    def run(cls, procedure: Procedure, rows: Rows, seed: int, times: Floats | None = None) -> Self:
        selection = procedure.select(*rows, seed=seed, times=times)
        if not selection.candidates:
            raise AuditError(
                "the search has no one score for each candidate. If it has several metrics, set refit to "
                "one metric's name."
            )
        return cls(procedure, rows, seed, selection)

    @cached_property
    def scores(self) -> Floats:
        """The search's own score for each evaluation. Higher is better, and NaN is a failure."""
        scores = np.array([candidate.score for candidate in self.selection.candidates])
        return np.where(np.isfinite(scores), scores, np.nan)

    @cached_property
    def history(self) -> History:
        search = self.selection.search
        if isinstance(search, EvolutionaryFeatureSearch):
            return search._history()
        if hasattr(search, "n_resources_"):  # successive halving
            return History(-self.scores, np.asarray(all_results(search)["iter"]), comparable=False)
        return History(-self.scores, ordered=not is_grid(search))

    @property
    def picks_its_leader(self) -> bool:
        """False for a search with a rule of its own, such as a callable `refit`."""
        return bool(self.selection.score == self.scores[self.history.leading()[-1]])

    def fit(self, candidate: int, rows: Rows | None = None) -> Any:
        """A candidate, fitted on these rows or else on those that the search saw."""
        params = self.selection.candidates[candidate].params
        return self.procedure.fit_with(params, *(rows or self.rows), seed=self.seed)

    def final_losses(self, candidates: Iterable[int], scoring: Any, final: Rows) -> Floats:
        """For each evaluation its loss on `final`, or NaN if it failed or is not among `candidates`."""
        losses = np.full(len(self.scores), np.nan)
        for candidate in candidates:
            if not np.isnan(self.scores[candidate]):
                losses[candidate] = -score(scoring, self.fit(candidate), copy_rows(final.X), final.y)
        if np.isnan(losses).all():
            raise AuditError(
                f"no candidate has a score on the {len(final.y)} final-selection rows. Set more rows aside."
            )
        return losses


def is_grid(search: Any) -> bool:
    return isinstance(search, GridSearchCV)


def set_aside(
    rows: Rows, size: float, search: Search, seed: int, in_order_of_time: bool = False
) -> tuple[Rows, Rows]:
    """The rows for the search, and `size` (a share or a number) for final selection, both in their order.

    Groups stay whole, classes keep their shares, and a time series gives up its last rows.
    """
    if not isinstance(size, Real) or not (0 < size < 1 or (isinstance(size, Integral) and size >= 1)):
        raise AuditError(f"final_size is {size!r}. Give a share between 0 and 1, or a number of rows.")
    cv = getattr(search.search, "cv", None)
    positions = np.arange(len(rows.y))
    try:
        if in_order_of_time or isinstance(cv, TimeSeriesSplit):
            parts = train_test_split(positions, test_size=size, shuffle=False)
        elif rows.groups is not None:
            share = size / len(positions) if size >= 1 else size
            splitter = GroupShuffleSplit(1, test_size=share, random_state=seed)
            parts = next(splitter.split(positions, groups=rows.groups))
        else:
            counts = np.unique(rows.y, return_counts=True)[1]
            classes = rows.y if counts.min() > 1 and not is_regressor(search.learner) else None
            parts = train_test_split(positions, test_size=size, stratify=classes, random_state=seed)
    except ValueError as error:
        raise AuditError(
            f"cannot set {size} of {len(positions)} rows (n_samples={len(positions)}) aside for final "
            f"selection: {error}"
        ) from error
    design, final = (rows.take(np.sort(part)) for part in parts)
    return design, final
