"""Readers for tables of rows: delimited text, Excel, Parquet and OpenML."""

from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse
from sklearn.datasets import fetch_openml

from protocol_audit.datasets.source import Raw
from protocol_audit.errors import AuditError
from protocol_audit.io import read_frame


def read_delimited(path: Path, encoding: str | None) -> list[Raw]:
    table, notes = read_frame(path, encoding=encoding)
    unnamed = tuple(note.removeprefix(f"{path}: ") for note in notes)  # shown after the data set's name
    return [Raw(path.stem, table.reset_index(drop=True), wants_preparation=True, notes=unnamed)]


def read_parquet(path: Path) -> list[Raw]:
    return [Raw(path.stem, pd.read_parquet(path), wants_preparation=True)]


def read_openml(identifier: str, target: str | None) -> Raw:
    if not identifier.isdecimal():
        raise AuditError(f"{identifier!r} is no OpenML id. Write the data set's number, as in openml:31.")
    bunch = _fetched(int(identifier))
    name = bunch.details["name"]
    if target is None and len(bunch.target_names) == 1:
        notes = (f"the target is OpenML's default, {bunch.target_names[0]!r}",)
        return Raw(name, bunch.data, bunch.target, wants_preparation=True, notes=notes)
    if not sparse.issparse(bunch.data):
        return Raw(name, bunch.frame, wants_preparation=True)
    if target is None:
        raise AuditError("it has no single default target. Say which column to predict with --target.")
    bunch = _fetched(int(identifier), target_column=target)
    return Raw(name, bunch.data, bunch.target, wants_preparation=True)


def _fetched(number: int, **options: Any) -> Any:
    try:
        # A frame, unless the data set is sparse.
        return fetch_openml(data_id=number, as_frame="auto", n_retries=1, **options)
    except (OSError, ValueError, KeyError) as error:
        raise AuditError(
            f"it could not be fetched ({error}). Check the id and the connection, or download its "
            "ARFF file and pass that."
        ) from error
