"""Lets a setting that names a class refer to the user's label, although learners get codes.

Classes are coded 0, 1, ... because some learners take nothing else, and so that scorers have a positive
class. Settings are therefore rewritten in codes. Code cannot be rewritten, so a function of the user's that
spells out a label is handed the labels instead.
"""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier

from protocol_audit.errors import AuditError
from protocol_audit.searches.optuna_search import OptunaSearch
from protocol_audit.searches.users_labels import (
    Classes,
    ObjectiveOnLabels,
    ScorerOnLabels,
    constants_in,
    is_reversed,
    moved_labels,
    names_moved_label,
    users_code,
)

_ONE_LABEL = ("pos_label", "constant")
_BY_LABEL = ("class_weight", "class_weights", "sampling_strategy")
_IN_SORTED_ORDER = ("priors", "class_prior", "class_weights")
_SPACES = ("param_grid", "param_distributions")
# These hand their members each label's position in sorted order, so that is what the members' settings name.
_RECODING = (BaggingClassifier, StackingClassifier, VotingClassifier)


class Code(int):
    """A class's code, which prints as the user's label."""

    label: Any

    def __new__(cls, code: int, label: Any = None) -> Self:
        made = super().__new__(cls, code)
        made.label = label
        return made

    def __repr__(self) -> str:
        return repr(self.label)

    def __str__(self) -> str:
        return str(int(self))  # some libraries hand their settings on as text


def in_codes(value: Any, classes: Classes) -> Any:
    """A learner or scorer that means on codes what `value` means on labels: `value` itself if it names none.

    `classes` holds the label of each code.
    """
    return _rewritten("scoring", value, classes) if moved_labels(classes) else value


def _rewritten(name: str, value: Any, classes: Classes) -> Any:
    """The value of the setting of this name, in codes. It is the same object unless something changed."""
    setting = name.rpartition("__")[2]
    if value is None:
        return None
    if hasattr(value, "get_params") and not isinstance(value, type):
        return _estimator(value, classes)
    if setting == "scoring" and isinstance(value, Mapping):
        return _each(value, lambda _, scorer: _rewritten(name, scorer, classes))
    if setting in ("scoring", "objective_metric") and callable(value):
        return _scorer(value, classes)
    if setting in _BY_LABEL and isinstance(value, Mapping):
        return dict(zip(_codes(name, list(value), classes), value.values(), strict=True))
    if setting == "sampling_strategy" and isinstance(value, list):
        return _codes(name, value, classes)
    if setting in _ONE_LABEL and isinstance(value, str | Real):
        return _codes(name, [value], classes)[0]
    if setting in _IN_SORTED_ORDER and np.ndim(value) == 1 and is_reversed(classes):
        return list(value)[::-1]
    return _each(value, lambda _, item: _rewritten("", item, classes))  # the steps of a pipeline, say


def _each(container: Any, rewrite: Callable[[str, Any], Any]) -> Any:
    if isinstance(container, Mapping):
        entries = {key: rewrite(str(key), item) for key, item in container.items()}
        return container if all(entries[key] is container[key] for key in entries) else entries
    if type(container) in (list, tuple) or (isinstance(container, np.ndarray) and container.ndim == 1):
        old = list(container)
        new = [rewrite("", item) for item in old]
        if any(after is not before for after, before in zip(new, old, strict=True)):
            return tuple(new) if isinstance(container, tuple) else new
    return container


def _estimator(estimator: Any, classes: Classes) -> Any:
    before = estimator.get_params(deep=False)
    if not hasattr(estimator, "predict"):
        before.pop("constant", None)  # a dummy's is a class, and a transformer's is not
    after = {}
    for name, value in before.items():
        if name in _SPACES:
            after[name] = _space(value, getattr(estimator, "estimator", None), classes)
        else:
            after[name] = _rewritten(name, value, _classes_inside(estimator, classes))
    if isinstance(estimator, OptunaSearch):
        after |= _optuna_functions(estimator, classes)
    changes = {name: value for name, value in after.items() if value is not before[name]}
    return clone(estimator).set_params(**changes) if changes else estimator


def _classes_inside(estimator: Any, classes: Classes) -> Classes:
    if not isinstance(estimator, _RECODING):
        return classes
    return (1, 0) if is_reversed(classes) else tuple(range(len(classes)))


def _space(space: Any, searched: Any, classes: Classes) -> Any:
    steps = searched.get_params() if hasattr(searched, "get_params") else {}

    def options(name: str, listed: Any) -> Any:
        if hasattr(listed, "choices"):  # Optuna's CategoricalDistribution
            choices = options(name, listed.choices)
            return listed if choices is listed.choices else type(listed)(choices)
        seen = _classes_inside(searched, classes)
        for path, step in steps.items():
            if name.startswith(f"{path}__"):
                seen = _classes_inside(step, seen)
        return _each(listed, lambda _, option: _rewritten(name, option, seen))

    if isinstance(space, Mapping):
        return _each(space, options)
    return _each(space, lambda _, grid: _space(grid, searched, classes))


def _scorer(scorer: Any, classes: Classes) -> Any:
    function, arguments = getattr(scorer, "_score_func", scorer), getattr(scorer, "_kwargs", {})
    if isinstance(function, partial) or users_code(function):
        spelled = constants_in(function, arguments)
        return ScorerOnLabels(scorer, classes) if names_moved_label(spelled, classes) else scorer
    coded = {}
    if arguments.get("pos_label") is not None:
        coded["pos_label"] = _codes("pos_label", [arguments["pos_label"]], classes)[0]
    if arguments.get("labels") is not None:
        coded["labels"] = _codes("labels", list(arguments["labels"]), classes)
    if not coded:
        return scorer
    rewritten = copy.copy(scorer)
    rewritten._kwargs = arguments | coded
    return rewritten


def _optuna_functions(search: OptunaSearch, classes: Classes) -> dict[str, Any]:
    # An objective is full of numbers, so one counts as a label only beside a setting that takes labels.
    spelled = constants_in(search.objective, search.build)
    if any(name in spelled for name in (*_BY_LABEL, "pos_label")) and names_moved_label(spelled, classes):
        return {
            "objective": ObjectiveOnLabels(search.objective, classes),
            "build": BuildInCodes(search.build, classes),
        }
    return {}


def _codes(setting: str, named: list[Any], classes: Classes) -> list[Any]:
    # A file can hold as text what the user writes as a number, and the reverse.
    positions = {str(label): code for code, label in enumerate(classes)}
    positions |= {label: code for code, label in enumerate(classes)}
    found = [positions.get(label, positions.get(str(label))) for label in named]
    if found == named:
        return named
    if None not in found:
        return [Code(code, label) for code, label in zip(found, named, strict=True) if code is not None]
    if all(label in range(len(classes)) for label in named):
        return named  # they cannot be labels, so they were written in codes
    raise AuditError(
        f"{setting} names the class {named[found.index(None)]!r}, and the data's classes are "
        f"{', '.join(map(repr, classes))}. Name one of those."
    )


@dataclass(frozen=True)
class BuildInCodes:
    build: Any
    classes: Classes

    def __call__(self, params: Any) -> Any:
        return in_codes(self.build(params), self.classes)
