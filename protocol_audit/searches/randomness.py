"""Makes a fit repeatable without overriding seeds that the user has chosen."""

import inspect
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.preprocessing import TargetEncoder
from sklearn.svm import SVC, NuSVC

from protocol_audit.searches.parts import is_estimator

# XGBoost, LightGBM and CatBoost take these as synonyms.
_MAIN_SEEDS = ("random_state", "random_seed", "seed")


def seeded(estimator: Any, seed: int, *, replace: bool = False) -> Any:
    """A clone whose unset seeds (with `replace`, all of them) are `seed`.

    It runs one job, since the order in which threads finish can change a result, and it copies its rows,
    since a search that scores several metrics hands the same ones over again.
    """
    copy = clone(estimator)
    for part in [copy, *filter(is_estimator, copy.get_params(deep=True).values())]:
        settings = part.get_params(deep=False)
        changes = dict.fromkeys(_all_seeds(part, settings) if replace else _unset_seeds(settings), seed)
        if isinstance(part, TargetEncoder) and settings.get("shuffle") is False:
            changes.clear()  # it draws nothing then, and refuses a seed
        if settings.get("n_jobs") not in (None, 1):
            changes["n_jobs"] = 1
        if type(part).__module__.startswith("sklearn."):
            changes |= {name: True for name in ("copy", "copy_X", "copy_x") if not settings.get(name, True)}
        if changes:
            part.set_params(**changes)
    return copy


def _unset_seeds(settings: dict[str, Any]) -> list[str]:
    is_chosen = any(settings.get(name) is not None for name in _MAIN_SEEDS)
    return ["random_state"] if "random_state" in settings and not is_chosen else []


def _all_seeds(part: Any, settings: dict[str, Any]) -> list[str]:
    names = [name for name in settings if name in _MAIN_SEEDS or name.endswith("_seed")]
    # CatBoost lists only the settings that it was given.
    if not names and "random_seed" in inspect.signature(type(part)).parameters:
        return ["random_seed"]
    return names


def may_be_random(part: Any) -> bool:
    """Whether another seed could change what this one estimator learns. In doubt, it could."""
    kind = type(part)
    if kind in (LogisticRegression, Ridge, RidgeClassifier):
        return part.solver in ("sag", "saga", "liblinear")
    if kind in (SVC, NuSVC):
        return is_switched_on(getattr(part, "probability", False))
    if kind in (HistGradientBoostingClassifier, HistGradientBoostingRegressor):
        return bool(part.early_stopping) or part.max_features < 1
    if kind.__module__.startswith("sklearn.dummy"):
        return part.strategy in ("stratified", "uniform")
    if kind.__module__.partition(".")[0] in ("sklearn", "imblearn", "protocol_audit"):
        return "random_state" in part.get_params(deep=False)
    return True  # it may draw from the global generator


def is_switched_on(setting: Any) -> bool:
    """Whether a flag is true, be it Python's or numpy's. A word such as "auto" is neither."""
    return not isinstance(setting, str) and bool(setting)


class GeneratorStates:
    """The states of Python's and numpy's global generators, as they are now."""

    def __init__(self) -> None:
        self._python = random.getstate()
        self._numpy: Any = np.random.get_state()  # noqa: NPY002

    def have_moved(self) -> bool:
        now = GeneratorStates()
        return now._python != self._python or not all(map(np.array_equal, now._numpy, self._numpy))

    def restore(self) -> None:
        random.setstate(self._python)
        np.random.set_state(self._numpy)  # noqa: NPY002


@contextmanager
def pinned_randomness(seed: int) -> Iterator[None]:
    """Seeds the global generators, which unseeded splitters draw from, and restores them after."""
    before = GeneratorStates()
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        before.restore()
