"""The rows that hold scores, and what each is called."""

import re
from dataclasses import replace
from itertools import pairwise

from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.io.text import Row, excerpt
from protocol_audit.tables import cells
from protocol_audit.tables.block import Block
from protocol_audit.tables.layouts import Plan
from protocol_audit.tables.options import Session, each, quoted, some
from protocol_audit.tables.summaries import keep_scores
from protocol_audit.tables.vocabulary import CENTRE, PARTS_OF_THE_DATA, fold, is_summary, tidied

_GUARD = re.compile(r"^'(?='*[=+\-@])")


def select_rows(block: Block, plan: Plan, values: list[int], from_run: bool, session: Session) -> Block:
    """Without summaries and excluded rows, and with a name that stands for several rows given to each."""
    named = sorted({*plan.spare, *plan.naming})
    body = _fill_names(_only_means(block, plan, session), plan, values, session)
    if session.exclude:
        names = dict.fromkeys(name for column in named for name in block.column(column))
        excluded = session.exclude.among(names)
        hits = [next((row.cells[c] for c in named if row.cells[c] in excluded), "") for row in body]
        body = [row for row, hit in zip(body, hits, strict=True) if not hit]
        aside = quoted(dict.fromkeys(filter(None, hits)))
        session.set_aside(block.grid.name, "row", aside, ", as --exclude asks")
    if not from_run:
        down = "method" if plan.across == "dataset" else "dataset"
        for role in (down, "split"):
            body = _without_summaries(body, plan.roles.get(role, []), values, role, block, session)
    if not body:
        raise AuditError(
            f"{block.grid.name} has no rows left but summaries and those excluded. Give it scores."
        )
    _refuse_mixed_parts(body, plan, block)
    return replace(block, body=body)


def _only_means(block: Block, plan: Plan, session: Session) -> Block:
    """Where each data set has rows such as Best, Mean and Std, the mean is the score."""
    for column in plan.spare:
        labels = list(dict.fromkeys(filter(None, block.column(column))))
        means = [label for label in labels if fold(label).rstrip(".") in CENTRE]
        excluded = [label for label in labels if session.exclude.get(label)]
        if len(means) == 1 < len(labels) and all(map(is_summary, labels)) and means[0] not in excluded:
            for above, row in pairwise(block.body):
                row.cells[:column] = [
                    own or name for own, name in zip(row.cells[:column], above.cells, strict=False)
                ]
            others = [label for label in labels if label != means[0]]
            session.set_aside(block.grid.name, "row", quoted(others), f", in favour of {means[0]!r}")
            return replace(block, body=[row for row in block.body if row.cells[column] not in others])
    return block


def _without_summaries(
    body: list[Row], columns: list[int], values: list[int], role: str, block: Block, session: Session
) -> list[Row]:
    if not columns:
        return body
    if role != "method" and len(columns) > 1:
        body = _without_group_summaries(body, columns, block, session)
    names = [" ".join(row.cells[column] for column in columns).strip() for row in body]
    first = dict(zip(reversed(names), reversed(body), strict=True))
    distinct = list(dict.fromkeys(names))
    kept = keep_scores(
        distinct,
        lambda position: [first[distinct[position]].cells[column] for column in values],
        what="row",
        are_methods=role == "method",
        source=block.grid.name,
        session=session,
    )
    wanted = {distinct[position] for position in kept}
    return [row for row, name in zip(body, names, strict=True) if name in wanted]


def _without_group_summaries(
    body: list[Row], columns: list[int], block: Block, session: Session
) -> list[Row]:
    """Without the "Avg" under each data set's horizons, or over all data sets for each horizon."""
    labels = dict.fromkeys(row.cells[column] for row in body for column in columns)
    summaries = [label for label in labels if is_summary(label) and not session.keep.get(label)]
    session.set_aside(block.grid.name, "row", quoted(summaries), ", as a summary of the scores")
    return [row for row in body if not any(row.cells[column] in summaries for column in columns)]


def _fill_names(block: Block, plan: Plan, values: list[int], session: Session) -> list[Row]:
    """A blank name repeats the one above, as in a merged cell, if a name to its right tells them apart."""
    naming = sorted(c for role, columns in plan.roles.items() if role != "protocol" for c in columns)
    needed = [column for role in ("dataset", "method") for column in plan.roles.get(role, [])]
    body: list[Row] = []
    nameless: list[Row] = []
    for row in block.body:
        blank = [column for column in naming if not row.cells[column]]
        if blank and (label := next(filter(is_summary, row.cells[: values[0]]), "")):
            session.exclude.get(label)  # so that naming it there is no slip
            session.set_aside(block.grid.name, "row", [repr(label)], ", as a summary of the scores")
            continue
        if nameless and len(blank) < len(naming):
            raise AuditError(_no_name(block, nameless[0]))
        if naming and len(blank) == len(naming):
            nameless.append(row)
            continue
        for column in blank:
            if body and any(row.cells[other] for other in naming if other > column):
                row.cells[column] = body[-1].cells[column]
            elif column in needed and not any(row.cells[other] for other in _siblings(column, plan)):
                raise AuditError(_no_name(block, row))
        body.append(row)
    _set_aside_nameless(nameless, bool(body), values, block, session)
    return body


def _set_aside_nameless(
    nameless: list[Row], follow_others: bool, values: list[int], block: Block, session: Session
) -> None:
    """Up to three rows at the end may go without a name, as a mean and its spread do."""
    if nameless and (len(nameless) > 3 or not follow_others):
        raise AuditError(_no_name(block, nameless[0]))
    scored = [str(row.line) for row in nameless if not all(cells.is_missing(row.cells[c]) for c in values)]
    if scored:
        session.caveats.append(
            f"{block.grid.name} ends in scores without a name, on {block.grid.unit} {some(scored)}. "
            "They were taken for a summary and set aside."
        )


def _siblings(column: int, plan: Plan) -> list[int]:
    """The columns that make up one name together with this one."""
    return next(columns for columns in plan.roles.values() if column in columns)


def _no_name(block: Block, row: Row) -> str:
    return (
        f"{block.grid.place(row.line)}: the row {excerpt(row.cells)} has no name. Give it one or, "
        "if two columns name it together, give both to --dataset-column."
    )


def _refuse_mixed_parts(body: list[Row], plan: Plan, block: Block) -> None:
    """A column called "split" may tell training scores from test scores, which must not be averaged."""
    for column in plan.roles.get("split", []):
        parts = [
            part for part in sorted({row.cells[column] for row in body}) if fold(part) in PARTS_OF_THE_DATA
        ]
        if len(parts) > 1:
            raise NeedsFlags(
                f"{block.grid.name}: column {block.title(column)!r} mixes scores on {some(quoted(parts))}.",
                *(
                    Fix(f"you mean {part!r}", each("--exclude", (other for other in parts if other != part)))
                    for part in parts
                ),
            )


def names_in(block: Block, columns: list[int]) -> list[str]:
    """Each row's name, without the apostrophe that keeps a spreadsheet from running it as a formula."""
    parts = [block.column(column) for column in columns]
    names = parts[0] if len(parts) == 1 else [" ".join(part) for part in zip(*parts, strict=True)]
    tidy = {name: _GUARD.sub("", tidied(name)) for name in {*names}}
    return [tidy[name] for name in names]
