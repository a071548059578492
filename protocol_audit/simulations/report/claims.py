"""A paper's statement, with the outcome of its test in words."""

from dataclasses import dataclass

from protocol_audit.simulations.experiments.significance import ALPHA, has_hallmark, smaller_median
from protocol_audit.stats import Estimate
from protocol_audit.tuning.curve import Curve
from protocol_audit.tuning.estimates import Floats, mean_of


@dataclass(frozen=True)
class Claim:
    statement: str
    holds: bool
    evidence: str


def is_lower(statement: str, lower: Floats, higher: Floats, alpha: float = ALPHA) -> Claim:
    """That errors in percent are lower on one side."""
    test = smaller_median(lower, higher, alpha)
    evidence = f"median {test.first:.2f}% against {test.second:.2f}%, rank-sum p = {test.p:.2g}"
    return Claim(statement, test.holds, evidence)


def is_positive(statement: str, differences: Floats) -> Claim:
    """That the mean of paired differences in error is above zero."""
    estimate = mean_of(differences)
    return Claim(statement, estimate.is_positive, f"by {points(estimate)}")


def shows_hallmark(statement: str, curve: Curve, unit: str) -> Claim:
    turn, criterion = curve.turn(), curve.selection.mean(axis=0)
    evidence = (
        f"mean {curve.selection_scale.name} goes from {criterion[0]:.3g} to {criterion[-1]:.3g}; mean true "
        f"error falls by {points(turn.gained)} until {unit} {turn.best}, then rises by {points(turn.lost)}"
    )
    return Claim(statement, has_hallmark(curve), evidence)


def points(estimate: Estimate) -> str:
    ends = estimate.interval
    assert ends, "a simulation has at least two trials"
    return f"{estimate.mean:.2f} points (95% interval {ends.low:.2f} to {ends.high:.2f})"
