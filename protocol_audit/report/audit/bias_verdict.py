"""The part of the verdict that says what the audited protocols did."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from protocol_audit.report import phrases
from protocol_audit.report.subject import Subject
from protocol_audit.scores import REFERENCE, label
from protocol_audit.stats import Bias, Comparison, Pair
from protocol_audit.stats.wording import amount, count, listed, number, sentences

MOST_SPELT_OUT = 3


class Wins(NamedTuple):
    """One column's spurious wins over other methods."""

    within: Comparison
    winner: str
    pairs: list[Pair]


def paragraphs(subject: Subject) -> Iterator[str]:
    idle = [bias for bias in subject.measured_bias if subject.is_idle(bias)]
    biases = [bias for bias in subject.measured_bias if not subject.is_idle(bias)]
    biases.sort(key=lambda bias: -subject.size(bias)[0].mean)
    flattered = [bias for bias in biases if bias.flatters]
    untested = [bias for bias in biases if not bias.testable]
    harmed = [bias for bias in biases if bias.holm_p <= subject.alpha and not bias.flatters]
    quiet = [bias for bias in biases if bias.testable and bias.holm_p > subject.alpha]
    if flattered:
        yield from _flags(subject, flattered)
    elif untested:
        yield _too_few(subject, untested)
    elif biases:
        kind = "flattering bias" if harmed else "bias"
        yield f"No evidence of {kind} from {_protocols(biases)}{_at_most(subject, biases)}."
    yield from _described(harmed)
    if untested:
        too_few = f"There are too few data sets to test {_names(untested)}." if flattered else ""
        yield sentences(too_few, _observed(subject, untested))
    if quiet and (flattered or untested):
        yield f"For {_names(quiet)} there is no evidence of bias{_at_most(subject, quiet)}."
    elif quiet:
        yield _observed(subject, quiet)
    yield idle_sentence(subject, idle) if idle else ""
    yield _fragile(subject)


def idle_sentence(subject: Subject, idle: Sequence[Bias]) -> str:
    """For columns that equal their reference, where an interval of 0 to 0 would only puzzle."""
    if all(map(subject.same_settings, idle)):
        return f"{_names(idle)} chose the same settings as {REFERENCE} on every split, so no score changed."
    return f"{_names(idle)} ha{'ve' if idle[1:] else 's'} the same scores as under {REFERENCE}."


def spurious_wins(subject: Subject) -> list[Wins]:
    """Each winner's wins, from the first comparison that shows them."""
    found: dict[tuple[str, str], Wins] = {}
    told = set()
    for within in subject.by_importance:
        for pair in within.pairs if within.role != "self" else ():
            win = pair.better, subject.columns[pair.worse].method
            if pair.verdict == "spurious" and win not in told:
                told.add(win)
                found.setdefault((within.id, pair.better), Wins(within, pair.better, [])).pairs.append(pair)
    return list(found.values())


def _flags(subject: Subject, flattered: Sequence[Bias]) -> Iterator[str]:
    groups = spurious_wins(subject)
    masked = [finding for finding in subject.findings if finding.kind == "masked"]
    if not groups and not masked:
        yield from _self_flags(subject, flattered)
        return
    if groups:
        winner = subject.columns[groups[0].winner]
        pairs = [pair for wins in groups if wins.winner == winner.label for pair in wins.pairs]
        yield (
            f"Spurious significance: {winner.method} beats "
            f"{listed([subject.columns[pair.worse].method for pair in pairs])} only under the "
            f"{winner.protocol} protocol, which flatters it."
        )
    else:
        better, worse = (subject.columns[str(name)] for name in (masked[0].better, masked[0].worse))
        yield (
            f"A real difference is masked: {better.method} beats {worse.method}, but not under the "
            f"{worse.protocol} protocol, which flatters {worse.method}."
        )
    yield from (_spurious(subject, wins) for wins in groups[:MOST_SPELT_OUT])
    if n := sum(len(wins.pairs) for wins in groups[MOST_SPELT_OUT:]):
        yield f"The report flags {count(n, 'more win')} of one method over another."
    if masked:
        more = f"The report lists {count(len(masked) - 1, 'more masked pair')}." if masked[1:] else ""
        yield sentences(masked[0].message, more)
    yield from _described(flattered)


