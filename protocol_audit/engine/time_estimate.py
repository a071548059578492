"""Estimates a run's time from short trials of every method on every data set."""

from collections.abc import Sequence
from dataclasses import replace

from protocol_audit.engine.cells import Cell
from protocol_audit.engine.failures import describe_failures
from protocol_audit.engine.runner import Runner
from protocol_audit.engine.store import open_store
from protocol_audit.engine.tasks import Fit, Select
from protocol_audit.engine.workers import Executor
from protocol_audit.errors import AuditError

TRIAL_CANDIDATES = 3
# A search that should be this quick is timed whole, since shortcuts make most candidates nearly free.
QUICK_SECONDS = 5


def estimate_seconds(cells: Sequence[Cell], executor: Executor) -> float:
    """The time of all the cells' tasks on one worker. It raises if a trial fails."""
    firsts: dict[str, Cell] = {}
    for cell in cells:
        firsts.setdefault(cell.key, cell)
    with open_store(None) as store:
        runner = Runner(executor, store)
        # A worker's first task also pays for imports, so this round only shows what works and what is quick.
        warm_ups = {key: _cut_down(cell) for key, cell in firsts.items()}
        runner.run([(trial, trial.own_selection(0)) for trial in warm_ups.values()], "Trials")
        if failures := describe_failures([trial for trial in warm_ups.values() if trial.role == "audited"]):
            raise AuditError(f"The trial on each data set's first split failed.\n{failures}")
        trials = {key: _to_time(firsts[key], trial) for key, trial in warm_ups.items() if trial.outcomes}
        # Another split, where it is timed again: the first one's fitted steps may be in a cache.
        tasks = {
            key: (trial.own_selection(0 if trial.outcomes else -1), _refit(warm_ups[key]))
            for key, trial in trials.items()
        }
        runner.run([(trials[key], task) for key in trials for task in tasks[key]], "Timed trials")
    return sum(_scaled_up(cell, trials[cell.key], *tasks[cell.key]) for cell in cells if cell.key in trials)


def _candidates(cell: Cell) -> int:
    search = cell.method.procedure.search
    return (search and search.n_candidates) or 1


def _cut_down(cell: Cell) -> Cell:
    procedure = cell.method.procedure
    if procedure.search and _candidates(cell) > TRIAL_CANDIDATES:
        procedure = procedure.with_search_settings(**procedure.search.cut_to(TRIAL_CANDIDATES))
    method = replace(cell.method, procedure=procedure)
    return replace(cell, method=method, plans=cell.plans[:1], outcomes={}, failures={})


def _to_time(cell: Cell, warm_up: Cell) -> Cell:
    """The whole search if that is quick. A slow one has been timed well enough."""
    (outcome,) = warm_up.outcomes.values()
    if outcome.seconds * _candidates(cell) / _candidates(warm_up) <= QUICK_SECONDS:
        return replace(cell, outcomes={}, failures={})
    return warm_up


def _refit(warm_up: Cell) -> Fit:
    first = warm_up.own_selection(0)
    setting = warm_up.outcomes[first.key].setting
    return Fit(first.name, warm_up.dataset.splits[0], setting, first.seed, conditions=first.conditions)


def _scaled_up(cell: Cell, trial: Cell, select: Select, fit: Fit) -> float:
    selecting, fitting = (
        trial.outcomes[task.key].seconds if task.key in trial.outcomes else 0 for task in (select, fit)
    )
    searching = max(selecting - fitting, 0) * _candidates(cell) / _candidates(trial)
    # Most learners' time grows between linearly and cubically with the rows.
    n_timed = len(select.sample.learn)
    sizes = sum(((len(task.sample.learn) + task.sample.fresh) / n_timed) ** 2 for task in cell.selections())
    return sizes * (searching + fitting) + cell.most_fits() * fitting
