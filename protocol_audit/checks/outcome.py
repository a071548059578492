"""What the check of one script found."""

from dataclasses import dataclass
from typing import Literal

from protocol_audit.checks.judge.issue import Note
from protocol_audit.findings import Finding


def is_exempt(finding: Finding) -> bool:
    return "suppressed" in finding.evidence or "baseline" in finding.evidence


@dataclass(frozen=True)
class Outcome:
    """A check as data. `report.leakage_wording.worded` makes a `ScriptCheck` of it."""

    name: str
    findings: tuple[Finding, ...]
    verified: tuple[Note, ...]
    skipped: tuple[Note, ...]
    blind_spots: tuple[Note, ...]
    runs: int
    seconds: float


@dataclass(frozen=True)
class ScriptCheck:
    """The check of one script, notebook, module or function."""

    name: str
    findings: tuple[Finding, ...]
    verified: tuple[str, ...]
    """What was shown to be in order."""
    skipped: tuple[str, ...]
    runs: int
    seconds: float
    blind_spots: tuple[str, ...] = ()
    """What the check could not rule out in this script."""

    @property
    def status(self) -> Literal["leak", "unverified", "warning", "exempt", "clean"]:
        """The gravest kind of finding that is neither suppressed nor in the baseline."""
        kinds = {finding.kind for finding in self.findings if not is_exempt(finding)}
        if "leak" in kinds:
            return "leak"
        if "unverified" in kinds:
            return "unverified"
        if "warning" in kinds:
            return "warning"
        return "exempt" if self.findings else "clean"
