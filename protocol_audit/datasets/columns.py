"""The roles of a table's columns: the target, the groups, the time, the place, and those that are dropped."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from protocol_audit.datasets.features import is_missing_word
from protocol_audit.datasets.missing_codes import with_empty_cells
from protocol_audit.datasets.related_rows import group_values
from protocol_audit.datasets.source import Data, Raw, as_names, comma_separated
from protocol_audit.datasets.targets import several_targets
from protocol_audit.errors import AuditError, suggest
from protocol_audit.io import as_pandas

DROPPED = "dropped"


def assign_columns(raw: Raw, data: Data) -> Raw:
    """The same rows, with only features left in `X`."""
    groups = raw.groups if data.groups is None else as_pandas(data.groups)
    time = as_pandas(data.time)
    if not isinstance(raw.X, pd.DataFrame):
        _refuse_names(data)
        return replace(raw, groups=groups, time=time)
    table, roles, notes = _with_index_as_columns(raw.X, data)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise AuditError(f"two columns are called {repeated!r}. Rename one.")
    allowed = _allowed(table, raw, data)
    roles |= {name: role for name, role in raw.roles.items() if name not in allowed}
    roles |= {_column(table, name, "--drop"): DROPPED for name in as_names(data.drop)}
    table, on_codes = with_empty_cells(table, as_names(data.missing_code))

    if codes := [_column(table, name, "--categorical") for name in data.categorical]:
        table = table.astype(dict.fromkeys(codes, "category"))

    y = raw.y
    if y is None:
        y = table[_target(table, raw.default_target if data.target is None else data.target)]
        roles[y.name] = "target"
    elif data.target is not None:
        # The target must not stay among the features.
        roles |= dict.fromkeys(matching(table.columns, data.target), "target")
    group_column = None
    if isinstance(groups, str):
        name, groups = _groups(table, groups)
        roles[name], group_column = "groups", table[name]
    if isinstance(time, str):
        time = _time(table, time, roles, allowed)
    space = None if data.space is None else _coordinates(table, data)
    if space is not None:
        roles |= {name: "space" for name in space.columns if name not in allowed}
    unused = [name for name, role in roles.items() if role not in ("target", "groups", "time", "space")]
    raw = replace(
        raw,
        X=table.drop(columns=list(roles)),
        y=y,
        groups=groups,
        time=time,
        space=space,
        group_column=group_column,
        unused=table[unused],
        notes=(*raw.notes, *notes, *on_codes),
        roles={str(name): role for name, role in roles.items()},
    )
    return _without_missing_targets(raw, data) if data.missing_code else raw


def _allowed(table: pd.DataFrame, raw: Raw, data: Data) -> list[Any]:
    """`--allow` may also name a target that stands outside the table."""
    of_table = [name for name in data.allow if raw.y is None or name != target_name(raw.y)]
    return [_column(table, name, "--allow") for name in of_table]


def _time(table: pd.DataFrame, name: str, roles: dict[Any, str], allowed: list[Any]) -> pd.Series:
    """The column of times. It stays a feature if that is allowed, or if there is no other to learn from."""
    time = table[_column(table, name, "--time")]
    if time.name not in allowed and len(roles.keys() | {time.name}) < table.shape[1]:
        roles[time.name] = "time"
    else:
        roles.pop(time.name, None)
    return time


def target_name(y: Any) -> str:
    name = getattr(y, "name", None)
    return "target" if name is None else str(name)


def matching(columns: Collection[Hashable], name: Any) -> list[Hashable]:
    """The columns that a name stands for: itself, or else those that differ in case and outer spaces."""
    if name in columns:
        return [name]
    return [column for column in columns if str(column).strip().casefold() == str(name).strip().casefold()]


def _column(table: pd.DataFrame, name: Any, flag: str) -> Hashable:
    alike = matching(table.columns, name)
    if len(alike) != 1:
        raise AuditError(f"there is no column {name!r} for {flag}. {suggest(str(name), table.columns)}")
    return alike[0]


def _refuse_names(data: Data) -> None:
    for setting in ("groups", "time", "space", "drop", "categorical", "allow", "missing_code"):
        given = getattr(data, setting)
        if isinstance(given, str) or (setting not in ("groups", "time") and given):
            raise AuditError(f"its columns have no names, and {setting} is for a table whose columns do.")


def _with_index_as_columns(
    table: pd.DataFrame, data: Data
) -> tuple[pd.DataFrame, dict[Hashable, str], list[str]]:
    """An index is no feature, since it often numbers sorted rows. But it may hold the subject or the time."""
    is_plain = table.index.nlevels == 1 and table.index.name is None
    if is_plain and table.index.dtype.kind == "M":
        table = table.rename_axis("index")
    levels = [level for level in table.index.names if level is not None and level not in table.columns]
    as_features = [level for name in as_names(data.categorical) for level in matching(levels, name)]
    names = [data.target, data.groups, data.time, *as_names(data.drop)]
    named = [level for name in names if isinstance(name, str) for level in matching(levels, name)]
    roles: dict[Hashable, str] = {level: "index" for level in levels if level not in as_features}
    notes = [f"its index {level!r} is not used as a feature" for level in roles if level not in named]
    return table.reset_index(levels) if levels else table, roles, notes


def _target(table: pd.DataFrame, name: Any) -> Hashable:
    if name is None:
        raise AuditError(f"say which column to predict with --target. {suggest('', table.columns)}")
    if isinstance(name, list | tuple) or (isinstance(name, str) and not matching(table.columns, name)):
        # R's Surv(time, status) is two columns too.
        names = comma_separated(name.removeprefix("Surv(").rstrip(")") if isinstance(name, str) else name)
        columns = [column for each in names for column in matching(table.columns, each)]
        if len(columns) == len(names) > 1:
            raise several_targets(table[columns])
        name = names[0] if len(names) == 1 and not isinstance(name, str) else str(name)
    return _column(table, name, "--target")


def _groups(table: pd.DataFrame, name: str) -> tuple[Hashable, pd.Series]:
    if not matching(table.columns, name) and (by_parts := group_values(table, name)):
        return by_parts
    column = _column(table, name, "--groups")
    return column, table[column]


def _coordinates(table: pd.DataFrame, data: Data) -> pd.DataFrame:
    names = comma_separated(data.space or "")
    if len(set(names)) != 2 or len(names) != 2:
        raise AuditError(f"--space is {data.space!r}. Name the two columns of coordinates, as in east,north.")
    if data.groups is not None:
        raise AuditError("--space makes the groups, so it cannot be combined with --groups. Leave one out.")
    return table[[_column(table, name, "--space") for name in names]]


def _without_missing_targets(raw: Raw, data: Data) -> Raw:
    """Once the user has named a code for missing values, the rows without a target are left out."""
    if np.ndim(raw.y) != 1 or len(raw.y) != len(raw.X):
        return raw
    y = pd.Series(np.asarray(raw.y) if not isinstance(raw.y, pd.Series) else raw.y)
    y = with_empty_cells(y.to_frame(target_name(y)), as_names(data.missing_code))[0].iloc[:, 0]
    is_missing = y.isna().to_numpy()
    if y.dtype.kind == "O" and any(is_missing_word(code) for code in as_names(data.missing_code)):
        is_missing = is_missing | y.map(lambda label: is_missing_word(label) and label != "-").to_numpy(bool)
    if not is_missing.any():
        return raw
    if isinstance(data.cv, list | tuple):
        raise AuditError("its splits number rows whose target is missing. Remove those rows beforehand.")
    kept = np.flatnonzero(~is_missing)

    def of_kept(values: Any) -> Any:
        if values is None or len(values) != len(is_missing):
            return values
        return values.iloc[kept] if hasattr(values, "iloc") else np.asarray(values)[kept]

    y = y.iloc[kept]
    if y.dtype.kind == "f" and (y % 1 == 0).all():  # classes were whole numbers before cells were emptied
        y = y.astype(np.int64)
    return replace(
        raw,
        y=y,
        kept_rows=kept,
        notes=(
            *raw.notes,
            f"{is_missing.sum():,} of its {len(is_missing):,} rows have no target and are left out",
        ),
        **{
            name: of_kept(getattr(raw, name))
            for name in ("X", "groups", "group_column", "time", "space", "unused")
        },
    )