def _self_flags(subject: Subject, flattered: Sequence[Bias]) -> Iterator[str]:
    first, *others = flattered
    own = label(first.method, first.protocol)
    within = next(c for c in subject.analysis.comparisons if c.role == "self" and own in c.ranks)
    yield sentences(
        f"Spurious significance: {own} beats {label(first.method, REFERENCE)}, "
        "though only the protocol differs.",
        f"The same goes for {_names(others)}." if others else "",
    )
    yield sentences(first.message, phrases.firmness_of(within.pairs))
    yield from _described(others)


def _described(biases: Sequence[Bias]) -> Iterator[str]:
    yield from (bias.message for bias in biases[:MOST_SPELT_OUT])
    if others := biases[MOST_SPELT_OUT:]:
        yield f"The report also gives the significant bias of {_names(others)}."


def _names(biases: Sequence[Bias]) -> str:
    return listed([label(bias.method, bias.protocol) for bias in biases])


def _spurious(subject: Subject, wins: Wins) -> str:
    within, winner, pairs = wins
    reference = subject.reference
    assert reference is not None
    wanted = {frozenset((within.counterparts[winner], within.counterparts[pair.worse])) for pair in pairs}
    honest = [pair for pair in reference.pairs if frozenset((pair.better, pair.worse)) in wanted]
    if any(pair.significant for pair in honest):
        instead = "it does not, and even loses significantly" + " to some" * (len(pairs) > 1)
    else:
        instead = f"it does not ({phrases.evidence(reference, honest, subject.alpha)})"
    return sentences(
        f"{winner} beats {listed([pair.worse for pair in pairs])}",
        f"({phrases.evidence(within, pairs, subject.alpha)}).",
        f"Under {REFERENCE} {instead}.",
        phrases.firmness_of(pairs),
    )


def _too_few(subject: Subject, untested: Sequence[Bias]) -> str:
    largest = untested[0]
    estimate, unit = subject.size(largest)
    lead = f"Too few data sets to test for a bias of {_protocols(untested)}."
    where = (
        next(iter(largest.datasets)) if len(largest.datasets) == 1 else f"{len(largest.datasets)} data sets"
    )
    who = label(largest.method, largest.protocol)
    if estimate.mean == 0:
        return f"{lead} On {where}, {who} scores the same as under {REFERENCE}."
    shift = f"{amount(abs(estimate.mean), unit)} {'better' if estimate.mean > 0 else 'worse'}"
    most = ", which is the most favourable shift" * (len(untested) > 1)
    return f"{lead} On {where}, {who} scores {shift} than under {REFERENCE}{most}."


def _protocols(biases: Sequence[Bias]) -> str:
    names = list(dict.fromkeys(bias.protocol for bias in biases))
    return f"the {listed(names)} protocol{'s' * (len(names) > 1)}"


def _at_most(subject: Subject, biases: Sequence[Bias]) -> str:
    limits: dict[str, list[float]] = {}
    for bias in biases:
        if (limit := subject.at_most(bias)) is not None:
            limits.setdefault(subject.size(bias)[1], []).append(limit)
    amounts = [amount(max(*values, 0), unit) for unit, values in limits.items()]
    return f", and it is at most {listed(amounts, 'or')}" if amounts else ""


def _observed(subject: Subject, biases: Sequence[Bias]) -> str:
    """The shifts that no test has shown to be more than chance."""
    parts = []
    for bias in biases[:MOST_SPELT_OUT]:
        estimate, unit = subject.size(bias)
        facts = [text] if (text := subject.interval(bias)) else []
        if (luck := subject.luck(bias)) and not bias.testable:
            facts.append(f"{phrases.spanned(luck.draws, number)} over {len(luck.draws)} groups of selections")
        beside = f" ({'; '.join(facts)})" if facts else ""
        parts.append(f"{amount(estimate.mean, unit)} for {bias.method} under {bias.protocol}{beside}")
    others = biases[MOST_SPELT_OUT:]
    return sentences(
        f"The observed shift is {listed(parts)}. Positive is flattering.",
        f"The report also gives that of {_names(others)}." if others else "",
    )


def _fragile(subject: Subject) -> str:
    changed = {
        frozenset(subject.columns[name].method for name in (pair.better, pair.worse)): None
        for within in subject.analysis.comparisons
        for pair in within.pairs
        if pair.verdict == "fragile" and within.role != "self"
    }
    pairs = [" against ".join(sorted(methods)) for methods in changed]
    if not pairs:
        return ""
    return f"Fragile: the verdict on {listed(pairs, most=3)} changes with the protocol, not by proven bias."
