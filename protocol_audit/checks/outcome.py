"""What the check of one script found."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from protocol_audit.findings import Finding

if TYPE_CHECKING:
    from protocol_audit.stats import Interval


def is_exempt(finding: Finding) -> bool:
    return "suppressed" in finding.evidence or "baseline" in finding.evidence


@dataclass(frozen=True)
class Step:
    """One leak, and the score without it and the leaks before it.

    The score is None where it is not known apart from that of the next step.
    """

    rule: str
    file: str | None
    line: int | None
    score: float | None


@dataclass(frozen=True)
class Score:
    """What a leaking script reports, and what it scores without its leaks, in its own metric and units."""

    metric: str | None
    reported: float | None
    honest: float | None = None
    """None if it cannot be had, for the `reason`."""
    interval: "Interval | None" = None
    """The 95% interval of the honest score, for the luck of which rows were scored."""
    method: str | None = None
    """How the honest score was obtained."""
    steps: tuple[Step, ...] = ()
    reason: str | None = None


@dataclass(frozen=True)
class Edit:
    """A change that mends the script: the `old` lines, from `line` on, give way to the `new` ones."""

    place: str
    line: int
    old: tuple[str, ...]
    new: tuple[str, ...]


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
    score: Score | None = None
    """The honest score of a script that leaks. None if no leak was found, or sizing was turned off."""
    mended: tuple[Edit, ...] = ()
    """The changes that close its leaks, as far as their fix is a standard one."""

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
