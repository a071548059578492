"""What following a search over the splits of a data set shows, and the same over several data sets."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np

from protocol_audit.stats import Estimate
from protocol_audit.stats.correlated_t import inflation
from protocol_audit.tuning.curve import Curve, Race, Scale, Trace, Turn, mean_of, stack
from protocol_audit.tuning.following import Followed
from protocol_audit.tuning.picks import Floats, Pick

FEWEST_TO_POOL = 4
"""Data sets. With fewer, an interval over them says next to nothing."""


@dataclass(frozen=True, eq=False)
class Profile:
    """One search on one data set, or on the mean of several if `dataset` is None.

    `picks` has a row for each run and a column for each evaluation.

    Splits share rows: twenty of them show a loss in about two samples of five where new rows would show none.
    So on one data set, the curve's intervals are Nadeau and Bengio's, which allow for that.
    """

    method: str
    dataset: str | None
    curve: Curve
    picks: dict[Pick, Floats]
    shuffled: bool
    warnings: Mapping[str, int] = field(default_factory=dict)
    """The number of splits on which the search gave each warning."""

    @property
    def runs(self) -> int:
        return len(self.curve.test)

    @cached_property
    def turn(self) -> Turn:
        return self.curve.turn()

    @property
    def overfits(self) -> bool:
        return self.turn.overfits

    def gain_from(self, pick: Pick) -> Estimate:
        """By how much a pick beats the search as it is, which had the rows set aside to search on too."""
        gains = self.curve.test_scale.loss(self.curve.test[:, -1] - self.picks[pick][:, -1])
        return mean_of(gains, self.curve.inflation)


@dataclass(frozen=True, eq=False)
class Contest:
    first: Profile
    second: Profile
    race: Race


def profile(
    method: str,
    dataset: str,
    runs: Sequence[Followed],
    scales: tuple[Scale, Scale],
    *,
    shuffled: bool,
    test_ratio: float,
) -> Profile:
    counts = Counter(warning for run in runs for warning in dict.fromkeys(run.warnings))
    return Profile(
        method,
        dataset,
        Curve.of([run.trace for run in runs], *scales).inflated(inflation(len(runs), test_ratio)),
        {pick: stack([run.picks[pick] for run in runs]) for pick in runs[0].picks},
        shuffled,
        warnings=counts,
    )


def pooled(profiles: Sequence[Profile]) -> Profile:
    """One search's profile with each data set's mean as a run. These runs share no rows."""
    first = profiles[0]

    def mean(curve: Curve, scores: Floats) -> Floats:
        return np.concatenate([np.full(curve.budgets[0] - 1, np.nan), scores.mean(axis=0)])

    traces = [
        Trace(
            mean(curve, curve.selection),
            mean(curve, curve.test),
            None if curve.retest is None else mean(curve, curve.retest),
        )
        for curve in (each.curve for each in profiles)
    ]
    picks = {pick: stack([each.picks[pick].mean(axis=0) for each in profiles]) for pick in first.picks}
    curve = Curve.of(traces, first.curve.selection_scale, first.curve.test_scale)
    return Profile(first.method, None, curve, picks, first.shuffled)


def contests(profiles: Sequence[Profile]) -> list[Contest]:
    """Every pair of searches on the same data."""
    return [
        Contest(first, second, Race.of(first.curve, second.curve))
        for first, second in combinations(profiles, 2)
        if first.dataset == second.dataset
    ]
