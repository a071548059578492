"""Gives the statistics their words: the `message` of every finding, bias, break-even bias and claim."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from protocol_audit.findings import Finding
from protocol_audit.report import phrases
from protocol_audit.report.scores.bias_messages import bias_message, size_with_interval
from protocol_audit.report.scores.estimates import lead_in_words
from protocol_audit.report.scores.optimism import optimism_message
from protocol_audit.report.scores.report import Report
from protocol_audit.report.wording import amount_of, count, listed, number, sentences, share
from protocol_audit.scores import REFERENCE, UNVERIFIABLE, label
from protocol_audit.stats import (
    Answer,
    Bias,
    BreakEven,
    Column,
    Comparison,
    Difference,
    Firmness,
    MissingCells,
    OneDataset,
    Pair,
)
from protocol_audit.stats.break_even import same_unit
from protocol_audit.stats.results import ClaimOutcome


def worded(report: Report) -> Report:
    """The report with every message filled in."""
    analysis = report.analysis
    analysis = replace(
        analysis,
        findings=tuple(replace(item, message=_message(report, item)) for item in analysis.findings),
        bias=tuple(replace(bias, message=_bias_message(report, bias)) for bias in analysis.bias),
        break_even=tuple(
            replace(win, message=break_even_message(report, win), request=referee_request(report, win))
            for win in analysis.break_even
        ),
        answers=tuple(replace(answer, message=claim_message(report, answer)) for answer in analysis.answers),
        missing=analysis.missing and replace(analysis.missing, message=missing_message(analysis.missing)),
    )
    return replace(report, analysis=analysis)


def _bias_message(report: Report, bias: Bias) -> str:
    if not report.on_splits:
        return bias_message(report, bias)
    found = ((one, one.optimism_of(bias.method, bias.protocol)) for one in report.analysis.leading)
    return sentences(*(optimism_message(report, one, optimism) for one, optimism in found if optimism))


def _message(report: Report, finding: Finding) -> str:
    if finding.dataset and finding.better and finding.worse:
        one, facts = report.dataset(finding.dataset), finding.evidence
        if "audited" in facts:
            pair = one.pair(facts["audited"]["comparison"], finding.better, finding.worse)
            return _difference_message(report, one, pair)
        optimism = one.optimism_of(facts["method"], facts["protocol"])
        assert optimism is not None
        return optimism_message(report, one, optimism)
    if finding.comparison and finding.better and finding.worse:
        return pair_message(report, *report.pair(finding.comparison, finding.better, finding.worse))
    return table_message(report, finding)


_CHECKS = {
    "resampled": ("survives_resampling", "resamples of the splits"),
    "rounding": ("survives_rounding", "tables with the same printed digits"),
    "standard_errors": (
        "survives_standard_errors",
        "tables redrawn from the standard errors (a harsh check)",
    ),
}
"""By the field of `Firmness` that holds a share: the property that judges it, and what it is a share of."""

_CLAIM_OUTCOMES: Mapping[ClaimOutcome, str] = {
    "holds": "holds",
    "spurious": "is spurious",
    "fragile": "is fragile",
    "masked": "is true, but hidden by the protocol",
    "not-significant": "is not supported",
    "reversed": "is contradicted",
    "unverifiable": "cannot be verified",
    "too-few": "cannot be tested",
}


def pair_message(report: Report, comparison: Comparison, pair: Pair) -> str:
    if comparison.role == "self" and pair.worse in report.bias_of:
        story = bias_message(report, report.bias_of[pair.worse])
    elif comparison.role == "self":
        same = f"{pair.better} beats {pair.worse}, though only the protocol differs."
        story = sentences(same, bias_message(report, report.bias_of[pair.better]))
    elif pair.verdict in (None, "mixed-protocols"):
        story = _unaudited(report, comparison, pair)
    else:
        story = _against_reference(report, comparison, pair)
    return sentences(story, doubts("The result", [pair]))


def _difference_message(report: Report, one: OneDataset, pair: Difference) -> str:
    """A pair on one data set, beside the same pair under the honest protocol."""
    lead = lead_in_words(report, one, pair)
    if len(report.analysis.datasets) > 1:
        lead = f"On {one.dataset}, {lead}"
    if pair.verdict == "mixed-protocols":
        return f"{lead}. {_unlike_protocols(report.columns[pair.better], report.columns[pair.worse])}"
    if pair.comparison == "reference":
        return f"{lead}."
    sides = (one.scores[name] for name in (pair.better, pair.worse))
    honest = one.pair(
        "reference", *(at.label if at in one.reference else label(at.method, REFERENCE) for at in sides)
    )
    moral = {
        "spurious": f"The protocol flatters {pair.methods[0]}, so that win is spurious.",
        "masked": f"The protocol flatters {honest.methods[1]}, and so hides a real difference.",
        "fragile": "The verdict depends on the protocol, though no flattery is shown to account for that.",
        "confirmed": "The win stands under both protocols.",
    }.get(pair.verdict or "", "")
    return sentences(f"{lead}, and {lead_in_words(report, one, honest)}.", moral)


def doubts(what: str, pairs: Iterable[Pair]) -> str:
    """The checks of firmness that these pairs fail, at their worst. Empty if they fail none."""
    checks = [pair.firmness for pair in pairs if pair.firmness]
    parts = []
    if held := [f"{share(lowest)} of {where}" for where, lowest in _failed_checks(checks).items()]:
        parts.append(f"holds in {listed(held)}")
    if hinges := list(dict.fromkeys(name for check in checks for name in check.hinges_on or ())):
        parts.append(f"is lost without {listed(hinges, 'or', most=2)}")
    return f"{what} is not firm: it {', and '.join(parts)}." if parts else ""


def _failed_checks(checks: Sequence[Firmness]) -> dict[str, float]:
    """By what was altered, the lowest share in which a result that is not firm still held."""
    failed = {}
    for name, (verdict, where) in _CHECKS.items():
        if shares := [getattr(check, name) for check in checks if getattr(check, verdict) is False]:
            failed[where] = min(shares)
    return failed


def _beats(report: Report, comparison: Comparison, pair: Pair) -> str:
    return f"{pair.better} beats {pair.worse} ({phrases.evidence(comparison, [pair], report.alpha)})"


def _unaudited(report: Report, comparison: Comparison, pair: Pair) -> str:
    """A win that no column under the reference protocol can check."""
    better, worse = report.columns[pair.better], report.columns[pair.worse]
    win = report.break_even_of.get((pair.better, pair.worse)) if comparison.role == "reference" else None
    return sentences(
        f"{_beats(report, comparison, pair)}.",
        _unlike_protocols(better, worse) if pair.verdict else "",
        break_even_message(report, win) if win else "",
    )


def _against_reference(report: Report, comparison: Comparison, pair: Pair) -> str:
    counterparts = comparison.counterparts
    reference, honest = report.pair("reference", counterparts[pair.better], counterparts[pair.worse])
    honest_test = phrases.evidence(reference, [honest], report.alpha)
    if pair.verdict == "confirmed":
        return f"{_beats(report, comparison, pair)}, and still does under {REFERENCE} ({honest_test})."
    if pair.significant:
        instead = "the opposite holds" if honest.significant else "the test cannot tell them apart"
        change = f"{_beats(report, comparison, pair)}, but under {REFERENCE} {instead} ({honest_test})."
        lifted, other = pair.better, pair.worse
    else:
        change = (
            f"{_beats(report, reference, honest)}, but the test cannot tell {pair.better} from {pair.worse} "
            f"({phrases.evidence(comparison, [pair], report.alpha)})."
        )
        lifted, other = pair.worse, pair.better
    if pair.verdict == "fragile":
        return sentences(change, _why_fragile(report, comparison, lifted, other))
    bias = report.bias_of[lifted]
    cause = f"The {bias.protocol} protocol flatters {bias.method} by {size_with_interval(report, bias)}"
    if other in report.bias_of and not report.bias_of[other].unchanged:
        cause += f", more than it does {report.columns[other].method}"
    return f"{change} {cause}."


def _why_fragile(report: Report, comparison: Comparison, lifted: str, other: str) -> str:
    """Why a change in favour of the column `lifted` is not put down to flattery."""
    method, rival = report.columns[lifted].method, report.columns[other].method
    bias, theirs = report.bias_of.get(lifted), report.bias_of.get(other)
    if bias is None and theirs is None:
        return f"Neither one's scores changed: other columns did ({comparison.name})."
    if bias and bias.flatters:
        return f"The protocol is not shown to flatter {method} more than {rival}."
    if theirs and theirs.outcome == "hurts":
        return f"The protocol makes {rival} score worse, and is not shown to flatter {method}."
    return f"The protocol is not shown to flatter {method}."


def break_even_message(report: Report, win: BreakEven) -> str:
    if win.bias is None:
        erased = "No constant bias would erase this win, which rests on missing cells."
    elif win.bias == 0:
        erased = f"Any bias at all in favour of {win.better} would erase this win."
    else:
        erased = (
            f"A bias of {amount_of(win.bias, report.metric)} in favour of {win.better} would erase this win."
        )
    if not (measured := win.measured):
        return erased
    where = f" on {count(measured.n_datasets, 'data set')}" if measured.n_datasets else ""
    so = "So" if same_unit(measured.metric, report.metric) else "If this table is in the same units,"
    return sentences(
        erased,
        f"The bias measured for {measured.method} under {measured.protocol}{where} is",
        f"{amount_of(measured.mean, measured.metric)},",
        f"with an upper confidence limit of {number(measured.upper)}.",
        f"{so} {'the claim is at risk' if win.at_risk else 'a bias of that size would not erase the win'}.",
    )


def referee_request(report: Report, win: BreakEven) -> str:
    better, worse = report.columns[win.better], report.columns[win.worse]
    return sentences(
        f"The paper reports that {better.method} outperforms {worse.method}.", _doubt(report, win)
    )


def _doubt(report: Report, win: BreakEven) -> str:
    better, worse = report.columns[win.better], report.columns[win.worse]
    return sentences(
        _unlike_protocols(better, worse),
        break_even_message(report, win),
        "The table cannot show whether there is such a bias.",
        _request(better, worse),
    )


def _request(better: Column, worse: Column) -> str:
    return (
        f"Please evaluate both {better.method} and {worse.method} on the same splits, choosing all "
        "hyperparameters afresh within each training set, and repeat the test on those scores."
    )


def referee_paragraphs(report: Report) -> list[str]:
    """On each claim or, without one, on the winner against its strongest rival."""
    analysis, reference = report.analysis, report.reference
    if report.context.from_run:
        return []
    if analysis.answers:
        return [
            _to_the_authors(report, each.comparison, each.better, each.worse, "claims")
            for each in analysis.answers
        ]
    if reference is None:
        return []
    # Where a protocol made the winner, that ranking is the one that a paper would show.
    between_methods = (each for each in report.by_importance if each.role != "self")
    flagged = (each for each in between_methods if each.pair(*_first_two(each)).verdict == "spurious")
    ranking = next(flagged, reference)
    return [_to_the_authors(report, ranking.id, *_first_two(ranking), "suggests by its ranking")]


def _first_two(comparison: Comparison) -> tuple[str, str]:
    winner, rival, *_ = comparison.ranks
    return winner, rival


def _to_the_authors(report: Report, identifier: str, first: str, second: str, verb: str) -> str:
    comparison, pair = report.pair(identifier, first, second)
    better, worse = report.columns[first], report.columns[second]
    claim = f"The paper {verb} that {better.method} outperforms {worse.method}."
    test, is_honest = (
        phrases.evidence(comparison, [pair], report.alpha),
        better.protocol == worse.protocol == REFERENCE,
    )
    if pair.verdict in ("spurious", "masked", "fragile", "confirmed"):
        advice = (
            "" if pair.verdict == "confirmed" else f"Please base the claim on the scores under {REFERENCE}."
        )
        return sentences(claim, _claim_reason(report, comparison, pair), advice)
    if phrases.is_untested(comparison):
        finding = "The table has too few data sets to test that. Please add some, or soften the claim."
    elif not pair.significant:
        finding = f"The test cannot tell the two apart ({test}). Please soften the claim, or add evidence."
    elif pair.better != first:
        return f"{claim} The table shows the opposite ({test}). Please withdraw the claim."
    elif win := report.break_even_of.get((first, second)):
        return f"{claim} The difference is significant ({test}). {_doubt(report, win)}"
    else:
        finding = f"The difference is significant ({test})."
    if is_honest:
        return f"{claim} {finding}"
    doubt = _unlike_protocols(better, worse)
    return sentences(
        claim,
        finding,
        doubt if pair.significant else doubt.replace("However,", "Also,"),
        _request(better, worse),
    )


def _claim_reason(report: Report, comparison: Comparison, pair: Pair) -> str:
    """What the evidence shows of a pair."""
    if not report.on_splits:
        return pair_message(report, comparison, pair)
    if comparison.role == "self":
        return _bias_message(report, report.bias_of[label(str(comparison.method), str(comparison.protocol))])
    found = ((one, one.pair(comparison.id, pair.better, pair.worse)) for one in report.analysis.leading)
    return sentences(*(_difference_message(report, one, difference) for one, difference in found))


def _unlike_protocols(better: Column, worse: Column) -> str:
    def how(column: Column) -> str:
        if column.protocol == "copied":
            return f"the scores of {column.method} were copied from another paper"
        if not column.protocol or column.protocol in UNVERIFIABLE:
            return f"the protocol of {column.method} is not stated"
        return f"{column.method} was evaluated under the {column.protocol} protocol"

    if better.protocol != worse.protocol or better.protocol in UNVERIFIABLE:
        return f"However, {how(better)}, while {how(worse)}."
    if not better.protocol:
        return "However, the table does not say how hyperparameters were chosen."
    return f"However, both were evaluated only under the {better.protocol} protocol."


def claim_outcome(answer: Answer) -> str:
    return f"The claim that {answer.better} beats {answer.worse} {_CLAIM_OUTCOMES[answer.outcome]}."


def claim_message(report: Report, answer: Answer) -> str:
    comparison, pair = report.pair(answer.comparison, answer.better, answer.worse)
    if report.on_splits or answer.outcome not in ("too-few", "not-significant"):
        reason = _claim_reason(report, comparison, pair)
    elif answer.outcome == "too-few":
        wins, losses = (pair.wins, pair.losses) if pair.better == answer.better else (pair.losses, pair.wins)
        reason = f"There are too few data sets: it wins on {wins} and loses on {losses}."
    else:
        test = phrases.evidence(comparison, [pair], report.alpha)
        reason = sentences(f"The test cannot tell them apart ({test}).", _spurious_elsewhere(report, answer))
    if answer.outcome == "unverifiable" and not pair.verdict:
        reason += f" There are no scores under {REFERENCE} to check it against."
    return sentences(claim_outcome(answer), reason)


def _spurious_elsewhere(report: Report, answer: Answer) -> str:
    """Papers often set their own method against baselines that were evaluated honestly."""
    baseline = label(report.columns[answer.worse].method, REFERENCE)
    flagged = ((f.better, f.worse) for f in report.analysis.findings if f.kind == "spurious")
    return (
        f"It does beat {baseline}, but that win is spurious." if (answer.better, baseline) in flagged else ""
    )


_TREATMENTS = {
    "drop-datasets": "Dropping the data sets with gaps",
    "drop-methods": "Dropping the methods with gaps",
    "worst": "Ranking missing cells worst",
}


def table_message(report: Report, finding: Finding) -> str:
    facts, protocol = finding.evidence, finding.protocol
    match facts["rule"]:
        case "mixed-protocols":
            parts = [f"{name or 'not declared'}: {listed(own)}" for name, own in facts["protocols"].items()]
            return (
                f"The table compares columns from different or unknown protocols ({'; '.join(parts)}). "
                "It cannot tell whether a difference comes from the method or from the protocol."
            )
        case "no-reference":
            return (
                f"Every column is under {protocol}, so the bias of {protocol} cannot be measured. "
                f"Add the scores under {REFERENCE}."
            )
        case "one-column":
            return f"There are scores only for {facts['column']}, so there is nothing to compare."
        case "too-few-for-bias":
            return _too_few(f"whether {protocol} flatters {listed(list(facts['bias']), 'or')}", facts)
        case "too-few-to-compare":
            return _too_few("the differences between methods", facts)
        case "test-not-used":
            return (
                f"--test {facts['test']} needs more data sets, so the corrected resampled t-test "
                "decides on each. Leave it out."
            )
        case "missing-cells":
            assert report.analysis.missing is not None
            return missing_message(report.analysis.missing)
        case "scales":
            return (
                f"{_scales(facts)}. Ranks are unaffected, but the largest scores weigh most in means and "
                "signed-rank tests. A metric without units, such as R², avoids this."
            )
        case "unpaired-splits":
            return (
                f"On {listed(facts['datasets'])} the columns do not all have the same splits, so each mean "
                "is over the column's own, with no paired standard error."
            )
        case "unlisted-findings":
            kinds = listed([f"{n:,} {kind}" for kind, n in facts["counts"].items()])
            return f"Another {kinds} verdicts are given with their pairs, and not listed as findings."
        case "unpriced-wins":
            return (
                f"The break-even bias is not given for {count(facts['n_wins'], 'win')} of lower-ranked "
                "columns. To see those, compare fewer columns."
            )
        case "skipped-checks":
            return (
                f"The table is too large to check its results against {listed(facts['checks'], 'or')}. "
                "Compare fewer columns, or use Nemenyi's test, which is quicker."
            )
        case rule:
            raise ValueError(f"The rule {rule!r} has no words.")


def missing_message(missing: MissingCells) -> str:
    if missing.chosen == "worst":
        done = "ranked worst"
    else:
        noun = "data set" if missing.chosen == "drop-datasets" else "column"
        done = f"{count(len(missing.dropped), noun)} dropped ({listed(missing.dropped, most=2)})"
    best = next(option.best for option in missing.choices if option.choice == missing.chosen)
    others = []
    for option in missing.choices:
        changes = [f"ranks {listed(option.best, most=2)} first"] if option.best not in ((), best) else []
        if option.n_changed_pairs:
            changes.append(f"changes the outcome for {count(option.n_changed_pairs, 'pair')}")
        if changes:
            others.append(f"{_TREATMENTS[option.choice]} {listed(changes)}.")
    return sentences(
        f"The table lacks {count(missing.n_cells, 'score')}: {done}.",
        f"The choice {'changes' if missing.changes_verdict else 'does not change'} the verdict.",
        *others,
    )


def _too_few(question: str, facts: Mapping[str, Any]) -> str:
    n = facts["n_datasets"]
    return (
        f"There are too few data sets to test {question}: the test needs {facts['needed']}, and there "
        f"{'is' if n == 1 else 'are'} {n}."
    )


def _scales(facts: Mapping[str, Any]) -> str:
    if len(facts["metrics"]) > 1:
        return f"The data sets have different metrics ({listed(facts['metrics'], most=2)})"
    smallest, largest = map(number, facts["sizes"])
    return f"Scores are on different scales, from about {smallest} to {largest}"
