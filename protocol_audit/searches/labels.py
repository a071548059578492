"""Translates between the user's labels and the codes 0, 1, ... by which an audit knows the classes.

The user's learners and scorers are handed the labels. Built-in learners get codes, and so does one that
fails on the labels, as XGBoost does. `in_codes` then rewrites those of its settings that name a class.
In codes the positive class is 1, so a scorer that is given by name needs no `pos_label`.
"""

import copy
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.metrics import get_scorer, get_scorer_names, mean_squared_error
from sklearn.utils import get_tags

from protocol_audit.errors import AuditError
from protocol_audit.metrics import Metric, refusing_nan
from protocol_audit.searches.parts import parts_of

Classes = tuple[Any, ...]
"""The label of each code."""

_ONE_LABEL = ("pos_label", "constant")
_BY_LABEL = ("class_weight", "class_weights", "sampling_strategy")
_IN_SORTED_ORDER = ("priors", "class_prior", "class_weights")
_SPACES = ("param_grid", "param_distributions")
# These hand their members each label's position in sorted order, so that is what the members' settings name.
_RECODING = (BaggingClassifier, StackingClassifier, VotingClassifier)


def are_codes(classes: Classes) -> bool:
    """Whether the labels are 0, 1, ... already, so that there is nothing to translate."""
    return all(type(label) is int and label == code for code, label in enumerate(classes))


def as_array(classes: Classes) -> Any:
    """The labels, each of the type that it has."""
    return np.array(classes, dtype=object if len(set(map(type, classes))) > 1 else None)


def _is_reversed(classes: Classes) -> bool:
    """Whether --positive has put the two classes out of their sorted order."""
    return len(classes) == 2 and type(classes[0]) is type(classes[1]) and bool(classes[0] > classes[1])


# Settings in codes.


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
    return value if are_codes(classes) else _rewritten("scoring", value, classes)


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
    if (
        setting == "scoring"
        and isinstance(value, str)
        and value in get_scorer_names()
        and wants_labels(value)
    ):
        return _scorer(get_scorer(value), classes)
    if setting in _BY_LABEL and isinstance(value, Mapping):
        return dict(zip(_codes(name, list(value), classes), value.values(), strict=True))
    if setting == "sampling_strategy" and isinstance(value, list):
        return _codes(name, value, classes)
    if setting in _ONE_LABEL and isinstance(value, str | Real):
        return _codes(name, [value], classes)[0]
    if setting in _IN_SORTED_ORDER and np.ndim(value) == 1 and _is_reversed(classes):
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
    changes = {name: value for name, value in after.items() if value is not before[name]}
    return clone(estimator).set_params(**changes) if changes else estimator


def _classes_inside(estimator: Any, classes: Classes) -> Classes:
    if not isinstance(estimator, _RECODING):
        return classes
    return (1, 0) if _is_reversed(classes) else tuple(range(len(classes)))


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
    if not _is_a_librarys(scorer) or _measures_distance(scorer):
        return _TranslatedScorer(scorer, tuple(range(len(classes))), classes)
    scorer = with_default_class(scorer, classes)
    arguments = scorer._kwargs
    coded = {}
    if arguments.get("pos_label") is not None:
        coded["pos_label"] = _codes("pos_label", [arguments["pos_label"]], classes)[0]
    if arguments.get("labels") is not None:
        coded["labels"] = _codes("labels", list(arguments["labels"]), classes)
    return _with_arguments(scorer, **coded) if coded else scorer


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


# Scorers on labels.


def on_labels(estimator: Any, classes: Classes) -> Any:
    """A clone to fit on the labels. A scoring such as ``"f1"`` is told which class is the positive one."""
    estimator = clone(estimator)
    for part in parts_of(estimator):
        scoring = part.get_params(deep=False).get("scoring")
        if isinstance(scoring, list | tuple | set):
            scoring = {name: name for name in scoring}
        if isinstance(scoring, Mapping):
            part.set_params(scoring=_each(scoring, lambda _, each: _scorer_on_labels(each, classes)))
        elif scoring is not None:
            part.set_params(scoring=_scorer_on_labels(scoring, classes))
    return estimator


def _scorer_on_labels(scoring: Any, classes: Classes) -> Any:
    scoring = with_default_class(scoring, classes)
    is_unknown = isinstance(scoring, str) and scoring not in get_scorer_names()  # as boosting's "loss" is
    if is_unknown or wants_labels(scoring):
        return scoring
    scorer = get_scorer(scoring)
    if scorer._score_func.__module__.startswith("protocol_audit."):  # ours are written for codes
        return _TranslatedScorer(scorer, classes, tuple(range(len(classes))))
    is_binary = len(classes) == 2 and scorer._kwargs.get("average", "binary") == "binary"
    if is_binary and "pos_label" in inspect.signature(scorer._score_func).parameters:
        return _with_arguments(scorer, pos_label=classes[1])
    return scoring


