"""How several selections become one setting. Settings are JSON values, as the store holds them."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from protocol_audit.protocols.protocol import Combine

Setting = dict[str, Any]


class Chosen(NamedTuple):
    """One selection's setting, the part of a conditional space that it lies in, and its score."""

    setting: Setting
    branch: str = ""
    score: float | None = None


def combine(selections: Sequence[Chosen], how: Combine) -> Setting:
    """One setting from several. Every tie goes to the earliest selection."""
    if how == "best":
        return max(selections, key=lambda chosen: -np.inf if chosen.score is None else chosen.score).setting
    if how == "mode":
        return dict(_commonest([chosen.setting for chosen in selections]))
    settings = _commonest_branch(selections)
    # Categories can depend on each other (a solver and its penalty), so they come from one selection.
    anchor = _medoid(settings, _category)
    return {name: _median([setting[name] for setting in settings], value) for name, value in anchor.items()}


def most_central(selections: Sequence[Chosen]) -> Setting:
    """The selection that agrees most with the others: what stands in for a median that cannot be fitted."""
    return _medoid(_commonest_branch(selections), _text)


def _commonest_branch(selections: Sequence[Chosen]) -> list[Setting]:
    branches = [[chosen.branch, sorted(chosen.setting)] for chosen in selections]
    winner = _commonest(branches)
    return [chosen.setting for chosen, branch in zip(selections, branches, strict=True) if branch == winner]


def _medoid(settings: Sequence[Setting], identity: Callable[[Any], str]) -> Setting:
    rows = [[identity(value) for _, value in sorted(setting.items())] for setting in settings]
    counts = [Counter(column) for column in zip(*rows, strict=True)]
    agreement = [sum(count[value] for count, value in zip(counts, row, strict=True)) for row in rows]
    return settings[int(np.argmax(agreement))]


def _median(values: Sequence[Any], anchor: Any) -> Any:
    """The lower median of the values that are of the anchor's kind, so always a value that was chosen."""
    alike = [value for value in values if _category(value) == _category(anchor)]
    if _is_ordered(anchor):
        # None usually means "no limit", as in max_depth, so it sorts above every number.
        return sorted(alike, key=lambda value: np.inf if value is None else value)[(len(alike) - 1) // 2]
    if not _is_vector(anchor):
        return anchor
    columns = zip(*(value["array"] for value in alike), strict=True)
    medians = [sorted(column)[(len(alike) - 1) // 2] for column in columns]
    keeps_nothing = all(entry is False for entry in medians)
    return anchor if keeps_nothing else {"array": medians}


def _category(value: Any) -> str:
    """Values of one category have a median: numbers, or vectors of one length."""
    if _is_ordered(value):
        return "number"
    if _is_vector(value):
        return f"vector of {len(value['array'])}"
    return _text(value)


def _is_ordered(value: Any) -> bool:
    return value is None or type(value) in (int, float)


def _is_vector(value: Any) -> bool:
    """Tuples and lists, such as layer sizes, are categories: their median may never have been offered."""
    is_array = isinstance(value, dict) and "array" in value
    return is_array and all(isinstance(entry, int | float) for entry in value["array"])


def _commonest(values: Sequence[Any]) -> Any:
    return json.loads(Counter(map(_text, values)).most_common(1)[0][0])


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
