"""Numbers and lists as they read in a sentence."""

from collections.abc import Sequence

import numpy as np

from protocol_audit.stats.results import Comparison, Firmness


def number(value: float) -> str:
    """Two significant digits below 1 and three above, without an exponent where that is readable."""
    size = abs(value)
    if size and not 1e-5 <= size < 1e9:
        text = f"{value:.2g}"
    else:
        digits = 2 if size < 1 else max(3, len(str(int(size))))
        text = np.format_float_positional(value + 0.0, precision=digits, fractional=False, trim="-")
    return text.replace("-", "−", value < 0)


def amount(value: float, unit: str) -> str:
    return f"{number(value)}{unit}" if unit.startswith("%") else f"{number(value)} {unit}".strip()


def p_value(p: float) -> str:
    # Near a usual alpha, two digits could print a significant p and one that is not alike.
    digits = 4 if f"{p:.2g}" in ("0.1", "0.05", "0.01") else 2
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.{digits}g}"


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


def firmness_sentence(firmness: Firmness | None) -> str:
    """Empty if no check applies."""
    if firmness is None:
        return ""
    parts = []
    if firmness.resampled is not None:
        parts.append(f"holds in {share(firmness.resampled)} of resamples of the splits")
    if firmness.survives_rounding:
        parts.append("survives the rounding of the printed digits")
    elif firmness.rounding is not None:
        parts.append(f"holds in {share(firmness.rounding)} of the tables that round to the printed digits")
    if firmness.standard_errors is not None:
        parts.append(f"holds in {share(firmness.standard_errors)} of tables redrawn from the standard errors")
    if firmness.hinges_on:
        parts.append(f"is lost without {listed(firmness.hinges_on, 'or', 3)}")
    elif firmness.hinges_on is not None:
        parts.append("survives leaving out any one data set")
    return f"This {listed(parts)}." if parts else ""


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
    if len(checked) == 1:
        failed = [name for name in survivors if name not in passed]
        parts = [f"survives {listed(passed)}"] * bool(passed)
        parts += [f"does not survive {listed(failed, 'or')}"] * bool(failed)
        return f"The significant difference {', but '.join(parts)}."
    if len(passed) == len(survivors):
        who = "Both" if len(checked) == 2 else f"All {len(checked):,}"
        return f"{who} significant differences survive {listed(passed)}."
    parts = [f"{f'{n:,}' if n else 'none'} survive{'s' * (n < 2)} {name}" for name, n in survivors.items()]
    return f"Of the {len(checked):,} significant differences, {listed(parts)}."


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)
