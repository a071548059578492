"""A table's header and body: found among titles and remarks, and made rectangular."""

import re
from dataclasses import dataclass, field, replace
from itertools import dropwhile
from operator import not_
from typing import Literal

from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.io.text import Grid, Row, excerpt
from protocol_audit.metrics import is_metric
from protocol_audit.tables import cells
from protocol_audit.tables.options import ReadingLog, check_size, some
from protocol_audit.tables.titles import fold, is_corner, is_summary, tidied

Origin = Literal["frame", "data file", "page", "print"]
"""A DataFrame; a CSV file or workbook; Markdown or HTML; LaTeX or pasted text."""

_RULER = re.compile(r"[-=_+─━:]*")
_REMARK = re.compile(r"(notes?|sources?|table|tab\.)\b ?[\d:.]|[#*†‡%] ?\w+ \w|//", re.IGNORECASE)
_NAMES_OF_PARTS = re.compile(r" ?[(\[]([^()\[\]]+/[^()\[\]]+)[)\]]|([^\s/]+(?: ?/ ?[^\s/]+)+)$")


@dataclass
class Table:
    """The rows of a header, from the top, and the rows below them.

    `caption` is the line above the table. `headings` gives, by a row's line, the heading of its group.
    """

    grid: Grid
    origin: Origin
    header: list[Row] = field(default_factory=list)
    body: list[Row] = field(default_factory=list)
    caption: str = ""
    headings: dict[int, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """Its sheet, label or heading."""
        return self.grid.part or self.caption

    @property
    def titles(self) -> list[str]:
        """For each column of a rectangular table, the lowest word of the header above it."""
        above = zip(*(row.cells for row in reversed(self.header)), strict=True)
        return [next((title for title in titles if title.strip("-–—%")), "") for titles in above]

    def column(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.body]


def find_tables(grid: Grid, origin: Origin) -> list[Table]:
    """Rows with scores make a body, the rows of words above them its header, and lone cells its headings."""
    if grid.header_rows is not None:
        return [Table(grid, origin, grid.rows[: grid.header_rows], grid.rows[grid.header_rows :])]
    tables = [Table(grid, origin)]
    heading, after_gap = "", False
    for row in _without_margin_and_rulers(grid.rows):
        table = tables[-1]
        if not any(row.cells):
            after_gap = origin != "page"
            continue
        if _is_heading(row, table):
            heading, after_gap = " ".join(filter(None, row.cells)).strip("#*: "), True
            continue
        if not table.body and _continues_header(row, table):
            if not table.header or (after_gap and row.cells[0]):
                table.header, table.caption, heading = [], heading, ""  # What came before was prose.
            table.header.append(row)
        elif table.body and _starts_header(row, table, after_gap):
            caption = heading if heading != table.headings.get(table.body[-1].line) else ""
            tables.append(Table(grid, origin, [row], caption=caption))
            heading = ""
        else:
            table.body.append(row)
            table.headings[row.line] = heading
        after_gap = False
    return _with_scores(_joined_across_pages(tables))


def _without_margin_and_rulers(rows: list[Row]) -> list[Row]:
    def is_ruler(row: Row) -> bool:
        return all(map(_RULER.fullmatch, row.cells)) and max(map(len, row.cells), default=0) > 2

    rows = [row for row in rows if not is_ruler(row)]
    starts = (next(i for i, cell in enumerate(row.cells) if cell) for row in rows if any(row.cells))
    margin = min(starts, default=0)
    return [Row(row.line, row.cells[margin:]) for row in rows] if margin else rows


def _extent(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    return len(list(dropwhile(not_, reversed(row.cells))))


def _numbers(row: Row) -> list[str]:
    """A whole number in the first cell is a name, but a score may stand there too."""
    first = [cell for cell in row.cells[:1] if cells.parse(cell) and cells.is_fraction(cell)]
    return [*first, *filter(cells.looks_numeric, row.cells[1:])]


def _is_heading(row: Row, table: Table) -> bool:
    """Whether this is a title, a remark, or the heading of a group of rows."""
    filled = [cell for cell in row.cells if cell]
    if len(filled) > 1:
        return bool(table.body and _REMARK.match(row.cells[0])) and _extent(row) < _extent(table.body[0])
    if table.header and cells.parse(filled[0]) and cells.is_fraction(filled[0]):
        return False
    if row.cells[0]:
        # pandas writes the title of the index on a line of its own.
        return not (table.header and not table.body and is_corner(filled[0]))
    return bool(table.body) or any(sum(map(bool, above.cells)) > 2 for above in table.header[-1:])


def _continues_header(row: Row, table: Table) -> bool:
    """Whether this row, with no scores above it, holds titles. Those may be numbers, such as horizons."""
    numbers = _numbers(row)
    unnamed = not row.cells[0] or is_corner(row.cells[0])
    whole = not any(map(cells.is_fraction, numbers))
    if not table.header:
        return unnamed or whole or table.origin == "page"
    above = table.header[-1]
    # A title such as 0513 may stand among others that are words.
    if not numbers or (whole and not row.cells[0] and 3 * len(numbers) < sum(map(bool, row.cells))):
        if _lacks_scores(row):
            return is_corner(row.cells[0])
        return unnamed or _spans(above, row) or not is_corner(above.cells[0])
    return _spans(above, row) and _numbers_are_titles(row, above)


def _numbers_are_titles(row: Row, above: Row) -> bool:
    """Under a title that spans them, numbers are titles too, unless a name stands before them."""
    numbers = _numbers(row)
    whole = not any(map(cells.is_fraction, numbers))
    names = [cell for cell in row.cells[: row.cells.index(numbers[0])] if cell and not is_corner(cell)]
    as_sparse = [*map(bool, row.cells[1:])] == [*map(bool, above.cells[1:])] and not all(row.cells[1:])
    if whole and as_sparse:
        return True
    return not names and (whole or len({*numbers}) < len(numbers))


def _lacks_scores(row: Row) -> bool:
    """Whether the row ends in a mark such as ``--`` or ``OOM``, or in a spread."""
    last = row.cells[_extent(row) - 1]
    return cells.is_missing(last) or bool(cells.spread_alone(last))


def _spans(above: Row, row: Row) -> bool:
    """Whether a title above stands for several columns of this row: it is repeated, or followed by blanks."""
    titles = list(dropwhile(not_, _padded(above, _extent(row)).cells[1:]))
    return len({*titles} - {""}) < len(titles)


def _starts_header(row: Row, table: Table, after_gap: bool) -> bool:
    """Whether this row, below scores, begins another table or repeats the header."""
    first = row.cells[0]
    if table.header and _titles(row) == _titles(table.header[0]):
        return True
    if _numbers(row):
        return after_gap and is_corner(first)
    if is_summary(first) or _lacks_scores(row):
        return False
    # Words in place of scores must lead to an error, and not pass as the start of another table.
    return is_corner(first) or not table.header or (after_gap and table.origin != "page")


def _titles(row: Row) -> list[str]:
    return [cell for cell in row.cells[1:] if cell]


def _joined_across_pages(tables: list[Table]) -> list[Table]:
    """Join the parts of a table whose header is repeated above further rows, with no caption of its own."""
    joined = tables[:1]
    for table in tables[1:]:
        last = joined[-1]
        names = [row.cells[0] for row in table.body]
        further_rows = names != [row.cells[0] for row in last.body] or len({*names}) < len(names)
        is_long = sum(map(is_corner, table.header[-1].cells)) > 1
        same_header = [row.cells for row in table.header] == [row.cells for row in last.header]
        continued = not table.caption or re.search(r"(?i)\bcont(inued|['.])|^(page )?\d+$", table.caption)
        if same_header and continued and (further_rows or is_long):
            last.body += table.body
            last.headings |= table.headings
        else:
            joined.append(table)
    return joined


def _with_scores(tables: list[Table]) -> list[Table]:
    """Without tables of words, and without lines such as "Exported, 2024" beside a real table."""
    scored = [table for table in tables if any(map(_numbers, table.body))]
    return [table for table in scored if table.header or len(table.body) > 2] or scored


def rectangular(table: Table, log: ReadingLog) -> Table:
    """The table with rows of equal length, and in each cell one score with its spread."""
    header = _header(table, log)
    width = max(len(row.cells) for row in header)
    check_size(table.grid.name, width * len(table.body), "cells")
    _note_other_lines(table, log)
    _check_lengths(table, width, max(map(_extent, header)), log)
    header = [Row(row.line, list(map(tidied, _padded(row, width).cells))) for row in header]
    table = replace(table, header=header, body=[_padded(row, width) for row in table.body])
    for row in table.body if log.missing_codes else ():
        row.cells[:] = ["" if log.missing_codes.get(cell) else cell for cell in row.cells]
    _join_spread_rows(table)
    _join_spread_columns(table)
    return _with_one_part(table, log)


def _padded(row: Row, width: int) -> Row:
    return row if len(row.cells) == width else Row(row.line, (row.cells + [""] * width)[:width])


def _header(table: Table, log: ReadingLog) -> list[Row]:
    grid, first = table.grid, table.body[0]
    if stated := list(log.options.header):
        width = max(map(_extent, table.body))
        if len(stated) not in (width - 1, width):
            raise AuditError(
                f"--header has {len(stated)} names, but {grid.name} has {width - 1} columns after its first. "
                "Give one name for each, with commas between them."
            )
        return [Row(0, [""] * (width - len(stated)) + stated)]
    if not table.header:
        raise AuditError(
            f"{grid.place(first.line)}: {excerpt(first.cells)} has no header above it. "
            'Add one, or name the columns with --header "First,Second,...".'
        )
    *upper, titles = table.header
    # R writes no cell above the names of the rows.
    if all(len(row.cells) == len(titles.cells) + 1 and row.cells[-1] for row in table.body):
        numbered = all(cells.is_whole(row.cells[0]) for row in table.body)
        if titles.cells[0] and (numbered or not any(map(is_corner, titles.cells))):
            return [*upper, Row(titles.line, ["", *titles.cells])]
    return table.header


def _note_other_lines(table: Table, log: ReadingLog) -> None:
    if log.several_tables or log.options.table:
        return  # They would be the other tables.
    inside = {row.line for row in (*table.header, *table.body)}
    others = [
        row for row in table.grid.rows if row.line not in inside and any(map(str.isalnum, "".join(row.cells)))
    ]
    lines = [f"{row.line} ({excerpt(row.cells)})" for row in others]
    log.set_aside(table.grid.name, table.grid.unit, lines, ", outside the table's header and scores")


def _check_lengths(table: Table, width: int, titled: int, log: ReadingLog) -> None:
    """A row with a cell too many or too few may have its scores under the wrong titles."""
    grid, short = table.grid, []
    for row in table.body:
        if len(row.cells) == width or is_summary(row.cells[0]):
            continue
        if any(map(str.isdigit, "".join(row.cells[width:]))):
            raise AuditError(
                f"{grid.place(row.line)}: {excerpt(row.cells)} has more cells than the {width} of the "
                "header. Name every column, and put quotes around any cell that holds the separator."
            )
        if any(row.cells[width:]):
            log.set_aside(grid.place(row.line), "the remark", [excerpt(row.cells[width:])])
        if len(row.cells) < titled:
            short.append(str(row.line))
    if short:
        log.caveats.append(
            f"{grid.name} has fewer cells than its header on {grid.unit} {some(short)}. "
            "The last ones were taken as missing: check that none was left out further left."
        )


def _are_spreads(texts: list[str]) -> bool:
    return any(map(cells.spread_alone, texts)) and all(
        cells.spread_alone(text) or cells.is_missing(text) for text in texts
    )


def _with_spread(score: str, spread: str) -> str:
    return f"{score} {spread}" if cells.spread_alone(spread) and not cells.is_missing(score) else score


def _join_spread_rows(table: Table) -> None:
    """A row without a name that holds only ``(0.05)`` or ``± 0.05`` belongs to the row above."""
    body = table.body[:1]
    for row in table.body[1:]:
        if not row.cells[0] and _are_spreads(row.cells):
            body[-1] = Row(body[-1].line, list(map(_with_spread, body[-1].cells, row.cells)))
        else:
            body.append(row)
    table.body = body


def _join_spread_columns(table: Table) -> None:
    """Such a column without a title belongs to the column on its left. Empty columns go as well."""
    untitled = [column for column, title in enumerate(table.titles) if column and not title]
    for column in reversed(untitled):
        texts = table.column(column)
        if any(texts) and not _are_spreads(texts):
            continue
        for row in table.body:
            row.cells[column - 1] = _with_spread(row.cells[column - 1], row.cells[column])
        for row in (*table.header, *table.body):
            del row.cells[column]


def _with_one_part(table: Table, log: ReadingLog) -> Table:
    """Of cells such as ``90.2/83.2``, keep the score that --metric names or that --part counts to."""
    titles = table.titles
    joint = [
        (row, column, parts)
        for row in table.body
        for column, cell in enumerate(row.cells)
        if "/" in cell and (parts := cells.parts(cell))
        if not is_summary(row.cells[0]) and not log.exclude.get(titles[column])
    ]
    if not joint:
        return table
    row, column, example = joint[0]
    names = _names_of_parts(table, {column for _, column, _ in joint}, len(example))
    position = _wanted_part(names, example, table.grid.place(row.line, titles[column]), log)
    for row, column, parts in joint:
        if position >= len(parts):
            raise AuditError(
                f"{table.grid.place(row.line)}: {row.cells[column]!r} has no part {position + 1}. "
                f"Give --part {len(parts)} or less."
            )
        row.cells[column] = parts[position]
    which = repr(names[position]) if names else f"part {position + 1}"
    log.notes.append(f"{table.grid.name}: of cells such as {'/'.join(example)}, {which} is read.")
    if not names:
        return table
    for row in table.header:
        row.cells[:] = [_NAMES_OF_PARTS.sub("", t).strip() if _parts_in(t) == names else t for t in row.cells]
    return replace(table, grid=replace(table.grid, metric=names[position]))


def _wanted_part(names: list[str], example: list[str], place: str, log: ReadingLog) -> int:
    if log.options.part:
        log.used.add("part")
        return log.options.part - 1
    for position, name in enumerate(names):
        if fold(name) == fold(log.options.metric or ""):
            return position
    if names:
        fixes = [Fix(f"you mean {name!r}", ("--metric", name)) for name in names]
    else:
        fixes = [Fix(f"you mean {score}", ("--part", str(n))) for n, score in enumerate(example, 1)]
    raise NeedsFlags(f"{place}: {'/'.join(example)!r} holds {len(example)} scores.", *fixes)


def _names_of_parts(table: Table, columns: set[int], count: int) -> list[str]:
    """What the header or the caption calls the parts, if that is the same for every column."""
    found = set()
    for column in columns:
        places = [*(row.cells[column] for row in reversed(table.header)), table.titles[0], table.name]
        found.add(next((tuple(names) for text in places if len(names := _parts_in(text)) == count), ()))
    return list(found.pop()) if len(found) == 1 else []


def _parts_in(title: str) -> list[str]:
    """``MSE`` and ``MAE`` for ``SVM (MSE/MAE)``. Without brackets, one of them has to be a known metric."""
    found = _NAMES_OF_PARTS.search(title)
    if not found:
        return []
    names = [name.strip() for name in (found[1] or found[2]).split("/")]
    return names if found[1] or any(map(is_metric, names)) else []
