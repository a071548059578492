"""Forest plots of bias, and the luck of the selections that a protocol combined."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from protocol_audit.report.figures.rows import MOST_ROWS, finish, row_panels
from protocol_audit.report.scores.report import RELATIVE, Report
from protocol_audit.report.style import BLUE, FAINT, INK, RED
from protocol_audit.scores import REFERENCE, label
from protocol_audit.stats import Bias, DrawSpread, Estimate, Interval

MEAN_ROW = "Mean over data sets"
PUBLISHED_ROW, EXPECTED_ROW = "Mean, as published", "Mean, expected"


def forest(report: Report, biases: Sequence[Bias]) -> Figure:
    """One panel for each bias and one row for each data set, on one scale, with the mean at the foot."""
    relative = all(map(report.is_relative, biases))
    cells = [_cells(report, bias, relative) for bias in biases]
    datasets = list(report.analysis.datasets)
    named = len(datasets) <= MOST_ROWS
    if not named:
        datasets.sort(key=lambda name: -cells[0][name].mean if name in cells[0] else 0)
    names = datasets if named else [""] * 30
    levels = dict(zip(datasets, np.linspace(0, len(names) - 1, len(datasets)).tolist(), strict=True))
    feet = [PUBLISHED_ROW, EXPECTED_ROW] if any(bias.expected for bias in biases) else [MEAN_ROW]
    figure, axes = row_panels([*names, "", *feet], [label(bias.method, bias.protocol) for bias in biases])
    for ax, bias, by_dataset in zip(axes, biases, cells, strict=True):
        ax.axvline(0, color=INK, linewidth=0.8)
        _draw_estimates(
            ax, {levels[name]: cell for name, cell in by_dataset.items()}, BLUE, 4 if named else 2
        )
        ax.axhline(len(names), color=FAINT, linewidth=0.6)
        _draw_means(ax, bias, len(names) + 1, relative=relative)
    limits = [limit for ax in axes for limit in ax.get_xlim()]
    for ax in axes:
        ax.set_xlim(min(limits), max(limits))
    return finish(figure, _axis_label(f" ({RELATIVE})" if relative else report.unit_note))


def _draw_means(ax: Axes, bias: Bias, first_row: int, *, relative: bool) -> None:
    """As published and, below that, as expected. The last was tested, and is filled if it flatters."""
    absolute = [Estimate(bias.mean, bias.interval), bias.expected]
    means = [mean for mean in ([bias.relative, bias.relative_averaged] if relative else absolute) if mean]
    for row, mean in enumerate(means, start=first_row):
        color, fill = (RED, RED) if bias.flatters and mean is means[-1] else (INK, "white")
        # The interval over two or three data sets is so wide that it would hide everything else.
        shown = mean if bias.testable else Estimate(mean.mean, None)
        _draw_estimates(ax, {row: shown}, color, 5.5, marker="D", markerfacecolor=fill)


def luck(lucks: Mapping[str, DrawSpread], unit: str) -> Figure:
    """By label, the mean bias with each group of selections, beside the one that was reported."""
    figure, (ax,) = row_panels(list(lucks), [""], legend=True, row_height=22)
    ax.axvline(0, color=INK, linewidth=0.8)
    for row, own in enumerate(lucks.values()):
        reported, *others = own.draws
        ax.plot([reported], [row], "D", color=RED, markersize=5.5, label="the reported selections")
        # Staggered, so that equal values do not hide each other.
        levels = [row + 0.14 * ((index + 1) % 3 - 1) for index in range(len(others))]
        ax.plot(sorted(others), levels, "o", color=BLUE, markerfacecolor="none", label="other selections")
    return finish(figure, _axis_label(unit))


def _axis_label(unit: str) -> str:
    return f"Bias{unit}; positive is flattering"


def _cells(report: Report, bias: Bias, relative: bool) -> dict[str, Estimate]:
    honest = report.columns[label(bias.method, REFERENCE)].means
    cells = {}
    for name, cell in bias.datasets.items():
        scale = 100 / abs(honest[name]) if relative and honest[name] else 1
        limits = cell.interval and Interval(cell.interval.low * scale, cell.interval.high * scale)
        cells[name] = Estimate(cell.mean * scale, limits)
    return cells


def _draw_estimates(ax: Axes, rows: Mapping[float, Estimate], color: str, size: float, **style: Any) -> None:
    _draw_intervals(ax, {row: estimate.interval for row, estimate in rows.items()}, color, size / 3.5)
    means = [estimate.mean for estimate in rows.values()]
    style.setdefault("marker", "o")
    ax.plot(means, list(rows), linestyle="", color=color, markersize=size, zorder=3, **style)


def _draw_intervals(
    ax: Axes, rows: Mapping[float, Interval | None], color: str, width: float, name: str = ""
) -> None:
    if known := {row: limits for row, limits in rows.items() if limits}:
        lows, highs = zip(*((limits.low, limits.high) for limits in known.values()), strict=True)
        ax.hlines(list(known), lows, highs, color=color, linewidth=width, label=name)
