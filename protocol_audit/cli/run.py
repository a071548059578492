"""`protocol-audit run`."""

from pathlib import Path
from typing import Any

import click

from protocol_audit.cli import options

_GROUPS = {
    "Usual options": "--data --target --groups --time --learner --protocol --scoring --out",
    "Reading the data": "--positive --drop --categorical --task --preprocess --encoding --max-rows",
    "Splits": "--cv --splits --gap --inner-cv --seed",
    "The verdict": "--lockbox --margin --claim --alpha --test --correction --control --highlight --explain "
    "--draws --fail-on",
    "Running": "--dry-run --jobs --scheduler --timeout --keep-going --no-shortcuts",
}


@click.command(
    cls=options.Command,
    short_help="Get the honest score, and see what a flawed protocol adds to it.",
    example="protocol-audit run --data voice.csv --target status --groups subject --learner knn"
    " --protocol all",
    groups=_GROUPS,
)
@click.argument("study_file", metavar="[STUDY.toml]", required=False, type=click.Path(path_type=Path))
@options.learner
@click.option(
    "--protocol",
    "protocols",
    multiple=True,
    metavar="NAME",
    help="What to audit against nested cross-validation (internal): ignore-groups, ignore-time, "
    "before-split[:STEP], tune-once, best-cv-score, best-on-test, best-seed[:N], first-split, median[:N], "
    "median-fresh, several as A+B, or all. Repeatable.  [default: median]",
)
@click.option("--claim", "claims", multiple=True, metavar="TEXT", help="Such as 'A beats B'. Repeatable.")
@options.data
@click.option(
    "--scoring",
    multiple=True,
    metavar="NAME",
    help="A scikit-learn scorer. Repeatable, and the first leads.  [default: error in percent; r2 for "
    "regression]",
)
@click.option(
    "--inner-cv",
    type=click.Choice(["own", "match"], case_sensitive=False),
    help="match makes your search's own folds respect the groups or the time.  [default: own]",
)
@click.option(
    "--lockbox",
    type=click.IntRange(min=0),
    metavar="N",
    help="Repeats of the test on each data set alone; 0 turns it off.  [default: 20; 0 with enough data sets "
    "to test across them]",
)
@options.seed
@click.option(
    "--explain",
    is_flag=True,
    help="Also measure why the median flatters: the luck of the first five splits and, on generated data, "
    "leakage against averaging.",
)
@click.option(
    "--draws", type=click.IntRange(min=1), metavar="N", help="Groups of selections to try.  [default: 5]"
)
@options.analysis
@click.option("--dry-run", is_flag=True, help="Show the plan and estimate its time. Writes nothing.")
@options.jobs
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler.")
@click.option(
    "--timeout", type=float, metavar="SECONDS", help="A selection or fit that takes longer has failed."
)
@click.option("--keep-going", is_flag=True, help="Leave out the splits that fail, for every method.")
@click.option("--no-shortcuts", is_flag=True, help="Share no work between the candidates of a search.")
@options.out
@options.fail_on
def run(
    study_file: Path | None,
    dry_run: bool,
    jobs: int | None,
    scheduler: str | None,
    timeout: float | None,
    keep_going: bool,
    no_shortcuts: bool,
    out: Path,
    fail_on: tuple[str, ...],
    **settings: Any,
) -> None:
    """Evaluate learners honestly and under flawed protocols, and say what each flaw adds.

    With no arguments it audits the median protocol, for kernel ridge regression on the built-in suite.
    Flags override the study file. Work is stored under --out as it finishes, so the same command goes
    on after an interruption.
    """
    from protocol_audit.audits.design import design_of
    from protocol_audit.audits.preview import preview_of
    from protocol_audit.audits.running import choose_executor, run_design
    from protocol_audit.audits.study import Study, overridden
    from protocol_audit.audits.summary import summary_of

    given = {
        name: value for name, value in settings.items() if value not in (None, ()) and value is not False
    }
    if no_shortcuts:
        given["shortcuts"] = False
    executor = choose_executor(jobs, timeout, scheduler, isolated=True)
    design = design_of(overridden(Study.read(study_file) if study_file else Study(), **given))
    if dry_run:
        click.echo(preview_of(design, jobs=jobs, timeout=timeout, isolated=True))
        return
    options.say(summary_of(design))
    result = run_design(
        design, executor, out, keep_going=keep_going, command=options.command_line(), say=options.say
    )
    options.announce(result, out)
    options.gate(result.findings, fail_on)
