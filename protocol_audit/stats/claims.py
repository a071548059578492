"""Answers to a paper's claims."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from protocol_audit.errors import AuditError, suggest
from protocol_audit.scores import REFERENCE, label
from protocol_audit.stats.analysis import Answer, Claim, Outcome
from protocol_audit.stats.layout import Layout
from protocol_audit.stats.pair_findings import Narrator
from protocol_audit.stats.results import Comparison, Pair
from protocol_audit.stats.table import Key
from protocol_audit.stats.wording import firmness_sentence, sentences

_LEADS: Mapping[Outcome, str] = {
    "holds": "holds",
    "spurious": "is spurious",
    "fragile": "is fragile",
    "masked": "is true, but hidden by the protocol",
    "not-significant": "is not supported",
    "reversed": "is contradicted",
    "unverifiable": "cannot be verified",
    "too-few": "cannot be tested",
}
_OUTCOMES: Mapping[str, Outcome] = {
    "confirmed": "holds",
    "spurious": "spurious",
    "masked": "masked",
    "fragile": "fragile",
    "mixed-protocols": "unverifiable",
}


class Question(NamedTuple):
    claim: Claim
    better: Key
    worse: Key
    comparison: str


def pose(claims: Iterable[Claim], layout: Layout) -> list[Question]:
    """Find the columns that each claim is about. The layout gains any comparison that it lacks."""
    questions = []
    for claim in claims:
        for better in _columns(claim.better, claim.better_protocol, layout):
            rivals = _columns(claim.worse, claim.worse_protocol, layout)
            if claim.worse_protocol is None:
                rivals = _rivals(claim.worse, better, layout)
            for worse in rivals:
                lineup = layout.lineup_with(layout.position[better], layout.position[worse])
                if better == worse or lineup is None:
                    raise AuditError(
                        f"The claim that {better.label} beats {worse.label} cannot be tested. Name two "
                        f"methods, or one method under an audited protocol and under {REFERENCE}."
                    )
                questions.append(Question(claim, better, worse, lineup.id))
    return questions


def _columns(method: str, protocol: str | None, layout: Layout) -> list[Key]:
    keys = [key for key in layout.keys if not key.averaged]
    own = [key for key in keys if key.method == method]
    if not own:
        known = suggest(method, dict.fromkeys(key.method for key in keys))
        raise AuditError(f"A claim names the method {method!r}, which has no scores. {known}")
    if protocol is None:
        return [key for key in own if layout.position[key] in layout.twin_of] or own
    if Key(method, protocol) not in own:
        known = suggest(label(method, protocol), [key.label for key in own])
        raise AuditError(f"A claim names {label(method, protocol)!r}, which has no scores. {known}")
    return [Key(method, protocol)]


def _rivals(method: str, better: Key, layout: Layout) -> list[Key]:
    alike = Key(method, better.protocol)
    if alike in layout.position and alike != better:
        return [alike]
    return [layout.keys[column] for column in layout.base if layout.keys[column].method == method]


def answer(question: Question, narrator: Narrator) -> Answer:
    better, worse = question.better.label, question.worse.label
    within = next(item for item in narrator.comparisons if item.id == question.comparison)
    pair = within.pair(better, worse)
    outcome, reason = _outcome(question, within, pair, narrator)
    lead = f"The claim that {better} beats {worse} {_LEADS[outcome]}."
    elsewhere = _against_reference(question, narrator) if outcome == "not-significant" else ""
    return Answer(question.claim, better, worse, within.id, outcome, sentences(lead, reason, elsewhere))


def _outcome(question: Question, within: Comparison, pair: Pair, narrator: Narrator) -> tuple[Outcome, str]:
    as_claimed, test = pair.better == question.better.label, narrator.describe_test(within, pair)
    verdict = narrator.finding(within, pair).message if pair.verdict else ""
    if not within.testable and not pair.significant:
        wins, losses = (pair.wins, pair.losses) if as_claimed else (pair.losses, pair.wins)
        return "too-few", f"There are too few data sets: it wins on {wins} and loses on {losses}."
    if not as_claimed and (pair.significant or pair.verdict):
        return "reversed", verdict or f"{pair.better} beats {pair.worse} ({test})."
    if pair.verdict:
        return _OUTCOMES[pair.verdict], verdict
    if not pair.significant:
        ranks = " and ".join(f"{within.ranks[key.label]:.2f}" for key in (question.better, question.worse))
        return "not-significant", f"Their mean ranks, {ranks}, do not differ significantly ({test})."
    reason = sentences(f"The difference is significant ({test}).", firmness_sentence(pair.firmness, "It"))
    if question.better.protocol == question.worse.protocol == REFERENCE:
        return "holds", reason
    return "unverifiable", f"{reason} But there are no scores under {REFERENCE} to check it against."


def _against_reference(question: Question, narrator: Narrator) -> str:
    """Papers often set their own method against baselines that were evaluated honestly."""
    labels = question.better.label, label(question.worse.method, REFERENCE)
    for within in narrator.comparisons:
        for pair in within.pairs if within.role == "one" else ():
            if (pair.better, pair.worse) == labels and pair.verdict == "spurious":
                return f"It does beat {labels[1]}, but that win is spurious."
    return ""
