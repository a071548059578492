"""The sections of findings, answers to claims, and break-even biases."""

from collections.abc import Collection, Mapping, Sequence
from itertools import groupby

from protocol_audit.findings import FLAGS, Finding, gravity
from protocol_audit.report import phrases
from protocol_audit.report.document import (
    Block,
    Callout,
    Details,
    Paragraph,
    Quote,
    Section,
    Table,
    Tone,
)
from protocol_audit.report.scores.messages import referee_paragraphs
from protocol_audit.report.scores.report import Report
from protocol_audit.report.wording import count, sentences

# Longer lists are folded, and then cut: nobody reads them, and report.json has them whole.
MOST_OPEN = 6
MOST_OF_A_KIND = 100
MOST_REQUESTS = 10

_CLAIM_TONES: Mapping[str, Tone] = {"holds": "good", "reversed": "bad", **dict.fromkeys(FLAGS, "bad")}

FOR_SCALE = (
    "For scale: in Cawley's study of over-fitting in model selection (2012), the median protocol flattered "
    "kernel ridge regression, with two hyperparameters, by 0.19 points of classification error on average "
    "and by 1.01 at most, on 13 data sets with 140 to 1,300 training rows. Another learner, metric or size "
    "of data will have another bias."
)


def findings_section(report: Report, told: Collection[str], verdict: Sequence[str] = ()) -> Section:
    """The paragraphs of the `verdict`, then the findings, without those that the opening has `told`."""
    blocks: list[Block] = [Paragraph(text) for text in verdict if text not in told]
    findings = [finding for finding in report.findings if finding.message not in told]
    ordered = sorted(findings, key=lambda finding: gravity(finding.kind))
    for kind, group in groupby(ordered, key=lambda finding: finding.kind):
        findings = list(group)
        callouts = [_callout(report, finding) for finding in findings[:MOST_OF_A_KIND]]
        n_open = len(callouts) if len(callouts) <= MOST_OPEN else MOST_OPEN // 2
        blocks += callouts[:n_open]
        if folded := callouts[n_open:]:
            cut = phrases.shown_of(len(callouts), len(findings), "findings of this kind")
            summary = f"{len(findings) - n_open:,} more: {kind}"
            blocks.append(Details(summary, [*folded, Paragraph(cut)] if cut else folded))
    return Section("Findings", blocks)


def claims_section(report: Report) -> Section:
    callouts = [
        Callout(
            answer.outcome.replace("-", " "),
            answer.message,
            [f"Comparison: {report.analysis.comparison(answer.comparison).name}."],
            _CLAIM_TONES.get(answer.outcome, "caution"),
        )
        for answer in report.analysis.answers
    ]
    return Section("Claims", callouts)


def break_even_section(report: Report) -> Section:
    wins = sorted(report.analysis.break_even, key=lambda win: not win.at_risk)
    if not wins:
        return Section("Break-even bias", [])
    measured = any(win.measured for win in wins)
    header = ["Winner", "Loser", f"Break-even bias{report.unit_note}", "Measured bias, at most", "At risk"]
    rows = [
        [
            win.better,
            win.worse,
            phrases.cell(win.bias),
            phrases.cell(win.measured.upper if win.measured else None),
            phrases.yes_or_no(win.at_risk),
        ]
        for win in wins
    ]
    width = 5 if measured else 3
    strong = {(row, 4) for row, win in enumerate(wins) if win.at_risk}
    explanation = sentences(
        "The break-even bias is the smallest constant that, charged to the winner on every score, makes "
        "its win non-significant under the same test. A table cannot prove that there is such a bias.",
        "A claim is at risk if the bias that an earlier run measured may be larger." if measured else "",
    )
    table: Block = Table(header[:width], [row[:width] for row in rows], strong=strong)
    blocks = [Paragraph(explanation), table, *([] if measured else [Paragraph(FOR_SCALE)])]
    if requests := [Quote(win.request) for win in wins[:MOST_REQUESTS] if len(wins) > 1]:
        blocks.append(Details(f"Paragraphs for a referee on {count(len(requests), 'win')}", requests))
    return Section("Break-even bias", blocks)


def referee_section(report: Report) -> Section:
    paragraphs = referee_paragraphs(report)[:MOST_REQUESTS]
    return Section("A paragraph for the referee's report", [Quote(text) for text in paragraphs])


def _callout(report: Report, finding: Finding) -> Callout:
    details: Sequence[str] = ()
    if finding.comparison and finding.better and len(report.analysis.comparisons) > 1:
        details = [f"Comparison: {report.analysis.comparison(finding.comparison).name}."]
    return Callout(finding.kind, finding.message, details)
