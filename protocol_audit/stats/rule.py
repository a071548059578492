"""What decides that one column beats another: a test with its level, correction and margin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count

import numpy as np

from protocol_audit.known_tests import TESTS, Correction, KnownTest, Test
from protocol_audit.stats.corrections import ADJUST
from protocol_audit.stats.pair_tests import COMPUTATIONS, Settings, Tested, critical_difference
from protocol_audit.stats.ranking import Bools, Floats, Noise
from protocol_audit.stats.results import Omnibus
from protocol_audit.stats.signed_rank import datasets_needed
from protocol_audit.stats.variants import Stack, Variants


@dataclass(frozen=True)
class Rule:
    test: Test = "nemenyi"
    alpha: float = 0.05
    correction: Correction = "holm"
    margin: float | None = None

    @property
    def known(self) -> KnownTest:
        return TESTS[self.test]

    def among(self, k: int) -> "Rule":
        """The rule that decides among k columns."""
        return self if k > 2 or self.known.serves_two else replace(self, test="wilcoxon")

    def title(self, k: int) -> str:
        """Such as "Nemenyi" or "Wilcoxon–Holm"."""
        known = self.among(k).known
        return f"{known.title}–{self.correction.title()}" if known.corrected and k > 2 else known.title

    def with_gaps(self, scores: Floats) -> Floats:
        """A missing score is −inf, the worst, unless the test leaves it out. Then it is NaN."""
        return np.where(np.isinf(scores), np.nan, scores) if self.known.skips_gaps else scores

    def beats(self, variants: Variants, columns: Sequence[int]) -> Bools:
        """Whether the row is significantly better than the column, as variants × columns × columns."""
        k, n = len(columns), variants.n_datasets
        rule = self.among(k)
        beats = np.zeros((variants.size, k, k), dtype=bool)
        if k < 2 or n < rule._fewest_trusted(k):
            return beats
        if rule.test == "nemenyi":  # one distance decides, which spares an integral for each pair
            sums, _ = variants.rank_sums(columns)
            beats = sums[:, :, None] + n * critical_difference(k, n, self.alpha) <= sums[:, None, :]
        else:
            lead, p = rule.pairs(variants.take(columns), variants.noise)
            first, second = np.triu_indices(k, 1)
            beats[:, first, second] = (p <= self.alpha) & (lead > 0)
            beats[:, second, first] = (p <= self.alpha) & (lead < 0)
        if k > 2 and (omnibus := COMPUTATIONS[self.test].omnibus):
            beats &= (omnibus(variants, columns).p <= self.alpha)[:, None, None]
        return beats

    def pairs(self, scores: Floats, noise: Noise) -> Tested:
        """Every pair's test, corrected, from variants × columns × data sets."""
        settings = Settings(noise, self.alpha, self.margin or 0.0)
        lead, p = COMPUTATIONS[self.test].pairs(self.with_gaps(scores), settings)
        return Tested(lead, ADJUST[self.correction](p) if self.known.corrected else p)

    def omnibus(self, observed: Variants, columns: Sequence[int]) -> Omnibus | None:
        """The test that must reject before any pair counts, if there is one."""
        test, name = COMPUTATIONS[self.test].omnibus, self.known.omnibus
        if test is None or name is None or len(columns) < 3 or observed.n_datasets < 2:
            return None
        statistic, p, df = (values[0].tolist() for values in test(observed, columns))
        return Omnibus(name, statistic if math.isfinite(statistic) else None, tuple(df), p, p <= self.alpha)

    def work(self, n: int, k: int) -> float:
        """The cost of deciding one table, counted in scores ranked."""
        rule, pairs = self.among(k), k * (k - 1) / 2
        # Hommel's procedure loops over the pairs, and looks at all the others each time.
        correcting = pairs * (300 + pairs / 10) if rule.correction == "hommel" else 0
        return COMPUTATIONS[rule.test].work(n, k) + correcting

    def datasets_needed(self, k: int) -> int:
        """The fewest data sets with which any pair of k columns can be significant."""
        return _datasets_needed(self.among(k), k)

    def _fewest_trusted(self, k: int) -> int:
        """The fewest data sets with which a win is believed, whatever the test's approximation says."""
        if k > 2:
            # By luck alone, n data sets rank k methods alike with a probability of 1 / k!^(n − 1).
            return 1 + math.ceil(-math.log(self.alpha) / math.lgamma(k + 1))
        return 2


@lru_cache(maxsize=256)
def _datasets_needed(rule: Rule, k: int) -> int:
    # Tests of signs and signed ranks have a formula. The others are tried on ever more unanimous data sets.
    if rule.known.serves_two and not rule.known.adds_scores:
        return datasets_needed(k * (k - 1) // 2, rule.alpha)

    def suffice(n: int) -> bool:
        unanimous = np.tile(np.arange(k, dtype=float), (1, n, 1))
        return bool(replace(rule, correction="holm").beats(Stack(unanimous, Noise()), range(k)).any())

    return next(filter(suffice, count(2)))
