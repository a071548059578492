"""The auditor's false alarms and power, by the number of data sets and of learners."""

from __future__ import annotations

import math
from collections.abc import Sequence
from textwrap import fill
from typing import TYPE_CHECKING, Any

from protocol_audit.report import style
from protocol_audit.report.wording import count
from protocol_audit.simulations.error_rates import ErrorRates, Scenario

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_COLUMNS = 4
_HOLLOW = {"linestyle": "none", "markerfacecolor": "none", "markersize": 7}


def false_alarm_panels(
    measured: ErrorRates, equal: Sequence[Scenario], different: Sequence[Scenario]
) -> Figure:
    """A panel for each scenario of `equal` learners, with its twin in `different` drawn hollow."""
    figure = _panels(measured, equal, "false_alarm", "False alarms")
    for ax, scenario in zip(figure.axes, different, strict=True):
        _draw_rates(ax, measured, scenario, "false_alarm", **_HOLLOW)
        ax.axhline(measured.alpha, color=style.INK, linestyle="--", linewidth=1)
    figure.axes[0].set_ylim(bottom=0)
    return figure


def power_panels(measured: ErrorRates, scenarios: Sequence[Scenario]) -> Figure:
    figure = _panels(measured, scenarios, "found", "Bias found")
    figure.axes[0].set_ylim(0, 1)
    return figure


def _panels(measured: ErrorRates, scenarios: Sequence[Scenario], rate: str, label: str) -> Figure:
    """`rate` names a field of `Rates`."""
    from matplotlib.ticker import PercentFormatter

    columns = min(len(scenarios), _MOST_COLUMNS)
    rows = math.ceil(len(scenarios) / columns)
    figure = style.new_figure(height=0.8 + 1.9 * rows)
    axes = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    sizes = sorted({rates.n_datasets for rates in measured.rates})
    for spare in axes.flat[len(scenarios) :]:
        spare.remove()
    for ax, scenario in zip(figure.axes, scenarios, strict=True):
        _draw_rates(ax, measured, scenario, rate)
        ax.set_xticks(range(len(sizes)), [str(n) for n in sizes])
        ax.set_title(fill(scenario.title, 72 // columns), fontsize=style.FONT_SIZE)
        ax.grid(axis="y")
    for ax in figure.axes[-columns:]:  # the lowest of each column
        ax.tick_params(labelbottom=True)
        ax.set_xlabel("Data sets")
    for ax in axes[:, 0]:
        ax.set_ylabel(label)
    axes[0, 0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels))
    return figure


def _draw_rates(ax: Axes, measured: ErrorRates, scenario: Scenario, rate: str, **look: Any) -> None:
    for series, learners in enumerate(sorted({rates.n_learners for rates in measured.rates})):
        values = [getattr(rates, rate) for rates in measured.of(scenario) if rates.n_learners == learners]
        places = [place + 0.1 * (series - 1) for place in range(len(values))]  # so that marks do not overlap
        look |= {"color": style.PALETTE[series], "marker": style.MARKERS[series]}
        ax.plot(places, values, label=count(learners, "learner"), clip_on=False, **look)
