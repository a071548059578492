"""Runs the checked code once, in this process, the way its author would."""

import asyncio
import builtins
import os
import re
import runpy
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path
from types import CodeType, ModuleType

from protocol_audit.checks import adapters, notebooks  # noqa: F401  (importing registers the adapters)
from protocol_audit.checks.records import Program, Site, Trace
from protocol_audit.checks.run import kernel, trackers, workspace
from protocol_audit.checks.run.answers import RecordingGate, ServingGate, WatchingGate
from protocol_audit.checks.run.files import Files
from protocol_audit.checks.run.functions import WatchingUnpickler
from protocol_audit.checks.run.network import Access, Network
from protocol_audit.checks.run.requests import ANSWERS, Footprint, Request
from protocol_audit.checks.watch.observer import Observer
from protocol_audit.errors import AuditError

# How the C library, SQLite and the workspace word a write that was refused.
REFUSAL = re.compile(
    r"read-?only (file system|database)|permission denied|outside the copy|too large for defined data type",
    re.IGNORECASE,
)
# How the C library and libpq word a refused socket, and a host's name that could not be looked up.
_NO_NETWORK = re.compile(r"network is down|name resolution|translate host name", re.IGNORECASE)
_NO_INPUT = "EOF when reading a line"
_EVALUATING = re.compile(r"^fit$|train|eval|score|error|loss|accura|report", re.IGNORECASE)


def observe(request: Request, scratch: Path) -> tuple[Trace, Footprint]:
    access = _restrict_network(request)
    if access is None:
        return Trace(), Footprint(declined="network")
    # Opened first, since the run may write to nothing above its own folder.
    with (scratch.parent / ANSWERS).open("wb" if request.online else "a+b") as answers:
        place = _enter_workspace(request, scratch)
        if not (request.online or place.guarded) and "files" in request.risks:
            return Trace(), Footprint(declined="files")
        observer, footprint = Observer(request.plan, place.original), Footprint()
        state, sources = observer.state, observer.hooks.flow.sources
        files = Files(place, state, footprint, request.hidden, lambda: bool(sources.tables))
        network = Network(access, state, files, footprint)
        if request.online:
            state.gate = RecordingGate(state, files, network, answers)
        elif request.served:
            answers.seek(0)
            state.gate = ServingGate(state, files, network, answers)
        else:
            state.gate = WatchingGate(state, files, network)
        observer.install()
        failure = _attempt(request.program, observer, place)
        state.gate.finish()
    files.finish()
    trace = observer.finish()
    trace.guarded = place.guarded
    footprint.skipped_calls = set(state.calls - Counter(trace.sites[site].name for site in state.called))
    for column in trace.columns:
        column.origin = place.original(column.origin)
    if isinstance(failure, EOFError) and str(failure) == _NO_INPUT:
        failure = _at_prompt(failure, trace, footprint)
    if failure is not None:
        _note_failure(trace, failure, state.user_files)
        if not request.online and _lacks_network(failure):
            footprint.refused = trace.error_at or Site(request.program.name, 0, "")
    return trace, footprint


def _restrict_network(request: Request) -> Access | None:
    """Cut this process off unless it is to be online. None if that cannot be done well enough."""
    if request.online:
        return "online"
    if kernel.forbid_network():
        return "sealed"
    return None if "network" in request.risks else "trusted"


def _enter_workspace(request: Request, scratch: Path) -> workspace.Workspace:
    temporary = scratch / "tmp"
    temporary.mkdir()
    folders = [Path.cwd()]
    if request.program.kind in ("script", "notebook"):
        folders.append(Path(request.program.name).parent)
    place = workspace.enter(folders, scratch, request.copy_files)
    tempfile.tempdir = str(temporary)
    os.environ.update(trackers.environment(str(temporary)), TMPDIR=str(temporary))
    return place


def _attempt(program: Program, observer: Observer, place: workspace.Workspace) -> BaseException | None:
    """Run the code, and return what it failed with."""
    try:
        _run(program, observer, place)
    except SystemExit as stop:
        return None if stop.code in (None, 0) else stop
    except BaseException as error:
        return error
    return None


def _run(program: Program, observer: Observer, place: workspace.Workspace) -> None:
    sys.argv = [place.inside(argument) for argument in (program.name, *program.args)]
    sys.path[:] = [place.inside(folder) for folder in program.path or sys.path]
    if program.kind == "function":
        _call(program, observer)
    elif program.kind == "module":
        sys.path.insert(0, str(Path.cwd()))
        runpy.run_module(program.name, run_name="__main__", alter_sys=True)
    else:
        file = Path(place.inside(program.name))
        sys.path.insert(0, str(file.parent))
        main = sys.modules["__main__"] = ModuleType("__main__")
        main.__file__ = str(file)
        setattr(builtins, notebooks.DISPLAY, notebooks.display)
        if program.kind == "notebook":
            os.chdir(file.parent)
            shell = notebooks.Shell(lambda tree, name: _execute(observer.compile(tree, name), main))
            vars(builtins).update(display=notebooks.display, get_ipython=lambda: shell)
            tree = notebooks.parse(program.name)
        else:
            tree = notebooks.parse_script(file.read_bytes(), program.name)
        _execute(observer.compile(tree, program.name), main)


def _execute(code: CodeType, module: ModuleType) -> None:
    """Code with an `await` outside functions, which notebooks allow, needs an event loop."""
    if (coroutine := eval(code, vars(module))) is not None:
        asyncio.run(coroutine)


def _call(program: Program, observer: Observer) -> None:
    evaluate, features, labels = WatchingUnpickler(program, observer).load()
    code = getattr(getattr(evaluate, "func", evaluate), "__code__", None)
    where = Site(code.co_filename, code.co_firstlineno, "") if code else Site(program.name, 1, "")
    observer.state.trace.sites[0] = where
    register = observer.hooks.flow.sources.register
    features, labels = register(0, features, "X", loaded=True), register(0, labels, "y", loaded=True)
    observer.returned(where, evaluate(features, labels))


def _at_prompt(error: EOFError, trace: Trace, footprint: Footprint) -> BaseException | None:
    """Many scripts end by asking for a case to predict. Their evaluation is over by then."""
    if trace.outputs and not any(_EVALUATING.search(name) for name in footprint.skipped_calls):
        return None
    message = "a prompt, which the check cannot answer. Skip it when PROTOCOL_AUDIT is set."
    return AuditError(message).with_traceback(error.__traceback__)


def _note_failure(trace: Trace, error: BaseException, user_files: set[str]) -> None:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in user_files]
    if isinstance(error, SyntaxError) and error.filename:
        trace.error_at = Site(error.filename, error.lineno or 1, "")
    elif frames:
        trace.error_at = Site(frames[-1].filename, frames[-1].lineno or 1, "")
    text = " ".join(str(error).split())[:400]
    trace.error = text if isinstance(error, AuditError) else f"{type(error).__name__}: {text}"
    if REFUSAL.search(f"{error} {getattr(error, 'stderr', '')}"):
        trace.refused = True


def _lacks_network(error: BaseException) -> bool:
    told = [*traceback.format_exception(error), str(getattr(error, "stderr", ""))]
    return _NO_NETWORK.search("".join(told)) is not None
