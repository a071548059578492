"""Which candidate a search would return after any number of evaluations, in each of Igel's three ways.

Everything here is a loss: lower is better, and NaN is a failure.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Pick = Literal["fittest", "among_all", "among_leaders"]
Ties = Literal["fitter", "earlier"]

PICKS: dict[Pick, str] = {
    "fittest": "best selection score",
    "among_all": "final selection among all",
    "among_leaders": "final selection among leaders",
}
SHUFFLES = 200


def leaders(losses: Floats) -> Indices:
    """The best candidate so far. Of equals the earliest stays, as it would under early stopping."""
    losses = np.where(np.isnan(losses), np.inf, losses)
    takes_lead = np.r_[True, losses[1:] < np.minimum.accumulate(losses)[:-1]]
    return np.maximum.accumulate(np.where(takes_lead, np.arange(len(losses)), 0))


@dataclass(frozen=True, eq=False)
class History:
    """The losses that a search saw, one for each evaluation, in order.

    `rounds` numbers each evaluation's generation or halving round, if there are any. Rounds that score on
    different data are not `comparable`: the lead then passes to each round's best when the round ends.
    A history that is not `ordered` is a grid's, whose order means nothing.
    """

    losses: Floats
    rounds: Indices | None = None
    comparable: bool = True
    ordered: bool = True

    @property
    def round_ends(self) -> Indices:
        if self.rounds is None:
            return np.arange(len(self.losses))
        return np.flatnonzero(np.r_[np.diff(self.rounds) != 0, True])

    def leading(self) -> Indices:
        """The leader after each evaluation."""
        leading = leaders(self.losses)
        if not self.comparable:
            ends = self.round_ends
            for start, end in zip(ends[:-1] + 1, ends[1:], strict=True):
                leading[start:] = leading[start - 1]
                if not np.isnan(losses := self.losses[start : end + 1]).all():
                    leading[end:] = start + np.nanargmin(losses)
        return leading

    def shortlist(self) -> Indices:
        """The candidates that led after some evaluation or, where there are rounds, after some round."""
        shortlist = np.unique(self.leading()[self.round_ends])
        return shortlist[~np.isnan(self.losses[shortlist])]

    def picks(self, final: Floats, ties: Ties = "fitter") -> dict[Pick, Indices]:
        """The three picks after each evaluation, given each candidate's loss on the final-selection rows.

        A small set of rows gives many candidates the same loss, so the rule for `ties` matters.
        """
        final = np.where(np.isnan(self.losses), np.nan, final)
        if ties == "fitter":
            rounds = np.zeros(len(final)) if self.comparable or self.rounds is None else self.rounds
            ranks = np.argsort(np.lexsort((self.losses, -rounds, final)))
            final = np.where(np.isnan(final), np.nan, ranks)
        shortlist, final_of_leaders = self.shortlist(), np.full(len(final), np.nan)
        final_of_leaders[shortlist] = final[shortlist]
        fittest = self.leading()

        def best_so_far(losses: Floats) -> Indices:
            # Until a candidate has been scored on the final rows, the search's own leader stands in.
            return np.where(np.isnan(np.fmin.accumulate(losses)), fittest, leaders(losses))

        return {
            "fittest": fittest,
            "among_all": best_so_far(final),
            "among_leaders": best_so_far(final_of_leaders),
        }

    def orders(
        self, rng: np.random.Generator, shuffles: int = SHUFFLES
    ) -> Iterator[tuple[Indices, "History"]]:
        """The orders to average over: the positions of the candidates, and the history in that order."""
        if self.ordered:
            yield np.arange(len(self.losses)), self
            return
        # Ranks break ties as the search itself does, so that every order ends at the search's own winner.
        ranks = np.argsort(np.argsort(self.losses, kind="stable")).astype(float)
        working, failed = np.flatnonzero(~np.isnan(self.losses)), np.flatnonzero(np.isnan(self.losses))
        ranks[failed] = np.nan
        for _ in range(shuffles):
            order = np.r_[rng.permutation(working), failed]
            yield order, History(ranks[order])
