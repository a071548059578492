"""A pipeline's early steps, fitted on all rows before any split: the flaw that `before-split` audits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import cloudpickle
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from protocol_audit.datasets import Indices
from protocol_audit.rows import copy_rows, take_rows
from protocol_audit.searches.kinds import read_search
from protocol_audit.searches.parts import last_step
from protocol_audit.searches.randomness import pinned_randomness, seeded

# Each holds a copy of all the rows. A search asks for one candidate's several times in a row, then moves on.
MOST_KEPT_CANDIDATES = 8


@dataclass(frozen=True, eq=False)
class Transformed:
    """All the rows after some steps, which are kept as they were fitted.

    `origin` is the row that each came from. One that a sampler `made_up` is given a random row of its
    class, and follows it into training or test sets: so it lands where a paper's split would put it.
    """

    X: Any
    y: Any
    origin: Indices
    made_up: Any
    steps: Sequence[Any] = ()

    def positions_of(self, rows: Indices) -> Indices:
        """Where to find all that came of these rows, in their order."""
        order, origins = self._by_origin
        starts = np.searchsorted(origins, rows, side="left")
        counts = np.searchsorted(origins, rows, side="right") - starts
        within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return np.asarray(order[np.repeat(starts, counts) + within])

    def transform(self, X: Any) -> Any:
        """New rows through the fitted steps. No sampler touches them."""
        X = copy_rows(X)
        for step in self.steps:
            if not _is_sampler(step):
                X = step.transform(X)
        return X

    @cached_property
    def _by_origin(self) -> tuple[Indices, Indices]:
        order = np.argsort(self.origin, kind="stable")
        return order, self.origin[order]


def fit_on_all_rows(steps: Sequence[Any], X: Any, y: Any, rows: Indices, seed: int) -> Transformed:
    """`rows` are the numbers by which the splits know the rows of `X`."""
    fitted = [seeded(step, seed) for step in steps if step not in (None, "passthrough")]
    X = copy_rows(X)
    origin, made_up = rows, np.zeros(len(rows), dtype=bool)
    with pinned_randomness(seed):
        for step in fitted:
            if _is_sampler(step):
                new_X, new_y = step.fit_resample(copy_rows(X), y.copy())
                source, is_new = _trace(X, y, new_X, np.asarray(new_y), seed)
                X, y, origin, made_up = new_X, np.asarray(new_y), origin[source], made_up[source] | is_new
            elif hasattr(step, "fit_transform"):
                X = step.fit_transform(X, y.copy())  # in a target encoder, not the same as fit and transform
            else:
                X = step.fit(X, y.copy()).transform(X)
    return Transformed(X.tocsr() if sparse.issparse(X) else X, y, origin, made_up, fitted)


def _is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample")


def _trace(X: Any, y: Any, new_X: Any, new_y: Any, seed: int) -> tuple[Indices, Any]:
    """For each row that a sampler returned, the row that it was or that it follows, and whether it is new.

    By content, since few samplers say which rows they kept. A further copy of a row counts as new.
    """
    source = _identities(X, y).get_indexer(_identities(new_X, new_y))
    is_new, random = source < 0, np.random.RandomState(seed)
    for label in pd.unique(new_y[is_new]):
        followers, leaders = np.flatnonzero(is_new & (new_y == label)), np.flatnonzero(y == label)
        leaders = leaders if len(leaders) else np.arange(len(y))
        source[random.permutation(followers)] = np.resize(random.permutation(leaders), len(followers))
    return source, is_new


def _identities(X: Any, y: Any) -> pd.MultiIndex:
    """Each row's content, and how many like it came before."""
    if sparse.issparse(X):
        # Two equal rows have equal projections, and two others almost never do.
        X = sparse.csr_array(X).sorted_indices() @ np.random.RandomState(0).normal(size=(X.shape[1], 2))
    table = pd.DataFrame(X).reset_index(drop=True).infer_objects()
    table = table.astype(dict.fromkeys(table.select_dtypes(["number", "bool"]), float))
    content = pd.util.hash_pandas_object(pd.concat([table, pd.Series(y).astype(str)], axis=1), index=False)
    return pd.MultiIndex.from_arrays([content, content.groupby(content).cumcount()])


def early_step_names(estimator: Any) -> list[str]:
    """The steps before the model: those before a search, then those of the pipeline that it tunes."""
    return [name for pipeline in _pipelines(estimator) for name, _ in pipeline.steps[:-1]]


