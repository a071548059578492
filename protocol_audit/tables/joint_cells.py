"""Cells that hold several scores, such as ``90.2/83.2``."""

import re
from collections.abc import Iterable
from dataclasses import replace

from protocol_audit import metrics
from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.io.text import Row
from protocol_audit.tables import cells
from protocol_audit.tables.block import Block
from protocol_audit.tables.metric_choice import choose_metric
from protocol_audit.tables.options import Session
from protocol_audit.tables.vocabulary import is_summary

_IN_BRACKETS = re.compile(r" ?[(\[](?P<names>[^()\[\]]+/[^()\[\]]+)[)\]]")
_BARE = re.compile(r" ?(?P<names>[^\s/]+(?: ?/ ?[^\s/]+)+)")


def take_one_part(block: Block, session: Session) -> Block:
    """The block with one score in each cell: the one that --metric names, or that --part counts to."""
    joint = [
        (row, column, found)
        for row in block.body
        if not is_summary(row.cells[0])
        for column, cell in enumerate(row.cells)
        if "/" in cell and (found := cells.parts(cell)) and not session.exclude.get(block.title(column))
    ]
    if not joint:
        return block
    first_row, first_column, example = joint[0]
    names = _names_of_parts(block, {column for _, column, _ in joint}, len(example))
    position = _position(names, example, block.grid.place(first_row.line, block.title(first_column)), session)
    for row, column, found in joint:
        if position >= len(found):
            raise AuditError(
                f"{block.grid.place(row.line)}: {row.cells[column]!r} has no part {position + 1}. "
                f"Give --part {len(found)} or less."
            )
        row.cells[column] = found[position]
    which = repr(names[position]) if names else f"part {position + 1}"
    session.notes.append(f"{block.grid.name}: of cells such as {'/'.join(example)}, {which} is read.")
    if not names:
        return block
    header = [Row(row.line, [_without(names, title) for title in row.cells]) for row in block.header]
    return replace(block, header=header, grid=replace(block.grid, metric=names[position]))


def _position(names: list[str], example: list[str], place: str, session: Session) -> int:
    options = session.options
    if options.part:
        session.used.add("part")
        return options.part - 1
    if names and options.metric:
        return names.index(choose_metric(names, options.metric, place))
    if names:
        fixes = [Fix(f"you mean {name!r}", ("--metric", name)) for name in names]
    else:
        fixes = [Fix(f"you mean {score}", ("--part", str(n))) for n, score in enumerate(example, 1)]
    raise NeedsFlags(f"{place}: {'/'.join(example)!r} holds {len(example)} scores.", *fixes)


def _names_of_parts(block: Block, columns: Iterable[int], count: int) -> list[str]:
    """What the header or the caption calls the parts, if that is the same for every column."""
    found = set()
    for column in columns:
        places = [*(row.cells[column] for row in reversed(block.header)), block.title(0), block.caption]
        named = (names for text in places if len(names := _split_title(text)) == count)
        found.add(tuple(next(named, [])))
    return list(found.pop()) if len(found) == 1 else []


def _split_title(title: str) -> list[str]:
    """``MSE`` and ``MAE`` for ``SVM (MSE/MAE)``. Without brackets, one of them has to be a known metric."""
    if found := _IN_BRACKETS.search(title):
        return [name.strip() for name in found["names"].split("/")]
    found = _BARE.search(title)
    names = [name.strip() for name in found["names"].split("/")] if found else []
    return names if any(map(metrics.is_metric, names)) else []


def _without(names: list[str], title: str) -> str:
    if _split_title(title) != names:
        return title
    pattern = _IN_BRACKETS if _IN_BRACKETS.search(title) else _BARE
    return pattern.sub("", title, count=1).strip()
