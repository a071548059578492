"""One table as records: a row for each cell, with every name that belongs to it."""

import numpy as np
import pandas as pd

from protocol_audit import metrics
from protocol_audit.errors import AuditError
from protocol_audit.tables import cells
from protocol_audit.tables.block import Block
from protocol_audit.tables.headings import Heading, read_headings
from protocol_audit.tables.keys import Keys, find_keys
from protocol_audit.tables.layouts import Plan, plan_layout
from protocol_audit.tables.limits import check_size
from protocol_audit.tables.options import Session, quoted, some
from protocol_audit.tables.repeated_names import tell_rows_apart
from protocol_audit.tables.repeats import settle_repeats
from protocol_audit.tables.rows import names_in, select_rows
from protocol_audit.tables.score_columns import one_metric, score_columns
from protocol_audit.tables.sweeps import pick_runs
from protocol_audit.tables.trackers import finished_runs, holds_dictionaries, is_export, unpack_dictionaries
from protocol_audit.tables.values import Place, Values, read_values
from protocol_audit.tables.vocabulary import ROLE_NOUNS

_ROLES = ("dataset", "method", "protocol", "split", "metric")


def read_records(block: Block, file_name: str, session: Session) -> pd.DataFrame:
    """Columns: the five roles, `score` (NaN if missing), `se`, `resolution`, and where each is from.

    `file_name` names the method or data set of a table that holds only one.
    """
    source = block.grid.name
    if holds_dictionaries(block.titles):
        block = unpack_dictionaries(block)
    if is_export(block.titles):
        block = finished_runs(block, session)
    keys = find_keys(block, session)
    if not keys.values:
        first = block.body[0]
        raise AuditError(
            f"{source} has no column of scores: {block.grid.unit} {first.line} ends in "
            f"{first.cells[-1][:60]!r}. Check its separator and header, and how the scores are written."
        )
    headings = read_headings(block, keys.values, session)
    block, plan = tell_rows_apart(block, plan_layout(block, keys, headings, session), session)
    block = select_rows(block, plan, [heading.column for heading in headings], keys.from_run, session)
    block, headings = one_metric(block, plan, score_columns(block, plan, headings, session), session)
    if plan.across in ("method", "dataset"):
        check_size(source, len(headings), "methods" if plan.across == "method" else "data sets")
    if plan.across == "metric" and not keys.from_run:
        block, plan = pick_runs(block, plan, headings[0], session)
    values = _values(block, plan, headings, session)
    if np.isfinite(values.spread).any():
        _note_spreads(session)

    def repeated(column: int) -> np.typing.NDArray[np.str_]:
        return np.repeat(block.column(column), len(headings))

    splits = plan.roles.get("split", [])
    folds = [column for column in splits if "fold" in block.title(column).lower()]
    records = pd.DataFrame(
        {role: _names(role, block, plan, headings, file_name) for role in _ROLES}, dtype=object
    ).assign(
        score=values.score.ravel(),
        se=values.spread.ravel() / np.sqrt(session.options.sd_of or 1),
        resolution=np.nan if keys.from_run else values.resolution.ravel(),
        percent=values.percent.ravel(),
        split_title=" ".join(map(block.title, splits)),
        fold=repeated(folds[0]) if folds else "",
        declared="protocol" in plan.roles,
        guessed=plan.guessed,
        numbered=plan.numbered,
        from_run=keys.from_run,
        source=source,
        file=block.grid.file,
        **{title: repeated(column) for title, column in keys.carried.items()},
    )
    _describe(block, plan, keys, file_name, session)
    return settle_repeats(records, block, plan, headings, session)


def _values(block: Block, plan: Plan, headings: list[Heading], session: Session) -> Values:
    def text(row: list[str], heading: Heading) -> str:
        score = row[heading.column]
        if heading.spread is None or cells.is_missing(score) or cells.is_missing(row[heading.spread]):
            return score
        return f"{score} ± {cells.spread_alone(row[heading.spread]) or row[heading.spread]}"

    def place(row: int, column: int) -> Place:
        name, at = headings[column].name, block.body[row]
        row_name = at.cells[plan.naming[0]] if plan.naming else ""
        return Place(block.grid.place(at.line, name), row_name, name if len(headings) > 1 else "")

    texts = [[text(row.cells, heading) for heading in headings] for row in block.body]
    return read_values(texts, place, block.grid, session)


def _note_spreads(session: Session) -> None:
    session.used.add("sd_of")
    if runs := session.options.sd_of:
        session.notes.append(
            f"The spreads beside the scores are read as standard deviations over {runs} runs."
        )
    else:
        session.notes.append(
            "The spreads beside the scores are read as standard errors. "
            "If they are standard deviations over N runs, pass --sd-of N."
        )


def _names(
    role: str, block: Block, plan: Plan, headings: list[Heading], file_name: str
) -> np.typing.NDArray[np.object_]:
    """The name in this role of every cell, row by row."""
    names = np.full((len(block.body), len(headings)), "", dtype=object)
    if plan.roles.get(role):
        names[:] = np.array(names_in(block, plan.roles[role]), dtype=object)[:, None]
    elif role in plan.roles:
        names[:] = np.array([str(number + 1) for number in range(len(names))], dtype=object)[:, None]
    elif role == "metric":
        corner = block.title(0) if metrics.is_metric(block.title(0)) and plan.across != "metric" else ""
        names[:] = [heading.metric or block.grid.metric or corner for heading in headings]
    elif role == "protocol":
        names[:] = [heading.protocol for heading in headings]
    elif role in ("dataset", "method") and role != plan.across:
        if not file_name and role == "method":
            raise AuditError(
                f"{block.grid.name} holds the scores of one method, and has no file name to call it by. "
                "Add a column that names the method, or pass --wide if its columns are methods."
            )
        names[:] = file_name or "data"
    if role == plan.across != "metric":
        names[:] = [[f"{name} {heading.name}".strip() for heading in headings] for name in names[:, 0]]
    return names.ravel()


def _describe(block: Block, plan: Plan, keys: Keys, file_name: str, session: Session) -> None:
    source = block.grid.name
    unused = [*plan.spare, *([0] if keys.numbering == 0 and block.title(0) and not plan.numbered else [])]
    titles = [
        repr(block.title(column)) if block.title(column) else str(column + 1) for column in sorted(unused)
    ]
    session.set_aside(source, "column", titles, ", as holding no scores")
    if plan.numbered and session.several_files:
        raise AuditError(
            f"{source} has no names for its rows, so they cannot be paired with those of another table. "
            "Add a column of names, or pass --dataset-column if one holds numbers that serve as names."
        )
    if plan.numbered:
        session.notes.append(f"{source} has no column of names, so its rows go by their numbers.")
    if "dataset" not in plan.roles and plan.across != "dataset" and not session.several_tables:
        session.notes.append(
            f"{source} names no data sets, so it is read as one, {file_name or 'data'!r}. "
            "If a column does name them, pass --dataset-column."
        )
    if sizes := [] if keys.from_run else quoted(map(block.title, keys.carried.values())):
        session.notes.append(f"{source}: read {some(sizes)} as the sizes of the splits, and not as scores.")
    if plan.is_long and not keys.from_run:
        roles = some(
            f"{some(quoted(map(block.flag_name, columns)))} as the {ROLE_NOUNS[role]}"
            for role, columns in plan.roles.items()
        )
        session.notes.append(f"{source} is read in long form, with {roles}.")
