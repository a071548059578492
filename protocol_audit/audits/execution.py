"""The execution of a design: where it runs, which lockboxes it needs, its store and its report."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from protocol_audit.audits.design import Design, design_of
from protocol_audit.audits.record import record_of, result_of
from protocol_audit.audits.settings import Settings
from protocol_audit.datasets.readers import paths_in
from protocol_audit.engine.cells import Cell
from protocol_audit.engine.cluster import dask_workers
from protocol_audit.engine.measurements import collect, reported_scores
from protocol_audit.engine.parallel import worker_count
from protocol_audit.engine.runner import Runner
from protocol_audit.engine.store import open_store
from protocol_audit.engine.workers import Executor, local_workers, this_process
from protocol_audit.errors import AuditError
from protocol_audit.protocols import INTERNAL, Protocol
from protocol_audit.report.overwriting import check_out
from protocol_audit.report.result import Result

MOST_SECONDS = 1_000_000


def choose_executor(
    jobs: int | None, timeout: float | None, client: Any = None, *, isolated: bool = False
) -> AbstractContextManager[Executor]:
    """One job runs in this process, unless it must be `isolated` or has a time limit."""
    if timeout is not None and not 0 < timeout <= MOST_SECONDS:
        raise AuditError(
            f"--timeout is {timeout}. Give a number of seconds above 0 and up to {MOST_SECONDS:,}, or leave"
            " it out."
        )
    if client is not None:
        return dask_workers(client, timeout)
    if jobs == 1 and timeout is None and not isolated:
        return this_process()
    return local_workers(worker_count(jobs), timeout)


def run_design(
    design: Design,
    executor: AbstractContextManager[Executor],
    out: str | os.PathLike[str] | None,
    *,
    keep_going: bool = False,
    progress: bool = True,
    command: str = "",
    say: Callable[[str], None] = lambda message: None,
) -> Result:
    folder = None if out is None else Path(out).expanduser()
    if folder is not None:
        check_out(folder, "run", paths_in(design.study.data))
    # The store stays locked until the report is written, so that two runs cannot mix their files.
    with open_store(folder) as store:
        with executor as workers:
            runner = Runner(workers, store, progress, say)
            design = _carry_out(design, partial(runner.carry_out, keep_going=keep_going))
        record = record_of(design, collect(design.cells), command)
        result = result_of(record)
        if folder is not None:
            store.set_last_run(record)
            result.save(folder)
    return result


def scores_of(study: Settings) -> pd.DataFrame:
    """A study's scores alone, computed in this process: no baseline, no lockbox and no analysis."""
    cells = []
    for cell in design_of(replace(study, lockbox=0)).audited:
        if plans := [plan for plan in cell.plans if plan.purpose == "reported"]:
            cells.append(replace(cell, plans=plans))
    with open_store(None) as store, this_process() as executor:
        Runner(executor, store, progress=False).carry_out(cells)
    return reported_scores(cells)


def _carry_out(design: Design, finish: Callable[[Sequence[Cell]], None]) -> Design:
    """Have `finish` do the design's work, and return the design without the lockboxes that were spared.

    Twenty repeats seldom find the small bias of a flaw of tuning, and its shift estimates that as well. So
    such a flaw is tested only where its shift is large enough to matter, unless a lockbox was asked for.
    """
    optional = {protocol.name for protocol in design.protocols if _only_tunes(protocol)}
    boxes = [cell for cell in design.cells if cell.role == "lockbox"]
    if design.study.lockbox is not None or not any(_names(cell) & optional for cell in boxes):
        finish(design.cells)
        return design

    first = replace(design, cells=[cell for cell in design.cells if cell.role != "lockbox"])
    finish(first.cells)
    shifts = result_of(record_of(first, collect(first.cells), command="")).optimism
    shifts = shifts[(shifts["metric"] == design.metrics[0].name) & (shifts["outcome"] == "untested")]
    large = set(zip(shifts["dataset"], shifts["method"], shifts["protocol"], strict=True))

    for cell in boxes:
        spared = {name for name in optional if (cell.source.name, cell.name, name) not in large}
        cell.plans = [plan for plan in cell.plans if plan.protocol.name not in spared]
    # The honest protocol is there only to stand beside another.
    tested = {(cell.source.name, cell.name) for cell in boxes if _names(cell) - {INTERNAL.name}}
    boxes = [cell for cell in boxes if cell.plans and (cell.source.name, cell.name) in tested]
    finish(boxes)
    return replace(design, cells=[*first.cells, *boxes])


def _only_tunes(protocol: Protocol) -> bool:
    return protocol.changes_selection and not protocol.changes_rows


def _names(cell: Cell) -> set[str]:
    return {plan.protocol.name for plan in cell.plans}
