"""Decides which axis names the methods and which the data sets.

The methods stand in the header (wide), in a column (transposed or long) or in the names of the tables. The
data sets follow from that. If one of these layouts is left, it is used. Otherwise each is offered.
"""

from itertools import permutations

import numpy as np

from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.tables import cells
from protocol_audit.tables.axes import IGNORED, Axis, Crosstab, Side, are_crossed, count
from protocol_audit.tables.exports import is_run_name
from protocol_audit.tables.names import known_protocol
from protocol_audit.tables.options import ReadingLog, quoted, some
from protocol_audit.tables.titles import CENTRE, SPLIT, fold, names_a_split

_MOST_OFFERED = 4
_MOST_MEASURED = 200


def mark_evident_axes(cross: Crosstab, log: ReadingLog) -> None:
    """Give their roles to the axes whose labels are statistics, protocols or splits."""
    for axis in (*cross.rows.free, *cross.columns.free):
        alone = cross.side_of(axis).free == [axis]
        bare = [label.strip("()[] ") for label in axis.distinct]
        if not bare:
            _keep_the_mean(axis, cross, log)
        elif not alone and all(known_protocol(label, log) for label in bare):
            axis.role = "protocol"
            axis.labels[:] = [label.strip("()[] ") for label in axis.labels]
        elif is_stated_as_names(axis, cross, log):
            continue
        elif all(map(names_a_split, bare)) or (alone and _counts_resamples(axis, cross, log)):
            axis.role = "split"
    _drop_index(cross.rows)


def _drop_index(rows: Side) -> None:
    """Untitled numbers beside the folds are an index, for data sets would make a grid with the folds."""
    first, splits = rows.axes[0], rows.having("split")
    if not splits or first.role or first.title:
        return
    if all(map(cells.is_whole, first.labels)) and not are_crossed([first], splits):
        first.role = IGNORED


def is_stated_as_names(axis: Axis, cross: Crosstab, log: ReadingLog) -> bool:
    """Whether a flag says that this axis names methods or data sets, whatever its labels look like."""
    others = [other for other in cross.side_of(axis).having("", "method") if other.kind != "table"]
    wide = log.options.layout == "wide" and axis.kind == "header"
    return others == [axis] and (wide or log.options.rows == "datasets")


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
    first = next(axis for axis in cross.rows.axes if axis.role != IGNORED)
    if first.role != "split" or first.stated or first.is_numeric or any(map(SPLIT.search, first.labels)):
        return False
    first.role = ""
    return True


def choose_layout(cross: Crosstab, log: ReadingLog) -> None:
    """Afterwards some axis has the role of the method, and some that of the data set."""
    # A title as tall as the header names its column in every row of it.
    for axis, other in permutations(cross.columns.free, 2):
        axis.labels[:] = np.where(axis.labels == "", other.labels, axis.labels)
    _apply_layout_flag(cross, log)
    _trust_titles(cross)
    if not cross.having("method"):
        _settled(_method_axes(cross, log), cross, log).role = "method"
    if not cross.having("dataset"):
        _dataset_axis(cross.having("method")[-1], cross, log).role = "dataset"
    if cross.own_name.role == "method" and not any(cross.own_name.labels):
        raise AuditError(
            f"{cross.source} holds the scores of one method, and has no file name to call it by. "
            "Add a column that names the method, or pass --wide if its columns are methods."
        )


def _apply_layout_flag(cross: Crosstab, log: ReadingLog) -> None:
    layout, across = log.options.layout, cross.columns.main_axis()
    if layout == "wide" and across and not cross.columns.having("method"):
        across.role = "method"
    elif layout == "transposed" and not cross.having("method"):
        (cross.rows.main_axis("method") or cross.own_name).role = "method"
    elif layout == "per-method":
        cross.own_name.role = "method"
        _free_the_corner(cross)
        if across and cross.rows.having("", "dataset"):
            across.role = "split" if len(cross.columns) > 1 else "metric"


def _trust_titles(cross: Crosstab) -> None:
    """A title in the corner may speak of the header, but not if two titled columns make a grid."""
    methods, datasets = (cross.titled(role) for role in ("method", "dataset"))
    one_score_a_row = len(cross.columns) == 1 and methods and datasets
    if not cross.columns.free or one_score_a_row or are_crossed(methods, datasets):
        for axis in cross.rows.free:
            axis.role = "" if cross.having(axis.hint) else axis.hint


def _method_axes(cross: Crosstab, log: ReadingLog) -> list[Axis]:
    """The axes that could name the methods and leave a full grid, with the usual one first."""
    across, down = cross.columns.main_axis(), cross.rows.main_axis("method")
    datasets = cross.having("dataset")
    tables = [cross.own_name] if log.several_tables else []
    if across:
        rivals = [down] if down else tables
        return [across] if datasets else [across, *rivals]
    on_rows = _method_columns(cross, log)
    if not (on_rows or tables or datasets):
        raise AuditError(
            f"{cross.source} has a row for each run and a column for each metric, but names no methods. "
            "Add a column that names the method, or point to one with --method-column."
        )
    # A run's own name is mostly generated, so any other column is likelier to name the method.
    return [*tables, *sorted(on_rows, key=lambda axis: is_run_name(axis.title))] or [cross.own_name]


