"""The waterfall from a flattering score to the honest one, and the rows of bars and intervals it is made of.

Importing this does not import matplotlib.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from protocol_audit.report import document
from protocol_audit.report.style import BLUE, GRID, INK, RED, WASH, WIDTH, new_figure
from protocol_audit.stats import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

NARROW_WIDTH = 4.2
LETTERS, NARROW_LETTERS = 34, 22
"""On one line of a row's name."""


class Row(NamedTuple):
    """A heading, a bar from `low` to `high`, or a `point` within such limits. `note` stands at its right."""

    name: str
    low: float | None = None
    high: float | None = None
    point: float | None = None
    note: str = ""
    colour: str = INK


class Chart(NamedTuple):
    """Rows on one axis of scores, with any dashed line at the `honest` one, and any `margin` around zero."""

    rows: Sequence[Row]
    axis: str
    honest: float | None = None
    margin: float | None = None

    def negated(self) -> Chart:
        """For scikit-learn's negated losses, which people read as losses."""

        def turned(value: float | None) -> float | None:
            return None if value is None else -value

        rows = [
            row._replace(low=turned(row.low), high=turned(row.high), point=turned(row.point))
            for row in self.rows
        ]
        return self._replace(rows=rows, honest=turned(self.honest))

    def as_figure(self, name: str, caption: str) -> document.Figure:
        return document.Figure(name, caption, self.figure, partial(self.figure, narrow=True))

    def figure(self, figure: Figure | None = None, *, narrow: bool = False) -> Figure:
        """A figure of just the size that the rows need. `narrow` suits a phone."""
        from protocol_audit.report.figures.sketch import lines_of

        width, letters = (NARROW_WIDTH, NARROW_LETTERS) if narrow else (WIDTH, LETTERS)
        height = 0.7 + sum(0.1 + 0.15 * len(lines_of(row.name, letters)) for row in self.rows)
        figure = figure or new_figure()
        figure.set_layout_engine("constrained")
        figure.set_size_inches(width, height)
        self.draw(figure.add_subplot(), letters)
        return figure

    def draw(self, ax: Axes, letters: int = LETTERS) -> None:
        from protocol_audit.report.figures.sketch import LITERAL, lines_of

        rows = self.rows
        ax.use_sticky_edges = False  # or the axis would end where a bar does
        for y, row in enumerate(rows):
            if row.low is None or row.high is None:
                continue
            low, high = sorted((row.low, row.high))
            if row.point is None:
                ax.barh(y, high - low, left=low, height=0.6, color=row.colour)
            else:
                ax.plot([low, high], [y, y], color=row.colour, solid_capstyle="butt")
                ax.plot(row.point, y, "o", color=row.colour, markersize=6)
            # In a column of their own, the figures can run into nothing.
            beside = ax.get_yaxis_transform()
            ax.annotate(row.note, (1, y), (8, 0), beside, "offset points", va="center", **LITERAL)
        if self.margin:
            ax.axvspan(-self.margin, self.margin, color=WASH, zorder=0)
        if self.honest is not None:
            ax.axvline(self.honest, color=BLUE, linewidth=0.8, linestyle=(0, (3, 3)), zorder=0.8)
        ax.set_yticks(range(len(rows)), ["\n".join(lines_of(row.name, letters)) for row in rows], **LITERAL)
        for text, row in zip(ax.get_yticklabels(), rows, strict=True):
            text.set(color=INK, fontsize="medium", fontweight="bold" if row.low is None else "normal")
        ax.set_ylim(len(rows) - 0.4, -0.6)
        ax.set_xlabel("\n".join(lines_of(self.axis, 2 * letters)), **LITERAL)
        ax.tick_params(axis="y", length=0)
        ax.spines[["left", "top", "right"]].set_visible(False)
        ax.grid(axis="x", color=GRID)


def estimate_row(name: str, estimate: Estimate, note: str, colour: str = BLUE) -> Row:
    limits = estimate.interval
    low, high = (limits.low, limits.high) if limits else (estimate.mean, estimate.mean)
    return Row(name, low, high, estimate.mean, note, colour)


def waterfall_chart(
    start: tuple[str, float],
    steps: Sequence[tuple[str, float]],
    honest: Estimate,
    axis: str,
    written: Callable[[float], str] = "{:.3g}".format,
) -> Chart:
    """From a named score, through the score after each named repair, to the honest one with its interval."""
    name, level = start
    rows = [estimate_row(name, Estimate(level, None), written(level), RED)]
    for name, after in steps:
        rows.append(Row(name, level, after, note=written(after), colour=RED))
        level = after
    rows.append(estimate_row("Honest", honest, written(honest.mean)))
    return Chart(rows, axis, honest.mean)
