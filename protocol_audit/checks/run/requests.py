"""What the check asks of the host process for one run, and what it learns besides the trace."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from protocol_audit.checks.records import Program, RunPlan, Site

# The files of one run's folder. The answers lie above it, since they outlast the run.
REQUEST, OUTCOME, LOG, ANSWERS = "request.pickle", "outcome.pickle", "stderr.txt", "answers.pickle"

Risk = Literal["network", "files"]
"""What compiled code or another program can reach outside the copy."""
Use = tuple[str, tuple[int, ...]]
"""Names the files that are used alike: their suffix, and the script's lines that led to their use."""


@dataclass(frozen=True)
class Request:
    """One run. Unless it says otherwise, the run is cut off from the network."""

    directory: Path
    program: Program
    plan: RunPlan
    online: bool = False
    """It may use the network, and records the answers for the runs that may not."""
    served: bool = False
    """There are answers from the online run."""
    risks: frozenset[Risk] = frozenset(("network", "files"))
    """What the script may reach behind Python's back. The run is made only if the kernel can stop that."""
    hidden: frozenset[str] = frozenset()
    """Files and folders to leave out of its copy."""
    copy_files: bool = False
    """Copy the folder even where the kernel could lay a view over it."""


@dataclass
class Footprint:
    """What a run had to do with the world around it. Paths are the user's own."""

    declined: Risk | None = None
    """The run was not made, since the kernel could not rule this out."""
    contact: Site | None = None
    """The first line that connects to something, or may."""
    risks: dict[Risk, Site] = field(default_factory=dict)
    """The first line that may reach each of these where Python cannot refuse it."""
    refused: Site | None = None
    """The line that failed for want of the network."""
    stale: Site | None = None
    """The line that was served data before a score, after data that differs was kept from being sent."""
    inputs: dict[Use, set[str]] = field(default_factory=dict)
    """The files and folders that were there before the run, and that it read or asked about."""
    missed: str | None = None
    """The hidden path that it last asked for."""
    downloading: bool = False
    """Its last call also concerned that path, as a download to it does."""
    rebuilt: set[str] = field(default_factory=set)
    """The hidden paths that it made again."""
    skipped_calls: set[str] = field(default_factory=set)
    """The names of the script's calls that never ran."""
