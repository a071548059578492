"""Which columns hold names, and which hold scores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from protocol_audit import metrics
from protocol_audit.errors import AuditError, Fix, NeedsFlags, suggest
from protocol_audit.tables import cells
from protocol_audit.tables.block import Block
from protocol_audit.tables.options import Session
from protocol_audit.tables.trackers import is_bookkeeping, is_export
from protocol_audit.tables.vocabulary import (
    PARTS_OF_THE_DATA,
    counts_something,
    fold,
    is_corner,
    is_summary,
    names_a_size,
    role_of,
    without_prefix,
    words,
)

OF_A_RUN = ("higher_is_better", "n_train", "n_test", "params")
"""Columns of a run's `scores.csv` that are neither names nor scores."""

_SAMPLE = 500


@dataclass
class Keys:
    """Columns by position. `roles` maps "dataset", "method", "split", "metric" and "protocol" to theirs.

    `unnamed` hold names whose role no title tells. `conditions` hold numbers, such as a horizon, that tell
    rows of one name apart. `numbering` only counts the rows. `carried` go into the scores table as they are.
    """

    roles: dict[str, list[int]] = field(default_factory=dict)
    unnamed: list[int] = field(default_factory=list)
    conditions: list[int] = field(default_factory=list)
    numbering: int | None = None
    values: list[int] = field(default_factory=list)
    carried: dict[str, int] = field(default_factory=dict)
    from_run: bool = False
    from_tracker: bool = False


