"""One table as records: a row for each score, with every name that belongs to it."""

import re

import numpy as np
import pandas as pd

from protocol_audit import metrics
from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.io.text import excerpt
from protocol_audit.tables import cells, exports
from protocol_audit.tables.axes import CARRIED, IGNORED, KEYS, Axis, Crosstab, Side, count, cross_tabulate
from protocol_audit.tables.cells import Texts
from protocol_audit.tables.layouts import choose_layout, mark_evident_axes
from protocol_audit.tables.metric_choice import choose_metric, metric_in, split_off_metrics
from protocol_audit.tables.options import ReadingLog, check_size, quoted, some
from protocol_audit.tables.repeats import settle_repeats
from protocol_audit.tables.screening import could_be_a_method
from protocol_audit.tables.table import Table, rectangular
from protocol_audit.tables.titles import (
    counts_something,
    fold,
    is_cost,
    is_summary,
    may_name_a_method,
    tidied,
)

CELL = ["dataset", "method", "protocol", "split"]
"""The columns of the records that identify a score."""

_FORMULA_GUARD = re.compile(r"^'(?='*[=+\-@])")
_ABOUT_ANOTHER = re.compile(r"(?i)(.+?)[ _(]+(?:rank|time|runtime)\)?|rank[ _](.+)")


def read_records(table: Table, own_name: str, log: ReadingLog) -> pd.DataFrame:
    """Columns: those of `CELL`, `metric`, `score` (NaN if missing), `se`, `resolution`, and their origin.

    `own_name` names the method or data set of a table that holds only one.
    """
    table = rectangular(table, log)
    if exports.holds_dictionaries(table.titles):
        table = exports.unpack_dictionaries(table)
    if exports.is_export(table.titles):
        table = exports.finished_runs(table, log)
    cross = cross_tabulate(table, own_name, log)
    split_off_metrics(cross, log)
    _drop_excluded(cross, log)
    mark_evident_axes(cross, log)
    choose_metric(cross, log)
    choose_layout(cross, log)
    if not cross.from_run:
        for side in (cross.rows, cross.columns):
            _drop_summaries(side, cross, log)
        _drop_nameless_rows(cross, log)
    settle_repeats(cross, log)
    for role, what in (("dataset", "data sets"), ("method", "methods")):
        check_size(cross.source, count(cross.columns.having(role)), what)
    _describe(cross, log)
    return _averaged(_records(cross, log), cross, log)


def _drop(labels: list[str], axis: Axis, why: str, cross: Crosstab, log: ReadingLog) -> None:
    if labels:
        side = cross.side_of(axis)
        log.set_aside(cross.source, side.noun, quoted(labels), why)
        side.keep(~pd.Series(axis.labels).isin(labels).to_numpy())
        if not len(side):
            raise AuditError(
                f"{cross.source} has no {side.noun}s left but summaries and those excluded. If one of those "
                "holds scores, pass --keep NAME."
            )


def _drop_excluded(cross: Crosstab, log: ReadingLog) -> None:
    for axis in (*cross.rows.axes, *cross.columns.axes) if log.exclude else ():
        log.exclude.get(axis.title)  # Naming a column that holds no scores is no slip.
        if axis.kind != "table" and axis.role not in (*CARRIED, IGNORED):
            _drop(sorted(log.exclude.among({*axis.labels})), axis, ", as --exclude asks", cross, log)


def _drop_summaries(side: Side, cross: Crosstab, log: ReadingLog) -> None:
    """Take out the lines whose labels say that they sum up or describe the scores."""
    methods = [axis for axis in side.having("method") if axis.kind != "table"]
    # Beside a method's name, "mean" or "max" is a setting. Beside a data set's, it sums up its parts.
    for axis in (*side.having("dataset", "split"), *(methods or side.free)):
        if axis.kind == "table" or (
            axis in methods and len(cross.columns) == 1 < count(side.having("dataset"))
        ):
            continue
        labels = [label for label in dict.fromkeys(axis.labels) if not log.keep.get(label)]
        folded = {*map(fold, labels)}
        summaries = [label for label in labels if is_summary(label) or _is_about_another(label, folded)]
        if axis in methods:
            _refuse_if_method(summaries, axis, cross)
        _drop(summaries, axis, ", as a summary of the scores", cross, log)
        if side is cross.rows and len(cross.columns) > 1:
            lines = zip(axis.labels, cross.scores, strict=True)
            others = [label for label, line in lines if _describes(label, line) and not log.keep.get(label)]
            _drop([*dict.fromkeys(others)], axis, ", as a description and no score", cross, log)


