"""What the check of one script found."""

from dataclasses import dataclass
from typing import Literal

from protocol_audit.findings import Finding

LIMITS = (
    "The check runs your code several times and is no sandbox. It cannot see constants tuned in earlier "
    "runs, leaks already in the input files, features that are proxies of the label, or groups of related "
    "rows that the split ignores."
)


def is_exempt(finding: Finding) -> bool:
    return "suppressed" in finding.evidence or "baseline" in finding.evidence


@dataclass(frozen=True)
class ScriptCheck:
    name: str
    findings: tuple[Finding, ...]
    verified: tuple[str, ...]
    """What was shown to be in order."""
    skipped: tuple[str, ...]
    runs: int
    seconds: float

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
