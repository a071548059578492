"""Puts the report together: its sections in order, its files, and the content of `report.json`."""

from dataclasses import fields, replace
from functools import partial
from typing import Any

from protocol_audit.findings import FLAGS
from protocol_audit.report.document import Document, Figure
from protocol_audit.report.figures.comparison import phone_figure
from protocol_audit.report.scores.advice import advice_section, repeat_section, settings, versions
from protocol_audit.report.scores.bias import bias_section, protocols_section
from protocol_audit.report.scores.diagrams import diagrams_section, drawn_comparisons
from protocol_audit.report.scores.findings import (
    break_even_section,
    claims_section,
    findings_section,
    referee_section,
)
from protocol_audit.report.scores.hyperparameters import hyperparameters_section
from protocol_audit.report.scores.opening import opening_of, verdict_of
from protocol_audit.report.scores.other_tests import other_tests_section
from protocol_audit.report.scores.pairs import pairs_section
from protocol_audit.report.scores.paper import latex_files, paper_section
from protocol_audit.report.scores.report import Report, shares_seen
from protocol_audit.report.scores.scores import scores_section
from protocol_audit.report.scores.sizes import aggregates_section, effect_sizes_section
from protocol_audit.report.scores.standing import bayes_section
from protocol_audit.report.scores.verdict import paragraphs_of
from protocol_audit.report.spreadsheet import render_csv
from protocol_audit.scores import COLUMNS

# Beyond this many scores, the table would outweigh the rest of report.md.
MOST_SCORES_IN_MARKDOWN = 40


def audit_document(report: Report) -> Document:
    opening = notebook_document(report)
    few_scores = len(report.columns) * len(report.analysis.datasets) <= MOST_SCORES_IN_MARKDOWN
    brief = [referee_section(report), replace(scores_section(report), in_markdown=few_scores)]
    bulky = [
        claims_section(report),
        findings_section(report, [*opening.verdict, *opening.warnings], paragraphs_of(report)),
        break_even_section(report),
        bias_section(report),
        protocols_section(report),
        *report.context.sections,
        diagrams_section(report),
        bayes_section(report),
        pairs_section(report),
        other_tests_section(report),
        effect_sizes_section(report),
        aggregates_section(report),
        hyperparameters_section(report),
        advice_section(report),
        paper_section(report),
        repeat_section(report),
    ]
    sections = [*brief, *(replace(section, in_markdown=False) for section in bulky)]
    files = latex_files(report)
    if report.context.from_run:
        files["scores.csv"] = render_csv(report.scores.reindex(columns=COLUMNS))
    return replace(
        opening,
        sections=[section for section in sections if section.blocks],
        data=record(report),
        files=files,
    )


def notebook_document(report: Report) -> Document:
    """The opening with its figure: the gravest diagram or, where an audit flags nothing, the bias."""
    unflagged = report.moved_bias and report.kinds.isdisjoint(FLAGS) and not report.by_split
    section = bias_section(report) if unflagged else diagrams_section(report)
    figure = next((block for block in section.blocks if isinstance(block, Figure)), None)
    if figure and (comparison := drawn_comparisons(report).get(figure.name)):
        figure = replace(figure, draw_narrow=partial(phone_figure, report, comparison))
    return replace(opening_of(report), figure=figure)


def record(report: Report) -> dict[str, Any]:
    analysis, context = report.analysis, report.context
    figures = {comparison.id: name for name, comparison in drawn_comparisons(report).items()}
    return {
        "verdict": verdict_of(report),
        "metric": analysis.metric,
        "higher_is_better": analysis.higher_is_better,
        "alpha": analysis.alpha,
        "findings": [finding.to_dict() for finding in report.findings],
        "claims": analysis.answers,
        "bias": analysis.bias,
        "break_even": analysis.break_even,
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
        **context.data,
    }
