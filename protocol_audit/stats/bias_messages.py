"""A measured bias, and a break-even bias, in plain sentences."""

import re
from collections.abc import Sequence

from protocol_audit.scores import REFERENCE, UNVERIFIABLE
from protocol_audit.stats.bias_results import Bias, BreakEven, Estimate, MeasuredBias
from protocol_audit.stats.layout import is_suspect
from protocol_audit.stats.table import Key, Table
from protocol_audit.stats.wording import amount, count, number, p_value, sentences, share

_RELATIVE = f"% of the {REFERENCE} score"


def size(bias: Bias, table: Table, alpha: float) -> str:
    """The mean and its interval; relative where data sets have different scales."""
    if bias.relative and not table.commensurable:
        return _with_interval(bias.relative, _RELATIVE, alpha)
    over = "interval over its splits" if len(bias.datasets) == 1 else "interval"
    return _with_interval(Estimate(bias.mean, bias.interval), table.unit, alpha, over)


def _with_interval(value: Estimate, unit: str, alpha: float, name: str = "interval") -> str:
    if value.interval is None:
        return amount(value.mean, unit)
    limits = f"{number(value.interval.low)} to {number(value.interval.high)}"
    return f"{amount(value.mean, unit)} ({100 * (1 - alpha):g}% {name} {limits})"


def describe_bias(bias: Bias, table: Table, alpha: float, needed: int, seen: float | None) -> str:
    """`needed` is the fewest data sets that can show a bias, and `seen` the share of test rows leaked."""
    n, who = len(bias.datasets), f"{bias.method} under {bias.protocol}"
    observed = size(bias, table, alpha)
    if not bias.testable:
        return sentences(
            f"There are too few data sets to test for a bias of {who}: {n}, where the test needs {needed}.",
            f"The observed shift is {observed}; positive is flattering.",
            _conservative(bias, table),
            _luck(bias, table),
            "" if seen is None else f"Its selections saw {share(seen)} of the test rows.",
            _single_draw(bias, table, alpha),
        )
    test = f"signed-rank {p_value(bias.holm_p)}{' after Holm’s correction' * (bias.holm_p != bias.p)}"
    if bias.flatters:
        lead = (
            f"The {bias.protocol} protocol flatters {bias.method} by {observed}: it scores better than under "
            f"{REFERENCE} on {bias.n_flattered} of {n} data sets ({test})."
        )
    elif bias.holm_p <= alpha:
        lead = f"{who} scores worse than under {REFERENCE}: its bias is {observed}, {test}."
    else:
        lead = f"For {who} there is no evidence of bias{_at_most(bias, table)}. "
        lead += f"The observed shift is {observed}, {test}."
        if bias.p <= alpha:
            lead += f" Tested alone it would have been significant ({p_value(bias.p)})."
    return sentences(lead, _luck(bias, table), _single_draw(bias, table, alpha))


def _at_most(bias: Bias, table: Table) -> str:
    if bias.relative and bias.relative.interval and not table.commensurable:
        return f", and it is at most {amount(bias.relative.interval.high, _RELATIVE)}"
    return "" if bias.at_most is None else f", and it is at most {amount(bias.at_most, table.unit)}"


def _conservative(bias: Bias, table: Table) -> str:
    if bias.conservative is None or not table.commensurable:
        return ""
    return (
        "The conservative interval, which allows for splits that share rows, is "
        f"{number(bias.conservative.low)} to {amount(bias.conservative.high, table.unit)}."
    )


def _luck(bias: Bias, table: Table) -> str:
    if bias.luck is None or not table.commensurable:
        return ""
    return (
        f"Over {len(bias.luck.draws)} different groups of selections the shift ranges from "
        f"{number(bias.luck.low)} to {amount(bias.luck.high, table.unit)}."
    )


def _single_draw(bias: Bias, table: Table, alpha: float) -> str:
    if bias.averaged:
        mean = _with_interval(bias.averaged, table.unit, alpha)
        return f"The protocol rests on one selection, so the test is of its average over draws: {mean}."
    if bias.skew_guarded:
        return (
            "The protocol rests on one selection, whose luck is skewed, and no average over draws is at hand, "
            "so the test is a stricter one that allows for skew."
        )
    return ""


def judge_break_even(
    better: Key, worse: Key, bias: float | None, table: Table, earlier: Sequence[MeasuredBias]
) -> BreakEven:
    """Hold a break-even bias against the measured bias that is most like it."""
    measured = None if better.protocol == REFERENCE else _most_alike(better, table, earlier)
    at_risk = None if measured is None else bias is not None and bias < measured.upper
    if bias is None:
        erased = "No constant bias would erase this win, which rests on missing cells."
    elif bias == 0:
        erased = (
            f"The break-even bias is 0: any bias at all in favour of {better.label} would erase this win."
        )
    else:
        erased = (
            f"The break-even bias is {amount(bias, table.unit)}: charged to {better.label} on every data set, "
            "it erases the significance of this win."
        )
    scale = _against_measured(measured, table) if measured else ""
    risk = {None: "", True: "The claim is at risk.", False: "A bias of that size would not erase the win."}
    message = sentences(erased, scale, risk[at_risk])
    return BreakEven(
        comparison="reference",
        better=better.label,
        worse=worse.label,
        bias=bias,
        measured=measured,
        at_risk=at_risk,
        message=message,
        request=sentences(
            f"The paper reports that {better.method} outperforms {worse.method}.",
            unlike_protocols(better, worse),
            erased,
            scale,
            "The table cannot show whether there is such a bias.",
            f"Please evaluate both {better.method} and {worse.method} on the same splits, choosing all "
            "hyperparameters afresh within each training set, and repeat the test on those scores.",
        ),
    )


def unlike_protocols(better: Key, worse: Key) -> str:
    def how(key: Key) -> str:
        if key.protocol == "copied":
            return f"the scores of {key.method} were copied from another paper"
        if is_suspect(key.protocol) or key.protocol == REFERENCE:
            return f"{key.method} was evaluated under the {key.protocol} protocol"
        return f"the protocol of {key.method} is not stated"

    if better.protocol == worse.protocol and better.protocol not in UNVERIFIABLE:
        if not better.protocol:
            return "However, it does not state how hyperparameters were chosen."
        return f"However, both were evaluated only under the {better.protocol} protocol."
    return f"However, {how(better)}, while {how(worse)}."


def _same_metric(first: str, second: str) -> bool:
    return re.findall(r"\w+|%", first.casefold()) == re.findall(r"\w+|%", second.casefold())


def _most_alike(better: Key, table: Table, earlier: Sequence[MeasuredBias]) -> MeasuredBias | None:
    """By metric, then protocol, then method; among equals, the largest."""
    return max(
        earlier,
        key=lambda measured: (
            _same_metric(measured.metric, table.metric),
            measured.protocol == better.protocol,
            measured.method.casefold() == better.method.casefold(),
            measured.upper,
        ),
        default=None,
    )


def _against_measured(measured: MeasuredBias, table: Table) -> str:
    where = f" on {count(measured.n_datasets, 'data set')}" if measured.n_datasets else ""
    text = (
        f"The bias measured for {measured.method} under {measured.protocol}{where} is {number(measured.mean)} "
        f"in {measured.metric}, with an upper confidence limit of {number(measured.upper)}."
    )
    if _same_metric(measured.metric, table.metric):
        return text
    return f"{text} The two can be compared only if this table is in the same units."
