"""Tests and limits for a protocol that reuses one selection on every split.

One selection's loss is about quadratic in its error, so it usually beats the mean of many and now and then
loses badly: its luck is skewed, though zero on average. The worst case, a single hyperparameter that matters
and no other noise, is 1 − χ²(1), and that is the null distribution here.
"""

import math
from functools import lru_cache

import numpy as np

from protocol_audit.stats.ranking import Floats
from protocol_audit.stats.signed_rank import signed_ranks

LUCKY_SHARE = math.erf(math.sqrt(0.5))
"""How often 1 − χ²(1) is positive."""


def skewed_p(balance: Floats, n: int) -> Floats:
    """Twice the chance of so flattering a signed-rank `balance` over n data sets."""
    null = _balances(n)
    as_large = len(null) - np.searchsorted(null, balance)
    simulated = np.maximum((as_large + 1) / (len(null) + 1), LUCKY_SHARE**n)
    return np.asarray(np.minimum(2 * simulated, 1))


@lru_cache(maxsize=64)
def skewed_t(n: int, alpha: float) -> float:
    """The t statistic that luck exceeds with chance alpha / 2."""
    luck = _luck(n)
    return float(np.quantile(luck.mean(axis=1) / luck.std(axis=1, ddof=1) * np.sqrt(n), 1 - alpha / 2))


@lru_cache(maxsize=64)
def _balances(n: int) -> Floats:
    return np.sort(signed_ranks(_luck(n)).sum(axis=1))


def _luck(n: int) -> Floats:
    """Samples of the null distribution. The seed is fixed, as a printed table would be."""
    return 1 - np.random.default_rng(n).standard_normal((max(5_000, 1_000_000 // n), n)) ** 2
