"""Runs tasks on a Dask cluster."""

import logging
import multiprocessing
import threading
import uuid
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from protocol_audit.engine.cells import Cell
from protocol_audit.engine.forms import Form
from protocol_audit.engine.outcomes import Failure, Outcome
from protocol_audit.engine.tasks import Task
from protocol_audit.engine.workers import Executor, Payload, Worker, payloads_of
from protocol_audit.errors import AuditError
from protocol_audit.searches.fingerprint import core_versions

# Tasks kept at the scheduler: enough for any cluster to stay busy, too few to slow the scheduler.
BACKLOG = 1000
CONNECT_SECONDS = 10


@contextmanager
def dask_workers(client: Any, timeout: float | None) -> Iterator[Executor]:
    """`client` is a `distributed.Client`, or a scheduler's address."""
    with ExitStack() as stack:
        if isinstance(client, str):
            # Its log would answer a lost scheduler with tracebacks, beside our one message.
            client, log = _connect(client), logging.getLogger("distributed.client")
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL)
            stack.enter_context(client)
        executor = client.get_executor(pure=False)
        stack.callback(executor.shutdown, wait=False)
        sent: dict[str, Any] = {}
        run, versions = uuid.uuid4().hex, core_versions()

        def send(payload: Payload) -> Any:
            if payload.key not in sent:
                # As a task, which the scheduler keeps: scattered data would die with its worker.
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "Sending large graph")
                    sent[payload.key] = client.submit(bytes, payload.pack(), pure=False)
            return sent[payload.key]

        def submit(cell: Cell, task: Task, form: Form | None) -> Future[Outcome | Failure]:
            payloads = payloads_of(cell)
            keys = [payload.key for payload in payloads]
            future: Future[Outcome | Failure] = executor.submit(
                perform_task, task, form, timeout, run, versions, keys, *map(send, payloads)
            )
            return future

        from distributed import KilledWorker

        try:
            yield Executor(submit, max(sum(client.nthreads().values()), 1), BACKLOG)
        except (CancelledError, KilledWorker, OSError) as error:
            raise AuditError(
                f"The Dask cluster dropped the work ({type(error).__name__}). Check its scheduler and"
                " workers. The same command then goes on from the work that is stored."
            ) from error


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise AuditError(
            "--scheduler needs Dask. Install it with: pip install 'protocol-audit[dask]'"
        ) from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AuditError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Check the address that `dask scheduler`"
            " prints."
        ) from error


# The rest runs on a Dask worker.

_thread = threading.local()


def perform_task(
    task: Task,
    form: Form | None,
    timeout: float | None,
    run: str,
    versions: dict[str, str],
    keys: Sequence[str],
    *contents: bytes,
) -> Outcome | Failure:
    """Each of Dask's threads hands its tasks to a process of its own, which a time limit can kill."""
    for name, version in core_versions().items():
        if version != versions[name]:
            raise AuditError(
                f"A Dask worker has {name} {version} and this machine has {versions[name]}, so their results "
                "could differ. Install the same versions on both."
            )
    if getattr(_thread, "run", None) != run:
        if hasattr(_thread, "worker"):
            _thread.worker.close()  # it holds an earlier run's modules, which may have been edited since
        # Dask's workers are daemons, which may start no process.
        multiprocessing.current_process().daemon = False
        _thread.run, _thread.worker = run, Worker()
    payloads = [Payload(key, partial(bytes, content)) for key, content in zip(keys, contents, strict=True)]
    outcome: Outcome | Failure = _thread.worker.perform(task, form, payloads, timeout)
    return outcome
