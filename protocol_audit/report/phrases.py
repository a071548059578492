"""Phrases about comparisons and bias, worded once so that text, tables and figures agree."""

from collections.abc import Callable, Iterable, Sequence

from protocol_audit.stats import Comparison, Interval, Pair
from protocol_audit.stats.wording import listed, number, p_value, sentences, share

ABSENT = "–"


def fixed(value: float, places: int = 2) -> str:
    return f"{value:z.{places}f}".replace("-", "−")


def cell(value: float | None, word: Callable[[float], str] = number) -> str:
    """A table's cell, which may be empty."""
    return ABSENT if value is None else word(value)


def bare_p(p: float | None, alpha: float) -> str:
    return ABSENT if p is None else p_value(p, alpha).removeprefix("p ").removeprefix("= ")


def limits(interval: Interval | None) -> str:
    return ABSENT if interval is None else f"{number(interval.low)} to {number(interval.high)}"


def level(alpha: float) -> str:
    """The confidence level, such as 95%."""
    return f"{100 * (1 - alpha):g}%"


def yes_or_no(answer: bool | None) -> str:
    return ABSENT if answer is None else "yes" if answer else "no"


def spanned(values: Iterable[float], word: Callable[[float], str]) -> str:
    """The smallest and the largest value, or one where they read alike."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(map(word, ordered[:1] + ordered[-1:]))) or ABSENT


def name_of_test(comparison: Comparison) -> str:
    if len(comparison.ranks) == 2:
        return "Wilcoxon signed-rank test"
    return "Nemenyi test" if comparison.test == "nemenyi" else "Wilcoxon–Holm test"


def omnibus(comparison: Comparison, alpha: float) -> str:
    """The test of the comparison as a whole, such as ``Friedman p = 0.93``."""
    if comparison.friedman:
        return f"Friedman {p_value(comparison.friedman.p, alpha)}"
    pair = comparison.pairs[0]
    return f"Wilcoxon{'–Holm' * (pair.p != pair.wilcoxon_p)} {p_value(pair.p, alpha)}"


def outcome(comparison: Comparison, alpha: float) -> str:
    """One short sentence on the comparison as a whole."""
    if is_untested(comparison):
        return "Too few data sets to test."
    rejects = comparison.friedman.rejects if comparison.friedman else comparison.pairs[0].significant
    return f"{omnibus(comparison, alpha)}{'' if rejects else ', not significant'}."


def is_untested(comparison: Comparison) -> bool:
    return not comparison.testable and not any(pair.significant for pair in comparison.pairs)


def evidence(comparison: Comparison, pairs: Sequence[Pair], alpha: float) -> str:
    """The test that decided these pairs, with the p-value that is nearest to deciding otherwise."""
    if comparison.friedman is None or not comparison.friedman.rejects:
        return omnibus(comparison, alpha)
    name = name_of_test(comparison).removesuffix(" test")
    low, high = (p_value(extreme(pair.p for pair in pairs), alpha) for extreme in (min, max))
    if low == high:
        return f"{name} {low}"
    return f"largest {name} {high}" if pairs[0].significant else f"smallest {name} {low}"


def firmness_of(flagged: Sequence[Pair]) -> str:
    """What becomes of these pairs' flags under small changes. Empty if nothing was checked."""
    checks = [pair.firmness for pair in flagged if pair.firmness]
    flag, s = ("The flag", "s") if len(flagged) == 1 else ("The flags", "")
    hinges = list(dict.fromkeys(name for check in checks for name in check.hinges_on or ()))
    held = []
    for shares, where in (
        ([check.resampled for check in checks], "resamples of the splits"),
        ([check.rounding for check in checks if not check.survives_rounding], "tables with the same digits"),
        (
            [check.standard_errors for check in checks],
            "tables redrawn from the standard errors (a harsh check)",
        ),
    ):
        if known := [value for value in shares if value is not None]:
            held.append(f"in {spanned(known, share)} of {where}")
    survived = {
        "the rounding of the printed digits": all(check.survives_rounding for check in checks),
        "leaving out any one data set": all(check.survives_leaving_one_out for check in checks),
    }
    passed = [name for name, survives in survived.items() if checks and survives]
    parts = [f"hold{s} {listed(held)}"] * bool(held) + [f"survive{s} {listed(passed)}"] * bool(passed)
    return sentences(
        f"{flag} {', and '.join(parts)}." if parts else "",
        f"{flag if s else 'At least one'} is lost without {listed(hinges, 'or', 3)}." if hinges else "",
    )


def shown_of(shown: int, total: int, things: str, rest: str = "report.json has them all") -> str:
    """The sentence that states a cut. Empty if nothing was cut."""
    return f"Shown: {shown:,} of {total:,} {things}; {rest}." if shown < total else ""
