"""The scores of one data set, split by split."""

import numpy as np
from matplotlib.figure import Figure

from protocol_audit.report.figures.rows import finish, row_panels
from protocol_audit.report.scores.report import Report
from protocol_audit.report.style import BLUE, FAINT, INK

MOST_COLUMNS = 50


def split_scores(report: Report) -> Figure:
    """A row for each column, the best method first and each audited column under its honest twin."""
    (dataset,) = report.analysis.datasets
    ranked = [report.columns[label].method for label in report.reference.ranks] if report.reference else []
    order = [*ranked, *report.methods]
    columns = sorted(
        report.analysis.columns, key=lambda c: (order.index(c.method), c.label in report.audited)
    )
    columns = columns[:MOST_COLUMNS]
    figure, (ax,) = row_panels([column.label for column in columns], [""], legend=True, row_height=22)
    for row, column in enumerate(columns):
        scores = report.by_split[column.label]
        # A split lies at the same height in every row, and equal scores do not hide each other.
        levels = row + np.linspace(-0.28, 0.28, len(scores))
        ax.plot(scores, levels, "o", color=FAINT, markersize=2.8, markeredgewidth=0, label="one split")
        mean, error = column.means[dataset], column.errors.get(dataset, 0)
        audited = column.label in report.audited
        color, name = (BLUE, "under an audited protocol") if audited else (INK, "mean ± standard error")
        ax.plot([mean - error, mean + error], [row, row], color=color, solid_capstyle="butt")
        ax.plot([mean], [row], "D" if audited else "o", color=color, markersize=5.5, label=name)
    return finish(figure, report.measure)
