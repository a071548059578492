"""What a run is about to do, in a few lines."""

from protocol_audit.audits.design import Design
from protocol_audit.report.wording import count, listed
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
