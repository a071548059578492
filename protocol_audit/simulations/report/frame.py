"""What every simulation's report has: its answer, its claims, its evidence and how to run it again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from protocol_audit.findings import Finding
from protocol_audit.report.document import Block, Code, Document, Paragraph, Section, Table, record
from protocol_audit.simulations.report.claims import Claim


@dataclass(frozen=True, kw_only=True)
class Content:
    """One simulation's own part. `answer` is one sentence, and `numbers` go to `report.json`."""

    title: str
    answer: str
    table: Table
    summary: Sequence[str] = ()
    claims: Sequence[Claim]
    results: Sequence[Block]
    method: str
    numbers: Mapping[str, Any]
    more: Sequence[Section] = ()
    command_for_users: str = "tuning --learner SPEC"


def findings(claims: Sequence[Claim]) -> tuple[Finding, ...]:
    return tuple(
        Finding("warning", f"Not reproduced: “{claim.statement}” ({claim.evidence}).")
        for claim in claims
        if not claim.holds
    )


def document(content: Content, name: str, trials: int, usual_trials: int, seed: int) -> Document:
    claims, missed = content.claims, findings(content.claims)
    tally = f"{len(claims) - len(missed)} of" if missed else "All"
    lead = f"{tally} {len(claims)} claims reproduce in {trials:,} trials."
    if missed and trials < usual_trials:
        next_step = f"Leave out --trials: {trials:,} may be too few. The default is {usual_trials:,}."
    else:
        next_step = f"To measure this on your own work, use: protocol-audit {content.command_for_users}"
    command = f"protocol-audit simulate {name} --trials {trials} --seed {seed}"
    return Document(
        title=content.title,
        subtitle=f"{trials:,} trials, on a problem whose truth is known",
        verdict=[content.answer, lead, *content.summary],
        table=content.table,
        warnings=[f"Not reproduced: {claim.statement}." for claim in claims if not claim.holds],
        next_step=next_step,
        tone="caution" if missed else "good",
        sections=[
            Section("Results", content.results),
            Section("Claims", [claims_table(claims)]),
            *content.more,
            Section("Method", [Paragraph(content.method), Code(command)]),
        ],
        data=record(
            missed,
            {"trials": trials, "seed": seed},
            command=command,
            simulation={"name": name, "claims": claims, **content.numbers},
        ),
    )


def claims_table(claims: Sequence[Claim], caption: str = "") -> Table:
    rows = [[claim.statement, "yes" if claim.holds else "no", claim.evidence] for claim in claims]
    failed = {(row, 1) for row, claim in enumerate(claims) if not claim.holds}
    return Table(["claim", "holds", "evidence"], rows, caption, failed)