def _method_columns(cross: Crosstab, log: ReadingLog) -> list[Axis]:
    """The columns of names that make a grid with the data sets, or with the column that may name those."""
    named = [axis for axis in cross.rows.free if not axis.is_numeric and count([axis]) > 1]
    datasets, down = cross.having("dataset"), cross.rows.main_axis("method")
    if not datasets or datasets[0].kind == "header":
        return [axis for axis in named if axis is down or (down and are_crossed([axis], [down]))]
    crossed = [axis for axis in named if are_crossed([axis], datasets)]
    return crossed if crossed or log.several_tables else named


def _dataset_axis(method: Axis, cross: Crosstab, log: ReadingLog) -> Axis:
    """The main axis of the other side. If there is none, the table holds one data set or numbered ones."""
    down = cross.rows.main_axis("dataset") if method.kind in ("header", "table") else None
    across = cross.columns.main_axis() if method.kind != "header" else None
    if other := down or across:
        return other
    if method.kind == "table":
        return _added_axis(["data"] * len(cross.rows), cross)
    named = (axis.kind == "names" and axis.role != IGNORED and any(axis.labels) for axis in cross.rows.axes)
    if len(cross.rows) == 1 or any(named):
        return cross.own_name
    if log.several_files:
        raise AuditError(
            f"{cross.source} has no names for its rows, so they cannot be paired with those of another "
            "table. Add a column of names, or pass --dataset-column if one holds numbers that serve as names."
        )
    log.notes.append(f"{cross.source} has no column of names, so its rows go by their numbers.")
    return _added_axis([str(number + 1) for number in range(len(cross.rows))], cross)


def _added_axis(labels: list[str], cross: Crosstab) -> Axis:
    cross.rows.axes.append(Axis("", "", "names", np.array(labels, dtype=object)))
    return cross.rows.axes[-1]


def _settled(candidates: list[Axis], cross: Crosstab, log: ReadingLog) -> Axis:
    """The axis of the methods. Raises with an offer of each candidate if that is in doubt."""
    first, last = candidates[0], candidates[-1]
    if first is last and not _needs_confirming(first, cross):
        return first
    if first.kind == "header" and last.kind == "names":
        corner, measured = _corner_says(cross), _rows_look_like_datasets(cross)
        if _is_wide(corner, measured, last, cross, log):
            cross.assumed_wide = not corner
            return first
        if corner == "method" or not (corner or measured):
            candidates.reverse()
    elif "table" in (first.kind, last.kind) and cross.having("split") and not cross.having("dataset"):
        return first  # A file of resamples for each method, or of folds for each data set.
    fixes = [fix for axis in candidates[:_MOST_OFFERED] for fix in _offers(axis, cross, log)]
    raise NeedsFlags(f"{cross.source} does not say which of its names are the methods.", *fixes)


def _needs_confirming(only: Axis, cross: Crosstab) -> bool:
    """The last column left may be a run's name, or the data sets of one method's resamples."""
    resampled = any(axis.counts_up for axis in cross.columns.having("split"))
    return only.kind == "names" and (cross.from_tracker or resampled)


def _corner_says(cross: Crosstab) -> str:
    """The role that the corner gives to the rows, if any."""
    hints = {axis.hint for axis in cross.rows.free}
    return next((role for role in ("method", "dataset") if role in hints), "")


def _rows_look_like_datasets(cross: Crosstab) -> bool:
    """Data sets mostly differ more than methods do, and are seldom just two."""
    if len(cross.columns) < 3:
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


def _offers(method: Axis, cross: Crosstab, log: ReadingLog) -> list[Fix]:
    """The flags that make this axis name the methods."""
    reading = f"the methods would be {_names(method)}"
    if method.kind in ("header", "table") or cross.columns.free:
        reading += f", and the data sets {_names(_dataset_axis(method, cross, log))}"
    if method.kind == "header":
        return [Fix("each column is a method", ("--wide",), reading=reading)]
    if method.kind == "table":
        return [Fix("each table is a method", ("--per-method",), reading=reading)]
    across = cross.columns.main_axis()
    if across is None:
        return [
            Fix(f"{described(method)} names the methods", ("--method-column", method.name), reading=reading)
        ]
    fixes = [Fix("each row is a method", ("--transpose",), reading=reading)]
    # A title over several columns may group some data sets, or be one and stand over its parts.
    upper = cross.columns.free[0]
    if upper is not across and 1 < count([upper]) < count([across]):
        flags = ("--transpose", "--dataset-column", upper.name, "--split-column", across.name)
        fixes.append(Fix(f"each row is a method, and the data sets are {_names(upper)}", flags))
    return fixes


def described(axis: Axis) -> str:
    """The axis in a sentence."""
    if axis.title:
        return f"column {axis.name!r}"
    noun = {"header": "row", "headings": "series", "table": "series"}.get(axis.kind, "column")
    return f"the {noun} of {some(quoted(axis.distinct), 2)}"


def _names(axis: Axis) -> str:
    return f"named like {axis.labels[0]!r}" if axis.kind == "table" else some(axis.distinct, 4)
