"""Whether a protocol flatters a method on one data set, and the way from its score to the honest one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np
import pandas as pd

from protocol_audit.protocols import Protocol, parts_of
from protocol_audit.scores import REFERENCE
from protocol_audit.stats.corrections import holm
from protocol_audit.stats.correlated_t import Posterior, correlated_t, independent_sum
from protocol_audit.stats.estimates import Interval
from protocol_audit.stats.results import BiasOutcome, Optimism, Step, Waterfall
from protocol_audit.stats.series import Series, lead_of
from protocol_audit.stats.table import NEGLIGIBLE_SHARE

USUAL_REPEATS = 20
"""Enough to find selection before the split nine times in ten, as docs/calibration.md shows."""


@dataclass(frozen=True, eq=False)
class Gains:
    """What a protocol gained for a method in each repeat, by the kind of test.

    In a "lockbox", the gain is how much more its score exceeds that on the hidden rows than the honest
    protocol's does. In a "random-order", it is how much better the shuffled rows score than the true order.
    """

    by_test: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    shared_luck: Mapping[str, float] = field(default_factory=dict)
    """By test, the variance that all its repeats have in common, as a multiple of that between them."""

    def __sub__(self, other: "Gains") -> "Gains":
        """A method that was not put to a test gained nothing in it."""
        by_test = dict(self.by_test)
        for test in by_test.keys() & other.by_test.keys():
            own, theirs = self.by_test[test], other.by_test[test]
            by_test[test] = {
                repeat: gain - theirs[repeat] for repeat, gain in own.items() if repeat in theirs
            }
        return replace(self, by_test=by_test)

    @property
    def repeats(self) -> int:
        return min(map(len, self.by_test.values()), default=0)

    @cached_property
    def distribution(self) -> Posterior | None:
        """The two tests see different flaws and draw apart, so their gains add up."""
        if self.repeats < 2:
            return None
        parts = (
            correlated_t([*gains.values()], self.shared_luck[test]) for test, gains in self.by_test.items()
        )
        return reduce(independent_sum, parts)


@dataclass(frozen=True, eq=False)
class Flaw:
    """A method's scores under a protocol, beside its honest ones.

    A shift up to `margin` does not matter. `by_construction` says that the protocol cannot but flatter.
    """

    audited: Series
    honest: Series
    gains: Gains
    margin: float | None
    by_construction: bool = False

    @cached_property
    def shift(self) -> float:
        shift = self.honest.sign * (self.audited.mean - self.honest.mean)
        return shift if abs(shift) > self.honest.noise else 0.0

    @property
    def floor(self) -> float:
        """The largest shift that is too small to matter."""
        return self.margin or NEGLIGIBLE_SHARE * self.honest.standard_error

    @property
    def is_small(self) -> bool:
        return abs(self.shift) <= self.floor

    @cached_property
    def is_unchanged(self) -> bool:
        same_scores = np.array_equal(self.audited.scores, self.honest.scores, equal_nan=True)
        return same_scores and not any(any(gains.values()) for gains in self.gains.by_test.values())


def gains_of(honest: Series, protocol: Protocol, repeats: pd.DataFrame) -> Gains:
    """`repeats` holds this method's rows for this data set and metric."""
    if repeats.empty:
        return Gains()
    gaps: dict[str, dict[int, float]] = {protocol.name: {}, REFERENCE: {}}
    orders = {}
    for name, role, repeat, reported, hidden in zip(
        *(repeats[column].tolist() for column in ("protocol", "role", "repeat", "reported", "hidden")),
        strict=True,
    ):
        if role == "random-order":
            orders[repeat] = reported - honest.mean
        elif name in gaps:
            gaps[name][repeat] = reported - hidden

    by_test, shared_luck = {}, {}
    if own := gaps[protocol.name]:
        # The honest protocol's gap on the same hidden rows is the luck of what was hidden.
        luck = gaps[REFERENCE]
        by_test["lockbox"] = {repeat: gap - luck[repeat] for repeat, gap in own.items() if repeat in luck}
        boxes = repeats[repeats["role"] == "lockbox"]
        shared_luck["lockbox"] = _luck_of_groups(boxes) if protocol.ignore_groups else 0.0
    if protocol.ignore_time:
        # Every random order is set against the one true order, which is one more draw among them.
        by_test["random-order"], shared_luck["random-order"] = orders, 1.0
    for gains in by_test.values():
        for repeat, gain in gains.items():
            gains[repeat] = honest.sign * gain if abs(gain) > honest.noise else 0.0
    return Gains(by_test, shared_luck)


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


