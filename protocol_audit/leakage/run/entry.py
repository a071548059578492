"""Runs the checked code once, in this process, the way its author would."""

import ast
import builtins
import os
import runpy
import sys
import tempfile
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

from protocol_audit.errors import AuditError
from protocol_audit.leakage import notebooks
from protocol_audit.leakage.records import Plan, Program, Site, Trace
from protocol_audit.leakage.run import kernel, trackers
from protocol_audit.leakage.run.functions import WatchingUnpickler
from protocol_audit.leakage.run.guard import Guard
from protocol_audit.leakage.run.overlay import Overlay
from protocol_audit.leakage.watch.observer import Observer


def observe(program: Program, plan: Plan, scratch: str, overlay: Overlay) -> Trace:
    temporary = Path(scratch, "tmp")
    temporary.mkdir()
    tempfile.tempdir = str(temporary)
    os.environ.update(trackers.environment(scratch), TMPDIR=str(temporary))
    enforced = kernel.forbid_writes_outside(scratch, "/dev")
    overlay.start(scratch)
    observer = Observer(plan, Guard(overlay, enforced))
    observer.install()
    trace = observer.state.trace
    try:
        _run(program, observer)
    except SystemExit as stop:
        if stop.code not in (None, 0):
            _note_failure(trace, stop, observer.state.user_files)
    except BaseException as error:
        _note_failure(trace, error, observer.state.user_files)
    return observer.finish()


def _run(program: Program, observer: Observer) -> None:
    sys.argv = [program.name, *program.args]
    if program.kind == "function":
        sys.path[:] = program.path
        _call(program, observer)
    elif program.kind == "module":
        sys.path.insert(0, str(Path.cwd()))
        runpy.run_module(program.name, run_name="__main__", alter_sys=True)
    else:
        folder = Path(program.name).parent
        sys.path.insert(0, str(folder))
        main = sys.modules["__main__"] = ModuleType("__main__")
        main.__file__ = program.name
        if program.kind == "notebook":
            os.chdir(folder)
            vars(builtins).update(display=_display, get_ipython=trackers.Inert)
            tree = notebooks.parse(program.name)
        else:
            tree = ast.parse(Path(program.name).read_bytes(), program.name)
        exec(observer.compile(tree, program.name), vars(main))


def _display(*values: Any, **_: Any) -> None:
    """Jupyter's `display`. The observer sees the call, and nobody reads the output."""


_display.__name__ = "display"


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
