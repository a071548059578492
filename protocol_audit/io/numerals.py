"""Numbers as people write them: ``0.5``, ``0,5``, ``1,234.5``, ``1 234,5``, ``−3e-2``."""

import re
from collections.abc import Iterable

_BLANKS = ("", "na", "n/a", "n.a.", "n/d", "n.d.", "nan", "<na>", "null", "#n/a", "?")
MISSING = frozenset(_BLANKS) | {dash * count for dash in "-–—−" for count in (1, 2, 3)}
"""What stands in for a number that is not there, in lower case."""

_SPACERS = " '’\u00a0\u2009\u202f"
_OTHER = {".": ",", ",": "."}
_GRAMMAR = {
    mark: re.compile(
        rf"[-+−–]?(?:(?:[1-9]\d{{0,2}}(?:[{other}{_SPACERS}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}|\d+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, other in _OTHER.items()
}
_TO_PYTHON = {
    mark: str.maketrans({"−": "-", "–": "-", mark: ".", other: None} | dict.fromkeys(_SPACERS))
    for mark, other in _OTHER.items()
}


def is_number(text: str) -> bool:
    return bool(_GRAMMAR["."].fullmatch(text) or _GRAMMAR[","].fullmatch(text))


def marks_shown(numbers: Iterable[str]) -> set[str]:
    """The decimal marks that these numbers prove. ``0,5`` proves a comma; ``1,234`` proves nothing."""
    shown = set()
    for text in numbers:
        possible = [mark for mark, grammar in _GRAMMAR.items() if grammar.fullmatch(text)]
        if len(possible) == 1:
            shown.add(possible[0])
    return shown


def assumed_mark(shown: set[str], separator: str) -> str | None:
    """The mark by which to read ``1.234`` and ``1,234`` in one file, or None if that would be a guess.

    The empty string means that a point is decimal, as nearly everywhere, while a comma stays in doubt.
    Semicolons come from the countries where 1.234 is over a thousand.
    """
    if len(shown) == 1:
        return next(iter(shown))
    return None if shown or separator == ";" else ""


def plain(text: str, mark: str | None) -> str | None:
    """A number as Python writes it, with its digits kept. None if `mark` does not settle its value."""
    readings = {
        candidate: text.translate(_TO_PYTHON[candidate])
        for candidate, grammar in _GRAMMAR.items()
        if grammar.fullmatch(text)
    }
    if len(set(readings.values())) == 1:
        return readings.popitem()[1]
    if mark == "" and "," not in text:
        mark = "."
    return readings.get(mark) if mark else None


def doubt(text: str) -> str:
    """Says why `plain` could not read a number."""
    fraction, whole = text.replace(",", "."), re.sub("[.,]", "", text)
    return f"{text!r} could be the fraction {fraction} or the whole number {whole}"
