"""A paper's claims, the tests that they are put to, and the report that every simulation makes of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from protocol_audit.findings import Finding
from protocol_audit.report.document import Block, Code, Document, Paragraph, Section, Table, record
from protocol_audit.simulations.experiments import EXPERIMENTS
from protocol_audit.stats import Estimate
from protocol_audit.tuning.curve import Curve, mean_of
from protocol_audit.tuning.picks import Floats

ALPHA = 0.05


class Smaller(NamedTuple):
    """Whether a statistic is significantly smaller in the first of two samples. `p` is two-sided."""

    holds: bool
    first: float
    second: float
    p: float


def smaller_median(first: Floats, second: Floats, alpha: float = ALPHA) -> Smaller:
    """By Wilcoxon's rank-sum test, as in Igel's paper."""
    statistic, p = stats.ranksums(first, second)
    return Smaller(bool(statistic < 0 and p < alpha), float(np.median(first)), float(np.median(second)), p)


def smaller_spread(first: Floats, second: Floats) -> Smaller:
    """Of standard deviations, by the Fligner–Killeen test, which skewed errors do not upset."""
    spreads, p = (first.std(ddof=1), second.std(ddof=1)), stats.fligner(first, second).pvalue
    return Smaller(bool(spreads[0] < spreads[1] and p < ALPHA), *spreads, p)


def has_hallmark(curve: Curve) -> bool:
    """Whether the criterion falls, while true error falls and then rises."""
    turn, criterion = curve.turn(), curve.selection.mean(axis=0)
    return bool(criterion[-1] < criterion[0] and turn.gained.is_positive and turn.overfits)


@dataclass(frozen=True)
class Claim:
    statement: str
    holds: bool
    evidence: str


def is_lower(statement: str, lower: Floats, higher: Floats, alpha: float = ALPHA) -> Claim:
    """That errors in percent are lower on one side."""
    test = smaller_median(lower, higher, alpha)
    evidence = f"median {test.first:.2f}% against {test.second:.2f}%, rank-sum p = {test.p:.2g}"
    return Claim(statement, test.holds, evidence)


def is_positive(statement: str, differences: Floats) -> Claim:
    """That the mean of paired differences in error is above zero."""
    estimate = mean_of(differences)
    return Claim(statement, estimate.is_positive, f"by {points(estimate)}")


def shows_hallmark(statement: str, curve: Curve, unit: str) -> Claim:
    turn, criterion = curve.turn(), curve.selection.mean(axis=0)
    evidence = (
        f"mean {curve.selection_scale.name} goes from {criterion[0]:.3g} to {criterion[-1]:.3g}; mean true "
        f"error falls by {points(turn.gained)} until {unit} {turn.best}, then rises by {points(turn.lost)}"
    )
    return Claim(statement, has_hallmark(curve), evidence)


def points(estimate: Estimate) -> str:
    ends = estimate.interval
    assert ends, "a simulation has at least two trials"
    return f"{estimate.mean:.2f} points (95% interval {ends.low:.2f} to {ends.high:.2f})"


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


def document(content: Content, name: str, trials: int, seed: int) -> Document:
    usual_trials = EXPERIMENTS[name].trials
    claims, missed = content.claims, findings(content.claims)
    tally = f"{len(claims) - len(missed)} of" if missed else "All"
    lead = f"{tally} {len(claims)} claims reproduce in {trials:,} trials."
    if len(claims) == 1:
        lead = f"The claim {'does not reproduce' if missed else 'reproduces'} in {trials:,} trials."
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
