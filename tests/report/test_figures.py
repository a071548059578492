from itertools import combinations

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from protocol_audit.report.figures.comparison import comparison_figure
from protocol_audit.report.figures.diagram import FLAGS
from protocol_audit.report.result import build_result
from protocol_audit.report.scores.diagrams import file_names
from protocol_audit.report.style import report_style

LONG = "A gradient-boosted ensemble of oblique trees with early stopping, variant "


def text_boxes(figure):
    renderer = FigureCanvasAgg(figure).get_renderer()
    texts = [*figure.texts, *(text for legend in figure.legends for text in legend.get_texts())]
    for ax in [*figure.axes, *figure.axes[0].child_axes]:
        texts += ax.texts
        if ax.axison:
            ax.apply_aspect(ax.get_axes_locator()(ax, renderer) if ax.get_axes_locator() else None)
            ax.get_tightbbox(renderer)
            texts += [*ax.get_xticklabels(), *ax.get_yticklabels(), ax.xaxis.label, ax._left_title]
    for legend in figure.legends:
        legend.draw(renderer)
    return [(text.get_text(), text.get_window_extent(renderer)) for text in texts if text.get_text()]


def assert_legible(figure, frame=None):
    boxes = text_boxes(figure)
    frame = frame or figure.bbox
    assert [
        text for text, box in boxes if not all(frame.padded(1).contains(*p) for p in box.get_points())
    ] == []
    corners = [(text, *box.padded(-0.5).extents) for text, box in boxes]
    overlaps = [
        (a[0], b[0])
        for a, b in combinations(corners, 2)
        if a[1] < b[3] and b[1] < a[3] and a[2] < b[4] and b[2] < a[4]
    ]
    assert overlaps == []


@pytest.mark.parametrize(
    "name", ["awkward", "masked", "scales", "averaged", "contradiction", "identical", "sixty"]
)
def test_no_label_is_cut_off_or_overlaps_another(report_of, name):
    report = report_of(name)
    with report_style():
        for figure in report.document.figures:
            assert_legible(report.figure(figure.name))


@pytest.mark.parametrize("k", [2, 3, 13, 21, 50])
@pytest.mark.parametrize("prefix", ["", LONG], ids=["short", "long"])
def test_diagrams_are_legible_from_2_to_50_methods(make_table, k, prefix):
    result = build_result(make_table([f"{prefix}{number}" for number in range(k)], n=8), firmness=False)
    with report_style():
        figure = comparison_figure(result._report, result.comparisons["reference"])
        assert_legible(figure)
    texts = figure.axes[0].texts
    assert len({text.get_text() for text in texts if text.get_gid()}) == k
    assert min(text.get_fontsize() for text in texts) >= 7


@pytest.mark.parametrize("size", [(3.3, 1.5), (10, 8)])
def test_a_diagram_fits_the_users_axes(result_of, size):
    figure = Figure(figsize=size)
    ax = figure.add_axes((0.1, 0.1, 0.8, 0.8))
    assert result_of("published").plot(ax=ax) is ax
    assert_legible(figure, ax.get_window_extent())
    assert tuple(figure.get_size_inches()) == size


def test_tied_methods_get_a_bar_that_can_be_seen(report_of):
    ax = report_of("published").figure("diagram-median-KRR").axes[0]
    (bar,) = (line for line in ax.lines if line.get_gid() == "lower-bar-1")
    start, end, _ = bar.get_transform().transform(bar.get_xydata())[:, 0] * 72 / ax.figure.dpi
    assert end - start > 10


def test_flags_differ_by_more_than_colour(report_of):
    assert len({flag.marker for flag in FLAGS.values()}) == len({f.dashes for f in FLAGS.values()}) == 3
    ax = report_of("published").figure("diagram-median-KRR").axes[0]
    assert "spurious" in [text.get_text() for text in ax.texts]


def test_figures_get_distinct_portable_file_names():
    names = file_names("diagram", ["a/B", "A b", "../a.b", "a-b-2", "模型", "模式", "x" * 300])
    assert len({stem.casefold() for stem in names.values()}) == 7
    assert all(
        stem.replace("-", "").isalnum() and stem.isascii() and len(stem) < 99 for stem in names.values()
    )
