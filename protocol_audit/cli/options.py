"""Options and endings that several commands share."""

import shlex
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import reduce
from pathlib import Path
from shutil import get_terminal_size
from typing import Any

import click

from protocol_audit.audits.settings import ABOUT, Settings, choices_of, plain_type_of
from protocol_audit.findings import KINDS, Finding

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class Command(click.Command):
    """A command whose help shows one example, then its flags under headings.

    `groups` gives each heading its flags, as in ``{"Usual options": "--data --target"}``. Flags that it
    does not name come last.
    """

    def __init__(
        self, *args: Any, example: str = "", groups: Mapping[str, str] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.example = example
        self.groups = groups or {}

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if self.example:
            with formatter.section("Example"):
                # Not wrapped, so that it can be pasted.
                formatter.write(f"  {self.example}\n")
        flags = [flag for flag in self.get_params(ctx) if isinstance(flag, click.Option)]
        by_name = {name: flag for flag in flags for name in (*flag.opts, *flag.secondary_opts)}
        groups = {title: [by_name[name] for name in names.split()] for title, names in self.groups.items()}
        others = [flag for flag in flags if not any(flag in group for group in groups.values())]
        for title, group in [*groups.items(), ("Other options" if groups else "Options", others)]:
            if records := [record for flag in group if (record := flag.get_help_record(ctx))]:
                with formatter.section(title):
                    formatter.write_dl(records)


def flag_of(name: str) -> str:
    """As it is typed. A setting that is on by default has a flag that turns it off."""
    prefix = "--no-" if getattr(Settings, name) is True else "--"
    return ABOUT[name].flag or prefix + name.replace("_", "-")


def flags(*names: str) -> Decorator:
    """Gives a command the flags of these settings."""
    return lambda command: reduce(lambda decorated, name: _option(name)(decorated), reversed(names), command)


def _option(name: str) -> Decorator:
    about = ABOUT[name]
    text = about.text + (" Repeatable." if about.many else "")
    if about.default:
        text += f"  [default: {about.default}]"
    if plain_type_of(name) is bool:
        turns_on = not getattr(Settings, name)
        return click.option(flag_of(name), name, is_flag=True, flag_value=turns_on, help=text)
    kind: Any = plain_type_of(name)
    if choices := choices_of(name):
        kind = click.Choice(choices, case_sensitive=False)
    elif about.least is not None:
        kind = click.IntRange(min=about.least)
    return click.option(
        flag_of(name), name, type=kind, multiple=about.many, metavar=about.value or None, help=text
    )


out = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="audit-report",
    metavar="DIR",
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
jobs = click.option("--jobs", type=int, metavar="N", help="Worker processes.  [default: all cores]")

learner = flags("learners")
seed = flags("seed")
analysis = flags("alpha", "test", "correction", "margin", "control", "highlight")
data = flags("data", "task", "splits", *(name for name, about in ABOUT.items() if about.of_data))
"""The arguments of `load_datasets`, under the same names."""


def command_line() -> str:
    """The command as it was typed, for the report."""
    return shlex.join(["protocol-audit", *click.get_current_context().meta["arguments"]])


def say(message: str) -> None:
    click.echo(message, err=True)


def announce(document: object, folder: Path) -> None:
    """Print the opening of a document, or of a result, which prints as its document does."""
    from protocol_audit.report.terminal import wrapped

    text = str(document)
    click.echo(wrapped(text, min(get_terminal_size().columns, 100)) if sys.stdout.isatty() else text)
    say(f"\nReport: {folder / 'report.html'}")


def gate(findings: Iterable[Finding], kinds: Collection[str]) -> None:
    """Exit with status 1 if a finding is of one of these kinds."""
    if any(finding.kind in kinds for finding in findings):
        raise click.exceptions.Exit(1)
