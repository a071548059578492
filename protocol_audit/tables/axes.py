"""A table as a block of scores with labels along both of its sides.

Each column of names labels the rows, and each row of the header labels the columns. Either is an axis. So
are the headings of groups of rows, and the table's own name. Reading a table means giving each axis a role.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from protocol_audit.errors import AuditError, Fix, NeedsFlags, suggest
from protocol_audit.metrics import is_generic, is_metric
from protocol_audit.tables import cells, exports, titles
from protocol_audit.tables.cells import Texts
from protocol_audit.tables.options import ReadingLog, quoted, some
from protocol_audit.tables.table import Table
from protocol_audit.tables.titles import fold, is_summary

KEYS = ("dataset", "method", "protocol", "split", "part")
"""The roles that together tell one score from another. Parts are averaged within their data set."""

CARRIED = ("higher_is_better", "n_train", "n_test", "params")
"""The roles of columns that go into the scores table as they are."""

IGNORED = "ignored"

_SAMPLE = 500
_UNIT = re.compile(r"\s*(?:[(\[](?:in )?%[)\]]|(?<![\d.])%)$")
_SPELLED_OUT = re.compile(r"(?i)\b(?:std?\.?|standard)[ _]?(?:(dev)(?:iation)?|err(?:or)?)\b\.?")


@dataclass(eq=False)
class Axis:
    """A label for each row, or for each column of scores.

    `name` is what a flag calls it. `role` is empty until it is settled. `hint` is the role that its title
    suggests, which is not certain: "Method" in the corner may title the names below it or those beside it.
    """

    name: str
    title: str
    kind: Literal["names", "numbers", "headings", "header", "table"]
    labels: Texts
    role: str = ""
    hint: str = ""
    stated: bool = False

    @property
    def distinct(self) -> list[str]:
        """Its labels in their order, without blanks and summaries."""
        return [label for label in dict.fromkeys(self.labels) if label and not is_summary(label)]

    @property
    def is_numeric(self) -> bool:
        """Whether its labels are like ``96``, ``20%`` and ``5-shot``."""
        return all(label.lstrip("(.~")[:1].isdigit() for label in self.distinct)

    @property
    def counts_up(self) -> bool:
        """Whether its labels are 0, 1, 2 and so on, or 1, 2, 3, in any order."""
        labels = {label.removesuffix(".0") for label in self.distinct}
        return any(labels == {str(start + n) for n in range(len(labels))} for start in (0, 1))


def count(axes: Sequence[Axis]) -> int:
    """How many different keys these axes of one side give."""
    return len({*zip(*(axis.labels for axis in axes), strict=True)}) or 1


def are_crossed(first: Sequence[Axis], second: Sequence[Axis]) -> bool:
    """Whether the labels of two sets of axes make a grid, though it may have gaps.

    Methods and data sets do. A family and its members do not, since each member has one family.
    """
    return 2 * count([*first, *second]) >= 3 * max(count(first), count(second))


@dataclass(eq=False)
class Side:
    """The rows or the columns of scores: their positions in the table, and their axes."""

    noun: str
    positions: NDArray[np.intp]
    axes: list[Axis]

    def __len__(self) -> int:
        return len(self.positions)

    def having(self, *roles: str) -> list[Axis]:
        return [axis for axis in self.axes if axis.role in roles]

    @property
    def free(self) -> list[Axis]:
        """The axes without a role."""
        return [axis for axis in self.having("") if axis.kind != "table"]

    def main_axis(self, role: str = "") -> Axis | None:
        """The free axis that is titled for this role, or else the first that names each line by itself."""
        candidates = [axis for axis in self.free if axis.kind in ("names", "header") and any(axis.labels)]
        keyed = self.having(*KEYS, "metric")

        def doubt(axis: Axis) -> tuple[bool, ...]:
            repeats = count([*keyed, axis]) < len(self)
            return not role or axis.hint != role, axis.is_numeric, count([axis]) == 1, repeats, not axis.hint

        return min(candidates, key=doubt, default=None)

    def keep(self, mask: Sequence[bool] | NDArray[np.bool_]) -> None:
        kept = np.asarray(mask, dtype=bool)
        self.positions = self.positions[kept]
        for axis in self.axes:
            axis.labels = axis.labels[kept]


@dataclass(eq=False)
class Crosstab:
    """`cells` holds the whole body of the table, and the two sides say which of them are scores."""

    table: Table
    cells: Texts
    rows: Side
    columns: Side
    from_run: bool
    from_tracker: bool
    assumed_wide: bool = False
    protocol: str = ""

    @property
    def source(self) -> str:
        return self.table.grid.name

    @property
    def scores(self) -> Texts:
        return self.cells[np.ix_(self.rows.positions, self.columns.positions)]

    @property
    def own_name(self) -> Axis:
        """The axis that gives every row the name of the table's file, sheet or heading."""
        return next(axis for axis in self.rows.axes if axis.kind == "table")

    def titled(self, role: str) -> list[Axis]:
        """The columns that have this role, or whose title suggests it."""
        return [axis for axis in self.rows.axes if (axis.role or axis.hint) == role]

    def having(self, *roles: str) -> list[Axis]:
        return [*self.rows.having(*roles), *self.columns.having(*roles)]

    def side_of(self, axis: Axis) -> Side:
        return self.rows if axis in self.rows.axes else self.columns

    def lines(self, side: Side) -> Texts:
        """The scores, with a row for each line of this side."""
        return self.scores if side is self.rows else self.scores.T

    def line_number(self, row: int) -> int:
        return self.table.body[int(self.rows.positions[row])].line

    def column_axis(self, column: int, kind: Literal["names", "numbers"]) -> Axis:
        """A column of the table as an axis of the rows."""
        all_titles = self.table.titles
        title = all_titles[column]
        name = title if title and all_titles.count(title) == 1 else str(column + 1)
        return Axis(name, title, kind, self.cells[self.rows.positions, column])


