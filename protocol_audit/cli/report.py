"""`protocol-audit report`."""

from pathlib import Path
from typing import Any

import click

from protocol_audit.cli import options


@click.command(
    cls=options.Command,
    short_help="Make a stored run's report again.",
    example="protocol-audit report audit-report --alpha 0.01",
    groups={"Usual options": "--alpha --test --out"},
)
@click.argument("folder", type=click.Path(path_type=Path))
@options.analysis
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Folder for the report.  [default: FOLDER]",
)
@options.fail_on
def report(folder: Path, out: Path | None, fail_on: tuple[str, ...], **analysis: Any) -> None:
    """Make the report of the last run in FOLDER again, perhaps with another alpha or test.

    It fits nothing, and needs neither the learners nor the data.
    """
    from protocol_audit.audits.api import load_audit
    from protocol_audit.report.overwriting import check_out

    check_out(out or folder, "run")
    result = load_audit(folder, **analysis)
    options.announce(result, result.save(out or folder))
    options.gate(result.findings, fail_on)
