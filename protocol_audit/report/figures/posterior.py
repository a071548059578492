"""The posteriors of the Bayesian tests: a curve on one data set, and a triangle across data sets."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy import stats

from protocol_audit.report import phrases
from protocol_audit.report.figures.sketch import (
    EDGE,
    LINE,
    LITERAL,
    SMALL_SIZE,
    Point,
    Sketch,
    lines_of,
    wrap,
)
from protocol_audit.report.scores.report import Report
from protocol_audit.report.style import AMBER, BLUE, FAINT, INK, MUTED, WIDTH, new_figure
from protocol_audit.report.wording import count, share
from protocol_audit.stats import Bayes, Pair, bayes
from protocol_audit.stats.correlated_t import Posterior

MOST_PAIRS = 6


def posterior_figure(
    posteriors: Mapping[tuple[str, str], Posterior], margin: float, unit: str = ""
) -> Figure:
    """A panel for each of the first `MOST_PAIRS` pairs. Positive favours the first name of a pair."""
    shown = list(posteriors.items())[:MOST_PAIRS]
    titles = [lines_of(f"{first} against {second}", 80) for (first, second), _ in shown]
    height = 0.5 + sum(0.95 + 0.16 * len(title) for title in titles)
    figure = new_figure(WIDTH, height)
    axes = figure.subplots(len(shown), sharex=True, squeeze=False)[:, 0]
    low = min(-1.3 * margin, *(posterior.mean - 4.5 * posterior.scale for _, posterior in shown))
    high = max(1.3 * margin, *(posterior.mean + 4.5 * posterior.scale for _, posterior in shown))
    spare = 0.03 * (high - low) or 1.0
    for ax, title, (_, posterior) in zip(axes, titles, shown, strict=True):
        ax.set_xlim(low - spare, high + spare)
        ax.set_title("\n".join(title), size=SMALL_SIZE + 1, **LITERAL)
        _draw_curve(ax, posterior, margin)
    axes[-1].set_xlabel(f"mean difference in favour of the first{f' ({unit})' if unit else ''}", **LITERAL)
    return figure


def _draw_curve(ax: Axes, posterior: Posterior, margin: float) -> None:
    chances = posterior.probabilities(margin)
    regions = [
        ("better", chances.better, BLUE, margin, np.inf),
        ("equivalent", chances.equivalent, FAINT, -margin, margin),
        ("worse", chances.worse, AMBER, -np.inf, -margin),
    ]
    if not margin:
        del regions[1]
    if posterior.scale:
        # A narrow posterior on a shared axis needs points of its own.
        near = posterior.mean + posterior.scale * np.linspace(-6, 6, 121)
        xs = np.unique(np.r_[np.linspace(*ax.get_xlim(), 100), near, -margin, margin])
        density = stats.t.pdf(xs, posterior.df, posterior.mean, posterior.scale)
        for _, _, color, start, end in regions:
            inside = (xs >= start) & (xs <= end)
            ax.fill_between(xs[inside], density[inside], color=color, alpha=0.75, linewidth=0)
        ax.plot(xs, density, color=INK, linewidth=0.8)
    else:
        ax.vlines(posterior.mean, 0, 1, color=INK, linewidth=2.5)
    for edge in {-margin, margin}:
        ax.axvline(edge, color=INK, linewidth=0.7, linestyle=(0, (3, 2)))
    keys = [Patch(color=color, alpha=0.75, label=f"{name}: {share(p)}") for name, p, color, *_ in regions]
    ax.legend(handles=keys, loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1)
    ax.set_ylim(bottom=0)
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)


PANEL = 166.0
SIDE = 136.0
HEIGHT = SIDE * math.sqrt(3) / 2
STEPS = 28
"""Each side is cut into this many, and the draws are counted in the small triangles."""

_DENSITY = LinearSegmentedColormap.from_list("density", ["#dcebf5", BLUE, "#06263b"])


def simplex_figure(report: Report, pairs: Sequence[Pair]) -> Figure:
    """A triangle for each pair, three in a row."""
    sketch = Sketch(2 * EDGE + PANEL * min(max(len(pairs), 1.4), 3), bottom=4)
    across = min(len(pairs), 3)
    for start in range(0, len(pairs), 3):
        top = sketch.bottom
        for place, pair in enumerate(pairs[start : start + 3]):
            middle = sketch.width / 2 + PANEL * (place - (across - 1) / 2)
            if pair.bayes:
                end = _triangle(sketch, report, pair, pair.bayes, middle, top)
                sketch.bottom = max(sketch.bottom, end + 10)
    analysis = report.analysis
    margin = f"Margin ±{analysis.margin:g}" if analysis.margin else "No margin"
    facts = [f"{margin}, N = {count(len(analysis.datasets), 'data set')}.", "Darker is more probable."]
    lines = wrap(facts, sketch.width - 2 * EDGE, SMALL_SIZE)
    sketch.bottom = sketch.write(lines, sketch.bottom - 4, size=SMALL_SIZE, color=MUTED) + 4
    return sketch.figure()


def _triangle(sketch: Sketch, report: Report, pair: Pair, chances: Bayes, middle: float, top: float) -> float:
    """One triangle, with the better of the pair on the left. Returns where its panel ends."""
    alpha, base = report.alpha, top + LINE + 2 + HEIGHT

    def at(equivalent: float, worse: float) -> Point:
        return middle + SIDE * (worse + equivalent / 2 - 0.5), base - HEIGHT * equivalent

    cells, counts = _count(bayes.draws(_gaps(report, pair), report.analysis.margin or 0.0))
    for (row, step, inverted), draws in zip(cells.tolist(), counts / counts.max(), strict=True):
        corners = [(row + 1, step), (row, step + 1), (row + inverted, step + inverted)]
        sketch.area(*(at(up / STEPS, on / STEPS) for up, on in corners), color=to_hex(_DENSITY(draws**0.7)))
    sketch.line(at(0, 0), at(1, 0), at(0, 1), at(0, 0), color=MUTED)
    for edge in (at(0, 0.5), at(0.5, 0), at(0.5, 0.5)):
        sketch.line(at(1 / 3, 1 / 3), edge, color=FAINT, linewidth=0.6)

    apex = phrases.probability_of("equivalent", chances.equivalent, alpha)
    sketch.write([apex], top, middle, ha="center", size=SMALL_SIZE)
    ends = []
    for side, name, chance in ((-1, pair.better, chances.better), (1, pair.worse, chances.worse)):
        lines = [phrases.probability_of("better", chance, alpha), *wrap([name], PANEL / 2 - 12, SMALL_SIZE)]
        x, align = middle + side * (PANEL / 2 - 8), "left" if side < 0 else "right"
        ends.append(sketch.write(lines, base + 2, x, ha=align, size=SMALL_SIZE))
    return max(ends)


def _gaps(report: Report, pair: Pair) -> np.typing.NDArray[np.float64]:
    """In the order in which the test takes them, with a missing score as the worst."""
    sign, datasets = 1 if report.analysis.higher_is_better else -1, sorted(report.analysis.datasets)
    first, second = (
        np.array([sign * report.columns[label].means.get(name, -sign * np.inf) for name in datasets])
        for label in (pair.better, pair.worse)
    )
    return np.asarray(np.subtract(first, second, out=np.zeros(len(datasets)), where=first != second))


def _count(draws: bayes.Singles) -> tuple[np.typing.NDArray[np.int64], np.typing.NDArray[np.intp]]:
    """The small triangles that hold draws, as (row, step along it, upside down), and how many each holds."""
    # Draws on an edge are moved just inside.
    _, up, on = (np.clip(draws.astype(float), 0, 1) * 0.9997 + 0.0001) * STEPS
    cells = np.column_stack([up // 1, on // 1, up % 1 + on % 1 > 1]).astype(np.int64)
    return np.unique(cells, axis=0, return_counts=True)
