"""How often events happen, against the probabilities that a model gave them: a calibration curve."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from protocol_audit.stats.estimates import Interval, wilson

MOST_BINS, FEWEST_BINS = 10, 3
UNITS_PER_BIN = 30
"""With fewer, a bin's interval would span much of the axis."""


@dataclass(frozen=True)
class Bin:
    """Predictions of a like probability: their mean, and the share of them that came true."""

    predicted: float
    observed: float
    interval: Interval


def calibration_curve(probabilities: Any, happened: Any, n_units: int, alpha: float) -> list[Bin]:
    """Bins of about equal size, from the lowest probabilities up. Equal probabilities share a bin.

    Repeated folds predict a row several times, and the rows of a group are alike. So the intervals rest on
    each bin's share of the `n_units` independent rows or groups.

    >>> curve = calibration_curve([0.1] * 4 + [0.8] * 4, [0, 0, 0, 1, 1, 1, 1, 0], n_units=8, alpha=0.05)
    >>> [(each.predicted, each.observed) for each in curve]
    [(0.1, 0.25), (0.8, 0.75)]
    """
    probabilities, happened = np.asarray(probabilities, dtype=float), np.asarray(happened, dtype=float)
    n_bins = int(np.clip(n_units // UNITS_PER_BIN, FEWEST_BINS, MOST_BINS))
    edges = np.quantile(probabilities, np.arange(1, n_bins) / n_bins)
    places = np.searchsorted(edges, probabilities)
    curve = []
    for place in np.unique(places):
        inside = places == place
        observed = float(happened[inside].mean())
        interval = wilson(observed, n_units * float(inside.mean()), alpha)
        curve.append(Bin(float(probabilities[inside].mean()), observed, interval))
    return curve
