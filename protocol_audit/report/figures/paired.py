"""Two columns' differences, data set by data set, or split by split where there is one data set."""

import pandas as pd
from matplotlib.axes import Axes

from protocol_audit.report.figures.rows import fit_ticks
from protocol_audit.report.figures.sketch import LITERAL, SMALL_SIZE, lines_of, one_line
from protocol_audit.report.scores.report import Report
from protocol_audit.report.style import BLUE, FAINT, GRID, INK, MUTED, RED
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
