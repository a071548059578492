"""Numbers and lists as they read in a sentence."""

import math
from collections.abc import Sequence

from protocol_audit.stats.results import Comparison, Firmness


def number(value: float) -> str:
    """Two significant digits below 1 and three above, without an exponent where that is readable."""
    size = abs(value)
    if not size:
        return "0"
    if 1e-5 <= size < 1e9:
        digits = 2 if size < 1 else 3
        magnitude = math.floor(math.log10(float(f"{size:.{digits}g}")))
        text = f"{size:.{max(0, digits - 1 - magnitude)}f}"
    else:
        text = f"{size:.2g}"
    return f"−{text}" if value < 0 else text


def amount(value: float, unit: str) -> str:
    return f"{number(value)}{unit}" if unit.startswith("%") else f"{number(value)} {unit}".strip()


def p_value(p: float, alpha: float) -> str:
    """Two digits, or as many as it takes to stay on the same side of alpha."""
    if p < 1e-4 <= alpha:
        return "p < 0.0001"
    digits = next((d for d in range(2, 9) if (float(f"{p:.{d}g}") - alpha) * (p - alpha) > 0), 2)
    return f"p = {number(p) if digits == 2 and 0 < p < 1 else format(p, f'.{digits}g')}"


def share(value: float) -> str:
    """Never rounded to all or none."""
    if 0.99 < value < 1:
        return "over 99%"
    return "under 1%" if 0 < value < 0.01 else f"{value:.0%}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listed(names: Sequence[str], word: str = "and", most: int = 4) -> str:
    if len(names) > most + 1:
        return f"{', '.join(names[:most])} {word} {len(names) - most:,} more"
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else "".join(names)


def shortfall(n: int, needed: int, why: str = "") -> str:
    return f"the test needs {needed}{why}, and there {'is' if n == 1 else 'are'} {n}"


def firmness_sentence(firmness: Firmness | None, subject: str = "This verdict") -> str:
    """Empty if no check applies."""
    if firmness is None:
        return ""
    survived = ["the rounding of the printed digits"] * bool(firmness.survives_rounding)
    survived += ["leaving out any one data set"] * bool(firmness.survives_leaving_one_out)
    parts = [f"survives {listed(survived)}"] if survived else []
    if firmness.resampled is not None:
        parts.insert(0, f"holds in {share(firmness.resampled)} of resamples of the splits")
    if firmness.rounding is not None and not firmness.survives_rounding:
        parts.append(f"holds in {share(firmness.rounding)} of the tables that round to the printed digits")
    if firmness.hinges_on:
        which = "any one of " * (len(firmness.hinges_on) > 1) + listed(firmness.hinges_on, most=3)
        parts.append(f"is lost if {which} is left out")
    text = f"{subject} {listed(parts)}." if parts else ""
    if firmness.standard_errors is None:
        return text
    return sentences(
        text,
        f"{'It' if text else subject} holds in {share(firmness.standard_errors)} of tables redrawn from the "
        "standard errors, a harsh check if the columns share their splits.",
    )


def describe_firmness(comparison: Comparison) -> str:
    """How many of a comparison's significant pairs survive each check. Empty if there is nothing to say."""
    checked = [pair.firmness for pair in comparison.pairs if pair.significant and pair.firmness]
    outcomes = {
        "resampling the splits": [firmness.survives_resampling for firmness in checked],
        "the rounding of the printed digits": [firmness.survives_rounding for firmness in checked],
        "the printed standard errors": [firmness.survives_standard_errors for firmness in checked],
        "leaving out any one data set": [firmness.survives_leaving_one_out for firmness in checked],
    }
    survivors = {name: held.count(True) for name, held in outcomes.items() if held and None not in held}
    if not survivors:
        return ""
    passed = [name for name, n in survivors.items() if n == len(checked)]
    failed = [name for name, n in survivors.items() if not n]
    if len(checked) == 1:
        parts = [f"survives {listed(passed)}"] * bool(passed)
        parts += [f"does not survive {listed(failed, 'or')}"] * bool(failed)
        return f"The significant difference {', but '.join(parts)}."
    every, none = ("Both", "neither") if len(checked) == 2 else (f"All {len(checked):,}", "none")
    parts = [f"{n:,} survive{'s' * (n == 1)} {name}" for name, n in survivors.items() if 0 < n < len(checked)]
    parts = [f"only {part}" for part in parts] if passed else parts
    parts += [f"{none} survives {listed(failed, 'or')}"] * bool(failed)
    if not passed:
        return f"Of the {len(checked):,} significant differences, {listed(parts)}."
    but = f", but {listed(parts)}" if parts else ""
    return f"{every} significant differences survive {listed(passed)}{but}."


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)
