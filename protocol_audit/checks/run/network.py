"""Notices when a run reaches outside itself, and refuses that in Python for a run that is cut off.

Where the kernel cuts a run off as well, nothing depends on noticing everything. Elsewhere these signs
decide whether the script may be run on altered data at all, so each errs towards a connection.
"""

import os
import re
import socket
import stat
import sys
import threading
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import psutil

from protocol_audit.checks.records import Site
from protocol_audit.checks.run import kernel
from protocol_audit.checks.run.files import Files, is_importing, script_lines
from protocol_audit.checks.run.requests import Footprint
from protocol_audit.checks.watch.adapter import REGISTERED
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.state import State

Access = Literal["online", "sealed", "trusted"]
"""A sealed run is cut off by the kernel, and a trusted one by Python alone."""

# Python's audit events.
_CONNECTS = {"socket.connect", "socket.sendto", "socket.getaddrinfo"}
_PROGRAMS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.exec", "os.startfile"}
# An address that a compiled driver may open and close again within one call.
_DRIVER_ADDRESS = re.compile(r"(?!https?:|file:|sqlite)[a-z][a-z0-9+]+://")
_SERVERLESS = ("sqlite3", "_sqlite3", "duckdb", "_duckdb")


class Offline(BaseException):
    """The script needs the network. Unlike an OSError, this makes no library wait and try again."""

    def __str__(self) -> str:
        return os.strerror(kernel.NETWORK_REFUSED)


class Network:
    """Counts the ways in which the script has reached outside."""

    def __init__(self, access: Access, state: State, files: Files, footprint: Footprint) -> None:
        self.access, self.footprint = access, footprint
        self.connections = self.programs = self.drivers = 0
        self.running: Op | None = None
        self._state, self._files = state, files
        self._process = psutil.Process()
        self._descriptors = self._count_descriptors()
        self._sockets: set[object] = set()
        self._python_made_socket = False
        self._modules = set(sys.modules)
        sys.addaudithook(self._audit)

    def look_before(self, op: Op) -> None:
        is_addressed = op.package not in sys.stdlib_module_names and any(map(_is_address, op.operands))
        if self._has_new_driver() or is_addressed:
            self.drivers += is_addressed
            self._note_unstoppable()

    def look_after(self) -> None:
        has_opened = self.access != "sealed" and self._has_new_socket()
        if self._has_new_driver() or has_opened:
            self.drivers += has_opened
            self._note_unstoppable()

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _CONNECTS and "socketpair" not in sys._getframe(1).f_code.co_name:
            self._connecting()
        elif event in _PROGRAMS:
            self._starting_program()
        elif event == "socket.__new__":
            self._python_made_socket = True

    def _connecting(self) -> None:
        self.connections += 1
        self.footprint.contact = self.footprint.contact or self._line()
        if self.access == "online":
            return
        # Libraries that call home on import, in a fit or in the background expect an ordinary error.
        in_background = threading.current_thread() is not threading.main_thread()
        if in_background or self._state.running is not None or is_importing(self._state):
            raise OSError(kernel.NETWORK_REFUSED, os.strerror(kernel.NETWORK_REFUSED))
        raise Offline

    def _starting_program(self) -> None:
        # Libraries start programs to ask about the machine, when they are imported or count its cores.
        asks = self.running is not None and self.running.package in (*REGISTERED, "platform")
        if not asks and not is_importing(self._state):
            self._note_unstoppable()
            self.programs += 1
            self.footprint.risks.setdefault("files", self._line())
            if self.access == "online":
                self._files.expect_program()
            elif not self._files.guarded:
                raise Offline

    def _note_unstoppable(self) -> None:
        self.footprint.contact = self.footprint.contact or self._line()
        self.footprint.risks.setdefault("network", self._line())
        if self.access == "trusted":
            raise Offline  # altered data has led the script somewhere that the online run did not go

    def _line(self) -> Site:
        return next(script_lines(self._state), self._state.trace.sites[self._state.site])

    def _has_new_driver(self) -> bool:
        """Whether a database driver has been imported. PEP 249 asks each for a `paramstyle`."""
        if len(sys.modules) == len(self._modules) or "network" in self.footprint.risks:
            return False
        modules = dict(sys.modules)
        new = [name for name in modules.keys() - self._modules if not name.startswith(_SERVERLESS)]
        self._modules = set(modules)
        return any(type(modules[name]) is ModuleType and "paramstyle" in vars(modules[name]) for name in new)

    def _count_descriptors(self) -> int:
        if sys.platform == "win32":
            return self._process.num_handles()
        return self._process.num_fds()

    def _has_new_socket(self) -> bool:
        """Whether compiled code has left a socket open, which is all that shows of its connection."""
        before, self._descriptors = self._descriptors, self._count_descriptors()
        by_python, known = self._python_made_socket, self._sockets
        if self._descriptors != before:
            self._sockets = _open_sockets()
        self._python_made_socket = False
        return not by_python and not self._sockets <= known


def _is_address(value: Any) -> bool:
    return isinstance(value, str) and _DRIVER_ADDRESS.match(value) is not None


def _open_sockets() -> set[object]:
    if psutil.WINDOWS:
        return {each.laddr for each in psutil.net_connections() if each.pid == os.getpid()}
    found: set[object] = set()
    for descriptor in (int(entry.name) for entry in Path("/dev/fd").iterdir()):
        with suppress(OSError):  # the listing's own descriptor is closed by now
            status = os.fstat(descriptor)
            if stat.S_ISSOCK(status.st_mode) and not _is_pair(descriptor):
                found.add(status.st_ino)
    return found


def _is_pair(descriptor: int) -> bool:
    """Whether a socket leads only to another end in this process, as those of event loops do."""
    with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as copy:
        return not copy.getpeername()
    return False
