"""The posterior of the Bayesian signed-rank test, in a triangle whose corners are its three outcomes."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_hex
from matplotlib.figure import Figure

from protocol_audit.report import phrases
from protocol_audit.report.figures.sketch import EDGE, LINE, SMALL_SIZE, Point, Sketch, wrap
from protocol_audit.report.scores.report import Report
from protocol_audit.report.style import BLUE, FAINT, MUTED
from protocol_audit.report.wording import count
from protocol_audit.stats import Bayes, Pair, bayes

MOST_PAIRS = 6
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
                sketch.bottom = max(sketch.bottom, _draw(sketch, report, pair, pair.bayes, middle, top) + 10)
    analysis = report.analysis
    margin = f"Margin ±{analysis.margin:g}" if analysis.margin else "No margin"
    facts = [f"{margin}, N = {count(len(analysis.datasets), 'data set')}.", "Darker is more probable."]
    lines = wrap(facts, sketch.width - 2 * EDGE, SMALL_SIZE)
    sketch.bottom = sketch.write(lines, sketch.bottom - 4, size=SMALL_SIZE, color=MUTED) + 4
    return sketch.figure()


def _draw(sketch: Sketch, report: Report, pair: Pair, chances: Bayes, middle: float, top: float) -> float:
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
