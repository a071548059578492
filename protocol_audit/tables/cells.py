"""One printed score: ``10.4 ± 0.05``, ``68.4(7.1)``, ``**93.1%**``, ``--``."""

import re
from functools import lru_cache
from typing import NamedTuple

from protocol_audit.io import numerals
from protocol_audit.tables.vocabulary import says_not_there

PLAIN = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d{1,3})?", re.ASCII)
PLUS_MINUS = re.compile(r"\$?\\pm(?![a-zA-Z])\$?|\+/?[-−]|&plusmn;|Â±|\ufffd|±")
NARROW = str.maketrans("０１２３４５６７８９．％（）", "0123456789.%()")

_UNSIGNED = r"(?:\d+(?:[.,'’ ]\d+)*\.?|[.,]\d+)(?:[eE][-+−]?\d+)?"
_MARKS = r"(?:[ *†‡§¶•◦∘○●⋆★∗↑↓▲▼△▽✓🥇🥈🥉ᵃᵇᶜᵈᵉ⁺⁻]|\^[^\d\s±(]{1,4}(?![^ ±(]))*+"
_SCORE = re.compile(
    rf"[ *_†•]*(?P<value>[-+−–]?{_UNSIGNED}) ?(?P<percent>%)?_*{_MARKS}"
    rf"(?:(?:_ ?±?|\^?±) ?(?P<spread>{_UNSIGNED}) ?(?P<late_percent>%)?_*{_MARKS})?"
    rf"(?P<brackets>(?:[(\[][^()\[\]]*[)\]]_*{_MARKS})*)"
    r"(?:(?<=[ )])[-+−=≈~v])?",
    re.ASCII,
)
_BRACKET = re.compile(r"[(\[] ?([^()\[\]]*?) ?[)\]]")
_SPREAD_ALONE = re.compile(rf"± ?({_UNSIGNED})%?|\( ?±? ?({_UNSIGNED})%? ?\)")
_POWER = re.compile(r" ?[×x·⋅] ?10(?:\^([-+−]?\d+)|([⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+))")
_GAIN = re.compile(r" ?[_^]? ?([↑↓] ?\d[\d.,]*%?)$")
_LOWERED = str.maketrans("⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "+-0123456789")
_NUMBER_LIKE = re.compile(r"[^\w(]*\d+[.,]\d|[-+]?inf(inity)?$", re.IGNORECASE)
_QUANTITY = re.compile(
    r"[~≈<>]?(?:\\?[$€£¥] ?[\d.,]+ ?[kKMB]?"
    r"|[\d.,]+ ?(?:[kKMBGT×x€£$]|[kKMGT]i?B|m?s|sec|min|m|h|hrs?|hours?|days?|USD|EUR)|\d+b)"
)


class Cell(NamedTuple):
    """The parts of a score, as printed. `bracket` may be a spread, a rank or something else."""

    value: str
    spread: str = ""
    bracket: str = ""
    percent: bool = False


@lru_cache(maxsize=1 << 16)
def parse(text: str) -> Cell | None:
    """None unless the whole text is one score."""
    if PLAIN.fullmatch(text):
        return Cell(text)
    if len(text) > 200 or not any(map(str.isdigit, text)):
        return None
    found = _SCORE.fullmatch(_standard(text))
    if not found or not all(
        numerals.is_number(number) for number in found.group("value", "spread") if number
    ):
        return None
    spread, bracket = found["spread"] or "", next(iter(_BRACKET.findall(found["brackets"])), "")
    if bracket.startswith("±") and not spread:
        spread, bracket = spread_alone(bracket), ""
    percent = bool(found["percent"] or found["late_percent"])
    return Cell(found["value"].removesuffix("."), spread, bracket.removesuffix("%").strip(), percent)


def _standard(text: str) -> str:
    """One spelling for ±, a shared % sign, gains, powers of ten and spaces."""
    text = PLUS_MINUS.sub("±", text.translate(NARROW))
    if "\\" in text or "$" in text:
        from protocol_audit.tables.formats.latex_text import to_text

        text = to_text(re.sub(r"(?<!\\)%", r"\\%", text))
    text = re.sub(r"^\(([^()]+±[^()]+)\) ?%", r"\1%", text)
    text = _GAIN.sub(r" (\1)", text)
    text = _POWER.sub(lambda power: "e" + (power[1] or power[2].translate(_LOWERED)), text)
    return " ".join(re.sub(r"(?i)± ?nan\b", "", text).split())  # One run has no spread.


def parts(text: str) -> list[str]:
    """The scores in ``90.2/83.2`` or ``90.2 / --``. Empty for any other cell, such as a tally of 3/0/1."""
    if "/" not in text or not re.search(r"\d[.,]\d", text):
        return []
    pieces = [piece.strip(" *") for piece in re.sub(r"(?i)\+/[-−]|n/a", _without_slash, text).split("/")]
    return pieces if len(pieces) > 1 and all(parse(piece) or is_missing(piece) for piece in pieces) else []


def _without_slash(found: re.Match[str]) -> str:
    return "±" if found[0].startswith("+") else "NA"


def holds_scores(text: str) -> bool:
    return bool(parse(text) or parts(text))


def is_quantity(text: str) -> bool:
    """As ``$120``, ``3.1M`` and ``12 ms`` are."""
    return bool(_QUANTITY.fullmatch(text))


def spread_alone(text: str) -> str:
    """The number in ``± 0.05`` or ``(0.05)``, where it has a cell of its own. Otherwise empty."""
    found = _SPREAD_ALONE.fullmatch(PLUS_MINUS.sub("±", text))
    return (found[1] or found[2]) if found else ""


def is_missing(text: str) -> bool:
    text = text.rstrip("^*†‡") or text
    return text.lower() in numerals.MISSING or says_not_there(text) or text.startswith("#DIV/0")


def looks_numeric(text: str) -> bool:
    """True also of a score with a slip in it, which must lead to an error and not pass as a name."""
    return bool(text) and (parse(text) is not None or bool(_NUMBER_LIKE.match(text)))


def is_whole(text: str) -> bool:
    """As ``150`` and ``48,842`` are."""
    return bool(re.fullmatch(r"\d+(?:[, ]\d{3})*", text))
