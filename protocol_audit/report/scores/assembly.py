"""Puts the report together: its sections in order, its files, and the content of `report.json`."""

from dataclasses import fields, replace
from functools import partial
from typing import Any

from protocol_audit.findings import FLAGS
from protocol_audit.report.data_files import render_csv
from protocol_audit.report.document import Bullets, Document, Figure, Section
from protocol_audit.report.figures.comparison import phone_figure
from protocol_audit.report.figures.waterfall import Chart
from protocol_audit.report.scores import estimates, optimism
from protocol_audit.report.scores.advice import advice_section, repeat_section, settings, versions
from protocol_audit.report.scores.bias import bias_section, draws_section, protocols_section
from protocol_audit.report.scores.calibration import calibration_section
from protocol_audit.report.scores.diagrams import diagrams_section, drawn_comparisons
from protocol_audit.report.scores.findings import (
    break_even_section,
    claims_section,
    findings_section,
    referee_section,
)
from protocol_audit.report.scores.hyperparameters import hyperparameters_section
from protocol_audit.report.scores.messages import referee_paragraphs
from protocol_audit.report.scores.opening import opening_of, paragraphs_of, verdict_of
from protocol_audit.report.scores.other_tests import other_tests_section
from protocol_audit.report.scores.pairs import pairs_section
from protocol_audit.report.scores.paper import (
    has_methods_paragraph,
    latex_files,
    paper_paragraph,
    paper_section,
    table_section,
)
from protocol_audit.report.scores.report import Report, shares_seen
from protocol_audit.report.scores.scores import scores_section
from protocol_audit.report.scores.sizes import aggregates_section, effect_sizes_section
from protocol_audit.report.scores.standing import bayes_section
from protocol_audit.scores import COLUMNS
from protocol_audit.stats.results import as_dict

# Beyond this many scores, the table would outweigh the rest of report.md.
MOST_SCORES_IN_MARKDOWN = 40


def document_of(report: Report) -> Document:
    opening, context = opening_with_figure(report), report.context
    scores, evidence = _on_splits(report) if report.on_splits else _across_datasets(report)
    bulky = [
        claims_section(report),
        findings_section(report, [*opening.verdict, *opening.warnings], paragraphs_of(report)),
        break_even_section(report),
        *evidence,
        protocols_section(report),
        *context.sections,
        hyperparameters_section(report),
        advice_section(report),
        repeat_section(report),
    ]
    sections = [
        referee_section(report),
        *scores,
        Section(
            "How the input was read",
            [Bullets(context.notes)] if context.notes else [],
            in_markdown=not context.from_run,
        ),
        *(replace(section, in_markdown=False) for section in bulky),
        table_section(report),
        paper_section(report),
    ]
    files = latex_files(report)
    if context.from_run:
        files["scores.csv"] = render_csv(report.every_score.reindex(columns=COLUMNS))
    sections = [section for section in sections if section.blocks]
    return replace(opening, sections=sections, data=json_of(report), files=files)


def _across_datasets(report: Report) -> tuple[list[Section], list[Section]]:
    """The sections of scores, which `report.md` may hold too, and those of the evidence."""
    few_scores = len(report.columns) * len(report.analysis.datasets) <= MOST_SCORES_IN_MARKDOWN
    evidence = [
        bias_section(report),
        diagrams_section(report),
        bayes_section(report),
        pairs_section(report),
        other_tests_section(report),
        effect_sizes_section(report),
        aggregates_section(report),
        estimates.estimates_section(report),
        optimism.optimism_section(report),
    ]
    return [replace(scores_section(report), in_markdown=few_scores)], evidence


def _on_splits(report: Report) -> tuple[list[Section], list[Section]]:
    scores = [
        estimates.estimates_section(report),
        optimism.optimism_section(report),
        estimates.differences_section(report, with_leads=not _opens_with_leads(report)),
    ]
    return scores, [calibration_section(report), optimism.waterfalls_section(report), draws_section(report)]


def _opens_with_leads(report: Report) -> bool:
    """A table of folds is there to compare methods, unless it shows a flaw."""
    return bool(report.reference and not report.context.from_run and not report.first.largest_flaw)


def opening_chart(report: Report) -> Chart:
    """The figure of a verdict on splits."""
    if _opens_with_leads(report):
        return estimates.leads_chart(report)
    return optimism.waterfall_chart(report, report.first, optimism.shown_method(report.first))


def opening_with_figure(report: Report) -> Document:
    """What a notebook shows."""
    return replace(opening_of(report), figure=_opening_figure(report))


def _opening_figure(report: Report) -> Figure | None:
    """On splits the largest flaw. Across data sets the gravest diagram or, without a flag, the bias."""
    if report.on_splits and _opens_with_leads(report):
        return estimates.leads_figure(report, "answer")
    if report.on_splits:
        return optimism.waterfall_figure(report, report.first, optimism.shown_method(report.first), "answer")
    unflagged = report.moved_bias and report.kinds.isdisjoint(FLAGS) and len(report.analysis.datasets) > 1
    section = bias_section(report) if unflagged else diagrams_section(report)
    figure = next((block for block in section.blocks if isinstance(block, Figure)), None)
    if figure and (comparison := drawn_comparisons(report).get(figure.name)):
        return replace(figure, draw_narrow=partial(phone_figure, report, comparison))
    return figure


def json_of(report: Report) -> dict[str, Any]:
    """The analysis goes in as it is, so that no number is worked out twice."""
    analysis, context = report.analysis, report.context
    figures = {comparison.id: name for name, comparison in drawn_comparisons(report).items()}
    data = {
        "verdict": verdict_of(report),
        "metric": analysis.metric,
        "higher_is_better": analysis.higher_is_better,
        "alpha": analysis.alpha,
        "replicates": analysis.replicates,
        "findings": [finding.to_dict() for finding in report.findings],
        "claims": analysis.answers,
        "bias": analysis.bias,
        "break_even": analysis.break_even,
        "referee": referee_paragraphs(report),
        "test_rows_seen": shares_seen(context),
        "comparisons": [
            {field.name: getattr(comparison, field.name) for field in fields(comparison)}
            | {"figure": figures.get(comparison.id)}
            for comparison in analysis.comparisons
        ],
        "margin": analysis.margin,
        "other_tests": analysis.other_tests,
        "effect_sizes": analysis.effect_sizes,
        "aggregates": analysis.aggregates,
        "columns": analysis.columns,
        "missing": analysis.missing,
        "notes": context.notes,
        "command": context.command or None,
        "settings": settings(report),
        "datasets": context.datasets or [{"name": name} for name in analysis.datasets],
        "versions": versions(report),
    }
    if analysis.by_dataset:
        for key in ("estimates", "optimism", "differences"):
            data[key] = [as_dict(entry) for one in analysis.by_dataset for entry in getattr(one, key)]
        data["waterfalls"] = [waterfall for one in analysis.by_dataset for waterfall in one.waterfalls]
    if has_methods_paragraph(report):
        data["methods_paragraph"] = paper_paragraph(report)
    return data | dict(context.data)
