"""Two methods' scores against each other, a point for each data set."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from protocol_audit.report.figures.rows import fit_ticks
from protocol_audit.report.figures.sketch import LITERAL, POINTS_PER_INCH, SMALL_SIZE, TEXT_SIZE, wrap
from protocol_audit.report.scores.report import Report
from protocol_audit.report.style import AMBER, BLUE, GRID, MUTED, plain_log_ticks
from protocol_audit.stats.ranking import Floats, difference

SIDE = 230.0
LINE = 11.0


def scatter_figure(report: Report, vertical: str, horizontal: str) -> Figure:
    """Of the columns with these labels. Wins are those of the `vertical` one. Sizes are in points."""
    analysis = report.analysis
    first, second = (report.columns[label].means for label in (vertical, horizontal))
    shared = [name for name in first if name in second]
    ys, xs = (np.array([means[name] for name in shared]) for means in (first, second))
    leads = difference(ys, xs, 0.0) * (1 if analysis.higher_is_better else -1)

    ax, figure = _square(vertical, horizontal, report.measure)
    diagonal = _set_limits(ax, np.r_[xs, ys], commensurable=analysis.commensurable)
    ax.plot(diagonal, diagonal, color=MUTED, linewidth=0.8)
    dot: dict[str, Any] = {"markersize": 4.5 if len(xs) <= 60 else 3, "markeredgewidth": 0, "alpha": 0.85}
    for chosen, marker, color, word in (
        (leads > 0, "o", BLUE, "wins"),
        (leads == 0, "s", MUTED, "ties"),
        (leads < 0, "^", AMBER, "losses"),
    ):
        ax.plot(xs[chosen], ys[chosen], marker, color=color, label=f"{word}: {chosen.sum():,}", **dot)
    if margin := analysis.margin:
        band = (diagonal, diagonal - margin, diagonal + margin)
        ax.fill_between(*band, color=GRID, linewidth=0, zorder=0, label=f"margin ±{margin:g}")
    ax.legend(loc="best", handletextpad=0.4, handlelength=1.2)
    return figure


def _square(vertical: str, horizontal: str, title: str) -> tuple[Axes, Figure]:
    """Square axes, with room around them for names of any length."""
    beside, below, above = wrap([vertical], SIDE), wrap([horizontal], SIDE), wrap([title], SIDE, SMALL_SIZE)
    left, bottom = 48 + LINE * len(beside), 26 + LINE * len(below)
    width, height = left + SIDE + 16, bottom + SIDE + 10 + LINE * len(above)
    figure = Figure(figsize=(width / POINTS_PER_INCH, height / POINTS_PER_INCH))
    ax = figure.add_axes((left / width, bottom / height, SIDE / width, SIDE / height))
    ax.set_title("\n".join(above), size=SMALL_SIZE, color=MUTED, y=1, **LITERAL)
    ax.set_ylabel("\n".join(beside), size=TEXT_SIZE, **LITERAL)
    ax.set_xlabel("\n".join(below), size=TEXT_SIZE, **LITERAL)
    return ax, figure


def _set_limits(ax: Axes, scores: Floats, *, commensurable: bool) -> Floats:
    """The same on both axes, and logarithmic for scores of very different scales. Returns the diagonal."""
    low, high = scores.min(), scores.max()
    if not commensurable and low > 0 and high > 100 * low:
        diagonal: Floats = np.geomspace(low / 1.5, high * 1.5, 100)
        ax.set(xscale="log", yscale="log", xlim=diagonal[[0, -1]], ylim=diagonal[[0, -1]])
        ax.minorticks_off()
        plain_log_ticks(ax.xaxis)
        plain_log_ticks(ax.yaxis)
        return diagonal
    spare = 0.06 * ((high - low) or abs(high) or 1)
    diagonal = np.array([low - spare, high + spare])
    ax.set(xlim=diagonal, ylim=diagonal)
    fit_ticks(ax)
    ax.set_yticks(ax.get_xticks(), [label.get_text() for label in ax.get_xticklabels()])
    return diagonal
