"""`protocol-audit run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from protocol_audit.audits.settings import ABOUT, HEADINGS, RUNNING, USUAL, VERDICT
from protocol_audit.cli import options
from protocol_audit.cli.fixes import with_commands
from protocol_audit.errors import NeedsFlags

if TYPE_CHECKING:
    from protocol_audit.audits.design import Design

_OWN_FLAGS = {
    USUAL: "--out",
    VERDICT: "--fail-on",
    RUNNING: "--dry-run --jobs --scheduler --timeout --keep-going",
}


def _flags_under(heading: str) -> str:
    settings = [options.flag_of(name) for name, about in ABOUT.items() if about.heading == heading]
    return " ".join([*settings, _OWN_FLAGS.get(heading, "")])


@click.command(
    cls=options.Command,
    short_help="Get the honest score, and see what a flawed protocol adds to it.",
    example="protocol-audit run --data voice.csv --target status --groups subject --learner knn"
    " --protocol all",
    groups={heading: _flags_under(heading) for heading in HEADINGS},
)
@click.argument("study_file", metavar="[STUDY.toml]", required=False, type=click.Path(path_type=Path))
@options.flags(*(name for name, about in ABOUT.items() if about.heading))
@click.option("--dry-run", is_flag=True, help="Show the plan and estimate its time. Writes nothing.")
@options.jobs
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler.")
@click.option(
    "--timeout", type=float, metavar="SECONDS", help="A selection or fit that takes longer has failed."
)
@click.option("--keep-going", is_flag=True, help="Leave out the splits that fail, for every method.")
@options.out
@options.fail_on
def run(
    dry_run: bool,
    jobs: int | None,
    scheduler: str | None,
    timeout: float | None,
    keep_going: bool,
    out: Path,
    fail_on: tuple[str, ...],
    **_: Any,
) -> None:
    """Evaluate learners honestly and under flawed protocols, and say what each flaw adds.

    With no arguments it audits the median protocol, for kernel ridge regression on the built-in suite.
    Flags override the study file. Work is stored under --out as it finishes, so the same command goes
    on after an interruption.
    """
    from protocol_audit.audits.execution import choose_executor, run_design
    from protocol_audit.audits.preview import preview_of, summary_of

    executor = choose_executor(jobs, timeout, scheduler, isolated=True)
    try:
        design = _design(click.get_current_context())
    except NeedsFlags as refusal:
        raise with_commands(refusal, _attempt) from None
    if dry_run:
        click.echo(preview_of(design, jobs=jobs, timeout=timeout, isolated=True))
        return
    options.say(summary_of(design))
    result = run_design(
        design, executor, out, keep_going=keep_going, command=options.command_line(), say=options.say
    )
    options.announce(result, out)
    options.gate(result.findings, fail_on)


def _design(context: click.Context) -> "Design":
    """The study file, if there is one, overridden by the flags that were typed."""
    from protocol_audit.audits.api import Study, overridden
    from protocol_audit.audits.design import design_of

    typed = {
        name: value
        for name, value in context.params.items()
        if name in ABOUT and context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    }
    file = context.params["study_file"]
    return design_of(overridden(Study.read(file) if file else Study(), **typed))


def _attempt(arguments: list[str]) -> None:
    _design(run.make_context("run", list(arguments)))
