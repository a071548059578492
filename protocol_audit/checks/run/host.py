"""The process that imports the libraries once and then forks for each run.

It reads one folder name a line, finds the request there, leaves the trace beside it and answers with a
line. When its input closes, because the check ended or was killed, it ends every process below it.
"""

import ast
import contextlib
import gc
import importlib
import os
import pickle
import select
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from protocol_audit.checks import notebooks
from protocol_audit.checks.records import Program
from protocol_audit.checks.run import entry, kernel, trackers
from protocol_audit.checks.run.requests import LOG, OUTCOME, REQUEST, Request
from protocol_audit.checks.watch.adapter import REGISTERED
from protocol_audit.errors import AuditError


def end_descendants(pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        while alive := [p for p in psutil.Process(pid).children(recursive=True) if _is_running(p)]:
            for process in alive:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _imports(file: Path, root: Path, seen: set[Path]) -> Iterator[str]:
    """The modules that a file imports, and those of the team's own modules that it imports."""
    if file in seen or not file.is_file():
        return
    seen.add(file)
    try:
        tree = (
            notebooks.parse(str(file)) if notebooks.is_notebook(file.name) else ast.parse(file.read_bytes())
        )
    except (SyntaxError, ValueError, AuditError):
        return  # the run reports it
    for node in ast.walk(tree):
        names, start = [], root
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [node.module or "", *(f"{node.module or ''}.{alias.name}" for alias in node.names)]
            start = file.parents[min(node.level, len(file.parents)) - 1] if node.level else root
        for name in names:
            yield name
            yield from _module_imports(name, start, root, seen)


def _module_imports(name: str, start: Path, root: Path, seen: set[Path]) -> Iterator[str]:
    path = start.joinpath(*name.split("."))
    for file in (Path(f"{path}.py"), path / "__init__.py", path / "__main__.py"):
        yield from _imports(file, root, seen)


def _preload(program: Program) -> None:
    root = Path.cwd() if program.kind == "module" else Path(program.name).parent
    if program.kind == "module":
        names = list(_module_imports(program.name, root, root, set()))
    else:
        names = [*program.imports, *_imports(Path(program.name), root, set())]
    for name in dict.fromkeys(names):
        package = name.partition(".")[0]
        if package in REGISTERED and REGISTERED[package].preload and not (root / f"{package}.py").exists():
            with contextlib.suppress(Exception), warnings.catch_warnings():  # the run meets the same error
                warnings.simplefilter("ignore")
                importlib.import_module(name)


def _run(folder: Path, request: Request | Callable[[], object]) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)
    os.dup2(os.open(folder / LOG, os.O_WRONLY | os.O_CREAT), 2)
    pid = os.getpid()
    # Opened first, since the run's own view of this folder may be thrown away.
    with (folder / OUTCOME).open("wb") as file:
        outcome = entry.observe(request, folder) if isinstance(request, Request) else request()
        if os.getpid() == pid:
            pickle.dump(outcome, file)


def main() -> None:
    kernel.adopt_orphans()
    kernel.works(kernel.enter_private_mounts)  # once for all runs, while this process is small
    trackers.silence()
    answers = os.dup(1)
    os.dup2(2, 1)
    for line in sys.stdin.buffer:
        folder = Path(os.fsdecode(line.rstrip(b"\n")))
        request = pickle.loads((folder / REQUEST).read_bytes())
        if isinstance(request, Request):
            os.chdir(request.directory)
            if not hasattr(os, "fork"):
                _run(folder, request)
                os._exit(0)
            _preload(request.program)
        gc.freeze()  # or the child's first collection would copy every page of the libraries
        child = os.fork()
        if not child:
            try:
                os.close(answers)
                _run(folder, request)
                os._exit(0)
            except BaseException:
                sys.excepthook(*sys.exc_info())
            finally:
                os._exit(1)
        status = _wait(child)
        end_descendants(os.getpid())
        os.write(answers, f"{status}\n".encode())
    os._exit(0)


def _wait(child: int) -> int:
    while True:
        pid, status = os.waitpid(child, os.WNOHANG)
        if pid:
            return os.waitstatus_to_exitcode(status)
        if select.select([0], [], [], 0.005)[0]:
            end_descendants(os.getpid())
            os._exit(0)
