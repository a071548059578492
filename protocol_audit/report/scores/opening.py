"""What a reader gets first: the answer, a small table, the warnings and the next step, in 200 words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from protocol_audit.findings import KINDS, Finding, Tone
from protocol_audit.report import phrases
from protocol_audit.report.document import Document, Table
from protocol_audit.report.run_warnings import warnings_of
from protocol_audit.report.scores import bias_messages, estimates, optimism
from protocol_audit.report.scores.advice import TOO_FEW, next_steps
from protocol_audit.report.scores.bias import MOST_IN_BRIEF, brief_table
from protocol_audit.report.scores.messages import claim_outcome, doubts
from protocol_audit.report.scores.optimism import MOST_COLUMNS, by_method_table, by_protocol_table
from protocol_audit.report.scores.other_tests import contested
from protocol_audit.report.scores.report import Report, shares_seen
from protocol_audit.report.scores.standing import (
    against_control,
    asked_for,
    best_wins,
    mean_scores,
    plain_names,
    standing,
    standing_table,
)
from protocol_audit.report.wording import (
    amount_of,
    capitalised,
    count,
    listed,
    plain_protocol,
    sentences,
    share,
)
from protocol_audit.scores import REFERENCE
from protocol_audit.stats import Bias, Comparison, Pair
from protocol_audit.stats.break_even import same_unit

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


MOST_CLAIMS = 2
"""More are only counted by their outcome."""


class Wins(NamedTuple):
    """One column's spurious wins over other methods."""

    comparison: Comparison
    winner: str
    pairs: list[Pair]


def paragraphs_of(report: Report) -> list[str]:
    """The answer, then the rest from most to least important, so that the last can go for want of room."""
    return list(dict.fromkeys(" ".join(text.split()) for text in _paragraphs(report) if text))


def _paragraphs(report: Report) -> Iterator[str]:
    answer, detail = (
        (_answer_on_splits, _detail_on_splits) if report.on_splits else (_answer_across, _detail_across)
    )
    reference = report.reference
    yield from answer(report)
    yield _claims(report)
    if reference:
        yield from asked_for(report, reference)
        yield against_control(report, reference)
    yield _break_even(report)
    yield from detail(report)


def _answer_across(report: Report) -> Iterator[str]:
    reference, audit, mixed = report.reference, _audit(report), _mixed_protocols(report)
    yield from (audit, mixed) if "spurious" in report.kinds else (mixed, audit)
    idle = bias_messages.changed_nothing(report, report.idle_bias) if report.idle_bias else ""
    if not audit:
        yield idle
    if reference is None:
        yield _alone(report)
    elif not any(pair.verdict == "mixed-protocols" for pair in best_wins(reference)):
        yield standing(report, reference)
    yield idle


def _detail_across(report: Report) -> Iterator[str]:
    yield _as_published(report)
    yield optimism.lockbox_by_dataset(report)
    yield _firmness(report)
    yield contested(report)
    yield _fragile(report)
    yield _rows_seen(report)


def _answer_on_splits(report: Report) -> Iterator[str]:
    one, leading = report.first, report.analysis.leading
    flaw = one.largest_flaw
    answer = sentences(
        estimates.expectation(report, one) if report.context.from_run else "",
        *(finding.message for finding in in_headline(report)),
        optimism.flaw_sentence(report, one, flaw) if flaw else optimism.idle_flaws(report, one),
        optimism.in_further_metrics(report, one),
        estimates.standing(report, one),
    )
    answer = answer or _alone(report)
    if len(leading) > 1:
        n_flattered = sum(any(each.flatters for each in other.optimism) for other in leading)
        found = f", and a protocol flatters on {n_flattered}" if n_flattered else ""
        answer = (
            f"Each of the {len(leading)} data sets has its own verdict, as they are too few to test"
            f" across{found}. On {one.dataset}: {answer}"
        )
    yield _mixed_protocols(report)
    yield answer


