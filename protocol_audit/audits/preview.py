"""What a run is about to do: in a few lines before it starts, or in full for ``--dry-run``."""

from dataclasses import dataclass, field

import pandas as pd

from protocol_audit.audits.design import Design
from protocol_audit.audits.execution import choose_executor
from protocol_audit.datasets.inspection import describe_columns, split_findings
from protocol_audit.engine.time_estimate import estimate_seconds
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
