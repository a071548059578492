"""Who is ahead in the reference comparison, in a sentence and a small table."""

from collections.abc import Iterator, Mapping
from functools import partial
from statistics import fmean

from protocol_audit.known_tests import TESTS
from protocol_audit.report import phrases
from protocol_audit.report.document import Figure, Paragraph, Section, Table
from protocol_audit.report.figures.posterior import MOST_PAIRS, simplex_figure
from protocol_audit.report.scores.report import Report
from protocol_audit.report.scores.scores import ScoreCells, written
from protocol_audit.report.wording import count, listed, number, p_value, plain_protocol, sentences
from protocol_audit.scores import REFERENCE
from protocol_audit.stats import Bayes, Comparison, Pair

MOST_RANKED = 6
MOST_TOLD = 2


def plain_names(report: Report, comparison: Comparison) -> dict[str, str]:
    """By label: the bare method, where all columns share one protocol."""
    columns = [report.columns[label] for label in comparison.ranks]
    shared = len({column.protocol for column in columns}) == 1
    return {column.label: column.method if shared else column.label for column in columns}


def leaders(comparison: Comparison) -> list[str]:
    best = min(comparison.ranks.values())
    return [label for label, rank in comparison.ranks.items() if rank == best]


def standing(report: Report, reference: Comparison) -> str:
    """The outcome in one sentence."""
    if phrases.is_untested(reference):
        return "There are too few data sets to test the differences between methods."
    names, alpha = plain_names(report, reference), report.alpha
    datasets = count(reference.n_datasets, "data set")
    under = bool(report.analysis.bias) and reference.protocol == REFERENCE
    if own := best_wins(reference):
        winner, beaten = own[0].better, [names[pair.worse] for pair in own]
        rivals = f"{len(own):,} of the other {len(names) - 1:,} methods" if len(own) > 3 else listed(beaten)
        first = "ranks first and " if leaders(reference) == [winner] and len(names) > 2 else ""
        test = phrases.evidence(reference, own, alpha)
        outcome = f"{names[winner]} {first}beats {rivals} on {datasets} ({test})."
    elif all(pair.equivalent for pair in reference.pairs):
        outcome = equivalence(report, reference, names)
    else:
        who = f"the {len(names):,} methods" if len(names) > 3 else listed(list(names.values()))
        test = phrases.evidence(reference, reference.pairs, alpha)
        outcome = f"{'the' if under else 'The'} test cannot tell {who} apart on {datasets} ({test})."
    return f"Under {plain_protocol(REFERENCE)}, {outcome}" if under else outcome


def asked_for(report: Report, reference: Comparison) -> Iterator[str]:
    """What a test with gaps, --margin and --highlight add to the `standing`."""
    names = plain_names(report, reference)
    if n_gaps := gaps_left_out(report):
        yield f"The table lacks {count(n_gaps, 'score')}. Each pair is tested on the data sets it shares."
    if not report.on_splits and (equal := equivalence(report, reference, names)) not in standing(
        report, reference
    ):
        yield equal
    if phrases.is_untested(reference):
        return
    for label in [label for label in reference.ranks if label in report.analysis.highlighted][:MOST_TOLD]:
        place = 1 + sum(rank < reference.ranks[label] for rank in reference.ranks.values())
        wins = sum(pair.significant and pair.better == label for pair in reference.pairs)
        losses = sum(pair.significant and pair.worse == label for pair in reference.pairs)
        yield (
            f"{names[label]} is in place {place:,} of {len(names):,}: it beats {wins or 'none'} and loses to "
            f"{losses or 'none'}."
        )


def gaps_left_out(report: Report) -> int:
    """The number of missing cells, under a test that takes the table as it is."""
    analysis = report.analysis
    if not TESTS[analysis.test].skips_gaps:
        return 0
    return sum(len(analysis.datasets) - len(column.means) for column in analysis.columns)


