"""Tests of rank gaps after Friedman's test, and Holm's correction."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import special

from protocol_audit.stats.ranking import Floats
from protocol_audit.stats.results import AgainstControl, Control

_STEP = 0.125
_GRID = np.arange(-7, 7 + _STEP, _STEP)


def holm(p: Floats) -> Floats:
    """Adjusted p-values along the last axis. They never fall, so the first failure stops the procedure."""
    order = np.argsort(p, axis=-1)
    scaled = np.take_along_axis(p, order, -1) * np.arange(p.shape[-1], 0, -1)
    adjusted = np.empty(p.shape)
    np.put_along_axis(adjusted, order, np.minimum(np.maximum.accumulate(scaled, axis=-1), 1), -1)
    return adjusted


def range_tail(width: Floats, k: int) -> Floats:
    """The chance that k standard normal values span more than `width`.

    It equals scipy's `studentized_range.sf` with infinite degrees of freedom, which scikit-posthocs calls.
    Importing either takes far longer than a small table's whole analysis; docs/verdicts.md has the times.
    """
    width = width[..., None]
    top = _GRID + width / 2  # where the largest value lies, given so wide a span
    log_below = special.log_ndtr(top)
    ratio = np.minimum(np.exp(special.log_ndtr(top - width) - log_below), 1 - 1e-16)
    some_far_below = -np.expm1((k - 1) * np.log1p(-ratio))
    density = k * np.exp((k - 1) * log_below - top**2 / 2) / np.sqrt(2 * np.pi)
    tail = (density * some_far_below).sum(axis=-1) * _STEP
    return np.where(width[..., 0] > 0, np.minimum(tail, 1), 1.0)


def gap_error(k: int, n: int) -> float:
    """The standard error of the gap between two of k mean ranks over n data sets."""
    return float(np.sqrt(k * (k + 1) / (6 * n)))


def nemenyi_p(gaps: Floats, k: int, n: int) -> Floats:
    widths, where = np.unique(np.round(np.abs(gaps) * 2 * n), return_inverse=True)
    widths = np.minimum(widths / (2 * n) / gap_error(k, n) * np.sqrt(2), 60)  # p underflows before 60
    widths, capped = np.unique(widths, return_inverse=True)
    tails = np.concatenate([range_tail(part, k) for part in np.array_split(widths, len(widths) // 500 + 1)])
    return np.asarray(tails[capped][where].reshape(gaps.shape))


@lru_cache(maxsize=256)
def _critical_range(k: int, alpha: float) -> float:
    low, high = 0.0, 60.0
    while high - low > 1e-12:
        middle = (low + high) / 2
        low, high = (middle, high) if range_tail(np.array(middle), k) > alpha else (low, middle)
    return high


def critical_difference(k: int, n: int, alpha: float) -> float:
    """Nemenyi's: the smallest significant gap between two of k mean ranks."""
    return float(_critical_range(k, alpha) / np.sqrt(2) * gap_error(k, n))


def against_control(
    labels: Sequence[str], mean_ranks: Floats, control: int, n: int, alpha: float, *, rejects: bool
) -> Control:
    """Bonferroni–Dunn and Holm. Nothing is significant unless Friedman's test `rejects`."""
    k = len(labels)
    others = [index for index in range(k) if index != control]
    gaps = mean_ranks[control] - mean_ranks[others]
    z = gaps / gap_error(k, n)
    p = 2 * special.ndtr(-np.abs(z))
    bonferroni, adjusted = np.minimum(p * (k - 1), 1), holm(p)
    rows = tuple(
        AgainstControl(
            label=labels[other],
            rank_gap=float(gaps[row]),
            z=float(z[row]),
            p=float(p[row]),
            bonferroni_p=float(bonferroni[row]),
            holm_p=float(adjusted[row]),
            bonferroni_significant=rejects and bool(bonferroni[row] <= alpha),
            holm_significant=rejects and bool(adjusted[row] <= alpha),
        )
        for row, other in enumerate(others)
    )
    return Control(labels[control], float(-special.ndtri(alpha / (2 * (k - 1))) * gap_error(k, n)), rows)
