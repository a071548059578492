"""How each row of `known_tests.TESTS` is computed.

A test of pairs takes scores as variants × columns × data sets. It answers for every pair of columns, in
`triu_indices` order, before any correction.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from protocol_audit.known_tests import Correction, Test
from protocol_audit.stats import bayes, omnibus
from protocol_audit.stats.corrections import ADJUST, holm
from protocol_audit.stats.ranking import Floats, Indices, Noise, differences, friedman, rank
from protocol_audit.stats.results import AgainstControl, Control
from protocol_audit.stats.signed_rank import signed_rank
from protocol_audit.stats.variants import Variants

_BATCH = 60_000
"""Differences tested at once: few enough to stay in the processor's cache."""


class Tested(NamedTuple):
    """As variants × pairs. `lead` is positive where the test favours the first of the pair."""

    lead: Floats
    p: Floats


class Settings(NamedTuple):
    noise: Noise
    alpha: float
    margin: float


PairTest = Callable[[Floats, Settings], Tested]


class Computation(NamedTuple):
    """`work` is the cost of one table of n data sets and k columns, counted in scores ranked."""

    omnibus: Callable[[Variants, Sequence[int]], omnibus.Statistic] | None
    pairs: PairTest
    work: Callable[[int, int], float]


def each_pair(scores: Floats, noise: Noise, test: Callable[[Floats], tuple[Floats, Floats]]) -> Tested:
    """Apply a test of differences along the last axis to every pair."""
    size, k, n = scores.shape
    first, second = np.triu_indices(k, 1)
    lead, p = np.empty((2, size, len(first)))
    step = max(1, _BATCH // (size * n))
    for start in range(0, len(first), step):
        part = slice(start, start + step)
        lead[:, part], p[:, part] = test(differences(scores[:, first[part]], scores[:, second[part]], noise))
    return Tested(lead, p)


def wilcoxon(scores: Floats, noise: Noise) -> Tested:
    """The lead is the positive rank sum minus the negative one.

    scikit-posthocs takes a call to scipy for each pair, which is too slow for thousands of pairs in each of
    many altered tables, and it has no answer for identical columns.
    """
    return each_pair(scores, noise, lambda gaps: signed_rank(gaps, noise.differences))


def _wilcoxon(scores: Floats, settings: Settings) -> Tested:
    return wilcoxon(scores, settings.noise)


def _sign(scores: Floats, settings: Settings) -> Tested:
    def test(gaps: Floats) -> tuple[Floats, Floats]:
        wins, losses = (gaps > 0).sum(axis=-1), (gaps < 0).sum(axis=-1)
        return wins - losses, np.minimum(2 * special.bdtr(np.minimum(wins, losses), wins + losses, 0.5), 1)

    return each_pair(scores, settings.noise, test)


def _paired_t(scores: Floats, settings: Settings) -> Tested:
    def test(gaps: Floats) -> tuple[Floats, Floats]:
        present = np.isfinite(gaps)
        n, gaps = present.sum(axis=-1), np.where(present, gaps, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            # t has no unit. Scaling keeps the square of a diverged score from overflowing.
            gaps /= np.abs(gaps).max(axis=-1, keepdims=True)
            mean = gaps.sum(axis=-1) / n
            squares = (np.where(present, gaps - mean[..., None], 0) ** 2).sum(axis=-1)
            p = 2 * special.stdtr(n - 1, -np.abs(mean) / np.sqrt(squares / (n - 1) / n))
        return np.nan_to_num(mean), np.nan_to_num(p, nan=1.0)

    # A missing score has no size, so it enters no mean.
    return each_pair(np.where(np.isinf(scores), np.nan, scores), settings.noise, test)


def _bayes(scores: Floats, settings: Settings) -> Tested:
    """Wilcoxon–Holm, but nobody leads unless better with a probability of 1 − alpha.

    That probability limits no error rate: alone, it names a winner in two of three tables of equal methods.
    """
    lead, p = wilcoxon(scores, settings.noise)
    p = holm(p)
    first, second = np.triu_indices(scores.shape[1], 1)
    variant, pair = np.nonzero(p <= settings.alpha)
    sure = 1 - settings.alpha
    gaps = differences(scores[variant, first[pair]], scores[variant, second[pair]], settings.noise)
    gaps *= np.sign(lead[variant, pair])[:, None]
    chances = bayes.probabilities(gaps, settings.margin, settings.noise.differences, sure)
    lead[variant, pair] *= chances[:, 0] >= sure
    return Tested(lead, p)


def _on_ranks(p_values: Callable[[Floats], Floats]) -> PairTest:
    def test(scores: Floats, settings: Settings) -> Tested:
        ranks = rank(scores.swapaxes(1, 2), settings.noise)
        return Tested(_rank_leads(ranks), np.array([p_values(table) for table in ranks]))

    return test


def _nemenyi_p(ranks: Floats) -> Floats:
    return nemenyi_p(ranks, *np.triu_indices(ranks.shape[1], 1))


def _quade(scores: Floats, settings: Settings) -> Tested:
    values, noise = scores.swapaxes(1, 2), settings.noise
    ranks, weights = rank(values, noise), omnibus.quade_weights(values, noise)
    p = np.array([quade_p(*table) for table in zip(ranks, weights, strict=True)])
    return Tested(_rank_leads(ranks * weights[..., None]), p)


def _aligned(scores: Floats, settings: Settings) -> Tested:
    """The z-test of García, Fernández, Luengo and Herrera (2010), with the variance of all kn ranks."""
    _, k, n = scores.shape
    lead = _rank_leads(omnibus.aligned_ranks(scores.swapaxes(1, 2), settings.noise))
    return Tested(lead, 2 * special.ndtr(-np.abs(lead) / np.sqrt(k * (k * n + 1) / 6)))


def _rank_leads(ranks: Floats) -> Floats:
    first, second = np.triu_indices(ranks.shape[2], 1)
    sums = ranks.sum(axis=1)
    return np.asarray((sums[:, second] - sums[:, first]) / ranks.shape[1])


# scikit-posthocs has the tests of mean ranks. It is imported late, since that takes a second. It is given
# ranks and never scores: it would drop a data set with a missing cell, and take floating-point noise for a
# difference.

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


# The costs below are rough. They only choose how many altered tables to draw, and what would take too long.


def _one_distance(n: int, k: int) -> float:
    return k * (k - 1) / 32 + k


def _ranking_again(n: int, k: int) -> float:
    return 4 * k * n + k * k


def _every_difference(n: int, k: int) -> float:
    return k * (k - 1) / 2 * n


def _library_call(n: int, k: int) -> float:
    return 15_000 + 3 * k * n + 4 * k * k


def _posterior_draws(n: int, k: int) -> float:
    return _every_difference(n, k) * (250 + 2 * n)


COMPUTATIONS: dict[Test, Computation] = {
    "nemenyi": Computation(omnibus.friedman, _on_ranks(_nemenyi_p), _one_distance),
    "wilcoxon": Computation(omnibus.friedman, _wilcoxon, _every_difference),
    "dunn": Computation(omnibus.friedman, _on_ranks(dunn_p), _library_call),
    "quade": Computation(omnibus.quade, _quade, _library_call),
    "aligned-ranks": Computation(omnibus.aligned, _aligned, _ranking_again),
    "skillings-mack": Computation(omnibus.skillings_mack, _wilcoxon, _every_difference),
    "sign": Computation(omnibus.friedman, _sign, _every_difference),
    "t": Computation(omnibus.friedman, _paired_t, _every_difference),
    "bayes": Computation(None, _bayes, _posterior_draws),
}
