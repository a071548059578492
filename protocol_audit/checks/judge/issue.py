"""What the judge hands back. `report/wording.py` has a sentence for each cause and note."""

from dataclasses import dataclass, field
from typing import Any, Literal

from protocol_audit.checks.judge.reported import Reported
from protocol_audit.checks.rules import RULES


@dataclass
class Issue:
    """A finding in the making: which rule is broken, where, and how that is known."""

    rule: str
    cause: str
    site: int = 0
    entry: Reported | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    """Values that JSON can carry. A key that ends in `_at` holds a site."""

    @property
    def kind(self) -> Literal["leak", "warning", "unverified"]:
        return RULES[self.rule].kind


@dataclass(frozen=True)
class Note:
    """Something that was verified or skipped, or that the check cannot see in this script."""

    name: str
    facts: dict[str, Any] = field(default_factory=dict)
