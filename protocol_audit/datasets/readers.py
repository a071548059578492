"""The readers: from a path, a name or an object in memory to the rows that it holds."""

import gzip
import io
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import arff
import pandas as pd
from scipy import sparse
from scipy.io.matlab import MatReadError
from sklearn.datasets import fetch_openml
from sklearn.utils import Bunch

from protocol_audit.datasets.columns import matching
from protocol_audit.datasets.formats import is_arff, read_arff, read_mat, read_npz
from protocol_audit.datasets.source import Data, Raw, comma_separated
from protocol_audit.datasets.suite import SUITE, read_builtin
from protocol_audit.datasets.targets import several_targets
from protocol_audit.errors import AuditError, Fix, NeedsFlags, suggest
from protocol_audit.io import as_pandas, numerals
from protocol_audit.io.files import Content, open_content, read_bytes
from protocol_audit.io.frame import NoHeader, frame_of

# In a folder only the name tells data from its description: a workbook there is often a codebook.
_IN_FOLDERS = (".csv", ".tsv", ".data", ".arff", ".parquet", ".npz", ".mat")
_ABOUT = ("README", "LICEN")
_DAMAGED = (
    ValueError,
    LookupError,
    EOFError,
    TypeError,
    NotImplementedError,
    OSError,
    BadZipFile,
    MatReadError,
    arff.ArffException,
)
_MOST_IGNORED_BY_OPENML = 5


def read_source(data: Data, seed: int) -> list[Raw]:
    """Every data set in one source."""
    source = as_pandas(data.source)
    if isinstance(source, pd.DataFrame):
        return [_table("data", source, "data", data)]
    is_name = isinstance(source, str) and (source.lower() in SUITE or source.lower().startswith("openml:"))
    if isinstance(source, str | PathLike) and not is_name:
        return _read_path(Path(source).expanduser(), data)
    _refuse_layout(data)
    if isinstance(source, Bunch):  # as scikit-learn's loaders return
        source = source.data, source.target
    if isinstance(source, tuple) and len(source) == 2:
        X, y = map(as_pandas, source)
        is_table = isinstance(X, pd.DataFrame)
        return [Raw("data", X, y, wants_preparation=is_table)]
    if not isinstance(source, str):
        raise AuditError(
            f"Cannot use a {type(source).__name__} as data. Pass a path, a built-in set's name, "
            "a DataFrame with target=..., or the pair (X, y)."
        )
    if source.lower() not in SUITE:
        try:
            return [_read_openml(source.partition(":")[2], data)]
        except AuditError as error:
            raise AuditError(f"{source}: {error}") from error
    if Path(source).exists():
        raise AuditError(
            f"{source!r} is both a built-in set and a path here. Write ./{source} for the path, "
            "or run from another folder for the built-in set."
        )
    return [read_builtin(source.lower(), seed)]


def paths_in(data: object) -> list[object]:
    """The sources in whatever was passed as data, among them every path."""
    if isinstance(data, Data):
        return [data.source]
    if isinstance(data, Mapping):
        data = list(data.values())
    if isinstance(data, list | tuple):
        return [source.source if isinstance(source, Data) else source for source in data]
    return [data]


def _refuse_layout(data: Data) -> None:
    for flag, is_given in {"--header": data.header, "--transpose": data.transpose}.items():
        if is_given:
            raise NeedsFlags(f"{flag} is for delimited text and workbooks.", Fix("", without=(flag,)))


# Files


def _read_path(path: Path, data: Data) -> list[Raw]:
    if path.is_dir():
        return _read_folder(path, data)
    if path.exists():
        return _read_file(path, data)
    is_bare_name = not path.suffix and len(path.parts) <= 1
    hint = f" Nor is it a built-in set. {suggest(path.name, SUITE)}" if is_bare_name else ""
    raise AuditError(f"There is no file or folder {str(path)!r}: check the path given as data.{hint}")


