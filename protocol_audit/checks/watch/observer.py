"""Sets the observer up for one run, and hands over its trace."""

import ast
import builtins
import site
import sys
import sysconfig
from collections.abc import Callable
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from protocol_audit.checks import marker
from protocol_audit.checks.records import UNKNOWN, RunPlan, Site, Trace
from protocol_audit.checks.watch import outputs
from protocol_audit.checks.watch.hooks import Hooks
from protocol_audit.checks.watch.replay import pin_randomness
from protocol_audit.checks.watch.rewrite import HOOKS, calls_in, instrument
from protocol_audit.checks.watch.state import State
from protocol_audit.checks.watch.values import kind, length
from protocol_audit.errors import AuditError

# The loaded columns are copied to the process that judges, which should not double a large job's memory.
_MOST_BYTES = 500 << 20
_INSTALLED = (
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(marker.__file__).parents[1]),
)


def is_users(file: str) -> bool:
    """Whether a file is the team's own, rather than part of an installed library."""
    path = Path(file)
    if "site-packages" in path.parts or any(path.is_relative_to(root) for root in _INSTALLED):
        return False
    return not any(path.is_relative_to(root) and _holds_distributions(root) for root in sys.path if root)


@cache
def _holds_distributions(folder: str) -> bool:
    return any(Path(folder).glob("*.dist-info"))


class Observer:
    def __init__(self, plan: RunPlan, original: Callable[[str], str] = str) -> None:
        """`original` gives the user's own path for one in the throwaway copy."""
        self._original = original
        self.state = State(plan)
        self.hooks = Hooks(self.state)
        self.state.trace.sites.append(Site("", 0, ""))

    def install(self) -> None:
        setattr(builtins, HOOKS, self.hooks)
        marker.listeners.append(self.mark)
        pin_randomness()
        self.hooks.calls.patch_new_imports()
        sys.setrecursionlimit(3 * sys.getrecursionlimit())
        get_code, packages = SourceFileLoader.get_code, self.state.plan.packages

        def watched(loader: SourceFileLoader, name: str) -> CodeType | None:
            path = loader.get_filename(name)
            if is_users(self._original(path)) or name.partition(".")[0] in packages:
                return self.compile(ast.parse(loader.get_data(path), path), path)
            return get_code(loader, name)

        SourceFileLoader.get_code = watched  # type: ignore[method-assign, assignment]

    def compile(self, tree: ast.Module, file: str) -> CodeType:
        self.state.user_files |= {file, self._original(file)}
        self.state.calls.update(calls_in(tree))
        return instrument(tree, self._original(file), self.state.trace.sites)

    def mark(self, truth: Any, predictions: Any) -> None:
        if not length(truth) or length(truth) != length(predictions):
            raise AuditError(
                f"mark_reported got {length(truth) or 'no'} labels and {length(predictions) or 'no'} "
                "predictions. Pass two sequences with one entry for each scored row."
            )
        site = self.state.site
        tag = self.hooks.flow.scores.compare(site, "mark_reported", truth, predictions, marked=True)
        outputs.report(self.state, site, [], [(None, tag)])

    def returned(self, where: Site, value: Any) -> None:
        """Take what a checked function returns as its report: scores, or labels with predictions."""
        sites, store = self.state.trace.sites, self.state.store
        sites.append(where)
        self.state.site = len(sites) - 1
        for pair in [value] if _is_pair(value) else value if kind(value) in ("list", "tuple") else []:
            if _is_pair(pair) and not outputs.claims_in(store.leaves(pair)):
                self.mark(*pair)
        outputs.report(self.state, self.state.site, [value], store.leaves([value]))

    def finish(self) -> Trace:
        self.state.paused = True
        trace, flow = self.state.trace, self.hooks.flow
        tables = flow.sources.tables.values()
        names = (column.name for table in tables if table.loaded for column in table.columns)
        trace.column_names = list(dict.fromkeys(filter(None, names)))
        if self.state.plan.recording is None:
            self._add_columns(trace)
        return trace

    def _add_columns(self, trace: Trace) -> None:
        """The judge designs its probes from the data as the first run loaded it."""
        flow = self.hooks.flow
        scored = [own.labels for own in trace.evaluations if own.predictions is not None]
        if lost := [labels for labels in scored if (labels.rows == UNKNOWN).all()]:
            trace.targets = flow.finder.probable_targets(lost[-1].values)
        columns = [
            column for table in flow.sources.tables.values() if not table.late for column in table.columns
        ]
        trace.too_large = sum(column.values.nbytes for column in columns) > _MOST_BYTES
        trace.columns = [] if trace.too_large else columns


def _is_pair(value: Any) -> bool:
    if kind(value) not in ("list", "tuple") or len(value) != 2 or kind(value[0]) == "tuple":
        return False
    return bool(length(value[0])) and length(value[0]) == length(value[1])
