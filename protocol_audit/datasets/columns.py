"""Takes the target, the groups and unwanted columns out of a table."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from protocol_audit.datasets.source import Data, Raw
from protocol_audit.errors import AuditError, suggest


def assign_columns(raw: Raw, data: Data) -> Raw:
    """The same rows, with only features left in `X`."""
    named_groups = isinstance(data.groups, str)
    groups = raw.groups if data.groups is None else data.groups
    if not isinstance(raw.X, pd.DataFrame):
        if named_groups or data.drop or data.categorical:
            raise AuditError("its columns have no names, so groups, drop and categorical cannot name any.")
        return replace(raw, groups=groups)
    table, y = raw.X, raw.y
    if table.columns.has_duplicates:
        raise AuditError(
            f"two columns are called {table.columns[table.columns.duplicated()][0]!r}. Rename one."
        )
    set_aside = [_column(table, name, "--drop") for name in _names(data.drop)]
    if y is None:
        if data.target is None:
            raise AuditError(f"say which column to predict with --target. {suggest('', table.columns)}")
        set_aside.append(_column(table, data.target, "--target"))
        y = table[set_aside[-1]]
    if named_groups:
        set_aside.append(_column(table, data.groups, "--groups"))
        groups = table[set_aside[-1]]
    codes = {_column(table, name, "--categorical"): "category" for name in _names(data.categorical)}
    features = table.astype(codes).drop(columns=set_aside)
    return replace(raw, X=features, y=y, groups=groups)


def _names(given: str | Sequence[str]) -> Sequence[str]:
    return [given] if isinstance(given, str) else given


def _column(table: pd.DataFrame, name: Any, flag: str) -> Hashable:
    if name in table.columns:
        return name  # type: ignore[no-any-return]
    alike = [column for column in table if str(column).strip().casefold() == str(name).strip().casefold()]
    if len(alike) != 1:
        raise AuditError(f"there is no column {name!r} for {flag}. {suggest(str(name), table.columns)}")
    return alike[0]  # type: ignore[no-any-return]
