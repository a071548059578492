"""A paper's statement, tested on the numbers of a simulation."""

from dataclasses import dataclass

ALPHA = 0.05


@dataclass(frozen=True)
class Claim:
    statement: str
    holds: bool
    evidence: str


def p_text(p: float) -> str:
    return f"p = {p:.2g}"
