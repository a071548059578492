"""Puts the sections of the report on folds in order."""

from dataclasses import replace
from functools import partial
from typing import Any

from protocol_audit.report import latex, phrases
from protocol_audit.report.document import Block, Bullets, Document, Figure, Paragraph, Quote, Section
from protocol_audit.report.folds.figures import MOST_LEADS, leads_figure, posteriors_figure
from protocol_audit.report.folds.opening import (
    Folds,
    opening_of,
    pairs_section,
    paragraphs_of,
    standing_table,
    verdict_of,
)
from protocol_audit.report.scores.advice import repeat_section
from protocol_audit.report.scores.assembly import record
from protocol_audit.report.scores.bias import bias_section
from protocol_audit.report.scores.paper import PARAGRAPH, PREVIEW, TABLE, preview_of
from protocol_audit.report.scores.report import Report
from protocol_audit.report.wording import sentences


def notebook_document(report: Report, folds: Folds) -> Document:
    """The opening with its figure."""
    caption = sentences(
        f"How far {folds.series[0].label} leads each other method. A filled dot is a win that the test shows,"
        " and each small tick is one split.",
        "The test allows for the number of pairs, and the intervals do not." if folds.differences[1:] else "",
        "The shaded band is the margin." if report.analysis.margin else "",
        phrases.shown_of(MOST_LEADS, len(folds.of_the_best), "methods"),
    )
    figure = Figure("answer", caption, partial(leads_figure, report, folds))
    return replace(opening_of(report, folds), figure=figure)


def document_of(report: Report, folds: Folds) -> Document:
    paragraph = " ".join(paragraphs_of(report, folds))
    files = f"{PARAGRAPH} holds this paragraph and {TABLE} the table, which needs booktabs."
    bulky = [
        bias_section(report),
        Section("Posteriors", _posteriors(report, folds)),
        Section("How the input was read", [Bullets(report.context.notes)]),
        Section("For a paper", [Quote(paragraph), Paragraph(files)]),
        repeat_section(report),
    ]
    sections = [pairs_section(report, folds), *(replace(section, in_markdown=False) for section in bulky)]
    data: dict[str, Any] = record(report) | {"verdict": verdict_of(report, folds)}
    data["comparisons"] = [comparison | {"figure": None} for comparison in data["comparisons"]]
    return replace(
        notebook_document(report, folds),
        sections=[section for section in sections if section.blocks],
        data=data,
        files={
            TABLE: latex.booktabs(standing_table(report, folds), "scores") + "\n",
            PARAGRAPH: latex.prose(paragraph) + "\n",
            PREVIEW: preview_of(["answer"]),
        },
    )


def _posteriors(report: Report, folds: Folds) -> list[Block]:
    if not any(pair.bayes for pair in folds.of_the_best):
        return []
    caption = f"The posterior of the mean lead of {folds.series[0].label} over its nearest rivals."
    return [Figure("posteriors", caption, partial(posteriors_figure, report, folds))]
