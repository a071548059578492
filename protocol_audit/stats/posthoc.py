"""The tests of mean ranks that scikit-posthocs has. It is imported late, since that takes a second.

It is given ranks and never scores: it would drop a data set with a missing cell, and take floating-point
noise for a difference. P-values are of every pair of columns, in `triu_indices` order.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy import special

from protocol_audit.known_tests import Correction
from protocol_audit.stats.corrections import ADJUST
from protocol_audit.stats.ranking import Floats, Indices, friedman
from protocol_audit.stats.results import AgainstControl, Control

MOST_INTEGRATED = 30
"""scikit-posthocs integrates once for each pair, and an audit has a comparison for each method. With more
methods than this, that takes longer than all the rest (benchmarks/statistics_speed.py)."""

# The normal density beyond seven standard deviations is too small to move a p-value.
_STEP = 0.125
_GRID = np.arange(-7, 7 + _STEP, _STEP)


def dunn_p(ranks: Floats) -> Floats:
    """The z-test of two mean ranks, as Demšar (2006) and García and Herrera (2008) use it."""
    from scikit_posthocs import posthoc_siegel_friedman

    return _of_pairs(posthoc_siegel_friedman(ranks).to_numpy())


def quade_p(ranks: Floats, weights: Floats) -> Floats:
    from scikit_posthocs import posthoc_quade

    # Scores in the order of `ranks`, whose range on each data set is its weight.
    above_best = ranks - ranks.min(axis=1, keepdims=True)
    scores = above_best / np.maximum(above_best.max(axis=1, keepdims=True), 0.5) * weights[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        return _without_residuals(_of_pairs(posthoc_quade(scores).to_numpy()), ranks)


def nemenyi_p(ranks: Floats, first: Indices, second: Indices) -> Floats:
    """Of just these pairs of columns."""
    n, k = ranks.shape
    if k <= MOST_INTEGRATED and n > 1:  # it refuses a single data set
        from scikit_posthocs import posthoc_nemenyi_friedman

        return np.asarray(posthoc_nemenyi_friedman(ranks).to_numpy()[first, second])
    sums = ranks.sum(axis=0)
    widths = np.abs(sums[first] - sums[second]) / n / gap_error(k, n) * np.sqrt(2)
    widths, where = np.unique(np.minimum(widths, 60), return_inverse=True)  # p underflows before 60
    parts = np.array_split(widths, len(widths) // 500 + 1)
    return np.concatenate([_range_tail(part, k) for part in parts])[where]


def gap_error(k: int, n: int) -> float:
    """The standard error of the gap between two of k mean ranks over n data sets."""
    return float(np.sqrt(k * (k + 1) / (6 * n)))


def critical_difference(k: int, n: int, alpha: float) -> float:
    """Nemenyi's: the smallest significant gap between two of k mean ranks."""
    return float(_critical_range(k, alpha) / np.sqrt(2) * gap_error(k, n))


def against_control(
    labels: Sequence[str], ranks: Floats, control: int, alpha: float, correction: Correction
) -> Control:
    """Dunn's test of each column against one. Nothing is significant unless Friedman's test rejects."""
    n, k = ranks.shape
    rejects = friedman(ranks, alpha).rejects
    others = [index for index in range(k) if index != control]
    mean_ranks = ranks.sum(axis=0) / n
    gaps = mean_ranks[control] - mean_ranks[others]
    p = dunn_p(ranks[:, [control, *others]])[: k - 1]
    # Any number of methods can equal the control, so Shaffer's procedure is Holm's here.
    correction = "holm" if correction == "shaffer" else correction
    bonferroni, adjusted = np.minimum(p * (k - 1), 1), ADJUST[correction](p)
    rows = tuple(
        AgainstControl(
            label=labels[other],
            rank_gap=float(gaps[row]),
            z=float(gaps[row] / gap_error(k, n)),
            p=float(p[row]),
            bonferroni_p=float(bonferroni[row]),
            bonferroni_significant=rejects and bool(bonferroni[row] <= alpha),
            adjusted_p=float(adjusted[row]),
            significant=rejects and bool(adjusted[row] <= alpha),
        )
        for row, other in enumerate(others)
    )
    distance = float(-special.ndtri(alpha / (2 * (k - 1))) * gap_error(k, n))
    return Control(labels[control], distance, rows, correction)


def _of_pairs(matrix: Floats) -> Floats:
    return matrix[np.triu_indices(len(matrix), 1)]


def _without_residuals(p: Floats, ranks: Floats) -> Floats:
    """Where all data sets agree exactly, a t statistic divides by zero. Any gap is then certain."""
    sums = ranks.sum(axis=0)
    return np.where(np.isnan(p), _of_pairs(sums[:, None] == sums), p)


@lru_cache(maxsize=256)
def _critical_range(k: int, alpha: float) -> float:
    from scipy.stats import studentized_range

    return float(studentized_range.isf(alpha, k, np.inf))


def _range_tail(widths: Floats, k: int) -> Floats:
    """scipy's `studentized_range.sf` with infinite degrees of freedom, for all widths on one grid."""
    width = widths[:, None]
    top = _GRID + width / 2  # where the largest of k normal values lies, given so wide a span
    log_below = special.log_ndtr(top)
    ratio = np.minimum(np.exp(special.log_ndtr(top - width) - log_below), 1 - 1e-16)
    some_far_below = -np.expm1((k - 1) * np.log1p(-ratio))
    density = k * np.exp((k - 1) * log_below - top**2 / 2) / np.sqrt(2 * np.pi)
    tail = (density * some_far_below).sum(axis=-1) * _STEP
    return np.where(widths > 0, np.minimum(tail, 1), 1.0)
