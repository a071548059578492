"""The whole result of `analyse`."""

from dataclasses import dataclass, field
from typing import Literal

from protocol_audit.findings import Finding
from protocol_audit.known_tests import Correction, Test
from protocol_audit.stats.aggregates import Aggregates
from protocol_audit.stats.effect_sizes import EffectSizes
from protocol_audit.stats.other_tests import OtherTests
from protocol_audit.stats.results import Bias, BreakEven, Column, Comparison

Missing = Literal["drop-datasets", "drop-methods", "worst"]
Outcome = Literal[
    "holds", "spurious", "fragile", "masked", "not-significant", "reversed", "unverifiable", "too-few"
]


@dataclass(frozen=True)
class Claim:
    """A paper's claim that the method `better` beats the method `worse`.

    Without `better_protocol`, it is answered under each audited protocol. Without `worse_protocol`, both
    methods are under the same one, where the scores allow.
    """

    better: str
    worse: str
    better_protocol: str | None = None
    worse_protocol: str | None = None


@dataclass(frozen=True)
class Answer:
    """What became of a claim. `better` and `worse` are the labels it was tested on, in `comparison`."""

    claim: Claim
    better: str
    worse: str
    comparison: str
    outcome: Outcome
    message: str = ""


@dataclass(frozen=True)
class MissingChoice:
    """What one treatment of missing cells leaves. `best` is empty if it leaves nothing to compare."""

    choice: Missing
    n_datasets: int
    n_columns: int
    best: tuple[str, ...]
    n_significant: int
    n_spurious: int
    n_changed_pairs: int = 0
    """How many pairs have another outcome than under the treatment that was chosen."""


@dataclass(frozen=True)
class MissingCells:
    """The treatment chosen, what it dropped, and whether another would have changed the verdict."""

    n_cells: int
    chosen: Missing
    dropped: tuple[str, ...]
    choices: tuple[MissingChoice, ...]
    changes_verdict: bool
    message: str = ""


@dataclass(frozen=True)
class Analysis:
    """Ranks, tests, bias and findings. Every `message` is empty until the report words it.

    `findings` runs from most to least important. `comparisons` starts with the reference, which a single
    method does not have.
    `commensurable` is False where data sets have different scales: then quote `Bias.relative`, not means.
    `unit` follows a difference in a sentence: "points", or empty.
    `draws` is the number of altered tables behind each share in a `Firmness`.
    `highlighted` holds the labels of the columns that the figures point out.
    `other_tests`, `effect_sizes` and `aggregates` are about the reference comparison, across data sets.
    """

    metric: str
    unit: str
    higher_is_better: bool
    alpha: float
    test: Test
    commensurable: bool
    datasets: tuple[str, ...] = field(repr=False)
    columns: tuple[Column, ...] = field(repr=False)
    comparisons: tuple[Comparison, ...] = field(repr=False)
    bias: tuple[Bias, ...] = field(repr=False)
    findings: tuple[Finding, ...] = field(repr=False)
    break_even: tuple[BreakEven, ...] = field(default=(), repr=False)
    answers: tuple[Answer, ...] = field(default=(), repr=False)
    missing: MissingCells | None = field(default=None, repr=False)
    draws: int = field(default=0, repr=False)
    correction: Correction | None = field(default=None, repr=False)
    margin: float | None = field(default=None, repr=False)
    highlighted: tuple[str, ...] = field(default=(), repr=False)
    other_tests: OtherTests | None = field(default=None, repr=False)
    effect_sizes: tuple[EffectSizes, ...] = field(default=(), repr=False)
    aggregates: Aggregates | None = field(default=None, repr=False)

    def comparison(self, identifier: str) -> Comparison:
        """The comparison with this `id`."""
        return {comparison.id: comparison for comparison in self.comparisons}[identifier]