def with_default_class(scorer: Any, classes: Classes) -> Any:
    """Among the labels 1 and 2, ``make_scorer(f1_score)`` speaks of 1, which is not the later class."""
    if len(classes) != 2 or classes[0] != 1 or _is_reversed(classes) or not _is_a_librarys(scorer):
        return scorer
    parameter = inspect.signature(scorer._score_func).parameters.get("pos_label")
    is_binary = scorer._kwargs.get("average", "binary") == "binary"
    if parameter and parameter.default == 1 and is_binary and "pos_label" not in scorer._kwargs:
        return _with_arguments(scorer, pos_label=classes[0])
    return scorer


def _is_a_librarys(scorer: Any) -> bool:
    """Whether it was made by `make_scorer` of a function that is not the user's."""
    function = getattr(scorer, "_score_func", None)
    home, name = getattr(function, "__module__", ""), getattr(function, "__name__", "")
    # A wrapper of the user's may have borrowed both names.
    is_at_home = getattr(sys.modules.get(home), name, None) is function
    return is_at_home and home.startswith(("sklearn.", "imblearn.", "protocol_audit."))


def wants_labels(scoring: Any) -> bool:
    """Whether it may know a class by its label, or take the labels for numbers as a squared error does."""
    scorer = get_scorer(scoring)
    if not _is_a_librarys(scorer) or _measures_distance(scorer):
        return True
    return any(scorer._kwargs.get(name) is not None for name in ("pos_label", "labels"))


def _measures_distance(scorer: Any) -> bool:
    return bool(scorer._score_func.__module__ == mean_squared_error.__module__)


def _with_arguments(scorer: Any, **arguments: Any) -> Any:
    changed = copy.copy(scorer)
    changed._kwargs = scorer._kwargs | arguments
    return changed


# Metrics and scorers that know the classes by other names than the model does.


def metric_for(metric: Metric, classes: Classes, *, model_has_labels: bool) -> Metric:
    """The same metric, for a model and targets that are in the labels or, failing that, in codes."""
    settings = {field.name: getattr(metric, field.name) for field in fields(Metric)}
    if are_codes(classes) or wants_labels(metric.scoring) == model_has_labels:
        return Metric(**settings)
    codes = tuple(range(len(classes)))
    given, wanted = (classes, codes) if model_has_labels else (codes, classes)
    return _TranslatedMetric(**settings, given=given, wanted=wanted)


@dataclass(frozen=True, kw_only=True)
class _TranslatedMetric(Metric):
    given: Classes
    wanted: Classes

    def raw(self, model: Any, X: Any, y: Any) -> float:
        translated = _TranslatedModel(model, self.given, self.wanted)
        return super().raw(translated, X, _translate(y, self.given, self.wanted))


@dataclass(frozen=True)
class _TranslatedScorer:
    scorer: Any
    given: Classes
    wanted: Classes

    def __call__(self, model: Any, X: Any, y: Any) -> Any:
        translated = _TranslatedModel(model, self.given, self.wanted)
        return self.scorer(translated, X, _translate(y, self.given, self.wanted))


def places_among(classes: Any, values: Any) -> Any:
    """The place of each value among the classes, or -1. As in scikit-learn, 1 equals 1.0 and True."""
    places = np.full(len(values), -1)
    for place, label in enumerate(classes):
        places[values == label] = place
    return places


def _translate(values: Any, given: Classes, wanted: Classes) -> Any:
    values = refusing_nan(np.ravel(values))
    places = places_among(given, values)
    if (places < 0).any():
        raise AuditError(
            f"it answers with the class {values[places < 0].tolist()[0]!r}, and was given only "
            f"{', '.join(map(repr, given))}. Have it predict the labels that it is fitted on."
        )
    return as_array(wanted)[places]


class _TranslatedModel:
    """A model that was fitted on the `given` classes, answering as if it had been fitted on the `wanted`."""

    def __init__(self, model: Any, given: Classes, wanted: Classes) -> None:
        self._model, self._given, self._wanted = model, given, wanted
        self._order = np.arange(len(given))
        if hasattr(model, "classes_"):
            known = _translate(model.classes_, given, wanted)
            self._order = np.argsort(known)
            self.classes_ = known[self._order]

    def __sklearn_tags__(self) -> Any:
        return get_tags(self._model)

    def __getitem__(self, step: Any) -> Any:
        return self._model[step]

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._model, name)
        answers: dict[str, Callable[..., Any]] = {
            "predict": lambda X: _translate(found(X), self._given, self._wanted),
            "predict_proba": lambda X: self._in_order(found(X)),
            "predict_log_proba": lambda X: self._in_order(found(X)),
            "decision_function": lambda X: self._in_order(found(X)),
            "score": lambda X, y: found(X, _translate(y, self._wanted, self._given)),
        }
        if name not in answers:
            return found
        answers[name].__name__ = name  # scikit-learn's scorers go by it
        return answers[name]

    def _in_order(self, values: Any) -> Any:
        if (np.diff(self._order) > 0).all():
            return values
        # One margin speaks for the later of two classes.
        return -values if np.ndim(values) == 1 else np.asarray(values)[:, self._order]
