"""The one error that users are meant to see."""

from collections.abc import Iterable
from difflib import get_close_matches


class AuditError(ValueError):
    """The work could not be done. The message names the cause, then the fix."""


def suggest(name: str, known: Iterable[object]) -> str:
    """A sentence that points from a mistyped name to the nearest known one, or lists them."""
    names = [str(item) for item in known]
    folded = {item.casefold(): item for item in names}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    shown = ", ".join(repr(item) for item in names[:20])
    return f"Choose from {shown}{', ...' if len(names) > 20 else ''}."
