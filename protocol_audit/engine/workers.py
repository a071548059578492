"""Where tasks run: in this process, or in worker processes that can be killed.

A hang or a crash of a worker costs one task.
"""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from queue import LifoQueue
from types import FrameType
from typing import Any, NamedTuple

import psutil
from loky import ProcessPoolExecutor
from loky.process_executor import TerminatedWorkerError
from threadpoolctl import threadpool_limits

from protocol_audit.engine.cells import Cell
from protocol_audit.engine.forms import Form
from protocol_audit.engine.outcomes import Failure, Outcome, describe_error
from protocol_audit.engine.tasks import Task, perform
from protocol_audit.errors import AuditError
from protocol_audit.searches.pickles import pack, unpack
from protocol_audit.searches.shortcuts import sharing


class Executor(NamedTuple):
    """`backlog` is how many tasks to keep submitted, so that no worker waits."""

    submit: Callable[[Cell, Task, Form | None], Future[Outcome | Failure]]
    workers: int
    backlog: int


@contextmanager
def this_process() -> Iterator[Executor]:
    """For debuggers, and for learners that cannot be pickled."""

    def submit(cell: Cell, task: Task, form: Form | None) -> Future[Outcome | Failure]:
        future: Future[Outcome | Failure] = Future()
        with _no_swallowed_interrupt():
            future.set_result(perform(task, cell.source, cell.method, form))
        return future

    with threadpool_limits(1), sharing():
        yield Executor(submit, workers=1, backlog=1)


@contextmanager
def _no_swallowed_interrupt() -> Iterator[None]:
    """Learners such as MLPClassifier answer Ctrl-C by returning half trained, which must not be stored."""
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    interrupts = []

    def note(number: int, frame: FrameType | None) -> None:
        interrupts.append(number)
        previous(number, frame)

    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if interrupts:
        raise KeyboardInterrupt


@contextmanager
def local_workers(count: int, timeout: float | None) -> Iterator[Executor]:
    workers = [Worker() for _ in range(count)]
    idle: LifoQueue[Worker] = LifoQueue()  # last in, first out: a short run starts few processes
    for worker in workers:
        idle.put(worker)

    def run(cell: Cell, task: Task, form: Form | None) -> Outcome | Failure:
        worker = idle.get()
        try:
            return worker.perform(task, form, payloads_of(cell), timeout)
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(count)
    try:
        yield Executor(lambda *job: threads.submit(run, *job), count, backlog=2 * count)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.close()
        threads.shutdown()


_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "BLIS_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "NUMEXPR_NUM_THREADS",
        "LOKY_MAX_CPU_COUNT",
    ),
    "1",
)
# loky would replace a worker that has grown, and with it the data set that we believe it holds.
_ENVIRONMENT = _ONE_THREAD | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}


class Payload(NamedTuple):
    """A data set or a method on its way to a worker, which is pickled only if the worker lacks it."""

    key: str
    pack: Callable[[], bytes]


def payloads_of(cell: Cell) -> tuple[Payload, Payload]:
    rows = replace(cell.source, splits=())  # each task brings its own
    return (
        Payload(cell.dataset_key, lambda: _pickled(rows, f"Data set {rows.name!r}")),
        Payload(cell.method.key, lambda: _pickled(cell.method, f"Learner {cell.name!r}")),
    )


def _pickled(value: object, called: str) -> bytes:
    try:
        return pack(value)
    except Exception as error:
        raise AuditError(
            f"{called} cannot be sent to a worker ({describe_error(error)}). Open files, locks and "
            "connections inside fit() instead or, from Python, pass jobs=1."
        ) from error


class Worker:
    """Starts its process when first needed, and again after a loss. It holds one data set at a time."""

    def __init__(self) -> None:
        self._process: ProcessPoolExecutor | None = None
        self._held: dict[int, str] = {}
        self._closed = False
        self._lock = threading.Lock()

    def perform(
        self, task: Task, form: Form | None, payloads: Sequence[Payload], timeout: float | None
    ) -> Outcome | Failure:
        try:
            for slot, payload in enumerate(payloads):
                if self._held.get(slot) != payload.key:
                    # Apart from the task, so that imports do not count against its time limit.
                    if problem := self._submit(_unpack, slot, payload.pack()).result():
                        return Failure(f"a worker could not load it: {problem}")
                    self._held[slot] = payload.key
            outcome: Outcome | Failure = self._submit(_perform_on_held, task, form).result(timeout)
            return outcome
        except TimeoutError:
            reason = f"it ran past the --timeout of {timeout:g} s"
        except TerminatedWorkerError:
            reason = "its worker died, as happens when memory runs out or native code crashes"
        self._kill()
        return Failure(reason, raised=False)

    def close(self) -> None:
        self._closed = True
        self._kill()

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            if self._closed:
                raise CancelledError
            if self._process is None:
                self._process = ProcessPoolExecutor(
                    1, initializer=_set_up_worker, initargs=(os.getpid(),), env=_ENVIRONMENT
                )
            return self._process.submit(function, *arguments)

    def _kill(self) -> None:
        with self._lock:
            if self._process is not None:
                self._process.shutdown(kill_workers=True)
            self._process, self._held = None, {}


# The rest runs in the worker process.

_held: dict[int, Any] = {}
_until_exit = ExitStack()


def _set_up_worker(owner: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the owner answers Ctrl-C
    os.dup2(2, 1)  # standard output is for verdicts
    _until_exit.enter_context(sharing())  # its tasks share the pipeline steps that they fit
    threading.Thread(target=_exit_with_owner, args=(owner,), daemon=True).start()


def _exit_with_owner(owner: int) -> None:
    parent = os.getppid()
    while os.getppid() == parent and psutil.pid_exists(owner):
        time.sleep(0.5)
    os._exit(1)


def _unpack(slot: int, content: bytes) -> str | None:
    try:
        _held[slot] = unpack(content)
    except Exception as error:
        return describe_error(error)
    return None


def _perform_on_held(task: Task, form: Form | None) -> Outcome | Failure:
    return perform(task, _held[0], _held[1], form)
