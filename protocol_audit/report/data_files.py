"""Data for other programs: JSON that every parser accepts, and CSV in which no name runs as a formula."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

DEEPEST_INDENT = 4
"""Anything deeper, such as one pair of a comparison, takes one line."""

_one_line = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def render_json(data: Mapping[str, Any]) -> str:
    """The data, unrounded, with null in place of NaN and infinity."""
    return _indented(plain(data), depth=0) + "\n"


def _indented(value: Any, depth: int) -> str:
    if depth == DEEPEST_INDENT or not value or not isinstance(value, dict | list):
        return _one_line(value)
    if isinstance(value, dict):
        ends, items = "{}", [f"{_one_line(key)}: {_indented(item, depth + 1)}" for key, item in value.items()]
    elif all(isinstance(item, int | float) for item in value):
        return _one_line(value)
    else:
        ends, items = "[]", [_indented(item, depth + 1) for item in value]
    margin = "\n" + " " * depth
    return f"{ends[0]}{margin} {f',{margin} '.join(items)}{margin}{ends[1]}"


def plain(value: Any) -> Any:
    """The value made of dicts, lists, text, finite numbers, booleans and None alone."""
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return [plain(item) for item in sorted(value, key=str)]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    return str(value)


# Apostrophes are counted in, so that a name that really begins with "'=" can be read back too.
_FORMULA = r"^('*[=+\-@\t\r])"


def render_csv(frame: pd.DataFrame) -> str:
    """The table, unrounded, with an apostrophe before any text that begins like a formula."""
    texts = frame.select_dtypes(exclude=["number", "bool"]).astype("string")
    guarded = {name: texts[name].str.replace(_FORMULA, r"'\1", regex=True) for name in texts}
    return str(frame.assign(**guarded).to_csv(index=False, lineterminator="\n"))
