"""Runs the lockbox only where it can tell something."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from protocol_audit.audits.design import Design
from protocol_audit.audits.record import record_of, result_of
from protocol_audit.engine.cells import Cell
from protocol_audit.engine.measurements import collect
from protocol_audit.protocols import INTERNAL, Protocol


def carry_out(design: Design, finish: Callable[[Sequence[Cell]], None]) -> Design:
    """Have `finish` do the design's work, and return the design without the lockboxes that were spared.

    Twenty repeats seldom find the small bias of a flaw of tuning, and its shift estimates that as well. So
    such a flaw is tested only where its shift is large enough to matter, unless a lockbox was asked for.
    """
    optional = {protocol.name for protocol in design.protocols if _only_tunes(protocol)}
    boxes = [cell for cell in design.cells if cell.role == "lockbox"]
    if design.study.lockbox is not None or not any(_names(cell) & optional for cell in boxes):
        finish(design.cells)
        return design

    first = replace(design, cells=[cell for cell in design.cells if cell.role != "lockbox"])
    finish(first.cells)
    shifts = result_of(record_of(first, collect(first.cells), command="")).optimism
    shifts = shifts[(shifts["metric"] == design.metrics[0].name) & (shifts["outcome"] == "untested")]
    large = set(zip(shifts["dataset"], shifts["method"], shifts["protocol"], strict=True))

    for cell in boxes:
        spared = {name for name in optional if (cell.source.name, cell.name, name) not in large}
        cell.plans = [plan for plan in cell.plans if plan.protocol.name not in spared]
    # The honest protocol is there only to stand beside another.
    tested = {(cell.source.name, cell.name) for cell in boxes if _names(cell) - {INTERNAL.name}}
    boxes = [cell for cell in boxes if cell.plans and (cell.source.name, cell.name) in tested]
    finish(boxes)
    return replace(design, cells=[*first.cells, *boxes])


def _only_tunes(protocol: Protocol) -> bool:
    return protocol.changes_selection and not protocol.changes_rows


def _names(cell: Cell) -> set[str]:
    return {plan.protocol.name for plan in cell.plans}
