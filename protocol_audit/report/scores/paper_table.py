"""The one table of a paper: every metric with its interval, and below them the flawed protocols' scores."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from protocol_audit.report import phrases
from protocol_audit.report.document import Table
from protocol_audit.report.scores.report import Report
from protocol_audit.report.wording import listed, sentences
from protocol_audit.stats import OneDataset, Score

MOST_METRICS_ON_A_LINE = 3
"""With more, the intervals get a row of their own, so that the table stays as wide as a page."""

FLATTERS = "*"


class PaperTable(NamedTuple):
    """The last `n_flawed` rows are those of flawed protocols."""

    table: Table
    n_flawed: int


def paper_tables(report: Report) -> list[PaperTable]:
    """One for each data set."""
    by_name: dict[str, list[OneDataset]] = {}
    for one in report.analysis.by_dataset:
        by_name.setdefault(one.dataset, []).append(one)
    return [_table(report, metrics) for metrics in by_name.values()]


def _table(report: Report, metrics: Sequence[OneDataset]) -> PaperTable:
    # A baseline need not have a score in every metric.
    scores = {score.label: score for one in metrics for score in one.reference}.values()
    honest = [row for score in scores for row in _honest_rows(report, metrics, score)]
    audited = {
        (score.method, score.protocol): score for score in metrics[0].audited if _moved(metrics, score)
    }
    in_order = product((score.method for score in scores), report.context.protocols)
    flawed = [_flawed_row(report, metrics, audited[key]) for key in in_order if key in audited]
    header = ["Method", *(report.measure_of(one).title for one in metrics)]
    return PaperTable(Table(header, [*honest, *flawed], _caption(report, metrics, flawed)), len(flawed))


def _honest_rows(report: Report, metrics: Sequence[OneDataset], score: Score) -> list[list[str]]:
    values, intervals = [], []
    for one in metrics:
        measure, own = report.measure_of(one), one.scores.get(score.label)
        values.append(measure.cell(own.score if own else None))
        # A baseline's AUC is 0.5 on any rows, and an interval without width would only be clutter.
        has_width = own and own.interval and own.interval.low < own.interval.high
        intervals.append(measure.limits(own.interval) if own and has_width else "")
    name = score.method
    if len(metrics) > MOST_METRICS_ON_A_LINE and any(intervals):
        # A dash is shorter, but could not be told from a minus.
        return [
            [name, *values],
            ["", *(each if "−" in each else each.replace(" to ", "–") for each in intervals)],
        ]
    return [
        [
            name,
            *(f"{value} ({each})" if each else value for value, each in zip(values, intervals, strict=True)),
        ]
    ]


def _moved(metrics: Sequence[OneDataset], score: Score) -> bool:
    """Whether the protocol changed any of this method's scores."""
    shifts = (one.optimism_of(score.method, score.protocol) for one in metrics)
    return any(shift is not None and shift.outcome != "no change" for shift in shifts)


def _flawed_row(report: Report, metrics: Sequence[OneDataset], score: Score) -> list[str]:
    row = [f"{score.method}, {report.short_name(score.protocol)}"]
    for one in metrics:
        own, shift = one.scores.get(score.label), one.optimism_of(score.method, score.protocol)
        mark = FLATTERS if shift and shift.flatters else ""
        row.append(report.measure_of(one).cell(own.score if own else None) + mark)
    return row


def _caption(report: Report, metrics: Sequence[OneDataset], flawed: Sequence[Sequence[str]]) -> str:
    lead, measures = metrics[0], [report.measure_of(one) for one in metrics]
    losses = [measure.name for measure in measures if measure.direction.startswith("lower")]
    positive = report.positive_class(lead.dataset)
    is_marked = any(cell.endswith(FLATTERS) for row in flawed for cell in row[1:])
    return sentences(
        f"Honest scores{report.on(lead)}, with {phrases.level(report.alpha)} intervals.",
        f"Lower is better for {listed(losses, most=len(losses))}." if losses else "",
        f"The positive class is {positive}." if positive is not None else "",
        f"{report.context.dummy} is the best guess that ignores the features."
        if report.context.dummy
        else "",
        "LAST carries the last known value forward." if "LAST" in lead.baselines else "",
        "The rows that name a protocol show what that flaw would have reported." if flawed else "",
        f"{FLATTERS} marks a score that it is shown to flatter." if is_marked else "",
    )
