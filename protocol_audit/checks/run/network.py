"""Records what the one online run gets from outside, and serves it to the runs that are cut off.

Encryption rules out replaying bytes, so this works on the script's own operations. Data is kept as it is.
A connection, or anything else that cannot be kept, gets a stand-in whose operations are answered in turn.

Safety does not rest on any of it: an operation that has no answer is refused, and the run fails.
"""

import io
import os
import pickle
import re
import socket
import stat
import sys
import threading
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import MethodType, ModuleType
from typing import IO, Any

import psutil

from protocol_audit.checks.run import kernel
from protocol_audit.checks.run.files import Files, is_importing, script_lines
from protocol_audit.checks.run.requests import Footprint
from protocol_audit.checks.watch.adapter import REGISTERED, for_call
from protocol_audit.checks.watch.gate import Gate
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.sources import MIN_ROWS
from protocol_audit.checks.watch.state import State
from protocol_audit.checks.watch.values import CONTAINERS, TABULAR, digest, kind, length

# Python's audit events.
_CONNECTS = {"socket.connect", "socket.sendto", "socket.getaddrinfo"}
_PROGRAMS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.exec", "os.startfile"}
# An address that a compiled driver may open and close again within one call.
_DRIVER_ADDRESS = re.compile(r"(?!https?:|file:|sqlite)[a-z][a-z0-9+]+://")
_SERVERLESS = ("sqlite3", "_sqlite3", "duckdb", "_duckdb")
# These only compute, and are called so often that looking around each call would slow the run.
_COMPUTING = {"builtins", "math", "numpy"}
# Altered data can cause these by itself. They are no sign of a missing network.
_FAULTS_OF_DATA = (ValueError, LookupError, TypeError, ArithmeticError, AssertionError)

Key = tuple[int, int]
"""A site, and how often it has run."""


class Offline(BaseException):
    """An operation needs the network and has no answer. No `except Exception` makes it wait and retry."""

    def __str__(self) -> str:
        return os.strerror(kernel.NETWORK_REFUSED)


@dataclass
class Answer:
    """What one operation gave in the online run."""

    question: int
    """A checksum of what the operation was given."""
    connected: bool
    started_program: bool
    value: bytes | None = None
    """The pickled result, or None if it gets a stand-in."""
    raised: bool = False
    methods: frozenset[str] = frozenset()
    files: dict[Path, bytes | None] = field(default_factory=dict)
    """The files that it wrote. A folder has no content."""


class StandIn:
    """Takes the place of a connection, a cursor or the like. Only the gate can answer for it."""

    def __init__(self, methods: frozenset[str]) -> None:
        self._methods = methods

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._methods:
            raise AttributeError(name)

        def method(*_: Any, **__: Any) -> None:
            if name != "close":
                raise Offline

        method.__name__ = name
        return MethodType(method, self)

    def __call__(self, *_: Any, **__: Any) -> None:
        raise Offline


