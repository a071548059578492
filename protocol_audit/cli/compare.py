"""`protocol-audit compare`."""

from __future__ import annotations

import csv
import io
import re
import sys
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from protocol_audit.cli import options
from protocol_audit.cli.fixes import with_commands
from protocol_audit.errors import NeedsFlags

if TYPE_CHECKING:
    from protocol_audit.tables import Options, Reading

# The first "=" outside brackets, so that names such as k-NN(k=1) stay whole.
_ASSIGNMENT = re.compile(r"(.(?:\([^()]*\)|[^=])*)=(.+)")
_LAYOUTS = {"wide": "wide", "transpose": "transposed", "long": "long", "per_method": "per-method"}
_OF_ANALYSIS = ("test", "alpha", "correction", "margin", "control", "highlight", "claims", "missing", "seed")
_MOST_BYTES_TO_RETRY = 2_000_000
"""A refusal of larger tables names its flags, but prints no commands, since each would have to be tried."""


def _assignments(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in given:
        if parameter.name == "protocols":
            name, _, value = text.rpartition("=")
            name = name or "*"
        else:
            found = _ASSIGNMENT.fullmatch(text)
            name, value = found.groups() if found else ("", "")
        if not value.strip():
            raise click.BadParameter(f"{text!r} is not of the form {parameter.metavar}.")
        if values.setdefault(name.strip(), value.strip()) != value.strip():
            raise click.BadParameter(f"{text!r} contradicts an earlier one. Give one for each name.")
    return values


def _header(ctx: click.Context, parameter: click.Parameter, text: str | None) -> list[str]:
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True))] if text else []


def _one_of(settings: dict[str, Any], names: list[str]) -> str | None:
    """The one of these flags that is set, if any."""
    chosen = [name for name in names if settings[name]]
    if len(chosen) > 1:
        first, second = (f"--{name.replace('_', '-')}" for name in chosen[:2])
        raise click.UsageError(f"{first} and {second} contradict each other. Give one.")
    return chosen[0] if chosen else None


@click.command(
    cls=options.Command,
    short_help="Test a results table, draw its diagram and audit its claims.",
    example="protocol-audit compare results.csv --higher-is-better --out comparison",
    groups={
        "Usual options": "--higher-is-better --lower-is-better --metric --claim --dry-run --out",
        "The test": "--test --alpha --correction --margin --control --missing --highlight",
        "Protocols": "--protocol --bias-from --fail-on",
        "Folds, seeds and sweeps": "--rows --test-share --split-column --select-by",
        "Layout, where the titles do not tell": "--wide --transpose --long --per-method --dataset-column "
        "--method-column --score-column",
        "What to read": "--table --exclude --keep --to-percent --alias --header "
        "--missing-code --part --sd-of --decimal --encoding",
    },
)
@click.argument("tables", nargs=-1, required=True, metavar="TABLE...")
@click.option("--higher-is-better", is_flag=True, help="As for an accuracy.")
@click.option(
    "--lower-is-better", is_flag=True, help="As for an error. Pass one, unless the metric's name tells."
)
@click.option("--dry-run", is_flag=True, help="Print the table as it was read. Tests and writes nothing.")
@click.option(
    "--metric", metavar="NAME", help="Names the metric, or chooses one where the table has several."
)
@options.flags("claims")
@options.analysis
@click.option(
    "--missing",
    type=click.Choice(["drop-datasets", "drop-methods", "worst"], case_sensitive=False),
    help="What to do about cells without a score.  [default: stop]",
)
@click.option(
    "--protocol",
    "protocols",
    multiple=True,
    metavar="[NAME=]PROTOCOL",
    callback=_assignments,
    help="The protocol of a column or file, or of all columns that declare none: internal, median, copied, "
    "unknown and so on. Repeatable.",
)
@click.option(
    "--bias-from",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Hold each break-even bias against the bias that this earlier run measured.",
)
@click.option("--wide", is_flag=True, help="A row for each data set, a column for each method (the usual).")
@click.option("--transpose", is_flag=True, help="A row for each method, a column for each data set.")
@click.option("--long", is_flag=True, help="A row for each score.")
@click.option("--per-method", is_flag=True, help="A file for each method, a column for each resample.")
@click.option("--dataset-column", multiple=True, metavar="COLUMN", help="Names the data sets. Repeatable.")
@click.option("--method-column", multiple=True, metavar="COLUMN", help="Names the methods. Repeatable.")
@click.option("--score-column", metavar="COLUMN", help="Holds the scores, in long form.")
@click.option("--split-column", multiple=True, metavar="COLUMN", help="Names the fold or seed. Repeatable.")
@click.option(
    "--rows",
    type=click.Choice(["datasets", "folds", "seeds"], case_sensitive=False),
    help="What the rows are, where their names do not tell.",
)
@click.option(
    "--test-share",
    type=float,
    metavar="X",
    help="The share of one data set that each split tests on.  [default: from the table, or 1/folds but at "
    "least 0.1]",
)
@click.option("--select-by", metavar="COLUMN", help="In a sweep, the score that picks each method's run.")
@click.option(
    "--alias",
    "aliases",
    multiple=True,
    metavar="OLD=NEW",
    callback=_assignments,
    help="Rename a data set or method, so that it matches another. Repeatable.",
)
@click.option("--exclude", multiple=True, metavar="NAME", help="Leave out this row or column. Repeatable.")
@click.option("--keep", multiple=True, metavar="NAME", help="This row or column holds scores. Repeatable.")
@click.option(
    "--to-percent", multiple=True, metavar="NAME", help="Multiply this row or column by 100. Repeatable."
)
@click.option(
    "--missing-code", multiple=True, metavar="VALUE", help="Marks a cell without a score. Repeatable."
)
@click.option(
    "--table",
    multiple=True,
    metavar="WHICH",
    help="In a file with several tables: a number, sheet, heading or LaTeX label, or all. Repeatable.",
)
@click.option("--header", metavar="A,B,...", callback=_header, help="Names in place of the table's header.")
@click.option("--part", type=int, metavar="N", help="Which score to read from cells such as 90.2/83.2.")
@click.option(
    "--sd-of",
    type=click.IntRange(min=2),
    metavar="N",
    help="The ± are standard deviations over N runs.  [default: standard errors]",
)
@click.option(
    "--decimal", type=click.Choice([".", ","]), help="The decimal mark, where 1,234 leaves it open."
)
@click.option("--encoding", metavar="NAME", help="Of a file that is neither Unicode nor Windows-1252.")
@options.seed
@options.out
@options.fail_on
def compare(
    tables: tuple[str, ...], dry_run: bool, out: Path, fail_on: tuple[str, ...], **settings: Any
) -> None:
    """Rank and test the methods of a results table, and draw the critical-difference diagram.

    A TABLE is a CSV, Excel, Parquet, Markdown, HTML or LaTeX file, text pasted from a PDF, the output of
    Weka, MLflow or W&B, a folder of such files, or - for standard input. Several are joined by name. Columns
    that declare a protocol, as in "KRR (median)", are audited.
    """
    stated, analysis = _sort_settings(settings)
    bias_from = settings["bias_from"]
    if bias_from and bias_from.resolve() in (out.resolve(), out.resolve() / "report.json"):
        raise click.UsageError(f"The report would replace that of the run in {out}. Choose another --out.")
    from protocol_audit.comparisons.api import compare_reading
    from protocol_audit.report.overwriting import check_out

    if not dry_run:
        check_out(out, "compare", tables)
    reader = _Reader(tables, dry_run)
    try:
        reading = reader.read(stated)
        if dry_run:
            _show(reading)
            return
        reader.announced = reading.notes[0]
        for note in reading.notes:
            options.say(note)
        result = compare_reading(reading, stated, bias_from, options.command_line(), **analysis)
    except NeedsFlags as refusal:
        if reader.size() > _MOST_BYTES_TO_RETRY:
            raise
        raise with_commands(refusal, reader.attempt) from None
    result.save(out)
    options.announce(result, out)
    options.gate(result.findings, fail_on)


