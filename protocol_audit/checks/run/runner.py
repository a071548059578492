"""Asks the host process for runs, within a time limit."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self, TypeVar, cast

from protocol_audit.checks.records import Site, Trace
from protocol_audit.checks.run.entry import REFUSAL
from protocol_audit.checks.run.host import end_descendants
from protocol_audit.checks.run.requests import LOG, OUTCOME, REQUEST, Footprint, Request

Result = TypeVar("Result")
_ENVIRONMENT = {"PROTOCOL_AUDIT": "1", "MPLBACKEND": "Agg", "PYTHONHASHSEED": "0"}
_START = "from protocol_audit.checks.run.host import main; main()"


def _remove(folder: Path) -> None:
    """Through a temporary directory, whose clean-up also copes with folders that are not writable."""
    if folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent, ignore_cleanup_errors=True) as bin:
            folder.rename(Path(bin, folder.name))


class NoRun(Exception):
    """A run could not be made, or not safely. `cause` names the sentence that says why."""

    def __init__(self, cause: str, site: Site | None = None, **facts: str) -> None:
        super().__init__(cause)
        self.cause, self.site, self.facts = cause, site, facts


class OutOfTime(NoRun):
    """The time limit passed before a run had finished."""

    def __init__(self) -> None:
        super().__init__("out-of-time")


class Runner:
    """One host serves every program of a check, so each library is imported once."""

    def __init__(self, copy_files: bool = False) -> None:
        """`copy_files` copies the folder even where the kernel could lay a view over it."""
        self.copy_files = copy_files
        self._scratch = tempfile.TemporaryDirectory(prefix="protocol-audit-", ignore_cleanup_errors=True)
        self._host: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._scratch.cleanup()

    def compute(self, job: Callable[[], Result], deadline: float) -> Result:
        """Have the host do a job of the check's own, since it has imported the slow libraries already."""
        if "sklearn" in sys.modules or not hasattr(os, "fork"):
            return job()
        folder, status = self._ask(job, deadline)
        # After a failure there, it fails here too and says why.
        return cast(Result, pickle.loads((folder / OUTCOME).read_bytes())) if status == "0" else job()

    def _ask(self, request: object, deadline: float) -> tuple[Path, str]:
        """The folder with the outcome, and the exit status of the process that made it."""
        # The same path in every run, since loaded tables are known by their paths.
        folder = Path(self._scratch.name, "run").resolve()
        _remove(folder)
        folder.mkdir()
        (folder / REQUEST).write_bytes(pickle.dumps(request))
        host = self._host = self._host or self._start()
        assert host.stdin is not None and host.stdout is not None
        host.stdin.write(os.fsencode(folder) + b"\n")
        answers, pipe = list[bytes](), host.stdout.fileno()
        reader = threading.Thread(target=lambda: answers.append(os.read(pipe, 64)), daemon=True)
        reader.start()
        reader.join(min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX))
        status = answers[0].decode().strip() if answers else None
        if not status:
            self._stop()
        if status is None:
            raise OutOfTime
        return folder, status

    def run(self, request: Request, deadline: float) -> tuple[Trace, Footprint]:
        folder, status = self._ask(request, deadline)
        try:
            trace, footprint = pickle.loads((folder / OUTCOME).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            log = folder / LOG if (folder / LOG).exists() else Path(self._scratch.name, LOG)
            last = log.read_text(errors="replace").strip().splitlines()[-1:]
            error = " ".join([f"the process ended abruptly (status {status or 'unknown'})", *last])
            unknown = dict.fromkeys(request.risks, Site(request.program.name, 0, ""))
            trace, footprint = Trace(error=error), Footprint(risks=unknown)
        if trace.error is not None and (folder / LOG).exists():
            # A child process says on this stream why it failed.
            trace.refused |= bool(REFUSAL.search((folder / LOG).read_text(errors="replace")[-300:]))
        return trace, footprint

    def _start(self) -> subprocess.Popen[bytes]:
        with Path(self._scratch.name, LOG).open("wb") as log:
            return subprocess.Popen(
                [sys.executable, "-P", "-c", _START],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | _ENVIRONMENT,
                start_new_session=True,
            )

    def _stop(self) -> None:
        host, self._host = self._host, None
        if host is not None:
            end_descendants(host.pid)
            with host:
                host.kill()
