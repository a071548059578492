"""How large the differences are: effect sizes of pairs, and each method over all data sets."""

from collections.abc import Callable
from functools import partial

from protocol_audit.report import phrases
from protocol_audit.report.document import Block, Details, Figure, Section, Table
from protocol_audit.report.figures.aggregates import interquartile_figure, profile_figure
from protocol_audit.report.figures.paired import scatter_figure
from protocol_audit.report.scores.report import Report
from protocol_audit.report.scores.scores import ScoreCells, written
from protocol_audit.report.scores.standing import plain_names
from protocol_audit.report.wording import count, number, sentences
from protocol_audit.stats import Comparison, Estimate
from protocol_audit.stats.aggregates import Aggregates

MOST_PAIRS = 50
"""Enough for one method against all the others in a figure."""


def effect_sizes_section(report: Report) -> Section:
    reference = report.reference
    if reference is None or not report.analysis.effect_sizes:
        return Section("Effect sizes", [])
    blocks: list[Block] = [_effect_sizes(report, reference)]
    highlighted = report.analysis.highlighted
    if len(reference.ranks) == 2 or highlighted:
        top = report.analysis.effect_sizes[0]  # of a highlighted method and its best rival
        first, second = sorted((top.better, top.worse), key=lambda label: label not in highlighted)
        caption = f"The wins, ties and losses of {first} against {second}, with a point for each data set."
        blocks.append(Figure("scatter", caption, partial(scatter_figure, report, first, second)))
    return Section("Effect sizes", blocks)


def aggregates_section(report: Report) -> Section:
    title, found, reference = (
        "Interquartile means and profiles",
        report.analysis.aggregates,
        report.reference,
    )
    if found is None or reference is None:
        return Section(title, [])
    measure = "normalised score, higher is better" if found.normalised else report.measure
    drawn = (found, measure, report.analysis.highlighted)
    means = sentences(
        f"The mean of the middle half of the scores, with its {phrases.level(report.alpha)} interval.",
        *_how_aggregated(report, found),
        phrases.shown_of(len(found.columns), len(reference.ranks), "methods", rest="the others rank lower"),
    )
    profiles = (
        "Performance profiles: the share of scores that are better than each threshold. A higher curve is "
        "better, and a band is the interval at each threshold."
    )
    blocks: list[Block] = [
        Figure("interquartile-means", means, partial(interquartile_figure, *drawn)),
        Details("The same in numbers", [_interquartile_means(report, reference, found)]),
        Figure("performance-profiles", profiles, partial(profile_figure, *drawn)),
    ]
    return Section(title, blocks)


def _effect_sizes(report: Report, reference: Comparison) -> Table:
    sizes, names = report.analysis.effect_sizes[:MOST_PAIRS], plain_names(report, reference)
    columns = {
        "Method": [names[size.better] for size in sizes],
        "Against": [names[size.worse] for size in sizes],
    }
    in_score_units = ""
    if report.analysis.commensurable:  # otherwise the data set with the largest scale would decide
        columns |= {
            f"Mean difference{report.unit_note}": [_with_interval(size.mean) for size in sizes],
            f"Median shift{report.unit_note}": [_with_interval(size.shift) for size in sizes],
            "Cohen's d": [_with_interval(size.cohen_d, phrases.fixed) for size in sizes],
        }
        in_score_units = (
            "The median shift is Hodges and Lehmann's. "
            "Cohen's d is the mean difference over its standard deviation."
        )
    columns["Data sets won"] = [_with_interval(size.win_share, "{:.0%}".format) for size in sizes]
    caption = sentences(
        f"In favour of the first of each pair, with {phrases.level(report.alpha)} intervals that are not "
        "corrected for the number of pairs.",
        in_score_units,
        "A tie counts as half a win.",
        phrases.shown_of(len(sizes), len(reference.pairs), "pairs", rest="report.json has more"),
    )
    return Table(list(columns), list(zip(*columns.values(), strict=True)), caption)


def _with_interval(estimate: Estimate | None, word: Callable[[float], str] = number) -> str:
    if estimate is None:
        return phrases.ABSENT
    if estimate.interval is None:
        return word(estimate.mean)
    return f"{word(estimate.mean)} ({word(estimate.interval.low)} to {word(estimate.interval.high)})"


def _how_aggregated(report: Report, found: Aggregates) -> list[str]:
    if found.resampled == "runs":
        notes = [
            f"It is from {found.draws:,} stratified bootstrap samples of the runs within each data set. "
            "So it speaks of these data sets alone, and is too narrow if the runs are splits that share rows."
        ]
    else:
        notes = [
            f"It is from {found.draws:,} bootstrap samples of the data sets. "
            "It mostly shows how those differ, so intervals can overlap where one method always wins."
        ]
    if found.normalised:
        notes.append("The data sets have different scales, so on each the worst mean is 0 and the best 1.")
    if left_out := len(report.analysis.datasets) - found.n_datasets:
        notes.append(f"Left out for a missing score: {count(left_out, 'data set')}.")
    return notes


def _interquartile_means(report: Report, reference: Comparison, found: Aggregates) -> Table:
    names = plain_names(report, reference)
    places = 2 if found.normalised else ScoreCells(report).places[report.analysis.datasets[0]]
    rows = [
        [names[column.label], _with_interval(column.interquartile_mean, partial(written, places=places))]
        for column in found.columns
    ]
    return Table(["Method", "Interquartile mean"], rows)
