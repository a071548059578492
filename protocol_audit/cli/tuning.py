"""`protocol-audit tuning`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from protocol_audit.cli import options

if TYPE_CHECKING:
    from protocol_audit.tuning.api import CorrectedScore, TuningCurve

_FOR_A_LOG = ("higher_is_better", "repeats", "study")
_FOR_BOTH = ("scoring", "target", "groups", "encoding")


@click.command(
    cls=options.Command,
    short_help="Show when a search over-fits, or correct its best score.",
    example="protocol-audit tuning examples/tuning/cv_results.csv",
    groups={
        "Usual options": "--learner --data --target --groups --scoring --out",
        "With a LOG": "--higher-is-better --repeats --study",
        "With --learner": "--splits --cv --final-size --time --gap --positive --drop --categorical "
        "--max-rows --task --preprocess --jobs",
    },
)
@click.argument("log", type=click.Path(path_type=Path), required=False)
@options.learner
@options.data
@click.option(
    "--scoring",
    metavar="NAME",
    help="A scikit-learn scorer, or which of a log's metrics chose the winner.  [default: the search's own]",
)
@click.option(
    "--final-size",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.2,
    show_default=True,
    metavar="SHARE",
    help="Training rows set aside to compare ways to pick the result. 0 skips that, and halves the cost.",
)
@click.option(
    "--higher-is-better/--lower-is-better",
    default=None,
    help="The direction, for a LOG that does not hold it.",
)
@click.option(
    "--repeats",
    type=click.IntRange(min=1),
    metavar="N",
    help="The folds of LOG are N repeats of cross-validation.",
)
@click.option("--study", metavar="NAME", help="Which study to read, if LOG holds several.")
@options.seed
@options.jobs
@options.out
def tuning(log: Path | None, learners: tuple[str, ...], seed: int | None, out: Path, **given: Any) -> None:
    """Show when a search starts to over-fit, and what to pick and report instead.

    With --learner, run that search on up to 20 splits (see --splits) and draw its selection and test scores
    against the number of evaluations. The same command goes on after an interruption.

    With LOG, correct a finished search's best score without fitting anything. LOG is cv_results_ as a
    table, an Optuna study with a score for every fold (storage file or CSV), or out-of-fold predictions with
    a column for each candidate and the true values in --target.
    """
    if (log is None) == (not learners):
        raise click.UsageError(f"Give a LOG or --learner{', not both' if learners else ''}.")
    from protocol_audit.report.overwriting import check_out

    check_out(out, "tuning", [log, *given["data"]])
    result: CorrectedScore | TuningCurve
    if log is None:
        _refuse(_FOR_A_LOG, "a LOG")
        from protocol_audit.tuning.api import tuning_curve

        settings = {name: value for name, value in given.items() if name not in _FOR_A_LOG}
        data = list(settings.pop("data")) or None
        result = tuning_curve(list(learners), data, seed=seed or 0, out=out, **settings)
    else:
        _refuse(tuple(name for name in given if name not in (*_FOR_A_LOG, *_FOR_BOTH, "jobs")), "--learner")
        from protocol_audit.tuning.api import corrected_score

        settings = {name: given[name] for name in _FOR_A_LOG + _FOR_BOTH}
        result = corrected_score(log, seed=seed or 0, **settings)
        result.save(out)
    for note in result.notes:
        options.say(note)
    options.announce(result, out)


def _refuse(names: tuple[str, ...], purpose: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and context.get_parameter_source(option.name) is not ParameterSource.DEFAULT:
            flags = "/".join([*option.opts, *option.secondary_opts])
            raise click.UsageError(f"{flags} applies only with {purpose}. Leave it out.")
