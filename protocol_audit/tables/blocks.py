"""Finds the tables in a grid, among titles, rulers, remarks and prose."""

import re

from protocol_audit import metrics
from protocol_audit.io.grid import Grid
from protocol_audit.io.text import Row
from protocol_audit.tables import cells
from protocol_audit.tables.block import Block
from protocol_audit.tables.vocabulary import is_corner, is_summary

_RULER = re.compile(r"[-=_+─━:]*")
_REMARK = re.compile(r"(notes?|sources?|table|tab\.)\b ?[\d:.]|[#*†‡%] ?\w+ \w|//", re.IGNORECASE)
_PAGE_BREAK = re.compile(r"continu|cont['.]|\bpage\b|^\d+$", re.IGNORECASE)


def find_blocks(grid: Grid) -> list[Block]:
    if grid.header_rows is not None:
        return [Block(grid, grid.rows[: grid.header_rows], grid.rows[grid.header_rows :])]
    rows = _filled_rows(grid)
    blocks = [Block(grid, [], [])]
    labels: list[str] = []  # since the last row of a table
    last_line, section = 0, ""
    for position, row in enumerate(rows):
        block = blocks[-1]
        if _is_label(row, block):
            if block.header and not block.body and is_corner(row.cells[0]):
                block.header.append(row)  # pandas writes the title of the index on a line of its own
            else:
                labels.append(" ".join(filter(None, row.cells)))
            continue
        following = rows[position + 1 : position + 4]
        if _is_above_metrics(row, block, following) or _is_heading(row, block, row.line == last_line + 1):
            if block.body or labels:
                # A header that a label cuts off from any scores was prose, and is dropped with its block.
                block, section = Block(grid, [], [], caption=_caption(labels)), ""
                blocks.append(block)
            block.header.append(row)
        else:
            section = _caption(labels) or section
            block.body.append(row)
            if section:
                block.sections[row.line] = section
        last_line, labels = row.line, []
    return _without_scraps(_continued([block for block in blocks if block.body]))


def is_ruler(row: Row) -> bool:
    return all(map(_RULER.fullmatch, row.cells)) and max(map(len, row.cells)) > 2


def _filled_rows(grid: Grid) -> list[Row]:
    """Without empty rows, rulers and an empty margin on the left."""
    rows = [row for row in grid.rows if any(row.cells) and not is_ruler(row)]
    margin = min((next(i for i, cell in enumerate(row.cells) if cell) for row in rows), default=0)
    return [Row(row.line, row.cells[margin:]) for row in rows] if margin else rows


def _caption(labels: list[str]) -> str:
    """The nearest Markdown heading, or else the nearest line. Empty at a page break."""
    if not labels or any(map(_PAGE_BREAK.search, labels[-3:])):
        return ""
    headings = [label for label in labels if label.startswith("#")]
    return (headings or labels)[-1].strip("#*: ")


def _extent(row: Row) -> int:
    """Up to the last cell that is filled."""
    return next(len(row.cells) - back for back, cell in enumerate(reversed(row.cells)) if cell)


def _header_extent(block: Block) -> int:
    return max(map(_extent, block.header), default=0)


def _has_corner(block: Block) -> bool:
    return any(is_corner(row.cells[0]) for row in block.header)


def _is_label(row: Row, block: Block) -> bool:
    """A title, a remark, or the heading of a group of rows."""
    if _extent(row) == 1:
        return not (block.header and cells.parse(row.cells[0]) and not cells.is_whole(row.cells[0]))
    filled = [cell for cell in row.cells if cell]
    if len(filled) == 1 and filled[0][0].isalpha() and not cells.is_missing(filled[0]):
        return bool(block.body) or any(sum(map(bool, level.cells)) > 2 for level in block.header[-1:])
    fills_the_header = _extent(row) >= _header_extent(block) and all(map(cells.parse, row.cells[-1:]))
    return bool(_REMARK.match(row.cells[0])) and bool(block.body) and not fills_the_header


