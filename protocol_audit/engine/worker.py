"""One worker process that can be killed, so that a hang or a crash costs one task."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack
from typing import Any, NamedTuple

import psutil
from loky import ProcessPoolExecutor
from loky.process_executor import TerminatedWorkerError

from protocol_audit.engine.forms import Form
from protocol_audit.engine.tasks import Failure, Outcome, Task, describe_error, perform
from protocol_audit.searches.pickles import unpack
from protocol_audit.searches.shortcuts import sharing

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