class _Network(Gate):
    """Numbers the script's operations alike in every run, and notices those that reach outside."""

    def __init__(self, state: State, files: Files, footprint: Footprint, online: bool) -> None:
        self.state, self.files, self.footprint = state, files, footprint
        self._online = online
        self._turns: Counter[int] = Counter()
        self._remote: dict[int, Any] = {}
        """The objects that may hold a connection, kept alive so that their ids are not reused."""
        self._running: Op | None = None
        self._connections = 0
        self._python_made_socket = False
        sys.addaudithook(self._audit)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _CONNECTS and "socketpair" not in sys._getframe(1).f_code.co_name:
            self._connecting()
        elif event in _PROGRAMS:
            self._starting_program()
        elif event == "socket.__new__":
            self._python_made_socket = True

    def _connecting(self) -> None:
        self._connections += 1
        self.footprint.contact = self.footprint.contact or self._line()
        if not self._online:
            raise self._refusal()

    def _refusal(self) -> BaseException:
        return OSError(kernel.NETWORK_REFUSED, os.strerror(kernel.NETWORK_REFUSED))

    def _starting_program(self) -> None:
        pass

    def _line(self) -> Any:
        return next(script_lines(self.state), None) or self.state.trace.sites[self.state.site]

    def _perform(self, op: Op, action: Callable[[], Any]) -> Any:
        raise NotImplementedError

    def _next(self, op: Op) -> Key:
        self._turns[op.site] += 1
        return op.site, self._turns[op.site]

    def call(self, op: Op, run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self.files.mentioned(op)
        takes_address = op.package == "numpy" and any(type(value) is str for value in op.args[:1])
        if op.package in _COMPUTING and not takes_address and not self._uses_remote(op):
            return run(*args, **kwargs)
        return self._perform(op, lambda: run(*args, **kwargs))

    def read(self, site: int, get: Callable[[Any, Any], Any], base: Any, key: Any) -> Any:
        if id(base) not in self._remote:
            return get(base, key)
        return self._perform(Op(site, get.__name__, base, (key,)), lambda: get(base, key))

    def iterable(self, site: int, iterable: Any) -> Any:
        return self._items(site, iterable) if id(iterable) in self._remote else iterable

    def _items(self, site: int, iterable: Any) -> Iterator[Any]:
        items = self._perform(Op(site, "iter", iterable), lambda: iter(iterable))
        while True:
            try:
                yield self._perform(Op(site, "next", items), lambda: next(items))
            except StopIteration:
                return

    def manager(self, site: int, manager: Any) -> Any:
        return _Managed(self._perform, site, manager) if id(manager) in self._remote else manager

    def _uses_remote(self, op: Op) -> bool:
        return bool(self._remote) and any(id(value) in self._remote for value in (op.callee, *op.operands))

    def _checksum(self, value: Any, mark: int) -> int:
        """Of data as a server is handed it: as it is, in a buffer, or in a file written before `mark`."""
        if id(value) in self._remote:
            return 0
        if kind(value) in CONTAINERS:
            members = value.values() if kind(value) == "dict" else value
            return hash(tuple(self._checksum(member, mark) for member in members))
        if isinstance(value, io.BytesIO | io.StringIO) and not value.closed:
            value = value.getvalue()
        if isinstance(value, bytes):
            return zlib.crc32(value)
        if kind(value) == "other":
            held = [member for member in getattr(value, "__dict__", {}).values() if type(member) is bytes]
            return hash((self._checksum(held, mark), self.files.checksum(value, mark)))
        return hash((digest(value), self.files.checksum(value, mark)))


class _Managed:
    """A context manager whose entry and exit pass through the gate."""

    def __init__(self, perform: Callable[[Op, Callable[[], Any]], Any], site: int, manager: Any) -> None:
        self._perform, self._site, self._manager = perform, site, manager

    def __enter__(self) -> Any:
        return self._perform(Op(self._site, "enter", self._manager), lambda: self._manager.__enter__())

    def __exit__(self, *failure: Any) -> Any:
        return self._perform(Op(self._site, "exit", self._manager), lambda: self._manager.__exit__(*failure))


class Recorder(_Network):
    """The gate of the online run. When in doubt it records, since an answer is served only on need.

    Without a file for answers, the run is cut off, and this only finds out whether it needs the network.
    """

    def __init__(self, state: State, files: Files, footprint: Footprint, answers: IO[bytes] | None) -> None:
        super().__init__(state, files, footprint, online=answers is not None)
        self._answers, self._writing = answers, threading.Lock()
        self._programs = self._operations = 0
        self._process, self._pid = psutil.Process(), os.getpid()
        self._descriptors = self._count_descriptors()
        self._sockets: set[object] = set()
        self._modules = set(sys.modules)

    def _starting_program(self) -> None:
        # Libraries start programs to ask about the machine, when they are imported or count its cores.
        asks = self._running is not None and self._running.package in (*REGISTERED, "platform")
        if not asks and not is_importing(self.state):
            self._programs += 1
            self.files.expect_program()
            self._note_unstoppable()

    def _refusal(self) -> BaseException:
        is_script = threading.current_thread() is threading.main_thread() and not is_importing(self.state)
        return Offline() if is_script else super()._refusal()

    def _note_unstoppable(self) -> None:
        self.footprint.contact = self.footprint.contact or self._line()
        self.footprint.unstoppable = self.footprint.unstoppable or self._line()

    def _perform(self, op: Op, action: Callable[[], Any]) -> Any:
        key, outer, self._running = self._next(op), self._running, op
        self._operations += 1
        connections, programs, operations = self._connections, self._programs, self._operations
        mark = self.files.mark()
        addressed = op.package not in sys.stdlib_module_names and any(map(_is_address, op.operands))
        if addressed or self._has_new_driver():
            self._note_unstoppable()
        raised = False
        try:
            result = action()
        except Exception as error:
            result, raised = error, True
        finally:
            self._running = outer
        connected, started_program = self._connections > connections, self._programs > programs
        opened = self._has_new_socket()
        if opened or self._has_new_driver():
            self._note_unstoppable()
        # What ran the script's own code in turn is not to be skipped. The calls of that code are served.
        is_single = self._operations == operations
        reached = connected or started_program or addressed or opened
        if self._uses_remote(op) or (is_single and (reached or self._may_share_connection(op, result))):
            with suppress(Exception):  # an answer that cannot be kept is missed, and named, in the next run
                answer = Answer(
                    self._checksum(op.operands, mark), connected and is_single, started_program, raised=raised
                )
                answer.files = self.files.written_since(mark, op)
                self._keep(key, op, answer, result)
        if raised:
            raise result
        return result

    def _may_share_connection(self, op: Op, result: Any) -> bool:
        """A library that the check does not know may keep a connection out of sight, and use it again."""
        if self.footprint.contact is None or op.package in (*REGISTERED, *sys.stdlib_module_names):
            return False
        computes = op.name in for_call(op).opaque or kind(result) in (*TABULAR, "other")
        return not (computes and self.state.store.leaves(op.operands))

    def _keep(self, key: Key, op: Op, answer: Answer, result: Any) -> None:
        is_download = (
            answer.connected and not self.state.trace.fits and not self.state.store.leaves(op.operands)
        )
        if _is_plain(result) or ((answer.raised or is_download) and not _holds_stream(result)):
            with suppress(Exception):
                answer.value = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
        if answer.value is None:
            answer.methods = frozenset(dir(result))
        if not _is_plain(result) and (answer.value is None or hasattr(result, "__enter__")):
            self._remote[id(result)] = result
        if answer.connected:
            # A session or an engine keeps the connection for its next use.
            pools = [value for value in op.operands if kind(value) == "other" and not _is_plain(value)]
            self._remote.update({id(pool): pool for pool in pools if not self.state.store.own(pool)})
        remote = [at for at, value in enumerate([result, *op.operands]) if id(value) in self._remote]
        if self._answers is not None and os.getpid() == self._pid:
            with self._writing:
                pickle.dump((key, answer, remote), self._answers)

    def _has_new_driver(self) -> bool:
        """Whether a database driver has been imported. PEP 249 asks each for a `paramstyle`."""
        if len(sys.modules) == len(self._modules) or self.footprint.unstoppable:
            return False
        modules = dict(sys.modules)
        new = [name for name in modules.keys() - self._modules if not name.startswith(_SERVERLESS)]
        self._modules = set(modules)
        return any(type(modules[name]) is ModuleType and "paramstyle" in vars(modules[name]) for name in new)

    def _count_descriptors(self) -> int:
        return int(self._process.num_handles() if psutil.WINDOWS else self._process.num_fds())

    def _has_new_socket(self) -> bool:
        """Whether compiled code has left a socket open, which is all that shows of its connection."""
        before, self._descriptors = self._descriptors, self._count_descriptors()
        by_python, self._python_made_socket = self._python_made_socket, False
        if self._descriptors == before:
            return False
        known, self._sockets = self._sockets, _open_sockets()
        self._python_made_socket = False  # looking at them makes some
        return not by_python and not self._sockets <= known


class Server(_Network):
    """The gate of a run that is cut off. It tries each operation, and serves those that cannot succeed."""

    def __init__(self, state: State, files: Files, footprint: Footprint, answers: IO[bytes]) -> None:
        super().__init__(state, files, footprint, online=False)
        self._answers: dict[Key, tuple[Answer, Sequence[int]]] = {}
        with suppress(EOFError):
            while True:
                key, answer, remote = pickle.load(answers)
                self._answers[key] = answer, remote
        self._last = {site: found for (site, _), found in self._answers.items()}
        self._has_withheld = False
        self._first_stale: tuple[int, int] | None = None

    def _perform(self, op: Op, action: Callable[[], Any]) -> Any:
        key = self._next(op)
        needs_answer = any(type(value) is StandIn for value in (op.callee, *op.operands))
        # Altered data can make a loop of uploads longer than it was.
        answer, remote = self._answers.get(key) or self._last.get(op.site) or (None, ())
        if answer is None:
            if needs_answer:
                raise Offline
            return action()
        serve = partial(self._serve, op, answer, key, self.files.mark())
        if needs_answer or (answer.connected and key in self._answers):
            result = serve()
        else:
            result = self._try(action, serve, answer.started_program)
        values = [result, *op.operands]
        self._remote.update({id(values[at]): values[at] for at in remote if at < len(values)})
        return result

    def _try(self, action: Callable[[], Any], serve: Callable[[], Any], is_program: bool) -> Any:
        refusals = self._connections
        try:
            result = action()
        except Exception as error:
            if isinstance(error, (*_FAULTS_OF_DATA, StopIteration)) and self._connections == refusals:
                raise
            return serve()
        # A program tells of failure by its status, if at all. Before any data is loaded, this run is still
        # the same as the online one, whose answer is then right in any case.
        status = getattr(result, "returncode", result) if is_program else 0
        has_failed = isinstance(status, int) and status != 0
        return serve() if has_failed or (is_program and not self.files.has_loaded()) else result

    def _serve(self, op: Op, answer: Answer, key: Key, mark: int) -> Any:
        result = StandIn(answer.methods) if answer.value is None else pickle.loads(answer.value)
        self._has_withheld |= key not in self._answers or self._checksum(op.operands, mark) != answer.question
        if self._has_withheld and (answer.files or _is_data(result)):
            self._first_stale = self._first_stale or (op.site, self.state.now())
        self.files.restore(answer.files)
        if answer.raised:
            raise result if isinstance(result, Exception) else Offline
        return result

    def finish(self) -> None:
        if self._first_stale is not None:
            site, time = self._first_stale
            if any(evaluation.time > time for evaluation in self.state.trace.evaluations):
                self.footprint.stale = self.state.trace.sites[site]


def _is_address(value: Any) -> bool:
    return kind(value) == "text" and _DRIVER_ADDRESS.match(value) is not None


def _open_sockets() -> set[object]:
    if psutil.WINDOWS:
        return {each.laddr for each in psutil.Process().net_connections()}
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


def _is_plain(value: Any) -> bool:
    """Whether the value is data or a row of data, and cannot be the way to a server."""
    return kind(value) != "other" or isinstance(value, bytes | os.PathLike | Sequence | set)


def _holds_stream(value: Any) -> bool:
    """Pickling such a value would use up what the script has yet to read."""
    parts = [value, *getattr(value, "__dict__", {}).values()]
    return any(isinstance(part, io.IOBase) and not part.closed for part in parts)


def _is_data(value: Any) -> bool:
    """Whether an answer is long enough to be a table, and is no mere receipt."""
    if kind(value) == "dict":
        return len(value) >= MIN_ROWS or any(map(_is_data, value.values()))
    if isinstance(value, str | bytes):
        return len(value) > 1000 or len(value.splitlines()) >= MIN_ROWS
    return (length(value) or 0) >= MIN_ROWS
