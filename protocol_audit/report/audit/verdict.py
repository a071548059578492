"""The paragraphs that lead the report. The first can stand alone."""

from collections.abc import Iterator, Sequence

from protocol_audit.report import phrases
from protocol_audit.report.audit import bias_verdict
from protocol_audit.report.audit.standing import against_control, mean_scores, standing
from protocol_audit.report.document import Tone
from protocol_audit.report.subject import Subject, shares_seen
from protocol_audit.scores import REFERENCE
from protocol_audit.stats import Analysis, BreakEven
from protocol_audit.stats.break_even_messages import same_metric
from protocol_audit.stats.wording import amount, count, describe_firmness, listed, sentences, share

MOST_CLAIMS = 5
MOST_WINS = 3


def verdict_of(subject: Subject) -> list[str]:
    context, missing = subject.context, subject.analysis.missing
    audit, mixed = list(bias_verdict.paragraphs(subject)), list(_mixed_protocols(subject))
    paragraphs = [
        *(audit + mixed if "spurious" in subject.kinds else mixed + audit),
        *_reference(subject),
        *_break_even(subject),
        sentences(*_claims(subject)),
        sentences(_seen(subject), _out_of_reach(subject)),
        missing.message if missing else "",
        *context.caveats,
        _warnings(subject),
    ]
    return list(dict.fromkeys(" ".join(text.split()) for text in paragraphs if text))


def tone_of(subject: Subject) -> Tone:
    if subject.kinds & {"spurious", "masked", "leak"}:
        return "bad"
    biases, reference = subject.measured_bias, subject.reference
    untested = not all(bias.testable for bias in biases) or (reference and phrases.is_untested(reference))
    if untested or subject.context.self_tuning or subject.kinds & {"fragile", "mixed-protocols"}:
        return "caution"
    return "good" if biases else "neutral"


def _mixed_protocols(subject: Subject) -> Iterator[str]:
    mixed = [finding for finding in subject.findings if finding.kind == "mixed-protocols"]
    if not mixed:
        return
    wins = [finding for finding in mixed if finding.better and finding.comparison == "reference"]
    if wins:
        winner = wins[0].better
        losers = [str(finding.worse) for finding in wins if finding.better == winner]
        yield (
            f"Mixed protocols: {winner} beats {listed(losers)}, but the table cannot tell whether the method "
            "or the protocol made the difference."
        )
    else:
        yield "Mixed protocols: the columns of this table were not all evaluated in one known way."


def _reference(subject: Subject) -> Iterator[str]:
    reference = subject.reference
    if reference is None:
        if not subject.measured_bias:
            yield "There is one method, and nothing to compare it with."
        yield mean_scores(subject)
        return
    lead, details = standing(subject, reference)
    details = sentences(details, describe_firmness(reference))
    if subject.measured_bias or "mixed-protocols" in subject.kinds:
        yield sentences(lead, details)
    else:
        yield from (lead, details)
    yield against_control(subject, reference)


def _break_even(subject: Subject) -> Iterator[str]:
    priced = [item for item in subject.analysis.break_even if item.bias is not None]
    if not priced:
        return
    shown = sorted(priced, key=lambda item: not item.at_risk)[:MOST_WINS]
    prices = [
        f"{amount(item.bias or 0, subject.analysis.unit)} for {item.better} over {item.worse}"
        for item in shown
    ]
    more = len(priced) - len(shown)
    yield sentences(
        f"The break-even bias, which would erase a win, is {listed(prices)}.",
        f"The report gives it for {count(more, 'more win')}." if more else "",
        _risk(priced, subject.analysis),
    )


def _risk(priced: Sequence[BreakEven], analysis: Analysis) -> str:
    """The wins at risk are the first that the verdict prices, so it need not name them again."""
    measured = [item.measured for item in priced if item.measured]
    n = sum(bool(item.at_risk) for item in priced)
    if n == len(priced):
        wins = {1: "the win is", 2: "both wins are"}.get(n, f"all {n:,} wins are")
    elif n <= MOST_WINS:
        wins = "the first win is" if n == 1 else f"the first {n} wins are"
    else:
        wins = f"{n:,} of the {len(priced):,} wins are"
    if n:
        limit = amount(
            max(item.measured.upper for item in priced if item.at_risk and item.measured), analysis.unit
        )
        text = f"{wins} at risk: the bias that an earlier run measured may be as large as {limit}."
    elif measured:
        text = "the bias that an earlier run measured puts no win at risk."
    else:
        return ""
    if all(same_metric(bias.metric, analysis.metric) for bias in measured):
        return text[0].upper() + text[1:]
    return f"If this table's scores are in {measured[0].metric}, {text}"


def _claims(subject: Subject) -> Iterator[str]:
    answers = subject.analysis.answers
    for answer in answers[:MOST_CLAIMS]:
        # The first sentence states the outcome. It ends after the labels, which may hold full stops.
        after_labels = len(f"The claim that {answer.better} beats {answer.worse}")
        yield answer.message[: answer.message.find(". ", after_labels) + 1] or answer.message
    if answers[MOST_CLAIMS:]:
        yield f"The report answers {count(len(answers) - MOST_CLAIMS, 'more claim')}."


def _seen(subject: Subject) -> str:
    seen = shares_seen(subject.context)
    if not any(seen.values()):
        return ""
    ordered = sorted(seen, key=lambda protocol: protocol == REFERENCE)
    first, *others = ordered
    parts = [f"{share(seen[first])} of the test rows under {first}"]
    return (
        f"Selection saw {listed(parts + [f'{share(seen[name])} under {name}' for name in others], most=8)}."
    )


def _out_of_reach(subject: Subject) -> str:
    names = sorted(subject.context.self_tuning)
    if not names:
        return ""
    tunes = "tunes itself" if len(names) == 1 else "tune themselves"
    return f"{listed(names)} {tunes} where no protocol can reach, so that bias was not measured."


def _warnings(subject: Subject) -> str:
    warnings = [finding for finding in subject.findings if finding.kind == "warning"]
    # A protocol that could not be audited bears on every sentence above.
    unaudited = [finding.message for finding in warnings if finding.protocol and not subject.analysis.bias]
    return sentences(
        *unaudited[:1], f"The report lists {count(len(warnings), 'warning')}." if warnings else ""
    )
