"""`protocol-audit simulate`."""

from pathlib import Path

import click

from protocol_audit.cli import options
from protocol_audit.simulations.experiments import EXPERIMENTS

_LISTED = "\n".join(f"  {name:<26}{experiment.summary}" for name, experiment in EXPERIMENTS.items())


@click.command(
    cls=options.Command,
    help=f"Run an experiment on a problem whose truth is known, and test its claims.\n\n\b\n{_LISTED}",
    short_help="Run an experiment on a problem whose truth is known.",
    example="protocol-audit simulate selection-on-noise",
)
@click.argument("name", type=click.Choice(list(EXPERIMENTS), case_sensitive=False), metavar="NAME")
@click.option(
    "--trials",
    type=click.IntRange(min=1),
    metavar="N",
    help="Fewer are quicker.  [default: the full experiment's]",
)
@options.seed
@options.jobs
@options.out
def simulate(name: str, trials: int | None, seed: int | None, jobs: int | None, out: Path) -> None:
    from protocol_audit.report.overwriting import check_out
    from protocol_audit.simulations.api import simulate as run

    check_out(out, "simulate")
    result = run(name, trials=trials, seed=seed or 0, jobs=jobs)
    options.announce(result, result.save(out))