def _detail_on_splits(report: Report) -> Iterator[str]:
    one = report.first
    yield estimates.pooling(report, one)
    yield optimism.flagged_wins(report, one)
    yield from optimism.other_flaws(report, one)
    yield estimates.further_metrics(report, one)
    if one.largest_flaw:
        yield optimism.idle_flaws(report, one)
    if report.reference and not report.context.from_run:
        share_tested = report.context.settings.get("test_share")
        sized = f", with a test share of {share_tested:.3g}" if share_tested else ""
        yield (
            f"The splits share rows, so they are compared by {estimates.name_of_pair_test(report)}{sized}."
            " The result says nothing of other data sets."
        )


def in_headline(report: Report) -> list[Finding]:
    """The warnings without which the score of the opening's data set would mislead."""
    if not report.on_splits:
        return []
    about = (
        finding for finding in report.findings if finding.evidence.get("dataset") == report.first.dataset
    )
    return [finding for finding in about if finding.evidence.get("rule") == "rests-on-column"]


def tone_of(report: Report) -> Tone:
    tones = {KINDS[finding.kind] for finding in report.findings if finding.kind != "warning"}
    if "bad" in tones:
        return "bad"
    outcomes, reference = {bias.outcome for bias in report.moved_bias}, report.reference
    untested = outcomes & {"untested", "flatters unless tuned once"} or (
        reference and phrases.is_untested(reference)
    )
    # Only the first metric gives findings, but the headline also tells a flaw that another one shows.
    in_any_metric = any(each.flatters for one in report.analysis.by_dataset for each in one.optimism)
    if untested or in_any_metric or report.context.self_tuning or "caution" in tones or in_headline(report):
        return "caution"
    return "good" if outcomes - {"small"} else "neutral"


def spurious_wins(report: Report) -> list[Wins]:
    """Each winner's wins, from the first comparison that shows them."""
    found: dict[tuple[str, str], Wins] = {}
    told = set()
    for comparison in report.by_importance:
        for pair in comparison.pairs if comparison.role != "self" else ():
            win = pair.better, report.columns[pair.worse].method
            if pair.verdict == "spurious" and win not in told:
                told.add(win)
                found.setdefault(
                    (comparison.id, pair.better), Wins(comparison, pair.better, [])
                ).pairs.append(pair)
    return list(found.values())


def _audit(report: Report) -> str:
    """What the audited protocols did. Empty if none changed a score."""
    biases = report.moved_bias
    if not biases:
        return ""
    if biases[0].flatters:
        return _flag(report, biases[0])
    if biases[0].outcome == "flatters unless tuned once":
        bias, size = biases[0], bias_messages.size(report, biases[0])
        return f"The {bias.protocol} protocol flatters {bias.method} by {size}, unless it was tuned once."
    if untested := [bias for bias in biases if not bias.testable]:
        largest = untested[0]
        return (
            f"Too few data sets to test for a bias from {_protocols(untested)}: "
            f"the {'largest ' if untested[1:] else ''}observed shift in favour of {largest.method} is "
            f"{bias_messages.size(report, largest)}."
        )
    if all(bias.outcome == "negligible" for bias in biases):
        return f"The bias from {_protocols(biases)} is negligible{bias_messages.at_most(report, biases)}."
    kind = "flattering bias" if any(bias.outcome == "hurts" for bias in biases) else "bias"
    if any(bias.outcome == "negligible" for bias in biases):
        kind = f"a {kind} that matters"
    return f"No evidence of {kind} from {_protocols(biases)}{bias_messages.at_most(report, biases)}."


def _flag(report: Report, largest: Bias) -> str:
    def flattery(bias: Bias, whom: str) -> str:
        return f"{plain_protocol(bias.protocol)}, which flatters {whom} by {bias_messages.size(report, bias)}"

    if wins := spurious_wins(report):
        winner = wins[0].winner
        losers = [report.columns[p.worse].method for own in wins if own.winner == winner for p in own.pairs]
        bias = report.bias_of[winner]
        return (
            f"Spurious significance: {bias.method} beats {listed(losers, most=2)} only thanks to "
            f"{flattery(bias, 'it')}."
        )
    if masked := next((finding for finding in report.findings if finding.kind == "masked"), None):
        better, bias = report.columns[str(masked.better)], report.bias_of[str(masked.worse)]
        return (
            f"A real difference is masked: {better.method} beats {bias.method}, but that is hidden by "
            f"{flattery(bias, bias.method)}."
        )
    return (
        f"Spurious significance: {plain_protocol(largest.protocol)} flatters {largest.method} by "
        f"{bias_messages.size(report, largest)}, compared with {plain_protocol(REFERENCE)}."
    )


