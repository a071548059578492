"""Records what the one online run gets from outside, and serves it to the runs that are cut off.

Encryption rules out replaying bytes, so this works on the script's own operations. Data is kept as it is.
A connection, or anything else that cannot be kept, gets a stand-in whose operations are answered in turn.

Safety does not rest on any of it: an operation that has no answer is refused, and the run fails.
"""

import io
import multiprocessing.dummy
import os
import pickle
import sys
import threading
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from subprocess import Popen
from types import MethodType
from typing import IO, Any

from protocol_audit.checks.run.files import Files
from protocol_audit.checks.run.network import Network, Offline
from protocol_audit.checks.watch.adapter import REGISTERED
from protocol_audit.checks.watch.op import Gate, Op
from protocol_audit.checks.watch.sources import MIN_ROWS
from protocol_audit.checks.watch.state import State
from protocol_audit.checks.watch.values import CONTAINERS, TABULAR, digest, kind, length

# These only compute, and are called so often that looking around each call would slow the run.
_COMPUTING = {"builtins", "math", "numpy"}
# Altered data can cause these by itself. They are no sign of a missing network.
_FAULTS_OF_DATA = (ValueError, LookupError, TypeError, ArithmeticError, AssertionError, StopIteration)
_LONGEST_RECEIPT = 1000

Action = Callable[[], Any]
Key = tuple[int, int]
"""A site, and how often it has run."""


@dataclass
class Answer:
    """What one operation gave in the online run."""

    question: int
    """A checksum of what the operation was given."""
    connected: bool
    runs_program: bool
    raised: bool
    files: dict[Path, bytes | None]
    """The files that it wrote. A folder has no content."""
    value: bytes | None = None
    """The pickled result, or None if it gets a stand-in."""
    methods: frozenset[str] = frozenset()
    remote: list[int] = field(default_factory=list)
    """Which of the result and the operands, in that order, may hold a connection."""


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


class _LocalManager(AbstractContextManager[Any]):
    """Pools run in the script's own process, so what they share needs no server, and no socket."""

    def __getattr__(self, name: str) -> Any:
        return getattr(multiprocessing.dummy, name)

    def __exit__(self, *_: object) -> None:
        return None