def cross_tabulate(table: Table, own_name: str, log: ReadingLog) -> Crosstab:
    """Find the axes of a rectangular table, and give them the roles that flags and titles state."""
    all_titles = table.titles
    cross = Crosstab(
        table,
        np.array([row.cells for row in table.body], dtype=object),
        Side("row", np.arange(len(table.body)), []),
        Side("column", np.arange(0), []),
        from_run={"score", "higher_is_better"} <= {*all_titles},
        from_tracker=exports.is_export(all_titles),
    )
    _sort_columns(cross, log)
    _fill_merged_cells(cross.rows.axes)
    _read_titles(cross, log)
    if len({*table.headings.values()}) > 1:
        headings = np.array([table.headings.get(row.line, "") for row in table.body], dtype=object)
        cross.rows.axes.append(Axis("headings", "", "headings", headings))
    cross.rows.axes.append(Axis("table", "", "table", np.full(len(table.body), own_name, dtype=object)))
    _read_header(cross, log)
    _state_other_axes(cross, log)
    return cross


def column_named(name: str, table: Table) -> int | None:
    """By its title, with or without a prefix such as ``params.``, or else by its number from 1."""
    all_titles = table.titles
    for spelling in (str, fold, lambda title: fold(titles.without_prefix(title))):
        for column, title in enumerate(all_titles):
            if spelling(title) in (name, fold(name)):
                return column
    return int(name) - 1 if name.isdecimal() and 0 < int(name) <= len(all_titles) else None


def no_column(name: str, flag: str, table: Table) -> AuditError:
    known = suggest(name, filter(None, table.titles))
    return AuditError(f"{table.grid.name} has no column {name!r} for {flag}. {known}")


def _stated_roles(log: ReadingLog) -> list[tuple[str, str]]:
    options = log.options
    flags = {
        "dataset": options.dataset_column,
        "method": options.method_column,
        "split": options.split_column,
    }
    return [(name, role) for role, names in flags.items() for name in names]