def _sort_settings(settings: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
    """What the flags say about the tables, and what they ask of the analysis."""
    direction = _one_of(settings, ["lower_is_better", "higher_is_better"])
    layout = _one_of(settings, list(_LAYOUTS))
    from protocol_audit.tables import Options

    of_tables: dict[str, Any] = {field.name: settings.get(field.name) for field in fields(Options)}
    of_tables["higher_is_better"] = direction and direction == "higher_is_better"
    of_tables["layout"] = layout and _LAYOUTS[layout]
    analysis = {name: settings[name] for name in _OF_ANALYSIS if settings[name] is not None}
    return Options(**of_tables), analysis


class _Reader:
    """Reads the same tables under different flags, standard input included."""

    def __init__(self, tables: tuple[str, ...], dry_run: bool) -> None:
        from protocol_audit.tables.options import MOST

        self._paths = [None if table == "-" else Path(table) for table in tables]
        self._piped = sys.stdin.buffer.read(MOST["bytes"] + 1) if "-" in tables else b""
        self._dry_run = dry_run
        self.announced = ""

    def read(self, stated: Options) -> Reading:
        from protocol_audit.tables import read_tables

        return read_tables([path or _Piped(self._piped) for path in self._paths], stated, self._dry_run)

    def size(self) -> int:
        from protocol_audit.tables.sources import expand

        files = [file for file in expand(filter(None, self._paths)) if isinstance(file, Path)]
        return len(self._piped) + sum(file.expanduser().stat().st_size for file in files)

    def attempt(self, arguments: list[str]) -> str:
        from protocol_audit.comparisons.api import claims_in, compare_reading
        from protocol_audit.stats.claims import known_name

        stated, analysis = _sort_settings(compare.make_context("compare", list(arguments)).params)
        reading = self.read(stated)
        # A reading in which the named methods are data sets is not the one that is meant.
        claims_in(analysis["claims"], reading)
        for name in filter(None, (analysis.get("control"), *analysis["highlight"])):
            known_name(reading.spelling_of(name), reading.names(), "method")
        # The analysis takes long, but it refuses a table with gaps before it starts.
        undecided = "missing" not in analysis and analysis.get("test") != "skillings-mack"
        if undecided and not self._dry_run and reading.as_table().isna().any(axis=None):
            compare_reading(reading, stated, None, **analysis)
        return "" if reading.notes[0] == self.announced else reading.notes[0].replace("Read", "It reads", 1)


class _Piped(io.BytesIO):
    name = "<stdin>"


def _show(reading: Reading) -> None:
    table = reading.as_table()
    click.echo(reading.notes[0] + "\n")
    click.echo(table.to_string(na_rep="--", float_format="{:.6g}".format, index_names=False) + "\n")
    first = reading.scores.iloc[0]
    if first["higher_is_better"] in (True, False):
        better = "higher" if first["higher_is_better"] else "lower"
        click.echo(f"Compared by {' / '.join(reading.scores['metric'].unique())}: {better} is better.")
    if table.count().sum() < len(reading.scores):
        click.echo("Each cell is the mean of its splits.")
    for remark in (*reading.notes[1:], *reading.assumptions, *reading.caveats):
        click.echo(remark)
