"""The runs of one program: which of them may use the network, and which caches they go without."""

from dataclasses import replace
from pathlib import Path

from protocol_audit.checks.records import Program, RunPlan, Trace
from protocol_audit.checks.run.requests import Footprint, Request, Use
from protocol_audit.checks.run.runner import NoRun, Runner

# Each attempt rules out one input, and stops where the script first misses it.
_MOST_ATTEMPTS = 30
# Code that neither reads nor writes a table can only fetch a file as it is, and can put no leak into it.
_TABLE_CALLS = ("read_", "load", "fetch", "to_", "write_", "save", "dump")


class Series:
    """At most one run is online: the program on its own data, as its author would run it.

    Every other run, whatever its plan, is cut off and is served what that one read.
    """

    def __init__(self, runner: Runner, program: Program, deadline: float) -> None:
        self._runner, self._deadline = runner, deadline
        self._request = Request(Path.cwd(), program, RunPlan(), copy_files=runner.copy_files)
        self._first: Trace | None = None
        self._online = Footprint()
        self.caches: list[str] = []
        """The files that the script can rebuild, which every run has to."""

    def run(self, plan: RunPlan) -> Trace:
        if self._first is None:
            self._first = self._without_caches(plan, *self._begin(plan))
            return self._first
        trace, footprint = self._sealed(plan)
        # A failure after the last score, as of an upload, takes nothing from the run.
        if footprint.refused and len(trace.evaluations) < len(self._first.evaluations):
            raise NoRun("not-served", footprint.refused)
        return trace

    def _begin(self, plan: RunPlan) -> tuple[Trace, Footprint]:
        # Only these fields are known to leave the data as it is.
        unaltered = RunPlan(target=plan.target, packages=plan.packages, groups=plan.groups, time=plan.time)
        if plan == unaltered:
            return self._go_online(plan)
        # Rows are sampled to save time, so the full run is made only for a script that needs the network.
        trace, footprint = self._runner.run(replace(self._request, plan=plan), self._deadline)
        if not (footprint.declined or footprint.refused or (footprint.contact and trace.error)):
            return trace, footprint
        trace, footprint = self._go_online(unaltered)
        if trace.error is None:
            trace, footprint = self._sealed(plan)
        if footprint.refused:
            raise NoRun("not-served", footprint.refused)
        return trace, footprint

    def _go_online(self, plan: RunPlan) -> tuple[Trace, Footprint]:
        trace, self._online = self._runner.run(replace(self._request, plan=plan, online=True), self._deadline)
        served, risks = self._online.contact is not None, frozenset(self._online.risks)
        self._request = replace(self._request, served=served, risks=risks)
        return trace, self._online

    def _sealed(self, plan: RunPlan) -> tuple[Trace, Footprint]:
        trace, footprint = self._runner.run(replace(self._request, plan=plan), self._deadline)
        if footprint.declined:
            raise NoRun(f"unguarded-{footprint.declined}", self._online.risks[footprint.declined])
        if footprint.stale:
            raise NoRun("read-back", footprint.stale)
        return trace, footprint

    def _without_caches(self, plan: RunPlan, trace: Trace, footprint: Footprint) -> Trace:
        """The trace of a run that rebuilds every file that it can, since a leak may hide in the building.

        Hide all that the script read. Where it fails, give back what it last missed, and try again.
        """
        if trace.error is not None or not footprint.skipped_calls:
            return trace  # no code is left that could build anything
        only_downloads = not any(name.startswith(_TABLE_CALLS) for name in footprint.skipped_calls)
        suspects, needed = dict(footprint.inputs), set[str]()
        for _ in range(_MOST_ATTEMPTS):
            hidden = frozenset().union(*suspects.values()) - needed
            if hidden <= self._request.hidden:
                return trace
            cold, found = self._runner.run(replace(self._request, plan=plan, hidden=hidden), self._deadline)
            if found.declined:
                return trace  # the first probe says why
            if found.refused and found.missed and not (found.downloading or only_downloads):
                raise NoRun("cache-needs-network", found.refused, file=Path(found.missed).name)
            if given_back := _inputs_among(suspects, hidden - self._request.hidden, cold, found):
                needed |= given_back
                continue
            trace, self._request = cold, replace(self._request, hidden=hidden)
            self.caches = sorted(path for path in found.rebuilt if not found.rebuilt & _parents(path))
            for use, paths in found.inputs.items():  # one cache may be built from another
                suspects[use] = suspects.get(use, set()) | paths
        return trace


def _inputs_among(
    suspects: dict[Use, set[str]], tried: frozenset[str], cold: Trace, found: Footprint
) -> set[str]:
    """The hidden paths that a run has shown to be no caches, with the folders that hold them."""
    groups = [paths & tried for paths in suspects.values() if paths & tried]
    if cold.error is None:
        inputs = [paths for paths in groups if not paths & found.rebuilt]
    else:
        inputs = [paths for paths in groups if found.missed in paths] or groups
    paths = set[str]().union(*inputs)
    return paths.union(*map(_parents, paths))


def _parents(path: str) -> set[str]:
    return {str(parent) for parent in Path(path).parents}
