"""Puts the sections in order."""

from protocol_audit.report.audit.advice import advice_section, repeat_section
from protocol_audit.report.audit.bias import bias_section, protocols_section
from protocol_audit.report.audit.diagrams import diagrams_section
from protocol_audit.report.audit.findings import break_even_section, claims_section, findings_section
from protocol_audit.report.audit.hyperparameters import hyperparameters_section
from protocol_audit.report.audit.pairs import pairs_section
from protocol_audit.report.audit.paper import latex_files, paper_section
from protocol_audit.report.audit.record import record
from protocol_audit.report.audit.scores import scores_section
from protocol_audit.report.audit.verdict import tone_of, verdict_of
from protocol_audit.report.document import Document, Figure, Section
from protocol_audit.report.spreadsheet import render_csv
from protocol_audit.report.subject import Subject
from protocol_audit.scores import COLUMNS
from protocol_audit.stats.wording import count, listed


def audit_document(subject: Subject) -> Document:
    sections = [
        diagrams_section(subject),
        claims_section(subject),
        findings_section(subject),
        break_even_section(subject),
        bias_section(subject),
        protocols_section(subject),
        *subject.context.sections,
        scores_section(subject),
        hyperparameters_section(subject),
        pairs_section(subject),
        advice_section(subject),
        paper_section(subject),
        repeat_section(subject),
    ]
    files = latex_files(subject)
    if subject.context.from_run:
        files["scores.csv"] = render_csv(subject.scores.reindex(columns=COLUMNS))
    return _document(subject, sections, record(subject), files)


def notebook_document(subject: Subject) -> Document:
    """The verdict and the leading figures."""
    diagrams = diagrams_section(subject)
    figures = [block for block in diagrams.blocks if isinstance(block, Figure)]
    return _document(subject, [Section(diagrams.title, figures)], {}, {})


def _document(
    subject: Subject, sections: list[Section], data: dict[str, object], files: dict[str, str]
) -> Document:
    analysis = subject.analysis
    methods = listed(subject.methods) if len(subject.methods) <= 4 else f"{len(subject.methods):,} methods"
    kind = "Audit" if analysis.bias else "Comparison" if subject.reference else "Evaluation"
    datasets = (
        analysis.datasets[0] if len(analysis.datasets) == 1 else count(len(analysis.datasets), "data set")
    )
    return Document(
        title=subject.context.title or f"{kind} of {methods}",
        subtitle=f"{datasets} · {subject.measure} · α = {analysis.alpha:g}",
        verdict=verdict_of(subject),
        tone=tone_of(subject),
        sections=[section for section in sections if section.blocks],
        data=data,
        files=files,
    )
