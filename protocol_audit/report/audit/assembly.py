"""Puts the sections in order."""

from functools import partial
from typing import Any

from protocol_audit.report.audit.record import record
from protocol_audit.report.audit.verdict import verdict_of
from protocol_audit.report.document import Callout, Document, Figure, Section
from protocol_audit.report.spreadsheet import render_csv
from protocol_audit.report.subject import Subject
from protocol_audit.scores import COLUMNS


def audit_document(subject: Subject) -> Document:
    context = subject.context
    figures = [
        Figure(f"diagram-{number}", comparison.name, partial(_draw, subject, comparison))
        for number, comparison in enumerate(subject.by_importance[:4], start=1)
    ]
    sections = [
        Section("Ranks", figures),
        Section("Findings", [Callout(finding.kind, finding.message) for finding in subject.findings[:50]]),
        *context.sections,
    ]
    files = {"scores.csv": render_csv(subject.scores.reindex(columns=COLUMNS))} if context.from_run else {}
    return Document(context.title or "Audit", verdict_of(subject), sections, record(subject), files)


def _draw(*arguments: Any) -> Any:
    from protocol_audit.report.figures.comparison import comparison_figure

    return comparison_figure(*arguments)
