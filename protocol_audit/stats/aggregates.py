"""Each method over all data sets and runs: its interquartile mean and its performance profile.

Both are as Agarwal et al. (2021) define them. Every data set weighs the same, however many runs it has.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from protocol_audit.stats.estimates import Estimate, Interval
from protocol_audit.stats.ranking import Floats
from protocol_audit.stats.table import Table

FEWEST_DATASETS = 4
"""With fewer, a quarter of them is none."""

MOST_AGGREGATED = 50
THRESHOLDS = 61
MOST_DRAWS, FEWEST_DRAWS = 2000, 200
USUAL_WORK = 2e7
"""Draws times scores: a fraction of a second."""


@dataclass(frozen=True)
class Aggregate:
    """`profile` is the share of scores better than each threshold, between the limits `low` and `high`."""

    label: str
    interquartile_mean: Estimate
    profile: tuple[float, ...] = field(repr=False)
    low: tuple[float, ...] = field(repr=False)
    high: tuple[float, ...] = field(repr=False)


@dataclass(frozen=True)
class Aggregates:
    """Intervals are percentiles of `draws` bootstrap samples.

    They resample the "runs" within each data set (the stratified bootstrap) or, where some data set has only
    one, the "data sets". Scores of different scales are `normalised`: on each data set, the worst method's
    mean becomes 0 and the best one's 1. `thresholds` run from bad to good, and so is `columns` best first.
    """

    resampled: Literal["runs", "data sets"]
    normalised: bool
    n_datasets: int
    draws: int
    thresholds: tuple[float, ...]
    columns: tuple[Aggregate, ...]


def aggregates(table: Table, labels: Sequence[str], alpha: float, seed: int) -> Aggregates | None:
    """Of these labels, over the data sets on which they all have a score."""
    position = {key.label: index for index, key in enumerate(table.keys) if not key.averaged}
    columns = [position[label] for label in labels]
    complete = np.flatnonzero(np.isfinite(table.values[:, columns]).all(axis=1))
    if len(complete) < FEWEST_DATASETS:
        return None
    runs = [table.splits[row][:, columns] for row in complete]
    sign, normalised = table.sign, not table.commensurable
    if normalised:
        sign, runs = 1, [_normalise(scores) for scores in runs]
    stratified = all((~np.isnan(scores)).sum(axis=0).min() > 1 for scores in runs)
    pooled = np.concatenate(runs)
    draws = int(np.clip(USUAL_WORK / pooled.size, FEWEST_DRAWS, MOST_DRAWS))
    # One diverged run must not squeeze the others into a corner.
    low, high = np.nanquantile(pooled, [0.005, 0.995], method="nearest")
    thresholds = np.linspace(low, high, THRESHOLDS)

    found = []
    for index, label in enumerate(labels):
        own = [scores[~np.isnan(scores[:, index]), index] for scores in runs]
        weights = _weights([len(scores) for scores in own], draws, seed, stratified=stratified)
        means, profiles = _summarise(np.concatenate(own), weights, thresholds)
        levels = [alpha / 2, 1 - alpha / 2]
        interval = Interval(*np.quantile(sign * means[1:], levels).tolist())
        curves = (profiles[0], *np.quantile(profiles[1:], levels, axis=0))
        estimate = Estimate(float(sign * means[0]), interval)
        found.append(Aggregate(label, estimate, *(tuple(curve.tolist()) for curve in curves)))
    found.sort(key=lambda column: -sign * column.interquartile_mean.mean)
    resampled: Literal["runs", "data sets"] = "runs" if stratified else "data sets"
    return Aggregates(
        resampled, normalised, len(complete), draws, tuple((sign * thresholds).tolist()), tuple(found)
    )


def _normalise(scores: Floats) -> Floats:
    means = np.nanmean(scores, axis=0)
    if not np.ptp(means):
        return np.where(np.isnan(scores), np.nan, 0.5)
    return np.asarray((scores - means.min()) / np.ptp(means))


def _weights(sizes: Sequence[int], draws: int, seed: int, *, stratified: bool) -> Floats:
    """Each score's share of the whole: as observed in the first row, and then in each bootstrap sample."""
    rng, n = np.random.default_rng(seed), len(sizes)
    dataset = np.repeat(np.arange(n), sizes)
    observed = 1 / (n * np.array(sizes)[dataset])
    if stratified:  # each score is replaced by one from its own data set
        starts = np.r_[0, np.cumsum(sizes)][dataset]
        counts = _count(starts + rng.integers(np.array(sizes)[dataset], size=(draws, len(dataset))))
    else:
        counts = _count(rng.integers(n, size=(draws, n)))[:, dataset]
    return np.vstack([observed, counts * observed])


def _count(picks: np.typing.NDArray[np.int64]) -> np.typing.NDArray[np.intp]:
    """How often each position is picked in each row."""
    rows, size = picks.shape
    cells = picks + size * np.arange(rows)[:, None]
    return np.bincount(cells.ravel(), minlength=picks.size).reshape(rows, size)


def _summarise(scores: Floats, weights: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
    """For each row of weights, the interquartile mean and the share of scores above each threshold."""
    order = np.argsort(scores)
    below = np.pad(np.cumsum(weights[:, order], axis=1), ((0, 0), (1, 0)))
    cut = len(scores) // 4 / len(scores)  # whole scores, as scipy's trim_mean cuts them
    kept = np.diff(np.clip(below, cut, 1 - cut), axis=1)
    kept[kept < 1e-12] = 0  # rounding must not let a diverged score back in
    above = 1 - below[:, np.searchsorted(scores[order], thresholds, side="right")]
    return kept @ scores[order] / kept.sum(axis=1), np.clip(above, 0, 1)
