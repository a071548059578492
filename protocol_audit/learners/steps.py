"""The steps that ``--step`` puts in front of a learner, so that a paper's pipeline needs no Python."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.feature_selection import SelectKBest, f_classif, f_regression
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from protocol_audit.errors import AuditError, suggest
from protocol_audit.learners.folds import UsableFolds
from protocol_audit.rows import take_rows

STEP_NAMES = ("select", "pca", "oversample")


class Step(NamedTuple):
    """`size` is how many features it leaves, or None if it leaves them all."""

    name: str
    size: int | None = None

    def __str__(self) -> str:
        return self.name if self.size is None else f"{self.name}:{self.size}"

    def estimator(self, regression: bool) -> Any:
        if self.name == "select":
            return SelectKBest(f_regression if regression else f_test, k=self.size)
        if self.name == "pca":
            return PCA(self.size)
        if regression:
            raise AuditError("--step oversample evens out classes, and the target is a quantity. Drop it.")
        return Oversample()


def f_test(X: Any, y: Any) -> Any:
    """scikit-learn's `f_classif`, without its warnings of constant features, which are ranked last.

    A rare word or category is constant in many a fold, and that is nothing to mend.
    """
    with warnings.catch_warnings(action="ignore"):
        return f_classif(X, y)


def read_steps(texts: str | Sequence[str]) -> list[Step]:
    """The steps as they are written on the command line.

    >>> read_steps(["select:20", "Oversample"])
    [Step(name='select', size=20), Step(name='oversample', size=None)]
    """
    steps: dict[str, Step] = {}
    for text in [texts] if isinstance(texts, str) else texts:
        name, colon, size = (part.strip() for part in str(text).lower().partition(":"))
        if name not in STEP_NAMES:
            raise AuditError(f"Unknown --step {text!r}. {suggest(name, STEP_NAMES)}")
        if name in steps:
            raise AuditError(f"--step {name} is given twice. Give each step once.")
        if name == "oversample" and colon:
            raise AuditError(f"--step {text} takes no number: it makes all classes as large as the largest.")
        if name != "oversample" and not (size.isdecimal() and int(size) > 0):
            raise AuditError(f"--step {text} needs the number of features to keep, as in {name}:10.")
        steps[name] = Step(name, int(size) if colon else None)
    return list(steps.values())


def check_sizes(steps: Sequence[Step], n_features: int) -> None:
    """Refuse a step that asks for more features than reach it."""
    for step in steps:
        if step.size is not None and step.size > n_features:
            raise AuditError(f"--step {step} gets only {n_features} features. Ask for at most that many.")
        n_features = step.size or n_features


def with_steps(learner: Any, steps: Sequence[Step], regression: bool) -> Any:
    """The learner behind these steps. An everyday learner fits them anew in each fold of its search."""
    if not steps or isinstance(learner, DummyClassifier | DummyRegressor):
        return learner
    early = [(step.name, step.estimator(regression)) for step in steps]
    pipeline = SamplingPipeline if Step("oversample") in steps else Pipeline
    if not isinstance(getattr(learner, "cv", None), UsableFolds):
        return pipeline([*early, ("model", learner)])
    if isinstance(learner.estimator, Pipeline):
        return clone(learner).set_params(estimator=pipeline([*early, *learner.estimator.steps]))
    grid = {f"model__{name}": values for name, values in learner.param_grid.items()}
    whole = pipeline([*early, ("model", learner.estimator)])
    return clone(learner).set_params(estimator=whole, param_grid=grid)


class Oversample(BaseEstimator):
    """Repeats random rows of each smaller class until it is as large as the largest.

    It draws the same rows as imbalanced-learn's ``RandomOverSampler``, which need not be installed.
    """

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        y, random = np.asarray(y), check_random_state(self.random_state)
        classes = [np.flatnonzero(y == label) for label in np.unique(y)]
        largest = max(map(len, classes))
        copies = [random.choice(rows, largest - len(rows)) for rows in classes]
        self.sample_indices_ = np.concatenate([np.arange(len(y)), *copies])
        return take_rows(X, self.sample_indices_), y[self.sample_indices_]

    def transform(self, X: Any) -> Any:
        """Rows that are to be predicted pass as they are."""
        return X


class SamplingPipeline(Pipeline):
    """A pipeline that may hold an `Oversample`. scikit-learn's own lets no step change the rows."""

    def fit(self, X: Any, y: Any = None, **arguments: Any) -> Self:
        """`arguments` are for the last step, and have a value for each row, as ``model__groups`` does."""
        per_row = {name.partition("__")[2]: values for name, values in arguments.items()}
        *early, model = (step for _, step in self.steps if step != "passthrough")
        for step in early:
            if isinstance(step, Oversample):
                X, y = step.fit_resample(X, y)
                per_row = {name: values[step.sample_indices_] for name, values in per_row.items()}
            else:
                X = step.fit_transform(X, y)
        model.fit(X, y, **per_row)
        return self