def _is_about_another(label: str, folded: set[str]) -> bool:
    """Whether this is like ``SVM rank`` beside ``SVM``."""
    found = _ABOUT_ANOTHER.fullmatch(label)
    return bool(found and fold(found[1] or found[2]) in folded)


def _describes(label: str, line: Texts) -> bool:
    """Whether this row holds costs, counts, or sizes such as ``3.1M``."""
    present = [cell for cell in line[:20] if not cells.is_missing(cell)]
    counts = counts_something(label) and all(map(cells.is_whole, present))
    return is_cost(label) or counts or 2 * sum(map(cells.is_quantity, present)) > len(present)


def _refuse_if_method(summaries: list[str], axis: Axis, cross: Crosstab) -> None:
    side = cross.side_of(axis)
    for label in filter(may_name_a_method, summaries):
        numbers = cells.rough_numbers(cross.lines(side)[:, :200])
        if could_be_a_method(numbers[axis.labels == label][0], numbers[~np.isin(axis.labels, summaries)]):
            raise NeedsFlags(
                f"{cross.source}: the {side.noun} {label!r} is titled like a summary, but its numbers could "
                "be a method's scores.",
                Fix("it is a method", ("--keep", label)),
                Fix("it is none", ("--exclude", label)),
            )


def _drop_nameless_rows(cross: Crosstab, log: ReadingLog) -> None:
    """Rows at the end may go without a name, as a mean and its spread do. Any other needs one."""
    nameless = np.zeros(len(cross.rows), dtype=bool)
    for role in ("dataset", "method", "split"):
        axes = [axis for axis in cross.rows.having(role) if axis.kind != "table"]
        if axes and (role != "split" or len(cross.columns) > 1):
            nameless |= np.all([axis.labels == "" for axis in axes], axis=0)
    grid, scored = cross.table.grid, []
    for row in np.flatnonzero(nameless).tolist():
        line = cross.cells[cross.rows.positions[row]]
        if all(map(cells.is_missing, cross.scores[row])) or any(map(is_summary, line)):
            continue
        if not nameless[row:].all() or row == 0 or len(nameless) - row > 3:
            raise AuditError(
                f"{grid.place(cross.line_number(row))}: the row {excerpt([*line])} has no name. Give it one "
                "or, if two columns name it together, give both to --dataset-column or --method-column."
            )
        scored.append(str(cross.line_number(row)))
    if scored:
        log.caveats.append(
            f"{grid.name} ends in scores without a name, on {grid.unit} {some(scored)}. "
            "They were taken for a summary and set aside."
        )
    cross.rows.keep(~nameless)


def _describe(cross: Crosstab, log: ReadingLog) -> None:
    source = cross.source
    unused = [axis for axis in cross.rows.having("", IGNORED) if axis.title]
    log.set_aside(source, "column", quoted(axis.title for axis in unused))
    for axis in cross.columns.free if cross.columns.having(*KEYS) else ():
        log.set_aside(source, "the title", quoted(axis.distinct), ", above or below the names of the columns")
    if sizes := [] if cross.from_run else [axis.title for axis in cross.having("n_train", "n_test")]:
        log.notes.append(
            f"{source}: read {some(quoted(sizes))} as the sizes of the splits, and not as scores."
        )
    if cross.own_name.role == "dataset" and not log.several_tables:
        log.notes.append(
            f"{source} names no data sets, so it is read as one. If a column does, pass --dataset-column."
        )
    for axis in cross.having("part"):
        log.assumptions.append(
            f"{source}: {some(quoted(axis.distinct), 4)} are read as parts of each "
            "data set. They are averaged within it, so that it counts once."
        )


