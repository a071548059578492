"""Resolves what users write for a learner: a built-in name, `file.py:object` or `module:object`."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Literal

from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from protocol_audit.errors import AuditError, suggest
from protocol_audit.learners.names import LEARNER_NAMES, builtin_learner
from protocol_audit.metrics import Metric
from protocol_audit.searches.kinds import read_search
from protocol_audit.searches.procedure import adapt
from protocol_audit.searches.user_code import LearnerFile, load_file, load_module, note_origin


def load_learners(
    specs: Any = None, regression: bool = False, metrics: Sequence[Metric] = ()
) -> dict[str, Any]:
    """Unfitted estimators by name, from a spec, an estimator, a list of these or a dict of them.

    The everyday built-in learners pick by the first of `metrics`, and can be scored by all of them.
    """
    scoring = metrics[0].scoring if metrics else None
    probabilities = any(metric.needs_probabilities for metric in metrics)
    learners = name_learners(specs)
    for name, learner in learners.items():
        if isinstance(learner, str):
            learners[name] = builtin_learner(
                learner, regression, scoring=scoring, probabilities=probabilities
            )
    return learners


def name_learners(specs: Any) -> dict[str, Any]:
    """As `load_learners`, but built-in names stay text: their estimator depends on the task.

    It runs each file that is named. What it returns can be passed on as specs, and runs none again.
    """
    named: dict[str, Any] = {}
    for name, learner in _flatten("krr" if specs is None else specs, {}):
        if name in named:
            raise AuditError(f"Two learners are called {name!r}. Give each its own name in a dict.")
        if not isinstance(learner, str):
            try:
                adapt(learner)
            except AuditError as error:
                raise AuditError(f"Learner {name!r}: {error}") from error
        named[name] = learner
    if not named:
        raise AuditError("There is no learner. Pass at least one, such as {'SVM': GridSearchCV(...)}.")
    return named


def task_of(specs: Any) -> Literal["classification", "regression"] | None:
    """The task that these learners are made for, or None if the data must say."""
    tasks: dict[Literal["classification", "regression"], str] = {}
    for name, learner in name_learners(specs).items():
        if not isinstance(learner, str):
            search = adapt(learner).search
            model = search.learner if search else learner
            if hasattr(model, "__sklearn_tags__") and (is_classifier(model) or is_regressor(model)):
                tasks["classification" if is_classifier(model) else "regression"] = name
    if len(tasks) > 1:
        raise AuditError(
            f"{tasks['classification']!r} is a classifier and {tasks['regression']!r} a regressor. Audit them"
            " apart."
        )
    return next(iter(tasks), None)


def _flatten(given: Any, files: dict[str, LearnerFile], name: str | None = None) -> Iterator[tuple[str, Any]]:
    """`files` gathers those that have been run, so that two learners from one file run it once."""
    if isinstance(given, Mapping):
        for key, value in given.items():
            if not str(key).strip():
                raise AuditError("A learner's name is empty. Give it one.")
            yield from _flatten(value, files, str(key))
    elif isinstance(given, list | tuple) and name is None:
        for value in given:
            yield from _flatten(value, files)
    elif not isinstance(given, str):
        yield name or _default_name(given), given
    elif given.lower() in LEARNER_NAMES:
        yield name or given.upper(), given.lower()
    else:
        attribute, file = _import_object(given, files)
        for found_name, learner in _flatten(getattr(file.module, attribute), files, name or attribute):
            if not isinstance(learner, str):
                note_origin(learner, file)
            yield found_name, learner


def _default_name(estimator: Any) -> str:
    """The class of the model at the heart of any pipelines and searches."""
    if isinstance(estimator, Pipeline):
        return _default_name(estimator[-1])
    if read_search(estimator) and hasattr(estimator, "estimator"):
        return _default_name(estimator.estimator)
    return type(estimator).__name__


def _import_object(spec: str, files: dict[str, LearnerFile]) -> tuple[str, LearnerFile]:
    where, colon, attribute = spec.rpartition(":")
    if not (colon and where and attribute.isidentifier()):
        hint = (
            f"Add the object's name, as in {spec}:search."
            if spec.endswith(".py")
            else suggest(spec, LEARNER_NAMES)
        )
        raise AuditError(
            f"Unknown learner {spec!r}. {hint} Your own is written file.py:object or module:object."
        )
    if where.endswith(".py") and not Path(where).is_file():
        raise AuditError(f"There is no file {where!r} for the learner {spec!r}. Check the path.")
    try:
        with redirect_stdout(sys.stderr):  # standard output is for verdicts
            if where not in files:
                files[where] = (
                    load_file(Path(where).resolve()) if where.endswith(".py") else load_module(where)
                )
    except (Exception, SystemExit) as error:
        raise AuditError(
            f"Importing {where} failed with {type(error).__name__}: {error}. Mend it so that Python can"
            " import it."
        ) from error
    file = files[where]
    if not hasattr(file.module, attribute):
        offered = [key for key, value in vars(file.module).items() if _could_be_learner(key, value)]
        hint = suggest(attribute, offered) if offered else "Define it at the top level of that file."
        raise AuditError(f"{where} has no object called {attribute!r}. {hint}")
    return attribute, file


def _could_be_learner(name: str, value: Any) -> bool:
    return (
        not name.startswith("_")
        and not isinstance(value, type)
        and (hasattr(value, "fit") or isinstance(value, dict))
    )
