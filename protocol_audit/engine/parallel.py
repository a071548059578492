"""Progress bars, and a plain parallel map for work that needs no store."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

import joblib
from sklearn.utils.parallel import Parallel, delayed  # these carry scikit-learn's configuration along
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from protocol_audit.errors import AuditError
from protocol_audit.searches.pickles import PackedCall

Item = TypeVar("Item")
Value = TypeVar("Value")

Mapper = Callable[[Callable[[Any], Any], Iterable[Any], str], list[Any]]
"""Takes a function, its inputs and a description for the progress bar, and returns the results in order."""


def worker_count(jobs: int | None) -> int:
    """All cores by default. Negative numbers count back from there, as in scikit-learn."""
    if jobs == 0:
        raise AuditError("--jobs is 0. Give a number of workers, or leave it out to use every core.")
    cores = int(joblib.cpu_count())
    if jobs is None:
        return cores
    return jobs if jobs > 0 else max(cores + 1 + jobs, 1)


def progress_bar(total: int, description: str, shown: bool = True) -> Any:
    # A log file gets a line now and then, not several a second.
    interval = 0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 10
    return tqdm(
        total=total,
        desc=description,
        disable=not (shown and total),
        mininterval=interval,
        bar_format="{l_bar}{bar}| {n:,}/{total:,} [{elapsed}, {remaining} left]",
        smoothing=0.05,
    )


def in_turn(function: Callable[[Item], Value], items: Iterable[Item], description: str) -> list[Value]:
    """The `Mapper` that runs everything in this process."""
    return [function(item) for item in items]


def in_parallel(jobs: int | None, progress: bool) -> Mapper:
    return lambda function, items, description: map_in_parallel(
        function, items, jobs, description if progress else ""
    )


def map_in_parallel(
    function: Callable[[Item], Value], items: Iterable[Item], jobs: int | None = None, description: str = ""
) -> list[Value]:
    """`function` of each item, in order, on one BLAS thread each. A description shows a progress bar."""
    calls = [delayed(PackedCall(partial(function, item)))() for item in items]
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        parallel = Parallel(min(worker_count(jobs), max(len(calls), 1)), return_as="generator")
    values = []
    with threadpool_limits(1), progress_bar(len(calls), description, bool(description)) as bar:
        for value in parallel(calls):
            values.append(value)
            bar.update()
    return values
