"""Each method's score on one data set, and who beats whom there: sentences, tables and a figure."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from protocol_audit.report import phrases
from protocol_audit.report.document import Block, Details, Figure, Paragraph, Section, Table
from protocol_audit.report.figures.waterfall import Chart, estimate_row
from protocol_audit.report.scores.report import Report
from protocol_audit.report.style import BLUE, GREEN, MUTED
from protocol_audit.report.wording import count, listed, p_value, sentences
from protocol_audit.scores import REFERENCE
from protocol_audit.stats import Difference, Estimate, OneDataset, Score

MOST_PAIRS = 100
MOST_LEADS = 20


def expectation(report: Report, one: OneDataset) -> str:
    best, measure, facts = one.methods[0], report.measure_of(one), report.context.data_facts[one.dataset]
    interval = f" ({phrases.level(report.alpha)} interval {measure.limits(best.interval)})"
    score, where = measure.score(best.score), facts.new_rows + (interval if best.interval else "")
    if (positive := report.positive_class(one.dataset)) is not None:
        where += f", with {positive} as the positive class"
    if measure.name == "error":
        return f"Expect {best.method} to err on {score} of {where}."
    return f"Expect {best.method}'s {measure.name} to be {score} on {where}."


def standing(report: Report, one: OneDataset) -> str:
    """The best method against its strongest rival and the others, and then against each baseline."""
    best, *others = one.methods
    baselines = one.reference[len(one.methods) :]
    return sentences(
        _against_methods(report, one, best, others) if others else "",
        _against_baselines(report, one, best, baselines),
        _equivalence(report, one),
    )


def _against_methods(report: Report, one: OneDataset, best: Score, others: Sequence[Score]) -> str:
    closest, *further = (one.pair("reference", best.label, other.label) for other in others)
    leader, rival = report.short_label(closest.better), report.called(closest.worse)
    if closest.p is None:
        return f"{leader} has a better mean than {rival}, but they share too few splits for a test."
    beaten = [report.called(pair.worse) for pair in further if pair.significant and pair.better == best.label]
    lead = f"by {report.measure_of(one).amount(closest.mean)} ({evidence(report, one, closest)})"
    if closest.significant:
        return f"{leader} beats {rival} {lead}{f', and also {listed(beaten, most=3)}' if beaten else ''}."
    if closest.mean:
        undecided = f"{leader} leads {rival} {lead}, which does not show that it is better."
    else:
        undecided = f"{leader} and {rival} have the same mean."
    return sentences(
        undecided, f"{report.called(best.label)} beats {listed(beaten, most=3)}." if beaten else ""
    )


def _against_baselines(report: Report, one: OneDataset, best: Score, baselines: Sequence[Score]) -> str:
    """The worst news first, so that a win over one baseline hides no loss to another."""
    outcomes: dict[str, list[str]] = {"loses to": [], "is not shown to beat": [], "beats": []}
    for baseline in baselines:
        pair, name = one.pair("reference", best.label, baseline.label), report.called(baseline.label)
        if pair.worse == best.label and baseline.method != report.context.dummy:
            name += f" ({report.measure_of(one).score(baseline.score)})"
        if pair.significant:
            outcomes["beats" if pair.better == best.label else "loses to"].append(name)
        elif pair.p is not None:
            outcomes["is not shown to beat"].append(name)
    beaten = listed(outcomes.pop("beats"))
    if doubts := [f"{verb} {listed(names, 'or')}" for verb, names in outcomes.items() if names]:
        return f"{best.method} {' and '.join(doubts)}{f', and is ahead only of {beaten}' if beaten else ''}."
    return f"{best.method} beats {beaten}." if beaten else ""


def _equivalence(report: Report, one: OneDataset) -> str:
    pairs, margin = one.pairs.get("reference", ()), report.analysis.margin
    if not margin or not pairs:
        return ""
    within = f"equivalent within {report.measure_of(one).amount(margin)}"
    if not (alike := [pair for pair in pairs if pair.equivalent]):
        return f"No pair is shown to be {within}."
    # A method's name keeps its own letters at the start of a sentence, so a baseline goes last.
    first, second = sorted(
        (alike[0].better, alike[0].worse), key=lambda at: one.scores[at].method in one.baselines
    )
    more = f", as are {count(len(alike) - 1, 'more pair')}" if alike[1:] else ""
    return f"{report.called(first)} and {report.called(second)} are {within}{more}."


def evidence(report: Report, one: OneDataset, pair: Difference) -> str:
    """The interval and p-value of a lead, with its probabilities under the Bayesian test."""
    if pair.adjusted_p is None:
        return "untested"
    limits = report.measure_of(one).limits_of_difference(pair.interval)
    parts = [f"{phrases.level(report.alpha)} interval {limits}", p_value(pair.adjusted_p, report.alpha)]
    if pair.bayes:
        events = ("better", "equivalent", "worse") if report.analysis.margin else ("better",)
        chances = (
            phrases.probability_of(event, getattr(pair.bayes, event), report.alpha) for event in events
        )
        parts.append(", ".join(chances))
    return "; ".join(parts)


def lead_in_words(report: Report, one: OneDataset, pair: Difference) -> str:
    verb, doubt = ("beats", "") if pair.significant else ("leads", "not significant: ")
    size = report.measure_of(one).amount(pair.mean)
    return f"{pair.better} {verb} {pair.worse} by {size} ({doubt}{evidence(report, one, pair)})"


def pooling(report: Report, one: OneDataset) -> str:
    best, measure = one.methods[0], report.measure_of(one)
    if one.by_repeat:
        return f"Some test sets have no {measure.name} of their own, so it is pooled over the folds."
    if not report.needs_pooling(one) or best.pooled is None:
        return ""
    return (
        f"The test sets are small for {measure.name}: pooled over them, {best.method}'s is"
        f" {measure.score(best.pooled)}."
    )


def further_metrics(report: Report, one: OneDataset) -> str:
    best, parts = one.methods[0], []
    for other in report.further_metrics(one):
        score, measure = other.scores[best.label], report.measure_of(other)
        notes = [measure.limits(score.interval)] if score.interval else []
        if report.needs_pooling(other):
            notes.append(f"pooled {measure.cell(score.pooled)}")
        detail = f" ({'; '.join(notes)})" if notes else ""
        parts.append(f"{measure.name} {measure.score(score.score)}{detail}")
    return f"{best.method} also has {listed(parts, most=3)}." if parts else ""


def name_of_pair_test(report: Report) -> str:
    """The test of pairs, to follow "by"."""
    several = len(report.first.methods) > 2
    correction = f" with {(report.analysis.correction or 'holm').title()}'s correction" if several else ""
    return f"the corrected resampled t-test{correction}"


def estimates_section(report: Report) -> Section:
    if not report.analysis.by_dataset:
        return Section("Scores", [])
    is_run, first = report.context.from_run, report.first
    explanation = sentences(
        f"A score is the mean over the splits{f', under nested cross-validation ({REFERENCE})' * is_run}.",
        "Its interval is for the score on new data, and allows for the rows that splits share.",
        "The dummy ignores the features." if report.context.dummy else "",
        "LAST carries the last known value forward." if "LAST" in first.baselines else "",
        "The best of several methods was picked by these scores, which flatters it a little."
        if len(first.methods) > 2
        else "",
    )
    tables = by_metric(report, estimates_table)
    return Section("Honest scores" if is_run else "Scores", [Paragraph(explanation), *tables])


def estimates_table(report: Report, one: OneDataset) -> Table:
    measure, scores = report.measure_of(one), one.reference
    columns = {
        "Method": [report.short_label(score.label) for score in scores],
        measure.title: [measure.cell(score.score) for score in scores],
        f"{phrases.level(report.alpha)} interval": [measure.limits(score.interval) for score in scores],
    }
    if report.needs_pooling(one):
        columns["Pooled"] = [measure.cell(score.pooled) for score in scores]
    return Table(list(columns), list(zip(*columns.values(), strict=True)), heading(report, one))


def differences_section(report: Report, *, with_leads: bool) -> Section:
    title = "Method against method"
    if not (honest := by_metric(report, differences_table)):
        return Section(title, [])
    explanation = sentences(
        f"Each pair is compared on the same splits by {name_of_pair_test(report)}.",
        "It allows for the training rows that splits share, and gives repeats of the folds no credit.",
        "The adjusted p and the interval allow for the number of pairs.",
        "Pairs with a baseline are counted apart from the others." if report.first.baselines else "",
    )
    blocks: list[Block] = [Paragraph(explanation), *honest]
    if report.reference:
        blocks += [leads_figure(report)] if with_leads else []
        blocks += _posteriors(report)
    if flawed := by_metric(report, partial(differences_table, audited=True)):
        blocks.append(Details("Under the other protocols", flawed))
    return Section(title, blocks, in_markdown=not report.context.from_run)


def differences_table(report: Report, one: OneDataset, *, audited: bool = False) -> Table:
    pairs = [pair for pair in one.differences if (pair.comparison != "reference") == audited]
    shown, measure, alpha = pairs[:MOST_PAIRS], report.measure_of(one), report.alpha
    name = str if audited else report.short_label
    columns = {
        "Better": [name(pair.better) for pair in shown],
        "Worse": [name(pair.worse) for pair in shown],
        "By": [measure.size(pair.mean) for pair in shown],
        f"{phrases.level(alpha)} interval": [measure.limits_of_difference(pair.interval) for pair in shown],
        "Adjusted p": [phrases.bare_p(pair.adjusted_p, alpha) for pair in shown],
        "Verdict": [_outcome(pair) for pair in shown],
    }
    if any(pair.bayes for pair in shown):
        columns |= phrases.probability_columns([pair.bayes for pair in shown], report.analysis)
    caption = sentences(heading(report, one), phrases.shown_of(len(shown), len(pairs), "pairs"))
    return Table(list(columns), list(zip(*columns.values(), strict=True)), caption)


def _outcome(pair: Difference) -> str:
    if pair.p is None:
        return "untested"
    if pair.significant:
        words = ["wins", "within the margin"] if pair.equivalent else ["wins"]
    else:
        words = ["equivalent" if pair.equivalent else "not shown"]
    return ", ".join([*words, pair.verdict] if pair.verdict else words)


def _leads_of_the_best(one: OneDataset) -> list[Difference]:
    best = one.methods[0].label
    return [one.pair("reference", best, other.label) for other in one.methods[1:]]


def leads_chart(report: Report) -> Chart:
    """How far the best method leads each other one."""
    one, rows = report.first, []
    for pair in _leads_of_the_best(one)[:MOST_LEADS]:
        colour = GREEN if pair.worse in report.analysis.highlighted else BLUE if pair.significant else MUTED
        note = f"{report.measure_of(one).size(pair.mean)} ({_outcome(pair).partition(',')[0]})"
        rows.append(
            estimate_row(report.short_label(pair.worse), Estimate(pair.mean, pair.interval), note, colour)
        )
    best, level = report.short_label(one.methods[0].label), phrases.level(report.alpha)
    axis = f"lead of {best} in {report.metric or 'score'}, with its {level} interval"
    return Chart(rows, axis, 0.0, report.analysis.margin)


def leads_figure(report: Report, name: str = "leads") -> Figure:
    one = report.first
    caption = sentences(
        f"How far {report.short_label(one.methods[0].label)} leads each other method{report.on(one)}.",
        "The shaded band is the margin." if report.analysis.margin else "",
        phrases.shown_of(MOST_LEADS, len(one.methods) - 1, "methods"),
    )
    return leads_chart(report).as_figure(name, caption)


def _posteriors(report: Report) -> Iterator[Figure]:
    pairs = [pair for pair in _leads_of_the_best(report.first) if pair.bayes]
    if posteriors := {(pair.better, pair.worse): pair.posterior for pair in pairs if pair.posterior}:
        from protocol_audit.report.figures.posterior import posterior_figure

        draw = partial(posterior_figure, posteriors, report.analysis.margin or 0.0, report.analysis.unit)
        yield Figure("posteriors", "The posterior of the best method's lead over its nearest rivals.", draw)


def by_metric(report: Report, make: Callable[[Report, OneDataset], Table]) -> list[Block]:
    """A table for each metric, in which several data sets get a column."""
    parts: dict[str, list[tuple[OneDataset, Table]]] = {}
    for one in report.analysis.by_dataset:
        if (table := make(report, one)).rows:
            parts.setdefault(one.metric, []).append((one, table))
    return [
        _stacked(report, own) if len(report.analysis.datasets) > 1 else own[0][1] for own in parts.values()
    ]


def _stacked(report: Report, parts: Sequence[tuple[OneDataset, Table]]) -> Table:
    header = max((table.header for _, table in parts), key=len)
    rows = [
        [one.dataset, *row, *[phrases.ABSENT] * (len(header) - len(row))]
        for one, table in parts
        for row in table.rows
    ]
    measure = report.measure_of(parts[0][0])
    return Table(["Data set", *header], rows, f"{measure.title}; {measure.direction}.")


def heading(report: Report, one: OneDataset) -> str:
    measure = report.measure_of(one)
    return f"{measure.title}{report.on(one)}; {measure.direction}."
