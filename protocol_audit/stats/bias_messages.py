"""A measured bias in plain sentences."""

from collections.abc import Sequence

from protocol_audit.scores import REFERENCE
from protocol_audit.stats.bias_results import Bias, Estimate, Interval
from protocol_audit.stats.table import Table
from protocol_audit.stats.wording import amount, listed, number, p_value, sentences, share, shortfall

_RELATIVE = f"% of the {REFERENCE} score"


class BiasWords:
    """Sizes are relative where data sets have different scales, and otherwise in score units."""

    def __init__(self, bias: Bias, table: Table, alpha: float) -> None:
        self.bias, self.alpha, self.n = bias, alpha, len(bias.datasets)
        self.reported, self.averaged = Estimate(bias.mean, bias.interval), bias.averaged
        self.unit, self.luck = table.unit, bias.luck
        self.at_most, self.conservative = bias.at_most, bias.conservative
        if bias.relative and not table.commensurable:
            self.reported, self.averaged = bias.relative, bias.relative_averaged
            self.unit, self.luck = _RELATIVE, bias.relative_luck
            limits = (self.averaged or self.reported).interval
            self.at_most, self.conservative = limits.high if limits else None, None

    def size(self) -> str:
        """The bias that was tested, with its interval."""
        if self.averaged:
            return f"{self._with_interval(self.averaged)} on average over draws of its selection"
        return self._with_interval(self.reported)

    def describe(self, needed: int, seen: float | None) -> str:
        """`needed` is the fewest data sets that can show a bias, and `seen` the share of test rows leaked."""
        bias = self.bias
        if bias.unchanged:
            return f"{bias.method} has the same scores under {bias.protocol} as under {REFERENCE}."
        if bias.testable:
            return sentences(self._outcome(), self._single_draw(), self._luck())
        averaged = self.averaged and amount(self.averaged.mean, self.unit)
        return sentences(
            _too_few([bias], needed),
            f"The observed shift is {self.untested_shift()}; positive is flattering.",
            self._luck(),
            f"Averaged over draws of the selection it is {averaged}." if averaged else "",
            _seen(seen),
        )

    def untested_shift(self, *, with_luck: bool = False) -> str:
        """Over a few data sets a t interval says next to nothing, so this speaks of these very ones."""
        details = []
        if self.conservative:
            details.append(
                f"conservative {self._limits(self.conservative)}{' for these data sets' * (self.n > 1)}"
            )
        elif self.reported.interval:
            details.append(self._limits(self.reported.interval) + " over its splits" * (self.n == 1))
        if with_luck and self.luck:
            low, high = number(self.luck.low), number(self.luck.high)
            spread = f"{low} in each of" if low == high else f"{low} to {high} over"
            details.append(f"{spread} {len(self.luck.draws)} groups of selections")
        return amount(self.reported.mean, self.unit) + (f" ({'; '.join(details)})" if details else "")

    def _outcome(self) -> str:
        bias, who = self.bias, f"{self.bias.method} under {self.bias.protocol}"
        corrected = " after Holm's correction" * (bias.holm_p != bias.p)
        test = f"signed-rank {p_value(bias.holm_p, self.alpha)}{corrected}"
        if bias.flatters:
            lead = f"The {bias.protocol} protocol flatters {bias.method} by {self.size()}"
            tally = f": it scores better than under {REFERENCE} on {bias.n_flattered} of {self.n} data sets"
            return f"{lead}{'' if self.averaged else tally} ({test})."
        if bias.holm_p <= self.alpha:
            return f"{who} scores worse than under {REFERENCE} ({test}). Its bias is {self.size()}."
        limit = (
            "" if self.at_most is None else f", and it is at most {amount(max(self.at_most, 0), self.unit)}"
        )
        alone = f"Tested alone it would have been significant ({p_value(bias.p, self.alpha)})."
        return sentences(
            f"For {who} there is no evidence of bias{limit} ({test}).",
            f"The observed shift is {self.size()}.",
            alone if bias.p <= self.alpha else self._interval_disagrees(),
        )

    def _interval_disagrees(self) -> str:
        limits = (self.averaged or self.reported).interval
        if limits is None or limits.low <= 0 <= limits.high:
            return ""
        return "That interval excludes zero, but the verdict goes by the test, which uses ranks."

    def _with_interval(self, value: Estimate) -> str:
        if value.interval is None:
            return amount(value.mean, self.unit)
        return f"{amount(value.mean, self.unit)} ({self._limits(value.interval)})"

    def _limits(self, interval: Interval) -> str:
        return f"{100 * (1 - self.alpha):g}% interval {number(interval.low)} to {number(interval.high)}"

    def _luck(self) -> str:
        if self.luck is None:
            return ""
        low, high = number(self.luck.low), amount(self.luck.high, self.unit)
        spread = f"stays at {high}" if low == number(self.luck.high) else f"ranges from {low} to {high}"
        return f"Over {len(self.luck.draws)} different groups of selections the shift {spread}."

    def _single_draw(self) -> str:
        if self.averaged:
            shift = amount(self.reported.mean, self.unit)
            few = "The draws are few, so the test allows for skew. " * self.bias.skew_guarded
            return f"{few}With the one draw that the protocol reports, the shift is {shift}."
        if self.bias.skew_guarded:
            return (
                "The protocol rests on one selection, so the test and the interval allow for its skewed luck."
            )
        return ""


def describe_untested(
    biases: Sequence[Bias], table: Table, alpha: float, needed: int, seen: float | None
) -> str:
    """One message for methods under one protocol that lack the same number of data sets."""
    if len(biases) == 1:
        return biases[0].message
    shifts = [
        f"{BiasWords(bias, table, alpha).untested_shift(with_luck=True)} for {bias.method}" for bias in biases
    ]
    return sentences(
        _too_few(biases, needed),
        f"The observed shift is {listed(shifts)}. Positive is flattering.",
        _seen(seen),
    )


def _too_few(biases: Sequence[Bias], needed: int) -> str:
    first, methods = biases[0], listed([bias.method for bias in biases], "or")
    why = " to allow for the luck of the selection" * first.skew_guarded
    return (
        f"There are too few data sets to test whether {first.protocol} flatters {methods}: "
        f"{shortfall(len(first.datasets), needed, why)}."
    )


def _seen(seen: float | None) -> str:
    return "" if seen is None else f"The selections saw {share(seen)} of the test rows."
