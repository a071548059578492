"""The look that all figures share. Importing this does not import matplotlib."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

INK = "#1c2430"
MUTED = "#5f6b7a"
FAINT = "#aab2bd"
GRID = "#e4e7ec"
WASH = "#f4f6f9"

# After Okabe and Ito's palette, which readers with any common colour blindness can tell apart.
BLUE = "#0067a5"
RED = "#c8431a"
GREEN = "#008a64"
AMBER = "#c98500"
PURPLE = "#a8558f"
SKY = "#56b4e9"
PALETTE = (BLUE, RED, GREEN, AMBER, PURPLE, SKY)
MARKERS = ("o", "s", "^", "D", "v", "P")
"""To go with the palette, so that no figure speaks by colour alone."""

WIDTH = 7.0
"""Inches: the text width of a two-column paper."""

FONT_SIZE = 9.0

# DejaVu Sans ships with matplotlib but has no East Asian scripts; these fill in where installed.
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "WenQuanYi Zen Hei",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
)

_SETTINGS: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.color": INK,
    "text.parse_math": False,  # A name with two dollar signs is no formula.
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.8,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": FONT_SIZE + 1,
    "axes.titlelocation": "left",
    "grid.color": GRID,
    "legend.frameon": False,
    "legend.fontsize": FONT_SIZE - 1,
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelsize": FONT_SIZE - 1,
    "ytick.labelsize": FONT_SIZE - 1,
    "pdf.fonttype": 42,  # Publishers reject the default, Type 3.
    "svg.fonttype": "none",  # Text stays text, which can be searched and edited.
    "svg.hashsalt": "protocol-audit",  # Otherwise the ids in an SVG are random.
}


@contextmanager
def report_style() -> Iterator[None]:
    """Draw with the report's settings, whatever the user's are, and put theirs back afterwards."""
    import matplotlib
    from matplotlib.font_manager import fontManager

    installed = {font.name for font in fontManager.ttflist}
    with matplotlib.rc_context(), warnings.catch_warnings():
        # The SVG keeps such letters as text, for the browser's fonts to show.
        warnings.filterwarnings("ignore", message="Glyph .* missing from|Matplotlib currently does not")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_SETTINGS)
        matplotlib.rcParams["font.family"] = ["sans-serif", *(f for f in _FALLBACK_FONTS if f in installed)]
        matplotlib.rcParams["axes.prop_cycle"] = f"cycler(color={list(PALETTE)})"
        yield


def new_figure(width: float = WIDTH, height: float = 3.2, *, constrained: bool = True) -> Figure:
    """A figure that pyplot knows nothing of, so that no window opens and no backend is chosen."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained" if constrained else None)


def plain_log_ticks(axis: Axis) -> None:
    """Label a logarithmic axis 0.1, 1, 10. Its default labels are formulas, which the style turns off."""
    from matplotlib.ticker import NullFormatter, StrMethodFormatter

    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())
