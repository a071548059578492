"""Numbers, lists and protocols as they read in a sentence."""

import math
import re
from collections.abc import Sequence

from protocol_audit.known_protocols import PROTOCOLS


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


def sentences(*parts: str) -> str:
    return " ".join(part for part in parts if part)


def capitalised(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the names within the text alone."""
    return text[:1].upper() + text[1:]


def plain_protocol(name: str) -> str:
    """What a protocol does, then its name.

    >>> plain_protocol("internal")
    'nested cross-validation (internal)'
    >>> plain_protocol("my-own")
    'the my-own protocol'
    """
    known = None if "+" in name else PROTOCOLS.get(name.partition(":")[0])
    return f"{known.words} ({name})" if known else f"the {name} protocol"


def amount_of(value: float, metric: str) -> str:
    """A difference between scores, with what they measure.

    >>> amount_of(0.132, "error (%)"), amount_of(0.02, "r2"), amount_of(3, "score")
    ('0.13 points of error', '0.020 in r2', '3.00')
    """
    from protocol_audit.metrics import meaning_of  # late, since the check's report needs no numpy

    if meaning_of(metric).in_percent:
        name = re.sub(r"\(?(in )?(%|percent[a-z]*)\)?", "", metric, flags=re.IGNORECASE).strip(" ,_")
        return f"{number(value)} points of {name}" if name else f"{number(value)} points"
    return number(value) if metric in ("", "score") else f"{number(value)} in {metric}"
