"""The calibration plot: whether the honest models' probabilities can be taken at their word."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from protocol_audit.report import phrases, style
from protocol_audit.report.document import Figure, Paragraph, Section
from protocol_audit.report.scores.report import Report
from protocol_audit.report.wording import sentences
from protocol_audit.stats.reliability import Bin, calibration_curve

if TYPE_CHECKING:
    import matplotlib.figure

FIGURE = "calibration"
MOST_CURVES = 4


def calibration_section(report: Report) -> Section:
    title = "Calibration of the probabilities"
    if not (predictions := probabilities_by_method(report)):
        return Section(title, [])
    one = report.first
    facts, shown = report.context.data_facts[one.dataset], dict(list(predictions.items())[:MOST_CURVES])
    curves = {name: _curve(rows, facts.positive, facts.n_units, report.alpha) for name, rows in shown.items()}
    if facts.positive is None:
        axes = "Probability given to the predicted class", "Share of predictions that were right"
    else:
        axes = f"Predicted probability of {facts.positive}", f"Observed share of {facts.positive}"
    explanation = sentences(
        "Of the rows to which a well calibrated model gives a probability of 0.8, about 80% turn out so.",
        "Its points lie on the diagonal. Points below it are probabilities that were too high.",
    )
    caption = sentences(
        f"Calibration{report.on(one)}, from the honest protocol's predictions for test rows.",
        f"Each point is a bin of about as many predictions, with its {phrases.level(report.alpha)} interval.",
        phrases.shown_of(len(shown), len(predictions), "methods", "these scored best"),
    )
    return Section(title, [Paragraph(explanation), Figure(FIGURE, caption, partial(_draw, curves, *axes))])


def probabilities_by_method(report: Report) -> dict[str, pd.DataFrame]:
    """The predictions of each method that gives probabilities on the opening data set, the best first."""
    if not report.on_splits or report.context.predictions is None:
        return {}
    one, table = report.first, report.context.predictions()
    found = {}
    for score in one.methods:
        rows = table[(table["dataset"] == one.dataset) & (table["method"] == score.method)]
        rows = rows.dropna(axis="columns", how="all")
        if score.method != report.context.dummy and not _probabilities(rows).empty:
            found[score.method] = rows
    return found


def _probabilities(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.filter(regex=r"^p\(")


def _curve(rows: pd.DataFrame, positive: str | None, n_units: int, alpha: float) -> list[Bin]:
    """Of the positive class or, among several classes, of the likeliest one in each row."""
    probabilities, truth = _probabilities(rows), "p(" + rows["target"].astype(str) + ")"
    if positive is None:
        chance, event = probabilities.max(axis="columns"), probabilities.idxmax(axis="columns")
    else:
        chance, event = probabilities[f"p({positive})"], f"p({positive})"
    # Forward splits and a single hold-out set test only some of the rows.
    return calibration_curve(chance, truth == event, min(n_units, rows["row"].nunique()), alpha)


def _draw(curves: Mapping[str, Sequence[Bin]], x_label: str, y_label: str) -> matplotlib.figure.Figure:
    figure = style.new_figure(height=3.8)
    ax = figure.subplots()
    ax.plot([0, 1], [0, 1], color=style.FAINT, linestyle="--", linewidth=1, label="perfect calibration")
    for (name, curve), colour, marker in zip(curves.items(), style.PALETTE, style.MARKERS, strict=False):
        predicted, observed, low, high = np.array(
            [(each.predicted, each.observed, each.interval.low, each.interval.high) for each in curve]
        ).T
        ax.vlines(predicted, low, high, color=colour, alpha=0.35, linewidth=1)
        ax.plot(predicted, observed, color=colour, marker=marker, label=name, clip_on=False)
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel=x_label, ylabel=y_label, aspect="equal")
    ax.grid()
    ax.legend(loc="upper left", bbox_to_anchor=(1.03, 1))
    return figure
