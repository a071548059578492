"""The runs of a hyperparameter sweep. They are not folds: one is picked, and none are averaged."""

from dataclasses import replace

import numpy as np
import pandas as pd

from protocol_audit import metrics
from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.tables.block import Block
from protocol_audit.tables.headings import Heading
from protocol_audit.tables.keys import find_column
from protocol_audit.tables.layouts import Plan
from protocol_audit.tables.metric_choice import unknown_direction
from protocol_audit.tables.options import Optimism, Session, each, quoted, some
from protocol_audit.tables.rows import names_in
from protocol_audit.tables.trackers import is_bookkeeping, is_export, is_run_name
from protocol_audit.tables.values import roughly
from protocol_audit.tables.vocabulary import (
    is_cost,
    is_summary,
    names_a_setting,
    names_a_size,
    word_set,
    words,
)

BEST_ON_TEST = "best-on-test"

_VALIDATION = word_set("val valid validation dev cv inner")
_COUNTS_RUNS = word_set("trial run iteration iter")
"""Titles that may number a sweep's runs as well as resamples."""


def is_measurement(title: str) -> bool:
    return metrics.is_metric(title) or metrics.is_generic(title) or is_cost(title)


def pick_runs(block: Block, plan: Plan, score: Heading, session: Session) -> tuple[Block, Plan]:
    """Keep the run that --select-by picks for each method, data set and split. Without it, refuse a sweep."""
    table = pd.DataFrame([row.cells for row in block.body])
    if session.options.select_by is None:
        _refuse_sweep(table, block, plan, score, session)
        return block, plan
    by = find_column(session.options.select_by, block, "--select-by")
    plan = _without_run_numbers(table, block, plan, session)
    cell = table.groupby(plan.naming, sort=False).ngroup()
    if not cell.duplicated().any():
        return block, plan
    session.used.add("select_by")
    chosen = _best_rows(table, cell, by, score, block, session)
    n_runs = cell.value_counts()
    counts = f"{n_runs.min()} to {n_runs.max()}" if n_runs.nunique() > 1 else n_runs.max()
    better = "highest" if _sign(by, score, block, session) > 0 else "lowest"
    session.assumptions.append(
        f"Each score is that of the run with the {better} {block.title(by)!r}, out of {counts}."
    )
    if by == score.column or "test" in words(block.title(by)):
        score.protocol = BEST_ON_TEST
        _report_optimism(table, cell, by, score, block, plan, session)
    return replace(block, body=[block.body[row] for row in sorted(chosen)]), plan


def _without_run_numbers(table: pd.DataFrame, block: Block, plan: Plan, session: Session) -> Plan:
    """A trial's number, or a seed that was drawn anew for each run, is no split within which to choose."""
    splits = plan.roles.get("split", [])
    if session.options.split_column or not splits:
        return plan
    others = {role: columns for role, columns in plan.roles.items() if role != "split"}
    naming = [column for columns in others.values() for column in columns]
    real = [column for column in splits if table.duplicated([*naming, column]).any()]
    if len(real) > 1 and not table.duplicated([*naming, *real]).any():
        real = [column for column in real if not _COUNTS_RUNS & {*words(block.title(column))}]
    return replace(plan, roles=others | ({"split": real} if real else {}))


def _sign(column: int, score: Heading, block: Block, session: Session) -> int:
    """1 where higher is better in this column. A name that does not tell goes the way of the scores."""
    options = session.options
    of_scores = (
        options.higher_is_better,
        metrics.direction_of(score.name),
        metrics.direction_of(options.metric or ""),
    )
    own = () if column == score.column else (metrics.direction_of(block.title(column)),)
    higher = next((higher for higher in (*own, *of_scores) if higher is not None), None)
    if higher is None:
        raise unknown_direction(score.name)
    return 1 if higher else -1


def _best_rows(
    table: pd.DataFrame, cell: pd.Series, by: int, score: Heading, block: Block, session: Session
) -> pd.Series:
    """For each cell, the position of its best run. Of equals, the first."""
    values = table[by].map(roughly) * _sign(by, score, block, session)
    lacking = values.groupby(cell).transform("count") == 0
    if lacking.any():
        raise AuditError(
            f"{block.grid.place(block.body[lacking.idxmax()].line)}: no run of this method has a number in "
            f"{block.title(by)!r}, so none can be picked. Fill it in, or leave the method out with --exclude."
        )
    return values.groupby(cell).idxmax()


