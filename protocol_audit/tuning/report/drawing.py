"""Curves against the number of evaluations, on any axes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from protocol_audit.report import style
from protocol_audit.tuning.curve import Band, Curve, Scale
from protocol_audit.tuning.picks import PICKS, Floats, Indices, Pick
from protocol_audit.tuning.profiles import Contest

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Painter = Callable[["Axes"], object]

PICK_STYLES: dict[Pick, dict[str, Any]] = {
    "fittest": {"color": style.RED, "linestyle": "-"},
    "among_all": {"color": style.AMBER, "linestyle": ":"},
    "among_leaders": {"color": style.GREEN, "linestyle": "-."},
}
SELECTION_STYLE: dict[str, Any] = {"color": style.BLUE, "linestyle": "--"}
LONGEST_LINEAR_AXIS = 50


def panels(painters: Sequence[tuple[str, Painter]], columns: int = 3, height: float = 2.0) -> Figure:
    """One titled panel for each painter, with one legend below them all."""
    columns = min(columns, len(painters))
    rows = -(-len(painters) // columns)
    figure = style.new_figure(height=3.4 if len(painters) == 1 else 0.5 + height * rows)
    handles: dict[str, Any] = {}
    for number, (title, paint) in enumerate(painters, start=1):
        ax = figure.add_subplot(rows, columns, number)
        paint(ax)
        ax.set_title(title)
        if number + columns <= len(painters):
            ax.set_xlabel("")
        for axes in figure.axes[figure.axes.index(ax) :]:
            # Small panels share the label on the left of their row and, for second axes, that on its right.
            outermost = (
                (number - 1) % columns == 0
                if axes is ax
                else number % columns == 0 or number == len(painters)
            )
            if columns > 2 and not outermost:
                axes.set_ylabel("")
            shown, labels = axes.get_legend_handles_labels()
            handles |= dict(zip(labels, shown, strict=True))
    if handles:
        across = len(handles) if sum(map(len, handles)) < 90 else 2
        figure.legend(handles.values(), handles, loc="outside lower center", ncols=across)
    return figure


def draw_curve(ax: Axes, curve: Curve, *, test: str = "test score", levelled: bool = False) -> None:
    """The leader's selection and test scores. With `levelled`, bands leave out each run's own level."""
    second = ax if curve.selection_scale == curve.test_scale else ax.twinx()
    marker = "o" if len(curve.budgets) == 1 else None
    ax.plot(curve.budgets, curve.test.mean(axis=0), marker=marker, label=test, color=style.RED)
    second.plot(
        curve.budgets, curve.selection.mean(axis=0), marker=marker, label="selection score", **SELECTION_STYLE
    )
    _band(ax, curve.budgets, curve.test, levelled, style.RED)
    if second is ax:
        _band(ax, curve.budgets, curve.selection, levelled, style.BLUE)
    else:
        second.spines["right"].set_visible(True)
        second.set_ylabel(curve.selection_scale.name, color=style.BLUE)
        second.tick_params(axis="y", labelcolor=style.BLUE)
        ax.tick_params(axis="y", labelcolor=style.RED)
    ax.set_ylabel(curve.test_scale.name, color=style.INK if second is ax else style.RED)
    if len(curve.test) > 1:
        enough = curve.turn().enough
        ax.axvline(enough, color=style.MUTED, linewidth=0.8, linestyle=":", label="search stopped helping")
    budget_axis(ax, curve.budgets)


def draw_picks(ax: Axes, picks: dict[Pick, Floats], usual: float, scale: Scale) -> None:
    """The mean test score of each pick, beside that of the search on all the training rows."""
    for pick, scores in picks.items():
        budgets = np.arange(scores.shape[1]) + 1
        ax.plot(budgets, scores.mean(axis=0), label=PICKS[pick], **PICK_STYLES[pick])
    ax.axhline(usual, color=style.MUTED, linewidth=0.8, label="the whole search, with no rows set aside")
    ax.set_ylabel(scale.name)
    budget_axis(ax, budgets)


def draw_race(ax: Axes, contest: Contest) -> None:
    race, names = contest.race, (contest.first.method, contest.second.method)
    ax.axhline(0, color=style.MUTED, linewidth=0.8)
    ax.fill_between(race.budgets, race.lead.low, race.lead.high, color=style.PURPLE, alpha=0.15, linewidth=0)
    ax.plot(race.budgets, race.lead.centre, color=style.PURPLE)
    # Both sides of zero stay in view, for their labels.
    low, high = ax.get_ylim()
    ax.set_ylim(min(low, -0.25 * high), max(high, -0.25 * low))
    for name, height, align in zip(names, (0.98, 0.02), ("top", "bottom"), strict=True):
        ax.text(0.98, height, f"{name} ahead", transform=ax.transAxes, ha="right", va=align, size="small")
    ax.set_ylabel(f"lead in {contest.first.curve.test_scale.name}")
    budget_axis(ax, race.budgets)


def budget_axis(ax: Axes, budgets: Indices) -> None:
    ax.set_xlabel("evaluations")
    ax.grid(axis="y")
    if budgets[-1] > LONGEST_LINEAR_AXIS:
        ax.set_xscale("log")
        style.plain_log_ticks(ax.xaxis)
    else:
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)


def _band(ax: Axes, budgets: Indices, scores: Floats, levelled: bool, colour: str) -> None:
    if levelled:
        scores = scores - scores.mean(axis=1, keepdims=True) + scores.mean()
    band = Band.of_mean(scores)
    ax.fill_between(budgets, band.low, band.high, color=colour, alpha=0.15, linewidth=0)
