"""The lead of the best method over each other one, with the interval that allows for shared rows."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from protocol_audit.report import phrases
from protocol_audit.report.figures.posterior import posterior_figure
from protocol_audit.report.figures.sketch import LITERAL, lines_of
from protocol_audit.report.folds.opening import Folds
from protocol_audit.report.scores.report import Report
from protocol_audit.report.style import BLUE, GREEN, GRID, INK, MUTED, WASH, WIDTH, new_figure, report_style
from protocol_audit.stats.one_dataset.differences import lead_of

MOST_LEADS = 20
NAME_WIDTH = 34


def leads_figure(report: Report, folds: Folds, figure: Figure | None = None) -> Figure:
    names = [pair.worse for pair in folds.of_the_best[:MOST_LEADS]]
    figure = figure or new_figure()
    figure.set_layout_engine("constrained")
    figure.set_size_inches(WIDTH, 1.1 + sum(0.13 + 0.15 * len(lines_of(name, NAME_WIDTH)) for name in names))
    _draw(figure.add_subplot(), report, folds)
    return figure


def plot_leads(report: Report, folds: Folds, ax: Axes | None) -> Axes:
    """On the user's axes, or else on a new figure that pyplot shows."""
    if ax is not None:
        _draw(ax, report, folds)
        return ax
    from matplotlib import pyplot

    figure = pyplot.figure()  # outside the report's style, since choosing a backend alters the settings
    with report_style():
        return leads_figure(report, folds, figure).axes[0]


def _draw(ax: Axes, report: Report, folds: Folds) -> None:
    best, pairs = folds.series[0], folds.of_the_best[:MOST_LEADS]
    for y, (pair, other) in enumerate(zip(pairs, folds.series[1:], strict=False)):
        gaps = best.sign * (best.scores - other.scores).dropna()
        ax.plot(gaps, [y + 0.22] * len(gaps), "|", color=MUTED, markersize=4, alpha=0.7)
        colour = GREEN if pair.worse in report.analysis.highlighted else BLUE
        if pair.interval:
            ax.plot([pair.interval.low, pair.interval.high], [y, y], color=colour, solid_capstyle="butt")
        fill = colour if folds.wins(pair, report.alpha) else "white"
        ax.plot(pair.mean, y, "o", color=colour, markerfacecolor=fill, markersize=6)
    if margin := report.analysis.margin:
        ax.axvspan(-margin, margin, color=WASH, zorder=0)
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.set_yticks(
        range(len(pairs)), ["\n".join(lines_of(pair.worse, NAME_WIDTH)) for pair in pairs], **LITERAL
    )
    ax.set_ylim(len(pairs) - 0.4, -0.6)
    ax.use_sticky_edges = False
    level = phrases.level(report.alpha)
    label = f"lead of {best.label} in {report.metric or 'score'}, with its {level} interval"
    ax.set_xlabel("\n".join(lines_of(label, 70)), **LITERAL)
    ax.tick_params(axis="y", length=0, labelcolor=INK)
    ax.spines[["left", "top", "right"]].set_visible(False)
    ax.grid(axis="x", color=GRID)


def posteriors_figure(report: Report, folds: Folds) -> Figure:
    best = folds.series[0]
    leads = {(best.label, other.label): lead for other in folds.series[1:] if (lead := lead_of(best, other))}
    return posterior_figure(leads, report.analysis.margin or 0.0, report.analysis.unit)
