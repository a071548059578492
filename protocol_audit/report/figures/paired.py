"""Two columns against each other: their differences one by one, and a scatter plot of their scores."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from protocol_audit.report.figures.rows import fit_ticks
from protocol_audit.report.figures.sketch import (
    LITERAL,
    POINTS_PER_INCH,
    SMALL_SIZE,
    TEXT_SIZE,
    lines_of,
    one_line,
    wrap,
)
from protocol_audit.report.scores.report import Report
from protocol_audit.report.style import AMBER, BLUE, FAINT, GRID, INK, MUTED, RED, plain_log_ticks
from protocol_audit.stats.ranking import Floats, difference
from protocol_audit.stats.results import Comparison

MOST_NAMED = 30


def row_names(report: Report) -> dict[str, str]:
    named = not report.by_split and len(report.analysis.datasets) <= MOST_NAMED
    return {name: one_line(name) for name in report.analysis.datasets} if named else {}


def axis_name(comparison: Comparison) -> list[str]:
    """The lines of the name under the axis."""
    return lines_of(next(iter(comparison.ranks)), 26)


def draw_paired(ax: Axes, report: Report, comparison: Comparison, scale: float = 1) -> None:
    """One row for each pair of scores, sorted by the first-ranked column's advantage."""
    first, second = comparison.ranks
    size = SMALL_SIZE * scale
    averaged = _averaged_bias(report, comparison)
    gains = (
        averaged * (1 if first in report.audited else -1)
        if averaged is not None
        else _advantage(report, first, second)
    )
    gains = gains.sort_values(ascending=False, kind="stable")
    rows = range(len(gains))
    dot = scale * (4 if len(gains) <= MOST_NAMED else 2.5)
    color = RED if comparison.pairs[0].verdict == "spurious" else BLUE
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.hlines(rows, 0, gains, color=FAINT, linewidth=0.8)
    ax.plot(gains, rows, "o", color=color, markersize=dot, label="audited", zorder=3, gid="differences")
    if report.reference_for(comparison):
        honest = _advantage(report, comparison.counterparts[first], comparison.counterparts[second])
        hollow = {"markerfacecolor": "none", "markeredgewidth": 0.8, "markersize": 1.4 * dot}
        ax.plot(honest.reindex(gains.index), rows, "s", color=MUTED, label="reference", **hollow)  # type: ignore[arg-type]
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=2, fontsize=size, frameon=False)

    ax.set_ylim(len(gains) - 0.4, -0.6)
    if names := row_names(report):
        ax.set_yticks(rows, [names[name] for name in gains.index], color=INK, **LITERAL)
    else:
        ax.set_yticks([])
        ax.set_ylabel(f"{'splits' if report.by_split else 'data sets'}, sorted", size=size, color=MUTED)
    unit = " (% of their mean)" if _in_percent(report) and averaged is None else report.unit_note
    lead = f"is better by{unit}" if averaged is None else f"is better on average by{unit}"
    ax.set_xlabel("\n".join([*axis_name(comparison), lead]), size=size, labelpad=2 * scale, **LITERAL)
    ax.tick_params(labelsize=size, length=3 * scale, pad=3 * scale)
    fit_ticks(ax)
    ax.tick_params(axis="y", length=0)
    ax.spines[["left", "top", "right"]].set_visible(False)
    ax.grid(axis="x", color=GRID)


def _averaged_bias(report: Report, comparison: Comparison) -> pd.Series | None:
    """Where a method was tested against itself on its bias averaged over draws, that bias by data set."""
    for bias in report.analysis.bias if comparison.role == "self" and not report.by_split else ():
        if bias.expected and (bias.method, bias.protocol) == (comparison.method, comparison.protocol):
            return pd.Series({name: cell.averaged for name, cell in bias.datasets.items()}, dtype=float)
    return None


def _advantage(report: Report, first: str, second: str) -> pd.Series:
    ahead, behind = (
        report.by_split[column.label] if report.by_split else pd.Series(column.means, dtype=float)
        for column in (report.columns[first], report.columns[second])
    )
    gains = (ahead - behind) * (1 if report.analysis.higher_is_better else -1)
    if _in_percent(report):
        gains = (100 * gains / ((ahead.abs() + behind.abs()) / 2)).mask(gains == 0, 0)
    return gains.dropna()


def _in_percent(report: Report) -> bool:
    return not report.analysis.commensurable and not report.by_split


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
