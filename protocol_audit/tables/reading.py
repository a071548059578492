"""From people's tables to the scores table."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd

from protocol_audit.errors import AuditError, NeedsFlags
from protocol_audit.scores import COLUMNS, label
from protocol_audit.tables.direction import settle_direction, settle_metric
from protocol_audit.tables.folds import find_splits, settle_test_share
from protocol_audit.tables.names import match_names, names_from_files, refuse_near_misses, suggest_twins
from protocol_audit.tables.options import Optimism, Options, ReadingLog, check_size, quoted, some
from protocol_audit.tables.records import CELL, read_records
from protocol_audit.tables.screening import screen
from protocol_audit.tables.sources import Source, expand, read_source
from protocol_audit.tables.table import Table
from protocol_audit.tables.titles import fold, words


@dataclass(frozen=True, eq=False)
class Reading:
    """The scores table, and what the reader has to say about it, as `ReadingLog` describes.

    `test_share` is set where the scores are those of the splits of one data set. `split_names` holds each
    score's split as the table calls it.
    """

    scores: pd.DataFrame
    split_names: pd.Series
    notes: tuple[str, ...]
    assumptions: tuple[str, ...]
    caveats: tuple[str, ...]
    test_share: float | None
    optimism: tuple[Optimism, ...]

    def names(self) -> list[str]:
        """The methods, each with and without its protocol."""
        columns = self.scores[["method", "protocol"]].drop_duplicates().to_numpy()
        return [each for column in columns for each in (column[0], label(*column))]

    def spelling_of(self, name: str) -> str:
        """The method or label that matches this name, or else the name itself."""
        known = self.names()
        return name if name in known else next((each for each in known if fold(each) == fold(name)), name)

    def as_table(self) -> pd.DataFrame:
        """A column for each method. A row for each data set, with its mean, or for each split of the one."""
        scores = self.scores
        rows = scores["dataset"] if self.test_share is None else self.split_names.rename("split")
        labels = pd.Series(map(label, scores["method"], scores["protocol"]))
        means = scores["score"].groupby([rows, labels]).mean().unstack()
        return means.reindex(index=pd.Index(rows.unique(), name=rows.name), columns=labels.unique())


def read_tables(
    sources: Iterable[Source | Iterable[Source]], options: Options, dry_run: bool = False
) -> Reading:
    """Read the tables and join them by name.

    In a `dry_run`, a doubt about the direction or about a row or column is a caveat and no error, since
    it takes a look at the table to settle it.
    """
    expanded = expand(sources)
    if not expanded:
        raise AuditError("No table was given. Name at least one.")
    log = ReadingLog(options, several_files=len(expanded) > 1)
    records = _joined(_all_records(expanded, log), log)
    with _caveat_if(dry_run, log):
        records["higher_is_better"] = settle_direction(records, log)
    with _caveat_if(dry_run, log):
        records = screen(records, log)
        _refuse_mixed_signs(records)
    _refuse_one_column(records)
    test_share = settle_test_share(records, log)
    records = records.reset_index(drop=True)
    log.refuse_unused_flags()
    _describe(records, log)
    scores = records.reindex(columns=[*COLUMNS, "se", "resolution"])
    suggest_twins(scores, log)
    names = records["source"].unique().tolist()
    notes, assumptions, caveats = (
        _merged(remarks, names) for remarks in (log.notes, log.assumptions, log.caveats)
    )
    return Reading(
        scores, records["split_name"], notes, assumptions, caveats, test_share, tuple(log.optimism)
    )


@contextmanager
def _caveat_if(dry_run: bool, log: ReadingLog) -> Iterator[None]:
    try:
        yield
    except NeedsFlags as doubt:
        if not dry_run:
            raise
        log.caveats.append(f"Without --dry-run, the command would stop here. {doubt}")


def _joined(records: pd.DataFrame, log: ReadingLog) -> pd.DataFrame:
    """One record for each cell that has a score, with one spelling for each name."""
    records = match_names(find_splits(records, log), log)
    records["label"] = list(map(label, records["method"].tolist(), records["protocol"].tolist()))
    records = _in_percent(_without_excluded(records, log), log)
    log.refuse_unused_names()
    for role, what in (("dataset", "data sets"), ("method", "methods")):
        check_size("The table", records[role].nunique(), what)
    refuse_near_misses(records, log)
    records["metric"] = settle_metric(records, log)
    for count in ("n_train", "n_test"):
        records[count] = pd.to_numeric(records[count], errors="coerce") if count in records else np.nan
    return _without_duplicates(_without_gaps(records, log), log)


def _without_excluded(records: pd.DataFrame, log: ReadingLog) -> pd.DataFrame:
    """Names that stand in no one cell, such as those of files and aliases, are known only by now."""
    for role in ("label", "method", "dataset", "split_name"):
        names = [name for name in records[role].unique() if name]
        log.keep.among(names)
        if excluded := sorted(log.exclude.among(names) if not records["from_run"].all() else ()):
            log.notes.append(f"Set aside {some(quoted(excluded))}, as --exclude asks.")
            records = records[~records[role].isin(excluded)]
    if records.empty:
        raise AuditError("--exclude leaves no scores. Exclude less.")
    return records.copy()


def _describe(records: pd.DataFrame, log: ReadingLog) -> None:
    """The first note says what was taken for what, so that a table read the wrong way round shows at once."""
    labels, datasets, splits = (records[role].unique() for role in ("label", "dataset", "split_name"))
    if len(datasets) > 1:
        where = f"{len(datasets):,} data sets ({some(datasets, 3)})"
    elif len(splits) > 1:
        where = f"{len(splits):,} splits of one data set ({some(splits, 3)})"
    else:
        where = f"one data set ({datasets[0]})"
    log.notes.insert(0, f"Read {len(labels):,} methods ({some(labels, 6)}) on {where}.")
    metric = records["metric"].iloc[0]
    if {"best", "test"} <= {*words(metric)} and not records["protocol"].any():
        log.assumptions.append(
            f"If {metric!r} is the best of several test scores, it is too good: pass --protocol best-on-test."
        )
    if records["assumed_wide"].all() and len(datasets) > 1:
        log.assumptions.insert(
            0,
            f"No title says which names are the methods, so these were taken: {some(labels, 6)}. "
            "If they are data sets, pass --transpose.",
        )


def _merged(remarks: list[str], sources: list[str]) -> tuple[str, ...]:
    """What is said alike of several tables is said once."""
    alike: dict[str, list[str]] = {}
    for remark in dict.fromkeys(remarks):
        source = max((name for name in sources if remark.startswith(name)), key=len, default="")
        alike.setdefault(remark.removeprefix(source), []).append(source)
    return tuple(
        f"{first} (like {len(others)} more){text}" if others else first + text
        for text, (first, *others) in alike.items()
    )


def _all_records(sources: list[Source], log: ReadingLog) -> pd.DataFrame:
    tables, n_cells = [], 0
    for number, source in enumerate(sources, 1):
        for table in read_source(source, number, log):
            n_cells += sum(len(row.cells) for row in table.body)
            check_size("The table" if number == 1 else "The join of the tables", n_cells, "cells")
            tables.append(table)
    log.several_tables = len(tables) > 1
    parts = [read_records(table, name, log) for table, name in zip(tables, _own_names(tables), strict=True)]
    return pd.concat(parts, ignore_index=True)


def _own_names(tables: list[Table]) -> list[str]:
    """What each table is called, as a method or data set. Tables under equal headings go by their numbers."""
    by_file = names_from_files([table.grid.file for table in tables if table.grid.file])
    names = [
        (table.name if table.grid.name != table.grid.file else "") or by_file.get(table.grid.file, "")
        for table in tables
    ]
    uses = Counter(filter(None, names))
    return [table.grid.name if uses[name] > 1 else name for table, name in zip(tables, names, strict=True)]


def _in_percent(records: pd.DataFrame, log: ReadingLog) -> pd.DataFrame:
    """Convert the methods and data sets that --to-percent names."""
    fractions = pd.Series(False, index=records.index)
    for role in ("label", "method", "dataset", "split_name") if log.to_percent else ():
        fractions |= records[role].isin(log.to_percent.among(records[role].unique()))
    if fractions.any():
        # Rounding takes away the noise of the product, which would break ties.
        numbers = ["score", "se", "resolution"]
        records.loc[fractions, numbers] = (100 * records.loc[fractions, numbers]).round(12)
        records.loc[fractions, "percent"] = True
        log.notes.append(f"Multiplied {some(quoted(log.options.to_percent))} by 100, as --to-percent asks.")
    return records


def _refuse_mixed_signs(records: pd.DataFrame) -> None:
    """A stray 0.93 beside 93% would lose by a factor of a hundred."""
    large = (records["percent"] & (records["score"] > 1)).groupby(records["dataset"]).transform("any")
    stray = large & ~records["percent"] & records["score"].between(0, 1, inclusive="right")
    if stray.any():
        cell = records[stray].iloc[0]
        raise AuditError(
            f"{cell['source']}: {cell['label']} has {cell['score']:g} on {cell['dataset']}, without the % "
            "sign that others have there. Write every score in percent, or none."
        )


def _without_gaps(records: pd.DataFrame, log: ReadingLog) -> pd.DataFrame:
    """A missing cell has no row, so a method or data set without any score would vanish unmentioned."""
    present = records["score"].notna()
    if present.all():
        return records
    if not present.any():
        raise AuditError("Every cell of the table is empty or marked as missing. Give it some scores.")
    columns = present.groupby([records["method"], records["protocol"]], sort=False).any()
    rows = present.groupby(records["dataset"], sort=False).any()
    if empty := [*(label(*column) for column in columns.index[~columns]), *rows.index[~rows]]:
        log.caveats.append(f"Left out for having no score at all: {some(empty)}.")
    return records[present]


def _without_duplicates(records: pd.DataFrame, log: ReadingLog) -> pd.DataFrame:
    """A column may be printed in two tables, if it is the same in both."""
    repeats = records.duplicated(CELL)
    if not repeats.any():
        return records
    first = records.groupby(CELL, sort=False)[["score", "source"]].transform("first")
    clashes = repeats & (records["score"] != first["score"])
    if clashes.any():
        second, earlier = records[clashes].iloc[0], first[clashes].iloc[0]
        problem = f"{label(second['method'], second['protocol'])} has two scores on {second['dataset']}"
        if second["source"] == earlier["source"]:
            raise AuditError(
                f"{second['source']}: {problem}, since names that differ only in case, spaces or underscores "
                "match, and so do aliases. Rename one."
            )
        raise AuditError(
            f"{problem}: {earlier['score']:g} in {earlier['source']} and {second['score']:g} in "
            f"{second['source']}. If the tables are from different protocols, pass --protocol FILE=PROTOCOL "
            "for each. If they are parts of the same data sets, pass --split-column table. Otherwise rename "
            "one."
        )
    columns = records.loc[repeats, ["method", "protocol"]].drop_duplicates().to_numpy()
    log.notes.append(f"Equal scores that are given twice count once: {some(label(*c) for c in columns)}.")
    return records[~repeats]


def _refuse_one_column(records: pd.DataFrame) -> None:
    if records["method"].nunique() == records["protocol"].nunique() == 1:
        only = records.iloc[0]
        resamples = f"the {n} resamples" if (n := records["split"].nunique()) > 1 else "the scores"
        raise AuditError(
            f"{only['source']} holds {resamples} of only one method, {only['method']!r}, so there is nothing "
            "to compare. Add a table for each other method. If it does hold several, say where they are: "
            "--wide if each column is one, or --transpose if each row is."
        )
