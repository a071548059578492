"""How independent runs are carried out. Callers pass in a parallel version."""

from collections.abc import Callable, Sequence
from typing import Any

Mapper = Callable[[Callable[[Any], Any], Sequence[Any], str], list[Any]]
"""Takes a function, its inputs and a description for the progress bar, and returns the results in order."""


def in_turn(function: Callable[[Any], Any], items: Sequence[Any], description: str) -> list[Any]:
    return [function(item) for item in items]
