"""Whether results outlive resampled splits, rounding, standard errors and the loss of a data set.

Altered tables go through the same rules as the observed one. The check of standard errors is harsh: a table
does not say how its columns pair, so they move independently.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from protocol_audit.stats import variants
from protocol_audit.stats.dataset_evidence import DatasetEvidence
from protocol_audit.stats.layout import ComparisonPlan
from protocol_audit.stats.ranking import Bools, Floats, Indices
from protocol_audit.stats.results import Firmness
from protocol_audit.stats.table import Table
from protocol_audit.stats.variants import Variants
from protocol_audit.stats.verdicts import Codes

MOST_DRAWS, FEWEST_DRAWS = 1000, 20
# Work is counted in scores ranked. It depends on the table's shape alone, so that results repeat.
USUAL_WORK, MOST_WORK, WORK_AT_ONCE = 5e6, 3e8, 1e6

Cell = tuple[int, int]
Hinges = dict[tuple[str, int, int], list[str]]
"""By comparison, winner and loser: the data sets without any one of which the pair loses its code."""


@dataclass(frozen=True)
class Firmnesses:
    """By comparison and (winner, loser) position. `skipped` names the checks that would take too long."""

    of: Mapping[str, Mapping[Cell, Firmness]]
    draws: int
    skipped: tuple[str, ...]


class Alteration(NamedTuple):
    """A way to draw tables like the observed one, if the table has what that takes."""

    name: str
    applies: bool
    draw: Callable[[Table, int, np.random.Generator], Variants]


def measure_firmness(
    table: Table, evidence: DatasetEvidence, found: Mapping[ComparisonPlan, Codes], seed: int
) -> Firmnesses:
    """For every pair with a code in `found`, how often altered tables give it the same code."""
    found = {plan: codes for plan, codes in found.items() if codes.any()}
    if not found:
        return Firmnesses({}, 0, ())
    n = len(table.datasets)
    ranking, testing = _work(found, evidence, n)
    work = ranking + testing
    draws = int(np.clip(USUAL_WORK / work, FEWEST_DRAWS, MOST_DRAWS))
    skipped = []

    shares: list[Mapping[ComparisonPlan, Floats] | None] = []
    for stream, alteration in enumerate(_alterations(table)):
        if alteration.applies and draws * work <= MOST_WORK:
            rng = np.random.default_rng([seed, stream])
            stacks = (alteration.draw(table, len(batch), rng) for batch in _batches(draws, work))
            shares.append(_shares_held(stacks, draws, evidence, found))
        else:
            shares.append(None)
            if alteration.applies:
                skipped.append(alteration.name)

    hinges = None
    if n > 1 and n * testing <= MOST_WORK:
        hinges = _hinges(table, _batches(n, testing), evidence, found)
    elif n > 1:
        skipped.append("leaving one data set out")
    by_comparison = {plan.id: _by_pair(plan, codes, shares, hinges) for plan, codes in found.items()}
    return Firmnesses(by_comparison, draws, tuple(skipped))


def _alterations(table: Table) -> list[Alteration]:
    """In the order of the fields of `Firmness`."""
    return [
        Alteration("resampled splits", any(len(splits) > 1 for splits in table.splits), variants.resampled),
        Alteration("rounding", bool((table.resolution > 0).any()), variants.unrounded),
        Alteration("standard errors", bool(np.isfinite(table.errors).any()), variants.jittered),
    ]


def _held(
    stack: Variants, evidence: DatasetEvidence, found: Mapping[ComparisonPlan, Codes]
) -> Iterator[tuple[ComparisonPlan, Bools]]:
    """For each comparison, as variants × columns × columns: whether a pair keeps its code."""
    again = DatasetEvidence(evidence.layout, stack, evidence.rule)
    for plan, codes in found.items():
        yield plan, again.codes(plan)[0] == codes


def _shares_held(
    stacks: Iterable[Variants], draws: int, evidence: DatasetEvidence, found: Mapping[ComparisonPlan, Codes]
) -> dict[ComparisonPlan, Floats]:
    totals = {plan: np.zeros(codes.shape) for plan, codes in found.items()}
    for stack in stacks:
        for plan, same in _held(stack, evidence, found):
            totals[plan] += same.sum(axis=0)
    return {plan: total / draws for plan, total in totals.items()}


def _hinges(
    table: Table, batches: Iterable[Indices], evidence: DatasetEvidence, found: Mapping[ComparisonPlan, Codes]
) -> Hinges:
    hinges: Hinges = defaultdict(list)
    for omitted in batches:
        for plan, same in _held(variants.LeftOut(table, omitted), evidence, found):
            rows, columns = np.nonzero(~same.all(axis=0) & (found[plan] > 0))
            for variant, pair in np.argwhere(~same[:, rows, columns]).tolist():
                hinges[plan.id, rows[pair], columns[pair]].append(table.datasets[omitted[variant]])
    return hinges


def _by_pair(
    plan: ComparisonPlan,
    codes: Codes,
    shares: Sequence[Mapping[ComparisonPlan, Floats] | None],
    hinges: Hinges | None,
) -> dict[Cell, Firmness]:
    rows, columns = np.nonzero(codes)
    held = [share[plan][rows, columns].tolist() if share else [None] * len(rows) for share in shares]
    firmness = {}
    for row, column, resampled, rounding, errors in zip(rows.tolist(), columns.tolist(), *held, strict=True):
        hinges_on = None if hinges is None else tuple(hinges.get((plan.id, row, column), ()))
        firmness[row, column] = Firmness(resampled, rounding, errors, hinges_on)
    return firmness


def _work(found: Mapping[ComparisonPlan, Codes], evidence: DatasetEvidence, n: int) -> tuple[float, float]:
    """For one altered table: the work of ranking it, and of testing it once ranked."""
    k = len(evidence.layout.base)
    plans = 1 + sum(plan.role not in ("self", "reference") for plan in found)
    return plans * k * n, plans * evidence.rule.work(n, k) + len(evidence.layout.twins) * n


def _batches(count: int, work: float) -> list[Indices]:
    return np.array_split(np.arange(count), min(count, int(count * work // WORK_AT_ONCE) + 1))