def _records(cross: Crosstab, log: ReadingLog) -> pd.DataFrame:
    column_names = _side_names(cross.columns, cross.columns.having(*KEYS))

    def place(row: int, column: int) -> cells.Place:
        title = column_names[column] or cross.columns.axes[-1].labels[column]
        own = [next((a.labels[i] for a in side.having(*KEYS) if a.kind != "table"), "")
               for side, i in ((cross.rows, row), (cross.columns, column))]  # fmt: skip
        return cells.Place(cross.table.grid.place(cross.line_number(row), title), *own)

    values = cells.read_values(cross.scores, place, cross.table.grid, log)
    if np.isfinite(values.spread).any():
        _note_spreads(log)
    splits = cross.having("split")
    names = {role: _names(cross.having(role), cross) for role in KEYS}
    names["dataset"][names["dataset"] == ""] = "data"
    names["protocol"][names["protocol"] == ""] = cross.protocol
    return pd.DataFrame(names, dtype=object).assign(
        metric=_metric_names(cross),
        score=values.score.ravel(),
        se=values.spread.ravel() / np.sqrt(log.options.sd_of or 1),
        resolution=np.nan if cross.from_run else values.resolution.ravel(),
        percent=values.percent.ravel(),
        split_title=" ".join(axis.title for axis in splits),
        fold=_names([axis for axis in splits if "fold" in axis.title.lower()][:1], cross),
        declared=bool(cross.rows.having("protocol")),
        assumed_wide=cross.assumed_wide,
        from_run=cross.from_run,
        source=cross.source,
        file=cross.table.grid.file,
        **{axis.role: np.repeat(axis.labels, len(cross.columns)) for axis in cross.having(*CARRIED)},
    )


def _side_names(side: Side, axes: list[Axis]) -> Texts:
    """Each line's labels as one name, without the apostrophe that keeps a spreadsheet from running it."""
    own = sorted((axis for axis in axes if axis in side.axes), key=lambda axis: axis.kind == "numbers")
    keys = [*zip(*(axis.labels for axis in own), strict=True)] or [()] * len(side)
    names = {key: _FORMULA_GUARD.sub("", tidied(" ".join(key))) for key in {*keys}}
    return np.array([names[key] for key in keys], dtype=object)


def _names(axes: list[Axis], cross: Crosstab) -> Texts:
    """What these axes call each score, row by row."""
    across, down = _side_names(cross.columns, axes), _side_names(cross.rows, axes)[:, None]
    if any(across) and any(down):
        return np.array([name.strip() for name in (across + " " + down).ravel()], dtype=object)
    return np.asarray(across + down).ravel()


def _metric_names(cross: Crosstab) -> Texts:
    # A lone title that names neither a method nor a data set is the name of the metric.
    lone = [] if cross.columns.having(*KEYS, "metric") else cross.columns.free
    axes = [
        axis for axis in (*cross.having("metric"), *lone) if not all(map(metrics.is_generic, {*axis.labels}))
    ]
    for axis in axes:
        if axis.kind == "headings":
            axis.labels[:] = [metric_in(label) or label for label in axis.labels]
    names = _names(axes[:1] if cross.from_run else axes, cross)
    corner = cross.table.titles[0]
    in_corner = corner if metrics.is_metric(corner) and 0 not in cross.columns.positions else ""
    names[names == ""] = cross.table.grid.metric or in_corner
    return names


def _note_spreads(log: ReadingLog) -> None:
    log.used.add("sd_of")
    if runs := log.options.sd_of:
        log.notes.append(f"The spreads beside the scores are read as standard deviations over {runs} runs.")
    else:
        log.notes.append(
            "The spreads beside the scores are read as standard errors. "
            "If they are standard deviations over N runs, pass --sd-of N."
        )


def _averaged(records: pd.DataFrame, cross: Crosstab, log: ReadingLog) -> pd.DataFrame:
    """One record for each cell: the mean of its repeated runs, and then of its parts."""
    if records.duplicated([*CELL, "part"]).any():
        runs = records.groupby([*CELL, "part"], sort=False, as_index=False)
        records = _means(runs).assign(se=runs["score"].sem()["score"])
    if not cross.having("part"):
        return records
    # A mean over fewer parts is not comparable, so a method that lacks one has no score on that data set.
    scored = records["part"].where(records["score"].notna())
    records = records.assign(
        n_parts=scored.groupby([records["dataset"], records["split"]]).transform("nunique")
    )
    parts = records.groupby(CELL, sort=False, as_index=False)
    means, n_scores = _means(parts), parts["score"].count()["score"]
    if (incomplete := n_scores.between(1, means["n_parts"] - 1)).any():
        first = means[incomplete].iloc[0]
        log.notes.append(
            f"{cross.source}: a method that lacks a part, as {first['method']} does on {first['dataset']}, "
            "has no score on that data set."
        )
    # The parts share their data, so their errors are averaged as if they moved together.
    return means.assign(score=means["score"].mask(incomplete), se=parts["se"].mean()["se"])


def _means(groups: "pd.api.typing.DataFrameGroupBy") -> pd.DataFrame:
    resolution = groups["resolution"].max()["resolution"] / np.sqrt(groups.size()["size"])
    return groups.first().assign(score=groups["score"].mean()["score"], resolution=resolution)
