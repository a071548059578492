"""A break-even bias in plain sentences, held against a measured one."""

import re
from collections.abc import Sequence

from protocol_audit.scores import REFERENCE, UNVERIFIABLE
from protocol_audit.stats.bias_results import BreakEven, MeasuredBias
from protocol_audit.stats.layout import is_suspect
from protocol_audit.stats.table import Key, Table
from protocol_audit.stats.wording import amount, count, number, sentences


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
            f"The break-even bias is {amount(bias, table.unit)}: charged to {better.label} on every data "
            "set, it erases the significance of this win."
        )
    scale = _against_measured(measured, table, at_risk) if measured else ""
    return BreakEven(
        comparison="reference",
        better=better.label,
        worse=worse.label,
        bias=bias,
        measured=measured,
        at_risk=at_risk,
        message=sentences(erased, scale),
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


def same_metric(first: str, second: str) -> bool:
    return re.findall(r"\w+|%", first.casefold()) == re.findall(r"\w+|%", second.casefold())


def _most_alike(better: Key, table: Table, earlier: Sequence[MeasuredBias]) -> MeasuredBias | None:
    """By metric, then protocol, then method; among equals, the largest."""
    return max(
        earlier,
        key=lambda measured: (
            same_metric(measured.metric, table.metric),
            measured.protocol == better.protocol,
            measured.method.casefold() == better.method.casefold(),
            measured.upper,
        ),
        default=None,
    )


def _against_measured(measured: MeasuredBias, table: Table, at_risk: bool | None) -> str:
    where = f" on {count(measured.n_datasets, 'data set')}" if measured.n_datasets else ""
    text = (
        f"The bias measured for {measured.method} under {measured.protocol}{where} is "
        f"{number(measured.mean)} in {measured.metric}, with an upper confidence limit of "
        f"{number(measured.upper)}."
    )
    risk = "the claim is at risk" if at_risk else "a bias of that size would not erase the win"
    if same_metric(measured.metric, table.metric):
        return f"{text} So {risk}."
    return f"{text} If this table is in the same units, {risk}."
