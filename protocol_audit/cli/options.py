"""Options and endings that several commands share."""

from collections.abc import Collection, Iterable
from pathlib import Path

import click

from protocol_audit.findings import KINDS, Finding

out = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="audit-report",
    show_default=True,
    help="Folder for the report.",
)
fail_on = click.option(
    "--fail-on",
    type=click.Choice(KINDS, case_sensitive=False),
    multiple=True,
    metavar="KIND",
    help=f"Exit with status 1 on a finding of this kind: {', '.join(KINDS)}. Repeatable.",
)
seed = click.option("--seed", type=click.IntRange(min=0), help="Seed for everything random.  [default: 0]")
jobs = click.option("--jobs", type=int, help="Worker processes.  [default: all cores]")


def announce(verdict: Iterable[str], folder: Path) -> None:
    """Print the verdict, and where the report is."""
    click.echo("\n\n".join(verdict))
    click.echo(f"\nReport: {folder / 'report.html'}", err=True)


def gate(findings: Iterable[Finding], kinds: Collection[str]) -> None:
    """Exit with status 1 if a finding is of one of these kinds."""
    if any(finding.kind in kinds for finding in findings):
        raise click.exceptions.Exit(1)
