"""The answer on one screen: the honest score, what inflates it, and who beats whom."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import filterfalse

from protocol_audit.findings import Finding
from protocol_audit.protocols import Protocol
from protocol_audit.report import phrases
from protocol_audit.report.document import Document, Table, Tone
from protocol_audit.report.one_dataset import sentences as say
from protocol_audit.report.one_dataset.view import Sheet, Within
from protocol_audit.report.run_warnings import warnings_of
from protocol_audit.report.scores.advice import TOO_FEW
from protocol_audit.report.scores.opening import within_limit
from protocol_audit.report.scores.report import Report
from protocol_audit.report.wording import count, listed, sentences
from protocol_audit.scores import REFERENCE

# What fits 80 columns, and leaves words for the sentences.
MOST_COLUMNS = 3
MOST_ROWS = 10
# After these warnings, not even the honest score should be reported.
_FLATTER_EVERY_PROTOCOL = ("likely-groups", "duplicate-rows", "rows-on-both-sides", "groups-on-both-sides")


def opening_of(report: Report, within: Within) -> Document:
    """A document without figures, sections or data, which is quick to make."""
    return within_limit(_whole(report, within))


def verdict_of(report: Report, within: Within) -> list[str]:
    """For programs, which have no want of room: every paragraph and warning."""
    whole = _whole(report, within)
    return [*whole.verdict, *(" ".join(text.split()) for text in whole.warnings)]


def is_about_too_few(finding: Finding) -> bool:
    return finding.evidence.get("rule") in (*TOO_FEW, "one-column")


def _whole(report: Report, within: Within) -> Document:
    sheet, n_datasets = within.first, len(within.leading)
    kind = "Audit" if within.protocols[1:] else "Evaluation"
    where = sheet.dataset if n_datasets == 1 else count(n_datasets, "data set")
    document = Document(
        title=report.context.title or f"{kind} of {listed(sheet.methods, most=3)} on {where}",
        subtitle=f"{sheet.measure.title}, {sheet.measure.direction} · α = {within.alpha:g}",
        verdict=[paragraph for paragraph in _paragraphs(report, within) if paragraph],
        tone=_tone(within),
        warnings=warnings_of(filterfalse(is_about_too_few, report.findings), report.context.caveats),
        next_step=_next_step(report, within),
        sections=(),
        data={},
    )
    by_protocol = n_datasets == 1 and sheet.optimism and len(sheet.methods) <= MOST_COLUMNS
    return replace(document, table=_by_protocol(within, sheet) if by_protocol else _by_method(within))


def _paragraphs(report: Report, within: Within) -> Iterator[str]:
    """The most needed first, since the terminal keeps those that fit."""
    sheet = within.first
    flaw = say.main_flaw(within, sheet)
    idle = say.idle_flaws(sheet)
    answer = sentences(
        say.expectation(sheet, within.alpha),
        say.flaw_sentence(sheet, flaw) if flaw else idle,
        say.standing(sheet, within.margin),
    )
    yield answer if len(within.leading) == 1 else f"{_across(within)} On {sheet.dataset}: {answer}"
    for claim in report.analysis.answers:
        yield f"Claim that {claim.better} beats {claim.worse}: {claim.outcome.replace('-', ' ')}."
    yield from say.pooling(sheet)
    yield say.spurious_wins(within, sheet)
    yield say.harmless_flaws(sheet, flaw)
    yield say.further_metrics(within, sheet)
    yield idle if flaw else ""


def _across(within: Within) -> str:
    n_flattered = sum(any(each.flatters for each in sheet.optimism) for sheet in within.leading)
    found = f", and a protocol flatters on {n_flattered}" if n_flattered else ""
    return (
        f"Each of the {len(within.leading)} data sets has its own verdict, as they are too few to test"
        f" across{found}."
    )


def _tone(within: Within) -> Tone:
    return "bad" if any(each.flatters for each in within.first.optimism) else "neutral"


def _by_protocol(within: Within, sheet: Sheet) -> Table:
    measure, honest = sheet.measure, sheet.honest
    rows = [
        [f"honest ({REFERENCE})", *(measure.cell(score.score) for score in honest)],
        [f"{phrases.level(within.alpha)} interval", *(measure.limits(score.interval) for score in honest)],
    ]
    protocols = list(dict.fromkeys(each.protocol for each in sheet.optimism))
    strong = set()
    for protocol in protocols[:MOST_ROWS]:
        cells = []
        for column, score in enumerate(honest, start=1):
            optimism = sheet.optimism_of(score.method, protocol)
            is_shown = optimism and optimism.outcome in ("flatters", "hurts")
            verdict = f" {optimism.outcome}" if optimism and is_shown else ""
            cells.append(measure.cell(sheet.reported(optimism)) + verdict if optimism else "")
            if optimism and optimism.flatters:
                strong.add((len(rows), column))
        rows.append([within.short_name(protocol), *cells])
    if n_more := len(protocols[MOST_ROWS:]):
        rows.append([f"{n_more:,} more", *[""] * len(honest)])
    caption = "What each protocol would report. Where a score is not marked, no bias is shown."
    return Table([measure.title, *(score.method for score in honest)], rows, caption, strong, is_prose=True)


def _by_method(within: Within) -> Table:
    several, audited = len(within.leading) > 1, any(sheet.optimism for sheet in within.leading)
    header = ["Data set"] if several else []
    header += ["Method", within.first.measure.title, f"{phrases.level(within.alpha)} interval"]
    header += ["Most flattered by", "To"] if audited else []
    rows = []
    for sheet in within.leading:
        for score in sheet.honest[: len(sheet.methods)] if several else sheet.honest:
            row = [sheet.dataset] if several else []
            row += [score.method, sheet.measure.cell(score.score), sheet.measure.limits(score.interval)]
            worst = next(
                (each for each in sheet.optimism if each.method == score.method and each.flatters), None
            )
            if worst:
                row += [within.short_name(worst.protocol), sheet.measure.cell(sheet.reported(worst))]
            rows.append(row + [phrases.ABSENT] * (len(header) - len(row)))
    if n_more := len(rows[MOST_ROWS:]):
        rows[MOST_ROWS:] = [[f"{n_more:,} more", *[""] * (len(header) - 1)]]
    return Table(header, rows, f"Honest scores, by nested cross-validation ({REFERENCE}).")


def _next_step(report: Report, within: Within) -> str:
    if any(finding.evidence.get("rule") in _FLATTER_EVERY_PROTOCOL for finding in report.findings):
        return "Keep related rows on one side, as the warning says. Until then, any score may be flattered."
    sheet = within.first
    flaw = say.main_flaw(within, sheet)
    if flaw and flaw.flatters:
        protocol = next(each for each in within.protocols if each.name == flaw.protocol)
        return f"Report the honest score and, in your own code, {_remedy(protocol, sheet)}."
    if flaw and flaw.outcome == "untested":
        return "Report the honest score. A test of the shift takes --lockbox 20, and enough rows to hide."
    if within.tried_all and not within.protocols[1:]:
        return "No flaw can reach a learner without steps, search or seed. Give your whole pipeline."
    if not within.tried_all:
        return "Report the honest score. To see what other shortcuts would report, add --protocol all."
    return "Report the honest score: the report ends with a methods paragraph to paste."


def _remedy(protocol: Protocol, sheet: Sheet) -> str:
    if protocol.ignore_groups:
        return f"keep {sheet.data.groups} whole in the split (GroupKFold)"
    if protocol.ignore_time:
        return "split forwards in time (TimeSeriesSplit)"
    if protocol.before_split:
        return "cross-validate the whole Pipeline, with every step inside it"
    return "fix the seed beforehand" if protocol.seeds > 1 else "tune within each training set"
