"""Decides which axis names the methods and which the data sets.

The possible layouts are few. If one is left, it is used. Otherwise each is offered, with its names.
"""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.tables import cells
from protocol_audit.tables.axes import IGNORED, Axis, Crosstab, are_crossed, count
from protocol_audit.tables.exports import is_run_name
from protocol_audit.tables.names import known_protocol
from protocol_audit.tables.options import ReadingLog, quoted, some
from protocol_audit.tables.titles import (
    CENTRE,
    SPLIT,
    fold,
    is_summary,
    names_a_setting,
    names_a_split,
    role_of,
)

_MOST_OFFERED = 4
_MOST_MEASURED = 200


class Candidate(NamedTuple):
    """A possible layout: the axes that would name the methods and the data sets."""

    method: Axis
    dataset: Axis


def mark_evident_axes(cross: Crosstab, log: ReadingLog) -> None:
    """Give their roles to the axes whose labels are protocols, splits or statistics."""
    for side in (cross.rows, cross.columns):
        for axis in side.free:
            labels = axis.distinct
            alone = side.free == [axis]
            if not labels:
                _keep_the_mean(axis, cross, log)
            elif not alone and all(known_protocol(label.strip("()[] "), log) for label in labels):
                axis.role = "protocol"
                axis.labels[:] = [label.strip("()[] ") for label in axis.labels]
            elif alone and (
                log.options.rows == "datasets" or (log.options.layout == "wide" and side is cross.columns)
            ):
                continue
            elif all(map(names_a_split, labels)) or (alone and _counts_resamples(axis, cross, log)):
                axis.role = "split"


def _keep_the_mean(axis: Axis, cross: Crosstab, log: ReadingLog) -> None:
    """Where each score comes as Best, Mean and Std, the mean is the score."""
    labels = [label for label in dict.fromkeys(axis.labels) if label]
    means = [label for label in labels if fold(label).rstrip(".") in CENTRE]
    if len(means) == 1 < len(labels) and not (log.options.metric in labels or log.options.score_column):
        side, others = cross.side_of(axis), [label for label in labels if label not in means]
        log.set_aside(cross.source, side.noun, quoted(others), f", in favour of {means[0]!r}")
        side.keep(~np.isin(axis.labels, others))
        axis.role = IGNORED


def _counts_resamples(axis: Axis, cross: Crosstab, log: ReadingLog) -> bool:
    """Whether these are columns titled 0, 1, 2, beside rows that have names."""
    if axis.kind != "header" or not axis.counts_up or count([axis]) < 2:
        return False
    if _free_the_corner(cross):
        return True
    stated_as_datasets = log.options.layout == "transposed" and not log.several_tables
    return not stated_as_datasets and not all(
        other.is_numeric for other in cross.rows.having("", "dataset") if other.kind == "names"
    )


def _free_the_corner(cross: Crosstab) -> bool:
    """ "Resamples:" in the corner titles the columns beside it, and not the names below it."""
    first = cross.rows.axes[0]
    if first.role != "split" or first.stated or first.is_numeric or any(map(SPLIT.search, first.labels)):
        return False
    first.role = ""
    return True


def choose_layout(cross: Crosstab, log: ReadingLog) -> None:
    """Afterwards some axis has the role of the method, and some that of the data set."""
    _name_tall_columns(cross)
    _apply_layout_flag(cross, log)
    _trust_titles(cross)
    candidates = _candidates(cross, log)
    if not candidates:
        raise AuditError(
            f"{cross.source} has a row for each run and a column for each metric, but names no methods. "
            "Add a column that names the method, or point to one with --method-column."
        )
    method, dataset = _settled(candidates, cross, log)
    method.role, dataset.role = "method", "dataset"
    if method.kind == "table" and not any(method.labels):
        raise AuditError(
            f"{cross.source} holds the scores of one method, and has no file name to call it by. "
            "Add a column that names the method, or pass --wide if its columns are methods."
        )


def _name_tall_columns(cross: Crosstab) -> None:
    """A title as tall as the header names its column in every row of it."""
    free = cross.columns.free
    for axis, other in permutations(free, 2):
        axis.labels[:] = np.where(axis.labels == "", other.labels, axis.labels)