def standing_table(report: Report) -> Table | None:
    """The best few methods with the highlighted ones, and how each fares against the first."""
    reference, highlighted = report.reference, report.analysis.highlighted
    if reference is None:
        return None
    names = plain_names(report, reference)
    labels = reference.leading(MOST_RANKED, [next(iter(reference.ranks)), *highlighted])
    columns = {"Method": [names[label] for label in labels], **_standing_columns(report, reference, labels)}
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    if rest := len(reference.ranks) - len(labels):
        rows.append([f"{rest:,} more", *[""] * (len(columns) - 1)])
    strong = {(row, 0) for row, label in enumerate(labels) if label in highlighted}
    return Table(list(columns), rows, strong=strong)


def _standing_columns(report: Report, reference: Comparison, labels: list[str]) -> dict[str, list[str]]:
    analysis, is_tested, columns = report.analysis, not phrases.is_untested(reference), {}
    first, *others = labels
    pairs = [report.pair(reference.id, first, label)[1] for label in others]
    if reference.n_datasets > 1:
        columns["Mean rank"] = [phrases.fixed(reference.ranks[label]) for label in labels]
    if reference.test == "bayes" and is_tested:
        # In place of the mean scores, for which 80 columns leave no room.
        chances = list(map(_chances_of, others, pairs))
        for title, cells in phrases.probability_columns(chances, analysis).items():
            columns[title] = ["", *cells]
    elif _have_comparable_means(report, labels):
        columns[f"Mean {analysis.metric}"] = [_mean_score(report, label) for label in labels]
    if is_tested:
        columns["Against the first"] = ["", *(_against(first, pair) for pair in pairs)]
    return columns


def _have_comparable_means(report: Report, labels: list[str]) -> bool:
    """Whether they are over the same data sets, on one scale."""
    n_datasets = len(report.analysis.datasets)
    complete = all(len(report.columns[label].means) == n_datasets for label in labels)
    return complete and report.analysis.commensurable


def _chances_of(label: str, pair: Pair) -> Bayes | None:
    """The pair's probabilities, from the side of this label."""
    if pair.bayes is None or pair.better == label:
        return pair.bayes
    return Bayes(pair.bayes.worse, pair.bayes.equivalent, pair.bayes.better)


def _against(first: str, pair: Pair) -> str:
    if not pair.significant:
        return "equivalent" if pair.equivalent else "undecided"
    side = "worse" if pair.better == first else "better"
    return f"{side}, within margin" if pair.equivalent else side


def _mean_score(report: Report, label: str) -> str:
    places = ScoreCells(report).places[report.analysis.datasets[0]]
    return written(fmean(report.columns[label].means.values()), places)


def best_wins(reference: Comparison, verdict: str | None = None) -> list[Pair]:
    """The wins of the best-ranked method that has any, or any with this verdict."""
    wins = [pair for pair in reference.pairs if pair.significant and verdict in (None, pair.verdict)]
    winner = min((pair.better for pair in wins), key=reference.ranks.__getitem__, default=None)
    return [pair for pair in wins if pair.better == winner]


def mean_scores(report: Report) -> str:
    """The scores of the columns that are not audited, best first."""
    analysis = report.analysis
    labels = list(report.reference.ranks) if report.reference else [*report.columns.keys() - report.audited]
    names = plain_names(report, report.reference) if report.reference else {}
    metric = analysis.metric.removesuffix(" (%)") or "score"
    percent = "%" if analysis.metric.endswith(" (%)") else ""
    if len(analysis.datasets) == 1:
        cells, (dataset,) = ScoreCells(report), analysis.datasets
        what, scores = f"{metric} on {dataset}", [cells.in_words(label, dataset) for label in labels]
    elif analysis.commensurable:
        what = f"mean {metric} over {count(len(analysis.datasets), 'data set')}"
        scores = [number(fmean(report.columns[label].means.values())) for label in labels]
    else:
        return ""
    each = [
        f"{score}{percent} for {names.get(name, name)}" for score, name in zip(scores, labels, strict=True)
    ]
    return f"The {what} is {listed(each)}."


