"""Opens whatever was given as a table."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, TypeAlias

import pandas as pd

from protocol_audit.errors import AuditError
from protocol_audit.io.files import as_pandas, open_content, read_bytes
from protocol_audit.io.grid import Grid
from protocol_audit.io.text import Row
from protocol_audit.tables.formats.text import read_text
from protocol_audit.tables.limits import MOST, check_size
from protocol_audit.tables.options import Session

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | IO[str] | IO[bytes]

_SUFFIXES = (".csv", ".tsv", ".txt", ".md", ".tex", ".html", ".xlsx", ".parquet")


def expand(sources: Iterable[Any]) -> list[Source]:
    """Lists are unpacked. A folder stands for its tables, or for its scores if a run wrote it."""
    expanded: list[Source] = []
    for source in map(as_pandas, sources):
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
    content = read_bytes(name, MOST["bytes"] + 1)
    return [replace(grid, file=name) for grid in _from_content(content, name, session)]


def _from_content(content: str | bytes, name: str, session: Session) -> list[Grid]:
    check_size(name, len(content), "bytes")
    if isinstance(content, str):
        return read_text("\n".join(content.lstrip("\ufeff").splitlines()), name, session)
    opened, notes = open_content(
        content,
        name,
        encoding=session.options.encoding,
        percent=True,
        check_cells=lambda count: check_size(name, count, "cells"),
    )
    session.notes += notes
    if isinstance(opened, str):
        session.used.add("encoding")
        return read_text(opened, name, session)
    return opened if isinstance(opened, list) else [_from_frame(opened, name)]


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
