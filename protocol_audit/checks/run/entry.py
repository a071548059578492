"""Runs the checked code once, in this process, the way its author would."""

import builtins
import os
import re
import runpy
import sys
import tempfile
import traceback
from pathlib import Path
from types import ModuleType

from protocol_audit.checks import adapters, notebooks  # noqa: F401  (importing registers the adapters)
from protocol_audit.checks.records import Program, RunPlan, Site, Trace
from protocol_audit.checks.run import trackers, workspace
from protocol_audit.checks.run.functions import WatchingUnpickler
from protocol_audit.checks.run.shell import Shell, display
from protocol_audit.checks.watch.observer import Observer
from protocol_audit.errors import AuditError

# How the C library, SQLite and the workspace word a write that was refused.
REFUSAL = re.compile(r"read-?only (file system|database)|permission denied|outside the copy", re.IGNORECASE)


def observe(program: Program, plan: RunPlan, scratch: Path, copy_files: bool) -> Trace:
    temporary = scratch / "tmp"
    temporary.mkdir()
    folders = [Path.cwd(), *([Path(program.name).parent] if program.kind in ("script", "notebook") else [])]
    place = workspace.enter(folders, scratch, copy_files)
    tempfile.tempdir = str(temporary)
    os.environ.update(trackers.environment(str(temporary)), TMPDIR=str(temporary))
    observer = Observer(plan, place.original)
    observer.install()
    trace = observer.state.trace
    trace.guarded = place.guarded
    try:
        _run(program, observer, place)
    except SystemExit as stop:
        if stop.code not in (None, 0):
            _note_failure(trace, stop, observer.state.user_files)
    except BaseException as error:
        _note_failure(trace, error, observer.state.user_files)
    observer.finish()
    for column in trace.columns:
        column.origin = place.original(column.origin)
    return trace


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
        setattr(builtins, notebooks.DISPLAY, display)
        if program.kind == "notebook":
            os.chdir(file.parent)
            shell = Shell(lambda tree, name: exec(observer.compile(tree, name), vars(main)))
            vars(builtins).update(display=display, get_ipython=lambda: shell)
            tree = notebooks.parse(program.name)
        else:
            tree = notebooks.parse_script(file.read_bytes(), program.name)
        exec(observer.compile(tree, program.name), vars(main))


def _call(program: Program, observer: Observer) -> None:
    evaluate, features, labels = WatchingUnpickler(program, observer).load()
    code = getattr(getattr(evaluate, "func", evaluate), "__code__", None)
    where = Site(code.co_filename, code.co_firstlineno, "") if code else Site(program.name, 1, "")
    observer.state.trace.sites[0] = where
    register = observer.hooks.flow.sources.register
    features, labels = register(0, features, "X", loaded=True), register(0, labels, "y", loaded=True)
    observer.returned(where, evaluate(features, labels))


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
