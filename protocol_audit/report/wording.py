"""Numbers and phrases, worded once so that text, tables and figures agree."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from protocol_audit.stats.bias_results import Interval
    from protocol_audit.stats.results import Comparison

ABSENT = "–"
SMALLEST_P = 0.0001


def number(value: float | None, digits: int = 3) -> str:
    """So many significant digits, with an exponent only at the extremes."""
    if value is None or math.isnan(value):
        return ABSENT
    if value == 0:
        return "0"
    if not 1e-5 <= abs(value) < 1e7:
        return f"{value:.{digits}g}".replace("-", "−")
    return fixed(value, decimals(value, digits))


def fixed(value: float, places: int) -> str:
    return f"{value:z.{places}f}".replace("-", "−")


def decimals(value: float, digits: int) -> int:
    """The decimal places that show so many significant digits of a value that is not zero."""
    return max(0, digits - 1 - math.floor(math.log10(abs(float(f"{value:.{digits}g}")))))


def interval(limits: Interval | None, digits: int = 2) -> str:
    return ABSENT if limits is None else f"{number(limits.low, digits)} to {number(limits.high, digits)}"


def p_value(p: float | None, alpha: float = 0.05) -> str:
    """Two digits, or as many as it takes to stay on the same side of alpha."""
    if p is None:
        return ABSENT
    if p < SMALLEST_P <= alpha:
        return f"< {SMALLEST_P}"
    digits = next((d for d in range(2, 9) if (float(f"{p:.{d}g}") - alpha) * (p - alpha) > 0), 2)
    return number(p, digits)


def p_equals(p: float, alpha: float = 0.05) -> str:
    text = p_value(p, alpha)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def percent(share: float | None) -> str:
    """Never 0% for some, nor 100% for nearly all."""
    if share is None or math.isnan(share):
        return ABSENT
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def level(alpha: float) -> str:
    """The confidence level, such as 95%."""
    return f"{100 * (1 - alpha):g}%"


def count(n: int, noun: str, plural: str = "") -> str:
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], most: int = 5) -> str:
    """``A, B and C``, or ``A, B and 12 others``."""
    names = list(items)
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def test_name(comparison: Comparison) -> str:
    if len(comparison.ranks) == 2:
        return "Wilcoxon signed-rank test"
    return "Nemenyi test" if comparison.test == "nemenyi" else "Wilcoxon–Holm test"


def omnibus(comparison: Comparison, alpha: float) -> str:
    """One short sentence on the comparison as a whole."""
    if not comparison.testable:
        return "Too few data sets to test."
    if comparison.friedman is None:
        (pair,) = comparison.pairs
        name, p, rejects = "Wilcoxon", pair.p, pair.significant
    else:
        name, p, rejects = "Friedman", comparison.friedman.p, comparison.friedman.rejects
    return f"{name} {p_equals(p, alpha)}{'' if rejects else ', not significant'}."
