"""A paper's claims: how they are read, and the rule that answers them."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from protocol_audit.errors import AuditError, suggest
from protocol_audit.scores import REFERENCE, label
from protocol_audit.stats.layout import Layout
from protocol_audit.stats.results import Answer, Claim, ClaimOutcome, Comparison, Pair
from protocol_audit.stats.table import Key

_LABEL = re.compile(r"(.+?)\s*\(([^()]+)\)")
_OUTCOMES: Mapping[str, ClaimOutcome] = {"confirmed": "holds", "mixed-protocols": "unverifiable"}


class Question(NamedTuple):
    claim: Claim
    better: Key
    worse: Key
    comparison: str


def read_claims(
    texts: str | Sequence[str], methods: Collection[str], protocols: Collection[str]
) -> list[Claim]:
    """From texts such as "A beats B" or "A (median) beats B (internal)"."""
    claims = []
    for text in [texts] if isinstance(texts, str) else texts:
        sides = re.split(r"\s+beats\s+", str(text).strip(), flags=re.IGNORECASE)
        if len(sides) != 2:
            raise AuditError(
                f"Cannot read the claim {text!r}. Write 'A beats B', or 'A (median) beats B (internal)'."
            )
        try:
            (better, better_protocol), (worse, worse_protocol) = (
                _side(side, methods, protocols) for side in sides
            )
        except AuditError as error:
            raise AuditError(f"Claim {text!r}: {error}") from error
        claims.append(Claim(better, worse, better_protocol, worse_protocol))
    return claims


def _side(text: str, methods: Collection[str], protocols: Collection[str]) -> tuple[str, str | None]:
    if text not in methods and (match := _LABEL.fullmatch(text)):
        return known_name(match[1], methods, "method"), known_name(match[2], protocols, "protocol")
    return known_name(text, methods, "method"), None


def known_name(text: str, names: Collection[str], noun: str) -> str:
    """The one of these names that the text spells, in any letter case."""
    alike = (
        [text] if text in names else [name for name in names if name.casefold() == text.strip().casefold()]
    )
    if len(alike) != 1:
        raise AuditError(f"there is no {noun} called {text!r}. {suggest(text, names)}")
    return alike[0]


def pose(claims: Iterable[Claim], layout: Layout) -> list[Question]:
    """Find the columns that each claim is about. The layout gains any comparison that it lacks."""
    questions = []
    for claim in claims:
        for better in _columns(claim.better, claim.better_protocol, layout):
            rivals = _columns(claim.worse, claim.worse_protocol, layout)
            if claim.worse_protocol is None:
                rivals = _rivals(claim.worse, better, layout)
            for worse in rivals:
                plan = layout.plan_with(layout.position[better], layout.position[worse])
                if better == worse or plan is None:
                    raise AuditError(
                        f"The claim that {better.label} beats {worse.label} cannot be tested. Name two "
                        f"methods, or one method under an audited protocol and under {REFERENCE}."
                    )
                questions.append(Question(claim, better, worse, plan.id))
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


def answer(question: Question, comparisons: Iterable[Comparison]) -> Answer:
    better, worse = question.better.label, question.worse.label
    within = next(item for item in comparisons if item.id == question.comparison)
    outcome = _outcome(question, within, within.pair(better, worse))
    return Answer(question.claim, better, worse, within.id, outcome)


def _outcome(question: Question, within: Comparison, pair: Pair) -> ClaimOutcome:
    if not within.testable and not pair.significant:
        return "too-few"
    if not pair.significant and not pair.verdict:
        return "not-significant"
    if pair.better != question.better.label:
        return "reversed"
    if pair.verdict:
        return _OUTCOMES.get(pair.verdict, pair.verdict)
    return "holds" if question.better.protocol == question.worse.protocol == REFERENCE else "unverifiable"
