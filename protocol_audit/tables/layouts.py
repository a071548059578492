"""Decides what a table's rows and columns stand for."""

import re
from dataclasses import dataclass, replace
from itertools import islice, permutations
from typing import Literal

from protocol_audit import metrics
from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.tables import cells
from protocol_audit.tables.block import Block
from protocol_audit.tables.headings import Heading
from protocol_audit.tables.keys import Keys, count_names
from protocol_audit.tables.options import Session, quoted, some
from protocol_audit.tables.trackers import is_run_name
from protocol_audit.tables.vocabulary import ROLE_NOUNS, is_summary, names_a_setting, names_a_split

Across = Literal["method", "dataset", "split", "metric"]
Roles = dict[str, list[int]]

ORIENTATIONS = (
    Fix("each row is a method and each column a data set", ("--transpose",)),
    Fix("each row is a data set and each column a method", ("--wide",)),
)


@dataclass(frozen=True)
class Plan:
    """`across` is what the titles of the scores name, and `roles` are the columns that name the rest.

    A data set or method that neither of them names takes its name from the file. `spare` columns hold
    names of no known role. `numbered` rows have no names, and `guessed` means that no title or flag told
    the methods from the data sets.
    """

    across: Across
    roles: Roles
    spare: list[int]
    numbered: bool = False
    guessed: bool = False

    @property
    def is_long(self) -> bool:
        return self.across in ("split", "metric") and "method" in self.roles

    @property
    def naming(self) -> list[int]:
        """Every column that has a role, from the left."""
        return sorted(column for columns in self.roles.values() for column in columns)


def plan_layout(block: Block, keys: Keys, headings: list[Heading], session: Session) -> Plan:
    layout = session.options.layout
    roles, spare = dict(keys.roles), list(keys.unnamed)
    # "Resamples:" in the corner titles the row of numbers beside it, and not the names below it.
    corner_counts = roles.get("split") == [0] and not _repeats(block, 0) and "dataset" not in roles
    measures = _measures(headings, corner_counts, session)
    if corner_counts and (measures == "split" or layout == "per-method"):
        spare += roles.pop("split")
    if len(roles.get("split", [])) > 1 and not session.options.split_column:
        roles["split"] = _needed_splits(block, roles, spare)
    naming = [*_named(roles), *spare]
    looks_long = (
        keys.from_tracker
        or session.options.select_by
        or ("dataset" in roles and "method" in roles)
        or (measures and len(naming) > 1 and _repeats(block, naming[0]))
    )
    if layout == "long" or (layout is None and looks_long):
        plan = _long(block, roles, spare, measures or "metric", keys.from_tracker, session)
    elif layout is None and "method" in roles:
        plan = _rows_are_methods(block, roles, spare, measures, session)
    else:
        plan = _grid(block, roles, spare, keys.numbering, layout == "transposed")
        told = layout is not None or block.of_methods or bool(keys.roles.keys() & {"dataset", "split"})
        plan = replace(plan, guessed=not told)
        if layout == "per-method" or (layout is None and measures):
            across = measures or ("split" if len(headings) > 1 else "metric")
            plan = _one_in_each_table(block, replace(plan, across=across), session)
        elif layout == "transposed" and measures and (measures == "split" or session.several_tables):
            plan = replace(plan, across=measures)
    return replace(plan, spare=sorted(plan.spare + keys.conditions))


def _rows_are_methods(
    block: Block, roles: Roles, spare: list[int], measures: Across | None, session: Session
) -> Plan:
    if measures:
        return Plan(measures, roles, spare)
    if session.options.method_column:
        return Plan("dataset", roles, spare)
    # "Method" in the corner may title the names below it or those beside it.
    title = block.title(roles["method"][0])
    raise NeedsFlags(f"{block.grid.name}: the column of names is titled {title!r}.", *ORIENTATIONS)


def _grid(block: Block, roles: Roles, spare: list[int], numbering: int | None, transposed: bool) -> Plan:
    """Data sets down the side and methods across, or the reverse."""
    across: Across = "dataset" if transposed else "method"
    down = "method" if transposed else "dataset"
    # The corner may title the columns. Beside the methods, a column of data sets groups those in the titles.
    if down not in roles or not transposed:
        spare = sorted(spare + roles.pop(across, []))
    if down not in roles and spare:
        names = _most_telling(block, spare)
        return Plan(across, roles | {down: [names]}, [column for column in spare if column != names])
    if down not in roles and "split" not in roles:
        return Plan(across, roles | {down: [] if numbering is None else [numbering]}, spare, numbered=True)
    return Plan(across, roles, spare)


