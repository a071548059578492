"""Igel's three ways to pick a search's result, after any number of evaluations.

Every argument is a loss per evaluation, in order: lower is better, and NaN is a failure. Every result
holds, for each evaluation, the index of the candidate that would be picked if the search stopped there.
"""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Pick = Literal["fittest", "among_all", "among_leaders"]

PICKS: dict[Pick, str] = {
    "fittest": "best selection score",
    "among_all": "final selection among all",
    "among_leaders": "final selection among leaders",
}


def leaders(losses: NDArray[np.float64]) -> NDArray[np.intp]:
    """The best candidate so far. Of equals the earliest stays, as it would under early stopping."""
    losses = np.where(np.isnan(losses), np.inf, losses)
    takes_lead = np.r_[True, losses[1:] < np.minimum.accumulate(losses)[:-1]]
    return np.maximum.accumulate(np.where(takes_lead, np.arange(len(losses)), 0))


def once_leaders(losses: NDArray[np.float64], checkpoints: NDArray[np.intp] | None = None) -> NDArray[np.intp]:
    """The candidates that led after some evaluation, or after one of `checkpoints` (a generation's last)."""
    leading = leaders(losses)
    shortlist = np.unique(leading if checkpoints is None else leading[checkpoints])
    return shortlist[~np.isnan(losses[shortlist])]


def three_picks(
    selection: NDArray[np.float64], final: NDArray[np.float64], checkpoints: NDArray[np.intp] | None = None
) -> dict[Pick, NDArray[np.intp]]:
    """The picks, given each candidate's loss on the selection criterion and on the final-selection rows."""
    shortlist = once_leaders(selection, checkpoints)
    final_of_leaders = np.full(len(final), np.nan)
    final_of_leaders[shortlist] = final[shortlist]
    return {
        "fittest": leaders(selection),
        "among_all": leaders(final),
        "among_leaders": leaders(final_of_leaders),
    }
