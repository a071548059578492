"""Whether each conclusion survives the other reasonable tests. The test that was named gives the verdict."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from protocol_audit.known_tests import TESTS, Test
from protocol_audit.stats.comparisons import oriented_pairs
from protocol_audit.stats.dataset_evidence import DatasetEvidence
from protocol_audit.stats.layout import ComparisonPlan
from protocol_audit.stats.ranking import Bools, Floats
from protocol_audit.stats.results import Comparison
from protocol_audit.stats.rule import Rule
from protocol_audit.stats.table import Table
from protocol_audit.stats.variants import Stack
from protocol_audit.stats.verdicts import Code, Codes

MOST_CONCLUSIONS = 200
MOST_FLAGGED_COMPARISONS = 5
MOST_WORK = 2e7
"""In scores ranked, about a second. A test that needs more is left out."""

Kind = Literal["spurious", "masked", "better", "no difference"]
_FLAGS: dict[Code, Kind] = {Code.SPURIOUS: "spurious", Code.MASKED: "masked"}


@dataclass(frozen=True)
class OtherTest:
    """`agrees_on` counts the pairs of the reference comparison that get the same outcome."""

    test: Test
    title: str
    agrees_on: int


@dataclass(frozen=True)
class Conclusion:
    """What the named test says of a pair in a comparison, and whether it `holds` under each other test."""

    comparison: str
    better: str
    worse: str
    kind: Kind
    holds: tuple[bool, ...]


@dataclass(frozen=True)
class OtherTests:
    """Of the reference comparison's `n_wins`, `n_firm_wins` hold under every other test.

    `n_contested_ties` counts its pairs without a winner to which some other test gives one. `conclusions`
    starts with the flags. Then come the pairs of the highlighted methods and of the best one, and among
    equals those that some test contests. `n_datasets` are fewer than the table's where the named test
    takes gaps, which the others cannot.
    """

    tests: tuple[OtherTest, ...]
    n_datasets: int
    n_pairs: int
    n_wins: int
    n_firm_wins: int
    n_contested_ties: int
    conclusions: tuple[Conclusion, ...]


def other_tests(
    table: Table,
    evidence: DatasetEvidence,
    found: Mapping[ComparisonPlan, Codes],
    reference: Comparison,
    highlighted: Sequence[str],
) -> OtherTests | None:
    """`found` holds the codes of every comparison under the named test.

    None where that test has too few data sets to conclude anything, or where no other suits the table.
    """
    flagged = [
        plan for plan, codes in found.items() if plan.role != "self" and np.isin(codes, list(_FLAGS)).any()
    ][:MOST_FLAGGED_COMPARISONS]
    others = _under_other_tests(table, evidence, n_comparisons=1 + len(flagged)) if reference.testable else []
    if not others:
        return None
    conclusions = [flag for plan in flagged for flag in _flags(table, others, plan, found[plan])]

    plan = evidence.layout.plans[0]
    labels = [table.labels[column] for column in plan.columns]
    better, worse = oriented_pairs(np.array([reference.ranks[label] for label in labels]), found[plan])
    beats = found[plan] > 0
    same = np.array([other.honestly_beats[0] for other in others]) == beats
    holds = same[:, better, worse] & same[:, worse, better]  # tests × pairs
    won, firm = beats[better, worse], holds.all(axis=0)

    def involve(names: Sequence[str]) -> Bools:
        named = np.isin(labels, names)
        return np.asarray(named[better] | named[worse])

    # The last key sorts first.
    for pair in np.lexsort((~won, firm, ~involve(list(reference.ranks)[:1]), ~involve(highlighted)))[
        :MOST_CONCLUSIONS
    ]:
        kind: Kind = "better" if won[pair] else "no difference"
        conclusions.append(
            Conclusion(
                plan.id, labels[better[pair]], labels[worse[pair]], kind, tuple(holds[:, pair].tolist())
            )
        )
    return OtherTests(
        tests=tuple(
            OtherTest(other.rule.test, other.rule.title(len(labels)), int(agrees.sum()))
            for other, agrees in zip(others, holds, strict=True)
        ),
        n_datasets=others[0].variants.n_datasets,
        n_pairs=len(won),
        n_wins=int(won.sum()),
        n_firm_wins=int((won & firm).sum()),
        n_contested_ties=int((~won & ~firm).sum()),
        conclusions=tuple(conclusions[:MOST_CONCLUSIONS]),
    )


def _flags(
    table: Table, others: Sequence[DatasetEvidence], plan: ComparisonPlan, codes: Codes
) -> Iterator[Conclusion]:
    same = np.array([other.codes(plan)[0][0] for other in others]) == codes
    labels = [table.labels[column] for column in plan.columns]
    for code, kind in _FLAGS.items():
        for row, column in np.argwhere(codes == code)[:MOST_CONCLUSIONS]:
            yield Conclusion(plan.id, labels[row], labels[column], kind, tuple(same[:, row, column].tolist()))


def _under_other_tests(table: Table, named: DatasetEvidence, n_comparisons: int) -> list[DatasetEvidence]:
    """One for each test that suits the table. All take Holm's correction, which needs no assumption."""
    values: Floats = table.values
    if named.rule.known.skips_gaps:  # the others need a full table
        values = values[np.isfinite(values).all(axis=1)]
    n, k = len(values), len(named.layout.base)
    rules = [replace(named.rule, test=test, correction="holm") for test in TESTS]
    return [
        DatasetEvidence(named.layout, Stack(values[None], table.noise), rule)
        for rule in rules
        if rule != named.rule.among(k)
        and not (rule.known.skips_gaps and named.rule.known.skips_gaps)
        and _suits(rule, table, k)
        and rule.work(n, k) * n_comparisons <= MOST_WORK
        and rule.datasets_needed(k) <= n
    ]


def _suits(rule: Rule, table: Table, k: int) -> bool:
    if k == 2 and not rule.known.serves_two:
        return False
    if rule.known.adds_scores:
        return table.commensurable
    if rule.known.skips_gaps:  # on a full table it is Wilcoxon–Holm again
        return not np.isfinite(table.values).all()
    # Without a margin, the Bayesian test is all but Wilcoxon–Holm again.
    return rule.test != "bayes" or rule.margin is not None
