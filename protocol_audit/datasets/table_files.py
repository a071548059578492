"""Readers for tables of rows: delimited text, Parquet, ARFF and OpenML."""

from pathlib import Path

import arff
import pandas as pd
from sklearn.datasets import fetch_openml

from protocol_audit.datasets.source import Raw
from protocol_audit.delimited import read_frame
from protocol_audit.errors import AuditError


def read_delimited(path: Path, encoding: str | None) -> list[Raw]:
    table, notes = read_frame(path, encoding=encoding)
    unnamed = tuple(note.removeprefix(f"{path}: ") for note in notes)  # shown after the data set's name
    return [Raw(path.stem, table.reset_index(drop=True), wants_preparation=True, notes=unnamed)]


def read_parquet(path: Path) -> list[Raw]:
    return [Raw(path.stem, pd.read_parquet(path), wants_preparation=True)]


def read_arff(path: Path, encoding: str | None) -> list[Raw]:
    content = arff.loads(path.read_text(encoding or "utf-8-sig"))
    table = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]])
    for name, kind in content["attributes"]:
        if kind != "STRING":
            table[name] = table[name].astype("category" if isinstance(kind, list) else float)
    return [Raw(path.stem, table, wants_preparation=True)]


def read_openml(identifier: str, target: str | None) -> Raw:
    if not identifier.isdecimal():
        raise AuditError(f"{identifier!r} is no OpenML id. Write the data set's number, as in openml:31.")
    try:
        bunch = fetch_openml(data_id=int(identifier), as_frame=True, n_retries=1)
    except (OSError, ValueError) as error:
        raise AuditError(
            f"it could not be fetched ({error}). Check the id and the connection, or download its "
            "ARFF file and pass that."
        ) from error
    name = bunch.details["name"]
    if target is not None or len(bunch.target_names) != 1:
        return Raw(name, bunch.frame, wants_preparation=True)
    notes = (f"the target is OpenML's default, {bunch.target_names[0]!r}",)
    return Raw(name, bunch.data, bunch.target, wants_preparation=True, notes=notes)