def take_early_steps(estimator: Any, count: int) -> tuple[list[Any], Any, int]:
    """Takes out the first `count` steps, or as many as come before the first that the search tunes.

    It returns them, a clone of the estimator that passes rows through in their place, and how many steps
    of the search's own pipeline are then still to be fitted on all rows, for each candidate.
    """
    rest = clone(estimator)
    search = last_step(rest)
    taken: list[Any] = []
    for pipeline in _pipelines(rest):
        for index, (name, step) in enumerate(pipeline.steps[:-1][: count - len(taken)]):
            if pipeline is getattr(search, "estimator", None) and _is_tuned(name, search):
                return taken, rest, index + count - len(taken)
            taken.append(step)
            pipeline.steps[index] = (name, "passthrough")
    return taken, rest, 0


def _pipelines(estimator: Any) -> list[Pipeline]:
    """Those that lead to the model, from the outermost to the one that a search tunes."""
    if isinstance(estimator, Pipeline):
        return [estimator, *_pipelines(estimator.steps[-1][1])]
    searched = getattr(estimator, "estimator", None) if _space_of(estimator) is not None else None
    return [searched] if isinstance(searched, Pipeline) else []


def _space_of(search: Any) -> list[str] | None:
    """The hyperparameters that a search sets on its estimator. None for any other kind of estimator."""
    space = getattr(search, "param_grid", getattr(search, "param_distributions", None))
    if space is None or read_search(search) is None:
        return None
    grids = [space] if isinstance(space, Mapping) else space
    return [*(name for grid in grids for name in grid), getattr(search, "resource", "")]


def _is_tuned(step: str, search: Any) -> bool:
    return any(name.partition("__")[0] in (step, "steps") for name in _space_of(search) or ())


@dataclass(eq=False)
class CandidateSteps:
    """Fits tuned steps on all the rows, once for each candidate's setting of them."""

    rows: Transformed
    count: int
    seed: int
    _kept: dict[bytes, Transformed] = field(default_factory=dict)

    def fitted_as_in(self, pipeline: Pipeline) -> Transformed:
        steps = [step for _, step in pipeline.steps[: self.count]]
        key = cloudpickle.dumps(steps)
        if key not in self._kept:
            if len(self._kept) == MOST_KEPT_CANDIDATES:
                self._kept.popitem()
            X, y = self.rows.X, self.rows.y
            self._kept[key] = fit_on_all_rows(steps, X, y, np.arange(len(y)), self.seed)
        return self._kept[key]

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def _pipeline_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.pipeline, method))


class TunedOnAllRows(BaseEstimator):
    """Stands in a search for a pipeline whose early steps are tuned. Its features are numbers of rows.

    It has the pipeline's hyperparameters under their own names, so that any search can set them.
    """

    def __init__(self, pipeline: Pipeline, early: CandidateSteps) -> None:
        self.pipeline = pipeline
        self.early = early

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self.pipeline.get_params(deep))

    def set_params(self, **params: Any) -> Self:
        self.pipeline.set_params(**params)
        return self

    def __sklearn_clone__(self) -> "TunedOnAllRows":
        return TunedOnAllRows(clone(self.pipeline), self.early)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.pipeline)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return repr(self.pipeline)

    def fit(self, X: Any, y: Any) -> Self:
        self.rows_ = self.early.fitted_as_in(self.pipeline)
        self.rest_ = clone(self.pipeline)[self.early.count :]
        learn = self.rows_.positions_of(X[:, 0])
        self.rest_.fit(take_rows(self.rows_.X, learn), self.rows_.y[learn])
        return self

    def _features(self, X: Any) -> Any:
        # A search expects one prediction for each row that it gave, whatever a sampler has added or dropped.
        if any(map(_is_sampler, self.rows_.steps)):
            return self.rows_.transform(take_rows(self.early.rows.X, X[:, 0]))
        return take_rows(self.rows_.X, X[:, 0])

    def predict(self, X: Any) -> Any:
        return self.rest_.predict(self._features(X))

    @_pipeline_has("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        return self.rest_.predict_proba(self._features(X))

    @_pipeline_has("decision_function")
    def decision_function(self, X: Any) -> Any:
        return self.rest_.decision_function(self._features(X))

    def score(self, X: Any, y: Any) -> float:
        return float(self.rest_.score(self._features(X), y))

    @property
    def classes_(self) -> Any:
        return self.rest_.classes_
