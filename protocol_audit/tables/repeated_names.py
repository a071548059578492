"""Rows of a wide table that share a name, and the column or heading that tells them apart."""

from dataclasses import replace

from protocol_audit import metrics
from protocol_audit.errors import Fix, NeedsFlags
from protocol_audit.io.text import Row
from protocol_audit.tables import cells
from protocol_audit.tables.block import Block
from protocol_audit.tables.keys import count_names
from protocol_audit.tables.layouts import Plan
from protocol_audit.tables.options import Session, each, quoted, some
from protocol_audit.tables.vocabulary import PARTS_OF_THE_DATA, is_summary, names_a_split, role_of, words


def tell_rows_apart(block: Block, plan: Plan, session: Session) -> tuple[Block, Plan]:
    """Where names repeat, add what completes them: a horizon, a model's size, or the heading above."""
    if not plan.naming or plan.numbered or count_names(block, plan.naming) == len(block.body):
        return block, plan
    if plan.across in ("method", "dataset") and (extra := _telling_columns(block, plan)):
        plan = _with_columns(block, plan, extra, session)
    if len({*block.sections.values()}) > 1 and count_names(block, plan.naming) < len(block.body):
        return _with_sections(block, plan, session)
    return block, plan


def _telling_columns(block: Block, plan: Plan) -> list[int]:
    """The spare columns that tell more rows apart. Rows titled Mean and Std are dealt with elsewhere."""
    extra: list[int] = []
    for column in plan.spare:
        so_far = [*plan.naming, *extra]
        adds_names = count_names(block, [*so_far, column]) > count_names(block, so_far)
        if adds_names and not all(map(is_summary, filter(None, block.column(column)))):
            extra.append(column)
    return extra


def _with_role(plan: Plan, role: str, columns: list[int]) -> Plan:
    roles = plan.roles | {role: sorted([*plan.roles.get(role, []), *columns])}
    return replace(plan, roles=roles, spare=[column for column in plan.spare if column not in columns])


def _with_columns(block: Block, plan: Plan, extra: list[int], session: Session) -> Plan:
    down = "method" if plan.across == "dataset" else "dataset"
    own = plan.roles.get(down, [])
    # The last column divides the groups that the others make. Numbers divide names, wherever they stand.
    columns = sorted(
        [*own, *extra], key=lambda column: (cells.looks_numeric(block.column(column)[0]), column)
    )
    *groups, last = columns
    labels = [label for label in dict.fromkeys(block.column(last)) if label and not is_summary(label)]
    joined = _with_role(plan, down, extra)
    joined.roles[down] = columns
    if not groups:
        return joined
    if all(map(names_a_split, labels)):
        return _with_role(replace(joined, roles=joined.roles | {down: groups}), "split", [last])
    first_name, last_name = block.flag_name(groups[0]), block.flag_name(last)
    together = Fix("they name the rows together", each(f"--{down}-column", map(block.flag_name, columns)))
    if down == "method":
        # Every method under each of a few labels: those may be settings of the task, as "5-shot" is.
        full_grid = count_names(block, groups) * count_names(block, [last]) == len(block.body)
        if not (full_grid and own == [last] and role_of(block.title(last))[0] == "method"):
            return joined
        fixes = [Fix(f"column {first_name!r} describes the task", ("--dataset-column", first_name)), together]
    else:
        # Horizons and noise levels are numbers. Words may be metrics, and 1, 2, 3 may count the folds.
        counts = labels[:3] in (["0", "1", "2"][: len(labels)], ["1", "2", "3"][: len(labels)])
        if not counts and all(label[0].isdigit() for label in labels):
            _assume_independent(block, last_name, session)
            return joined
        as_splits = Fix(f"column {last_name!r} counts folds or seeds", ("--split-column", last_name))
        fixes = [as_splits, together] if counts else [together, as_splits]
    raise NeedsFlags(
        f"{block.grid.name} has rows of one name in column {first_name!r} that differ in column "
        f"{last_name!r}, which holds {some(quoted(labels), 4)}.",
        *fixes,
    )


def _assume_independent(block: Block, column: str, session: Session) -> None:
    session.assumptions.append(
        f"{block.grid.name} has several rows for each data set, and each counts as a data set of its own. "
        "The tests take them to be independent, which overstates the evidence if they share their data. "
        f"To average them instead, pass --split-column {column!r}."
    )


def _with_sections(block: Block, plan: Plan, session: Session) -> tuple[Block, Plan]:
    """The headings of the groups of rows as one more column."""
    column = block.width
    headings = [block.sections.get(row.line, "") for row in block.body]
    distinct = list(dict.fromkeys(headings))
    widened = replace(
        block,
        header=[Row(row.line, [*row.cells, ""]) for row in block.header],
        body=[Row(row.line, [*row.cells, text]) for row, text in zip(block.body, headings, strict=True)],
    )
    if count_names(widened, [*plan.naming, column]) < len(block.body):
        return block, plan
    if any(map(_mentions_a_metric, distinct)):
        role = "metric"
    elif all(map(names_a_split, distinct)):
        role = "split"
    elif "method" in plan.roles and 2 * count_names(block, plan.naming) > len(block.body) + len(distinct):
        role = "method"  # Only a few methods recur, as "Ours" does under "Supervised" and "Unsupervised".
    else:
        role = "dataset"
        session.assumptions.append(
            f"{block.grid.name} repeats its rows under the headings {some(quoted(distinct))}. Their scores "
            "count as those of separate data sets, with one metric. To leave a group out, pass --exclude."
        )
    return widened, _with_role(plan, role, [column])


def _mentions_a_metric(heading: str) -> bool:
    found = words(heading)
    return any(metrics.is_metric(word) for word in found) or bool(PARTS_OF_THE_DATA & {*found[:1]})
