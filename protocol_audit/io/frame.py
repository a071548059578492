"""A rectangular file as a DataFrame, with its numbers converted."""

import io
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import dropwhile, zip_longest
from statistics import mode

import numpy as np
import pandas as pd

from protocol_audit.errors import AuditError
from protocol_audit.io import numerals
from protocol_audit.io.files import Content, largest_sheet, open_content, read_bytes
from protocol_audit.io.text import Row, as_text, excerpt, sample_rows, split_rows, with_separator

_TRUTH = {"True": True, "TRUE": True, "true": True, "False": False, "FALSE": False, "false": False}
_MOST_CELLS_SAMPLED = 100_000

_UNIT = re.compile(r"(?:^|(?<=^[-+−]))[$€£¥]\s*|\s*[%$€£¥]$")
_INFINITE = {"inf", "+inf", "-inf", "infinity", "-infinity"}


class NoHeader(AuditError):
    """The first row of a file is data like the others."""

    def __init__(self, problem: str, n_columns: int) -> None:
        super().__init__(f"{problem} Add a first line that names the columns.")
        self.problem, self.n_columns = problem, n_columns


def read_frame(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    may_mix: Callable[[str], bool] = lambda column: False,
) -> tuple[pd.DataFrame, list[str]]:
    """Read delimited text or a workbook with a header, and say in notes what was set aside.

    A Parquet file has its own types, and is returned as pandas reads it.

    The frame's index holds each row's line in the file. Numeric columns are numeric, with NaN
    for ``NA``, ``?`` and the like; in other columns only an empty cell is missing. A stray word
    among numbers is an error, unless `may_mix` accepts the column's name: then it stays text.
    """
    name = os.fspath(path)
    content, notes = open_content(read_bytes(path), name, encoding=encoding)
    frame, further_notes = frame_of(content, name, may_mix=may_mix)
    return frame, notes + further_notes


def frame_of(
    content: Content,
    name: str,
    *,
    header: Sequence[str] | None = None,
    transpose: bool = False,
    row_names: bool = False,
    may_mix: Callable[[str], bool] = lambda column: False,
) -> tuple[pd.DataFrame, list[str]]:
    """As `read_frame`, for a file that is already open.

    `header` names the columns where the file does not. With `transpose`, the file's rows become the columns.
    With `row_names`, a first column without a title is kept, under the name that pandas gives it.
    """
    notes: list[str] = []
    if isinstance(content, pd.DataFrame):
        if not transpose:
            return content, notes
        has_names = not isinstance(content.index, pd.RangeIndex) or not _is_text(content.iloc[:, 0])
        content = content.to_csv(sep="\t", index=has_names)
    if isinstance(content, list):
        content, notes = largest_sheet(content, name)
    # Labels that look alike must be one category.
    text = unicodedata.normalize("NFC", content).replace("\u00a0", " ")
    text, separator = with_separator(text, len(header) if header and not transpose else None)
    if transpose:
        text, separator = _transposed(text, separator, name, notes, has_names=not header), "\t"
        name = f"{name}, transposed"

    sample = sample_rows(text, separator, name)
    if header:
        body = list(dropwhile(lambda row: len(row.cells) == 1, sample))
        above = sample[: len(sample) - len(body)]
    else:
        position = _header_position(sample) if sample else 0
        above, body = sample[:position], sample[position + 1 :]
    if not body:
        raise AuditError(f"{name} has no rows below its header. Check that it was saved completely.")
    notes += [f"{name}: set aside line {row.line}, above the header: {excerpt(row.cells)}." for row in above]
    header = _given_names(header, body, name) if header else _column_names(sample[len(above)], body, name)

    frame, shown = _read_body(text, separator, body, len(header), name)
    frame = _data_rows(frame, header, name, notes)
    notes += _check_row_lengths(frame, len(header), text, separator, name)
    frame = _name_columns(frame, header, name, notes, row_names)
    notes += _convert_numbers(frame, name, separator, shown, may_mix)
    for title in frame.columns:
        if _is_text(frame[title]) and frame[title].isin(_TRUTH).all():
            frame[title] = frame[title].map(_TRUTH).astype(bool)
    return frame, notes


