"""Which of a table's columns of numbers hold the scores to compare, in one metric."""

from dataclasses import replace

import numpy as np

from protocol_audit import metrics
from protocol_audit.errors import AuditError, Fix, NeedsFlags
from protocol_audit.tables.block import Block
from protocol_audit.tables.headings import Heading
from protocol_audit.tables.keys import find_column
from protocol_audit.tables.layouts import Plan
from protocol_audit.tables.metric_choice import choose_metric
from protocol_audit.tables.options import Session, quoted
from protocol_audit.tables.rows import names_in
from protocol_audit.tables.summaries import keep_scores
from protocol_audit.tables.values import roughly
from protocol_audit.tables.vocabulary import fold, is_cost, names_a_setting, words


def score_columns(block: Block, plan: Plan, headings: list[Heading], session: Session) -> list[Heading]:
    source = block.grid.name
    if session.options.score_column and plan.across in ("metric", "split"):
        kept = _stated(block, headings, session.options.score_column)
        session.used.add("score_column")
    elif plan.across == "metric":
        kept = _likeliest(block, plan, headings, session)
    else:
        positions = keep_scores(
            [heading.name for heading in headings],
            lambda position: block.column(headings[position].column),
            what="column",
            are_methods=plan.across == "method",
            source=source,
            session=session,
        )
        kept = [headings[position] for position in positions]
    if not kept:
        raise AuditError(
            f"{source} has no column of scores left, only summaries and excluded ones. Use --keep NAME."
        )
    if plan.across == "metric" or session.options.score_column:
        session.set_aside(source, "column", quoted(h.name for h in headings if h not in kept))
    if plan.across == "metric":
        if len(kept) == 1 and "metric" not in plan.roles:
            _refuse_mixed_metrics(block, kept[0], headings)
        for heading in kept:
            heading.metric = "" if len(kept) == 1 and metrics.is_generic(heading.name) else heading.name
    return kept


def _stated(block: Block, headings: list[Heading], name: str) -> list[Heading]:
    if kept := [heading for heading in headings if fold(heading.name) == fold(name)]:
        return kept
    column = find_column(name, block, "--score-column")
    if kept := [heading for heading in headings if heading.column == column]:
        return kept
    raise AuditError(f"{block.grid.name}: column {name!r} holds no scores. Give --score-column another.")


def _likeliest(block: Block, plan: Plan, headings: list[Heading], session: Session) -> list[Heading]:
    """In long form: the one column of scores, or the rival metrics among which --metric must choose."""
    options = session.options
    kept = [heading for heading in headings if not session.exclude.get(heading.name)]
    if any(fold(heading.name) == fold(options.metric or "") for heading in kept):
        return kept
    kept = [heading for heading in kept if not names_a_setting(heading.name)] or kept
    if options.select_by:
        by = find_column(options.select_by, block, "--select-by")
        selecting = [heading for heading in kept if heading.column == by]
        others = [heading for heading in kept if heading.column != by]
        tests = [heading for heading in kept if "test" in words(heading.name) and not is_cost(heading.name)]
        if selecting and selecting[0] in tests and not options.metric:
            return selecting
        twins = [heading for heading in tests if metrics.same_formula(heading.name, block.title(by))]
        kept = others if options.metric and others else twins or tests or others or kept
    generic = [heading for heading in kept if metrics.is_generic(heading.name)]
    rivals = [heading for heading in kept if metrics.is_metric(heading.name) and not is_cost(heading.name)]
    return generic if len(generic) == 1 and ("metric" in plan.roles or not rivals) else kept


def _refuse_mixed_metrics(block: Block, score: Heading, headings: list[Heading]) -> None:
    """A column such as ``result`` may copy the AUC on some rows, and the log loss on others."""
    others = [h for h in headings if h is not score and metrics.direction_of(h.name) is not None]
    if metrics.is_metric(score.name) or len(others) < 2:
        return
    rows = block.body[:: len(block.body) // 2000 + 1]
    own = np.array([roughly(row.cells[score.column]) for row in rows])
    copies = {h.name: own == [roughly(row.cells[h.column]) for row in rows] for h in others}
    by_direction = {
        metrics.direction_of(name): name
        for name, copied in sorted(copies.items(), key=lambda item: item[1].sum())
        if copied.sum() > 1
    }
    if len(by_direction) == 2 and np.any([*copies.values()], axis=0)[np.isfinite(own)].all():
        higher, lower = by_direction[True], by_direction[False]
        replaced = ("--score-column", "--higher-is-better", "--lower-is-better")
        raise NeedsFlags(
            f"{block.grid.name}: {score.name!r} is {higher!r} on some rows, where higher is better, and "
            f"{lower!r} on others, where lower is. Compare them separately.",
            *(Fix(f"you mean {name!r}", ("--score-column", name), replaced) for name in (higher, lower)),
        )


def one_metric(
    block: Block, plan: Plan, headings: list[Heading], session: Session
) -> tuple[Block, list[Heading]]:
    """Choose among several metrics before any cell is read. Data sets may each have their own."""
    source, wanted = block.grid.name, session.options.metric
    if "metric" in plan.roles:
        found = names_in(block, plan.roles["metric"])
        datasets = names_in(block, plan.roles["dataset"]) if plan.roles.get("dataset") else [""] * len(found)
        if _one_each(datasets, found, wanted):
            return block, headings
        chosen = choose_metric(found, wanted, source)
        body = [row for row, metric in zip(block.body, found, strict=True) if metric == chosen]
        block = replace(block, body=body)
    else:
        found = [heading.metric for heading in headings if heading.metric]
        datasets = [h.name if plan.across == "dataset" else "" for h in headings if h.metric]
        if not found or _one_each(datasets, found, wanted):
            return block, headings
        chosen = choose_metric(found, wanted, source)
        headings = [heading for heading in headings if heading.metric in (chosen, "")]
    session.set_aside(source, "metric", quoted(metric for metric in dict.fromkeys(found) if metric != chosen))
    return block, headings


def _one_each(datasets: list[str], found: list[str], wanted: str | None) -> bool:
    return wanted is None and len({*zip(datasets, found, strict=True)}) == len({*datasets})
