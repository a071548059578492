"""Panels side by side that share one column of row names."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from protocol_audit.report.figures.sketch import POINTS_PER_INCH, TEXT_SIZE, short_names, text_width
from protocol_audit.report.style import GRID, WIDTH

MOST_NAMED = 60
GAP, BELOW, ABOVE, RIGHT = 20.0, 36.0, 20.0, 14.0


def row_panels(
    names: Sequence[str], titles: Sequence[str], *, legend: bool = False, row_height: float = 13
) -> tuple[Figure, list[Axes]]:
    """One panel for each title, in which row i lies at y = i, from the top. Very many rows go unnamed.

    With `legend`, there is room for one at the top of the figure.
    """
    named = len(names) <= MOST_NAMED
    shown = short_names(names, 36) if named else {}
    left = max(map(text_width, shown.values()), default=0) + 16
    rows_height = (len(names) + 0.4) * (row_height if len(names) <= 30 else 10.5) if named else 400
    above = (ABOVE if any(titles) else 6) + (18 if legend else 0)
    width, height = WIDTH * POINTS_PER_INCH, rows_height + BELOW + above
    panel_width = (width - left - RIGHT - GAP * (len(titles) - 1)) / len(titles)

    figure = Figure(figsize=(WIDTH, height / POINTS_PER_INCH))
    short_titles = short_names(titles, int(panel_width / 5.2))
    for index, title in enumerate(titles):
        start = left + index * (panel_width + GAP)
        ax = figure.add_axes((start / width, BELOW / height, panel_width / width, rows_height / height))
        ax.set(ylim=(len(names) - 0.3, -0.7), yticks=[])
        ax.set_title(short_titles[title], size=TEXT_SIZE + 0.5, y=1, pad=5)
        ax.spines["left"].set_visible(False)
        ax.xaxis.set_major_locator(MaxNLocator(max(2, int(panel_width / 42)), steps=[1, 2, 5, 10]))
        ax.grid(axis="x", color=GRID)
    # Plain text draws several times faster than tick labels.
    first = figure.axes[0]
    for row, name in enumerate(names if named else ()):
        place = first.get_yaxis_transform()
        first.text(
            -8 / panel_width, row, shown[name], size=TEXT_SIZE, ha="right", va="center", transform=place
        )
    return figure, figure.axes


def label_below(figure: Figure, text: str) -> None:
    """One label under all panels."""
    middle = (figure.axes[0].get_position().x0 + figure.axes[-1].get_position().x1) / 2
    figure.text(middle, 5 / (figure.get_figheight() * POINTS_PER_INCH), text, ha="center", size=TEXT_SIZE)


def legend_above(figure: Figure) -> None:
    """What the panels have labelled, each once."""
    entries = {}
    for ax in figure.axes:
        handles, labels = ax.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    figure.legend(entries.values(), entries, loc="upper right", ncols=len(entries), borderaxespad=0.2)
