"""Two columns' differences, data set by data set, or split by split where there is one data set."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from protocol_audit.report.figures.sketch import LITERAL, SMALL_SIZE, short_names
from protocol_audit.report.style import BLUE, FAINT, GRID, INK, MUTED, RED
from protocol_audit.report.subject import Subject
from protocol_audit.stats.results import Comparison

MOST_NAMED = 30


def names_its_rows(subject: Subject) -> bool:
    return not subject.by_split and len(subject.analysis.datasets) <= MOST_NAMED


def row_names(subject: Subject) -> dict[str, str]:
    return short_names(subject.analysis.datasets, 24) if names_its_rows(subject) else {}


def draw_paired(ax: Axes, subject: Subject, comparison: Comparison, scale: float = 1) -> None:
    """One row for each pair of scores, sorted by the first-ranked column's advantage."""
    first, second = comparison.ranks
    size = SMALL_SIZE * scale
    gains = _advantage(subject, first, second).sort_values(ascending=False, kind="stable")
    rows = range(len(gains))
    dot = scale * (4 if len(gains) <= MOST_NAMED else 2.5)
    color = RED if comparison.pairs[0].verdict == "spurious" else BLUE
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.hlines(rows, 0, gains, color=FAINT, linewidth=0.8)
    ax.plot(gains, rows, "o", color=color, markersize=dot, label="audited", zorder=3, gid="differences")
    if subject.reference_for(comparison):
        honest = _advantage(subject, comparison.counterparts[first], comparison.counterparts[second])
        hollow = {"markerfacecolor": "none", "markeredgewidth": 0.8, "markersize": 1.4 * dot}
        ax.plot(honest.reindex(gains.index), rows, "s", color=MUTED, label="reference", **hollow)  # type: ignore[arg-type]
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 0.98), ncols=2, fontsize=size, frameon=False)

    ax.set_ylim(len(gains) - 0.4, -0.6)
    if names := row_names(subject):
        ax.set_yticks(rows, [names[name] for name in gains.index], color=INK, **LITERAL)
    else:
        ax.set_yticks([])
        ax.set_ylabel(f"{'splits' if subject.by_split else 'data sets'}, sorted", size=size, color=MUTED)
    unit = " (%)" if _in_percent(subject) else subject.unit_note
    ax.set_xlabel(f"{short_names([first], 26)[first]} better by{unit}", size=size, **LITERAL)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.tick_params(labelsize=size)
    ax.tick_params(axis="y", length=0)
    ax.spines[["left", "top", "right"]].set_visible(False)
    ax.grid(axis="x", color=GRID)


def _advantage(subject: Subject, first: str, second: str) -> pd.Series:
    ahead, behind = (
        subject.by_split[column.label] if subject.by_split else pd.Series(column.means, dtype=float)
        for column in (subject.columns[first], subject.columns[second])
    )
    gains = (ahead - behind) * (1 if subject.analysis.higher_is_better else -1)
    if _in_percent(subject):
        gains = (100 * gains / ((ahead.abs() + behind.abs()) / 2)).mask(gains == 0, 0)
    return gains.dropna()


def _in_percent(subject: Subject) -> bool:
    return not subject.analysis.commensurable and not subject.by_split
