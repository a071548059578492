"""Phrases about comparisons and bias, worded once so that text, tables and figures agree."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from protocol_audit.metrics import meaning_of
from protocol_audit.report.wording import capitalised, number, p_value, sentences
from protocol_audit.stats import Analysis, Bayes, Comparison, Control, Interval, Pair

ABSENT = "–"


def fixed(value: float, places: int = 2) -> str:
    return f"{value:z.{places}f}".replace("-", "−")


def cell(value: float | None, word: Callable[[float], str] = number) -> str:
    """A table's cell, which may be empty."""
    return ABSENT if value is None else word(value)


def bare_p(p: float | None, alpha: float) -> str:
    return ABSENT if p is None else p_value(p, alpha).removeprefix("p ").removeprefix("= ")


def limits(interval: Interval | None) -> str:
    return ABSENT if interval is None else f"{number(interval.low)} to {number(interval.high)}"


def level(alpha: float) -> str:
    """The confidence level, such as 95%."""
    return f"{100 * (1 - alpha):g}%"


def yes_or_no(answer: bool | None) -> str:
    return {True: "yes", False: "no", None: ABSENT}[answer]


def spanned(values: Iterable[float], word: Callable[[float], str]) -> str:
    """The smallest and the largest value, or one where they read alike."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(map(word, ordered[:1] + ordered[-1:]))) or ABSENT


def name_of_test(comparison: Comparison) -> str:
    """Such as ``Nemenyi test``, to follow "the"."""
    title = comparison.test_title
    return "Wilcoxon signed-rank test" if title == "Wilcoxon" else f"{title} test"


def name_of_control_test(control: Control) -> str:
    test = "corrected resampled t" if control.critical_difference is None else "Dunn"
    return f"{test}–{control.correction.title()} test against the control"


def omnibus(comparison: Comparison, alpha: float) -> str:
    """The test of the comparison as a whole, such as ``Friedman p = 0.93``."""
    if comparison.omnibus:
        return f"{comparison.omnibus.name} {p_value(comparison.omnibus.p, alpha)}"
    wins = [pair for pair in comparison.pairs if pair.significant]
    return _of_pairs(comparison, wins or comparison.pairs, alpha)


def outcome(comparison: Comparison, alpha: float) -> str:
    """One short sentence on the comparison as a whole."""
    if is_untested(comparison):
        return "Too few data sets to test."
    wins = sum(pair.significant for pair in comparison.pairs)
    if comparison.omnibus is None and len(comparison.pairs) > 1:
        return f"{wins:,} of {len(comparison.pairs):,} pairs have a winner."
    rejects = comparison.omnibus.rejects if comparison.omnibus else wins
    failure = ", no winner" if comparison.test == "bayes" else ", not significant"
    return f"{capitalised(omnibus(comparison, alpha))}{'' if rejects else failure}."


def is_untested(comparison: Comparison) -> bool:
    return not comparison.testable and not any(pair.significant for pair in comparison.pairs)


def evidence(comparison: Comparison, pairs: Sequence[Pair], alpha: float) -> str:
    """The test that decided these pairs, with the figure that is nearest to deciding otherwise."""
    if comparison.omnibus and not comparison.omnibus.rejects:
        return omnibus(comparison, alpha)
    return _of_pairs(comparison, pairs, alpha)


def probability(chance: float, alpha: float) -> str:
    """Two decimals, or as many as it takes to stay on the same side of 1 − alpha. Draws prove no 0 or 1."""
    if chance > max(0.995, 1 - alpha / 2):
        return f"> {max(0.99, 1 - alpha):g}"
    if chance < 0.005:
        return "< 0.01"
    decides = 1 - chance <= alpha
    places = next((d for d in range(2, 6) if (round(1 - chance, d) <= alpha) == decides), 6)
    return f"{chance:.{places}f}"


def probability_of(event: str, chance: float, alpha: float) -> str:
    """Such as ``P(better) = 0.97``."""
    text = probability(chance, alpha)
    return f"P({event}) {text}" if text[0] in "<>" else f"P({event}) = {text}"


def probability_columns(chances: Sequence[Bayes | None], analysis: Analysis) -> dict[str, list[str]]:
    """For a table, by title. Without a margin nothing is equivalent, and that column is left out."""
    events = ["better", "equivalent", "worse"] if analysis.margin else ["better", "worse"]
    return {
        f"P({event})": [
            probability(getattr(each, event), analysis.alpha) if each else ABSENT for each in chances
        ]
        for event in events
    }


def _of_pairs(comparison: Comparison, pairs: Sequence[Pair], alpha: float) -> str:
    title, won = comparison.test_title, pairs[0].significant
    if comparison.role == "self" and pairs[0].p != pairs[0].wilcoxon_p:
        title += "–Holm"  # over all the tests of bias
    p_values = [p_value(p, alpha) for p in sorted(pair.p for pair in pairs if pair.p is not None)]
    if not (chances := sorted(pair.bayes.better for pair in pairs if pair.bayes)):
        return _nearest(title, p_values, largest=won) if p_values else "untested"
    probabilities = [probability_of("better", chance, alpha) for chance in chances]
    bayesian = _nearest("Bayesian", probabilities, largest=not won)
    return f"{bayesian}; {_nearest('', p_values, largest=won)}"


def _nearest(title: str, ascending: Sequence[str], *, largest: bool) -> str:
    if ascending[0] == ascending[-1]:
        return sentences(title, ascending[0])
    return sentences("largest" if largest else "smallest", title, ascending[-1 if largest else 0])


def shown_of(shown: int, total: int, things: str, rest: str = "report.json has them all") -> str:
    """The sentence that states a cut. Empty if nothing was cut."""
    return f"Shown: {shown:,} of {total:,} {things}; {rest}." if shown < total else ""


@dataclass(frozen=True)
class Measure:
    """A metric as people speak of it. `kind` is the standard name of what it computes.

    scikit-learn negates a loss so that higher is always better. Here it is a loss again, unless the scores
    are kept `as_given` in a table.
    """

    metric: str
    kind: str
    higher_is_better: bool
    as_given: bool = False

    @property
    def name(self) -> str:
        if self.as_given and meaning_of(self.kind).negated:
            return self.metric
        return meaning_of(self.metric).label

    @property
    def in_percent(self) -> bool:
        return meaning_of(self.kind).in_percent

    @property
    def title(self) -> str:
        return capitalised(f"{self.name} (%)" if self.in_percent and "%" not in self.name else self.name)

    @property
    def direction(self) -> str:
        return "higher is better" if self.higher_is_better and self.sign > 0 else "lower is better"

    @property
    def sign(self) -> int:
        return -1 if meaning_of(self.kind).negated and not self.as_given else 1

    def cell(self, score: float | None) -> str:
        """Without a unit. An AUC of 0.996 needs its third digit, so a score below 1 has one."""
        if score is None or math.isnan(score):
            return ABSENT
        value = self.sign * score
        return fixed(value, 3) if 0.01 <= abs(value) < 1 and not self.in_percent else self.size(value)

    def score(self, score: float) -> str:
        return f"{self.cell(score)}%" if self.in_percent else self.cell(score)

    def limits(self, interval: Interval | None) -> str:
        if interval is None:
            return ABSENT
        low, high = (interval.low, interval.high)[:: self.sign]
        return f"{self.cell(low)} to {self.cell(high)}"

    def size(self, difference: float) -> str:
        """Without a unit."""
        return fixed(difference, 1) if self.in_percent and abs(difference) >= 1 else number(difference)

    def amount(self, difference: float) -> str:
        return f"{self.size(difference)} points" if self.in_percent else self.size(difference)

    def limits_of_difference(self, interval: Interval | None) -> str:
        return ABSENT if interval is None else f"{self.size(interval.low)} to {self.size(interval.high)}"
