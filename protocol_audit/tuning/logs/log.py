"""A search's log, in the two forms that can be corrected."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from protocol_audit.errors import AuditError
from protocol_audit.tuning.correction import Correction, WeightedScores, correct_by_folds, correct_by_rows
from protocol_audit.tuning.curve import Scale
from protocol_audit.tuning.estimates import Floats


@dataclass(frozen=True)
class LogOptions:
    """What the user says about a log. None means not said.

    `direction_of` tells from a metric's name whether higher is better, where it can.
    """

    scoring: str | None = None
    higher_is_better: bool | None = None
    repeats: int | None = None
    target: Any = None
    groups: Any = None
    study: str | None = None
    encoding: str | None = None
    direction_of: Callable[[str], bool | None] = lambda name: None

    def refuse(self, kind: str, *unused: str) -> None:
        for name in unused:
            if getattr(self, name) is not None:
                raise AuditError(f"--{name} does not apply to {kind}. Leave it out.")


@dataclass(frozen=True, eq=False, kw_only=True)
class Log(ABC):
    """`warnings` say what was left out, and `notes` how the log was read.

    `assumptions` stand in for what the log does not record, so the verdict states them.
    `partial` holds the reasons, if any, for which a correction will remove only part of the bias.
    """

    kind: str
    candidates: tuple[str, ...]
    scale: Scale
    notes: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    partial: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.candidates) < 2:
            count = "only one candidate" if self.candidates else "no candidate"
            raise AuditError(
                " ".join([f"The log has {count} with complete results.", *self.warnings])
                + " A correction needs at least two to choose between."
            )

    def correct(self, seed: int = 0) -> Correction:
        """The correction, in the log's own units and direction."""
        if self.scale.higher_is_better:
            return self._correct(1, seed)
        negated = self._correct(-1, seed)
        low, high = negated.interval
        # Subtracting from zero avoids a negative zero.
        return replace(
            negated, scores=0 - negated.scores, corrected=0 - negated.corrected, interval=(0 - high, 0 - low)
        )

    @property
    @abstractmethod
    def resampled(self) -> str:
        """What the bootstrap draws, such as ``5 folds``."""

    @abstractmethod
    def _correct(self, sign: int, seed: int) -> Correction: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class FoldLog(Log):
    """`scores` has one row per fold and one column per candidate."""

    scores: Floats
    repeats: int = 1

    @property
    def resampled(self) -> str:
        folds = f"{len(self.scores) // self.repeats} folds"
        return folds if self.repeats == 1 else f"{folds} within each of {self.repeats} repeats"

    def _correct(self, sign: int, seed: int) -> Correction:
        return correct_by_folds(sign * self.scores, self.repeats, seed)


@dataclass(frozen=True, eq=False, kw_only=True)
class PredictionLog(Log):
    """`units` numbers the rows; those with the same number are drawn together."""

    score: WeightedScores
    units: NDArray[np.intp]

    @property
    def resampled(self) -> str:
        units, rows = int(self.units.max()) + 1, len(self.units)
        return f"{rows:,} rows" if units == rows else f"{units:,} groups of {rows:,} rows"

    def _correct(self, sign: int, seed: int) -> Correction:
        return correct_by_rows(lambda weights: sign * self.score(weights), self.units, seed)
