"""`protocol-audit simulate`."""

from pathlib import Path

import click

from protocol_audit.cli import options

NAMES = (
    *("selection-on-noise", "varma-simon", "vabalas", "oversampling", "records-against-subjects"),
    *("trunk", "ripley", "validation-size", "split-sample", "calibration"),
)


@click.command(
    cls=options.Command,
    short_help="Run an experiment on a problem whose truth is known.",
    example="protocol-audit simulate selection-on-noise",
)
@click.argument("name", type=click.Choice(NAMES, case_sensitive=False), metavar="NAME")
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
    """Run an experiment on a problem whose truth is known, and test its claims.

    \b
    Flawed protocols, beside their published figures:
      selection-on-noise        features picked before the split (Hastie)
      varma-simon               a search's own best score
      vabalas                   features picked first, on up to 1,000 rows
      oversampling              SMOTE before the split (Vandewiele)
      records-against-subjects  one subject on both sides (Saeb)

    \b
    Over-fitting in a search:
      trunk                     evolution over-fits its fitness (Igel)
      ripley                    the criterion falls, true error rises (Cawley)
      validation-size           64 against 256 validation rows (Cawley)
      split-sample              the median flatters a noisy criterion (Cawley)

    \b
    This tool:
      calibration               how often its verdicts are false alarms
    """
    from protocol_audit.report.overwriting import check_out

    check_out(out, "simulate")
    if name == "calibration":
        from protocol_audit.simulations.calibration import calibrate

        calibration = calibrate(trials=trials, seed=seed or 0, jobs=jobs)
        options.announce(calibration, calibration.save(out))
        return
    from protocol_audit.simulations.api import simulate as run

    result = run(name, trials=trials, seed=seed or 0, jobs=jobs)
    options.announce(result, result.save(out))
