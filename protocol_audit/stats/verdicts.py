"""The one rule that says what a protocol made of each pair, whatever the evidence.

A new verdict is a kind in `findings.py`, a code here, and its words in `report/scores/messages.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from protocol_audit.stats.layout import ComparisonPlan, Layout
from protocol_audit.stats.ranking import Bools
from protocol_audit.stats.results import Verdict

Codes = NDArray[np.int8]


class Code(IntEnum):
    """What became of "row beats column"."""

    NOTHING = 0
    SIGNIFICANT = 1
    SPURIOUS = 2
    MASKED = 3
    FRAGILE = 4
    CONFIRMED = 5
    MIXED = 6


VERDICTS: dict[int, Verdict] = {
    Code.SPURIOUS: "spurious",
    Code.MASKED: "masked",
    Code.FRAGILE: "fragile",
    Code.CONFIRMED: "confirmed",
    Code.MIXED: "mixed-protocols",
}
DOUBTS = (Code.FRAGILE, Code.MASKED, Code.SPURIOUS)
"""The codes that one data set is enough to raise, the gravest last."""


class Evidence(ABC):
    """Scores that can answer three questions: which columns differ, whom a protocol moves, and whom most.

    Matrices are variants × columns × columns. The observed scores are one variant, and altered or simulated
    tables are many, so that all of them go through the same rule.
    """

    layout: Layout

    @abstractmethod
    def beats(self, columns: Sequence[int]) -> Bools:
        """Whether the row is significantly better than the column."""

    @abstractmethod
    def moved(self) -> tuple[Bools, Bools]:
        """As variants × twins: whether the protocol flatters the method, and whether it hurts it."""

    @abstractmethod
    def favoured(self, plan: ComparisonPlan, flattered: Bools) -> Bools:
        """Of the pairs whose row is `flattered`, those in which that accounts for its lead."""

    @cached_property
    def honestly_beats(self) -> Bools:
        return self.beats(self.layout.base)

    def codes(self, plan: ComparisonPlan) -> tuple[Codes, Bools]:
        """Each ordered pair's `Code`, and `beats` within this comparison."""
        if plan.role == "self":
            return self._against_itself(self.layout.twin_of[plan.columns[0]])
        # The code of a win that the protocol leaves as it is.
        standing = np.where(self.layout.mixed, Code.MIXED, Code.SIGNIFICANT).astype(np.int8)
        honest = self.honestly_beats
        if plan.role == "reference":
            return honest * standing, honest

        beats = self.beats(plan.columns)
        standing[self.layout.verifiable] = Code.CONFIRMED
        codes = (beats & honest) * standing
        gained = beats & ~honest
        # A pair that turned round has one verdict, on the side of its new winner.
        turned = gained & honest.swapaxes(1, 2)
        lost = honest & ~beats & ~turned.swapaxes(1, 2)
        codes[gained | lost] = Code.FRAGILE
        codes[self._owed_to_flattery(plan, gained)] = Code.SPURIOUS
        # A win is masked where the protocol flatters the loser, so rows and columns change places.
        codes[self._owed_to_flattery(plan, lost.swapaxes(1, 2)).swapaxes(1, 2)] = Code.MASKED
        return codes, beats

    def _owed_to_flattery(self, plan: ComparisonPlan, asked: Bools) -> Bools:
        twins = self.layout.twins_in(plan)
        flatters, _ = self.moved()
        return self.favoured(plan, asked & (flatters[:, twins] & (twins >= 0))[:, :, None])

    def _against_itself(self, twin: int) -> tuple[Codes, Bools]:
        """A flattered method beats its honest self, which is the plainest spurious win."""
        flatters, hurts = self.moved()
        codes = np.zeros((len(flatters), 2, 2), dtype=np.int8)
        codes[flatters[:, twin], 0, 1] = Code.SPURIOUS
        codes[hurts[:, twin], 1, 0] = Code.FRAGILE
        return codes, codes > 0
