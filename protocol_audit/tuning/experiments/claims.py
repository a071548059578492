"""A paper's statement, tested on the numbers of a simulation."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from protocol_audit.tuning.curve import Curve
from protocol_audit.tuning.estimates import Estimate, Floats

ALPHA = 0.05


@dataclass(frozen=True)
class Claim:
    statement: str
    holds: bool
    evidence: str


def is_lower(statement: str, lower: Floats, higher: Floats, alpha: float = ALPHA) -> Claim:
    """That errors in percent are lower on one side, by Wilcoxon's two-sided rank-sum test."""
    statistic, p = stats.ranksums(lower, higher)
    evidence = f"median {np.median(lower):.2f}% against {np.median(higher):.2f}%, rank-sum p = {p:.2g}"
    return Claim(statement, bool(statistic < 0 and p < alpha), evidence)


def is_positive(statement: str, differences: Floats) -> Claim:
    """That the mean of paired differences in error is above zero."""
    estimate = Estimate.of(differences)
    return Claim(statement, estimate.low > 0, f"by {points(estimate)}")


def shows_hallmark(statement: str, curve: Curve, unit: str) -> Claim:
    """That the criterion falls throughout, while true error falls and then rises."""
    turn, criterion = curve.turn(), curve.selection.mean(axis=0)
    evidence = (
        f"mean {curve.selection_scale.name} goes from {criterion[0]:.3g} to {criterion[-1]:.3g}; mean true "
        f"error falls by {points(turn.gained)} until {unit} {turn.best}, then rises by {points(turn.lost)}"
    )
    return Claim(
        statement, bool(criterion[-1] < criterion[0] and turn.gained.low > 0 and turn.overfits), evidence
    )


def points(estimate: Estimate) -> str:
    return f"{estimate.mean:.2f} points (95% interval {estimate.low:.2f} to {estimate.high:.2f})"
