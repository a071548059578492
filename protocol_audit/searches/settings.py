"""Hyperparameter settings as plain JSON values, so that they can be stored and combined.

Numbers, text, booleans and None stand for themselves. The rest is tagged: ``{"choice": i, "shown": ...}``
is the i-th value listed in the search's space (an estimator, a function, a tuple), and
``{"array": [...]}``, ``{"tuple": [...]}``, ``{"list": [...]}`` and ``{"dict": [[key, value], ...]}``
are values that the search made up itself.
"""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from protocol_audit.errors import AuditError
from protocol_audit.searches.fingerprint import fingerprint
from protocol_audit.searches.labels import Code

Setting = dict[str, Any]

_SEQUENCES = {"array": np.array, "tuple": tuple, "list": list}


def encode(params: dict[str, Any], choices: Sequence[Any]) -> Setting:
    return {name: _encode(name, value, choices) for name, value in sorted(params.items())}


def decode(setting: Setting, choices: Sequence[Any]) -> dict[str, Any]:
    return {name: _decode(value, choices) for name, value in setting.items()}


def readable(value: Any) -> Any:
    """An encoded value as reports show it."""
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)  # JSON has no infinity
    if not isinstance(value, dict):
        return value
    if "choice" in value:
        return value["shown"]
    if "dict" in value:
        return {str(key): readable(item) for key, item in value["dict"]}
    return [readable(item) for item in next(iter(value.values()))]


def _encode(name: str, value: Any, choices: Sequence[Any]) -> Any:
    if isinstance(value, Code) and not choices:  # it is only being shown
        value = value.label
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if (position := _position(value, choices)) is not None:
        return {"choice": position, "shown": _shown(value)}
    if isinstance(value, dict):
        return {"dict": [[_encode(name, part, ()) for part in pair] for pair in value.items()]}
    for tag, kind in (("array", np.ndarray), ("tuple", tuple), ("list", list)):
        if isinstance(value, kind):
            return {tag: [_encode(name, item, ()) for item in value]}
    raise AuditError(
        f"the search chose a {type(value).__name__} for {name!r} that its space does not list, so the choice "
        "cannot be stored. List the possible objects in the search's space."
    )


def _position(value: Any, choices: Sequence[Any]) -> int | None:
    # By content: searches hand back copies, and one object may be listed twice.
    alike = [(position, choice) for position, choice in enumerate(choices) if type(choice) is type(value)]
    wanted = fingerprint(value) if alike else None
    return next(
        (position for position, choice in alike if choice is value or fingerprint(choice) == wanted), None
    )


def _shown(value: Any) -> Any:
    try:
        return readable(_encode("", value, ()))
    except AuditError:
        return getattr(value, "__name__", None) or re.sub(r"\s+", " ", re.sub(r" at 0x\w+", "", repr(value)))


def _decode(value: Any, choices: Sequence[Any]) -> Any:
    if not isinstance(value, dict):
        return value
    if "choice" in value:
        return clone(choices[value["choice"]], safe=False)
    tag, items = next(iter(value.items()))
    if tag == "dict":
        return {_decode(key, ()): _decode(item, ()) for key, item in items}
    return _SEQUENCES[tag]([_decode(item, ()) for item in items])  # type: ignore[operator]
