"""Who beats whom on the splits of one data set, in a few sentences and a small table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse

from protocol_audit.report import phrases
from protocol_audit.report.document import Block, Document, Paragraph, Section, Table
from protocol_audit.report.one_dataset.measure import Measure
from protocol_audit.report.one_dataset.opening import is_about_too_few
from protocol_audit.report.one_dataset.sections import differences_table
from protocol_audit.report.run_warnings import warnings_of
from protocol_audit.report.scores.opening import within_limit
from protocol_audit.report.scores.report import Report
from protocol_audit.report.scores.verdict import paragraphs_of as of_the_audit
from protocol_audit.report.wording import amount_of, count, listed, number, p_value, sentences
from protocol_audit.stats.one_dataset import Difference, Series

MOST_ROWS = 8


@dataclass(frozen=True, eq=False)
class Folds:
    """`series` runs from the best method to the worst, and `differences` has every pair in that order.

    `against_control` holds the pairs of the control, corrected for their number alone.
    """

    series: Sequence[Series]
    differences: Sequence[Difference]
    control: str | None
    against_control: Sequence[Difference]
    test_share: float
    correction: str
    bayes: bool

    @property
    def n_splits(self) -> int:
        return max(len(series.scores) for series in self.series)

    @property
    def of_the_best(self) -> Sequence[Difference]:
        return self.differences[: len(self.series) - 1]

    @property
    def test_name(self) -> str:
        if self.bayes:
            return "the Bayesian correlated t-test"
        corrected = f" with {self.correction.title()}'s correction" if len(self.differences) > 1 else ""
        return f"the corrected resampled t-test{corrected}"

    def wins(self, pair: Difference, alpha: float) -> bool:
        return pair.bayes.better >= 1 - alpha if pair.bayes else pair.significant


def opening_of(report: Report, folds: Folds) -> Document:
    """A document without figures, sections or data, which is quick to make."""
    return within_limit(_whole(report, folds))


def verdict_of(report: Report, folds: Folds) -> list[str]:
    """For programs, which have no want of room: every paragraph and warning."""
    whole = _whole(report, folds)
    return [*whole.verdict, *whole.warnings]


def _whole(report: Report, folds: Folds) -> Document:
    names = [series.label for series in folds.series]
    methods = listed(names) if len(names) <= 4 else f"{len(names):,} methods"
    warnings = warnings_of(filterfalse(is_about_too_few, report.findings), report.context.caveats)
    return Document(
        title=f"Comparison of {methods}",
        subtitle=f"{folds.n_splits} splits of one data set · {report.measure} · α = {report.alpha:g}",
        verdict=list(paragraphs_of(report, folds)),
        table=standing_table(report, folds, MOST_ROWS),
        warnings=warnings,
        next_step=_next_step(report, folds),
        sections=(),
        data={},
    )


def paragraphs_of(report: Report, folds: Folds) -> Iterator[str]:
    if report.analysis.bias:
        yield of_the_audit(report)[0]
    yield _answer(report, folds)
    yield from (finding.message for finding in report.findings if finding.kind == "mixed-protocols")
    if folds.against_control:
        yield _on_the_control(report, folds)
    if margin := report.analysis.margin:
        yield _on_equivalence(report, folds, margin)
    yield (
        f"The splits share rows, so they are compared by {folds.test_name}, with a test share of "
        f"{folds.test_share:.3g}. The result speaks of this data set alone."
    )


def _answer(report: Report, folds: Folds) -> str:
    best, alpha = folds.series[0].label, report.alpha
    closest = folds.of_the_best[0]
    if closest.p is None:
        return f"{best} has the best mean, but shares fewer than two splits with {closest.worse}, so no test."
    lead = f"by {amount_of(closest.mean, report.metric)} ({_evidence(closest, report)})"
    beaten = [pair.worse for pair in folds.of_the_best if folds.wins(pair, alpha)]
    if closest.worse in beaten:
        others = f", and also {listed(beaten[1:], most=3)}" if beaten[1:] else ""
        return f"{best} beats {closest.worse} {lead}{others}."
    if closest.mean:
        undecided = f"{best} leads {closest.worse} {lead}, which does not show that it is better."
    else:
        undecided = f"{best} and {closest.worse} have the same mean."
    return sentences(undecided, f"{best} beats {listed(beaten, most=3)}." if beaten else "")


def _evidence(pair: Difference, report: Report) -> str:
    if pair.bayes:
        events = ("better", "equivalent", "worse") if report.analysis.margin else ("better",)
        return ", ".join(phrases.probability_of(e, getattr(pair.bayes, e), report.alpha) for e in events)
    interval = f"{phrases.level(report.alpha)} interval {phrases.limits(pair.interval)}"
    return interval if pair.adjusted_p is None else f"{interval}; {p_value(pair.adjusted_p, report.alpha)}"


def _on_the_control(report: Report, folds: Folds) -> str:
    control = folds.control
    shown = [pair for pair in folds.against_control if folds.wins(pair, report.alpha)]
    beaten = [pair.worse for pair in shown if pair.better == control]
    winners = [pair.better for pair in shown if pair.worse == control]
    outcomes = [
        f"{verb} {listed(names)}" for verb, names in (("beats", beaten), ("loses to", winners)) if names
    ]
    return f"As the control, {control} {' and '.join(outcomes) or 'is not shown to differ from any other'}."


def _on_equivalence(report: Report, folds: Folds, margin: float) -> str:
    def is_alike(pair: Difference) -> bool:
        return pair.bayes.equivalent >= 1 - report.alpha if pair.bayes else bool(pair.equivalent)

    within = f"equivalent within {amount_of(margin, report.metric)}"
    alike = [pair for pair in folds.differences if is_alike(pair)]
    if not alike:
        return f"No pair is shown to be {within}."
    more = f", as are {count(len(alike) - 1, 'more pair')}" if alike[1:] else ""
    return f"{alike[0].better} and {alike[0].worse} are {within}{more}."


def standing_table(report: Report, folds: Folds, most: int | None = None) -> Table:
    """Each method's mean, and how far it lies behind the best."""
    # The table's own sign is kept, even of a score that is a negated loss.
    measure = Measure(report.analysis.metric.removeprefix("neg_"), report.analysis.higher_is_better)
    alpha, best = report.alpha, folds.series[0]
    rows = [[best.label, measure.cell(best.mean), *[phrases.ABSENT] * 3]]
    for series, pair in zip(folds.series[1:], folds.of_the_best, strict=True):
        if pair.bayes:
            evidence = phrases.probability(pair.bayes.better, alpha)
        else:
            evidence = phrases.bare_p(pair.adjusted_p, alpha)
        rows.append(
            [
                series.label,
                measure.cell(series.mean),
                number(pair.mean),
                phrases.limits(pair.interval),
                evidence,
            ]
        )
    p_title = f"{folds.correction.title()} p" if len(folds.differences) > 1 else "p"
    header = [
        "Method",
        "Mean",
        "Behind by",
        f"{phrases.level(alpha)} interval",
        "P(worse)" if folds.bayes else p_title,
    ]
    caption = sentences(
        f"Mean {report.metric or 'score'} over {folds.n_splits} splits ({report.direction}), and each "
        f"method against the best by {folds.test_name}.",
        phrases.shown_of(len(rows[:most]), len(rows), "methods"),
    )
    return Table(header, rows[:most], caption)


def _next_step(report: Report, folds: Folds) -> str:
    if "mixed-protocols" in report.kinds:
        return "Evaluate every method on the same splits, tuning it afresh within each training set."
    if not any(folds.wins(pair, report.alpha) for pair in folds.differences):
        return "Name no winner: that takes a larger difference, or more data."
    return "Report the wins for this data set, once you know that no method was tuned on these splits."


def pairs_section(report: Report, folds: Folds) -> Section:
    explanation = (
        f"Each pair is compared on the same splits by {folds.test_name}. It allows for the training rows "
        f"that splits share as Nadeau and Bengio do, here with a test share of {folds.test_share:.3g}."
    )
    if any(pair.is_repeated for pair in folds.differences):
        explanation += (
            " Repeats of the folds test the same rows again, so the adjusted p gives them no credit."
        )
    blocks: list[Block] = [Paragraph(explanation), differences_table(folds.differences, report.alpha)]
    if folds.against_control:
        caption = "Against the control, corrected for these pairs alone."
        blocks.append(differences_table(folds.against_control, report.alpha, caption))
    return Section("Method against method", blocks)
