"""Whether a protocol flatters a method on one data set, by the lockbox and by random orders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Literal

import numpy as np
import pandas as pd

from protocol_audit.protocols import Protocol
from protocol_audit.scores import REFERENCE
from protocol_audit.stats.corrections import holm
from protocol_audit.stats.correlated_t import Posterior, correlated_t
from protocol_audit.stats.estimates import Interval
from protocol_audit.stats.one_dataset.differences import ROUNDING
from protocol_audit.stats.one_dataset.series import Series, independent_sum

Outcome = Literal["flatters", "hurts", "no evidence", "no change", "untested"]


@dataclass(frozen=True)
class Optimism:
    """How much better a protocol makes a method look. Positive is flattering.

    `shift` is its score against the honest one. `mean`, `interval` and the two-sided `p` come from the
    `repeats` of the test, and are None without any. `flatters` and `outcome` follow `adjusted_p`, by Holm.
    """

    dataset: str
    method: str
    metric: str
    protocol: str
    shift: float
    mean: float | None = None
    interval: Interval | None = None
    p: float | None = None
    adjusted_p: float | None = None
    flatters: bool = False
    outcome: Outcome = "untested"
    repeats: int = 0


@dataclass(frozen=True, eq=False)
class Gains:
    """What a protocol gained for a method in each repeat, by the kind of test.

    In a "lockbox", the gain is how much more its score exceeds that on the hidden rows than the honest
    protocol's does. In a "random-order", it is how much better the shuffled rows score than the true order.
    """

    by_test: Mapping[str, pd.Series] = field(default_factory=dict)
    shared_luck: Mapping[str, float] = field(default_factory=dict)
    """By test, the variance that all its repeats have in common, as a multiple of that between them."""

    def __sub__(self, other: "Gains") -> "Gains":
        """A method that was not put to a test gained nothing in it."""
        gaps = {test: (gains - other.by_test.get(test, 0)).dropna() for test, gains in self.by_test.items()}
        return replace(self, by_test=gaps)

    @property
    def distribution(self) -> Posterior | None:
        """The two tests see different flaws and draw apart, so their gains add up."""
        if not self.by_test or any(len(gains) < 2 for gains in self.by_test.values()):
            return None
        parts = (correlated_t(gains, self.shared_luck[test]) for test, gains in self.by_test.items())
        return reduce(independent_sum, parts)


def _luck_of_groups(boxes: pd.DataFrame) -> float:
    """Even groups that mean nothing hold some rows that happen to be alike, in every repeat the same.

    Take a score's noise to be a sum over the pairs of rows that share a test set. Pairs within a group
    always do in the honest folds, and that part persists, while the rest is drawn anew in each repeat.
    Without this ratio, 20 such groups were called flattering in one audit of ten.
    """
    group = float(boxes["same_group"].mean())
    fold = max(float(boxes["same_fold"].mean()), group)
    if not 0 < group < 1:
        return 0.0
    across = (fold - group) / (1 - group)  # that two rows of different groups share an honest fold
    persistent = group * (1 - fold) ** 2 / (1 - group)
    return persistent / (fold * (1 - fold) + (1 - group) * across * (1 - across))


def gains_of(honest: Series, protocol: Protocol, repeats: pd.DataFrame) -> Gains:
    """`repeats` holds this method's rows for this data set and metric."""
    boxes, by_test = repeats[repeats["role"] == "lockbox"].set_index("repeat"), {}
    gaps = boxes["reported"] - boxes["hidden"]
    if (is_own := boxes["protocol"] == protocol.name).any():
        # The honest protocol's gap on the same hidden rows is the luck of what was hidden.
        by_test["lockbox"] = (gaps[is_own] - gaps[boxes["protocol"] == REFERENCE]).dropna()
    if protocol.ignore_time:
        orders = repeats[repeats["role"] == "random-order"].set_index("repeat")
        by_test["random-order"] = orders["reported"] - honest.mean
    noise = ROUNDING * honest.scores.abs().max()
    by_test = {test: honest.sign * gains.where(gains.abs() > noise, 0.0) for test, gains in by_test.items()}
    # Every random order is set against the one true order, which is one more draw among them.
    return Gains(
        by_test, {"lockbox": _luck_of_groups(boxes) if protocol.ignore_groups else 0, "random-order": 1}
    )


def judge_optimism(audited: Sequence[tuple[Series, Series, Gains]], alpha: float) -> list[Optimism]:
    """For each column of one data set and metric, with its honest twin and its gains."""
    found = [_measured(series, honest, gains, alpha) for series, honest, gains in audited]
    tested = [index for index, each in enumerate(found) if each.p is not None and each.outcome != "no change"]
    for index, adjusted_p in zip(tested, holm(np.array([found[index].p for index in tested])), strict=True):
        outcome: Outcome = "no evidence"
        if adjusted_p <= alpha:
            outcome = "flatters" if (found[index].mean or 0) > 0 else "hurts"
        flatters = outcome == "flatters"
        found[index] = replace(found[index], adjusted_p=float(adjusted_p), flatters=flatters, outcome=outcome)
    return found


def _measured(series: Series, honest: Series, gains: Gains, alpha: float) -> Optimism:
    shift = honest.sign * (series.mean - honest.mean) + 0.0
    found = Optimism(series.dataset, series.method, series.metric, series.protocol, shift)
    if series.scores.equals(honest.scores) and not any(each.any() for each in gains.by_test.values()):
        found = replace(found, outcome="no change")
    if (distribution := gains.distribution) is None:
        return found
    repeats = min(map(len, gains.by_test.values()))
    return replace(
        found,
        mean=distribution.mean,
        interval=distribution.interval(alpha),
        p=distribution.p,
        repeats=repeats,
    )
