"""Opens whatever was given as a table."""

import io
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, TypeAlias

import pandas as pd

from protocol_audit.delimited.text import Row, decode
from protocol_audit.errors import AuditError
from protocol_audit.tables.formats.text import read_text
from protocol_audit.tables.grid import Grid
from protocol_audit.tables.limits import MOST, check_size
from protocol_audit.tables.options import Session

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | IO[str] | IO[bytes]

_SUFFIXES = (".csv", ".tsv", ".txt", ".md", ".tex", ".xlsx", ".parquet")
_OTHER_FORMATS = {
    b"%PDF": "is a PDF. Copy the table out of it into a text file, or paste it into standard input (-)",
    b"\xd0\xcf\x11\xe0": "is an old or locked Excel workbook. Save it as .xlsx or CSV, without a password",
}


def expand(sources: Iterable[Any]) -> list[Source]:
    """Lists are unpacked. A folder stands for its tables, or for its scores if a run wrote it."""
    expanded: list[Source] = []
    for source in sources:
        if isinstance(source, list | tuple):
            expanded += expand(source)
        elif isinstance(source, str | os.PathLike) and not _is_pasted(source) and _path(source).is_dir():
            expanded += _tables_in(_path(source))
        elif isinstance(source, str | os.PathLike | pd.DataFrame) or hasattr(source, "read"):
            expanded.append(source)
        else:
            raise AuditError(
                f"A table cannot be given as {type(source).__name__}. "
                "Give a path, a DataFrame, an open file, or the table's text."
            )
    return expanded


def _path(source: str | os.PathLike[str]) -> Path:
    return Path(source).expanduser()


def _is_pasted(source: object) -> bool:
    return isinstance(source, str) and "\n" in source


def _tables_in(folder: Path) -> list[Path]:
    if (folder / "scores.csv").is_file() and (folder / "report.json").is_file():
        return [folder / "scores.csv"]
    files = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in _SUFFIXES and not path.name.lower().startswith((".", "~$", "readme"))
    ]
    if not files:
        raise AuditError(f"The folder {folder} holds no table ({', '.join(_SUFFIXES)}). Name the files.")
    return files


def read_source(source: Source, number: int, session: Session) -> list[Grid]:
    """One grid, or one for each sheet or LaTeX table. `number` tells unnamed sources apart."""
    name = f"table {number}" if session.several_files else "the table"
    if isinstance(source, pd.DataFrame):
        return [_from_frame(source, name)]
    if isinstance(source, str) and _is_pasted(source):
        return _from_content(source, name, session)
    if not isinstance(source, str | os.PathLike):
        name = "standard input" if getattr(source, "name", "") == "<stdin>" else name
        return _from_content(source.read(MOST["bytes"] + 1), name, session)
    name = os.fspath(source)
    try:
        check_size(name, _path(name).stat().st_size, "bytes")
        with _path(name).open("rb") as file:
            content = file.read(MOST["bytes"] + 1)
    except OSError as error:
        raise AuditError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
    return [replace(grid, file=name) for grid in _from_content(content, name, session)]


def _from_content(content: str | bytes, name: str, session: Session) -> list[Grid]:
    check_size(name, len(content), "bytes")
    if isinstance(content, str):
        return read_text("\n".join(content.lstrip("\ufeff").splitlines()), name, session)
    if content.startswith(b"PK\x03\x04"):
        from protocol_audit.tables.formats.excel import read_excel

        return read_excel(content, name)
    if content.startswith(b"PAR1") and b"\0" in content:
        return [_from_frame(_read_parquet(content, name), name)]
    if problem := _OTHER_FORMATS.get(content[:4]):
        raise AuditError(f"{name} {problem}.")
    text, notes = decode(content, name, session.options.encoding)
    session.notes += notes
    return read_text(text, name, session)


def _read_parquet(content: bytes, name: str) -> pd.DataFrame:
    from pyarrow import ArrowException, parquet

    try:
        shape = parquet.read_metadata(io.BytesIO(content))
        check_size(name, shape.num_rows * shape.num_columns, "cells")
        return pd.read_parquet(io.BytesIO(content))
    except (ArrowException, OSError) as error:
        raise AuditError(f"{name} is a damaged Parquet file ({error}). Save it again.") from None


def _from_frame(frame: pd.DataFrame, name: str) -> Grid:
    check_size(name, frame.size, "cells")
    if frame.empty:
        raise AuditError(f"There are no cells in {name}. Give a table with scores in it.")
    corner = [_text(title) for title in frame.index.names]
    header = [
        Row(0, [*corner, *map(_text, frame.columns.get_level_values(level))])
        for level in range(frame.columns.nlevels)
    ]
    columns = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    columns += [frame.iloc[:, position] for position in range(frame.shape[1])]
    # Going through numpy keeps a float32 at the digits that it has.
    texts = [[_text(value) for value in column.to_numpy()] for column in columns]
    body = [Row(line, list(cells)) for line, cells in enumerate(zip(*texts, strict=True), 1)]
    return Grid(name, header + body, unit="row", header_rows=len(header))


def _text(value: object) -> str:
    text = str(value).strip()
    return "" if value is None or text in ("nan", "<NA>") or text.startswith("Unnamed: ") else text
