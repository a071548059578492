"""The one error that users are meant to see."""

import shlex
from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple


class AuditError(ValueError):
    """The work could not be done. The message names the cause, then the fix."""


class Fix(NamedTuple):
    """Flags that settle a doubt if `when` is true. `without` names flags that have to go.

    `effect` says what the flags do, and `reading` how the input would then be read.
    """

    when: str
    flags: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    effect: str = ""
    reading: str = ""

    def __str__(self) -> str:
        steps = [f"leave out {' and '.join(self.without)}"] if self.without else []
        if self.flags:
            steps.append(f"pass {shlex.join(self.flags)}")
        remark = self.effect or self.reading
        action = " and ".join(steps) + (f" ({remark})" if remark else "")
        return f"If {self.when}, {action}." if self.when else f"{action[0].upper()}{action[1:]}."


class NeedsFlags(AuditError):
    """An error that flags can settle, so that the command line can print whole commands. Likeliest first."""

    def __init__(self, problem: str, *fixes: Fix) -> None:
        between = "\n" if "\n" in problem else " "
        super().__init__(between.join([problem, *map(str, fixes)]))
        self.problem = problem
        self.fixes = fixes


def suggest(name: str, known: Iterable[object]) -> str:
    """A sentence that points from a mistyped name to the nearest known one, or lists them."""
    names = [str(item) for item in known]
    folded = {item.casefold(): item for item in names}
    if close := get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean {folded[close[0]]!r}?"
    shown = ", ".join(repr(item) for item in names[:20])
    return f"Choose from {shown}{', ...' if len(names) > 20 else ''}."
