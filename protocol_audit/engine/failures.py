"""Names what failed, and finds what must then be left out to keep the comparison paired."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from protocol_audit.datasets import Dataset
from protocol_audit.datasets.inspection import advice_for
from protocol_audit.engine.cells import Cell
from protocol_audit.errors import AuditError
from protocol_audit.findings import Finding, warning
from protocol_audit.protocols import Plan

MOST_PLACES = 6


@dataclass(frozen=True)
class Survivors:
    """The cells to report, the indices of the splits kept by data set, and a warning of each loss."""

    cells: Sequence[Cell]
    splits: dict[str, list[int]]
    losses: Sequence[Finding]


def describe_failures(cells: Sequence[Cell]) -> str:
    """A line for each failure, for the error that stops a run."""
    lines = []
    for facts in (finding.evidence for finding in failure_findings(cells)):
        places = ", ".join(facts["failed"][:MOST_PLACES])
        if len(facts["failed"]) > MOST_PLACES:
            places += f" and {len(facts['failed']) - MOST_PLACES} more"
        under = f" under {facts['under']}" if facts["under"] else ""
        lines.append(
            f"  - {facts['method']} failed on {facts['dataset']}{under}, {places}:"
            f" {facts['reason'].rstrip('.')}.{facts['advice']}"
        )
    return "\n".join(lines)


def failure_findings(cells: Sequence[Cell]) -> Iterator[Finding]:
    """One finding for each method, data set and reason."""
    for cell in cells:
        places: dict[str, list[str]] = {}
        for task in cell.tasks() if cell.failures else ():
            if failure := cell.failures.get(task.key):
                places.setdefault(failure.reason, []).append(task.name)
        for reason, names in places.items():
            protocol = cell.plans[0].protocol
            yield warning(
                "failed",
                method=cell.name,
                dataset=cell.dataset.name,
                under=protocol.name if protocol.changes_rows else None,
                failed=list(dict.fromkeys(names)),
                reason=reason,
                advice=advice_for(reason, cell.dataset),
            )


def survivors(cells: Sequence[Cell]) -> Survivors:
    """A split that one method lost is left out for all. A method that lost every split goes itself."""
    complete: dict[tuple[str, Dataset], set[int]] = {}
    for cell in cells:
        indices = _complete_splits(cell)
        complete[cell.name, cell.source] = indices & complete.get((cell.name, cell.source), indices)
    working = {name for (name, _), indices in complete.items() if indices}
    losses = [
        warning("method-left-out", method=name)
        for name in dict.fromkeys(cell.name for cell in cells)
        if name not in working
    ]
    kept: dict[str, list[int]] = {}
    for dataset in dict.fromkeys(cell.source for cell in cells):
        everywhere = set(range(len(dataset.splits)))
        shared = everywhere.intersection(*(complete[name, dataset] for name in working))
        if not shared:
            losses.append(warning("dataset-left-out", dataset=dataset.name))
            continue
        kept[dataset.name] = sorted(shared)
        if lost := sorted(everywhere - shared):
            losses.append(warning("splits-left-out", dataset=dataset.name, splits=[i + 1 for i in lost]))
    remaining = [cell for cell in cells if cell.name in working and cell.dataset.name in kept]
    if not remaining:
        raise AuditError(
            f"No split worked for every method, so nothing is left to report.\n{describe_failures(cells)}"
        )
    return Survivors(remaining, kept, losses)


def usable_plans(cell: Cell, indices: Sequence[int]) -> list[Plan]:
    """A further draw that rests on a failure is given up, and costs no split."""
    return [
        plan for plan in cell.plans if not cell.failures or all(cell.scored(plan, index) for index in indices)
    ]


def _complete_splits(cell: Cell) -> set[int]:
    reported = [plan for plan in cell.plans if plan.purpose == "reported"]
    indices = range(len(cell.dataset.splits))
    return {
        index for index in indices if not cell.failures or all(cell.scored(plan, index) for plan in reported)
    }
