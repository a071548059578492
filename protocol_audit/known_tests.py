"""The tests that can decide between methods, one row each.

The command line, the study file and the report's wording all read this table, so it imports nothing heavy.
A new test is a row here and an entry in `stats.pair_tests`.
"""

from dataclasses import dataclass
from typing import Literal, get_args

Test = Literal[
    "nemenyi", "wilcoxon", "dunn", "quade", "aligned-ranks", "skillings-mack", "sign", "t", "bayes"
]
Correction = Literal["holm", "shaffer", "finner", "hommel"]

CORRECTIONS: tuple[Correction, ...] = get_args(Correction)


@dataclass(frozen=True)
class KnownTest:
    title: str
    """Of the test of a pair, as it stands before "test" or before the name of a correction."""

    omnibus: str | None = "Friedman"
    """The test of three or more methods together that must reject before any pair counts."""

    corrected: bool = True
    """Whether its p-values go through a correction for the number of pairs."""

    serves_two: bool = False
    """Whether it also decides between just two methods. Otherwise Wilcoxon's test does."""

    by_rank_gap: bool = False
    """Whether it decides by the gap between mean ranks alone, so that the bars of a diagram skip nobody."""

    skips_gaps: bool = False
    """Whether it takes a table with missing cells as it is."""

    adds_scores: bool = False
    """Whether it adds up differences from several data sets, which then need one scale."""


TESTS: dict[Test, KnownTest] = {
    "nemenyi": KnownTest("Nemenyi", corrected=False, by_rank_gap=True),
    "wilcoxon": KnownTest("Wilcoxon", serves_two=True),
    "dunn": KnownTest("Dunn", by_rank_gap=True),
    "quade": KnownTest("Quade", omnibus="Quade"),
    "aligned-ranks": KnownTest("aligned-ranks", omnibus="aligned-ranks", adds_scores=True),
    "skillings-mack": KnownTest("Wilcoxon", omnibus="Skillings–Mack", serves_two=True, skips_gaps=True),
    "sign": KnownTest("sign", serves_two=True),
    "t": KnownTest("paired t", serves_two=True, adds_scores=True),
    "bayes": KnownTest("Bayesian signed-rank", omnibus=None, corrected=False, serves_two=True),
}
