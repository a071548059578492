"""The section on the spread of the chosen hyperparameters."""

from functools import partial

from protocol_audit.report import phrases
from protocol_audit.report.document import Block, Details, Figure, Paragraph, Section, Table
from protocol_audit.report.figures.rows import MOST_ROWS
from protocol_audit.report.figures.spread import MOST_PROTOCOLS, Spreads, gather, spread_figure
from protocol_audit.report.scores.diagrams import file_names
from protocol_audit.report.scores.report import Report
from protocol_audit.report.wording import listed, sentences
from protocol_audit.scores import REFERENCE

# Panels that fit side by side, and methods that get a figure. The tables have the rest.
MOST_PANELS = 4
MOST_FIGURES = 6


def hyperparameters_section(report: Report) -> Section:
    by_method = _chosen(report)
    stems = file_names("hyperparameters", list(by_method)[:MOST_FIGURES])
    blocks: list[Block] = []
    for method, spreads in by_method.items():
        table = _table(method, spreads)
        numeric = [
            name for name, by_dataset in spreads.items() if any(s.numbers for s in by_dataset.values())
        ]
        if not numeric or method not in stems:
            blocks.append(table)
            continue
        drawn = {name: spreads[name] for name in numeric[:MOST_PANELS]}
        partly = [name for name in drawn if any(spread.words for spread in drawn[name].values())]
        reused = _reused(report, method)
        caption = sentences(
            f"What the search of {method} chose on each training set.",
            f"Choices of {listed(partly)} that are not numbers are only in the table." if partly else "",
            phrases.shown_of(len(drawn), len(spreads), "hyperparameters", "the table has them all"),
            phrases.shown_of(MOST_ROWS, len(report.analysis.datasets), "data sets", "the table has them all"),
            phrases.shown_of(MOST_PROTOCOLS, len(reused), "protocols' settings", "scores.csv has them all"),
        )
        blocks.append(Figure(stems[method], caption, partial(spread_figure, drawn, reused)))
        blocks.append(Details(f"The choices of {method} as a table", [table]))
    lead = (
        "The more a search's choice varies from split to split, the more of its error a protocol can hide by "
        "fixing one setting for all splits."
    )
    return Section("Hyperparameters", [Paragraph(lead), *blocks] if blocks else [])


def _chosen(report: Report) -> dict[str, Spreads]:
    selections, scores = report.context.selections, report.scores
    if selections is None:
        if not {"params", "protocol"} <= {*scores}:
            return {}
        selections = scores[scores["protocol"] == REFERENCE]
    if selections.empty:
        return {}
    spreads = {str(method): gather(rows) for method, rows in selections.groupby("method", sort=False)}
    return {method: spread for method, spread in spreads.items() if spread}


def _reused(report: Report, method: str) -> dict[str, Spreads]:
    """By protocol, the setting of each that uses one on every split."""
    scores = report.scores
    if "params" not in scores:
        return {}
    rows = scores[(scores["method"] == method) & (scores["protocol"] != REFERENCE)]
    return {
        str(protocol): gather(part)
        for protocol, part in rows.groupby("protocol", sort=False)
        if (part.groupby("dataset")["params"].nunique() == 1).all()
    }


def _table(method: str, spreads: Spreads) -> Table:
    datasets = list(next(iter(spreads.values())))
    caption = f"{method}: the median and range of numbers, and how often anything else was chosen."
    if len(datasets) == 1:
        rows = [[name, by_dataset[datasets[0]].describe()] for name, by_dataset in spreads.items()]
        return Table(["Hyperparameter", datasets[0]], rows, caption)
    rows = [[dataset, *(spreads[name][dataset].describe() for name in spreads)] for dataset in datasets]
    return Table(["Data set", *spreads], rows, caption)