def _apply_layout_flag(cross: Crosstab, log: ReadingLog) -> None:
    layout, across = log.options.layout, cross.columns.main_axis()
    if layout == "wide" and across and not cross.columns.having("method"):
        across.role = "method"
    elif layout == "per-method":
        cross.own_name.role = "method"
        _free_the_corner(cross)
        if across:
            across.role = "split" if len(cross.columns) > 1 else "metric"
    elif layout == "transposed" and not cross.having("method"):
        (cross.rows.main_axis("method") or cross.own_name).role = "method"


def _trust_titles(cross: Crosstab) -> None:
    """A title in the corner may speak of the header, but not if both roles have a column or a flag."""
    hinted = [axis for axis in cross.rows.free if axis.hint and not cross.having(axis.hint)]
    methods, datasets = (
        [a for a in cross.rows.axes if (a.role or a.hint) == role] for role in ("method", "dataset")
    )
    header_names_nothing = len(cross.columns) == 1 and cross.titles_both
    if not cross.columns.free or header_names_nothing or are_crossed(methods, datasets):
        for axis in hinted:
            axis.role = axis.hint


def _candidates(cross: Crosstab, log: ReadingLog) -> list[Candidate]:
    """The layouts that the settled roles leave open, with the usual one first."""
    methods, datasets = cross.having("method"), cross.having("dataset")
    across, table = cross.columns.main_axis(), cross.own_name
    if methods and datasets:
        return [Candidate(methods[0], datasets[0])]
    if methods:
        on_rows_alone = all(axis.kind not in ("header", "table") for axis in methods)
        down = None if on_rows_alone else cross.rows.main_axis("dataset")
        return [Candidate(methods[0], down or across or _numbered_rows(cross, log) or table)]
    if datasets:
        return [Candidate(axis, datasets[0]) for axis in _method_axes(datasets, cross, log)]
    down = cross.rows.main_axis("dataset")
    if across and down:
        return [Candidate(across, down), Candidate(cross.rows.main_axis("method") or down, across)]
    named = [axis for axis in cross.rows.free if not axis.is_numeric]
    if grids := [Candidate(*pair) for pair in permutations(named, 2) if are_crossed(pair[:1], pair[1:])]:
        return grids
    if across:
        wide = Candidate(across, _numbered_rows(cross, log) or table)
        return [wide, Candidate(table, across)] if log.several_tables else [wide]
    if down in named and down:
        return (
            [Candidate(table, down), Candidate(down, table)]
            if log.several_tables
            else [Candidate(down, table)]
        )
    if log.several_tables:
        return [Candidate(table, _added_axis(cross, ["data"] * len(cross.rows)))]
    return []


def _method_axes(datasets: list[Axis], cross: Crosstab, log: ReadingLog) -> list[Axis]:
    """The axes that could name the methods, once those of the data sets are known."""
    if datasets[0].kind == "header":
        return [cross.rows.main_axis("method") or cross.own_name]
    if across := cross.columns.main_axis():
        return [across]
    named = [axis for axis in cross.rows.free if axis.kind != "numbers" and count([axis]) > 1]
    crossed = [axis for axis in named if are_crossed([axis], datasets)]
    if log.several_tables:
        return [cross.own_name, *crossed]
    # A run's own name is mostly generated, so any other column is likelier to name the method.
    return sorted(crossed or named, key=lambda axis: is_run_name(axis.title)) or [cross.own_name]


def _numbered_rows(cross: Crosstab, log: ReadingLog) -> Axis | None:
    """Rows that have no labels at all go by their numbers."""
    if len(cross.rows) == 1 or any(axis.kind == "names" and axis.role != IGNORED for axis in cross.rows.axes):
        return None
    if log.several_files:
        raise AuditError(
            f"{cross.source} has no names for its rows, so they cannot be paired with those of another "
            "table. Add a column of names, or pass --dataset-column if one holds numbers that serve as names."
        )
    log.notes.append(f"{cross.source} has no column of names, so its rows go by their numbers.")
    return _added_axis(cross, [str(number + 1) for number in range(len(cross.rows))])


def _added_axis(cross: Crosstab, labels: list[str]) -> Axis:
    cross.rows.axes.append(Axis("", "", "names", np.array(labels, dtype=object)))
    return cross.rows.axes[-1]