def optimism_of(flaws: Sequence[Flaw], alpha: float) -> list[Optimism]:
    """For all the flaws of one data set and metric, with Holm's correction over those that were tested."""
    tests = {flaw: test for flaw in flaws if (test := flaw.gains.distribution) and not flaw.is_unchanged}
    adjusted = dict(zip(tests, holm(np.array([test.p for test in tests.values()])).tolist(), strict=True))
    return [_optimism(flaw, adjusted.get(flaw), alpha) for flaw in flaws]


def _optimism(flaw: Flaw, adjusted_p: float | None, alpha: float) -> Optimism:
    series, test = flaw.audited, flaw.gains.distribution
    found = Optimism(series.dataset, series.key.method, series.metric, series.key.protocol, flaw.shift)
    if test:
        interval = test.interval(alpha, adjusted_p)
        found = replace(found, mean=test.mean, interval=interval, p=test.p, adjusted_p=adjusted_p)
        found = replace(found, repeats=flaw.gains.repeats, at_most=max(interval.high, flaw.shift))
    elif on_splits := lead_of(series, flaw.honest):
        found = replace(found, at_most=max(on_splits.interval(alpha).high, flaw.shift))
    outcome = _outcome(flaw, found, alpha)
    return replace(found, outcome=outcome, flatters=outcome == "flatters")


def _outcome(flaw: Flaw, found: Optimism, alpha: float) -> BiasOutcome:
    if flaw.is_unchanged:
        return "no change"
    if found.mean is None or found.interval is None or found.adjusted_p is None:
        return _without_a_test(flaw)
    if found.adjusted_p <= alpha:
        return _of_a_shown_effect(flaw, found.mean)
    return "untested" if _had_too_few_repeats(flaw, found.interval) else "no evidence"


def _without_a_test(flaw: Flaw) -> BiasOutcome:
    if flaw.is_small:
        return "negligible" if flaw.by_construction else "small"
    return "flatters" if flaw.by_construction and flaw.shift > 0 else "untested"


def _of_a_shown_effect(flaw: Flaw, mean: float) -> BiasOutcome:
    direction = 1 if mean > 0 else -1
    if max(direction * mean, direction * flaw.shift) <= flaw.floor:
        return "negligible"
    return "flatters" if direction > 0 else "hurts"


def _had_too_few_repeats(flaw: Flaw, interval: Interval) -> bool:
    """A test that could not have found a shift of this size is no evidence against it."""
    if flaw.is_small:
        return False
    if flaw.gains.repeats < USUAL_REPEATS:
        return True
    is_large = abs(flaw.shift) > flaw.honest.standard_error
    return is_large and interval.low <= flaw.shift <= interval.high


def waterfall_of(honest: Series, scores: Mapping[str, float], protocols: Sequence[Protocol]) -> Waterfall:
    """From a method's score under each protocol, along the one that combines the most flaws, if any does."""
    flaws = {each.name: [part.name for part in parts_of(each)] for each in protocols if each.name in scores}
    combined = [name for name, parts in flaws.items() if len(parts) > 1 and set(parts) <= scores.keys()]
    names = honest.dataset, honest.key.method, honest.metric
    end = honest.mean
    if not combined:
        alone = sorted(flaws.keys() - {REFERENCE}, key=lambda name: (-abs(scores[name] - end), name))
        return Waterfall(*names, None, tuple(Step(name, scores[name], end, scores[name]) for name in alone))

    name = max(combined, key=lambda name: len(flaws[name]))
    parts = sorted(flaws[name], key=lambda part: -abs(scores[part] - end))
    credits = shared_credit([scores[part] - end for part in parts], scores[name] - end)
    levels = [*(scores[name] - np.cumsum([0, *credits[:-1]])).tolist(), end]
    steps = tuple(Step(part, levels[i], levels[i + 1], scores[part]) for i, part in enumerate(parts))
    return Waterfall(*names, name, steps)


def shared_credit(alone: Sequence[float], together: float) -> list[float]:
    """Each flaw gets its own shift, and a share of the overlap in proportion to that shift's size.

    The order of the flaws plays no part, and one that does nothing alone gets nothing.

    >>> shared_credit([12.0, 4.0], together=12.0)
    [9.0, 3.0]
    """
    sizes = np.abs(alone) if any(alone) else np.ones(len(alone))
    credits: list[float] = (alone + (together - sum(alone)) * sizes / sizes.sum()).tolist()
    return credits
