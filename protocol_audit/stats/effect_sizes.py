"""How large the difference within a pair is, across data sets, in four ways and each with its interval."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from protocol_audit.stats.estimates import Estimate, Interval
from protocol_audit.stats.ranking import Floats, Noise, differences, mean_difference
from protocol_audit.stats.results import Comparison, Pair
from protocol_audit.stats.signed_rank import EXACT_WITHOUT_TIES
from protocol_audit.stats.table import Table

MOST_PAIRS = 200


@dataclass(frozen=True)
class EffectSizes:
    """Over the data sets on which both have a score. Positive favours `better`.

    `mean` is the mean difference, with Student's interval. `shift` is Hodges and Lehmann's median of the
    averages of every two differences, with the interval of the signed-rank test. `cohen_d` is the mean
    difference over its standard deviation, with the noncentral t interval; None if that is zero.
    `win_share` is the share of data sets won, a tie counting half, with Wilson's interval.
    No interval is corrected for the number of pairs.
    """

    better: str
    worse: str
    mean: Estimate
    shift: Estimate
    cohen_d: Estimate | None
    win_share: Estimate


def effect_sizes(
    table: Table, comparison: Comparison, alpha: float, highlighted: Collection[str] = ()
) -> tuple[EffectSizes, ...]:
    """For the pairs of the highlighted labels, and then those of the best methods."""
    scores = np.where(np.isinf(table.values), np.nan, table.values)
    column = {key.label: index for index, key in enumerate(table.keys) if not key.averaged}
    pairs = sorted(comparison.pairs, key=lambda pair: {pair.better, pair.worse}.isdisjoint(highlighted))
    sizes = []
    for pair in pairs[:MOST_PAIRS]:
        gaps = differences(scores[:, column[pair.better]], scores[:, column[pair.worse]], table.noise)
        gaps = gaps[~np.isnan(gaps)]
        if len(gaps) > 1:
            sizes.append(_of_pair(pair, gaps, table.noise, alpha))
    return tuple(sizes)


def _of_pair(pair: Pair, gaps: Floats, noise: Noise, alpha: float) -> EffectSizes:
    mean, n = float(mean_difference(gaps)), len(gaps)
    # Differences that are equal but for floating-point noise have no spread. Unlike a sum of squares, hypot
    # does not overflow on a diverged score.
    spread = math.hypot(*(gaps - mean)) / math.sqrt(n - 1) if np.ptp(gaps) > noise.differences else 0.0
    return EffectSizes(
        pair.better,
        pair.worse,
        mean=_mean(mean, spread, n, alpha),
        shift=_hodges_lehmann(gaps, alpha),
        cohen_d=_cohen_d(mean / spread, n, alpha) if spread else None,
        win_share=_wilson(float(np.mean(np.sign(gaps)) + 1) / 2, n, alpha),
    )


def _mean(mean: float, spread: float, n: int, alpha: float) -> Estimate:
    reach = float(special.stdtrit(n - 1, 1 - alpha / 2) * spread / np.sqrt(n))
    return Estimate(mean, Interval(mean - reach, mean + reach))


def _hodges_lehmann(gaps: Floats, alpha: float) -> Estimate:
    first, second = np.triu_indices(len(gaps))
    averages = np.sort(gaps[first] / 2 + gaps[second] / 2)
    outside = _largest_rejected_sum(len(gaps), alpha)
    interval = Interval(float(averages[outside]), float(averages[-1 - outside])) if outside >= 0 else None
    return Estimate(float(np.median(averages)), interval)


@lru_cache(maxsize=64)
def _largest_rejected_sum(n: int, alpha: float) -> int:
    """The largest sum of ranks at which the two-sided signed-rank test rejects; negative if it never does."""
    total = n * (n + 1) // 2
    if n > EXACT_WITHOUT_TIES:
        return int(total / 2 - 0.5 + special.ndtri(alpha / 2) * np.sqrt(total * (2 * n + 1) / 12))
    ways = np.zeros(total + 1)  # of choosing the ranks that are positive, by their sum
    ways[0] = 1
    for step in range(1, n + 1):
        ways[step:] += ways[:-step]
    return int(np.searchsorted(np.cumsum(ways) / 2.0**n, alpha / 2, side="right")) - 1


def _cohen_d(d: float, n: int, alpha: float) -> Estimate:
    limits = special.nctdtrinc(n - 1, [1 - alpha / 2, alpha / 2], d * np.sqrt(n)) / np.sqrt(n)
    # scipy's search gives up on an enormous d.
    return Estimate(d, Interval(*limits.tolist()) if limits[0] < d < limits[1] else None)


def _wilson(share: float, n: int, alpha: float) -> Estimate:
    z = float(special.ndtri(1 - alpha / 2))
    centre = (n * share + z**2 / 2) / (n + z**2)
    reach = z * (n * share * (1 - share) + z**2 / 4) ** 0.5 / (n + z**2)
    return Estimate(share, Interval(max(0.0, centre - reach), min(1.0, centre + reach)))