def _one_in_each_table(block: Block, plan: Plan, session: Session) -> Plan:
    """The columns are splits or metrics, so that the table holds either one method or one data set."""
    if "dataset" not in plan.roles:
        raise AuditError(
            f"{block.grid.name} has no column that names a data set or a method. "
            "Add one, or pass --dataset-column."
        )
    if plan.guessed and plan.roles["dataset"] and not session.several_tables:
        # One method alone could not be compared, so the rows are the methods.
        roles = {"method" if role == "dataset" else role: at for role, at in plan.roles.items()}
        return replace(plan, roles=roles, guessed=False)
    return plan


def _named(roles: Roles) -> list[int]:
    return [roles[role][0] for role in ("dataset", "method") if role in roles]


def _measures(
    headings: list[Heading], corner_counts: bool, session: Session
) -> Literal["split", "metric"] | None:
    """What the titles name, if that is neither methods nor data sets."""
    names = [heading.name for heading in headings]
    scores = [name for name in names if not is_summary(name)]
    if scores and all(map(names_a_split, scores)):
        return "split"
    counting = scores[:2] in (["0", "1"], ["1", "2"]) and all(map(cells.is_whole, scores))
    if counting and (session.several_files or corner_counts):
        return "split"
    known = [metrics.is_metric(name) or metrics.is_generic(name) for name in scores or names]
    return "metric" if session.options.score_column or 2 * sum(known) > len(known) else None


def _repeats(block: Block, column: int) -> bool:
    return len({*block.column(column)}) < len(block.body)


def _needed_splits(block: Block, roles: Roles, spare: list[int]) -> list[int]:
    """A seed that only goes with the fold, and differs by method, must not keep the folds from pairing."""
    names = [column for role, columns in roles.items() if role != "split" for column in columns]
    names += [] if "dataset" in roles and "method" in roles else spare
    for split in roles["split"]:
        if count_names(block, [*names, split]) == len(block.body):
            return [split]
    return roles["split"]


def _most_telling(block: Block, columns: list[int]) -> int:
    """Of a group and a name, the name; of a name and a remark, the first."""

    def merit(column: int) -> tuple[int, bool, int]:
        names = {*block.column(column)} - {""}
        return len(names), not all(map(cells.is_whole, names)), -column

    return max(columns, key=merit)


def _long(
    block: Block, roles: Roles, spare: list[int], across: Across, from_tracker: bool, session: Session
) -> Plan:
    absent = [role for role in ("method", "dataset") if role not in roles]
    # The spare columns of a list of runs are settings, and it is common for all runs to be on one data set.
    of_runs = from_tracker or bool(session.options.select_by)
    names = [column for column in spare if not names_a_setting(block.title(column))]
    if len(absent) == len(names) == 1 and not of_runs:
        return Plan(across, roles | {absent[0]: names}, [column for column in spare if column not in names])
    if "method" not in absent and (of_runs or not absent or not names):
        return Plan(across, roles, spare)
    if not spare:
        raise AuditError(
            f"{block.grid.name} has a row for each run and a column for each metric, but names no methods "
            "or data sets. Add a column that names the method, or point to one with --method-column."
        )
    titles = some(quoted(filter(None, block.titles)), 12)
    flags = " and ".join(f"--{role}-column" for role in absent)
    raise NeedsFlags(
        f"{block.grid.name} is in long form, with columns {titles}. Say which is which: {flags}.",
        *_assignments(block, absent, spare, of_runs),
    )


def _assignments(block: Block, absent: list[str], spare: list[int], of_runs: bool) -> list[Fix]:
    """A few ways to give the absent roles to the spare columns."""
    # A run's own name is mostly generated, so any other column is likelier to name the method.
    ordered = sorted(spare, key=lambda column: is_run_name(block.title(column)))
    roles = absent[:1] if of_runs or len(spare) == 1 else absent
    fixes = []
    for columns in islice(permutations(map(block.flag_name, ordered), len(roles)), 3):
        pairs = list(zip(roles, columns, strict=True))
        when = " and ".join(f"{name!r} names the {ROLE_NOUNS[role]}s" for role, name in pairs)
        fixes.append(Fix(when, tuple(word for role, name in pairs for word in (f"--{role}-column", name))))
    return fixes


def names_from_files(files: list[str]) -> dict[str, str]:
    """A method's or data set's name for each file: its stem, or its folder where the stems are alike."""
    parts = {file: re.split(r"[\\/]", re.sub(r"\.\w+$", "", file)) for file in files}
    for depth in range(1, 4):
        names = {file: path[max(len(path) - depth, 0)] for file, path in parts.items()}
        if len({*names.values()}) == len(names):
            break
    endings = {name.rpartition("_")[2] if "_" in name.strip("_") else "" for name in names.values()}
    if len(names) > 1 and len(endings) == 1 and "" not in endings:  # HC2_accuracy, ROCKET_accuracy
        return {file: name.rpartition("_")[0] for file, name in names.items()}
    return names
