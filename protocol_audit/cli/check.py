"""`protocol-audit check`."""

import os
import signal
import sys
from pathlib import Path
from shutil import get_terminal_size
from typing import Any

import click

from protocol_audit.cli import options


class _WithScriptArguments(options.Command):
    """Keeps what follows `--` for the script."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta["script arguments"] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- ARGS]"]


@click.command(
    cls=_WithScriptArguments,
    short_help="Find leakage in evaluation scripts and notebooks.",
    example="protocol-audit check evaluate.py --groups patient_id -- --seed 3",
    groups={
        "Usual options": "--groups --time --out --module",
        "If it cannot verify": "--target --metric --package",
        "For long scripts": "--no-size --max-rows --trace-only --timeout",
        "In CI": "--fail-on-warning --baseline --update-baseline --format --sarif-suppressed",
    },
)
@click.argument("scripts", nargs=-1, type=click.Path(path_type=Path))
@click.option("-m", "--module", metavar="MODULE", help="Check a module, as `python -m` would run it.")
@click.option("--target", metavar="COLUMN", help="The loaded column that holds the labels, if unclear.")
@click.option("--groups", metavar="COLUMN", help="Rows that share its value must stay on one side.")
@click.option("--time", metavar="COLUMN", help="No model may learn from rows later than the scored ones.")
@click.option("--metric", metavar="TEXT", help="The reported score: words printed with it, or its function.")
@click.option(
    "--package", "packages", multiple=True, metavar="NAME", help="Look inside this installed package."
)
@click.option("--max-rows", type=int, metavar="N", help="Sample each table down to N rows as it is loaded.")
@click.option("--trace-only/--probe", default=None, help="Run once, without probes. Finds fewer leaks.")
@click.option("--size/--no-size", default=None, help="Find every leak and the honest score.  [default: size]")
@click.option("--timeout", type=float, metavar="SECONDS", help="Limit for each script.  [default: 1800]")
@click.option("--fail-on-warning/--no-fail-on-warning", default=None, help="Exit with status 1 on a warning.")
@click.option(
    "--baseline", type=click.Path(dir_okay=False), help="File of known findings, which do not gate."
)
@click.option("--update-baseline", is_flag=True, help="Record the present findings in the baseline.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["text", "github"]),
    help="github adds annotations.  [default: github in GitHub Actions, else text]",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for report.html, .md, .json and .sarif.  [default: write no files]",
)
@click.option("--sarif-suppressed", is_flag=True, help="Keep suppressed and baseline findings in the SARIF.")
@click.pass_context
def check(
    ctx: click.Context,
    /,
    scripts: tuple[Path, ...],
    style: str | None,
    out: Path | None,
    sarif_suppressed: bool,
    **given: Any,
) -> None:
    """Test whether the reported predictions depend on the labels of the rows that they are scored on.

    Runs each script or notebook several times, unedited, in a throwaway copy of its folder and with some
    labels changed. That is no sandbox. Settings are read from [tool.protocol-audit.check] in pyproject.toml.

    Exit status: 0 no leak found, 1 a leak, 2 could not verify.
    """
    from protocol_audit.checks.api import check as run_check
    from protocol_audit.checks.report.document import annotations
    from protocol_audit.report.overwriting import check_out
    from protocol_audit.report.terminal import wrapped

    if out is not None:
        check_out(out, "check", [*scripts, *ctx.meta["script arguments"], given["baseline"]])
    # A cancelled CI job gets the same clean-up as Ctrl-C.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        result = run_check(*scripts, args=ctx.meta["script arguments"], **given)
    finally:
        signal.signal(signal.SIGTERM, previous)
    click.echo(wrapped(str(result), min(get_terminal_size().columns, 100)) if sys.stdout.isatty() else result)
    if style == "github" or (style is None and os.environ.get("GITHUB_ACTIONS") == "true"):
        for line in annotations(result.scripts):
            click.echo(line)
    if out is not None:
        options.say(f"\nReport: {result.save(out, sarif_suppressed=sarif_suppressed) / 'report.html'}")
    ctx.exit(result.exit_status)
