"""A method's score on one data set, with an interval for its score on new data."""

import math
from dataclasses import dataclass

from scipy import special

from protocol_audit.stats.correlated_t import Posterior
from protocol_audit.stats.estimates import Interval
from protocol_audit.stats.one_dataset.series import Series

# Scores from 0 to 1, by how scikit-learn's names for them begin.
_SHARES = (
    "accuracy",
    "average_precision",
    "balanced_accuracy",
    "f1",
    "jaccard",
    "precision",
    "recall",
    "roc_auc",
)
_AT_MOST_ONE = ("r2", "d2_", "explained_variance", "matthews_corrcoef")


@dataclass(frozen=True)
class Score:
    """`score` is the mean over the splits, and `pooled` the score of all their predictions together.

    Where some split has no score, as a single class has no AUC, `score` is pooled too, in each repeat.
    """

    dataset: str
    method: str
    metric: str
    protocol: str
    score: float
    interval: Interval | None
    pooled: float | None = None


def estimate(series: Series, alpha: float) -> Score:
    distribution = uncertainty(series)
    interval = None if distribution is None else _interval(series, distribution, alpha)
    return Score(
        series.dataset, series.method, series.metric, series.protocol, series.mean, interval, series.pooled
    )


def uncertainty(series: Series) -> Posterior | None:
    """The wider of two distributions, since each can miss what the other sees.

    Stratified folds hide the luck of the classes' shares, and a few folds can agree by chance. The jackknife
    sees both, but not how the training rows or the period move the score.
    """
    both = series.over_splits(series.scores), series.over_blocks(series.mean, series.jackknife)
    if not (known := [each for each in both if each is not None]):
        return None
    # However many splits are made of them, a few groups say no more than their number.
    most_df = max((series.n_units or math.inf) - 1, 1)
    return Posterior(
        series.mean, max(each.scale for each in known), int(min(most_df, *(each.df for each in known)))
    )


def _interval(series: Series, distribution: Posterior, alpha: float) -> Interval:
    whole = 100 if series.metric.endswith("(%)") else 1
    if (whole == 100 or series.metric.startswith(_SHARES)) and series.scores.between(0, whole).all():
        reach = float(special.stdtrit(distribution.df, 1 - alpha / 2))
        low, high = _wilson(distribution.mean / whole, distribution.scale / whole, reach, series.n_units)
        return Interval(low * whole, high * whole)
    interval = distribution.interval(alpha)
    best = (
        1.0
        if series.metric.startswith(_AT_MOST_ONE)
        else 0.0
        if series.metric.startswith("neg_")
        else math.inf
    )
    return Interval(interval.low, min(interval.high, best) if series.mean <= best else interval.high)


def _wilson(share: float, error: float, reach: float, n_units: int | None) -> tuple[float, float]:
    """Wilson's interval for as many independent trials as would give this standard error.

    A symmetric one would run past 0 or 1, and would be a point where every prediction was right.
    """
    if 0 < share < 1 and error:
        trials = share * (1 - share) / error**2
    elif share in (0, 1) and n_units:
        trials = n_units
    else:
        return share, share
    pull = reach**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return min(max(centre - half, 0.0), share), max(min(centre + half, 1.0), share)