def _transposed(text: str, separator: str, name: str, notes: list[str], has_names: bool) -> str:
    """The table turned over, as tab-separated text. With `has_names`, its first column becomes the header."""
    rows = [row for row in split_rows(text, separator, name) if any(row.cells)]
    table = [row.cells for row in dropwhile(lambda row: len(row.cells) == 1, rows)]
    if len(table) > 1 and len(table[0]) == len(table[1]) - 1:  # R gives the corner no cell
        table[0] = ["", *table[0]]
    turned = [list(column) for column in zip_longest(*table, fillvalue="")]
    if not has_names or not turned:
        return as_text(turned)
    # An array has several probes for one gene.
    seen: Counter[str] = Counter()
    for position, title in enumerate(turned[0]):
        seen[title] += 1
        if title and seen[title] > 1:
            turned[0][position] = f"{title} ({seen[title]})"

    def has_numbers(cells: list[str]) -> bool:
        return any(map(numerals.is_number, cells[1:]))

    while len(turned) > 2 and not has_numbers(turned[1]) and has_numbers(turned[-1]):
        notes.append(f"{name}: set aside the column {turned.pop(1)[0]!r}, which describes the rows.")
    return as_text(turned)


def _given_names(header: Sequence[str], body: list[Row], name: str) -> list[str]:
    width = mode(len(row.cells) for row in body)
    if width < len(header) or all(any(row.cells[len(header) :]) for row in body):
        raise AuditError(f"{name} has {width} columns, and --header names {len(header)}. Name each of them.")
    return list(header)


def _header_position(rows: list[Row]) -> int:
    """The first row as full as the usual one, or the row above it if that is a header with gaps."""
    # The first cell counts as filled: a column of row names often has no title.
    filled = [1 + sum(map(bool, row.cells[1:])) for row in rows]
    usual = mode(reversed(filled))
    first = next(index for index, count in enumerate(filled) if count >= usual)
    has_number = [any(map(numerals.is_number, row.cells)) for row in rows[: first + 1]]
    if first and has_number[first] and not has_number[first - 1] and 2 * filled[first - 1] > usual:
        return first - 1
    return first


def _column_names(header: Row, body: list[Row], name: str) -> list[str]:
    names = [" ".join(cell.split()) for cell in header.cells]
    if all(len(row.cells) == len(names) + 1 for row in body) and all(row.cells[-1] for row in body):
        row_names = {row.cells[0] for row in body}
        if len(row_names) == len(body):  # R's write.table gives row names no cell in the header.
            return ["", *names]
    numbers = [cell for cell in names if numerals.is_number(cell)]
    counting = [[str(start + index) for index in range(len(numbers))] for start in (0, 1)]
    values = {cell for row in body for cell in row.cells}
    if numbers not in counting and all(cell in numbers or cell in values for cell in names if cell):
        problem = f"{name}, line {header.line}: {excerpt(names)} looks like data, not like a header."
        raise NoHeader(problem, len(names))
    return names


def _read_body(
    text: str, separator: str, sample: list[Row], n_columns: int, name: str
) -> tuple[pd.DataFrame, set[str]]:
    """The rows from the sample's first on, and the decimal marks that the sample proves.

    pandas converts the clean numeric columns, which is what makes large files fast.
    """
    width = max(n_columns, *(len(row.cells) for row in sample))
    numeric, shown = _numeric_columns(sample, width)
    first_line = sample[0].line
    body = text.split("\n", first_line - 1)[-1].rstrip("\n")
    converted = set() if _decimal_mark_is_in_doubt(shown, separator, body) else numeric
    missing = [spelling for word in numerals.MISSING for spelling in (word, word.upper())] + ["NaN"]

    def parse(width: int) -> pd.DataFrame:
        return pd.read_csv(
            io.BytesIO(body.encode()),
            sep=separator,
            names=range(width),
            dtype={i: str for i in range(width) if i not in converted},
            decimal="," if shown == {","} and separator != "," else ".",
            na_values={i: missing if i in numeric else [""] for i in range(width)},
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        )

    try:
        frame = parse(width)
    except pd.errors.ParserError:
        rows = list(split_rows(text, separator, name))
        try:
            frame = parse(max(len(row.cells) for row in rows))
        except pd.errors.ParserError:
            raise AuditError(f"{name}, line {rows[-1].line}: a quote is never closed. Close it.") from None
    if len(frame) == body.count("\n") + 1:
        frame.index = pd.RangeIndex(first_line, first_line + len(frame))
    else:  # a quoted cell spans lines
        frame.index = [first_line - 1 + row.line for row in split_rows(body, separator, name)]
    _strip_texts(frame)
    return frame.rename_axis("line"), shown


