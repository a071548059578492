"""What a reader gets first: the answer, a small table, the warnings and the next step, in 200 words."""

from dataclasses import replace

from protocol_audit.report.document import Document
from protocol_audit.report.run_warnings import warnings_of
from protocol_audit.report.scores.advice import TOO_FEW, next_steps
from protocol_audit.report.scores.bias import brief_table
from protocol_audit.report.scores.report import Report
from protocol_audit.report.scores.standing import standing_table
from protocol_audit.report.scores.verdict import paragraphs_of, tone_of
from protocol_audit.report.wording import count, listed

MOST_WORDS = 200


def opening_of(report: Report) -> Document:
    """A document without figures, sections or data, which is quick to make."""
    analysis = report.analysis
    methods = listed(report.methods) if len(report.methods) <= 4 else f"{len(report.methods):,} methods"
    kind = "Audit" if analysis.bias else "Comparison" if report.reference else "Evaluation"
    where = analysis.datasets[0] if len(analysis.datasets) == 1 else count(len(analysis.datasets), "data set")
    document = Document(
        title=report.context.title or f"{kind} of {methods}",
        subtitle=f"{where} · {report.measure} · α\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{analysis.alpha:g}",
        verdict=paragraphs_of(report),
        tone=tone_of(report),
        table=brief_table(report) if report.moved_bias else standing_table(report),
        warnings=_warnings(report),
        next_step=next_steps(report)[0],
        sections=(),
        data={},
    )
    return within_limit(document)


def verdict_of(report: Report) -> list[str]:
    """For programs, which have no want of room and must not miss a caveat: every paragraph and warning."""
    return [*paragraphs_of(report), *(" ".join(text.split()) for text in _warnings(report))]


def _warnings(report: Report) -> list[str]:
    # The verdict and the next step already tell of these.
    untold = [f for f in report.findings if f.evidence.get("rule") not in (*TOO_FEW, "one-column")]
    return warnings_of(untold, report.context.caveats)


def within_limit(document: Document) -> Document:
    """The document with those paragraphs of its verdict that fit the terminal's words, first come first.

    The answer, the paragraph after it and every warning always stay, so a flood of warnings runs past.
    """
    verdict = list(document.verdict[:2])
    used = _words(str(replace(document, verdict=verdict)))
    for paragraph in document.verdict[2:]:
        if used + _words(paragraph) <= MOST_WORDS:
            verdict.append(paragraph)
            used += _words(paragraph)
    return replace(document, verdict=verdict)


def _words(text: str) -> int:
    return len(text.split())
