"""Joins the analysis of each data set to the report of a run."""

from dataclasses import replace
from functools import partial
from typing import Any

from protocol_audit.findings import gravity
from protocol_audit.report import latex
from protocol_audit.report.document import Bullets, Document, Figure, Section
from protocol_audit.report.one_dataset.findings import answered, findings_of
from protocol_audit.report.one_dataset.methods_paragraph import methods_paragraph, methods_section
from protocol_audit.report.one_dataset.opening import is_about_too_few, opening_of, verdict_of
from protocol_audit.report.one_dataset.sections import (
    differences_section,
    estimates_section,
    estimates_table,
    optimism_section,
)
from protocol_audit.report.one_dataset.view import Sheet, Within
from protocol_audit.report.scores.advice import repeat_section
from protocol_audit.report.scores.assembly import record
from protocol_audit.report.scores.bias import protocols_section
from protocol_audit.report.scores.diagrams import diagrams_section
from protocol_audit.report.scores.findings import claims_section, findings_section
from protocol_audit.report.scores.hyperparameters import hyperparameters_section
from protocol_audit.report.scores.pairs import pairs_section
from protocol_audit.report.scores.paper import PARAGRAPH, PREVIEW, TABLE, preview_of
from protocol_audit.report.scores.report import Report
from protocol_audit.report.wording import sentences

MOST_FIGURES = 8


def joined(report: Report, within: Within) -> Report:
    """The report with the findings, answers and keys that come from each data set alone."""
    analysis, context = report.analysis, report.context
    # Nobody expects a test across one data set, so its absence is no finding.
    is_one = len(within.leading) == 1
    kept = [each for each in analysis.findings if not (is_one and is_about_too_few(each))]
    analysis = replace(
        analysis,
        findings=tuple(sorted([*findings_of(within), *kept], key=lambda finding: gravity(finding.kind))),
        answers=tuple(answered(answer, within) for answer in analysis.answers),
    )
    tested = any(each.repeats for sheet in within.sheets for each in sheet.optimism)
    sections = [estimates_section(within), *([optimism_section(within)] if tested else [])]
    context = replace(
        context,
        sections=context.sections if within.gives_verdict else [*context.sections, *sections],
        data={**context.data, **_json_keys(within)},
    )
    return replace(report, analysis=analysis, context=context)


def notebook_document(report: Report, within: Within) -> Document:
    """The opening with its figure."""
    best = within, within.first, within.first.methods[0]
    figure = replace(_figure("answer", *best), draw_narrow=partial(_draw, *best, narrow=True))
    return replace(opening_of(report, within), figure=figure)


def document_of(report: Report, within: Within) -> Document:
    opening = notebook_document(report, within)
    verdict = verdict_of(report, within)
    is_across = report.reference is not None and report.reference.testable
    brief = [estimates_section(within), optimism_section(within)]
    bulky = [
        differences_section(within),
        Section("The other waterfalls", _other_figures(within)),
        claims_section(report),
        findings_section(report, [*opening.verdict, *opening.warnings], verdict),
        protocols_section(report),
        *report.context.sections,
        *([diagrams_section(report), pairs_section(report)] if is_across else []),
        hyperparameters_section(report),
        Section(
            "Notes on the data and the protocols",
            [Bullets(report.context.notes)] if report.context.notes else [],
        ),
        repeat_section(report),
    ]
    sections = [*brief, *(replace(section, in_markdown=False) for section in bulky), methods_section(within)]
    data: dict[str, Any] = record(report) | {
        "verdict": verdict,
        "methods_paragraph": methods_paragraph(within),
    }
    if not is_across:
        data["comparisons"] = [comparison | {"figure": None} for comparison in data["comparisons"]]
    files = {
        TABLE: latex.booktabs(estimates_table(within, within.first), "scores") + "\n",
        PARAGRAPH: latex.prose(methods_paragraph(within)) + "\n",
        PREVIEW: preview_of(["answer"]),
    }
    return replace(
        opening, sections=[section for section in sections if section.blocks], data=data, files=files
    )


def _json_keys(within: Within) -> dict[str, list[Any]]:
    analyses = [sheet.analysis for sheet in within.sheets]
    return {
        key: [entry for analysis in analyses for entry in getattr(analysis, key)]
        for key in ("estimates", "optimism", "differences", "waterfalls")
    }


def _other_figures(within: Within) -> list[Figure]:
    others = [
        (sheet, method)
        for sheet in within.leading
        for method in sheet.methods
        if (sheet, method) != (within.first, within.first.methods[0])
        and any(each.method == method and each.shift for each in sheet.optimism)
    ]
    return [_figure(f"waterfall-{n}", within, *pair) for n, pair in enumerate(others[:MOST_FIGURES], start=2)]


def _figure(name: str, within: Within, sheet: Sheet, method: str) -> Figure:
    waterfall = next((each for each in sheet.analysis.waterfalls if each.method == method), None)
    if waterfall is None or all(step.start == step.end for step in waterfall.steps):
        caption = f"Each method's honest score on {sheet.dataset}."
    elif waterfall.combined:
        caption = sentences(
            f"From the score of {method} on {sheet.dataset} with all these flaws to its honest one. Each flaw"
            " gets the shift that it causes alone, and their overlap is shared in proportion to those"
            " shifts.",
            "Grey marks a flaw that is not shown to matter.",
        )
    else:
        caption = (
            f"Each bar runs from what a protocol reports for {method} on {sheet.dataset} to the honest score."
        )
    return Figure(name, caption, partial(_draw, within, sheet, method))


def _draw(within: Within, sheet: Sheet, method: str, narrow: bool = False) -> Any:
    from protocol_audit.report.one_dataset.figure import answer_figure  # matplotlib is slow to load

    return answer_figure(within, sheet, method, narrow=narrow)
