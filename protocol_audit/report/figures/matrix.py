"""Every method against every other, one cell for each pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from protocol_audit.report import phrases
from protocol_audit.report.figures.diagram import FLAGS, MOST_METHODS, NAME_LINE
from protocol_audit.report.figures.sketch import (
    EDGE,
    LINE,
    SMALL_SIZE,
    Sketch,
    lines_of,
    one_line,
    text_width,
    wrap,
)
from protocol_audit.report.scores.report import Report
from protocol_audit.report.style import BLUE, GREEN, INK, MUTED, WASH
from protocol_audit.report.wording import capitalised, count, number, p_value
from protocol_audit.stats import Comparison, Pair

MOST_WRITTEN = 8
"""With more methods, the cells are too small for numbers."""

WRITTEN_CELL = (58.0, 35.0)
SMALLEST_CELL, LARGEST_CELL, CELLS_WIDTH = 11.5, 24.0, 360.0
NARROWEST = 330.0
GUTTER = 0.5
DOT: dict[str, Any] = {"markersize": 2}
"""Marks an equivalent pair, which may have a winner too."""


@dataclass(frozen=True)
class Shade:
    """Wins are dark and losses light, so that they differ in grey too."""

    color: str
    ink: str
    meaning: str


WINS = Shade(BLUE, "#ffffff", "row beats column")
LOSES = Shade("#f0b650", INK, "column beats row")
EQUIVALENT = Shade("#bfe3d4", INK, "equivalent")
UNDECIDED = Shade("#e9ecf0", MUTED, "not told apart")


def matrix_figure(report: Report, comparison: Comparison) -> Figure:
    return matrix_sketch(report, comparison).figure()


def matrix_sketch(report: Report, comparison: Comparison) -> Sketch:
    return _Matrix(report, comparison).sketch


class _Matrix:
    """Rows and columns are in rank order. Sizes are in points."""

    def __init__(self, report: Report, comparison: Comparison):
        self.report, self.comparison = report, comparison
        self.highlighted = report.analysis.highlighted
        self.labels = comparison.leading(MOST_METHODS, self.highlighted)
        self.names = [lines_of(label) for label in self.labels]
        self.is_written = len(self.labels) <= MOST_WRITTEN
        side = min(max(CELLS_WIDTH / len(self.labels), SMALLEST_CELL), LARGEST_CELL)
        self.cell_width, height = WRITTEN_CELL if self.is_written else (side, side)
        self.cell_height = max(height, NAME_LINE * max(map(len, self.names)) + 1)

        widest = max(text_width(line, weight="bold") for lines in self.names for line in lines)
        self.is_numbered = widest > self.cell_width - 3 or not self.is_written
        self.name_end = EDGE + max(widest, 20)
        self.rank_end = self.name_end + 31
        self.left = self.rank_end + (20 if self.is_numbered else 5)
        self.sketch = Sketch(max(self.left + self.cell_width * len(self.labels) + EDGE, NARROWEST), top=-20)
        self.shades: set[Shade] = set()
        self.flags: set[str] = set()
        self._draw_names()
        self._draw_cells()
        self._draw_legend()

    def _centre(self, row: int, column: int) -> tuple[float, float]:
        return self.left + (column + 0.5) * self.cell_width, (row + 0.5) * self.cell_height

    def _draw_names(self) -> None:
        sketch = self.sketch
        sketch.text((self.rank_end, -8), "mean rank", ha="right", size=SMALL_SIZE, color=MUTED)
        for index, (label, lines) in enumerate(zip(self.labels, self.names, strict=True)):
            x, y = self._centre(index, index)
            style = {"color": GREEN, "weight": "bold"} if label in self.highlighted else {}
            for place, line in enumerate(lines):
                level = y + NAME_LINE * (place - (len(lines) - 1) / 2)
                sketch.text((self.name_end, level), line, ha="right", **style)
            rank = f"{self.comparison.ranks[label]:.2f}"
            sketch.text((self.rank_end, y), rank, ha="right", size=SMALL_SIZE, color=MUTED)
            if self.is_numbered:
                small = {"size": SMALL_SIZE} | style
                sketch.text((self.left - 4, y), str(index + 1), ha="right", **small)
                sketch.text((x, -8), str(index + 1), ha="center", **small)
            else:
                sketch.text((x, -8), one_line(label), ha="center", **style)
        sketch.bottom = self.cell_height * len(self.labels)

    def _draw_cells(self) -> None:
        position = {label: index for index, label in enumerate(self.labels)}
        for pair in self.comparison.pairs:
            if pair.better in position and pair.worse in position:
                self._draw_cell(pair, position[pair.better], position[pair.worse], mirrored=False)
                self._draw_cell(pair, position[pair.worse], position[pair.better], mirrored=True)
        right, bottom = self.left + self.cell_width * len(self.labels), self.sketch.bottom
        for index in (position[label] for label in self.highlighted if label in position):
            top, end = index * self.cell_height, (index + 1) * self.cell_height
            frame = [(self.left, top), (right, top), (right, end), (self.left, end), (self.left, top)]
            self.sketch.line(*frame, color=GREEN, linewidth=1.4, solid_capstyle="projecting")
        self.sketch.bottom = bottom + 6

    def _draw_cell(self, pair: Pair, row: int, column: int, *, mirrored: bool) -> None:
        shade = _shade(pair, mirrored=mirrored)
        self.shades.add(shade)
        x, y = self._centre(row, column)
        across, down = self.cell_width / 2 - GUTTER, self.cell_height / 2 - GUTTER
        self.sketch.box(x - across, y - down, x + across, y + down, shade.color)
        if self.is_written:
            lines = self._numbers(pair, mirrored=mirrored)
            start = y - LINE * len(lines) / 2
            self.sketch.write(lines, start, x, ha="center", size=SMALL_SIZE, color=shade.ink)
        corner = (x + across - 4.5, y - down + 4.5) if self.is_written else (x, y)
        if pair.verdict in FLAGS and not mirrored:
            self.flags.add(pair.verdict)
            self.sketch.markers(corner, **FLAGS[pair.verdict].end)
        elif pair.equivalent:
            self.shades.add(EQUIVALENT)
            self.sketch.markers(corner, color=shade.ink, **DOT)

    def _numbers(self, pair: Pair, *, mirrored: bool) -> list[str]:
        counts, alpha = [pair.wins, pair.ties, pair.losses], self.report.alpha
        lines = ["/".join(map(str, reversed(counts) if mirrored else counts))]
        if self.report.analysis.commensurable:
            mean = pair.mean_difference
            lines.insert(0, phrases.cell(mean and (-mean if mirrored else mean), _signed))
        if pair.bayes:
            lines.append(phrases.probability(pair.bayes.worse if mirrored else pair.bayes.better, alpha))
        elif pair.p is not None and not phrases.is_untested(self.comparison):
            lines.append(p_value(pair.p, alpha))
        return lines

    def _draw_legend(self) -> None:
        sketch, x = self.sketch, EDGE
        # Each key is a meaning, the colour of its cell, and the style of any marker on that.
        keys: list[tuple[str, str, dict[str, Any] | None]] = [
            (shade.meaning, shade.color, DOT if shade == EQUIVALENT else None)
            for shade in (WINS, LOSES, EQUIVALENT, UNDECIDED)
            if shade in self.shades
        ]
        keys += [(verdict, WASH, flag.end) for verdict, flag in FLAGS.items() if verdict in self.flags]
        for meaning, color, marker in keys:
            needed = 13 + text_width(meaning, SMALL_SIZE)
            if x + needed > sketch.width - EDGE:
                x, sketch.bottom = EDGE, sketch.bottom + LINE
            y = sketch.bottom + LINE / 2
            sketch.box(x, y - 4.5, x + 9, y + 4.5, color)
            if marker:
                sketch.markers((x + 4.5, y), **marker)
            sketch.write([meaning], sketch.bottom, x + 13, size=SMALL_SIZE)
            x += needed + 12
        facts = wrap(self._facts(), sketch.width - 2 * EDGE, SMALL_SIZE)
        sketch.bottom = sketch.write(facts, sketch.bottom + LINE + 2, size=SMALL_SIZE, color=MUTED) + 4

    def _facts(self) -> Sequence[str]:
        comparison, analysis = self.comparison, self.report.analysis
        test = capitalised(phrases.name_of_test(comparison))
        datasets = count(comparison.n_datasets, "data set")
        facts = [
            f"{test}, α = {analysis.alpha:g}, N = {datasets}.",
            phrases.outcome(comparison, analysis.alpha),
        ]
        if comparison.role != "reference":
            facts.insert(0, f"{comparison.name}.")
        if analysis.margin:
            facts.append(f"Margin ±{analysis.margin:g}.")
        if self.is_written:
            parts = [f"mean lead{self.report.unit_note}"] if analysis.commensurable else []
            parts.append("wins/ties/losses")
            if comparison.pairs[0].bayes:
                parts.append("probability of being better")
            else:
                parts.append("p-value")
            facts.append(f"Each cell has the row's {', '.join(parts)}.")
        if any(pair.verdict == "mixed-protocols" for pair in comparison.pairs):
            facts.append("Mixed protocols: a win may come from the protocol.")
        if len(self.labels) < len(comparison.ranks):
            facts.append(f"Shown: {len(self.labels)} of {len(comparison.ranks):,} methods, the best first.")
        return facts


def _shade(pair: Pair, *, mirrored: bool) -> Shade:
    """A `mirrored` cell is in the row of the worse of the pair."""
    if pair.significant:
        return LOSES if mirrored else WINS
    return EQUIVALENT if pair.equivalent else UNDECIDED


def _signed(value: float) -> str:
    return f"+{number(value)}" if value > 0 else number(value)
