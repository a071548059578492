"""How each row of `known_tests.TESTS` is computed.

A test of pairs takes scores as variants × columns × data sets. It answers for every pair of columns, in
`triu_indices` order, before any correction.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from protocol_audit.known_tests import Test
from protocol_audit.stats import bayes, omnibus, posthoc
from protocol_audit.stats.corrections import holm
from protocol_audit.stats.ranking import Floats, Noise, differences, rank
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
    return posthoc.nemenyi_p(ranks, *np.triu_indices(ranks.shape[1], 1))


def _quade(scores: Floats, settings: Settings) -> Tested:
    values, noise = scores.swapaxes(1, 2), settings.noise
    ranks, weights = rank(values, noise), omnibus.quade_weights(values, noise)
    p = np.array([posthoc.quade_p(*table) for table in zip(ranks, weights, strict=True)])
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
    "dunn": Computation(omnibus.friedman, _on_ranks(posthoc.dunn_p), _library_call),
    "quade": Computation(omnibus.quade, _quade, _library_call),
    "aligned-ranks": Computation(omnibus.aligned, _aligned, _ranking_again),
    "skillings-mack": Computation(omnibus.skillings_mack, _wilcoxon, _every_difference),
    "sign": Computation(omnibus.friedman, _sign, _every_difference),
    "t": Computation(omnibus.friedman, _paired_t, _every_difference),
    "bayes": Computation(None, _bayes, _posterior_draws),
}
