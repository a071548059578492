"""What a run is about to do: in a few lines before it starts, or in full for ``--dry-run``."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from protocol_audit.audits.design import Design
from protocol_audit.audits.execution import choose_executor
from protocol_audit.datasets.inspection import describe_columns, split_findings
from protocol_audit.engine.cells import Cell
from protocol_audit.engine.failures import describe_failures
from protocol_audit.engine.runner import Runner
from protocol_audit.engine.store import open_store
from protocol_audit.engine.tasks import Fit, Select
from protocol_audit.engine.workers import Executor
from protocol_audit.errors import AuditError
from protocol_audit.protocols import Plan
from protocol_audit.report.run_warnings import warnings_of, with_messages
from protocol_audit.report.wording import count, listed, share
from protocol_audit.searches.fingerprint import UNREPEATABLE


def summary_of(design: Design) -> str:
    reference, *audited = (protocol.name for protocol in design.protocols)
    how = f"{reference} against {listed(audited, most=len(audited))}" if audited else f"{reference} alone"
    splits = count(sum(len(dataset.splits) for dataset in design.datasets), "split")
    work = f"{count(design.n_selections, 'selection')} and up to {count(design.n_fits, 'fit')}"
    first = f"{listed(design.methods)} on {count(len(design.datasets), 'data set')} with {splits}, {how}"
    lines = [f"{first}: {work}{_fits_in_searches(design)}."]
    for role, noun in {"lockbox": "lockbox repeat", "random-order": "random order"}.items():
        if cells := [cell for cell in design.cells if cell.role == role]:
            fits = sum(len(cell.dataset.splits) + cell.most_fits() for cell in cells)
            repeats = count(max(cell.repeat for cell in cells), noun)
            lines.append(f"  {fits:,} of the fits are for {repeats}, which --lockbox 0 turns off.")
    for name in {cell.name: None for cell in design.audited if cell.method.key.startswith(UNREPEATABLE)}:
        lines.append(f"  {name} uses an object that cannot be pickled, so no stored result of it is reused.")
    if design.threshold_by:
        lines.append(
            f"  Each model's threshold is picked for the best {design.threshold_by}; the honest protocol does"
            " so within the training rows."
        )
    notes: dict[str, list[str]] = {}
    for dataset in design.datasets:
        for note in dataset.notes:
            notes.setdefault(note, []).append(dataset.name)
    lines += [f"  {listed(names)}: {note.rstrip('.')}." for note, names in notes.items()]
    if design.left_out:
        lines.append(f"  Left out of all: {listed(list(design.left_out), most=10)}. The report says why.")
    return "\n".join(lines)


def _fits_in_searches(design: Design) -> str:
    searches = [(cell, search.n_fits) for cell in design.cells if (search := cell.method.procedure.search)]
    inside = sum(len(cell.selections()) * fits for cell, fits in searches if fits)
    if not inside:
        return ""
    roughly = "about" if all(fits for _, fits in searches) else "more than"
    return f", besides {roughly} {inside:,} inside the searches"


MOST_COLUMNS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Preview:
    """What `Study.preview` returns. Printing it gives the text of ``--dry-run``.

    `plans` has a plan for each data set and protocol. `n_fits` is a bound, and leaves out the fits inside
    searches. `seconds` is a rough estimate for an empty store.
    """

    plans: tuple[Plan, ...]
    n_selections: int
    n_fits: int
    seconds: float
    _text: str = field(default="")

    def __repr__(self) -> str:
        return self._text


def preview_of(design: Design, *, jobs: int | None, timeout: float | None, isolated: bool = False) -> Preview:
    with choose_executor(jobs, timeout, isolated=isolated) as executor:
        seconds = estimate_seconds(design.cells, executor) / executor.workers
    plans = tuple(
        dict.fromkeys(plan for cell in design.audited for plan in cell.plans if plan.purpose == "reported")
    )
    paragraphs = [
        summary_of(design),
        *(f"Left out of all: {reason}" for reason in design.left_out.values()),
        *filter(None, map(describe_columns, design.datasets)),
        *(f"Warning: {text}" for text in warnings_of(with_messages(split_findings(design.datasets)))),
        "\n".join(f"{protocol.name}: {protocol.description}" for protocol in design.protocols),
        f"Share of test rows that selection would see:\n{_exposure_table(plans)}",
        (
            f"Estimated time: {_duration(seconds)} on {count(executor.workers, 'worker')}, going by a short"
            " trial of each learner on each data set."
        ),
    ]
    return Preview(plans, design.n_selections, design.n_fits, seconds, "\n\n".join(paragraphs))


def _exposure_table(plans: tuple[Plan, ...]) -> str:
    rows: dict[str, dict[str, object]] = {}
    for plan in plans:
        row = rows.setdefault(
            plan.dataset.name, {"rows": len(plan.dataset.y), "splits": len(plan.dataset.splits)}
        )
        # Groups or times on both sides of a split are a leak that no share of rows describes.
        if plan.exposure or not plan.protocol.changes_rows:
            row[f" {plan.protocol.name}"] = share(plan.exposure)
    table = pd.DataFrame.from_dict(rows, orient="index")
    return str((table.T if table.shape[1] > MOST_COLUMNS else table).to_string())


def _duration(seconds: float) -> str:
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return f"about {count(round(seconds / size), unit)}"
    return f"about {count(max(round(seconds), 1), 'second')}"


# The time, from short trials of every method on every data set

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
