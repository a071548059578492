"""Columns and cells of a log's table."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from protocol_audit.errors import AuditError
from protocol_audit.tuning.estimates import Floats


def key(title: Hashable) -> str:
    """A column's title without the differences that retyping makes."""
    return re.sub(r"[\s_]+", "_", str(title).strip().casefold())


def keyed(frame: pd.DataFrame) -> dict[str, Hashable]:
    return {key(title): title for title in frame.columns}


def place(frame: pd.DataFrame, position: int) -> str:
    """Where a row is: its line in a file, or its label in a DataFrame."""
    return f"{'line' if frame.index.name == 'line' else 'row'} {frame.index[position]}"


def numbers(frame: pd.DataFrame, titles: Iterable[Hashable]) -> Floats:
    """These columns as a matrix, with NaN for empty cells."""
    columns = []
    for title in titles:
        column = pd.to_numeric(frame[title], errors="coerce")
        if (wrong := np.flatnonzero(column.isna() & frame[title].notna())).size:
            raise AuditError(
                f"Column {title!r}, {place(frame, wrong[0])}: {frame[title].iloc[wrong[0]]!r} is not a "
                "number. Correct it, or leave the cell empty if the fit failed."
            )
        columns.append(column.to_numpy(dtype=float, na_value=np.nan))
    return np.column_stack(columns)


def numbered_columns(frame: pd.DataFrame) -> dict[str, dict[int, Hashable]]:
    """Columns that differ only in their first number, under names such as ``split#_test_score``."""
    families: dict[str, dict[int, Hashable]] = defaultdict(dict)
    for name, title in keyed(frame).items():
        if match := re.search(r"(?<!_f)(?<!\d)\d+", name):
            families[f"{name[: match.start()]}#{name[match.end() :]}"][int(match[0])] = title
    return {name: dict(sorted(titles.items())) for name, titles in families.items()}


def describe_candidates(frame: pd.DataFrame, prefix: str) -> list[str]:
    """Each row's hyperparameters as text, from the columns that start with `prefix`."""
    titles = {str(title)[len(prefix) :]: title for title in frame.columns if key(title).startswith(prefix)}
    settings: list[Any] = [{}] * len(frame)
    if titles:
        settings = [
            dict(zip(titles, row, strict=True)) for row in frame[list(titles.values())].to_numpy(object)
        ]
    for name in ("params", "candidate", "name", "model"):
        if (title := keyed(frame).get(name)) is not None:
            # A dict keeps a None that the separate columns lose.
            if not titles or isinstance(frame[title].iloc[0], Mapping):
                settings = frame[title].tolist()
            else:
                settings = list(map(_with_nones, settings, frame[title]))
            break
    return [describe(setting) or place(frame, row) for row, setting in enumerate(settings)]


def _with_nones(params: dict[str, Any], text: Any) -> dict[str, Any]:
    """An empty cell is a None, rather than a setting that does not apply, if the printed dict says so."""
    return {name: None if f"'{name}': None" in str(text) else value for name, value in params.items()}


def describe(params: Any) -> str:
    if not isinstance(params, Mapping):
        return str(params)
    return ", ".join(
        f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in params.items()
        if not (isinstance(value, float) and np.isnan(value))
    )


def first_few(names: Iterable[str]) -> str:
    listed = list(names)
    return "; ".join(listed[:3]) + (f"; and {len(listed) - 3} more" if listed[3:] else "")