def _read_folder(folder: Path, data: Data) -> list[Raw]:
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    readable = [path for path in entries if path.suffix.lower() in _IN_FOLDERS]
    if not readable:
        raise AuditError(
            f"The folder {folder} holds no data file. Put {', '.join(_IN_FOLDERS)} files directly in it."
        )
    found = [raw for path in readable for raw in _read_file(path, data)]
    if others := [
        path.name for path in entries if path not in readable and not path.stem.upper().startswith(_ABOUT)
    ]:
        note = f"these entries of its folder are no data files and were not read: {', '.join(others)}"
        found[0] = replace(found[0], notes=(*found[0].notes, note))
    return found


def _read_file(path: Path, data: Data) -> list[Raw]:
    try:
        return _read_content(read_bytes(path), path, data)
    except AuditError as error:
        if isinstance(error, NeedsFlags) or path.name in str(error):
            raise
        raise AuditError(f"{path}: {error}") from error
    except _DAMAGED as error:
        raise AuditError(
            f"Cannot read {path}: {str(error).rstrip('.')}. Save it again, with plain numbers and text only"
            " (and, from MATLAB, with -v7)."
        ) from error


def _read_content(stored: bytes, path: Path, data: Data) -> list[Raw]:
    """The bytes decide the format, whatever the file is called."""
    name = Path(path.name.removesuffix(".gz")).stem
    if stored.startswith(b"\x1f\x8b"):
        stored = gzip.decompress(stored)
    if stored.startswith(b"MATLAB "):
        _refuse_layout(data)
        return read_mat(io.BytesIO(stored))
    if stored.startswith(b"PK\x03\x04") and ZipFile(io.BytesIO(stored)).namelist()[0].endswith(".npy"):
        _refuse_layout(data)
        return [read_npz(io.BytesIO(stored), name)]
    content, notes = open_content(stored, str(path), encoding=data.encoding)
    if isinstance(content, str) and is_arff(content):
        _refuse_layout(data)
        raw = Raw(name, read_arff(content), wants_preparation=True)
    else:
        raw = _table(name, content, str(path), data)
    # A note is shown after the data set's name.
    notes = [note.removeprefix(f"{path}: ") for note in (*notes, *raw.notes)]
    return [replace(raw, notes=tuple(notes))]


def _table(name: str, content: Content, place: str, data: Data) -> Raw:
    header = comma_separated(data.header) if data.header else None
    is_typed = isinstance(content, pd.DataFrame) and not data.transpose
    if is_typed:
        _refuse_layout(data)
    target = data.target if isinstance(data.target, str) else None
    try:
        table, notes = frame_of(content, place, header=header, transpose=bool(data.transpose), row_names=True)
    except AuditError as error:
        if isinstance(content, str) and not data.transpose and _starts_a_line(target, content):
            raise _in_rows(place, target) from error
        if isinstance(error, NoHeader):
            raise _needs_header(error, target) from error
        raise
    if target is not None and not data.transpose:
        _refuse_misplaced_target(table, target, place, has_titles=is_typed or bool(header))
    table = table if is_typed else table.reset_index(drop=True)
    return Raw(name, table, wants_preparation=True, notes=tuple(notes))


def _refuse_misplaced_target(table: pd.DataFrame, target: str, place: str, has_titles: bool) -> None:
    """A target that is no column may be a row, or the file may lack its header."""
    if matching([*table.columns, *table.index.names], target) or table.shape[1] < 2:
        return
    first_cells = pd.Series([*table.index, *table.iloc[:, 0]]).astype(str)
    if (first_cells == target).sum() == 1:
        raise _in_rows(place, target)
    if not has_titles and _titles_are_cells(table):
        problem = f"{place} has no column {target!r}, and its first line looks like data, not like a header."
        raise _needs_header(NoHeader(problem, table.shape[1]), target)


