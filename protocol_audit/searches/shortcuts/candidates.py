"""Sorts a search's candidates into families, whose members share their work."""

import pickle
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sklearn.base import clone

from protocol_audit.searches.kinds import Params
from protocol_audit.searches.shortcuts.base import Shortcut
from protocol_audit.searches.shortcuts.forests import FORESTS
from protocol_audit.searches.shortcuts.neighbours import NEIGHBOURS
from protocol_audit.searches.shortcuts.prefixes import Step, is_pipeline, split_pipeline
from protocol_audit.searches.shortcuts.rbf import RBF
from protocol_audit.searches.shortcuts.repeatable import is_repeatable
from protocol_audit.searches.shortcuts.rounds import ROUNDS

SHORTCUTS = (ROUNDS, FORESTS, NEIGHBOURS, RBF)


@dataclass
class Family:
    """Candidates that begin with the same `steps`, and whose `models` differ only as `shortcut` allows.

    `models` are unfitted, and keyed by the candidate's number. Without a shortcut there is just one.
    """

    steps: Sequence[Step]
    shortcut: Shortcut | None
    is_repeatable: bool
    models: dict[int, Any] = field(default_factory=dict)


class _Pipeline(NamedTuple):
    shared: list[Step]
    rest: Any
    rest_is_last_step: bool


def families_of(estimator: Any, candidates: Sequence[Params]) -> list[Family]:
    """In the order of their first members."""
    families: dict[Hashable, Family] = {}
    pipelines: dict[Hashable, _Pipeline] = {}
    for number, params in enumerate(candidates):
        steps, model = _build(estimator, params, pipelines)
        repeatable = is_repeatable(model)
        shortcut = next((each for each in SHORTCUTS if repeatable and each.shared_over(model)), None)
        key: Hashable = number
        if shortcut:
            varied = shortcut.shared_over(model)
            fixed = [
                pickle.dumps(value)
                for name, value in model.get_params(deep=False).items()
                if name not in varied
            ]
            key = type(model), *fixed, *(step.settings for step in steps)
        families.setdefault(key, Family(steps, shortcut, repeatable)).models[number] = model
    for family in families.values():
        if family.shortcut and len(family.models) < family.shortcut.fewest_models:
            family.shortcut = None
    return list(families.values())


def _build(estimator: Any, params: Params, pipelines: dict[Hashable, _Pipeline]) -> tuple[list[Step], Any]:
    """A candidate's shared steps and its model. Cloning is slow, so `pipelines` keeps what is common."""
    if not is_pipeline(estimator) or "steps" in params:
        return [], with_params(estimator, params)
    last = estimator.steps[-1][0]
    of_last = {name: value for name, value in params.items() if name.startswith(f"{last}__")}
    of_others = {name: value for name, value in params.items() if name not in of_last}
    key = tuple((name, id(value)) for name, value in of_others.items())
    if key not in pipelines:
        pipeline = with_params(estimator, of_others)
        steps, rest = split_pipeline(pipeline)
        pipelines[key] = _Pipeline(list(steps.values()), rest, rest is pipeline.steps[-1][1])
    shared, rest, rest_is_last_step = pipelines[key]
    if rest_is_last_step:
        of_last = {name.removeprefix(f"{last}__"): value for name, value in of_last.items()}
    return shared, with_params(rest, of_last)


def with_params(estimator: Any, params: Params) -> Any:
    # Values can be estimators that the grid shares, so they are cloned too.
    return clone(estimator).set_params(**clone(params, safe=False))
