"""Reads a paper's claims, written as "A beats B"."""

import re
from collections.abc import Collection, Sequence

from protocol_audit.errors import AuditError, suggest
from protocol_audit.stats import Claim

_LABEL = re.compile(r"(.+?)\s*\(([^()]+)\)")


def read_claims(
    texts: str | Sequence[str], methods: Collection[str], protocols: Collection[str]
) -> list[Claim]:
    claims = []
    for text in [texts] if isinstance(texts, str) else texts:
        sides = re.split(r"\s+beats\s+", str(text).strip(), flags=re.IGNORECASE)
        if len(sides) != 2:
            raise AuditError(
                f"Cannot read the claim {text!r}. Write 'A beats B', or 'A (median) beats B (internal)'."
            )
        try:
            (better, better_protocol), (worse, worse_protocol) = (
                _side(side, methods, protocols) for side in sides
            )
        except AuditError as error:
            raise AuditError(f"Claim {text!r}: {error}") from error
        claims.append(Claim(better, worse, better_protocol, worse_protocol))
    return claims


def _side(text: str, methods: Collection[str], protocols: Collection[str]) -> tuple[str, str | None]:
    if text not in methods and (match := _LABEL.fullmatch(text)):
        return known_name(match[1], methods, "learner"), known_name(match[2], protocols, "protocol")
    return known_name(text, methods, "learner"), None


def known_name(text: str, names: Collection[str], noun: str) -> str:
    """The one of these names that the text spells, in any letter case."""
    alike = (
        [text] if text in names else [name for name in names if name.casefold() == text.strip().casefold()]
    )
    if len(alike) != 1:
        raise AuditError(f"the study has no {noun} called {text!r}. {suggest(text, names)}")
    return alike[0]