def _is_above_metrics(row: Row, block: Block, following: list[Row]) -> bool:
    """Whether the header goes on to a row of metrics, so that this row holds notes, such as sizes or years.

    A note spans the columns of its method, and so has fewer cells than that row.
    """
    if block.body or not block.header:
        return False
    n_filled = sum(map(bool, row.cells[1:]))
    for level in (row, *following):
        n_metrics = sum(map(metrics.is_metric, level.cells[1:]))
        if n_metrics > 1 and len({*level.cells[1:]}) < n_metrics:
            return level is row or n_filled < n_metrics
    return False


def _is_heading(row: Row, block: Block, adjacent: bool) -> bool:
    """Whether this row belongs to a header: the block's own, a repeat of it, or the next table's."""
    first, rest = row.cells[0], [cell for cell in row.cells[1:] if cell]
    under_header = _header_extent(block) >= _extent(row)
    if under_header and not is_summary(first) and any(_same(row, level) for level in block.header):
        return True
    if block.body and all(map(cells.spread_alone, rest)):
        return False
    if not block.body and not first and all(map(cells.is_quantity, rest)):
        return True
    if any(map(cells.looks_numeric, rest)):
        return _numbers_are_titles(first, rest, block, under_header)
    if not under_header or not first or is_corner(first):
        return not (block.body and is_summary(first))
    if all(map(cells.is_missing, rest)) or is_summary(first) or cells.looks_numeric(first):
        return False
    # Words in place of scores must lead to an error, and not pass as the start of another table.
    return not (adjacent and _extent(row) > 1 and (block.body or _has_corner(block)))


def _numbers_are_titles(first: str, rest: list[str], block: Block, under_header: bool) -> bool:
    """Columns may be called 0, 1, 2 or 2019, 2020."""
    numbers = [cell for cell in rest if cells.looks_numeric(cell)]
    if len(set(numbers)) < len(numbers) or (block.body and under_header):
        return False
    whole = all(map(cells.is_whole, numbers))
    if not first:
        return whole or not block.header
    if under_header:
        return is_corner(first) and not _has_corner(block)
    among_words = len(numbers) < sum(not cells.is_missing(cell) for cell in rest)
    counting = numbers[:2] in (["0", "1"], ["1", "2"])
    return is_corner(first) or (whole and not block.body and (among_words or counting))


def _same(first: Row, second: Row) -> bool:
    return first.cells[0] == second.cells[0] and [*filter(None, first.cells)] == [*filter(None, second.cells)]


def _continued(blocks: list[Block]) -> list[Block]:
    """Join the parts of a table whose header is repeated, as on a new page.

    A part with a caption of its own may measure something else, and stays apart.
    """
    joined = blocks[:1]
    for block in blocks[1:]:
        last = joined[-1]
        repeats_header = 0 < len(block.header) <= len(last.header) and all(
            map(_same, reversed(block.header), reversed(last.header))
        )
        if repeats_header and block.caption in ("", last.caption) and _has_other_rows(block, last):
            last.body += block.body
            last.sections |= block.sections
        else:
            joined.append(block)
    return joined


def _has_other_rows(block: Block, last: Block) -> bool:
    names = block.column(0)
    is_long = sum(map(is_corner, block.header[-1].cells)) > 1
    return is_long or names != last.column(0) or len(set(names)) < len(names)


def _without_scraps(blocks: list[Block]) -> list[Block]:
    """A line such as "Exported, 2024" is no table, if there is a real one."""

    def size(block: Block) -> tuple[int, int]:
        return len(block.body), max(map(_extent, block.body[:50]))

    rows, columns = max(map(size, blocks), default=(0, 0))
    return [
        block
        for block in blocks
        if size(block)[0] >= min(rows, 3) or (block.header and size(block)[1] >= max(columns, 3))
    ]
