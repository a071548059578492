"""The critical-difference diagram: the reference above and the audited comparison below one axis."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from protocol_audit.report import phrases
from protocol_audit.report.figures.sketch import EDGE, LINE, SMALL_SIZE, Sketch, lines_of, text_width, wrap
from protocol_audit.report.style import AMBER, BLUE, GREEN, INK, MUTED, PURPLE, RED, WASH
from protocol_audit.report.wording import capitalised, count
from protocol_audit.stats import Comparison

MOST_METHODS = 50
NAME_LINE = 10.0
STEM_GAP = 11.0
LABEL_PAD = 5.0
RANK_PAD = 4.0
LEAD = 12.0
"""The shortest line from a stem to its label."""


@dataclass(frozen=True)
class Flag:
    """How pairs with one verdict are marked. The dashes and the marker differ, not the colour alone."""

    color: str
    dashes: tuple[float, ...]
    marker: str
    meaning: str

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.color, "linestyle": (0, self.dashes), "linewidth": 1.5, "zorder": 3}

    @property
    def end(self) -> dict[str, Any]:
        return {"color": self.color, "marker": self.marker, "markersize": 6.5, "markeredgecolor": "white"}


FLAGS = {
    "spurious": Flag(RED, (3, 1.5), "X", "spurious: a significant win that the protocol made"),
    "masked": Flag(PURPLE, (1, 1.2), "s", "masked: a real win that the protocol hides"),
    "fragile": Flag(AMBER, (5, 1.3, 1, 1.3), "D", "fragile: a verdict that changes with the protocol"),
}
BAR: dict[str, Any] = {"linewidth": 2.6, "zorder": 3}
MEMBER: dict[str, Any] = {"markerfacecolor": "white", "markersize": 4.2, "markeredgewidth": 1.0}
SMALL_MEMBER: dict[str, Any] = MEMBER | {"markersize": 2.6, "markeredgewidth": 0.7}
PASSING: dict[str, Any] = {"linewidth": 0.8, "linestyle": (0, (1, 2))}
CONTROL: dict[str, Any] = {"marker": "s", "markersize": 6.5, "zorder": 5}


@dataclass(frozen=True)
class Panel:
    """`direction` is 1 for a panel that hangs from the axis and −1 for one that stands on it."""

    comparison: Comparison
    direction: int
    highlighted: Collection[str] = ()

    @cached_property
    def labels(self) -> list[str]:
        return self.comparison.leading(MOST_METHODS, self.highlighted)

    @cached_property
    def names(self) -> dict[str, list[str]]:
        """The lines of each name."""
        return {label: lines_of(label) for label in self.labels}

    @cached_property
    def sides(self) -> tuple[list[str], list[str]]:
        """The labels on the left and on the right, each from the axis outwards, so that no lines cross."""
        half = (len(self.labels) + 1) // 2
        return self.labels[:half], self.labels[half:][::-1]

    @cached_property
    def bars(self) -> list[list[int]]:
        """Each group's positions in `labels`, without groups that the cut has made part of another."""
        position = {label: index for index, label in enumerate(self.labels)}
        groups = {frozenset(position[m] for m in group if m in position) for group in self._groups}
        return sorted(sorted(g) for g in groups if len(g) > 1 and not any(g < other for other in groups))

    @property
    def _groups(self) -> Sequence[Sequence[str]]:
        """With a control, the methods that its test does not tell from it: those ahead and those behind.

        One bar for both would join methods that may well differ from each other.
        """
        control = self.comparison.control
        if control is None:
            return self.comparison.groups
        level = {control.label, *(other.label for other in control.others if not other.significant)}
        at = self.labels.index(control.label)
        return [[m for m in side if m in level] for side in (self.labels[: at + 1], self.labels[at:])]

    @cached_property
    def flagged(self) -> dict[tuple[str, str], list[str]]:
        """The losers of flagged pairs, by verdict and winner."""
        losers: dict[tuple[str, str], list[str]] = {}
        for pair in self.comparison.pairs:
            if pair.verdict in FLAGS and pair.better in self.names and pair.worse in self.names:
                losers.setdefault((pair.verdict, pair.better), []).append(pair.worse)
        return dict(sorted(losers.items(), key=lambda item: list(FLAGS).index(item[0][0])))

    @property
    def passes_over(self) -> bool:
        """Whether some bar skips a method."""
        return any(bar[-1] - bar[0] >= len(bar) for bar in self.bars)

    @cached_property
    def rank_width(self) -> float:
        return text_width(f"{self.comparison.ranks[self.labels[-1]]:.2f}", SMALL_SIZE) + RANK_PAD

    def margin(self, side: int) -> float:
        """The room that the labels need on the left (0) or the right (1) of the axis."""
        widest = max(
            text_width(line, weight=self._weight(label))
            for label in self.sides[side]
            for line in self.names[label]
        )
        return widest + LABEL_PAD + self.rank_width + LEAD

    def draw(self, sketch: Sketch, x_of: Callable[[float], float], ends: Sequence[float], y: float) -> float:
        """Draw from the axis at `y`, which runs between `ends`, outwards. Returns the outer edge."""
        on_axis = [x_of(self.comparison.ranks[label]) for label in self.labels]
        stems = dict(zip(self.labels, _fan_out(on_axis, *ends), strict=True))
        crowded = len(self.labels) > 20
        knee = y + self.direction * (20 if crowded else 8)
        edge = self._draw_bars(sketch, list(stems.values()), knee, crowded)
        edge = self._draw_flags(sketch, stems, edge)
        step, outer = 11 if crowded else 13, 0.0
        for side, labels in enumerate(self.sides):
            outwards = 1 if side else -1
            end = ends[side] + outwards * LEAD
            depth = 0.0
            for label in labels:
                further = NAME_LINE * (len(self.names[label]) - 1)
                level = edge + self.direction * (depth + step + further / 2)
                depth += step + further
                start, stem = (x_of(self.comparison.ranks[label]), y), stems[label]
                self._draw_method(sketch, label, [start, (stem, knee), (stem, level), (end, level)], outwards)
            outer = max(outer, depth)
        return edge + self.direction * (outer + 0.6 * step)

    def _weight(self, label: str) -> str:
        return "bold" if label in self.highlighted else "normal"

    def _draw_method(
        self, sketch: Sketch, label: str, stem: list[tuple[float, float]], outwards: int
    ) -> None:
        moved = self.comparison.counterparts.get(label, label) != label  # to another protocol
        pointed_out = label in self.highlighted
        color = GREEN if pointed_out else INK
        if moved:
            color = BLUE
        if ("spurious", label) in self.flagged:
            color = RED
        end, level = stem[-1]
        align = "left" if outwards > 0 else "right"
        thickness = 1.6 if pointed_out else 0.7
        sketch.line(
            *stem, color=MUTED if color == INK else color, linewidth=thickness, gid=self._id("stem", label)
        )
        sketch.markers(stem[0], color=color, marker="D" if moved else "o", markersize=3.6)
        rank = f"{self.comparison.ranks[label]:.2f}"
        sketch.text((end + outwards * RANK_PAD, level), rank, ha=align, size=SMALL_SIZE, color=MUTED)
        x, lines = end + outwards * (self.rank_width + LABEL_PAD), self.names[label]
        for number, line in enumerate(lines):
            at = (x, level + NAME_LINE * (number - (len(lines) - 1) / 2))
            name = None if number else self._id("name", label)
            sketch.text(at, line, ha=align, color=color, weight=self._weight(label), gid=name)

    def _draw_bars(self, sketch: Sketch, stems: list[float], y: float, crowded: bool) -> float:
        step, member = (6.0, SMALL_MEMBER) if crowded else (7.5, MEMBER)
        if control := self.comparison.control:  # its two bars meet at the control, in one row
            level, middle = y + self.direction * 5, self.labels.index(control.label)
            for number, bar in enumerate(self.bars, start=1):
                self._draw_bar(sketch, stems, bar, number, level, member)
            sketch.markers((stems[middle], level), **CONTROL, gid=f"{self._name}-control")
            return y + self.direction * step
        last_in_row: list[int] = []
        spacing = 2 if crowded else 0  # stems between two bars of one row
        for number, bar in enumerate(self.bars, start=1):
            free = [row for row, last in enumerate(last_in_row) if last + spacing < bar[0]]
            row = free[0] if free else len(last_in_row)
            last_in_row[row : row + 1] = [bar[-1]]
            self._draw_bar(sketch, stems, bar, number, y + self.direction * (5 + row * step), member)
        return y + self.direction * len(last_in_row) * step

    def _draw_bar(
        self,
        sketch: Sketch,
        stems: list[float],
        bar: list[int],
        number: int,
        y: float,
        member: dict[str, Any],
    ) -> None:
        runs = np.split(bar, np.flatnonzero(np.diff(bar) > 1) + 1)
        if len(runs) > 1:
            sketch.line((stems[bar[0]], y), (stems[bar[-1]], y), **PASSING)
        # NaN lifts the pen, so that the bar is solid only between neighbours that both belong to it.
        solid = [x for run in runs for x in (stems[run[0]], stems[run[-1]], np.nan)]
        sketch.line(*((x, y) for x in solid), **BAR, gid=f"{self._name}-bar-{number}")
        sketch.markers(*((stems[i], y) for i in bar), **member, gid=f"{self._name}-members-{number}")

    def _draw_flags(self, sketch: Sketch, stems: Mapping[str, float], y: float) -> float:
        for (verdict, winner), losers in self.flagged.items():
            y += self.direction * 13
            flag, start = FLAGS[verdict], stems[winner]
            ends = [stems[loser] for loser in losers]
            left, right = min(start, *ends), max(start, *ends)
            sketch.line((left, y), (right, y), **flag.line)
            sketch.markers((start, y), color=flag.color)
            sketch.markers(*((x, y) for x in ends), **flag.end, gid=self._id(verdict, winner))
            if (x := _place_word(text_width(verdict, SMALL_SIZE), left, right, stems.values())) is not None:
                box = {"facecolor": "white", "edgecolor": flag.color, "linewidth": 0.6, "pad": 1.5}
                sketch.text(
                    (x, y), verdict, ha="center", size=SMALL_SIZE, color=flag.color, bbox=box, zorder=5
                )
        return y + (self.direction * 2 if self.flagged else 0)

    @property
    def _name(self) -> str:
        return "lower" if self.direction > 0 else "upper"

    def _id(self, part: str, label: str) -> str:
        """Names the part in the SVG, for those who edit it."""
        return f"{self._name}-{part}-{self.labels.index(label) + 1}"


def _place_word(width: float, left: float, right: float, stems: Collection[float]) -> float | None:
    """Where no stem crosses the word: on the line, or else beside it. Failing that, the legend has to do."""
    room = width + 16
    low, high = max(pairwise(x for x in stems if left <= x <= right), key=lambda gap: gap[1] - gap[0])
    if high - low > room:
        return (low + high) / 2
    beside = [left - room / 2, right + room / 2]
    return next((x for x in beside if all(abs(x - stem) > room / 2 - 1 for stem in stems)), None)


def _fan_out(xs: Sequence[float], left: float, right: float) -> list[float]:
    """The ascending positions, pushed apart so that even tied methods have stems of their own."""
    gap = min(STEM_GAP, 0.85 * (right - left) / (len(xs) - 1))
    room = gap * np.arange(len(xs))
    slack = np.asarray(xs) - room
    balanced = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    return [float(x) for x in np.clip(balanced, left, right - room[-1]) + room]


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
