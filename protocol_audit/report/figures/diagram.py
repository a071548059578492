"""The critical-difference diagram: the reference above and the audited comparison below one axis."""

import math
from collections.abc import Collection

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from protocol_audit.report import phrases
from protocol_audit.report.figures.panel import BAR, CONTROL, FLAGS, MEMBER, PASSING, Panel
from protocol_audit.report.figures.sketch import EDGE, LINE, SMALL_SIZE, Sketch, text_width, wrap
from protocol_audit.report.style import INK, MUTED, WASH
from protocol_audit.report.wording import capitalised, count
from protocol_audit.stats import Comparison

RULE = 15.0
"""The height of the axis between two panels, whose numbers stand inside it."""

AXIS_NOTE = 54.0
"""The room for the words at either end of the axis."""

FULL_AXIS_UP_TO = 12
"""With more methods than this, the axis covers only the ranks that occur."""


class Diagram:
    """The layout for one width, in points. It grows beyond that width if the labels need it."""

    def __init__(
        self,
        comparison: Comparison,
        reference: Comparison | None,
        alpha: float,
        width: float,
        highlighted: Collection[str] = (),
    ):
        self.comparison, self.alpha = comparison, alpha
        self.lower = Panel(comparison, 1, highlighted)
        self.upper = Panel(reference, -1, highlighted) if reference else None
        self.panels = [self.upper, self.lower] if self.upper else [self.lower]

        left, right = (EDGE + max(AXIS_NOTE, *(p.margin(side) for p in self.panels)) for side in (0, 1))
        shown = len(self.lower.labels)
        shortest_axis = 70 if shown == 2 else max(150, 6.2 * shown)
        self.sketch = Sketch(max(width, left + shortest_axis + right))
        self.ends = (left, self.sketch.width - right)
        self.low, self.high = self._rank_range()

        self._draw_axis()
        self._draw_panels()
        self._draw_ruler()
        self._draw_legend()

    def paint(self, ax: Axes, scale: float = 1) -> None:
        """Draw on the axes, whose x coordinate becomes the mean rank."""
        self.sketch.paint(ax, scale)
        per_point = (self.high - self.low) / (self.ends[1] - self.ends[0])
        first = self.low - self.ends[0] * per_point
        ax.set_xlim(first, first + self.sketch.width * per_point)

    @property
    def critical_difference(self) -> float | None:
        """What the ruler shows. Only Nemenyi's test decides by distance."""
        return None if self.comparison.control else self.comparison.critical_difference

    def x_of(self, rank: float) -> float:
        left, right = self.ends
        return left + (right - left) * (rank - self.low) / (self.high - self.low)

    def _rank_range(self) -> tuple[int, int]:
        low, high = 1, len(self.comparison.ranks)
        if high > FULL_AXIS_UP_TO:
            ranks = [panel.comparison.ranks[label] for panel in self.panels for label in panel.labels]
            low, high = math.floor(min(ranks)), math.ceil(max(ranks))
        return low, max(high, low + math.ceil(self.critical_difference or 1))

    def _draw_axis(self) -> None:
        left, right = self.ends
        last = min(self.high, len(self.comparison.ranks))
        locator = MaxNLocator(int((right - left) / 22), integer=True, steps=[1, 2, 5, 10])
        ticks = [round(t) for t in locator.tick_values(self.low, self.high) if self.low <= t <= last]
        for y, inwards in [(0, -1), (-RULE, 1)][: len(self.panels)]:
            self.sketch.line((left, y), (self.x_of(last), y), linewidth=1, solid_capstyle="projecting")
            for tick in ticks:
                self.sketch.line((self.x_of(tick), y), (self.x_of(tick), y + 2.5 * inwards))
        level = -RULE / 2 if self.upper else -9
        for tick in ticks:
            self.sketch.text((self.x_of(tick), level), str(tick), ha="center", size=SMALL_SIZE)
        self.sketch.text((left - 9, level), "← better", ha="right", size=SMALL_SIZE, color=MUTED)
        self.sketch.text((self.x_of(last) + 9, level), "mean rank", size=SMALL_SIZE, color=MUTED)
        self.sketch.top = -RULE

    def _draw_panels(self) -> None:
        sketch = self.sketch
        sketch.bottom = self.lower.draw(sketch, self.x_of, self.ends, 0)
        if self.upper is None:
            return
        top = self.upper.draw(sketch, self.x_of, self.ends, -RULE)
        above = self._title("Reference", self.upper.comparison)
        sketch.top = top - LINE * len(above) - 7
        sketch.write(above, sketch.top + 4)
        sketch.box(0, sketch.top, sketch.width, -RULE, WASH)
        sketch.bottom = sketch.write(self._title("Audited", self.comparison), sketch.bottom + 3) + 3
        sketch.line((0, sketch.bottom), (sketch.width, sketch.bottom), color=MUTED, linewidth=0.4)

    def _title(self, role: str, comparison: Comparison) -> list[str]:
        title = f"{role}: {comparison.name[0].lower()}{comparison.name[1:]}."
        return wrap([title, phrases.outcome(comparison, self.alpha)], self.sketch.width - 2 * EDGE)

    def _draw_ruler(self) -> None:
        sketch = self.sketch
        if self.critical_difference is not None:
            start, end = self.x_of(self.low), self.x_of(self.low + self.critical_difference)
            y = sketch.top - 8
            sketch.line((start, y), (end, y), linewidth=1.2, marker="|", markersize=6, gid="ruler")
            text = f"CD = {self.critical_difference:.2f}"
            sketch.text(((start + end) / 2, y - 9), text, ha="center")
            sketch.top = y - 14
        sketch.top -= 4

    def _draw_legend(self) -> None:
        sketch = self.sketch
        flagged = {verdict for panel in self.panels for verdict, _ in panel.flagged}
        entries = {verdict: flag.meaning for verdict, flag in FLAGS.items() if verdict in flagged}
        if self.comparison.control:
            entries["control"] = "the control"
        if any(panel.bars for panel in self.panels):
            entries["bar"] = self._meaning_of_bar
        if any(panel.passes_over for panel in self.panels):
            entries["passing"] = "the same, passing over unmarked methods"

        key, x, y = 24.0, EDGE, sketch.bottom + 4
        for kind, meaning in entries.items():
            lines = wrap([meaning], sketch.width - 2 * EDGE - key - 8, SMALL_SIZE)
            needed = key + 8 + text_width(lines[0], SMALL_SIZE)
            if x > EDGE and x + needed > sketch.width - EDGE:
                x, y = EDGE, sketch.bottom
            self._draw_key(kind, (x + 2, y + LINE / 2), (x + key, y + LINE / 2))
            sketch.bottom = sketch.write(lines, y, x + key + 8, size=SMALL_SIZE, color=INK)
            x = x + needed + 16 if len(lines) == 1 else sketch.width
        facts = wrap(self._facts(), sketch.width - 2 * EDGE, SMALL_SIZE)
        sketch.bottom = sketch.write(facts, sketch.bottom + 1, size=SMALL_SIZE, color=MUTED) + 4

    @property
    def _meaning_of_bar(self) -> str:
        if phrases.is_untested(self.comparison):
            return "too few data sets to tell apart"
        if self.comparison.control:
            return "not significantly different from the control"
        if self.comparison.test == "bayes":
            return "neither is shown to be better"
        return "not significantly different"

    def _draw_key(self, kind: str, start: tuple[float, float], end: tuple[float, float]) -> None:
        if flag := FLAGS.get(kind):
            self.sketch.line(start, end, **flag.line)
            self.sketch.markers(start, color=flag.color)
            self.sketch.markers(end, **flag.end)
        elif kind == "control":
            self.sketch.markers(end, **CONTROL)
        else:
            self.sketch.line(start, end, **(BAR if kind == "bar" else PASSING))
            self.sketch.markers(start, end, **MEMBER)

    def _facts(self) -> list[str]:
        comparison, shown = self.comparison, len(self.lower.labels)
        datasets = count(comparison.n_datasets, "data set")
        test = phrases.name_of_control_test(comparison.control) if comparison.control else None
        facts = [
            f"{capitalised(test or phrases.name_of_test(comparison))}, α = {self.alpha:g}, N = {datasets}."
        ]
        if self.upper is None:
            facts.append(phrases.outcome(comparison, self.alpha))
        if shown < len(comparison.ranks):
            facts.append(f"Shown: {shown} of {len(comparison.ranks):,} methods, the best first.")
        if any(pair.verdict == "mixed-protocols" for pair in comparison.pairs):
            facts.append("Mixed protocols: a win may come from the protocol.")
        return facts