def _validation_column(block: Block, score: Heading, besides: int | None = None) -> int | None:
    """A validation score that every run has, in the metric of the test score if there is one."""
    columns = [
        column
        for column, title in enumerate(block.titles)
        if column not in (score.column, besides)
        and _VALIDATION & {*words(title)}
        and not is_cost(title)
        and not names_a_setting(title)
        and all(np.isfinite(roughly(text)) for text in block.column(column))
    ]
    twins = [column for column in columns if metrics.same_formula(block.title(column), score.name)]
    return next(iter(twins or columns), None)


def _report_optimism(
    table: pd.DataFrame, cell: pd.Series, by: int, score: Heading, block: Block, plan: Plan, session: Session
) -> None:
    """What picking by the test score gained over picking by validation or, without that, at random."""
    scores = table[score.column].map(roughly) * _sign(score.column, score, block, session)
    chosen = _best_rows(table, cell, by, score, block, session)
    validation = _validation_column(block, score, besides=by)
    if validation is None:
        honest, fair = "", scores.groupby(cell).mean()
    else:
        honest = block.title(validation)
        fair = _best_rows(table, cell, validation, score, block, session).map(scores)
    names = names_in(block, plan.roles["method"]) if "method" in plan.roles else None
    methods = chosen.map(lambda row: names[row] if names else block.grid.name)
    measured = [
        Optimism(str(method), float(gains.mean()), against=honest or "the mean run")
        for method, gains in (chosen.map(scores) - fair).groupby(methods, sort=False)
    ]
    session.optimism += measured
    sizes = some(f"{one.gain:.3g} for {one.method}" for one in measured)
    if honest:
        size = (
            f"Against the runs that {honest!r} picks, the optimism is {sizes}. Pass --select-by {honest!r}."
        )
    else:
        size = (
            f"The optimism is about {sizes} if the runs differ only by luck (the lead over the mean run), "
            "and less if some settings are truly better. Log a validation score, and select by that."
        )
    session.caveats.append(
        f"Each run was picked by {block.title(by)!r}, on the rows that score it, so the protocol is "
        f"{BEST_ON_TEST} and the scores are too good. {size}"
    )


def _refuse_sweep(table: pd.DataFrame, block: Block, plan: Plan, score: Heading, session: Session) -> None:
    """Settings may differ from fold to fold, as in nested cross-validation, but not within one."""
    splits = plan.roles.get("split", [])
    if not session.options.split_column:
        numbering = _COUNTS_RUNS | ({"seed"} if is_export(block.titles) else set())
        splits = [column for column in splits if not numbering & {*words(block.title(column))}]
    naming = [column for column in plan.naming if column not in plan.roles.get("split", [])] + splits
    if not naming or not table.duplicated(naming).any():
        return
    # Rows that are numbered as runs or seeds are repeats, unless a known setting varies.
    counted_as = {word for column in plan.roles.get("split", []) for word in words(block.title(column))}
    any_unknown = is_export(block.titles) or not counted_as or "trial" in counted_as
    others = [
        column for column in range(block.width) if column not in (*plan.naming, score.column, score.spread)
    ]
    settings = [column for column in others if _may_be_setting(block.title(column), any_unknown, session)]
    varying = [column for column in settings if table.groupby(naming)[column].nunique().max() > 1]
    if not varying:
        return
    titles = [block.flag_name(column) for column in varying]
    honest = _validation_column(block, score)
    fixes = [
        Fix("", ("--select-by", score.name), effect=f"picks by the score itself, which is {BEST_ON_TEST}")
    ]
    if honest is not None:
        fixes.insert(0, Fix("", ("--select-by", block.title(honest)), effect="picks each run by validation"))
    if "method" in plan.roles:
        naming_methods = [*map(block.flag_name, plan.roles["method"]), *titles]
        fixes.append(Fix("each setting is a method of its own", each("--method-column", naming_methods)))
    if "dataset" in plan.roles:
        naming_data = [*map(block.flag_name, plan.roles["dataset"]), *titles]
        fixes.append(Fix("each setting is a task of its own", each("--dataset-column", naming_data)))
    fixes.append(Fix("the runs are repeats all the same", each("--exclude", titles)))
    raise NeedsFlags(
        f"{block.grid.name} holds a sweep: runs of one method differ in {some(quoted(titles))}. They are not "
        "folds, so they are not averaged. Say which column picks among them.",
        *fixes,
    )


def _may_be_setting(title: str, any_unknown: bool, session: Session) -> bool:
    if not title or session.exclude.get(title):
        return False
    logged = title.startswith(("metrics.", "summary.", "tags.")) or {"epoch", "step"} & {*words(title)}
    known = (
        logged or is_measurement(title) or is_summary(title) or is_bookkeeping(title) or is_run_name(title)
    )
    return names_a_setting(title) or (any_unknown and not known and not names_a_size(title))
