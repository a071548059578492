"""Takes the target, the groups, the time and unwanted columns out of a table."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any

import pandas as pd

from protocol_audit.datasets.hidden_groups import is_named_as_group
from protocol_audit.datasets.source import Data, Raw, as_names
from protocol_audit.errors import AuditError, suggest
from protocol_audit.io import as_pandas


def assign_columns(raw: Raw, data: Data) -> Raw:
    """The same rows, with only features left in `X`."""
    named_groups = isinstance(data.groups, str)
    groups = raw.groups if data.groups is None else as_pandas(data.groups)
    time = as_pandas(data.time)
    if not isinstance(raw.X, pd.DataFrame):
        if named_groups or isinstance(time, str) or data.drop or data.categorical:
            raise AuditError(
                "its columns have no names, so groups, time, drop and categorical cannot name any."
            )
        return replace(raw, groups=groups, time=time)
    (table, notes), y = _with_named_index(raw.X, data), raw.y
    if table.columns.has_duplicates:
        raise AuditError(
            f"two columns are called {table.columns[table.columns.duplicated()][0]!r}. Rename one."
        )
    roles = {_column(table, name, "--drop"): "dropped" for name in as_names(data.drop)}
    if y is None:
        if data.target is None:
            raise AuditError(f"say which column to predict with --target. {suggest('', table.columns)}")
        y = table[_column(table, data.target, "--target")]
        roles[y.name] = "target"
    elif data.target is not None:
        # The target must not stay among the features.
        roles |= dict.fromkeys(_matching(table.columns, data.target), "target")
    if named_groups:
        groups = table[_column(table, data.groups, "--groups")]
        roles[groups.name] = "groups"
    if isinstance(time, str):
        time = table[_column(table, time, "--time")]
        roles[time.name] = "time"
    if groups is None:
        notes += [
            f"the dropped column {name!r} looks like groups; to split by them, name it with --groups"
            for name, role in roles.items()
            if role == "dropped" and is_named_as_group(str(name), table[name])
        ]
    codes = {_column(table, name, "--categorical"): "category" for name in as_names(data.categorical)}
    return replace(
        raw,
        X=table.astype(codes).drop(columns=list(roles)),
        y=y,
        groups=groups,
        time=time,
        notes=(*raw.notes, *notes),
        roles={str(name): role for name, role in roles.items()},
    )


def declares_categorical(data: Data, name: Any) -> bool:
    return bool(_matching(as_names(data.categorical), name))


def _with_named_index(table: pd.DataFrame, data: Data) -> tuple[pd.DataFrame, list[str]]:
    """An index is no feature, since it often numbers sorted rows. It becomes a column if it is asked for."""
    levels = [level for level in table.index.names if level is not None and level not in table.columns]
    names = [data.target, data.groups, data.time, *as_names(data.drop), *as_names(data.categorical)]
    wanted = list(
        dict.fromkeys(level for name in names if isinstance(name, str) for level in _matching(levels, name))
    )
    notes = [f"its index {level!r} is not used as a feature" for level in levels if level not in wanted]
    return table.reset_index(wanted) if wanted else table, notes


def _matching(columns: Collection[Hashable], name: Any) -> list[Hashable]:
    if name in columns:
        return [name]
    return [column for column in columns if str(column).strip().casefold() == str(name).strip().casefold()]


def _column(table: pd.DataFrame, name: Any, flag: str) -> Hashable:
    alike = _matching(table.columns, name)
    if len(alike) != 1:
        raise AuditError(f"there is no column {name!r} for {flag}. {suggest(str(name), table.columns)}")
    return alike[0]
