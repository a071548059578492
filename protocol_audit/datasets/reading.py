"""Finds the reader for whatever was passed as data."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from zipfile import BadZipFile

import arff
import pandas as pd
from scipy.io.matlab import MatReadError
from sklearn.utils import Bunch

from protocol_audit.datasets import arff_files, array_files, table_files
from protocol_audit.datasets.source import Data, Raw
from protocol_audit.datasets.suite import SUITE, read_builtin
from protocol_audit.errors import AuditError, suggest
from protocol_audit.io import as_pandas

_TEXT_READERS = {
    ".csv": table_files.read_delimited,
    ".tsv": table_files.read_delimited,
    ".xlsx": table_files.read_delimited,
    ".arff": arff_files.read_arff,
}
_BINARY_READERS = {
    ".parquet": table_files.read_parquet,
    ".npz": array_files.read_npz,
    ".mat": array_files.read_mat,
}
_SUFFIXES = (*_TEXT_READERS, *_BINARY_READERS)
_IN_FOLDERS = [suffix for suffix in _SUFFIXES if suffix != ".xlsx"]  # a workbook there is often a codebook
_ABOUT = ("README", "LICEN")
_FORMATS = ", ".join(_SUFFIXES)
_DAMAGED = (
    ValueError,
    LookupError,
    EOFError,
    TypeError,
    NotImplementedError,
    BadZipFile,
    MatReadError,
    arff.ArffException,
)


def read_source(data: Data, seed: int) -> list[Raw]:
    """Every data set in one source."""
    source = as_pandas(data.source)
    if isinstance(source, Bunch):  # as scikit-learn's loaders return
        source = source.data, source.target
    if isinstance(source, pd.DataFrame):
        return [Raw("data", source, wants_preparation=True)]
    if isinstance(source, tuple) and len(source) == 2:
        X, y = map(as_pandas, source)
        is_table = isinstance(X, pd.DataFrame)
        return [Raw("data", X, y, wants_preparation=is_table, keeps_labels=not is_table)]
    if not isinstance(source, str | PathLike):
        raise AuditError(
            f"Cannot use a {type(source).__name__} as data. Pass a path, a built-in set's name, "
            "a DataFrame with target=..., or the pair (X, y)."
        )
    if isinstance(source, str) and source.lower().startswith("openml:"):
        try:
            return [table_files.read_openml(source.partition(":")[2], data.target)]
        except AuditError as error:
            raise AuditError(f"{source}: {error}") from error
    if isinstance(source, str) and source.lower() in SUITE:
        if Path(source).exists():
            raise AuditError(
                f"{source!r} is both a built-in set and a path here. Write ./{source} for the path, "
                "or run from another folder for the built-in set."
            )
        return [read_builtin(source.lower(), seed)]
    return _read_path(Path(source).expanduser(), data.encoding)


def _read_path(path: Path, encoding: str | None) -> list[Raw]:
    if path.is_dir():
        return _read_folder(path, encoding)
    if path.exists():
        return _read_file(path, encoding)
    is_bare_name = not path.suffix and len(path.parts) <= 1
    hint = f" Nor is it a built-in set. {suggest(path.name, SUITE)}" if is_bare_name else ""
    raise AuditError(f"There is no file or folder {str(path)!r}: check the path given as data.{hint}")


def paths_in(data: object) -> list[object]:
    """The sources in whatever was passed as data, among them every path."""
    if isinstance(data, Data):
        return [data.source]
    if isinstance(data, Mapping):
        data = list(data.values())
    if isinstance(data, list | tuple):
        return [source.source if isinstance(source, Data) else source for source in data]
    return [data]


def _read_folder(folder: Path, encoding: str | None) -> list[Raw]:
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    readable = [path for path in entries if path.suffix.lower() in _IN_FOLDERS]
    if not readable:
        raise AuditError(
            f"The folder {folder} holds no data file. Put {', '.join(_IN_FOLDERS)} files directly in it."
        )
    found = [raw for path in readable for raw in _read_file(path, encoding)]
    if others := [
        path.name for path in entries if path not in readable and not path.stem.upper().startswith(_ABOUT)
    ]:
        note = f"these entries of its folder are no data files and were not read: {', '.join(others)}"
        found[0] = replace(found[0], notes=(*found[0].notes, note))
    return found


def _read_file(path: Path, encoding: str | None) -> list[Raw]:
    suffix = path.suffix.lower()
    if suffix not in _SUFFIXES:
        raise AuditError(f"Cannot tell the format of {path} from its name. Save it as one of {_FORMATS}.")
    try:
        return (
            _TEXT_READERS[suffix](path, encoding)
            if suffix in _TEXT_READERS
            else _BINARY_READERS[suffix](path)
        )
    except AuditError as error:
        raise AuditError(str(error) if path.name in str(error) else f"{path}: {error}") from error
    except UnicodeError as error:
        raise AuditError(f"Cannot read {path}: {error}. Name its encoding with --encoding.") from error
    except _DAMAGED as error:
        raise AuditError(
            f"Cannot read {path} as a {path.suffix} file: {str(error).rstrip('.')}. Save it again, "
            "with plain numbers and text only (and, from MATLAB, with -v7)."
        ) from error
