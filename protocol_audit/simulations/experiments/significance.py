"""The tests that the papers' claims are put to."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from protocol_audit.tuning.curve import Curve
from protocol_audit.tuning.estimates import Floats

ALPHA = 0.05


class Smaller(NamedTuple):
    """Whether a statistic is significantly smaller in the first of two samples. `p` is two-sided."""

    holds: bool
    first: float
    second: float
    p: float


def smaller_median(first: Floats, second: Floats, alpha: float = ALPHA) -> Smaller:
    """By Wilcoxon's rank-sum test, as in Igel's paper."""
    statistic, p = stats.ranksums(first, second)
    return Smaller(bool(statistic < 0 and p < alpha), float(np.median(first)), float(np.median(second)), p)


def smaller_spread(first: Floats, second: Floats) -> Smaller:
    """Of standard deviations, by the Fligner–Killeen test, which skewed errors do not upset."""
    spreads, p = (first.std(ddof=1), second.std(ddof=1)), stats.fligner(first, second).pvalue
    return Smaller(bool(spreads[0] < spreads[1] and p < ALPHA), *spreads, p)


def has_hallmark(curve: Curve) -> bool:
    """Whether the criterion falls, while true error falls and then rises."""
    turn, criterion = curve.turn(), curve.selection.mean(axis=0)
    return bool(criterion[-1] < criterion[0] and turn.gained.is_positive and turn.overfits)