def _titles_are_cells(table: pd.DataFrame) -> bool:
    """Whether a title recurs in its own column, or most titles are numbers."""
    recurs = any((column.head(1000) == title).any() for title, column in table.items())
    return recurs or 2 * sum(numerals.is_number(title) for title in table.columns) > table.shape[1]


def _starts_a_line(word: str | None, text: str) -> bool:
    """Whether just one line starts with this cell, and no header holds it."""
    cell = rf'"?{re.escape(word or "")}"?(?=[\t,;| \n])'
    in_header = re.search(rf"(?:^|[\t,;| ]){cell}", text.partition("\n")[0] + "\n")
    return bool(word) and not in_header and len(re.findall(rf"\n{cell}", text)) == 1


def _in_rows(place: str, target: str | None) -> NeedsFlags:
    return NeedsFlags(
        f"{place} has no column {target!r}, but a row of that name.",
        Fix("each of its columns is a sample", ("--transpose",)),
    )


def _needs_header(error: NoHeader, target: str | None) -> NeedsFlags:
    features, target = [f"x{number}" for number in range(1, error.n_columns)], target or "y"

    def fix(where: str, names: list[str]) -> Fix:
        return Fix(f"the target is the {where} column", ("--header", ",".join(names), "--target", target))

    return NeedsFlags(
        f"{error.problem} Name its columns with --header.",
        fix("last", [*features, target]),
        fix("first", [target, *features]),
    )


# OpenML


def _read_openml(identifier: str, data: Data) -> Raw:
    if not identifier.isdecimal():
        raise AuditError(f"{identifier!r} is no OpenML id. Write the data set's number, as in openml:31.")
    bunch = _fetched(int(identifier))
    name, defaults = bunch.details["name"], list(bunch.target_names)
    if data.target is None and len(defaults) != 1:
        kind = f" By default {several_targets(pd.DataFrame(bunch.target))}" if defaults else ""
        raise AuditError(f"it has no single default target. Say which column to predict with --target.{kind}")
    notes = (f"the target is OpenML's default, {defaults[0]!r}",) if data.target is None else ()
    if sparse.issparse(bunch.data):
        if data.target is not None:
            bunch = _fetched(int(identifier), target_column=data.target)
        return Raw(name, bunch.data, bunch.target, wants_preparation=True, notes=notes)
    ignored = _ignored_by_openml(int(identifier), bunch.details, data)
    return Raw(
        name,
        bunch.frame.assign(**ignored),
        wants_preparation=True,
        notes=notes,
        roles=dict.fromkeys(ignored, "ignored by OpenML"),
        default_target=defaults[0] if defaults else None,
    )


def _ignored_by_openml(number: int, details: Mapping[str, Any], data: Data) -> dict[str, pd.Series]:
    """The identifiers and other columns that scikit-learn leaves out. It hands one over only as a target."""
    names: list[str] = []
    for key in ("row_id_attribute", "ignore_attribute"):
        names += [name.strip("\"'") for name in comma_separated(details.get(key) or [])]
    named = [name for name in (data.target, data.groups, data.time, data.space) if isinstance(name, str)]
    named += [*data.allow, *data.drop, *data.categorical]
    wanted = [name for name in names if any(name.casefold() in given.casefold() for given in named)]
    columns = {name: _fetched(number, target_column=name).target for name in wanted}
    for name in names[:_MOST_IGNORED_BY_OPENML]:
        if name not in columns:
            with suppress(AuditError):  # a target may have no empty cell, and nobody asked for this one
                columns[name] = _fetched(number, target_column=name).target
    return columns


def _fetched(number: int, **options: Any) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "target_column=.* has flag")
            # A frame, unless the data set is sparse.
            return fetch_openml(data_id=number, as_frame="auto", n_retries=1, **options)
    except (OSError, ValueError, KeyError) as error:
        raise AuditError(
            f"it could not be fetched ({error}). Check the id and the connection, or download its "
            "ARFF file and pass that."
        ) from error
