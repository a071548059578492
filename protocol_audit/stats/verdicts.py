"""The rules. Every decision, on the observed table or an altered or simulated one, is made here."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from protocol_audit.stats.corrections import holm
from protocol_audit.stats.layout import ComparisonPlan, Layout
from protocol_audit.stats.ranking import Bools, Floats, difference
from protocol_audit.stats.results import Verdict
from protocol_audit.stats.rule import Rule
from protocol_audit.stats.signed_rank import SignedRank, signed_rank, skewed_p
from protocol_audit.stats.variants import Variants

Codes = NDArray[np.int8]


class Code(IntEnum):
    """What became of "row beats column"."""

    NOTHING = 0
    SIGNIFICANT = 1
    SPURIOUS = 2
    MASKED = 3
    FRAGILE = 4
    CONFIRMED = 5
    MIXED = 6


VERDICTS: dict[int, Verdict] = {
    Code.SPURIOUS: "spurious",
    Code.MASKED: "masked",
    Code.FRAGILE: "fragile",
    Code.CONFIRMED: "confirmed",
    Code.MIXED: "mixed-protocols",
}


class BiasTests(NamedTuple):
    """The tests of bias, as variants × twins."""

    p: Floats
    holm_p: Floats
    flatters: Bools
    harms: Bools


def bias_test(biases: Floats, floor: float, few_draws: int | None) -> SignedRank:
    """The signed-rank test of variants × data sets, allowing for skew where they rest on `few_draws`."""
    balance, p = signed_rank(biases, floor)
    if few_draws:
        counts = np.isfinite(biases).sum(axis=1)
        for count in np.unique(counts[counts > 0]).tolist():
            # Skewed luck passes only for flattery, so a harmful protocol keeps the plain p-value.
            flattering = (counts == count) & (balance > 0)
            p[flattering] = np.maximum(p[flattering], skewed_p(balance[flattering], count, few_draws))
    return SignedRank(balance, p)


class DatasetEvidence:
    """Applies the rules to a stack of tables. Matrices are variants × columns × columns."""

    def __init__(self, layout: Layout, variants: Variants, rule: Rule) -> None:
        self.layout, self.variants, self.rule, self.alpha = layout, variants, rule, rule.alpha

    @cached_property
    def biases(self) -> Floats:
        """Variants × twins × data sets; NaN where either cell is missing."""
        twins, variants = self.layout.twins, self.variants
        tested = variants.take([twin.tested for twin in twins])
        gaps = difference(tested, variants.take([twin.reference for twin in twins]), variants.noise.scores)
        return np.where(np.isfinite(gaps) & np.isfinite(tested), gaps, np.nan)

    @cached_property
    def bias_tests(self) -> BiasTests:
        """Whether each protocol flatters each method. No win is called spurious without that."""
        balance, p = np.empty((2, *self.biases.shape[:2]))
        for number, twin in enumerate(self.layout.twins):
            balance[:, number], p[:, number] = bias_test(
                self.biases[:, number], self.variants.noise.differences, twin.few_draws
            )
        # An unchanged column can never reject, so it needs no share of alpha.
        live = np.array([not twin.unchanged for twin in self.layout.twins], dtype=bool)
        adjusted = np.ones(p.shape)
        adjusted[:, live] = holm(p[:, live])
        rejects = adjusted <= self.alpha
        return BiasTests(p, adjusted, rejects & (balance > 0), rejects & (balance < 0))

    def beats(self, columns: Sequence[int]) -> Bools:
        """Whether the row is significantly better than the column."""
        return self.rule.beats(self.variants, columns)

    @cached_property
    def honestly_beats(self) -> Bools:
        return self.beats(self.layout.base)

    def codes(self, plan: ComparisonPlan) -> tuple[Codes, Bools]:
        """Each ordered pair's `Code`, and `beats` within this comparison."""
        if plan.role == "self":
            return self._against_itself(self.layout.twin_of[plan.columns[0]])
        # The code of a win that the protocol leaves as it is.
        standing = np.where(self.layout.mixed, Code.MIXED, Code.SIGNIFICANT).astype(np.int8)
        honest = self.honestly_beats
        if plan.role == "reference":
            return honest * standing, honest
        beats = self.beats(plan.columns)
        standing[self.layout.verifiable] = Code.CONFIRMED
        codes = (beats & honest) * standing
        gained = beats & ~honest
        # A pair that turned round has one verdict, on the side of its new winner.
        turned = gained & honest.swapaxes(1, 2)
        lost = honest & ~beats & ~turned.swapaxes(1, 2)
        codes[gained | lost] = Code.FRAGILE
        codes[self._flattered_more(plan, gained)] = Code.SPURIOUS
        # A win is masked where the protocol flatters the loser, so rows and columns change places.
        codes[self._flattered_more(plan, lost.swapaxes(1, 2)).swapaxes(1, 2)] = Code.MASKED
        return codes, beats

    def _flattered_more(self, plan: ComparisonPlan, asked: Bools) -> Bools:
        """Of the pairs asked about, those where the protocol flatters the row, and more than the column."""
        twins = np.array([self.layout.twin_of.get(column, -1) for column in plan.columns])
        flattered: Bools = asked & (self.bias_tests.flatters[:, twins] & (twins >= 0))[:, :, None]
        if (both := flattered & (twins >= 0)).any():
            variant, row, column = np.nonzero(both)
            balance, p = self.shift(self.biases[variant, twins[row]], self.biases[variant, twins[column]])
            flattered[variant, row, column] = (balance > 0) & (p <= self.alpha)
        return flattered

    def shift(self, first: Floats, second: Floats) -> SignedRank:
        """Tests whether one method's biases exceed another's."""
        floor = self.variants.noise.differences
        gaps = np.where(np.isnan(first + second), np.nan, difference(first, second, floor))
        return signed_rank(gaps, floor)

    def _against_itself(self, twin: int) -> tuple[Codes, Bools]:
        codes = np.zeros((self.variants.size, 2, 2), dtype=np.int8)
        codes[self.bias_tests.flatters[:, twin], 0, 1] = Code.SPURIOUS
        codes[self.bias_tests.harms[:, twin], 1, 0] = Code.FRAGILE
        return codes, codes > 0