def _protocols(biases: Sequence[Bias]) -> str:
    names = list(dict.fromkeys(bias.protocol for bias in biases))
    return plain_protocol(names[0]) if len(names) == 1 else f"the protocols {listed(names, 'or', most=3)}"


def _mixed_protocols(report: Report) -> str:
    reference = report.reference
    if reference is None or "mixed-protocols" not in report.kinds:
        return ""
    wins = best_wins(reference, verdict="mixed-protocols")
    if not wins:
        return "Mixed protocols: the columns were not all evaluated in one known way."
    return (
        f"Mixed protocols: {wins[0].better} beats {listed([pair.worse for pair in wins], most=2)} "
        f"({phrases.evidence(reference, wins, report.alpha)}), but the table cannot tell whether the method "
        "or the protocol made the difference."
    )


def _claims(report: Report) -> str:
    answers = report.analysis.answers
    if len(answers) <= MOST_CLAIMS:
        return sentences(*map(claim_outcome, answers))
    outcomes = Counter(answer.outcome.replace("-", " ") for answer in answers)
    return f"The {len(answers):,} claims: {', '.join(f'{n:,} {outcome}' for outcome, n in outcomes.items())}."


def _alone(report: Report) -> str:
    """For one method, which has no rank."""
    if report.measured_bias:
        return mean_scores(report)
    if report.context.self_tuning:
        return f"No bias was measured, since {report.methods[0]} tunes itself. {mean_scores(report)}"
    return f"There is one method, and nothing to compare it with. {mean_scores(report)}"


def _as_published(report: Report) -> str:
    if not any(map(report.differs_as_published, report.moved_bias[:MOST_IN_BRIEF])):
        return ""
    return "The expected bias averages over which searches are reused. “As published” is one such choice."


def _break_even(report: Report) -> str:
    priced = [win for win in report.analysis.break_even if win.bias is not None]
    if not priced:
        return ""
    win = min(priced, key=lambda win: not win.at_risk)
    text = (
        f"A bias of {amount_of(win.bias or 0, report.metric)} would erase the win of {win.better} over "
        f"{win.worse}."
    )
    measured = win.measured or next((other.measured for other in priced if other.measured), None)
    if measured is None:
        return text
    if n := sum(bool(other.at_risk) for other in priced):
        limit = amount_of(measured.upper, measured.metric)
        risk = f"the measured bias, up to {limit}, puts {n:,} of {count(len(priced), 'win')} at risk."
    else:
        risk = "the measured bias puts no win at risk."
    if same_unit(measured.metric, report.metric):
        return f"{text} {capitalised(risk)}"
    return f"{text} If these scores are in {measured.metric}, {risk}"


def _firmness(report: Report) -> str:
    """Of the result that the answer states: the first flag or, without one, the best method's wins."""
    if wins := spurious_wins(report):
        return doubts("The verdict “spurious”", wins[0].pairs)
    for comparison in report.by_importance[:1]:
        if flagged := [pair for pair in comparison.pairs if pair.verdict and KINDS[pair.verdict] == "bad"]:
            return doubts(f"The verdict “{flagged[0].verdict}”", flagged[:1])
    if report.reference is None:
        return ""
    names = plain_names(report, report.reference)
    weak = [pair for pair in best_wins(report.reference) if pair.firmness and not pair.firmness.firm]
    return doubts(f"The win over {names[weak[0].worse]}", weak[:1]) if weak else ""


def _fragile(report: Report) -> str:
    changed = {
        " against ".join(sorted(report.columns[name].method for name in (pair.better, pair.worse))): None
        for comparison in report.analysis.comparisons
        for pair in comparison.pairs
        if pair.verdict == "fragile" and comparison.role != "self"
    }
    if not changed:
        return ""
    return (
        f"Fragile: the verdict on {listed([*changed], most=1)} changes with the protocol, not by proven bias."
    )


def _rows_seen(report: Report) -> str:
    protocol = next((bias.protocol for bias in report.moved_bias), "")
    seen = shares_seen(report.context).get(protocol)
    return f"Under {protocol}, {share(seen)} of the test rows helped to tune the model." if seen else ""
