"""Missing cells: the three treatments, and whether the choice among them matters."""

from dataclasses import replace
from typing import NamedTuple, get_args

import numpy as np

from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.stats.dataset_evidence import DatasetEvidence
from protocol_audit.stats.layout import Layout
from protocol_audit.stats.results import Missing, MissingCells, MissingChoice
from protocol_audit.stats.rule import Rule
from protocol_audit.stats.table import Table
from protocol_audit.stats.variants import observed
from protocol_audit.stats.verdicts import Code

CHOICES: tuple[Missing, ...] = get_args(Missing)


class _Outcome(NamedTuple):
    """`verdicts` holds (comparison, winner, loser, code) for every pair that has a code."""

    summary: MissingChoice
    labels: set[str]
    verdicts: set[tuple[str, str, str, int]]


def resolve_missing(table: Table, choice: Missing | None, rule: Rule) -> tuple[Table, MissingCells | None]:
    """Apply the choice. The others are tried too, so that the report can say whether it matters.

    "worst" counts a gap as the largest loss in ranks and signed ranks, but keeps it out of means and biases.
    """
    gaps = np.isinf(table.values) & [not key.averaged for key in table.keys]
    if not gaps.any() or rule.known.skips_gaps:
        return table, None
    tables = {option: _treat(table, option) for option in CHOICES}
    if choice is None:
        row, column = np.argwhere(gaps)[0]
        more = f", and lacks {gaps.sum() - 1:,} more" if gaps.sum() > 1 else ""
        raise NeedsFlags(
            f"The table has no score for {table.labels[column]} on {table.datasets[row]}{more}. "
            "Fill in what is missing, or choose what to do.",
            *(
                Fix("", ("--missing", option), effect=_leaves(option, table, treated))
                for option, treated in tables.items()
                if treated is not None
            ),
            Fix("", ("--test", "skillings-mack"), effect="uses every score there is"),
        )
    treated = tables[choice]
    if treated is None:
        raise AuditError(
            f"--missing {choice} leaves nothing to compare. Choose another, such as --missing worst."
        )
    outcomes = {option: _outcome(tables[option], option, rule) for option in CHOICES}
    dropped = sorted({*table.datasets} - {*treated.datasets}) + sorted({*table.labels} - {*treated.labels})
    chosen = outcomes[choice]
    choices = tuple(
        replace(other.summary, n_changed_pairs=_changed_pairs(chosen, other)) for other in outcomes.values()
    )
    return treated, MissingCells(
        n_cells=int(gaps.sum()),
        chosen=choice,
        dropped=tuple(dropped),
        choices=choices,
        changes_verdict=any(
            other.n_changed_pairs or other.best not in ((), chosen.summary.best) for other in choices
        ),
    )


def _leaves(choice: Missing, table: Table, treated: Table) -> str:
    if choice == "drop-datasets":
        return f"keeps {len(treated.datasets):,} of {len(table.datasets):,} data sets"
    if choice == "drop-methods":
        return f"keeps {len(set(treated.labels)):,} of {len(set(table.labels)):,} columns"
    return "ranks missing cells last"


def _treat(table: Table, choice: Missing) -> Table | None:
    present = np.isfinite(table.values)
    rows, columns = np.arange(len(table.datasets)), np.arange(len(table.keys))
    if choice == "drop-datasets":
        rows = rows[present.all(axis=1)]
    elif choice == "drop-methods":
        complete = np.asarray(present.all(axis=0))
        # Without its reference, an audited column would pass into the reference comparison.
        for twin in Layout(table.keys).twins:
            complete[[twin.column, twin.tested]] &= complete[twin.reference]
        columns = columns[complete]
    shown = sum(not table.keys[column].averaged for column in columns)
    return table.subset(rows, columns) if len(rows) and shown > 1 else None


def _outcome(table: Table | None, choice: Missing, rule: Rule) -> _Outcome:
    if table is None:
        return _Outcome(MissingChoice(choice, 0, 0, (), 0, 0), set(), set())
    layout, variants = Layout.of(table, rule.margin), observed(table)
    evidence = DatasetEvidence(layout, variants, rule)
    verdicts = set()
    for plan in layout.plans:
        codes = evidence.codes(plan)[0][0]
        if plan.role != "reference":  # the rest would only repeat the reference
            codes = codes * np.isin(codes, (Code.SPURIOUS, Code.MASKED))
        labels = [table.labels[column] for column in plan.columns]
        for (row, column), code in zip(np.argwhere(codes).tolist(), codes[codes > 0].tolist(), strict=True):
            verdicts.add((plan.id, labels[row], labels[column], code))
    sums = variants.rank_sums(layout.base)[0][0]
    summary = MissingChoice(
        choice=choice,
        n_datasets=len(table.datasets),
        n_columns=len(set(table.labels)),
        best=tuple(table.labels[layout.base[index]] for index in np.flatnonzero(sums == sums.min())),
        n_significant=sum(verdict[0] == "reference" for verdict in verdicts),
        n_spurious=sum(verdict[3] == Code.SPURIOUS for verdict in verdicts),
    )
    return _Outcome(summary, set(table.labels), verdicts)


def _changed_pairs(chosen: _Outcome, other: _Outcome) -> int:
    """How many pairs the other treatment would judge otherwise, among the columns that both keep."""
    shared = chosen.labels & other.labels
    pairs = {
        frozenset(verdict[1:3])
        for verdict in chosen.verdicts ^ other.verdicts
        if verdict[1] in shared and verdict[2] in shared
    }
    return len(pairs)
