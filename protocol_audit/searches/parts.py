"""Finds the estimators inside an estimator: a pipeline's steps, and whatever a search chooses from."""

from collections.abc import Iterator
from typing import Any

import sklearn
from packaging.version import Version
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.pipeline import Pipeline

from protocol_audit.searches.kinds import read_search

_SELF_TUNERS = ("LassoLarsIC", "SequentialFeatureSelector")
_CROSS_FITTERS = ("CalibratedClassifierCV",)  # cross-validates, but chooses nothing


def last_step(estimator: Any) -> Any:
    """What stands at the end of a pipeline, however deeply nested. Any other estimator is its own end."""
    return last_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def path_to_last_step(estimator: Any) -> str:
    """The prefix by which a pipeline routes a setting or an argument to its end, such as ``"model__"``."""
    if not isinstance(estimator, Pipeline):
        return ""
    name, step = estimator.steps[-1]
    return f"{name}__{path_to_last_step(step)}"


def ending_in(estimator: Any, last: Any) -> Any:
    """Replaces the end of a pipeline, in place."""
    if not isinstance(estimator, Pipeline):
        return last
    name, step = estimator.steps[-1]
    estimator.steps = [*estimator.steps[:-1], (name, ending_in(step, last))]
    return estimator


def steps_of(estimator: Any) -> list[Any]:
    """The estimators that are fitted on all the rows that this one is."""
    if not isinstance(estimator, Pipeline):
        return [estimator] if is_estimator(estimator) else []
    return [inner for _, step in estimator.steps for inner in steps_of(step)]


def parts_of(estimator: Any) -> Iterator[Any]:
    """The estimator, every estimator inside it, and those that its searches choose from."""
    nested = [value for value in estimator.get_params(deep=True).values() if is_estimator(value)]
    for part in (estimator, *nested):
        yield part
        if search := read_search(part):
            for choice in filter(is_estimator, search.choices()):
                yield from parts_of(choice)


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def hidden_tuners(estimator: Any) -> list[str]:
    """The names of the parts that tune themselves where no protocol can reach."""
    last = last_step(estimator)
    controlled = list(searches_behind(last)) if read_search(last) else []
    hidden = (part for part in parts_of(estimator) if not any(part is search for search in controlled))
    return sorted({type(part).__name__ for part in hidden if _tunes_itself(part)})


def searches_behind(search: Any) -> Iterator[Any]:
    """The search, and those whose choice it passes on as its own, as `FinalSelection` does."""
    yield search
    if (inner := getattr(search, "search", None)) is not None:
        yield from searches_behind(last_step(inner))


def _has_free_kernel(process: Any) -> bool:
    if process.kernel is not None:
        return bool(process.kernel.n_dims)
    # The classifier's default kernel is fixed, and so was the regressor's until scikit-learn 1.9.
    return isinstance(process, GaussianProcessRegressor) and Version(sklearn.__version__).release >= (1, 9)


def _tunes_itself(part: Any) -> bool:
    if read_search(part):
        return True
    if isinstance(part, GaussianProcessClassifier | GaussianProcessRegressor):
        return bool(part.optimizer) and _has_free_kernel(part)
    names = [base.__name__ for base in type(part).__mro__]
    return names[0] not in _CROSS_FITTERS and any(
        name.endswith("CV") or name in _SELF_TUNERS for name in names
    )
