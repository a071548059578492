"""From finished cells to tables."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from protocol_audit.engine.cell import Cell
from protocol_audit.engine.failures import failure_findings, survivors, usable_plans
from protocol_audit.findings import Finding
from protocol_audit.procedures.settings import Setting, readable
from protocol_audit.protocols import Plan
from protocol_audit.scores import COLUMNS

MOST_WARNINGS = 10
"""For each method. Rarer ones are counted together."""


@dataclass(frozen=True, eq=False)
class Measurements:
    """`scores` is the scores table, with each row's plan added as `purpose` and `draw`.

    `self_tuning` names the methods that tune themselves out of every protocol's reach.
    `losses` say what failures have cost.
    """

    scores: pd.DataFrame
    selections: pd.DataFrame
    exposure: pd.DataFrame
    findings: Sequence[Finding]
    losses: Sequence[str]
    self_tuning: Sequence[str]
    baselines: Sequence[str]


def collect(cells: Sequence[Cell]) -> Measurements:
    kept = survivors(cells)
    methods = {cell.name: [other for other in kept.cells if other.name == cell.name] for cell in kept.cells}
    tuners = {name: parts for name, group in methods.items() if (parts := _hidden_tuners(group))}
    # Their scores under another protocol would equal the reference's, and so pass them off as unbiased.
    unreachable = [name for name in tuners if not methods[name][0].has_search]
    reported = {
        cell: cell.plans[:1]
        if cell.name in unreachable
        else usable_plans(cell, kept.splits[cell.dataset.name])
        for cell in kept.cells
    }

    scores = (
        row
        for cell, plans in reported.items()
        for row in _scores(cell, plans, kept.splits[cell.dataset.name])
    )
    selections = (row for cell in kept.cells for row in _selections(cell, kept.splits[cell.dataset.name]))
    exposure = (
        (
            cell.dataset.name,
            cell.name,
            plan.protocol.name,
            plan.exposure if _is_changed(cell, plan) else float("nan"),
        )
        for cell, plans in reported.items()
        for plan in plans
        if plan.purpose == "reported"
    )
    findings = [*failure_findings(cells), *(Finding("warning", loss) for loss in kept.losses)]
    for name, group in methods.items():
        if name in tuners:
            findings.append(_self_tuning(name, tuners[name], name in unreachable))
        findings += [*_stand_ins(group), *_warnings(group)]
    return Measurements(
        scores=pd.DataFrame(scores, columns=[*COLUMNS, "purpose", "draw"]),
        selections=pd.DataFrame(
            selections, columns=["dataset", "method", "split", "selection_score", "params"]
        ),
        exposure=pd.DataFrame(exposure, columns=["dataset", "method", "protocol", "share"]),
        findings=findings,
        losses=kept.losses,
        self_tuning=unreachable,
        baselines=[
            name
            for name, (cell, *_) in methods.items()
            if name not in tuners and not any(_is_changed(cell, plan) for plan in cell.plans)
        ],
    )


def _is_changed(cell: Cell, plan: Plan) -> bool:
    return cell.has_search or plan.protocol.seeds > 1


def _scores(cell: Cell, plans: Sequence[Plan], indices: Sequence[int]) -> Iterator[tuple[Any, ...]]:
    metric = cell.method.metric
    for plan in plans:
        for index in indices:
            scored, (train, test) = cell.scored(plan, index), cell.dataset.splits[index]
            assert scored is not None
            yield (
                *(cell.dataset.name, cell.name, plan.protocol.name, index + 1),
                *(scored.score, metric.name, metric.higher_is_better, len(train), len(test)),
                *(_shown(scored.setting), plan.purpose, plan.draw),
            )


def _selections(cell: Cell, indices: Sequence[int]) -> Iterator[tuple[Any, ...]]:
    for index in indices if cell.has_search else ():
        outcome = cell.outcomes[cell.reference(index).key]
        yield cell.dataset.name, cell.name, index + 1, outcome.selection_score, _shown(outcome.setting)


def _shown(setting: Setting) -> str:
    return json.dumps({name: readable(value) for name, value in setting.items()}, ensure_ascii=False)


def _hidden_tuners(cells: Sequence[Cell]) -> list[str]:
    procedure = cells[0].method.procedure
    found_out = any(outcome.tuned_itself for cell in cells for outcome in cell.outcomes.values())
    return procedure.hidden_tuners or [type(procedure.estimator).__name__] * found_out


def _self_tuning(method: str, parts: Sequence[str], unreachable: bool) -> Finding:
    extent = (
        "It ran under internal alone, and its"
        if unreachable
        else "Only its outer search was audited, and that part's"
    )
    return Finding(
        "warning",
        f"{method} tunes itself in {' and '.join(parts)}, where no protocol can reach. {extent} bias was not "
        "measured. To audit it, list those hyperparameters in a search such as GridSearchCV.",
        evidence={"method": method, "tunes_itself": list(parts)},
    )


def _stand_ins(cells: Sequence[Cell]) -> Iterator[Finding]:
    if names := [cell.dataset.name for cell in cells if cell.stand_ins]:
        yield Finding(
            "warning",
            f"{cells[0].name}: the median of its selections could not be fitted on {', '.join(names)}, so the"
            " selection that agrees most with the others was used instead.",
        )


def _warnings(cells: Sequence[Cell]) -> Iterator[Finding]:
    """What the searches and learners warned of, counted. Warnings that differ only in numbers are one."""
    examples: dict[str, str] = {}
    counts: dict[str, Counter[str]] = {}
    total = 0
    for cell in cells:
        for task in cell.tasks():
            if outcome := cell.outcomes.get(task.key):
                total += 1
                for kind, text in {
                    re.sub(r"\d[\d.e+-]*", "#", text): text for text in outcome.warnings
                }.items():
                    examples.setdefault(kind, text)
                    counts.setdefault(kind, Counter())[cell.dataset.name] += 1
    method, commonest = cells[0].name, sorted(counts, key=lambda kind: -counts[kind].total())
    for kind in commonest[:MOST_WARNINGS]:
        places = ", ".join(f"{name} {count}" for name, count in counts[kind].most_common())
        yield Finding(
            "warning",
            f"{method}, in {counts[kind].total()} of {total} selections and fits ({places}):"
            f" {examples[kind].rstrip('.')}.",
            evidence={"method": method, "datasets": dict(counts[kind])},
        )
    if rarer := [examples[kind] for kind in commonest[MOST_WARNINGS:]]:
        yield Finding(
            "warning",
            f"{method} gave {len(rarer)} rarer kinds of warning too, which report.json lists.",
            evidence={"method": method, "warnings": rarer},
        )