def _numeric_columns(sample: list[Row], width: int) -> tuple[set[int], set[str]]:
    """The columns that hold only numbers in the sample, and the decimal marks that those show."""
    rows = sample[: max(_MOST_CELLS_SAMPLED // width, 10)]
    numeric, numbers = set(), []
    for column in range(width):
        cells = {row.cells[column] for row in rows if column < len(row.cells)}
        present = [cell for cell in cells if cell.lower() not in numerals.MISSING]
        if present and all(map(numerals.is_number, present)):
            numeric.add(column)
            numbers += present
    return numeric, numerals.marks_shown(numbers)


def _decimal_mark_is_in_doubt(shown: set[str], separator: str, body: str) -> bool:
    if shown:
        return len(shown) > 1 or separator in shown
    return (separator != "," and "," in body) or (separator == ";" and "." in body)


def _strip_texts(frame: pd.DataFrame) -> None:
    """In place. A cell of nothing but spaces is empty."""
    for column in frame.columns:
        if _is_text(frame[column]):
            stripped = frame[column].astype("string").str.strip()
            is_filled = stripped.fillna("") != ""
            frame[column] = stripped.astype(object).where(is_filled, float("nan")).infer_objects()


def _data_rows(frame: pd.DataFrame, header: list[str], name: str, notes: list[str]) -> pd.DataFrame:
    """Leave out empty rows, repeats of the header, and totals and remarks below the table."""
    frame = frame.dropna(how="all")
    titled = [i for i, title in enumerate(header) if title]
    aside = {}
    if titled and all(_is_text(frame[i]) for i in titled):
        repeats = (frame[titled] == [header[i] for i in titled]).all(axis=1)
        aside = dict.fromkeys(frame.index[repeats], "a repeat of the header")
    for line in frame.index[:0:-1]:
        cells = frame.loc[line].dropna()
        first = cells.iloc[0]
        if not isinstance(first, str) or numerals.is_number(first):
            break
        remark = len(header) > 2 and list(cells.index) == [0]
        total = first.lower().rstrip(":") in ("total", "totals", "sum", "grand total")
        if not (remark or total) or (frame[cells.index[0]] == first).sum() > 1:
            break
        aside[line] = f"below the table: {excerpt([first])}"
    notes += [f"{name}: set aside line {line}, {what}." for line, what in sorted(aside.items())]
    return frame.drop(index=list(aside))


def _check_row_lengths(frame: pd.DataFrame, width: int, text: str, separator: str, name: str) -> list[str]:
    """Refuse rows with more cells than the header, and note those with fewer."""
    extra = frame.iloc[:, width:].dropna(how="all")
    if len(extra):
        raise AuditError(
            f"{name}, line {extra.index[0]}: more cells than the {width} of the header. "
            f"Put quotes around any value that contains {separator!r}, or name the extra column."
        )
    open_ended = set(frame.index[frame[width - 1].isna()])
    if not 0 < len(open_ended) < len(frame):
        return []
    rows = split_rows(text, separator, name)
    short = [row.line for row in rows if row.line in open_ended and len(row.cells) < width]
    if not short:
        return []
    others = f" and {len(short) - 1} more" if short[1:] else ""
    return [f"{name}: fewer cells than the header on line {short[0]}{others}; the last ones count as empty."]


def _name_columns(
    frame: pd.DataFrame, header: list[str], name: str, notes: list[str], row_names: bool
) -> pd.DataFrame:
    columns: dict[str, pd.Series] = {}
    for i, title in enumerate(header):
        column = frame[i]
        if column.isna().all() and not title:
            continue
        may_go = not (title or columns or row_names)
        if may_go and column.is_unique and (_is_text(column) or (column % 1 == 0).all()):
            notes.append(f"{name}: set aside the first column, which has no title and names the rows.")
        elif title not in columns:
            columns[title or f"Unnamed: {i}"] = column
        elif column.equals(columns[title]):
            notes.append(f"{name}: set aside column {i + 1}, a copy of {title!r}.")
        else:
            raise AuditError(
                f"{name}: columns {header.index(title) + 1} and {i + 1} are both called {title!r}. "
                "Rename one."
            )
    return pd.DataFrame(columns)


# Columns of text that are really numbers


def _is_text(column: pd.Series) -> bool:
    return bool(column.dtype.kind == "O")


def _convert_numbers(
    frame: pd.DataFrame, name: str, separator: str, shown: set[str], may_mix: Callable[[str], bool]
) -> list[str]:
    """Convert in place, and return notes. `shown` holds the decimal marks that are already proven."""
    notes: list[str] = []
    numeric = {}
    for title in frame.columns:
        if _is_text(frame[title]) and (numbers := _numbers_of(frame[title], name, may_mix(title), notes)):
            numeric[title] = numbers
            shown = shown | numerals.marks_shown(numbers.values())
    for title, numbers in numeric.items():
        own = numerals.marks_shown(numbers.values()) if len(shown) > 1 else shown
        mark = numerals.assumed_mark(own or shown, separator)
        values = {}
        for cell, number in numbers.items():
            text = number if number.lower() in _INFINITE else numerals.plain(number, mark)
            if text is None:
                raise AuditError(
                    f"{_place(frame[title], cell, name)}: {numerals.doubt(number)}. Save the file with "
                    "commas between cells, decimal points and no thousands separators."
                )
            values[cell] = float(text)
        column = frame[title].map(values).astype(float)
        whole = ((column % 1 == 0) & (column.abs() < 2**53)).all()
        frame[title] = column.astype(np.int64) if whole else column
    return notes


def _numbers_of(column: pd.Series, name: str, may_mix: bool, notes: list[str]) -> dict[str, str]:
    """Each distinct cell of a numeric column, without its unit. Empty for a column of text."""
    counts = column.value_counts(sort=False)
    cells = {cell: count for cell, count in counts.items() if cell.lower() not in numerals.MISSING}
    if not any(numerals.is_number(_UNIT.sub("", cell)) for cell in list(cells)[:1000]):
        return {}
    units = {"".join(_UNIT.findall(cell)).strip() for cell in cells}
    unit = units.pop() if len(units) == 1 else ""
    numbers = {cell: _UNIT.sub("", cell) if unit else cell for cell in cells}
    words = [
        cell for cell, text in numbers.items() if not (numerals.is_number(text) or text.lower() in _INFINITE)
    ]
    if not words:
        if unit:
            notes.append(f"{name}: column {column.name!r} is read without its unit {unit!r}.")
        return numbers
    if may_mix:
        return {}
    n_words, n_cells = sum(cells[word] for word in words), sum(cells.values())
    rare = n_words <= n_cells / 10 or (n_words == 1 and n_cells > 3)
    if rare or (len(words) <= 3 and len(cells) > 20):
        raise AuditError(
            f"{_place(column, words[0], name)}: {words[0]!r} stands among numbers. "
            "Correct it, or leave the cell empty if the value is missing."
        )
    return {}


def _place(column: pd.Series, cell: str, name: str) -> str:
    return f"{name}, line {column.index[column == cell][0]}, column {column.name!r}"
