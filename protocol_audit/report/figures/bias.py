"""Forest plots of bias, and the luck of the selections that a protocol combined."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from protocol_audit.report import phrases
from protocol_audit.report.figures.rows import MOST_NAMED, label_below, legend_above, row_panels
from protocol_audit.report.style import BLUE, FAINT, INK, MUTED, RED
from protocol_audit.report.subject import RELATIVE, Subject
from protocol_audit.scores import REFERENCE, label
from protocol_audit.stats.bias_results import Bias, Estimate, Interval

MEAN_ROW = "Mean over data sets"


def forest(subject: Subject, biases: Sequence[Bias]) -> Figure:
    """One panel for each bias and one row for each data set, on one scale, with the mean at the foot."""
    analysis = subject.analysis
    relative = all(map(subject.is_relative, biases))
    cells = [_cells(subject, bias, relative) for bias in biases]
    datasets = list(analysis.datasets)
    if len(datasets) > MOST_NAMED - 2:
        datasets.sort(key=lambda name: -cells[0][name].mean if name in cells[0] else 0)
    titles = [label(bias.method, bias.protocol) for bias in biases]
    figure, axes = row_panels([*datasets, "", MEAN_ROW], titles)
    for ax, bias, by_dataset in zip(axes, biases, cells, strict=True):
        rows = {row: by_dataset[name] for row, name in enumerate(datasets) if name in by_dataset}
        ax.axvline(0, color=INK, linewidth=0.8)
        _draw_estimates(ax, rows, color=BLUE, size=4 if len(datasets) <= MOST_NAMED else 2)
        ax.axhline(len(datasets), color=FAINT, linewidth=0.6)
        overall = bias.relative if relative and bias.relative else Estimate(bias.mean, bias.interval)
        color, fill = (RED, RED) if bias.flatters else (INK, "white")
        _draw_estimates(ax, {len(datasets) + 1: overall}, color, 5.5, marker="D", markerfacecolor=fill)
    limits = [limit for ax in axes for limit in ax.get_xlim()]
    for ax in axes:
        ax.set_xlim(min(limits), max(limits))
    label_below(figure, _axis_label(f" ({RELATIVE})" if relative else subject.unit_note))
    return figure


def single_forest(subject: Subject, biases: Sequence[Bias]) -> Figure:
    """For one data set: a row for each bias, with both of its intervals."""
    names = [label(bias.method, bias.protocol) for bias in biases]
    figure, (ax,) = row_panels(names, [""], legend=True, row_height=20)
    ax.axvline(0, color=INK, linewidth=0.8)
    level = phrases.level(subject.alpha)
    paired = {row: Estimate(bias.mean, bias.interval) for row, bias in enumerate(biases)}
    _draw_intervals(ax, {row: e.interval for row, e in paired.items()}, BLUE, 3, f"{level} paired interval")
    wide = {row: bias.conservative for row, bias in enumerate(biases)}
    _draw_intervals(ax, wide, MUTED, 0.9, "conservative (Nadeau–Bengio)")
    _draw_estimates(ax, paired, color=BLUE, size=7)
    legend_above(figure)
    label_below(figure, _axis_label(subject.unit_note))
    return figure


def luck(subject: Subject, biases: Sequence[Bias]) -> Figure:
    """The mean bias with each group of selections, beside the one that was reported."""
    names = [label(bias.method, bias.protocol) for bias in biases]
    figure, (ax,) = row_panels(names, [""], legend=True, row_height=22)
    ax.axvline(0, color=INK, linewidth=0.8)
    for row, bias in enumerate(biases):
        assert bias.luck is not None
        reported, *others = bias.luck.draws
        # Staggered, so that equal values do not hide each other.
        levels = [row + 0.14 * ((index + 1) % 3 - 1) for index in range(len(others))]
        ax.plot(sorted(others), levels, "o", color=BLUE, markerfacecolor="none", label="other selections")
        ax.plot([reported], [row], "D", color=RED, markersize=6, label="the reported selections")
    legend_above(figure)
    label_below(figure, _axis_label(subject.unit_note))
    return figure


def _axis_label(unit: str) -> str:
    return f"Bias{unit}; positive is flattering"


def _cells(subject: Subject, bias: Bias, relative: bool) -> dict[str, Estimate]:
    honest = subject.columns[label(bias.method, REFERENCE)].means
    cells = {}
    for name, cell in bias.datasets.items():
        scale = 100 / abs(honest[name]) if relative and honest[name] else 1
        limits = cell.interval and Interval(cell.interval.low * scale, cell.interval.high * scale)
        cells[name] = Estimate(cell.mean * scale, limits)
    return cells


def _draw_estimates(ax: Axes, rows: dict[int, Estimate], color: str, size: float, **style: Any) -> None:
    _draw_intervals(ax, {row: estimate.interval for row, estimate in rows.items()}, color, size / 3.5)
    means = [estimate.mean for estimate in rows.values()]
    ax.plot(
        means, list(rows), linestyle="", color=color, markersize=size, zorder=3, **{"marker": "o"} | style
    )


def _draw_intervals(
    ax: Axes, rows: dict[int, Interval | None], color: str, width: float, name: str = ""
) -> None:
    if known := {row: limits for row, limits in rows.items() if limits}:
        lows, highs = zip(*((limits.low, limits.high) for limits in known.values()), strict=True)
        ax.hlines(list(known), lows, highs, color=color, linewidth=width, label=name)