class WatchingGate(Gate):
    """Looks around each operation that could reach outside. That is all that a run without answers needs."""

    def __init__(self, state: State, files: Files, network: Network) -> None:
        self.state, self.files, self.network = state, files, network
        self._turns: Counter[int] = Counter()
        self._remote: dict[int, Any] = {}
        """The objects that may hold a connection, kept alive so that their ids are not reused."""

    def call(self, op: Op, run: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        self.files.mentioned(op)
        if (op.package, op.name) == ("multiprocessing", "Manager") and "Process" not in self.state.calls:
            return _LocalManager()
        takes_address = op.package == "numpy" and any(type(value) is str for value in op.args[:1])
        if op.package in _COMPUTING and not takes_address and not self._uses_remote(op):
            return run(*args, **kwargs)
        return self._perform(op, partial(run, *args, **kwargs))

    def read(self, site: int, get: Callable[[Any, Any], Any], base: Any, key: Any) -> Any:
        if not self._remote or id(base) not in self._remote:
            return get(base, key)
        return self._perform(Op(site, get.__name__, base, (key,)), partial(get, base, key))

    def iterable(self, site: int, iterable: Any) -> Any:
        return self._items(site, iterable) if id(iterable) in self._remote else iterable

    def manager(self, site: int, manager: Any) -> Any:
        return _Managed(self._perform, site, manager) if id(manager) in self._remote else manager

    def _items(self, site: int, iterable: Any) -> Iterator[Any]:
        items = self._perform(Op(site, "iter", iterable), partial(iter, iterable))
        with suppress(StopIteration):
            while True:
                yield self._perform(Op(site, "next", items), partial(next, items))

    def _perform(self, op: Op, action: Action) -> Any:
        self._turns[op.site] += 1
        return self._answer((op.site, self._turns[op.site]), op, partial(self._watched, op, action))

    def _watched(self, op: Op, action: Action) -> Any:
        outer, self.network.running = self.network.running, op
        try:
            self.network.look_before(op)
            return action()
        finally:
            self.network.running = outer
            self.network.look_after()

    def _answer(self, key: Key, op: Op, action: Action) -> Any:
        return action()

    def _uses_remote(self, op: Op) -> bool:
        return bool(self._remote) and any(id(value) in self._remote for value in (op.callee, *op.operands))

    def _carries_data(self, op: Op) -> bool:
        return bool(self.state.store.leaves([v for v in op.operands if id(v) not in self._remote]))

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

    def __init__(self, perform: Callable[[Op, Action], Any], site: int, manager: Any) -> None:
        self._perform, self._site, self._manager = perform, site, manager

    def __enter__(self) -> Any:
        return self._perform(Op(self._site, "enter", self._manager), lambda: self._manager.__enter__())

    def __exit__(self, *failure: Any) -> Any:
        return self._perform(Op(self._site, "exit", self._manager), lambda: self._manager.__exit__(*failure))


class RecordingGate(WatchingGate):
    """The gate of the online run. When in doubt it records, since an answer is served only on need."""

    def __init__(self, state: State, files: Files, network: Network, answers: IO[bytes]) -> None:
        super().__init__(state, files, network)
        self._answers, self._writing, self._pid = answers, threading.Lock(), os.getpid()
        self._operations = 0

    def _answer(self, key: Key, op: Op, action: Action) -> Any:
        network, mark = self.network, self.files.mark()
        self._operations += 1
        operations = self._operations
        connections, programs, drivers = network.connections, network.programs, network.drivers
        try:
            result, raised = action(), False
        except Exception as error:
            result, raised = error, True
        # A fit must not be skipped, nor what ran the script's own code. That code's calls are served.
        is_single = self._operations == operations and op is not self.state.running
        connected = is_single and network.connections > connections
        runs_program = is_single and (network.programs > programs or isinstance(op.receiver, Popen))
        uses_driver = is_single and (network.drivers > drivers or self._may_share_connection(op, result))
        if connected or runs_program or uses_driver or self._uses_remote(op):
            with suppress(Exception):  # an answer that cannot be kept is missed, and named, in the next run
                question, files = self._checksum(op.operands, mark), self.files.written_since(mark, op)
                self._keep(key, op, Answer(question, connected, runs_program, raised, files), result)
        if raised:
            raise result
        return result

    def _may_share_connection(self, op: Op, result: Any) -> bool:
        """A library that the check does not know may keep a connection out of sight, and use it again."""
        is_known = op.package in REGISTERED or op.package in sys.stdlib_module_names
        if is_known or self.network.footprint.contact is None:
            return False
        return not (kind(result) in (*TABULAR, "other") and self._carries_data(op))

    def _keep(self, key: Key, op: Op, answer: Answer, result: Any) -> None:
        is_download = answer.connected and not self._carries_data(op)
        if _is_plain(result) or ((answer.raised or is_download) and not _holds_stream(result)):
            with suppress(Exception):
                answer.value = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
        if answer.value is None:
            answer.methods = frozenset(dir(result))
        if not _is_plain(result) and (answer.value is None or hasattr(result, "__enter__")):
            self._remote[id(result)] = result
        # A session or an engine keeps the connection for its next use.
        for operand in op.operands if answer.connected else ():
            if not _is_plain(operand) and self.state.store.own(operand) is None:
                self._remote[id(operand)] = operand
        answer.remote = [at for at, value in enumerate([result, *op.operands]) if id(value) in self._remote]
        if os.getpid() == self._pid:
            with self._writing:
                pickle.dump((key, answer), self._answers)


class ServingGate(WatchingGate):
    """The gate of a run that is cut off. It tries each operation, and serves those that cannot succeed."""

    def __init__(self, state: State, files: Files, network: Network, answers: IO[bytes]) -> None:
        super().__init__(state, files, network)
        self._answers: dict[Key, Answer] = {}
        with suppress(EOFError):
            while True:
                key, answer = pickle.load(answers)
                self._answers[key] = answer
        self._last = {site: answer for (site, _), answer in self._answers.items()}
        self._has_sent = False
        """Data would have gone out, so what comes in from now on might have been made from it."""
        self._first_stale: tuple[int, int] | None = None

    def _answer(self, key: Key, op: Op, action: Action) -> Any:
        has_stand_in = any(type(value) is StandIn for value in (op.callee, *op.operands))
        # Altered data can make a loop of uploads longer than it was.
        answer = self._answers.get(key) or self._last.get(op.site)
        if answer is None:
            if has_stand_in:
                raise Offline
            return action()
        serve = partial(self._serve, key, op, answer, self.files.mark())
        if has_stand_in or (answer.connected and key in self._answers):
            result = serve()
        else:
            result = self._try(op, action, serve, answer.runs_program)
        values = [result, *op.operands]
        self._remote.update({id(values[at]): values[at] for at in answer.remote if at < len(values)})
        return result

    def _try(self, op: Op, action: Action, serve: Action, is_program: bool) -> Any:
        try:
            result = action()
        except _FAULTS_OF_DATA:
            raise
        except (Exception, Offline):
            return serve()
        # A program tells of failure by its status, if at all. Before any data is loaded, this run is still
        # the same as the online one, whose answer is then right in any case.
        finished = op.receiver if isinstance(op.receiver, Popen) else result
        status = getattr(finished, "returncode", result) if is_program else 0
        has_failed = isinstance(status, int) and status != 0
        return serve() if has_failed or (is_program and not self.files.has_loaded()) else result

    def _serve(self, key: Key, op: Op, answer: Answer, mark: int) -> Any:
        result = StandIn(answer.methods) if answer.value is None else pickle.loads(answer.value)
        self._has_sent |= key not in self._answers or self._checksum(op.operands, mark) != answer.question
        if not (answer.files or _is_data(result)):
            self._has_sent |= self._carries_data(op)
        elif self._has_sent:
            self._first_stale = self._first_stale or (op.site, self.state.now())
        self.files.restore(answer.files)
        if answer.raised:
            raise result if isinstance(result, Exception) else Offline
        return result

    def finish(self) -> None:
        if self._first_stale is not None:
            site, time = self._first_stale
            if any(evaluation.time > time for evaluation in self.state.trace.evaluations):
                self.network.footprint.stale = self.state.trace.sites[site]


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
        return len(value) > _LONGEST_RECEIPT or len(value.splitlines()) >= MIN_ROWS
    return (length(value) or 0) >= MIN_ROWS
