"""Makes a table rectangular, with each score and its spread in one cell."""

from dataclasses import replace

from protocol_audit import metrics
from protocol_audit.errors import AuditError, NeedsFlags
from protocol_audit.io.text import Row, excerpt
from protocol_audit.tables import cells
from protocol_audit.tables.block import Block
from protocol_audit.tables.joint_cells import take_one_part
from protocol_audit.tables.layouts import ORIENTATIONS
from protocol_audit.tables.limits import check_size
from protocol_audit.tables.options import Session, some
from protocol_audit.tables.vocabulary import is_corner, is_summary, role_of, tidied

MOST_LEVELS = 4


def make_rectangular(block: Block, session: Session) -> Block:
    grid = block.grid
    header = _header(block, session)
    width = max(len(row.cells) for row in header)
    check_size(grid.name, width * len(block.body), "cells")
    _check_long_rows(block, width, session)
    _check_short_rows(block, header, session)
    header = [Row(row.line, list(map(tidied, _padded(row, width).cells))) for row in header]
    shaped = replace(block, header=header, body=[_padded(row, width) for row in block.body])
    _join_spread_rows(shaped)
    _join_spread_columns(shaped)
    _clear_level_titles(shaped, session)
    return take_one_part(shaped, session)


def _check_long_rows(block: Block, width: int, session: Session) -> None:
    grid = block.grid
    for row in block.body:
        extra = row.cells[width:]
        if not any(extra):
            continue
        if not any(map(str.isdigit, "".join(extra))) and cells.parse(row.cells[width - 1]):
            session.set_aside(grid.place(row.line), "the remark", [excerpt(extra)])
        elif not is_summary(row.cells[0]):
            raise AuditError(
                f"{grid.place(row.line)}: {excerpt(row.cells)} has more cells than the {width} of the "
                "header. Name every column, and put quotes around any cell that holds the separator."
            )


def _check_short_rows(block: Block, header: list[Row], session: Session) -> None:
    grid = block.grid
    filled = max(column for row in header for column, cell in enumerate(row.cells) if cell or not column)
    short = [str(row.line) for row in block.body if len(row.cells) <= filled and not is_summary(row.cells[0])]
    if short:
        session.caveats.append(
            f"{grid.name} has fewer cells than its header on {grid.unit} {some(short)}. "
            "The last ones were taken as missing: check that none was left out further left."
        )


def _padded(row: Row, width: int) -> Row:
    return row if len(row.cells) == width else Row(row.line, (row.cells + [""] * width)[:width])


def _header(block: Block, session: Session) -> list[Row]:
    grid, first = block.grid, block.body[0]
    if stated := list(session.options.header):
        width = max(column + 1 for row in block.body for column, cell in enumerate(row.cells) if cell)
        if len(stated) not in (width - 1, width):
            raise AuditError(
                f"--header has {len(stated)} names, but {grid.name} has {width - 1} columns after its first. "
                "Give one name for each, with commas between them."
            )
        return [Row(0, [""] * (width - len(stated)) + stated)]
    if not block.header:
        raise AuditError(
            f"{grid.place(first.line)}: {excerpt(first.cells)} has no header above it. "
            'Add one, or name the columns with --header "First,Second,...".'
        )
    levels = block.header[-MOST_LEVELS - 1 :]
    above = block.header[: -len(levels)]
    session.set_aside(grid.name, grid.unit, [f"{row.line} ({excerpt(row.cells)})" for row in above])
    names = levels[-1]
    # R writes no cell above the names of the rows.
    if all(len(row.cells) == len(names.cells) + 1 and row.cells[-1] for row in block.body):
        numbered = all(cells.is_whole(row.cells[0]) for row in block.body)
        if names.cells[0] and (numbered or not any(map(is_corner, names.cells))):
            return [*levels[:-1], Row(names.line, ["", *names.cells])]
    return levels


def _clear_level_titles(block: Block, session: Session) -> None:
    """In a header of "Models" over "Metric", each word titles its own row, and not the names below it."""
    *upper, lowest = block.header
    at = [column for column, title in enumerate(lowest.cells[:2]) if role_of(title)[0] == "metric"]
    if not upper or not at or sum(map(metrics.is_metric, lowest.cells)) < 2:
        return
    roles = {role_of(title)[0] for row in upper for title in row.cells[: at[0] + 1]}
    if "dataset" in roles and "method" not in roles and not session.options.layout:
        raise NeedsFlags(f"{block.grid.name}: the corner may title the rows or the columns.", *ORIENTATIONS)
    for row in block.header:
        row.cells[: at[0] + 1] = [""] * (at[0] + 1)
    block.of_methods = "method" in roles


def _is_spread(texts: list[str]) -> bool:
    return any(map(cells.spread_alone, texts)) and all(
        cells.spread_alone(text) or cells.is_missing(text) for text in texts
    )


def _join_spread_rows(block: Block) -> None:
    """A row without a name that holds only ``(0.05)`` or ``± 0.05`` belongs to the row above."""
    body = block.body[:1]
    for row in block.body[1:]:
        if not row.cells[0] and _is_spread(row.cells):
            body[-1] = Row(body[-1].line, list(map(_with_spread, body[-1].cells, row.cells)))
        else:
            body.append(row)
    block.body = body


def _with_spread(score: str, spread: str) -> str:
    return f"{score} {spread}" if cells.spread_alone(spread) and not cells.is_missing(score) else score


def _join_spread_columns(block: Block) -> None:
    """So does such a column without a title to the column on its left. Empty columns go as well."""
    for column in reversed(range(1, block.width)):
        if block.title(column):
            continue
        texts = block.column(column)
        if any(texts) and not _is_spread(texts):
            continue
        for row in block.body:
            row.cells[column - 1] = _with_spread(row.cells[column - 1], row.cells[column])
        for row in (*block.header, *block.body):
            del row.cells[column]
