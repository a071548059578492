"""The over-fitting curve: what a search would have returned after each number of evaluations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import stats

from protocol_audit.stats import Estimate, Interval
from protocol_audit.tuning.picks import Floats, Indices

LEVEL = 0.95
CURVES_DRAWN = 2000


@dataclass(frozen=True, eq=False)
class Band:
    """A curve with a range around it, made from one row per run."""

    centre: Floats
    low: Floats
    high: Floats

    @classmethod
    def of_mean(cls, values: Floats, inflation: float = 1.0, *, simultaneous: bool = False) -> Self:
        """The mean and its 95% interval, times `inflation` for runs that are not independent.

        A `simultaneous` band holds at all points at once, so one of them may be chosen after looking.
        """
        mean = values.mean(axis=0)
        width = stats.t.ppf((1 + LEVEL) / 2, len(values) - 1)
        if simultaneous:
            width = max(width, _largest_t(values - mean))
        margin = inflation * width * standard_error(values)
        return cls(mean, mean - margin, mean + margin)

    def at(self, point: int) -> Estimate:
        low, high = float(self.low[point]), float(self.high[point])
        return Estimate(float(self.centre[point]), None if np.isnan(low) else Interval(low, high))


def mean_of(values: Floats, inflation: float = 1.0) -> Estimate:
    return Band.of_mean(values[:, None], inflation).at(0)


def standard_error(values: Floats) -> Floats:
    """NaN for a single run."""
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    error: Floats = values.std(axis=0, ddof=1) / np.sqrt(len(values))
    return error


def _largest_t(residuals: Floats) -> float:
    """What the largest |t| along a curve stays below by chance.

    Random weights on whole runs give Gaussian curves with the same correlations. The quantile of their
    maximum is then carried over to Student's distribution.
    """
    norms = np.linalg.norm(residuals, axis=0)
    if not norms.any():
        return 0.0
    shapes = np.unique(residuals[:, norms > 0] / norms[norms > 0], axis=1)
    weights = np.random.default_rng(0).standard_normal((CURVES_DRAWN, len(residuals)))
    largest = np.quantile(np.abs(weights @ shapes).max(axis=1), LEVEL)
    return float(stats.t.isf(stats.norm.sf(largest), len(residuals) - 1))


@dataclass(frozen=True)
class Scale:
    """What a score measures, and which way is up."""

    name: str
    higher_is_better: bool = False

    def loss(self, scores: Floats) -> Floats:
        """Scores turned so that lower is better."""
        return 0 - scores if self.higher_is_better else scores


@dataclass(frozen=True, eq=False)
class Trace:
    """One run of a search: its leader's scores after each evaluation, NaN while there is no leader.

    `selection` is what the search saw, and `test` the score on untouched rows. `retest` is the selection
    criterion taken on those rows, where it can be.
    """

    selection: Floats
    test: Floats
    retest: Floats | None = None


@dataclass(frozen=True)
class Turn:
    """Where more search stopped helping.

    `best` is the budget with the best mean test score, and `enough` the first within one standard error
    of it. `gained` runs from the first budget to `best`, and `lost` from there to the last. Their
    intervals allow for `best` having been chosen by looking.
    """

    enough: int
    best: int
    gained: Estimate
    lost: Estimate

    @property
    def overfits(self) -> bool:
        return self.lost.is_positive


@dataclass(frozen=True, eq=False)
class Curve:
    """The leader's scores, with one row per run and one column per budget.

    Every interval is stretched by `inflation`, which can allow for runs that share rows.
    """

    budgets: Indices
    selection: Floats
    test: Floats
    retest: Floats | None
    selection_scale: Scale
    test_scale: Scale
    inflation: float = 1.0

    @classmethod
    def of(cls, traces: Sequence[Trace], selection_scale: Scale, test_scale: Scale) -> Self:
        selection = stack([trace.selection for trace in traces])
        retests = [trace.retest for trace in traces if trace.retest is not None]
        # The curve starts once every run has had a candidate that did not fail.
        start = int(np.argmax(np.isfinite(selection).all(axis=0)))
        return cls(
            budgets=np.arange(start, selection.shape[1]) + 1,
            selection=selection[:, start:],
            test=stack([trace.test for trace in traces])[:, start:],
            retest=stack(retests)[:, start:] if len(retests) == len(traces) else None,
            selection_scale=selection_scale,
            test_scale=test_scale,
        )

    def inflated(self, inflation: float) -> Self:
        return replace(self, inflation=inflation)

    def turn(self) -> Turn:
        losses = self.test_scale.loss(self.test)
        best = int(np.argmin(losses.mean(axis=0)))
        excess = losses - losses[:, [best]]
        enough = int(np.argmax(excess.mean(axis=0) <= np.nan_to_num(standard_error(excess))))
        return Turn(
            enough=int(self.budgets[enough]),
            best=int(self.budgets[best]),
            gained=Band.of_mean(losses[:, :1] - losses, self.inflation, simultaneous=True).at(best),
            lost=Band.of_mean(losses[:, -1:] - losses, self.inflation, simultaneous=True).at(best),
        )

    def optimism(self) -> Estimate | None:
        """How much better the winner's selection score is than the same measure on untouched rows."""
        if self.retest is None:
            return None
        return mean_of(self.selection_scale.loss(self.retest[:, -1] - self.selection[:, -1]), self.inflation)

    def test_at(self, budgets: Indices) -> Floats:
        """Test scores at these budgets. Beyond its last evaluation a search keeps its result."""
        return self.test[:, np.searchsorted(self.budgets, budgets, side="right") - 1]


@dataclass(frozen=True, eq=False)
class Race:
    """Two searches on the same splits: by how much the first is ahead at each budget."""

    budgets: Indices
    lead: Band

    @classmethod
    def of(cls, first: Curve, second: Curve) -> Self:
        budgets = np.union1d(first.budgets, second.budgets)
        budgets = budgets[budgets >= max(first.budgets[0], second.budgets[0])]
        lead = first.test_scale.loss(second.test_at(budgets) - first.test_at(budgets))
        return cls(budgets, Band.of_mean(lead, first.inflation, simultaneous=True))

    @property
    def first_ahead(self) -> Indices:
        """The budgets at which the first search is ahead beyond chance."""
        return self.budgets[self.lead.low > 0]

    @property
    def second_ahead(self) -> Indices:
        return self.budgets[self.lead.high < 0]

    @property
    def order_depends_on_budget(self) -> bool:
        return bool(self.first_ahead.size and self.second_ahead.size)

    @property
    def means_cross(self) -> bool:
        return bool(self.lead.centre.min() < 0 < self.lead.centre.max())


def stack(runs: Sequence[Floats]) -> Floats:
    """One row for each run. A search that ended early keeps its last value."""
    length = max(map(len, runs))
    return np.array([np.pad(run, (0, length - len(run)), mode="edge") for run in runs])
