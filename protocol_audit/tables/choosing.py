"""Chooses among the tables of one source, and says what stood around them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from protocol_audit import metrics
from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.io.grid import Grid
from protocol_audit.io.text import Row, excerpt
from protocol_audit.tables import cells
from protocol_audit.tables.block import Block
from protocol_audit.tables.blocks import find_blocks, is_ruler
from protocol_audit.tables.options import Session
from protocol_audit.tables.vocabulary import fold, is_summary

ALL = "all"


def choose_tables(grids: Sequence[Grid], session: Session) -> list[Block]:
    """The table of one source, or those of its tables that --table picks."""
    blocks = [block for grid in grids for block in find_blocks(grid)]
    source = grids[0].file or grids[0].name
    if not blocks:
        raise AuditError(
            f"{source} holds no table of scores. One needs a header, and rows with a name and some numbers."
        )
    # Among several files, --table is meant for those that hold several tables.
    if len(blocks) > 1 or (session.options.table and not session.several_files):
        session.used.add("table")
        numbers = _pick(blocks, session.options.table, source)
    else:
        numbers = [1]
    if len(blocks) > 1:
        session.notes.append(f"{source}: read {len(numbers)} of its {len(blocks)} tables.")
    chosen = []
    for number in numbers:
        block = blocks[number - 1]
        grid = block.grid
        if sum(other.grid is grid for other in blocks) == 1:
            _note_surroundings(block, session)
        else:
            grid = replace(grid, part=block.caption or grid.part)
        if len(blocks) > 1 and grid.name == source:
            grid = replace(grid, name=f"{source}, table {number}")
        chosen.append(replace(block, grid=grid))
    return chosen


def _pick(blocks: list[Block], wanted: Sequence[str], source: str) -> list[int]:
    """The numbers, from 1, of the tables that are wanted by their number, sheet, label or heading."""
    names = [
        {str(number), fold(block.grid.part), fold(block.caption), ALL}
        for number, block in enumerate(blocks, 1)
    ]
    folded = {*map(fold, wanted)}
    unknown = [name for name in wanted if not any(fold(name) in own for own in names)]
    if wanted and not unknown:
        return [number for number, own in enumerate(names, 1) if own & folded]
    if len(blocks) == 1:
        raise NeedsFlags(
            f"{source} has no table {unknown[0]!r}: it holds just one.", Fix("", without=("--table",))
        )
    problem = f"has no table {unknown[0]!r}. It holds" if unknown else "holds"
    listing = "".join(f"\n  {number}: {_describe(block)}" for number, block in enumerate(blocks[:30], 1))
    replaced = ("--table",) if wanted else ()
    fixes = [Fix(f"you mean table {number}", ("--table", str(number)), replaced) for number in (1, 2)]
    together = Fix("all are parts of one comparison", ("--table", ALL), replaced)
    # A table whose columns are metrics holds one method or one data set, and so needs the others.
    one_each = all(
        sum(map(metrics.is_metric, block.header[-1].cells[1:])) for block in blocks if block.header
    )
    fixes.insert(0 if one_each else len(fixes), together)
    raise NeedsFlags(
        f"{source} {problem} {len(blocks)} tables. Choose with --table, once for each:{listing}", *fixes
    )


def _describe(block: Block) -> str:
    first = (block.header or block.body)[0]
    heading = excerpt([block.caption]) if block.caption else ""
    where = ", ".join(filter(None, [block.grid.part, heading, f"{block.grid.unit} {first.line}"]))
    return f"{excerpt(first.cells)} ({where}; {len(block.body)} rows)"


def _note_surroundings(block: Block, session: Session) -> None:
    grid = block.grid
    inside = {row.line for row in (*block.header, *block.body)}
    outside = [row for row in grid.rows if row.line not in inside]
    others = [f"{row.line} ({excerpt(row.cells)})" for row in outside if any(row.cells) and not is_ruler(row)]
    session.set_aside(grid.name, grid.unit, others, ", outside the table's header and scores")
    scored = [
        row for row in outside if row.line > block.body[0].line and not is_summary("".join(row.cells[:1]))
    ]
    if scored := [row for row in scored if sum(map(cells.looks_numeric, row.cells)) > 1]:
        session.caveats.append(
            f"{grid.place(scored[0].line)} holds numbers, but was not read as part of the table: "
            f"{excerpt(scored[0].cells)}."
        )
    _doubt_sections(block, outside, session)
    rulers = [str(row.line) for row in outside if any(row.cells) and is_ruler(row)]
    session.set_aside(grid.name, f"the ruler on {grid.unit}", rulers)
    empty = [row.line for row in outside if not any(row.cells)]
    within = [str(line) for line in empty if block.body[0].line < line < block.body[-1].line]
    session.set_aside(grid.name, f"empty {grid.unit}", within)


def _doubt_sections(block: Block, outside: list[Row], session: Session) -> None:
    """Headings such as "Classification (accuracy)" and "Regression (RMSE)" point different ways."""
    headings = {}
    for row in outside:
        if block.body[0].line - 4 <= row.line < block.body[-1].line:
            for phrase in re.split(r"[():,]", " ".join(row.cells)):
                headings[metrics.direction_of(phrase)] = excerpt(row.cells)
    if True in headings and False in headings and headings[True] != headings[False]:
        session.caveats.append(
            f"{block.grid.name} has the headings {headings[True]} and {headings[False]}, but all its rows "
            "are ranked in one direction. If their metrics differ, compare them separately."
        )