def _sort_columns(cross: Crosstab, log: ReadingLog) -> None:
    """Make each column an axis of the rows or a column of scores."""
    table, all_titles = cross.table, cross.table.titles
    stated = {column_named(name, table): role for name, role in _stated_roles(log)}
    samples = _samples(cross.cells)
    kinds = {}
    for column, title in enumerate(all_titles):
        if column in stated:
            kinds[column] = "names"
        elif not (cross.from_tracker and exports.is_bookkeeping(title)) or _is_wanted(title, log):
            kinds[column] = _kind_of(column, title, samples, cross, log)
    if "scores" not in kinds.values():
        # A table of run times has no other scores.
        kinds |= {column: "scores" for column in kinds if titles.is_cost(all_titles[column])}
    _find_conditions(kinds, samples, cross, log)
    for column, kind in kinds.items():
        if kind != "scores":
            axis = cross.column_axis(column, "names" if kind == "names" else "numbers")
            axis.role = stated.get(column) or (kind if kind in (*CARRIED, IGNORED) else "")
            axis.stated = column in stated
            cross.rows.axes.append(axis)
    cross.columns.positions = np.array([c for c, kind in kinds.items() if kind == "scores"], dtype=np.intp)
    if not len(cross.columns):
        raise AuditError(
            f"{cross.source} has no column of scores: {table.grid.unit} {table.body[0].line} ends in "
            f"{table.body[0].cells[-1][:60]!r}. Check its separator and header, and how the scores are "
            "written."
        )


