"""Wilcoxon's two-sided signed-rank test, for many samples at once.

Zeros are ranked and then split between the two sums. The p-value is conditional on them and on ties, so that
it never claims more than the signs can show: identical columns give 1 at every size.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from protocol_audit.stats.ranking import Floats, midranks

# The p-value is exact up to so many non-zero differences, and from the normal approximation beyond. Each
# pattern of ties or zeros needs a distribution of its own, which makes that limit lower.
EXACT_WITHOUT_TIES = 50
EXACT_WITH_TIES = 25
MOST_SIMULATED = 200
"""Data sets in a simulated null distribution."""


class SignedRank(NamedTuple):
    """`balance` is the positive rank sum minus the negative one."""

    balance: Floats
    p: Floats


def signed_rank(differences: Floats, floor: float = 0.0) -> SignedRank:
    """Test along the last axis. NaN is left out, and sizes within `floor` of each other tie."""
    shape, n = differences.shape[:-1], differences.shape[-1]
    rows = differences.reshape(-1, n)
    signed = signed_ranks(rows, floor)
    balance, variance = signed.sum(axis=1), np.einsum("ij,ij->i", signed, signed)
    p = 2 * special.ndtr(-np.abs(balance) / np.sqrt(np.maximum(variance, 1)))

    counts = np.count_nonzero(signed, axis=1)
    # Ties lower the sum of squared ranks, so only 1, 2, …, n reach this one.
    untied = (variance == counts * (counts + 1) * (2 * counts + 1) / 6) & (counts <= EXACT_WITHOUT_TIES)
    untied &= counts == (~np.isnan(rows)).sum(axis=1)
    twice_smaller_sum = (np.abs(signed).sum(axis=1) - np.abs(balance)).astype(int)
    for count in np.unique(counts[untied]).tolist():
        chosen = untied & (counts == count)
        p[chosen] = _exact_p(tuple(range(2, 2 * count + 1, 2)))[twice_smaller_sum[chosen]]
    for row in np.flatnonzero(~untied & (counts <= EXACT_WITH_TIES)):
        doubled = (2 * np.abs(signed[row, n - counts[row] :])).astype(int)
        p[row] = _exact_p(tuple(doubled.tolist()))[twice_smaller_sum[row]]
    return SignedRank(balance.reshape(shape), p.reshape(shape))


def signed_ranks(rows: Floats, floor: float = 0.0) -> Floats:
    """Each row's, in order of size; zero for a zero or NaN."""
    absent = np.isnan(rows)
    rows = np.where(absent, 0.0, rows)
    # Non-negative floats sort as their bits do. With the sign in the last bit, no slow argsort is needed.
    one = np.uint64(1)
    keys = (np.abs(rows).view(np.uint64) << one) | (rows > 0)
    keys.sort(axis=1)
    sizes = (keys >> one).view(np.float64)
    ranks = midranks(np.where(sizes > 0, sizes, -np.inf), floor) - absent.sum(axis=1, keepdims=True)
    return np.asarray(ranks * (2.0 * (keys & one) - (sizes > 0)))


@lru_cache(maxsize=1024)
def _exact_p(doubled_ranks: tuple[int, ...]) -> Floats:
    """The p-value for each value of twice the smaller rank sum, over all flips of sign."""
    ways = np.zeros(sum(doubled_ranks) // 2 + 1)
    ways[0] = 1
    for step in doubled_ranks:
        ways[step:] += ways[:-step]
    return np.asarray(np.minimum(2 * np.cumsum(ways) / 2.0 ** len(doubled_ranks), 1))


def datasets_needed(n_tests: int, alpha: float, chance: float = 0.5) -> int:
    """The fewest data sets with which the first of `n_tests` Holm-corrected tests can reject.

    `chance` is how often a difference is positive under the null hypothesis.
    """
    return math.ceil(math.log(alpha / (2 * n_tests)) / math.log(chance) - 1e-9)


# One selection's loss is about quadratic in its error, so it usually beats the mean of many and now and then
# loses badly: its bias is skewed, though zero on average. The worst case, a single hyperparameter that
# matters and no other noise, is 1 − χ²(d) / d for the average of d draws: the null distribution below.


def positive_share(draws: int) -> float:
    """How often chance alone gives a positive bias."""
    return float(special.chdtr(draws, draws))


def skewed_p(balance: Floats, n: int, draws: int) -> Floats:
    """Twice the chance of so flattering a signed-rank `balance` over n data sets."""
    null = _balances(n, draws)
    as_large = len(null) - np.searchsorted(null, balance)
    # The most extreme outcome has an exact chance, which may be too small for the simulation to resolve.
    all_positive = positive_share(draws) ** n
    simulated = np.maximum((as_large + 1) / (len(null) + 1), all_positive)
    one_sided = np.where(balance >= n * (n + 1) / 2, all_positive, simulated)
    return np.asarray(np.minimum(2 * one_sided, 1))


@lru_cache(maxsize=64)
def skewed_t(n: int, draws: int, alpha: float) -> float:
    """The t statistic that the null distribution exceeds with chance alpha / 2."""
    n = min(n, MOST_SIMULATED)  # beyond that it only falls
    biases = _null_biases(n, draws)
    return float(np.quantile(biases.mean(axis=1) / biases.std(axis=1, ddof=1) * np.sqrt(n), 1 - alpha / 2))


@lru_cache(maxsize=64)
def _balances(n: int, draws: int) -> Floats:
    simulated = min(n, MOST_SIMULATED)
    balances = np.sort(signed_ranks(_null_biases(simulated, draws)).sum(axis=1))
    if n == simulated:
        return balances
    # As a share of all the ranks, the balance has a known limit, and its spread falls with the root of n.
    limit = 2 * positive_share(2 * draws) - 1
    shares = balances / (simulated * (simulated + 1) / 2)
    return np.asarray((limit + (shares - limit) * math.sqrt(simulated / n)) * n * (n + 1) / 2)


def _null_biases(n: int, draws: int) -> Floats:
    """Samples of the null distribution. The seed is fixed, as a printed table would be."""
    shape = max(5_000, 1_000_000 // n), n  # as many tables as a million values make, within reason
    return 1 - np.random.default_rng([n, draws]).chisquare(draws, shape) / draws
