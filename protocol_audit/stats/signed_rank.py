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

EXACT_WITHOUT_TIES = 50
EXACT_WITH_TIES = 25

SKEWED_SHARE = math.erf(math.sqrt(0.5))
"""How often 1 − χ²(1) is positive, though its mean is zero."""


class SignedRank(NamedTuple):
    """`balance` is the positive rank sum minus the negative one."""

    balance: Floats
    p: Floats


def signed_rank(differences: Floats, floor: float = 0.0) -> SignedRank:
    """Test along the last axis. NaN is left out, and sizes within `floor` of each other tie."""
    shape, n = differences.shape[:-1], differences.shape[-1]
    rows = differences.reshape(-1, n)
    absent = np.isnan(rows)
    signed = _signed_ranks(np.where(absent, 0.0, rows), absent.sum(axis=1), floor)
    balance, variance = signed.sum(axis=1), np.einsum("ij,ij->i", signed, signed)
    p = 2 * special.ndtr(-np.abs(balance) / np.sqrt(np.maximum(variance, 1)))

    counts = np.count_nonzero(signed, axis=1)
    untied = (variance == counts * (counts + 1) * (2 * counts + 1) / 6) & (counts == n - absent.sum(axis=1))
    untied &= counts <= EXACT_WITHOUT_TIES
    twice_smaller_sum = (np.abs(signed).sum(axis=1) - np.abs(balance)).astype(int)
    for count in np.unique(counts[untied]).tolist():
        chosen = untied & (counts == count)
        p[chosen] = _exact_p(tuple(range(2, 2 * count + 1, 2)))[twice_smaller_sum[chosen]]
    for row in np.flatnonzero(~untied & (counts <= EXACT_WITH_TIES)):
        doubled = (2 * np.abs(signed[row, n - counts[row] :])).astype(int)
        p[row] = _exact_p(tuple(doubled.tolist()))[twice_smaller_sum[row]]
    return SignedRank(balance.reshape(shape), p.reshape(shape))


def _signed_ranks(rows: Floats, n_absent: np.typing.NDArray[np.intp], floor: float) -> Floats:
    """In order of size; zero for a zero."""
    # Non-negative floats sort as their bits do. With the sign in the last bit, no slow argsort is needed.
    one = np.uint64(1)
    keys = (np.abs(rows).view(np.uint64) << one) | (rows > 0)
    keys.sort(axis=1)
    sizes = (keys >> one).view(np.float64)
    ranks = midranks(np.where(sizes > 0, sizes, -np.inf), floor) - n_absent[:, None]
    return np.asarray(ranks * (2.0 * (keys & one) - (sizes > 0)))


@lru_cache(maxsize=1024)
def _exact_p(doubled_ranks: tuple[int, ...]) -> Floats:
    """The p-value for each value of twice the smaller rank sum, over all flips of sign."""
    ways = np.zeros(sum(doubled_ranks) // 2 + 1)
    ways[0] = 1
    for step in doubled_ranks:
        ways[step:] += ways[:-step]
    return np.asarray(np.minimum(2 * np.cumsum(ways) / 2.0 ** len(doubled_ranks), 1))


def skewed_p(balance: Floats, n: int) -> Floats:
    """The p-value of a flattering `balance` if the differences are as skewed as 1 − χ²(1).

    One selection's loss is about quadratic in its error, so that it usually beats the mean of many and now
    and then loses badly. With a single hyperparameter that matters, the skew is at its worst.
    """
    null = _skewed_balances(n)
    as_large = len(null) - np.searchsorted(null, balance)
    simulated = np.maximum((as_large + 1) / (len(null) + 1), SKEWED_SHARE**n)
    return np.asarray(np.minimum(2 * simulated, 1))


@lru_cache(maxsize=16)
def _skewed_balances(n: int) -> Floats:
    """A fixed table of the null distribution, as a printed one would be."""
    draws = 1 - np.random.default_rng(n).standard_normal((max(5_000, 1_000_000 // n), n)) ** 2
    return np.sort(_signed_ranks(draws, np.zeros(len(draws), dtype=np.intp), 0.0).sum(axis=1))


def datasets_needed(n_tests: int, alpha: float, *, skewed: bool = False) -> int:
    """The fewest data sets with which the first of `n_tests` Holm-corrected tests can reject."""
    return math.ceil(math.log(alpha / (2 * n_tests)) / math.log(SKEWED_SHARE if skewed else 0.5) - 1e-9)
