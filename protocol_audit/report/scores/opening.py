"""What a reader gets first: the answer, a small table, the warnings and the next step, in 200 words."""

from dataclasses import replace

from protocol_audit.report.document import Document, Table
from protocol_audit.report.run_warnings import warnings_of
from protocol_audit.report.scores.advice import TOO_FEW, next_steps
from protocol_audit.report.scores.bias import brief_table
from protocol_audit.report.scores.optimism import MOST_COLUMNS, by_method_table, by_protocol_table
from protocol_audit.report.scores.report import Report
from protocol_audit.report.scores.standing import standing_table
from protocol_audit.report.scores.verdict import in_headline, paragraphs_of, tone_of
from protocol_audit.report.wording import count, listed

MOST_WORDS = 200


def opening_of(report: Report) -> Document:
    """A document without figures, sections or data, which is quick to make."""
    analysis = report.analysis
    methods = listed(report.methods) if len(report.methods) <= 4 else f"{len(report.methods):,} methods"
    kind = "Audit" if analysis.bias else "Comparison" if report.reference else "Evaluation"
    where = analysis.datasets[0] if len(analysis.datasets) == 1 else count(len(analysis.datasets), "data set")
    measure = report.measure
    if report.on_splits:
        measure = f"{report.measure_of(report.first).title}, {report.measure_of(report.first).direction}"
        if not report.on(report.first):
            where = f"{count(report.scores['split'].nunique(), 'split')} of one data set"
    document = Document(
        title=report.context.title or f"{kind} of {methods}",
        subtitle=f"{where} · {measure} · α\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{analysis.alpha:g}",
        verdict=paragraphs_of(report),
        tone=tone_of(report),
        table=_table(report),
        warnings=_warnings(report),
        next_step=next_steps(report)[0],
        sections=(),
        data={},
    )
    return within_limit(document)


def _table(report: Report) -> Table | None:
    if not report.on_splits:
        return brief_table(report) if report.moved_bias else standing_table(report)
    one = report.first
    fits = len(report.analysis.datasets) == 1 and len(one.methods) <= MOST_COLUMNS
    if fits and one.optimism and report.is_all_honest:
        return by_protocol_table(report, one)
    return by_method_table(report)


def verdict_of(report: Report) -> list[str]:
    """For programs, which have no want of room and must not miss a caveat: every paragraph and warning."""
    return [*paragraphs_of(report), *(" ".join(text.split()) for text in _warnings(report))]


def _warnings(report: Report) -> list[str]:
    # The verdict and the next step already tell of these.
    untold = [f for f in report.findings if f.evidence.get("rule") not in (*TOO_FEW, "one-column")]
    untold = [finding for finding in untold if finding not in in_headline(report)]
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
