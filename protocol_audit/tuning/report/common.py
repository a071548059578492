"""What every report on tuning shares: the wording of estimates."""

import math
from dataclasses import astuple

from protocol_audit.report.phrases import fixed
from protocol_audit.stats import Estimate, Interval
from protocol_audit.tuning.curve import Scale


def decimals(value: float, digits: int) -> int:
    """The decimal places that show so many significant digits of a value."""
    return max(0, digits - 1 - math.floor(math.log10(abs(value)))) if abs(value) > 1e-12 else 0


def score_text(score: float) -> str:
    return fixed(score, decimals(score, 3))


def places_for(*values: float) -> int:
    """The decimal places that give the largest of these values two digits, or three from 1 up."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    return decimals(largest, 3 if largest >= 1 else 2)


def unit(scale: Scale) -> str:
    """What follows a difference between two scores."""
    return " points" if scale.name.endswith("(%)") else ""


def scored(text: str, scale: Scale) -> str:
    """``an error of 12.5%`` or ``a score of 0.91 (roc_auc)``."""
    if unit(scale):
        return f"an error of {text}%"
    return f"a score of {text}" + ("" if scale.name in ("score", "value") else f" ({scale.name})")


def cell(estimate: Estimate | None) -> str:
    """``0.52 (0.10, 0.94)``, for a table."""
    if estimate is None:
        return "–"
    mean, *ends = _texts(estimate)
    return f"{mean} ({', '.join(ends)})" if len(set(ends)) == 2 else mean


def amount(estimate: Estimate, scale: Scale) -> str:
    """``0.52 points (95% interval 0.10 to 0.94)``, for a sentence."""
    size = _texts(estimate)[0] + unit(scale)
    return f"{size} (95% interval {limits(estimate)})" if estimate.interval else size


def limits(estimate: Estimate) -> str:
    return " to ".join(_texts(estimate)[1:]) or "–"


def negated(estimate: Estimate) -> Estimate:
    ends = estimate.interval
    return Estimate(-estimate.mean, Interval(-ends.high, -ends.low) if ends else None)


def estimate_record(estimate: Estimate | None) -> dict[str, float] | None:
    """As `report.json` has it."""
    if estimate is None:
        return None
    low, high = astuple(estimate.interval) if estimate.interval else (math.nan, math.nan)
    return {"mean": estimate.mean, "low": low, "high": high}


def _texts(estimate: Estimate) -> list[str]:
    values = [estimate.mean]
    if estimate.interval:
        values += astuple(estimate.interval)
    return [fixed(value, places_for(*values)) for value in values]
