"""Where tasks run: in this process, or in worker processes on this machine."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import LifoQueue
from types import FrameType
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from protocol_audit.engine.cell import Cell
from protocol_audit.engine.forms import Form
from protocol_audit.engine.tasks import Failure, Outcome, Task, perform
from protocol_audit.engine.worker import Worker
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
            return worker.perform(task, form, cell.payloads, timeout)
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
