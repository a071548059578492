"""Bootstrap bias correction of a search's best score.

Resample, pick the winner on what was drawn, and score it on what was not. Tsamardinos et al. (2018) draw
rows of out-of-fold predictions; Paraschakis et al. (2024) draw folds, which needs only `cv_results_`.
Higher scores are better throughout.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from protocol_audit.errors import AuditError
from protocol_audit.stats.correlated_t import inflation
from protocol_audit.tuning.curve import LEVEL, standard_error
from protocol_audit.tuning.picks import Floats

DRAWS = 2000
CELLS_PER_BLOCK = 2_000_000
ROUNDING = 1e-12
"""Relative gaps below this are floating-point noise."""

TAILS = ((1 - LEVEL) / 2, (1 + LEVEL) / 2)

WeightedScores = Callable[[Floats], Floats]
"""From weights (draws × rows) to scores (draws × candidates), NaN where a score is undefined."""


@dataclass(frozen=True, eq=False)
class Correction:
    """`scores` and `tied` have one entry per candidate.

    A candidate is tied when the 95% interval of its gap to the winner includes zero.
    """

    scores: Floats
    winner: int
    corrected: float
    interval: tuple[float, float]
    tied: NDArray[np.bool_]


class _Draws(NamedTuple):
    """For each usable draw, the scores out of the bag of its own pick and of the overall winner.

    `level` counts for each candidate the draws in which it did as well as the winner in the bag. Keeping
    the scores themselves would take 16 kB a candidate.
    """

    picked: Floats
    winner: Floats
    level: NDArray[np.intp]

    def corrected(self, best: float) -> float:
        """The picks' mean score out of the bag.

        There the winner averages its `best` score, so going by the difference removes the noise of drawing.
        """
        return float(best) - max(float(np.mean(self.winner - self.picked)), 0)


def correct_by_folds(scores: Floats, repeats: int = 1, seed: int = 0, draws: int = DRAWS) -> Correction:
    """Correct from a folds × candidates table, in which each repeat's folds are consecutive.

    Folds are drawn within one repeat at a time. Across repeats they share rows, and the winner would be
    scored on rows that chose it.
    """
    rng = np.random.default_rng(seed)
    means = scores.mean(axis=0)
    winner = int(np.argmax(means))
    folds = len(scores) // repeats
    drawn = _joined(
        _draw(weighted_mean(repeat), counts, winner)
        for repeat in np.split(scores, repeats)
        for counts in _resamples(folds, max(draws // repeats, 1), len(means), rng)
    )
    corrected = drawn.corrected(means[winner])

    # Percentiles cannot leave the range of the folds' scores, which for few folds is too narrow.
    t = stats.t.ppf(TAILS[1], folds - 1)
    margin = t * scores[:, winner].std(ddof=1) / np.sqrt(folds)
    low, high = np.quantile(drawn.picked, TAILS)
    interval = (
        float(min(low, corrected - margin)),
        float(min(max(high, corrected + margin), _ceiling(scores))),
    )

    # Nadeau and Bengio's variance allows for the folds' overlapping training rows.
    gaps = scores[:, [winner]] - scores
    gap_error = standard_error(gaps) * inflation(len(scores), test_ratio=1 / (folds - 1))
    limit = stats.t.ppf(TAILS[1], len(scores) - 1) * gap_error
    return Correction(means, winner, corrected, interval, _reaches(means + limit, means[[winner]]))


def correct_by_rows(
    score: WeightedScores, units: NDArray[np.intp], seed: int = 0, draws: int = DRAWS
) -> Correction:
    """Correct from out-of-fold predictions. Rows with the same number in `units` are drawn together."""
    rng = np.random.default_rng(seed)
    means = score(np.ones((1, len(units))))[0]
    winner = int(np.argmax(means))
    drawn = _joined(
        _draw(score, counts[:, units], winner)
        for counts in _resamples(int(units.max()) + 1, draws, max(len(units), len(means)), rng)
    )
    if len(drawn.picked) < draws / 2:
        raise AuditError(
            f"The score is undefined in {1 - len(drawn.picked) / draws:.0%} of the resamples, as happens "
            "when a class has very few rows. Give predictions for more rows, or choose another --scoring."
        )
    corrected, (low, high) = drawn.corrected(means[winner]), np.quantile(drawn.picked, TAILS)
    interval = float(min(low, corrected)), float(max(high, corrected))
    return Correction(means, winner, corrected, interval, drawn.level > TAILS[0] * len(drawn.picked))


def weighted_mean(values: Floats) -> WeightedScores:
    return lambda weights: weights @ values / weights.sum(axis=1, keepdims=True)


def _resamples(units: int, draws: int, width: int, rng: np.random.Generator) -> Iterator[Floats]:
    """How often each unit is drawn, in blocks of draws that keep `width` columns small in memory."""
    block = max(CELLS_PER_BLOCK // max(units, width), 1)
    for start in range(0, draws, block):
        size = min(block, draws - start)
        cells = rng.integers(units, size=(size, units)) + units * np.arange(size)[:, None]
        yield np.bincount(cells.ravel(), minlength=size * units).reshape(size, units).astype(float)


def _joined(blocks: Iterable[_Draws]) -> _Draws:
    picked, winner, level = [], [], np.zeros(1, dtype=np.intp)
    for block in blocks:
        picked.append(block.picked)
        winner.append(block.winner)
        level = level + block.level
    return _Draws(np.concatenate(picked), np.concatenate(winner), level)


def _draw(score: WeightedScores, counts: Floats, winner: int) -> _Draws:
    with np.errstate(invalid="ignore", divide="ignore"):
        in_bag, out_of_bag = score(counts), score((counts == 0).astype(float))
    usable = np.isfinite(in_bag).all(axis=1) & np.isfinite(out_of_bag).all(axis=1)
    in_bag, out_of_bag = in_bag[usable], out_of_bag[usable]
    # Equal winners share the draw, so that the order of the candidates does not matter.
    best = in_bag.max(axis=1, keepdims=True)
    picks = _reaches(in_bag, best)
    return _Draws(
        picked=out_of_bag.mean(axis=1, where=picks),
        winner=out_of_bag[:, winner].copy(),  # a view would keep the whole block alive
        level=_reaches(in_bag, in_bag[:, [winner]]).sum(axis=0),
    )


def _reaches(scores: Floats, level: Floats) -> NDArray[np.bool_]:
    return scores >= level - ROUNDING * np.abs(level)


def _ceiling(scores: Floats) -> float:
    """The best possible score: 0 for a negated loss, and 1 for scores such as accuracy and R²."""
    return next((top for top in (0.0, 1.0) if scores.max() <= top), np.inf)
