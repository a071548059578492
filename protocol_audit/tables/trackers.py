"""Exports of MLflow and Weights & Biases: a row for each run, with its settings and metrics."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace

from protocol_audit.errors import AuditError
from protocol_audit.io.text import Row
from protocol_audit.tables.block import Block
from protocol_audit.tables.options import Session, quoted, some
from protocol_audit.tables.vocabulary import fold, word_set

_STATUS = word_set("status state")
_BOOKKEEPING = _STATUS | word_set(
    "runid runuuid id experimentid artifacturi starttime endtime duration created createdat updated runtime "
    "sourcetype sourcename user notes tags sweep hostname commit github lifecyclestage"
)
_RUN_NAMES = word_set("name runname tags.mlflow.runname")
_UNFINISHED = word_set(
    "failed fail crashed killed error running scheduled pending preempted preempting pruned"
)


def is_export(titles: Sequence[str]) -> bool:
    folded = {*map(fold, titles)}
    prefixed = sum(title.startswith(("params.", "metrics.", "config.", "summary.")) for title in folded)
    of_mlflow = "runid" in folded and bool(folded & _STATUS)
    of_wandb = "name" in folded and (len(folded & _BOOKKEEPING) > 2 or {"state", "created"} <= folded)
    return prefixed > 1 or of_mlflow or of_wandb


def is_bookkeeping(title: str) -> bool:
    """A column that the tracker fills in itself. The run's name may be the method's, and is none."""
    if is_run_name(title):
        return False
    return fold(title) in _BOOKKEEPING or title.startswith(("_", "tags.mlflow.", "summary._"))


def is_run_name(title: str) -> bool:
    return fold(title) in _RUN_NAMES


def holds_dictionaries(titles: Sequence[str]) -> bool:
    """Whether this is what the export script in the W&B manual writes: two dictionaries and a name."""
    return {"summary", "config"} <= {*titles}


def unpack_dictionaries(block: Block) -> Block:
    """A column ``config.lr`` for the key ``lr`` in the column ``config``, and so on."""
    titles, runs = block.titles, []
    for row in block.body:
        run = {title: cell for title, cell in zip(titles, row.cells, strict=True) if title}
        for title in ("config", "summary"):
            try:
                # Python prints NaN and infinity in a way that it cannot read back.
                entries = ast.literal_eval(re.sub(r": -?(?:nan|inf)\b", ": None", run.pop(title))).items()
            except (ValueError, SyntaxError, AttributeError):
                place = block.grid.place(row.line, title)
                raise AuditError(f"{place} holds no dictionary. Export each key as a column.") from None
            run |= {f"{title}.{key}": str(value) for key, value in entries if value is not None}
        runs.append(run)
    unpacked = list(dict.fromkeys(title for run in runs for title in run))
    body = [
        Row(row.line, [run.get(t, "") for t in unpacked]) for row, run in zip(block.body, runs, strict=True)
    ]
    return replace(block, header=[Row(block.header[-1].line, unpacked)], body=body)


def finished_runs(block: Block, session: Session) -> Block:
    """A run that crashed or is still running has the score of whichever step it reached."""
    column = next((column for column, title in enumerate(block.titles) if fold(title) in _STATUS), None)
    if column is None:
        return block
    states = dict.fromkeys(block.column(column))
    unfinished = [state for state in states if fold(state) in _UNFINISHED and not session.keep.get(state)]
    body = [row for row in block.body if row.cells[column] not in unfinished]
    if not body:
        raise AuditError(
            f"{block.grid.name} has no finished run. To count the others, pass --keep {unfinished[0]}."
        )
    if unfinished:
        session.caveats.append(
            f"{block.grid.name}: left out {len(block.body) - len(body)} of {len(block.body)} runs, whose "
            f"state is {some(quoted(unfinished))}. To count them, pass --keep {unfinished[0]}."
        )
    return replace(block, body=body)
