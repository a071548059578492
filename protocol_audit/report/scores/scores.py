"""The table of scores, with as many digits as were printed or as the standard errors support."""

import math
from collections.abc import Iterable
from functools import cached_property
from statistics import fmean, median

from protocol_audit.report import phrases
from protocol_audit.report.document import Block, Details, Section, Table
from protocol_audit.report.scores.report import Report
from protocol_audit.report.wording import count, sentences

# The table is cut here, in LaTeX too, so that the page stays quick to open.
MOST_COLUMNS = 50
MOST_ROWS = 200
# A table larger than a screen is folded behind a ranking of the methods.
WIDEST_OPEN = 12
LONGEST_OPEN = 40


def scores_section(report: Report) -> Section:
    table = scores_table(report)
    blocks: list[Block] = [table]
    if len(table.header) > WIDEST_OPEN + 1 or len(table.rows) > LONGEST_OPEN:
        blocks = [Details("Scores by data set", [table])]
        if report.reference:
            blocks.insert(0, _ranking(report))
    return Section("Scores", blocks)


def scores_table(report: Report, *, two_line_header: bool = False) -> Table:
    """A row for each data set and, if `has_rank_row`, a last one of mean ranks."""
    analysis, cells = report.analysis, ScoreCells(report)
    labels, datasets = _shown_labels(report), analysis.datasets[:MOST_ROWS]
    rows = [[dataset, *(cells.text(label, dataset) for label in labels)] for dataset in datasets]
    strong = {
        (row, column)
        for row, dataset in enumerate(datasets)
        for best in [_best(report, dataset)]
        for column, label in enumerate(labels, start=1)
        if label in best
    }
    if report.reference and has_rank_row(report):
        ranks = report.reference.ranks
        rows.append(["Mean rank", *(phrases.cell(ranks.get(label), phrases.fixed) for label in labels)])
    columns = [report.columns[label] for label in labels]
    header = [
        f"{' '.join(c.method.split())}\n({c.protocol})"
        if two_line_header and c.protocol
        else " ".join(c.label.split())
        for c in columns
    ]
    return Table(["Data set", *header], rows, _caption(report, labels, datasets), strong)


def has_rank_row(report: Report) -> bool:
    return report.reference is not None and len(report.analysis.datasets) > 1


def _shown_labels(report: Report) -> list[str]:
    """In the table's own order with twins side by side or, if there are too many, the best methods first."""
    methods = report.methods
    if len(report.columns) > MOST_COLUMNS and report.reference:
        methods = list(dict.fromkeys(report.columns[label].method for label in report.reference.ranks))
    position = {method: index for index, method in enumerate(methods)}
    ordered = sorted(report.columns.values(), key=lambda c: (position[c.method], c.label in report.audited))
    return [column.label for column in ordered[:MOST_COLUMNS]]


def _best(report: Report, dataset: str) -> set[str]:
    """An audited column never counts, or the table would reward its bias."""
    labels = report.reference.ranks if report.reference else ()
    means = {label: report.columns[label].means.get(dataset) for label in labels}
    known = {label: mean for label, mean in means.items() if mean is not None}
    best = (max if report.analysis.higher_is_better else min)(known.values(), default=0)
    return {label for label, mean in known.items() if math.isclose(mean, best, rel_tol=1e-12)}


def _caption(report: Report, labels: list[str], datasets: tuple[str, ...]) -> str:
    analysis = report.analysis
    among = " among the columns that are not audited" if report.audited else ""
    return sentences(
        f"Scores: {report.measure}.",
        _spreads(report),
        f"The best score of each row{among} is in bold." if report.reference else "",
        phrases.shown_of(len(labels), len(report.columns), "columns, the best first"),
        phrases.shown_of(len(datasets), len(analysis.datasets), "data sets", "the ranks are over all"),
    )


def _spreads(report: Report) -> str:
    """The caption goes into a paper, so it must not call an author's standard deviations standard errors."""
    given = "se" in report.scores and report.scores["se"].notna().any()
    if given and "sd_of" not in report.context.settings:
        return "Each is a mean ± the spread that was given with it."
    if any(column.errors for column in report.analysis.columns):
        return "Each is a mean ± its standard error."
    return ""


def _ranking(report: Report) -> Table:
    assert report.reference is not None
    ranks, analysis = report.reference.ranks, report.analysis
    places = ScoreCells(report).places[analysis.datasets[0]]
    rows = []
    for label, rank in list(ranks.items())[:MOST_COLUMNS]:
        means = report.columns[label].means
        mean = [phrases.fixed(fmean(means.values()), places)] if analysis.commensurable else []
        rows.append([label, phrases.fixed(rank), f"{len(means):,}", *mean])
    header = ["Method", "Mean rank", "Data sets"]
    if analysis.commensurable:
        header.append("Mean score")
    caption = sentences(
        f"{count(len(ranks), 'method')} by mean rank. A mean score is over the data sets that have one.",
        phrases.shown_of(len(rows), len(ranks), "methods"),
    )
    return Table(header, rows, caption)


MOST_DIGITS = 7
"""A table with more significant digits than this was not rounded by its author."""


class ScoreCells:
    def __init__(self, report: Report):
        self.report = report

    def text(self, label: str, dataset: str) -> str:
        column = self.report.columns[label]
        if dataset not in column.means:
            return phrases.ABSENT
        values = [column.means[dataset], *([column.errors[dataset]] if dataset in column.errors else [])]
        return " ± ".join(written(value, self.places[dataset]) for value in values)

    def in_words(self, label: str, dataset: str) -> str:
        """For a sentence: a score that is the same on every split needs no ± and no padding."""
        column = self.report.columns[label]
        if column.errors.get(dataset) != 0:
            return self.text(label, dataset)
        mean = column.means[dataset]
        return phrases.fixed(mean, 0) if mean.is_integer() else written(mean, self.places[dataset])

    @cached_property
    def places(self) -> dict[str, int]:
        """The decimal places of each data set's row. They are alike where the data sets share a scale."""
        analysis = self.report.analysis
        if analysis.commensurable:
            return dict.fromkeys(analysis.datasets, self._places(analysis.datasets))
        return {dataset: self._places([dataset]) for dataset in analysis.datasets}

    def _places(self, datasets: Iterable[str]) -> int:
        names, columns = list(datasets), self.report.analysis.columns
        sizes = [abs(size) for column in columns for name in names if (size := column.means.get(name))]
        errors = [error for column in columns for name in names if (error := column.errors.get(name))]
        magnitude = math.floor(math.log10(median(sizes))) if sizes else 0
        printed = [self._printed[name] for name in names if name in self._printed]
        if printed and max(printed) + magnitude < MOST_DIGITS:
            return max(0, *printed)
        supported = 1 - math.floor(math.log10(median(errors))) if errors else 3 - magnitude
        return max(0, min(max(supported, 2 - magnitude), 5 - magnitude))

    @cached_property
    def _printed(self) -> dict[str, int]:
        """By data set, the decimal places of a table of means."""
        scores = self.report.scores
        if "resolution" not in scores or ("split" in scores and scores["split"].nunique() > 1):
            return {}
        finest = scores[scores["resolution"] > 0].groupby("dataset")["resolution"].min()
        return {str(dataset): round(-math.log10(step)) for dataset, step in finest.items()}


def written(value: float, places: int) -> str:
    if places > 9 or abs(value) >= 1e12:
        return f"{value:.4g}".replace("-", "−")
    return phrases.fixed(value, places)
