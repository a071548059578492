"""Evidence across data sets, each of which counts once: tests of ranks and of signed ranks."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from protocol_audit.stats.corrections import holm
from protocol_audit.stats.layout import ComparisonPlan, Layout
from protocol_audit.stats.ranking import Bools, Floats, difference
from protocol_audit.stats.results import BiasOutcome
from protocol_audit.stats.rule import Rule
from protocol_audit.stats.signed_rank import SignedRank, signed_rank, skewed_p
from protocol_audit.stats.variants import Variants
from protocol_audit.stats.verdicts import Evidence


class BiasTests(NamedTuple):
    """The tests of bias, as variants × twins."""

    p: Floats
    holm_p: Floats
    flatters: Bools
    hurts: Bools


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


class DatasetEvidence(Evidence):
    """A stack of tables of mean scores."""

    def __init__(self, layout: Layout, variants: Variants, rule: Rule) -> None:
        self.layout, self.variants, self.rule, self.alpha = layout, variants, rule, rule.alpha

    def beats(self, columns: Sequence[int]) -> Bools:
        return self.rule.beats(self.variants, columns)

    def moved(self) -> tuple[Bools, Bools]:
        return self.bias_tests.flatters, self.bias_tests.hurts

    def favoured(self, plan: ComparisonPlan, flattered: Bools) -> Bools:
        """Where both are under the protocol, it has to flatter the row significantly more."""
        twins = self.layout.twins_in(plan)
        if (both := flattered & (twins >= 0)).any():
            variant, row, column = np.nonzero(both)
            balance, p = self.shift(self.biases[variant, twins[row]], self.biases[variant, twins[column]])
            flattered[variant, row, column] = (balance > 0) & (p <= self.alpha)
        return flattered

    @cached_property
    def biases(self) -> Floats:
        """Variants × twins × data sets; NaN where either cell is missing."""
        twins, variants = self.layout.twins, self.variants
        tested = variants.take([twin.tested for twin in twins])
        gaps = difference(tested, variants.take([twin.reference for twin in twins]), variants.noise.scores)
        return np.where(np.isfinite(gaps) & np.isfinite(tested), gaps, np.nan)

    @cached_property
    def bias_tests(self) -> BiasTests:
        return self._test_biases([twin.few_draws for twin in self.layout.twins])

    def shift(self, first: Floats, second: Floats) -> SignedRank:
        """Tests whether one method's biases exceed another's."""
        floor = self.variants.noise.differences
        gaps = np.where(np.isnan(first + second), np.nan, difference(first, second, floor))
        return signed_rank(gaps, floor)

    def outcome(self, number: int) -> BiasOutcome:
        """What the first variant shows of the bias of this twin."""
        twin, tests = self.layout.twins[number], self.bias_tests
        if twin.unchanged:
            return "no change"
        if tests.flatters[0, number]:
            return "flatters"
        if tests.hurts[0, number]:
            return "hurts"
        if tests.holm_p[0, number] <= self.alpha:
            return "negligible"
        if twin.unknown_kind and self._tests_without_skew.flatters[0, number]:
            return "flatters unless tuned once"
        n_datasets = np.isfinite(self.biases[0, number]).sum()
        return "no evidence" if n_datasets >= self.layout.datasets_needed(twin, self.alpha) else "untested"

    @cached_property
    def _tests_without_skew(self) -> BiasTests:
        """As if no protocol of an unknown kind rested on one selection."""
        twins = self.layout.twins
        return self._test_biases([None if twin.unknown_kind else twin.few_draws for twin in twins])

    def _test_biases(self, few_draws: Sequence[int | None]) -> BiasTests:
        balance, p = np.empty((2, *self.biases.shape[:2]))
        floor, twins = self.variants.noise.differences, self.layout.twins
        for number, draws in enumerate(few_draws):
            balance[:, number], p[:, number] = bias_test(self.biases[:, number], floor, draws)
        # An unchanged column can never reject, so it needs no share of alpha.
        changed = np.array([not twin.unchanged for twin in twins], dtype=bool)
        adjusted = np.ones(p.shape)
        adjusted[:, changed] = holm(p[:, changed])
        matters = (adjusted <= self.alpha) & np.array([not twin.negligible for twin in twins], dtype=bool)
        return BiasTests(p, adjusted, matters & (balance > 0), matters & (balance < 0))