def find_keys(block: Block, session: Session) -> Keys:
    titles = block.titles
    keys = Keys(roles=_stated_roles(block, session), from_tracker=is_export(titles))
    keys.from_run = {"score", "higher_is_better"} <= {*titles}
    keys.carried = _carried(titles, keys.from_run, session)
    taken = {*keys.carried.values(), *(column for columns in keys.roles.values() for column in columns)}
    if keys.from_tracker:
        taken |= {column for column, title in enumerate(titles) if is_bookkeeping(title)}
    rows = block.body[:: len(block.body) // _SAMPLE + 1]
    samples = [
        [cell for cell in column if not cells.is_missing(cell)]
        for column in zip(*(row.cells for row in rows if not is_summary(row.cells[0])), strict=True)
    ] or [[] for _ in titles]
    titled = []
    for column in (column for column in range(len(titles)) if column not in taken):
        match _kind_of(column, block, samples, bool(keys.values), session):
            case "scores":
                keys.values.append(column)
            case "names":
                keys.unnamed.append(column)
            case "numbering":
                keys.numbering = column
            case "excluded":
                session.set_aside(block.grid.name, "column", [repr(titles[column])], ", as --exclude asks")
            case "old index":
                session.set_aside(
                    block.grid.name, "column", [repr(titles[column])], ", an index that pandas saved"
                )
            case role:
                is_text = _is_text(samples[column], leading=column == 0)
                titled.append((not is_text, role_of(titles[column])[1], column, role))
    _give_roles(titled, keys, session)
    _find_conditions(block, keys, samples, session)
    return keys


def _give_roles(titled: list[tuple[bool, int, int, str]], keys: Keys, session: Session) -> None:
    """Where two columns fit one role, a name beats a number, and then the more usual title wins."""
    for _, _, column, role in sorted(titled):
        if role not in keys.roles or (role == "split" and not session.options.split_column):
            keys.roles.setdefault(role, []).append(column)
        else:
            keys.unnamed.append(column)
    keys.unnamed.sort()


def find_column(name: str, block: Block, flag: str) -> int:
    """By its title, with or without a prefix such as ``params.``, or else by its number from 1."""
    titles = block.titles
    for spellings in (titles, map(without_prefix, titles)):
        folded = [fold(title) for title in spellings]
        if fold(name) in folded:
            return folded.index(fold(name))
    if name.isdecimal() and 0 < int(name) <= len(titles):
        return int(name) - 1
    raise AuditError(
        f"{block.grid.name} has no column {name!r} for {flag}. {suggest(name, filter(None, titles))}"
    )


def count_names(block: Block, columns: Sequence[int]) -> int:
    """How many different names these columns give the rows. A blank stands for a merged cell."""
    parts = [block.column(column) for column in sorted(columns)]
    # The last of several columns may well be blank, as for a model without a variant.
    for position in range(max(len(parts) - 1, 1) if parts else 0):
        if not all(parts[position]):
            parts[position] = list(accumulate(parts[position], _own_or_above))
    return len({*zip(*parts, strict=True)}) or 1


def _own_or_above(above: str, own: str) -> str:
    return own or above


def _stated_roles(block: Block, session: Session) -> dict[str, list[int]]:
    options = session.options
    stated = {
        "dataset": options.dataset_column,
        "method": options.method_column,
        "split": options.split_column,
    }
    return {
        role: list(dict.fromkeys(find_column(name, block, f"--{role}-column") for name in names))
        for role, names in stated.items()
        if names
    }


def _carried(titles: list[str], from_run: bool, session: Session) -> dict[str, int]:
    if from_run:
        return {title: titles.index(title) for title in OF_A_RUN if title in titles}
    sizes = {names_a_size(title): column for column, title in enumerate(titles)}
    return {size: column for size, column in sizes.items() if size and not session.keep.get(titles[column])}


def _kind_of(
    column: int, block: Block, samples: list[list[str]], after_scores: bool, session: Session
) -> str:
    """A role, or else "scores", "names", "numbering", "excluded" or "old index"."""
    title, sample = block.title(column), samples[column]
    text = _is_text(sample, leading=column == 0)
    role = _role_by_title(title, sample, among_numbers=bool(column) and not text, after_scores=after_scores)
    whole = all(cells.is_whole(cell.removesuffix(".0") if role else cell) for cell in sample)
    could_name_rows = text or (whole and (role or not after_scores))
    if could_name_rows and session.exclude.get(title):
        return "excluded"
    if role and (text or not sample or (whole and role in ("dataset", "split"))):
        return role
    if text:
        return "metric" if column and _lists_metrics(sample) else "names"
    if column == 0 and _identifies_rows(block, samples, session):
        return "numbering" if _counts_up(sample) else "names"
    return "old index" if fold(title).startswith("unnamed:") or title == "level_0" else "scores"


def _role_by_title(title: str, sample: list[str], among_numbers: bool, after_scores: bool) -> str:
    if among_numbers and counts_something(title) and title.lower().endswith("s"):
        return ""  # "Instance" names the problems, but "Instances" is their size.
    # As in "CV fold (k=5)".
    numbers_splits = not after_scores and {"fold", "seed"} & {*words(title)} and len({*sample}) > 1
    return role_of(title)[0] or ("split" if numbers_splits else "")


def _is_text(sample: list[str], leading: bool) -> bool:
    """One number makes a column of scores, so that its other cells are checked and not passed over."""
    if leading:
        fractions = sum(cells.looks_numeric(cell) and not cells.is_whole(cell) for cell in sample)
        return 2 * fractions < len(sample) and not all(map(cells.is_whole, sample))
    return bool(sample) and all(cells.is_quantity(cell) or not cells.looks_numeric(cell) for cell in sample)


def _lists_metrics(sample: list[str]) -> bool:
    """As a column does that says ``Acc``, ``F1``, ``Acc``, ``F1``, or ``train`` and ``test`` in turn."""
    names = {*sample}
    known = sum(metrics.is_metric(name) or fold(name) in PARTS_OF_THE_DATA for name in names)
    return 1 < len(names) < len(sample) and 2 * known >= len(names)


def _counts_up(sample: list[str]) -> bool:
    numbers = [int(cell) for cell in sample if cell.isdecimal()]
    steps = {after - before for before, after in pairwise(numbers)}
    return len(numbers) == len(sample) and numbers[:1] in ([0], [1], []) and len(steps) <= 1


def _identifies_rows(block: Block, samples: list[list[str]], session: Session) -> bool:
    """Whether a first column of numbers names the rows, or holds the scores of a table without names."""
    title, sample = block.title(0), samples[0]
    if not title or is_corner(title):
        return True
    if not all(map(cells.is_whole, sample)) or len({*sample}) < len(sample):
        return False
    if session.options.rows or any(_is_text(other, leading=False) for other in samples[1:2]):
        return True
    if session.keep.get(title):
        return False
    raise NeedsFlags(
        f"{block.grid.name}: the first column, {title!r}, holds whole numbers, which may be names or scores.",
        Fix("they name the data sets", ("--dataset-column", title)),
        Fix("they number the folds of one data set", ("--split-column", title)),
        Fix("they are scores", ("--keep", title)),
    )


def _find_conditions(block: Block, keys: Keys, samples: list[list[str]], session: Session) -> None:
    """Where names repeat, the numbers next to them may belong to the name, as a forecast's horizon does."""
    naming = [*keys.unnamed, *(column for columns in keys.roles.values() for column in columns)]
    for column in [*keys.values[:3], *keys.values[3:][-1:]]:
        beside_names = column - 1 in naming or column + 1 in naming
        if (
            len(keys.values) < 2
            or not beside_names
            or not _is_condition(block, column, keys, samples, session)
        ):
            continue
        n_names = count_names(block, naming)
        # A few rows without a name are a summary, and no repeats.
        if 3 * n_names <= 2 * len(block.body) and count_names(block, [*naming, column]) > n_names:
            naming.append(column)
            keys.conditions.append(column)
            keys.values.remove(column)


def _is_condition(block: Block, column: int, keys: Keys, samples: list[list[str]], session: Session) -> bool:
    title = block.title(column)
    if metrics.is_metric(title) or metrics.is_generic(title) or session.keep.get(title):
        return False
    numbers = [cell for cell in samples[column] if cells.parse(cell)]
    among_fractions = not all(cells.is_whole(cell) for other in keys.values for cell in samples[other])
    few_values = 2 * len({*numbers}) <= len(numbers)
    return not title or few_values or (among_fractions and all(map(cells.is_whole, numbers)))
