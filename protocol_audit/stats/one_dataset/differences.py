"""Method against method on one data set, by the corrected resampled t-test."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from protocol_audit.known_tests import Correction
from protocol_audit.scores import REFERENCE
from protocol_audit.stats.corrections import ADJUST, holm
from protocol_audit.stats.correlated_t import Posterior
from protocol_audit.stats.estimates import Interval
from protocol_audit.stats.one_dataset.estimates import uncertainty
from protocol_audit.stats.one_dataset.series import Series, independent_sum
from protocol_audit.stats.results import Bayes

# Scores that are equal on paper differ by about this share of their size, once they have been summed.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Difference:
    """By how much the column `better` leads the column `worse`, in the metric's units.

    `interval` and `p` are the corrected resampled t-test's as published, or None where a single split allows
    no test. `one_repeat_p` gives no credit for repeats of the folds, and `adjusted_p` corrects that for the
    number of pairs. `significant` and `equivalent` allow for both. `equivalent` is None without a margin.
    """

    dataset: str
    metric: str
    protocol: str
    better: str
    worse: str
    mean: float
    interval: Interval | None
    p: float | None
    one_repeat_p: float | None
    adjusted_p: float | None
    significant: bool
    equivalent: bool | None
    bayes: Bayes | None
    methods: tuple[str, str]
    """The better and the worse, without their protocols."""

    @property
    def is_repeated(self) -> bool:
        """Whether repeats of the folds set the verdict's test apart from the published one."""
        return not math.isclose(self.p or 0, self.one_repeat_p or 0)


def differences_among(
    lineup: Sequence[Series],
    alpha: float,
    *,
    margin: float | None = None,
    correction: Correction | None = None,
    bayes: bool = False,
    unpaired: Collection[Series] = (),
) -> list[Difference]:
    """Every pair of these columns of one data set and metric. The `unpaired` have splits of their own."""
    ranked = sorted(lineup, key=lambda series: -series.sign * series.mean)
    pairs = list(combinations(ranked, 2))
    if not pairs:
        return []
    paired = [first not in unpaired and second not in unpaired for first, second in pairs]
    cautious = [
        lead_of(*pair, is_paired, credit_repeats=False) for pair, is_paired in zip(pairs, paired, strict=True)
    ]
    adjusted = ADJUST[correction or "holm"](np.array([lead.p if lead else 1.0 for lead in cautious]))
    alike = holm(np.array([lead.equivalence_p(margin) if lead and margin else 1.0 for lead in cautious]))
    differences = []
    for index, (first, second) in enumerate(pairs):
        lead, careful = lead_of(first, second, paired[index]), cautious[index]
        differences.append(
            Difference(
                dataset=first.dataset,
                metric=first.metric,
                protocol=second.protocol if first.protocol == REFERENCE else first.protocol,
                better=first.label,
                worse=second.label,
                mean=lead.mean if lead else abs(first.mean - second.mean),
                interval=lead.interval(alpha) if lead else None,
                p=lead.p if lead else None,
                one_repeat_p=careful.p if careful else None,
                adjusted_p=float(adjusted[index]) if lead else None,
                significant=bool(adjusted[index] <= alpha),
                equivalent=None if margin is None else bool(alike[index] <= alpha),
                bayes=lead.probabilities(margin or 0.0) if lead and bayes else None,
                methods=(first.method, second.method),
            )
        )
    return differences


def lead_of(
    first: Series, second: Series, paired: bool = True, credit_repeats: bool = True
) -> Posterior | None:
    """The distribution of how much better the first is."""
    if not paired:
        one, other = uncertainty(first), uncertainty(second)
        if one is None or other is None:
            return None
        return independent_sum(
            replace(one, mean=first.sign * one.mean), replace(other, mean=-first.sign * other.mean)
        )
    gaps = first.sign * (first.scores - second.scores).dropna()
    gaps = gaps.where(gaps.abs() > ROUNDING * first.scores.abs().max(), 0.0)
    if (lead := first.over_splits(gaps, credit_repeats)) is None and len(first.jackknife) == len(
        second.jackknife
    ):
        return first.over_blocks(float(gaps.mean()), first.jackknife - second.jackknife)
    return lead
