"""What finished cells have measured: tables of scores and selections, and the warnings on the way."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from protocol_audit.engine.cells import Cell
from protocol_audit.engine.failures import failure_findings, survivors, usable_plans
from protocol_audit.engine.predictions import pack, pooled, unpack
from protocol_audit.engine.score_tables import Finished, pooled_table, repeats_table, scores_table, shown
from protocol_audit.findings import Finding, warning
from protocol_audit.protocols import INTERNAL, Plan
from protocol_audit.scores import COLUMNS

MOST_WARNINGS = 10
"""For each method. Rarer ones are counted together."""


@dataclass(frozen=True, eq=False)
class Measurements:
    """`scores` is the scores table, with each row's plan added as `purpose` and `draw`.

    `predictions` are those of the honest protocol, packed, by data set and method.
    `self_tuning` names the methods that tune themselves out of every protocol's reach.
    `notes` tell of the methods that were given the data in another form than the usual.
    """

    scores: pd.DataFrame
    pooled: pd.DataFrame
    repeats: pd.DataFrame
    predictions: dict[str, dict[str, str]]
    selections: pd.DataFrame
    exposure: pd.DataFrame
    findings: Sequence[Finding]
    self_tuning: Sequence[str]
    baselines: Sequence[str]
    shortcuts: Sequence[str]
    notes: Sequence[str]


def collect(cells: Sequence[Cell]) -> Measurements:
    audited = [cell for cell in cells if cell.role == "audited"]
    kept = survivors(audited)
    methods = {cell.name: [other for other in kept.cells if other.name == cell.name] for cell in kept.cells}
    tuners = {name: parts for name, group in methods.items() if (parts := _hidden_tuners(group))}
    unreachable = [name for name in tuners if not methods[name][0].has_search]
    baselines = [cell for cell in cells if cell.role == "baseline" and cell.source.name in kept.splits]
    finished = [
        each
        for cell in (*kept.cells, *baselines)
        for each in _finished(cell, kept.splits[cell.source.name], cell.name in unreachable)
    ]
    reported = [each for each in finished if each.plan.purpose == "reported"]
    honest = [each for each in reported if each.plan.protocol == INTERNAL]
    repeated = [
        cell for cell in cells if cell.repeat and cell.name in methods and cell.source.name in kept.splits
    ]

    findings = [*kept.losses, *failure_findings(audited)]
    for name, group in methods.items():
        if name in tuners:
            parts, is_unreachable = tuners[name], name in unreachable
            findings.append(
                warning("self-tuning", method=name, tunes_itself=parts, unreachable=is_unreachable)
            )
        findings += [*_stand_ins(group), *_warnings(group)]
    findings += _lost_repeats(repeated)
    return Measurements(
        scores=scores_table(finished),
        pooled=pooled_table(finished),
        repeats=repeats_table(repeated),
        predictions=_predictions(honest),
        selections=_selections(honest),
        exposure=_exposure(reported),
        findings=findings,
        shortcuts=_shortcuts(kept.cells),
        notes=_notes_on_forms(kept.cells),
        self_tuning=unreachable,
        baselines=[name for name, group in methods.items() if name not in tuners and _is_baseline(group)],
    )


def _finished(cell: Cell, splits: list[int], tunes_itself: bool) -> Iterator[Finished]:
    for plan in usable_plans(cell, splits):
        # No flaw of tuning reaches a learner that tunes itself, whose equal scores would pass for unbiased.
        if not tunes_itself or plan.protocol.changes_rows or plan.protocol == INTERNAL:
            yield Finished(cell, plan, splits)


def _shortcuts(cells: Sequence[Cell]) -> list[str]:
    return sorted({name for cell in cells for each in cell.outcomes.values() for name in each.shortcuts})


def _is_baseline(cells: Sequence[Cell]) -> bool:
    """Whether no protocol can change this method."""
    return not any(_is_audited(cell, plan) for cell in cells for plan in cell.plans)


def reported_scores(cells: Sequence[Cell]) -> pd.DataFrame:
    """The scores table of cells in which nothing failed, without all else that `collect` works out."""
    finished = [
        Finished(cell, plan, range(len(cell.dataset.splits)))
        for cell in cells
        for plan in cell.plans
        if plan.purpose == "reported"
    ]
    return scores_table(finished)[list(COLUMNS)]


def _is_audited(cell: Cell, plan: Plan) -> bool:
    """Whether the protocol is of a kind meant for this learner, even if it turns out to change nothing."""
    return cell.has_search or plan.protocol.seeds > 1 or plan.protocol.changes_rows


def _notes_on_forms(cells: Sequence[Cell]) -> list[str]:
    given = {
        (cell.name, outcome.form.describe()): None for cell in cells for outcome in cell.outcomes.values()
    }
    return [f"{name} was given {form}." for name, form in given if form]


def _exposure(reported: Sequence[Finished]) -> pd.DataFrame:
    rows = []
    for each in reported:
        protocol = each.plan.protocol
        chooses = each.cell.has_search or protocol.seeds > 1 or protocol.before_split
        # Rows of one group on both sides are a leak of another kind, which no share of rows describes.
        only_splits = (protocol.ignore_groups or protocol.ignore_time) and not each.plan.exposure
        rows.append((*each.names, each.plan.exposure if chooses and not only_splits else float("nan")))
    return pd.DataFrame(rows, columns=["dataset", "method", "protocol", "share"])


def _selections(honest: Sequence[Finished]) -> pd.DataFrame:
    rows = [
        (each.cell.source.name, each.cell.name, index + 1, outcome.selection_score, shown(outcome.setting))
        for each in honest
        if each.cell.has_search
        for index, (_, outcome) in each.scored.items()
    ]
    return pd.DataFrame(rows, columns=["dataset", "method", "split", "selection_score", "params"])


def _predictions(honest: Sequence[Finished]) -> dict[str, dict[str, str]]:
    packed: dict[str, dict[str, str]] = {}
    for each in honest:
        if each.cell.conditions.keeps_predictions:
            source, parts = each.cell.source, []
            for index, (_, outcome) in each.scored.items():
                part = unpack(outcome.predictions)
                rows = part["row"] if source.row_numbers is None else source.row_numbers[part["row"]]
                parts.append({**part, "row": rows, "split": np.full(len(rows), index + 1)})
            packed.setdefault(source.name, {})[each.cell.name] = pack(pooled(parts))
    return packed


def _lost_repeats(cells: Sequence[Cell]) -> Iterator[Finding]:
    troubled: dict[tuple[str, str], list[Cell]] = {}
    for cell in cells:
        if cell.failures:
            troubled.setdefault((cell.name, cell.source.name), []).append(cell)
    for (method, dataset), group in troubled.items():
        reason = next(iter(group[0].failures.values())).reason
        lost = len({(cell.role, cell.repeat) for cell in group})
        yield warning("lost-repeats", method=method, dataset=dataset, repeats=lost, reason=reason)


def _hidden_tuners(cells: Sequence[Cell]) -> list[str]:
    procedure = cells[0].method.procedure
    found_out = any(outcome.tuned_itself for cell in cells for outcome in cell.outcomes.values())
    return procedure.hidden_tuners or ([type(procedure.estimator).__name__] if found_out else [])


def _stand_ins(cells: Sequence[Cell]) -> Iterator[Finding]:
    if names := dict.fromkeys(cell.dataset.name for cell in cells if cell.stand_ins):
        yield warning("stand-in", method=cells[0].name, datasets=list(names))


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
        yield warning(
            "learner-warning",
            method=method,
            warning=examples[kind],
            datasets=dict(counts[kind]),
            n_fits=total,
        )
    if rarer := [examples[kind] for kind in commonest[MOST_WARNINGS:]]:
        yield warning("rarer-warnings", method=method, warnings=rarer)