def _samples(body: Texts) -> list[list[str]]:
    """Some cells of each column, without those that are missing or belong to a summary."""
    rows = [row for row in body[:: len(body) // _SAMPLE + 1] if not any(map(is_summary, row[:2]))]
    columns = zip(*(rows or body[:1]), strict=True)
    return [[cell for cell in column if not cells.is_missing(cell)] for column in columns]


def _is_wanted(title: str, log: ReadingLog) -> bool:
    """Whether a flag says that this column holds scores."""
    names = (log.options.metric, log.options.score_column)
    return fold(title) in {fold(name) for name in names if name} or bool(log.keep.get(title))


def _holds_words(sample: list[str], is_first: bool) -> bool:
    """One score makes a column of scores, so that its other cells are checked and not passed over."""
    if is_first:
        return 2 * sum(map(cells.is_fraction, sample)) < len(sample) and not all(map(cells.is_whole, sample))
    if any(cells.parse(cell) and cells.is_fraction(cell) for cell in sample):
        return False
    return 2 * sum(cells.looks_numeric(cell) and not cells.is_quantity(cell) for cell in sample) < len(sample)


def _kind_of(column: int, title: str, samples: list[list[str]], cross: Crosstab, log: ReadingLog) -> str:
    """One of "scores", "names" and "numbers" (which describe the rows), or else a role."""
    sample = samples[column]
    if cross.from_run:
        return title if title in CARRIED else "scores" if title == "score" else "names"
    if _holds_words(sample, is_first=column == 0):
        return "names"
    if _is_wanted(title, log):
        return "scores"
    if size := titles.names_a_size(title):
        return size
    if all(cells.is_whole(cell.removesuffix(".0")) for cell in sample):
        before_names = any(_holds_words(later, is_first=False) for later in samples[column + 1 : 3])
        if kind := _kind_of_whole_numbers(title, sample, column, before_names):
            return kind
    if column == 0:
        return _kind_of_first(title, sample, cross.source, log)
    return "numbers" if titles.is_cost(title) else "scores"


def _kind_of_whole_numbers(title: str, sample: list[str], column: int, before_names: bool) -> str:
    """Empty where nothing speaks against their being scores."""
    if column and titles.counts_something(title):
        return "numbers"
    if _role_by_title(title) in (("dataset", "split") if sample else titles.ROLES):
        return "names"
    if before_names:
        is_index = len({*sample}) in (1, len(sample)) or is_summary(title)
        return IGNORED if is_index else "numbers"
    return IGNORED if column and title.startswith("Unnamed:") else ""


def _kind_of_first(title: str, sample: list[str], source: str, log: ReadingLog) -> str:
    """A first column of numbers may name the rows, or hold the scores of a table without names."""
    if not title or titles.is_corner(title):
        return "names"
    if not all(map(cells.is_whole, sample)) or len({*sample}) < len(sample):
        return "scores"
    if log.options.rows:
        return "names"
    raise NeedsFlags(
        f"{source}: the first column, {title!r}, holds whole numbers, which may be names or scores.",
        Fix("they name the data sets", ("--dataset-column", title)),
        Fix("they number the folds of one data set", ("--split-column", title)),
        Fix("they are scores", ("--keep", title)),
    )


def _role_by_title(title: str) -> str:
    return titles.role_of(title)[0] or ("split" if {"fold", "seed"} & {*titles.words(title)} else "")


def _find_conditions(
    kinds: dict[int, str], samples: list[list[str]], cross: Crosstab, log: ReadingLog
) -> None:
    """Where names repeat, the numbers beside them may label the rows, as a forecast's horizons do."""
    all_titles = cross.table.titles
    for column in [column for column, kind in kinds.items() if kind == "scores"]:
        if not {kinds.get(column - 1), kinds.get(column + 1)} & {"names", "numbers"}:
            continue
        title, sample = all_titles[column], samples[column]
        others = [samples[other] for other, kind in kinds.items() if kind == "scores" and other != column]
        if not others or is_metric(title) or is_generic(title) or _is_wanted(title, log):
            continue
        among_fractions = any(cells.is_fraction(cell) for other in others for cell in other)
        stands_out = among_fractions and all(map(cells.is_whole, sample))
        may_label = stands_out or not title or 2 * len({*sample}) <= len(sample)
        if may_label and _names_repeat(kinds, cross.cells):
            kinds[column] = "numbers"


def _names_repeat(kinds: dict[int, str], body: Texts) -> bool:
    """A few rows without a name are summaries, and no repeats."""
    naming = [column for column, kind in kinds.items() if kind in ("names", "numbers")]
    distinct = {tuple(row) for row in body[:, naming] if any(row)}
    return 3 * len(distinct) <= 2 * len(body)


def _fill_merged_cells(axes: list[Axis]) -> None:
    """Blanks at the start of a row repeat the names above them, if a name follows further right."""
    naming = [axis.labels for axis in axes if axis.role not in (*CARRIED, IGNORED)]
    if len(naming) < 2:
        return
    for row in np.flatnonzero(naming[0][1:] == "") + 1:
        first_filled = next((depth for depth, labels in enumerate(naming) if labels[row]), 0)
        for labels in naming[:first_filled]:
            labels[row] = labels[row - 1]


def _read_titles(cross: Crosstab, log: ReadingLog) -> None:
    """Where two columns fit one role, names beat numbers, and then the more usual title wins."""
    named = [axis for axis in cross.rows.free if axis.kind == "names"]
    for axis in sorted(named, key=lambda axis: (axis.is_numeric, titles.role_of(axis.title)[1])):
        role = _role_by_title(axis.title)
        if log.exclude.get(axis.title):
            axis.role = IGNORED
        elif role not in ("dataset", "method"):
            axis.role = role
        elif all(other.hint != role for other in named):
            axis.hint = role


def _state_other_axes(cross: Crosstab, log: ReadingLog) -> None:
    """Flags may also name the axes that are no columns: "header", "header 2", "headings" and "table"."""
    others = {
        fold(a.name): a for a in (*cross.rows.axes, *cross.columns.axes) if a.kind not in ("names", "numbers")
    }
    for name, role in _stated_roles(log):
        if column_named(name, cross.table) is None:
            if fold(name) not in others:
                raise no_column(name, f"--{role}-column", cross.table)
            others[fold(name)].role, others[fold(name)].stated = role, True


def _read_header(cross: Crosstab, log: ReadingLog) -> None:
    """Make each row of the header an axis of the columns."""
    levels = _levels(cross)
    for column, labels in zip(cross.columns.positions, zip(*levels, strict=True), strict=True):
        if not any(labels):
            raise AuditError(
                f"{cross.source}: column {column + 1} holds numbers but has no title. "
                "Give it one, or name all columns with --header."
            )
    cross.columns.axes = [Axis("", "", "header", np.array(level, dtype=object)) for level in levels]
    _join_spreads(cross, log)
    axes = cross.columns.axes = [axis for axis in cross.columns.axes if any(axis.labels)]
    for number, axis in enumerate(axes, 1):
        axis.name = f"header {number}" if len(axes) > 1 else "header"
        axis.labels[:] = [label if is_metric(label) else _UNIT.sub("", label) for label in axis.labels]


def _levels(cross: Crosstab) -> list[list[str]]:
    """The header's rows above the scores, from the top. A title over several columns is repeated for each."""
    rows = ([row.cells[column] for column in cross.columns.positions] for row in cross.table.header)
    levels = [[title if title.strip("-–—%()[]") else "" for title in row] for row in rows]
    levels = [level for level in levels if any(level)] or levels[:1]
    for depth in reversed(range(len(levels) - 1)):
        level = levels[depth] = _left_aligned(levels[depth])
        spanning = ""
        for position, title in enumerate(level):
            if any(lower[position] for lower in levels[depth + 1 :]):
                spanning = level[position] = title or spanning
            else:
                spanning = ""  # This title is as tall as the header, and spans nothing.
    return levels


def _left_aligned(level: list[str]) -> list[str]:
    """Markdown cannot merge cells, so a title may stand in the middle of each of some equal groups."""
    filled = [position for position, title in enumerate(level) if title]
    width = len(level) // len(filled)
    if len(filled) < 2 or len(level) % len(filled) or filled != list(range(filled[0], len(level), width)):
        return level
    return level[filled[0] :] + level[: filled[0]]


def _without(label: str, statistics: frozenset[str]) -> str:
    """``SVM`` for ``SVM_std``, ``std SVM`` and ``SVM (std)``."""
    short = _SPELLED_OUT.sub(lambda found: "sd" if found[1] else "stderr", label)
    word = "|".join(statistics)
    found = re.fullmatch(rf"(?i)(?:(.*?)[\s_.(\[-]+)?(?:{word})[.)\]]*|(?:{word})[\s_.-]+(.+)", short)
    return (found[1] or found[2] or "") if found else label


def _join_spreads(cross: Crosstab, log: ReadingLog) -> None:
    """Write each column of spreads into the cells of its scores, as ``93.1 ± 0.2``."""
    side = cross.columns
    labels = list(zip(*(axis.labels for axis in side.axes), strict=True))
    joined = []
    for position, owner in _spreads_and_owners(labels):
        scores, spreads = cross.cells[:, side.positions[owner]], cross.cells[:, side.positions[position]]
        title = labels[position][-1]
        if log.keep.get(title) or ("se" in titles.words(title) and not _is_smaller(spreads, scores)):
            continue  # SE-ResNet is a method.
        scores[:] = list(map(_with_spread, scores, spreads))
        if any(names := _stem(labels[owner], titles.CENTRE)) and not _is_wanted(labels[owner][-1], log):
            for axis, name in zip(side.axes, names, strict=True):
                axis.labels[owner] = name
        joined.append(position)
    if joined:
        shown = some(quoted(dict.fromkeys(labels[position][-1] for position in joined)))
        log.notes.append(f"{cross.source}: read {shown} as the ± of the scores.")
        side.keep(~np.isin(range(len(side)), joined))


def _spreads_and_owners(labels: list[tuple[str, ...]]) -> Iterator[tuple[int, int]]:
    """``SVM std`` belongs to ``SVM`` or ``SVM mean``, and one of several bare ``±`` to its neighbour."""
    stems = [_stem(own, titles.SPREAD) for own in labels]
    spreads = [position for position, own in enumerate(labels) if stems[position] != own]
    owners = {
        fold(" ".join(_stem(own, titles.CENTRE))): p for p, own in enumerate(labels) if p not in spreads
    }
    bare = [position for position in spreads if position and not stems[position][-1]]
    for position in spreads:
        if (owner := owners.pop(fold(" ".join(stems[position])), None)) is not None:
            yield position, owner
        elif position in bare and (len(bare) > 1 or is_metric(labels[position - 1][-1])):
            yield position, position - 1


def _stem(labels: tuple[str, ...], statistics: frozenset[str]) -> tuple[str, ...]:
    return tuple(_without(label, statistics) for label in labels)


def _is_smaller(spread: Texts, scores: Texts) -> bool:
    sizes = [np.nansum(np.abs(cells.rough_numbers(texts[:_SAMPLE]))) for texts in (spread, scores)]
    return bool(2 * sizes[0] < sizes[1])


def _with_spread(score: str, spread: str) -> str:
    if cells.is_missing(score) or cells.is_missing(spread):
        return score
    return f"{score} ± {cells.spread_alone(spread) or spread}"