def against_control(report: Report, reference: Comparison) -> str:
    """Empty without a control, or where the reference comparison has no test to follow up."""
    control, names = report.analysis.control, plain_names(report, reference)
    if control is None or phrases.is_untested(reference):
        return ""
    test = phrases.name_of_test(reference)
    if reference.control:
        test = phrases.name_of_control_test(reference.control).removesuffix(" against the control")
    sides: dict[str, list[str]] = {"beats": [], "loses to": []}
    for label, is_ahead in _differing_from(control, reference).items():
        sides["loses to" if is_ahead else "beats"].append(names[label])
    found = ", and ".join(f"{verb} {listed(side)}" for verb, side in sides.items() if side)
    return (
        f"As the control, {names[control]} {found or 'is not shown to differ from any other'}, by the {test}."
    )


def _differing_from(control: str, reference: Comparison) -> dict[str, bool]:
    """By the label of each that differs significantly, whether it is ahead of the control."""
    if reference.control:
        return {other.label: other.rank_gap > 0 for other in reference.control.others if other.significant}
    (pair,) = reference.pairs  # the one pair of two methods is the test against the control
    if not pair.significant:
        return {}
    return {pair.worse: False} if pair.better == control else {pair.better: True}


def equivalence(report: Report, reference: Comparison, names: Mapping[str, str]) -> str:
    """Whom the highlighted method, or else the best, is shown to equal. Empty without a margin."""
    margin = report.analysis.margin
    if not margin:
        return ""
    if reference.test == "bayes" and phrases.is_untested(reference):
        return ""  # its probabilities are not to be believed
    focus = min(reference.ranks, key=lambda label: label not in report.analysis.highlighted)
    own = [pair for pair in reference.pairs if focus in (pair.better, pair.worse)]
    equal = [pair for pair in own if pair.equivalent]
    rivals = [names[pair.worse if pair.better == focus else pair.better] for pair in equal or own]
    evidence = _evidence(equal or own, report.alpha)
    if equal:
        text = f"{names[focus]} is equivalent to {listed(rivals, most=3)} within ±{margin:g} ({evidence})."
    else:
        whom = rivals[0] if len(rivals) == 1 else "any other method"
        text = f"{names[focus]} is not shown to be within ±{margin:g} of {whom} ({evidence})."
    n_others = sum(bool(pair.equivalent) for pair in reference.pairs) - len(equal)
    return f"{text} Equivalence is shown for {count(n_others, 'other pair')}." if n_others else text


def bayes_section(report: Report) -> Section:
    title, reference = "Posterior probabilities", report.reference
    if reference is None or reference.test != "bayes":
        return Section(title, [])
    highlighted = report.analysis.highlighted
    pairs = sorted(reference.pairs, key=lambda pair: {pair.better, pair.worse}.isdisjoint(highlighted))
    caption = sentences(
        "The posterior of each pair. A probability is the share of it that lies nearest to that corner.",
        phrases.shown_of(MOST_PAIRS, len(pairs), "pairs", rest="the table of tests has more"),
    )
    figure = Figure("simplex", caption, partial(simplex_figure, report, pairs[:MOST_PAIRS]))
    if report.analysis.margin:
        return Section(title, [figure])
    advice = (
        "Without a margin any difference counts, however small, and no pair can be equivalent. Name the "
        "largest difference that does not matter with --margin."
    )
    return Section(title, [Paragraph(advice), figure])


def _evidence(pairs: list[Pair], alpha: float) -> str:
    """The figure that is nearest to deciding otherwise. The pairs are all equivalent, or none is."""
    shown = bool(pairs[0].equivalent)
    if chances := [pair.bayes.equivalent for pair in pairs if pair.bayes]:
        nearest, chance = ("smallest", min(chances)) if shown else ("largest", max(chances))
        figure = phrases.probability_of("equivalent", chance, alpha)
    else:
        p = [pair.equivalence_p for pair in pairs if pair.equivalence_p is not None]
        nearest, p_shown = ("largest", max(p)) if shown else ("smallest", min(p))
        figure = f"equivalence {p_value(p_shown, alpha)}"
    return figure if len(pairs) == 1 else f"{nearest} {figure}"