def _settled(candidates: list[Candidate], cross: Crosstab, log: ReadingLog) -> Candidate:
    """The one layout that is left. Raises with an offer of each if there are several."""
    first = candidates[0]
    if len(candidates) == 1:
        if not _needs_confirming(first, cross):
            return first
    elif first.method.kind == "header" and first.dataset.kind != "table":
        corner = _corner_says(first.dataset, cross)
        measured = _rows_look_like_datasets(first.dataset, cross)
        if _is_wide(corner, measured, first.dataset, cross, log):
            cross.assumed_wide = not corner
            return first
        if corner == "method" or not (corner or measured):
            candidates.reverse()
    elif (
        "table" in (first.method.kind, first.dataset.kind)
        and cross.having("split")
        and not cross.having("dataset")
    ):
        return first  # A file of resamples for each method, or of folds for each data set.
    fixes = [_offer(candidate, cross) for candidate in candidates[:_MOST_OFFERED]]
    raise NeedsFlags(f"{cross.source} does not say which of its names are the methods.", *fixes)


def _needs_confirming(only: Candidate, cross: Crosstab) -> bool:
    """The last axis left may well be a setting, a run's name, or the data sets of one method's resamples."""
    if only.method.role or only.method.kind in ("header", "table"):
        return False
    resampled = any(axis.counts_up for axis in cross.columns.having("split"))
    return cross.from_tracker or resampled or names_a_setting(only.method.title)


def _corner_says(down: Axis, cross: Crosstab) -> str:
    """The role that the corner gives to the rows, if any. "Models" above "Metric" speaks of the columns."""
    if hints := {axis.hint for axis in cross.rows.free} - {""}:
        return "method" if "method" in hints else "dataset"
    above = {role_of(row.cells[0])[0] for row in cross.table.header}
    if down.title or "metric" not in above:
        return ""
    return "dataset" if "method" in above else "method" if "dataset" in above else ""


def _rows_look_like_datasets(down: Axis, cross: Crosstab) -> bool:
    """Data sets mostly differ more than methods do, and are seldom just two. A row of ranks settles it."""
    if len(cross.columns) < 3 or any(is_summary(label) and "rank" in label.lower() for label in down.labels):
        return True
    numbers = cells.rough_numbers(cross.scores[:_MOST_MEASURED, :_MOST_MEASURED])

    def scatter(lines: cells.Floats) -> float:
        levels = [np.median(line[np.isfinite(line)]) for line in lines if np.isfinite(line).any()]
        return float(np.median(np.abs(levels - np.median(levels)))) if len(levels) > 1 else np.nan

    return not scatter(numbers.T) > scatter(numbers)


def _is_wide(corner: str, measured: bool, down: Axis, cross: Crosstab, log: ReadingLog) -> bool:
    """Whether a row for each data set is beyond doubt. The other way round is never assumed.

    Programs write tables that way, so that either the corner or the numbers suffice. Papers and pages
    have it both ways, and there the two have to agree.
    """
    if down.is_numeric or any(map(SPLIT.search, down.distinct)):
        return corner != "method"
    if corner == "method":
        return False
    if cross.table.origin == "frame":
        return True
    if cross.table.origin == "data file" or log.options.header:
        return bool(corner or measured)
    return bool(corner and measured)


def _offer(candidate: Candidate, cross: Crosstab) -> Fix:
    method, dataset = candidate
    if method.kind == "header":
        when, flags = "each column is a method", ["--wide"]
    elif method.kind == "table":
        when, flags = (
            "each table is a method",
            ["--transpose" if dataset.kind == "header" else "--per-method"],
        )
    elif dataset.kind in ("header", "table") and not any(a.counts_up for a in cross.columns.having("split")):
        when, flags = "each row is a method", ["--transpose"]
    else:
        when, flags = f"{described(method)} names the methods", ["--method-column", method.name]
        if not dataset.role and dataset.kind != "table":
            flags += ["--dataset-column", dataset.name]
    reading = f"the methods would be {_names(method)}, and the data sets {_names(dataset)}"
    return Fix(when, tuple(flags), reading=reading)


def described(axis: Axis) -> str:
    """The axis in a sentence."""
    if axis.kind in ("names", "numbers"):
        return f"column {axis.name!r}" if axis.title else f"column {axis.name}"
    return {"headings": "each heading", "table": "the table's name"}.get(axis.kind, f"the {axis.name}")


def _names(axis: Axis) -> str:
    return f"named like {axis.labels[0]!r}" if axis.kind == "table" else some(axis.distinct, 4)
