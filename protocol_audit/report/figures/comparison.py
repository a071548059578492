"""A comparison's figure: its diagram and, for two columns, the paired plot beside it."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from protocol_audit.report.figures.diagram import Diagram
from protocol_audit.report.figures.paired import draw_paired, row_names
from protocol_audit.report.figures.sketch import POINTS_PER_INCH, SMALL_SIZE, text_width
from protocol_audit.report.style import WIDTH, report_style
from protocol_audit.report.subject import Subject
from protocol_audit.stats.results import Comparison

PAIRED_WIDTH = 150.0
PAIRED_BELOW, PAIRED_ABOVE = 40.0, 20.0


def comparison_figure(subject: Subject, comparison: Comparison, figure: Figure | None = None) -> Figure:
    """A figure of just the size that the comparison needs."""
    layout = _Layout(subject, comparison, WIDTH * POINTS_PER_INCH)
    figure = figure or Figure()
    figure.set_layout_engine("none")
    figure.set_size_inches(layout.width / POINTS_PER_INCH, layout.height / POINTS_PER_INCH)
    layout.paint(figure.add_axes((0, 0, 1, 1)))
    return figure


def plot_comparison(subject: Subject, comparison: Comparison, ax: Axes | None) -> Axes:
    """On the user's axes, or else on a new figure that pyplot shows."""
    if ax is not None:
        _draw_on(ax, subject, comparison)
        return ax
    from matplotlib import pyplot

    # Choosing a backend alters the settings, so it has to happen outside the report's style.
    figure = pyplot.figure()
    with report_style():
        return comparison_figure(subject, comparison, figure).axes[0]


def _draw_on(ax: Axes, subject: Subject, comparison: Comparison) -> None:
    """Draw on the user's axes, in their font, with smaller type if the axes are small."""
    box = ax.get_window_extent()
    width, height = (side * POINTS_PER_INCH / ax.figure.dpi for side in (box.width, box.height))
    natural = _Layout(subject, comparison, width)
    scale = min(width / natural.width, height / natural.height, 1)
    layout = _Layout(subject, comparison, width / scale)
    # In axes that are too tall, the drawing keeps its proportions.
    layout.height = max(layout.height, height / scale)
    layout.paint(ax, scale)


class _Layout:
    """Sizes are in points."""

    def __init__(self, subject: Subject, comparison: Comparison, width: float):
        self.subject, self.comparison = subject, comparison
        self.is_paired = len(comparison.ranks) == 2
        self.paired_height = beside = 0.0
        if self.is_paired:
            names = row_names(subject).values()
            beside = max((text_width(name, SMALL_SIZE) for name in names), default=8) + 18 + PAIRED_WIDTH
            self.paired_height = max(130, 10 * len(names)) + PAIRED_BELOW + PAIRED_ABOVE
        reference = subject.reference_for(comparison)
        self.diagram = Diagram(comparison, reference, subject.alpha, width - beside)
        self.width = self.diagram.sketch.width + beside
        self.height = max(self.diagram.sketch.height, self.paired_height)

    def paint(self, ax: Axes, scale: float = 1) -> None:
        self.diagram.sketch.enlarge(self.width, self.height)
        self.diagram.paint(ax, scale)
        if self.is_paired:
            bottom = (self.height - self.paired_height) / 2 + PAIRED_BELOW
            height = self.paired_height - PAIRED_BELOW - PAIRED_ABOVE
            left, width = self.width - PAIRED_WIDTH, PAIRED_WIDTH - 16
            box = (left / self.width, bottom / self.height, width / self.width, height / self.height)
            draw_paired(ax.inset_axes(box), self.subject, self.comparison, scale)
