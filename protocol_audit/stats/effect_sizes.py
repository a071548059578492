"""How large the difference within a pair is, across data sets, in four ways and each with its interval."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from protocol_audit.stats.estimates import Estimate, Interval, wilson
from protocol_audit.stats.ranking import Floats, Indices, Noise, differences, mean_difference
from protocol_audit.stats.results import Comparison, Pair
from protocol_audit.stats.signed_rank import EXACT_WITHOUT_TIES
from protocol_audit.stats.table import Table

MOST_PAIRS = 200
MOST_SORTED = 500
"""With more data sets, the averages of every two differences are counted and never listed."""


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
    won = float(np.mean(np.sign(gaps)) + 1) / 2
    return EffectSizes(
        pair.better,
        pair.worse,
        mean=_mean(mean, spread, n, alpha),
        shift=_hodges_lehmann(gaps, alpha),
        cohen_d=_cohen_d(mean / spread, n, alpha) if spread else None,
        win_share=Estimate(won, wilson(won, n, alpha)),
    )


def _mean(mean: float, spread: float, n: int, alpha: float) -> Estimate:
    reach = float(special.stdtrit(n - 1, 1 - alpha / 2) * spread / np.sqrt(n))
    return Estimate(mean, Interval(mean - reach, mean + reach))


def _hodges_lehmann(gaps: Floats, alpha: float) -> Estimate:
    last = len(gaps) * (len(gaps) + 1) // 2 - 1
    outside = _largest_rejected_sum(len(gaps), alpha)
    places = [last // 2, (last + 1) // 2, *([outside, last - outside] if outside >= 0 else [])]
    below, above, *limits = walsh_averages(gaps, places)
    return Estimate(below / 2 + above / 2, Interval(*limits) if limits else None)


def walsh_averages(gaps: Floats, places: Sequence[int]) -> list[float]:
    """Of the averages of every two differences in ascending order, those at these places near the middle."""
    halves = np.sort(gaps) / 2
    if len(gaps) <= MOST_SORTED:
        first, second = np.triu_indices(len(gaps))
        return list(np.sort(halves[first] + halves[second])[list(places)].tolist())
    return [_counted_average(halves, place) for place in places]


def _counted_average(halves: Floats, place: int) -> float:
    """Bisects the value up to which there are so many averages."""
    rows = np.arange(len(halves))

    def partners(value: float) -> Indices:
        """For each difference, how many of the later ones, and itself, average at most this with it."""
        return np.asarray(np.maximum(np.searchsorted(halves, value - halves, side="right") - rows, 0))

    # The middle three fifths of the averages lie between these, however far the extremes do.
    low, high = 2 * halves[len(halves) // 10], 2 * halves[-len(halves) // 10]
    for _ in range(64):
        middle = low / 2 + high / 2
        low, high = (low, middle) if partners(middle).sum() > place else (middle, high)
    counts = partners(high)
    return float((halves + halves[rows + counts - 1])[counts > 0].max())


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
