"""Finds the user's code that spells out a label, and hands it labels in place of codes."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from types import CodeType, FunctionType
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from protocol_audit.searches.ownership import is_users_file

Classes = tuple[Any, ...]
"""The label of each code."""


def moved_labels(classes: Classes) -> list[Any]:
    """Those that differ from their codes."""
    return [label for code, label in enumerate(classes) if label != code]


def is_reversed(classes: Classes) -> bool:
    """Whether --positive has put the two classes out of their sorted order."""
    return len(classes) == 2 and type(classes[0]) is type(classes[1]) and bool(classes[0] > classes[1])


def users_code(function: Any) -> FunctionType | None:
    plain = inspect.unwrap(getattr(function, "__func__", function))
    if not isinstance(plain, FunctionType) and callable(plain):
        plain = type(plain).__call__
    return plain if isinstance(plain, FunctionType) and is_users_file(plain.__code__.co_filename) else None


def constants_in(*values: Any) -> list[Any]:
    """The numbers and texts in these values. A function's are those in its code and in what it names."""
    constants, waiting = [], list(values)
    seen: dict[int, Any] = {}  # holding each value keeps its id from being used again
    while waiting:
        value = waiting.pop()
        if isinstance(value, str | Real):
            constants.append(value)
        elif id(value) not in seen:
            seen[id(value)] = value
            waiting += _parts_of(value)
    return constants


def _parts_of(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, CodeType):
        return list(value.co_consts)
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if hasattr(value, "_score_func"):
        return [value._score_func, value._kwargs]
    if function := users_code(value):
        named = inspect.getclosurevars(function)
        own = [function.__code__, function.__defaults__, function.__kwdefaults__]
        return [*own, *named.nonlocals.values(), *named.globals.values(), getattr(value, "__dict__", {})]
    return []


def names_moved_label(constants: list[Any], classes: Classes) -> bool:
    moved = moved_labels(classes)
    return any(constant in moved for constant in constants if not isinstance(constant, bool))


def _labels(codes: Any, classes: Classes) -> Any:
    return np.asarray(classes)[np.asarray(codes, dtype=int)]


@dataclass(frozen=True)
class ScorerOnLabels:
    scorer: Any
    classes: Classes

    def __call__(self, model: Any, X: Any, y: Any) -> Any:
        return self.scorer(_ModelOnLabels(model, self.classes), X, _labels(y, self.classes))


class ObjectiveOnLabels:
    def __init__(self, objective: Any, classes: Classes) -> None:
        self.objective, self.classes = objective, classes
        self.__signature__ = inspect.signature(objective)

    def __call__(self, trial: Any, X: Any, y: Any, **groups: Any) -> Any:
        return self.objective(trial, X, _labels(y, self.classes), **groups)


class _ModelOnLabels:
    """A model that was fitted on codes, answering as if it had been fitted on the labels."""

    def __init__(self, model: Any, classes: Classes) -> None:
        self._model, self._classes = model, classes

    def __sklearn_tags__(self) -> Any:
        return get_tags(self._model)

    def __getattr__(self, name: str) -> Any:
        found, classes = getattr(self._model, name), self._classes
        step = -1 if is_reversed(classes) else 1
        answers: dict[str, Callable[..., Any]] = {
            "predict": lambda X: _labels(np.ravel(found(X)), classes),
            "predict_proba": lambda X: found(X)[:, ::step],
            "decision_function": lambda X: step * found(X),
            "score": lambda X, y: found(X, np.array([classes.index(label) for label in y])),
        }
        if name in answers:
            answers[name].__name__ = name  # scikit-learn's scorers go by it
            return answers[name]
        return _labels(found, classes)[::step] if name == "classes_" else found
