"""What the user says about the tables, and what the reader says back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Literal, get_args

from protocol_audit.errors import AuditError, Fix, NeedsFlags, suggest
from protocol_audit.tables.titles import fold

Layout = Literal["wide", "transposed", "long", "per-method"]
Rows = Literal["datasets", "folds", "seeds"]

MOST = {"bytes": 100_000_000, "cells": 5_000_000, "data sets": 20_000, "methods": 1_000}
"""How large a table may be."""


def check_size(source: str, count: int, what: str) -> None:
    if count > MOST[what]:
        raise AuditError(
            f"{source} has more {what} than the limit of {MOST[what]:,}. "
            "Compare a part of it, or give one mean for each data set and method."
        )


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the user says about the tables. `protocol_audit.compare` describes each field."""

    higher_is_better: bool | None = None
    metric: str | None = None
    layout: Layout | None = None
    dataset_column: Sequence[str] = ()
    method_column: Sequence[str] = ()
    score_column: str | None = None
    split_column: Sequence[str] = ()
    rows: Rows | None = None
    test_share: float | None = None
    select_by: str | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)
    protocols: Mapping[str, str] = field(default_factory=dict)
    exclude: Sequence[str] = ()
    keep: Sequence[str] = ()
    to_percent: Sequence[str] = ()
    missing_code: Sequence[str] = ()
    table: Sequence[str] = ()
    header: Sequence[str] = ()
    part: int | None = None
    sd_of: int | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        for keyword, value, choices in (("layout", self.layout, Layout), ("kind of rows", self.rows, Rows)):
            if value is not None and value not in get_args(choices):
                raise AuditError(f"There is no {keyword} {value!r}. {suggest(str(value), get_args(choices))}")
        if self.higher_is_better not in (None, True, False):
            raise AuditError(f"higher_is_better is {self.higher_is_better!r}. Give True or False.")
        if self.decimal not in (None, ".", ","):
            raise AuditError(f"The decimal mark cannot be {self.decimal!r}. Give '.' or ','.")
        if self.sd_of is not None and not (isinstance(self.sd_of, Real) and self.sd_of >= 2):
            raise AuditError(
                f"A standard deviation cannot be of {self.sd_of!r} runs. Give --sd-of 2 or more."
            )
        if self.part is not None and not (isinstance(self.part, int) and self.part >= 1):
            raise AuditError(f"A cell has no part {self.part!r}. Give --part 1 for its first number.")
        if self.test_share is not None and not (
            isinstance(self.test_share, Real) and 0 < self.test_share < 1
        ):
            raise AuditError(
                f"The test share cannot be {self.test_share!r}. Give a fraction, such as 0.2 for five folds."
            )


@dataclass(frozen=True)
class Optimism:
    """What picking a method's runs by their test score gained, as a mean over data sets."""

    method: str
    gain: float
    against: str


class ReadingLog:
    """One reading of some tables: its options, its remarks, and which of its flags have had an effect.

    `notes` say how the tables were read. `assumptions` are what the verdict rests on where the table is
    silent, and `caveats` are doubts, which also count as warnings.
    """

    def __init__(self, options: Options, several_files: bool = False) -> None:
        self.options = options
        self.several_files = several_files
        self.several_tables = several_files
        self.notes: list[str] = []
        self.assumptions: list[str] = []
        self.caveats: list[str] = []
        self.optimism: list[Optimism] = []
        self.used: set[str] = set()
        self.exclude = NamedInFlag("--exclude", dict.fromkeys(options.exclude, "yes"))
        self.keep = NamedInFlag("--keep", dict.fromkeys(options.keep, "yes"))
        self.to_percent = NamedInFlag("--to-percent", dict.fromkeys(options.to_percent, "yes"))
        self.missing_codes = NamedInFlag("--missing-code", dict.fromkeys(options.missing_code, "yes"))
        self.aliases = NamedInFlag("--alias", options.aliases)
        self.protocols = NamedInFlag("--protocol", {k: v for k, v in options.protocols.items() if k != "*"})

    def set_aside(self, source: str, what: str, items: Sequence[str], why: str = "") -> None:
        """Note, say, the columns that were set aside. `what` is in the singular."""
        if items:
            plural = "s" if len(items) > 1 else ""
            self.notes.append(f"{source}: set aside {what}{plural} {some(items)}{why}.")

    def refuse_unused_names(self) -> None:
        flags = (self.exclude, self.keep, self.to_percent, self.missing_codes, self.aliases, self.protocols)
        if slips := [slip for flag in flags for slip in flag.slips()]:
            raise AuditError("\n".join(slips))

    def refuse_unused_flags(self) -> None:
        """Whoever passes a flag believes that it shaped the result."""
        for keyword, reason in _NO_EFFECT.items():
            if getattr(self.options, keyword) and keyword not in self.used:
                raise no_effect(f"--{keyword.replace('_', '-')}", reason)


_NO_EFFECT = {
    "table": "no file holds several tables",
    "select_by": "no method has several runs on one data set",
    "part": "no cell holds several scores, as 90.2/83.2 does",
    "sd_of": "the scores have no spreads beside them",
    "decimal": "the numbers show the other mark",
    "encoding": "no table is a text file",
    "test_share": "the rows are not the folds of one data set",
}
"""Why a flag that the reader did not come to use had nothing to work on."""


def unknown_direction(metric: str) -> NeedsFlags:
    cause = "The table does not say" if metric.startswith("score") else f"The name {metric!r} does not tell"
    return NeedsFlags(
        f"{cause} which scores are better.",
        Fix("higher is better", ("--higher-is-better",)),
        Fix("lower is better", ("--lower-is-better",)),
    )


def no_effect(flag: str, reason: str) -> NeedsFlags:
    return NeedsFlags(f"{flag} has no effect, since {reason}.", Fix("", without=(flag,)))


def each(flag: str, values: Iterable[object]) -> tuple[str, ...]:
    """A repeatable flag, once for each value."""
    return tuple(word for value in values for word in (flag, str(value)))


class NamedInFlag:
    """The names given with one flag. One that matches nothing is a slip, and must not pass unnoticed."""

    def __init__(self, flag: str, values: Mapping[str, str]) -> None:
        self._flag = flag
        self._values = {fold(name): value for name, value in values.items()}
        self._as_typed = {*values}
        self._unused = {fold(name): name for name in values}
        self._met: dict[str, None] = {}

    def __bool__(self) -> bool:
        return bool(self._values)

    def get(self, *names: str) -> str | None:
        """The value for the first of these names that the flag gives."""
        if not self._values:
            return None
        self._met |= dict.fromkeys(filter(None, names))
        for key in map(fold, names):
            if key in self._values:
                self._unused.pop(key, None)
                return self._values[key]
        return None

    def among(self, names: Iterable[str]) -> set[str]:
        """Those that the flag gives. Of ``svm`` and ``SVM``, it means the one that it spells exactly."""
        found = {name for name in names if self.get(name)}
        exact = found & self._as_typed
        settled = {*map(fold, exact)}
        return exact | {name for name in found if fold(name) not in settled}

    def slips(self) -> list[str]:
        return [
            f"{self._flag} names {name!r}, which fits nothing. {suggest(name, self._met)}"
            for name in self._unused.values()
        ]


def some(items: Iterable[str], most: int = 8) -> str:
    """A list for a sentence, cut short."""
    items = list(items)
    if len(items) > most:
        items[most:] = [f"{len(items) - most:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def quoted(names: Iterable[str]) -> list[str]:
    return [repr(name) for name in names]
