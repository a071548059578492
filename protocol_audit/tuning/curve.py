"""The over-fitting curve: what a search would have returned after each number of evaluations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from protocol_audit.tuning.estimates import Band, Estimate, Floats, standard_error
from protocol_audit.tuning.picks import leaders

SHUFFLES = 200


@dataclass(frozen=True)
class Scale:
    """What a score measures, and which way is up."""

    name: str
    higher_is_better: bool = False

    def loss(self, scores: Floats) -> Floats:
        """Scores turned so that lower is better."""
        return -scores if self.higher_is_better else scores


@dataclass(frozen=True, eq=False)
class Trace:
    """One search on one split, as one value per evaluation, in order.

    `selection` is what the search saw, NaN for a failure, and `test` the candidate's score on untouched
    rows. `retest` is the selection criterion taken on those rows, where it can be. A trace that is not
    `ordered` is a grid, whose order means nothing.
    """

    selection: Floats
    test: Floats
    retest: Floats | None = None
    ordered: bool = True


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
        return self.lost.low > 0


@dataclass(frozen=True, eq=False)
class Curve:
    """The leader's scores, with one row per run and one column per budget."""

    budgets: NDArray[np.intp]
    selection: Floats
    test: Floats
    retest: Floats | None
    selection_scale: Scale
    test_scale: Scale

    @classmethod
    def of(cls, traces: Sequence[Trace], selection_scale: Scale, test_scale: Scale, seed: int = 0) -> Self:
        """Follow each trace's leader. A search that ended early keeps its last one."""
        length = max(len(trace.selection) for trace in traces)
        rng = np.random.default_rng(seed)
        selection, test, retest = [], [], []
        for trace in traces:
            leading = _leaders_by_order(selection_scale.loss(trace.selection), trace.ordered, rng)
            leading = np.pad(leading, ((0, 0), (0, length - leading.shape[1])), mode="edge")
            selection.append(trace.selection[leading].mean(axis=0))
            test.append(trace.test[leading].mean(axis=0))
            if trace.retest is not None:
                retest.append(trace.retest[leading].mean(axis=0))
        # The curve starts once every run has had a candidate that did not fail.
        start = int(np.argmax(np.isfinite(selection).all(axis=0)))
        return cls(
            budgets=np.arange(start + 1, length + 1),
            selection=np.array(selection)[:, start:],
            test=np.array(test)[:, start:],
            retest=np.array(retest)[:, start:] if len(retest) == len(traces) else None,
            selection_scale=selection_scale,
            test_scale=test_scale,
        )

    def turn(self) -> Turn:
        losses = self.test_scale.loss(self.test)
        best = int(np.argmin(losses.mean(axis=0)))
        excess = losses - losses[:, [best]]
        enough = int(np.argmax(excess.mean(axis=0) <= standard_error(excess)))
        return Turn(
            enough=int(self.budgets[enough]),
            best=int(self.budgets[best]),
            gained=Band.of_mean(losses[:, :1] - losses, simultaneous=True).at(best),
            lost=Band.of_mean(losses[:, -1:] - losses, simultaneous=True).at(best),
        )

    def optimism(self) -> Estimate | None:
        """How much better the winner's selection score is than the same measure on untouched rows."""
        if self.retest is None:
            return None
        return Estimate.of(self.selection_scale.loss(self.retest[:, -1] - self.selection[:, -1]))

    def test_at(self, budgets: NDArray[np.intp]) -> Floats:
        """Test scores at these budgets. Beyond its last evaluation a search keeps its result."""
        return self.test[:, np.searchsorted(self.budgets, budgets, side="right") - 1]


@dataclass(frozen=True, eq=False)
class Race:
    """Two searches on the same splits: by how much the first is ahead at each budget."""

    budgets: NDArray[np.intp]
    lead: Band

    @classmethod
    def of(cls, first: Curve, second: Curve) -> Self:
        budgets = np.union1d(first.budgets, second.budgets)
        budgets = budgets[budgets >= max(first.budgets[0], second.budgets[0])]
        lead = first.test_scale.loss(second.test_at(budgets) - first.test_at(budgets))
        return cls(budgets, Band.of_mean(lead, simultaneous=True))

    @property
    def first_ahead(self) -> NDArray[np.intp]:
        """The budgets at which the first search is ahead beyond chance."""
        return self.budgets[self.lead.low > 0]

    @property
    def second_ahead(self) -> NDArray[np.intp]:
        return self.budgets[self.lead.high < 0]

    @property
    def order_depends_on_budget(self) -> bool:
        return bool(self.first_ahead.size and self.second_ahead.size)

    @property
    def means_cross(self) -> bool:
        return bool(self.lead.centre.min() < 0 < self.lead.centre.max())


def _leaders_by_order(losses: Floats, ordered: bool, rng: np.random.Generator) -> NDArray[np.intp]:
    """The leader after each evaluation, with one row per order in which the candidates are taken."""
    if ordered:
        return leaders(losses)[None, :]
    # Ranks break ties as the search itself does, so that every order ends at the search's own winner.
    ranks = np.argsort(np.argsort(losses, kind="stable")).astype(float)
    orders = (rng.permutation(np.flatnonzero(~np.isnan(losses))) for _ in range(SHUFFLES))
    return np.array([order[leaders(ranks[order])] for order in orders])
