"""A comparison's figure: its diagram and, for two columns, the paired plot beside it. Or its matrix."""

from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from protocol_audit.known_tests import TESTS
from protocol_audit.report.base import in_pyplot
from protocol_audit.report.figures.diagram import Diagram
from protocol_audit.report.figures.matrix import matrix_sketch
from protocol_audit.report.figures.paired import axis_name, draw_paired, row_names
from protocol_audit.report.figures.sketch import POINTS_PER_INCH, SMALL_SIZE, Sketch, text_width
from protocol_audit.report.scores.report import Report
from protocol_audit.report.style import WIDTH
from protocol_audit.stats.results import Comparison

TEXT_WIDTH = 345.0
"""Points: the width of the text in LaTeX's article class."""

PHONE_WIDTH = 290.0
"""Points: narrow enough that the type stays legible on a phone."""

PAIRED_WIDTH = 150.0
PAIRED_BELOW, PAIRED_ABOVE = 31.0, 20.0
MOST_IN_A_MESH = 20


def is_matrix(comparison: Comparison) -> bool:
    """Whether a matrix stands in for the diagram. Many bars that skip methods make a mesh."""
    return len(comparison.ranks) > MOST_IN_A_MESH and not (
        TESTS[comparison.test].by_rank_gap or comparison.control
    )


def comparison_sketch(report: Report, comparison: Comparison) -> Sketch:
    """The diagram or its matrix, without the paired plot."""
    if is_matrix(comparison):
        return matrix_sketch(report, comparison)
    return _diagram(report, comparison, TEXT_WIDTH).sketch


def comparison_figure(report: Report, comparison: Comparison, figure: Figure | None = None) -> Figure:
    """A figure of just the size that the comparison needs."""
    return _figure_of(_lay_out(report, comparison, WIDTH * POINTS_PER_INCH), figure or Figure())


def _figure_of(layout: "_Layout | _MatrixLayout", figure: Figure) -> Figure:
    figure.set_layout_engine("none")
    figure.set_size_inches(layout.width / POINTS_PER_INCH, layout.height / POINTS_PER_INCH)
    layout.paint(figure.add_axes((0, 0, 1, 1)))
    return figure


def phone_figure(report: Report, comparison: Comparison) -> Figure:
    """The same for a narrow screen, with the paired plot under the diagram."""
    if len(comparison.ranks) > 2:
        return _figure_of(_lay_out(report, comparison, PHONE_WIDTH), Figure())
    diagram, wide = _diagram(report, comparison, PHONE_WIDTH), _Layout(report, comparison, PHONE_WIDTH)
    width, height = diagram.sketch.width, diagram.sketch.height + wide.paired_height
    figure = Figure(figsize=(width / POINTS_PER_INCH, height / POINTS_PER_INCH))
    diagram.paint(figure.add_axes((0, wide.paired_height / height, 1, diagram.sketch.height / height)), 1)
    plot_height = wide.paired_height - wide.below - PAIRED_ABOVE
    box = (1 - (PAIRED_WIDTH + 16) / width, wide.below / height, PAIRED_WIDTH / width, plot_height / height)
    draw_paired(figure.add_axes(box), report, comparison, 1)
    return figure


def plot_comparison(report: Report, comparison: Comparison, ax: Axes | None) -> Axes:
    """On the user's axes, or else on a new figure that pyplot shows."""
    if ax is None:
        return in_pyplot(partial(comparison_figure, report, comparison))
    _draw_on(ax, report, comparison)
    return ax


def _draw_on(ax: Axes, report: Report, comparison: Comparison) -> None:
    """Draw on the user's axes, in their font, with smaller type if the axes are small."""
    box = ax.get_window_extent()
    width, height = (side * POINTS_PER_INCH / ax.figure.dpi for side in (box.width, box.height))
    natural = _lay_out(report, comparison, width)
    scale = min(width / natural.width, height / natural.height, 1)
    layout = _lay_out(report, comparison, width / scale)
    # In axes that are too tall, the drawing keeps its proportions.
    layout.height = max(layout.height, height / scale)
    layout.paint(ax, scale)


def _diagram(report: Report, comparison: Comparison, width: float) -> Diagram:
    reference = report.reference_for(comparison)
    return Diagram(comparison, reference, report.alpha, width, report.analysis.highlighted)


def _lay_out(report: Report, comparison: Comparison, width: float) -> "_Layout | _MatrixLayout":
    if is_matrix(comparison):
        return _MatrixLayout(matrix_sketch(report, comparison), width)
    return _Layout(report, comparison, width)


class _MatrixLayout:
    def __init__(self, sketch: Sketch, width: float):
        self.sketch, self.width, self.height = sketch, max(width, sketch.width), sketch.height

    def paint(self, ax: Axes, scale: float = 1) -> None:
        self.sketch.enlarge(self.width, self.height)
        self.sketch.paint(ax, scale)


class _Layout:
    """Sizes are in points."""

    def __init__(self, report: Report, comparison: Comparison, width: float):
        self.report, self.comparison = report, comparison
        self.is_paired = len(comparison.ranks) == 2
        self.paired_height = beside = 0.0
        self.below = PAIRED_BELOW + 9 * len(axis_name(comparison))
        if self.is_paired:
            names = row_names(report).values()
            beside = max((text_width(name, SMALL_SIZE) for name in names), default=8) + 18 + PAIRED_WIDTH
            self.paired_height = max(130, 10 * len(names)) + self.below + PAIRED_ABOVE
        self.diagram = _diagram(report, comparison, width - beside)
        self.width = self.diagram.sketch.width + beside
        self.height = max(self.diagram.sketch.height, self.paired_height)

    def paint(self, ax: Axes, scale: float = 1) -> None:
        self.diagram.sketch.enlarge(self.width, self.height)
        self.diagram.paint(ax, scale)
        if self.is_paired:
            bottom = (self.height - self.paired_height) / 2 + self.below
            height = self.paired_height - self.below - PAIRED_ABOVE
            left, width = self.width - PAIRED_WIDTH, PAIRED_WIDTH - 16
            box = (left / self.width, bottom / self.height, width / self.width, height / self.height)
            draw_paired(ax.inset_axes(box), self.report, self.comparison, scale)
