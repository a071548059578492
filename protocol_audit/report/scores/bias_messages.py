"""A measured bias in words."""

from collections.abc import Iterable, Sequence

from protocol_audit.report import phrases
from protocol_audit.report.scores.report import RELATIVE, Report
from protocol_audit.report.wording import amount_of, listed, number, p_value, sentences
from protocol_audit.scores import REFERENCE
from protocol_audit.stats import Bias


def bias_message(report: Report, bias: Bias) -> str:
    if bias.outcome == "no change":
        return changed_nothing(report, [bias])
    method, protocol, size = bias.method, bias.protocol, size_with_interval(report, bias)
    if not bias.testable or bias.holm_p is None:
        return (
            f"There are too few data sets to test whether {protocol} flatters {method}. "
            f"The observed shift is {size}; positive is flattering."
        )
    test = p_value(bias.holm_p, report.alpha)
    if bias.holm_p != bias.p:
        test += " after Holm's correction"
    if bias.flatters:
        outcome = f"The {protocol} protocol flatters {method} by {size}, {test}."
    elif bias.outcome == "flatters unless tuned once":
        outcome = (
            f"The {protocol} protocol flatters {method} by {size}, unless it was tuned once: the luck of one "
            f"selection could give that ({test})."
        )
    elif bias.outcome == "negligible":
        outcome = f"The bias of {method} under {protocol} is negligible: {size}, {test}."
    elif bias.outcome == "hurts":
        outcome = f"The {protocol} protocol makes {method} score worse ({test}). Its bias is {size}."
    else:
        outcome = (
            f"For {method} under {protocol} there is no evidence of bias{at_most(report, [bias])} ({test}). "
            f"The observed shift is {size}."
        )
    if not report.differs_as_published(bias):
        return outcome
    published = difference(report, bias, report.as_published(bias))
    return f"{outcome} That is an average over which searches are reused; as published, it is {published}."


def difference(report: Report, bias: Bias, value: float) -> str:
    """A value in the unit in which this bias is quoted, such as ``0.13 points of error``."""
    return f"{number(value)}{RELATIVE}" if report.is_relative(bias) else amount_of(value, report.metric)


def size(report: Report, bias: Bias) -> str:
    return difference(report, bias, report.quoted(bias).mean)


def size_with_interval(report: Report, bias: Bias) -> str:
    interval = report.quoted(bias).interval
    if interval is None:
        return size(report, bias)
    level = phrases.level(report.alpha)
    if interval is bias.conservative:
        level = f"conservative {level}"
    return f"{size(report, bias)} ({level} interval {phrases.limits(interval)})"


def at_most(report: Report, biases: Iterable[Bias]) -> str:
    """The clause that has to follow "no evidence of bias": the largest upper limit, in each unit."""
    limits: dict[bool, list[tuple[float, Bias]]] = {}
    for bias in biases:
        if (limit := report.at_most(bias)) is not None:
            limits.setdefault(report.is_relative(bias), []).append((max(limit, 0), bias))
    largest = [max(alike, key=lambda item: item[0]) for alike in limits.values()]
    amounts = [difference(report, bias, limit) for limit, bias in largest]
    return f", and it is at most {listed(amounts, 'or')}" if amounts else ""


def changed_nothing(report: Report, idle: Sequence[Bias]) -> str:
    """For columns that equal their reference, where an interval of 0 to 0 would only puzzle."""
    protocols = list(dict.fromkeys(bias.protocol for bias in idle))
    methods = list(dict.fromkeys(bias.method for bias in idle))
    if len(idle) < len(protocols) * len(methods):
        return _changed_nothing_in_parts(idle)
    if {*methods} <= {*report.context.baselines}:
        why = "there is no search to flatter"
    elif all(map(report.same_settings, idle)):
        why = f"the same settings and scores as under {REFERENCE}"
    else:
        why = f"the same scores as under {REFERENCE}"
    return sentences(
        f"The {listed(protocols, most=2)} {'protocol' if len(protocols) == 1 else 'protocols'}",
        f"changed nothing for {listed(methods, 'or', most=2)}: {why}.",
    )


def _changed_nothing_in_parts(idle: Sequence[Bias]) -> str:
    """Methods that the same protocols left alone share a clause."""
    protocols_of: dict[str, list[str]] = {}
    for bias in idle:
        protocols_of.setdefault(bias.method, []).append(bias.protocol)
    methods_of: dict[str, list[str]] = {}
    for method, protocols in protocols_of.items():
        methods_of.setdefault(listed(protocols, "or", most=2), []).append(method)
    clauses = [f"{listed(methods, 'or', most=2)} under {under}" for under, methods in methods_of.items()]
    more = " The table of bias has more." if len(clauses) > 2 else ""
    return f"No score changed for {', nor for '.join(clauses[:2])}.{more}"
