"""Opens whatever was given as a table, tells its format by its content, and picks among its tables."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, TypeAlias

import pandas as pd

from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.io.files import as_pandas, open_content, read_bytes
from protocol_audit.io.text import Grid, Row, declared_separator, excerpt, find_separator, split_rows
from protocol_audit.metrics import is_metric
from protocol_audit.tables import cells, exports, latex, markup, pasted
from protocol_audit.tables.options import MOST, ReadingLog, check_size
from protocol_audit.tables.table import Origin, Table, find_tables
from protocol_audit.tables.titles import fold

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | IO[str] | IO[bytes]

_SUFFIXES = (".csv", ".tsv", ".txt", ".md", ".tex", ".html", ".xlsx", ".parquet")
_MOST_OFFERED = 6
"""A refusal prints a command for this many of a file's tables."""

_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\u00ad"))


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


def read_source(source: Source, number: int, log: ReadingLog) -> list[Table]:
    """The table of one source, or those that --table picks. `number` tells unnamed sources apart."""
    name = f"table {number}" if log.several_files else "the table"
    if isinstance(source, pd.DataFrame):
        return _chosen(_from_frame(source, name), name, log)
    file = ""
    content: str | bytes
    if isinstance(source, str) and _is_pasted(source):
        content = source
    elif isinstance(source, str | os.PathLike):
        name = file = os.fspath(source)
        content = read_bytes(name, MOST["bytes"] + 1)
    else:
        name = "standard input" if getattr(source, "name", "") == "<stdin>" else name
        content = source.read(MOST["bytes"] + 1)
    tables = _chosen(_from_content(content, name, log), name, log)
    return [replace(table, grid=replace(table.grid, file=file)) for table in tables]


def _tables(grids: Iterable[Grid], origin: Origin) -> list[Table]:
    return [table for grid in grids for table in find_tables(grid, origin)]


def _from_content(content: str | bytes, name: str, log: ReadingLog) -> list[Table]:
    check_size(name, len(content), "bytes")
    if isinstance(content, str):
        return _from_text("\n".join(content.lstrip("\ufeff").splitlines()), name, log)
    opened, notes = open_content(
        content,
        name,
        encoding=log.options.encoding,
        percent=True,
        check_cells=lambda count: check_size(name, count, "cells"),
    )
    log.notes += notes
    if isinstance(opened, str):
        log.used.add("encoding")
        return _from_text(opened, name, log)
    return _tables(opened, "data file") if isinstance(opened, list) else _from_frame(opened, name)


def _from_frame(frame: pd.DataFrame, name: str) -> list[Table]:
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
    return _tables([Grid(name, header + body, unit="row", header_rows=len(header))], "frame")


def _text(value: object) -> str:
    text = str(value).strip()
    return "" if value is None or text in ("nan", "<NA>") or text.startswith("Unnamed: ") else text


def _from_text(text: str, name: str, log: ReadingLog) -> list[Table]:
    text = _COLOURS.sub("", text if text.isascii() else text.translate(_INVISIBLE))
    if grids := exports.read_weka(text, name, log):
        return _tables(grids, "data file")
    if tables := _tables(markup.read_page(text, name), "page"):
        return tables
    if latex.is_latex(text):
        check_size(name, text.count("&"), "cells")
        return _tables(exports.with_scheme_names(latex.read_latex(text, name)), "print")
    if markup.is_drawn(text):
        return _tables([markup.read_drawn(text, name)], "print")
    declared, text = declared_separator(text)
    separator = declared or _separator(text)
    if separator is None:
        return _tables([Grid(name, pasted.read_pasted(text, name, log.options.header))], "print")
    check_size(name, text.count(separator), "cells")
    rows = list(split_rows(text, separator, name))
    if '"' in text:
        _refuse_open_quotes(rows, separator, name)
    # The rows of a tracker's export may hold no plain number.
    header_rows = 1 if exports.holds_dictionaries(rows[0].cells) else None
    return _tables([Grid(name, rows, separator=separator, header_rows=header_rows)], "data file")


def _separator(text: str) -> str | None:
    """None where spaces separate the scores. Those may stand beside tabs, or have decimal commas."""
    lines = [line for line in text[:200_000].split("\n") if re.search(r"\d[^a-zA-Z]*$", line)][:400]
    separator = find_separator(text) or find_separator("\n".join(lines))
    pieces = [line.split("\t") if separator == "\t" else [line] for line in lines]
    crowded = [
        any(pasted.count_scores(piece) > 1 and not cells.holds_scores(piece) for piece in own)
        for own in pieces
    ]
    return None if 2 * sum(crowded) > len(lines) else separator


def _refuse_open_quotes(rows: list[Row], separator: str, name: str) -> None:
    for row in rows:
        for cell in row.cells:
            if "\n" in cell and separator in cell and cells.looks_numeric(cell.rsplit(separator)[-1].strip()):
                raise AuditError(f"{name}, line {row.line}: a quote is not closed on its line. Close it.")


def _chosen(tables: list[Table], source: str, log: ReadingLog) -> list[Table]:
    if not tables:
        raise AuditError(
            f"{source} holds no table of scores. One needs a header, and rows with a name and some numbers."
        )
    wanted = log.options.table
    # Among several files, --table is meant for those that hold several tables.
    if len(tables) == 1 and (log.several_files or not wanted):
        return tables
    log.used.add("table")
    names = [{str(number), fold(table.name), "all"} for number, table in enumerate(tables, 1)]
    unknown = [name for name in wanted if not any(fold(name) in own for own in names)]
    if unknown or not wanted:
        raise _which_table(tables, unknown, source)
    if len(tables) == 1:
        return tables
    chosen = [
        replace(table, grid=replace(table.grid, name=f"{source}, table {number}"))
        for number, (table, own) in enumerate(zip(tables, names, strict=True), 1)
        if own & {*map(fold, wanted)}
    ]
    log.notes.append(f"{source}: read {len(chosen)} of its {len(tables)} tables.")
    return chosen


def _which_table(tables: list[Table], unknown: Sequence[str], source: str) -> NeedsFlags:
    replaced = ("--table",) if unknown else ()
    if len(tables) == 1:
        return NeedsFlags(f"{source} has no table {unknown[0]!r}: it holds just one.", Fix("", (), replaced))
    listing = "".join(f"\n  {number}: {_describe(table)}" for number, table in enumerate(tables[:30], 1))
    numbers = range(1, min(len(tables), _MOST_OFFERED) + 1)
    fixes = [Fix(f"you mean table {number}", ("--table", str(number)), replaced) for number in numbers]
    if all(map(_has_metrics_along_one_side, tables)):
        fixes.insert(0, Fix("each table holds one data set or one method", ("--table", "all"), replaced))
    problem = f"has no table {unknown[0]!r}. It holds" if unknown else "holds"
    return NeedsFlags(
        f"{source} {problem} {len(tables)} tables. Choose with --table, once for each, or join them with "
        f"--table all:{listing}",
        *fixes,
    )


def _has_metrics_along_one_side(table: Table) -> bool:
    """Such a table mostly holds one method or one data set, and so needs the others."""
    titles = table.header[-1].cells[1:] if table.header else []
    return any(map(is_metric, [*titles, *(row.cells[0] for row in table.body[:20])]))


def _describe(table: Table) -> str:
    first = (table.header or table.body)[0]
    where = [excerpt([table.name])] if table.name else []
    return f"{excerpt(first.cells)} ({', '.join([*where, f'{len(table.body)} rows'])})"
