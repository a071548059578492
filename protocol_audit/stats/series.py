"""One column's scores on the splits of one data set: how uncertain their mean is, and a lead over another."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from protocol_audit.metrics import SHARE, Meaning, meaning_of
from protocol_audit.protocols import Protocol
from protocol_audit.stats.correlated_t import Posterior, as_one_repeat, independent_sum
from protocol_audit.stats.estimates import Interval, wilson
from protocol_audit.stats.ranking import Floats
from protocol_audit.stats.table import Key

Structure = Literal["rows", "groups", "time"]
"""What the splits keep apart."""

ROUNDING = 1e-12
"""Scores that are equal on paper differ by about this share of their size, once they have been summed."""
FORWARD_INFLATION = 1.25
"""The variance of a mean over forward splits, as a multiple of that over independent ones."""


@dataclass(frozen=True, eq=False)
class Splits:
    """Scores by split, and what only a run knows about them.

    Attributes:
        scores: A scores table with `n_train` and `n_test`, in any number of metrics, of which the first
            leads. A row whose `purpose` is "baseline" stands beside the methods, and one that is a "part"
            serves only the waterfall.
        pooled: For some columns, the `score` of all predictions together, its `jackknife` and `by_repeat`.
        repeats: `dataset, method, protocol, metric, role, repeat, reported, hidden`, from the lockboxes and
            the random orders.
        n_units: By data set, the number of groups, or else of rows.
        structure: By data set, where its rows are not independent.
        kinds: By a metric's name, the standard name of what it computes.
    """

    scores: pd.DataFrame
    pooled: pd.DataFrame = field(default_factory=pd.DataFrame)
    repeats: pd.DataFrame = field(default_factory=pd.DataFrame)
    n_units: Mapping[str, int] = field(default_factory=dict)
    structure: Mapping[str, Structure] = field(default_factory=dict)
    kinds: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Series:
    """A method under a protocol, on one data set and in one metric.

    `scores` has a place for each split, and NaN where this column has none. With `by_repeat` it holds the
    pooled score of each repeat of the folds. `n_folds` is how many splits it takes to test each row once.
    `pooled` scores all the predictions together, and `jackknife` does so without each block of rows.
    Columns share their splits only if they ignore the same things, which `ignores` names.
    """

    dataset: str
    metric: str
    key: Key
    higher_is_better: bool
    scores: Floats = field(repr=False)
    test_ratio: float
    n_folds: int
    kind: str = "score"
    purpose: str = "reported"
    structure: Structure = "rows"
    ignores: frozenset[str] = frozenset()
    n_units: int | None = None
    pooled: float | None = None
    jackknife: Floats = field(default_factory=lambda: np.empty(0), repr=False)
    by_repeat: bool = False

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def meaning(self) -> Meaning:
        return meaning_of(self.kind)

    @cached_property
    def known(self) -> Floats:
        return self.scores[~np.isnan(self.scores)]

    @cached_property
    def mean(self) -> float:
        return float(self.known.mean())

    @cached_property
    def noise(self) -> float:
        """Smaller differences are floating-point error."""
        return ROUNDING * float(np.abs(self.known).max())

    @cached_property
    def is_constant(self) -> bool:
        return len(self.known) > 1 and float(np.ptp(self.known)) <= self.noise

    @cached_property
    def uncertainty(self) -> Posterior | None:
        """The distribution of the score: the wider of two, since each can miss what the other sees.

        Stratified folds hide the luck of the classes' shares, and a few folds can agree by chance. The
        jackknife sees both, but not how the training rows or the period move the score.
        """
        both = self.over_splits(self.known), _over_blocks(self.mean, self.jackknife, doubled=self.by_repeat)
        if not (known := [each for each in both if each is not None]):
            return None
        # However many splits are made of them, a few groups say no more than their number.
        most_df = max((self.n_units or math.inf) - 1, 1)
        df = int(min(most_df, *(each.df for each in known)))
        return Posterior(self.mean, max(each.scale for each in known), df)

    @property
    def standard_error(self) -> float:
        return self.uncertainty.scale if self.uncertainty else 0.0

    def over_splits(self, values: Floats) -> Posterior | None:
        """Nadeau and Bengio's distribution for the mean of these scores or differences."""
        if self.by_repeat or len(values) < 2:
            return None
        return as_one_repeat(values, self.test_ratio, self.n_folds)

    def interval(self, alpha: float) -> Interval | None:
        """For the score on new data. It stays within the metric's bounds."""
        if self.uncertainty is None:
            return None
        low, high = self.meaning.bounds
        if self._is_share:
            share, trials = self._as_share()
            limits = wilson(share, trials, alpha, self.uncertainty.df)
            return Interval(low + limits.low * (high - low), low + limits.high * (high - low))
        limits = self.uncertainty.interval(alpha)
        if not low <= self.mean <= high:  # such as percentages under a name without its unit
            return limits
        return Interval(max(limits.low, low), min(limits.high, high))

    def lead_over(self, constant: float) -> Posterior | None:
        """The test that rejects exactly where `interval` excludes the constant."""
        if self.uncertainty is None:
            return None
        scale, (low, high) = self.uncertainty.scale, self.meaning.bounds
        if self._is_share and low <= constant <= high:
            _, trials = self._as_share()
            scale = math.sqrt((constant - low) * (high - constant) / trials)
        return Posterior(self.sign * (self.mean - constant), scale, self.uncertainty.df)

    @cached_property
    def _is_share(self) -> bool:
        definition, (low, high) = self.meaning.definition, self.meaning.bounds
        within_bounds = low <= self.known.min() and self.known.max() <= high
        return bool(definition and definition.bounds == SHARE and within_bounds)

    def _as_share(self) -> tuple[float, float]:
        """The score from 0 to 1, and as many independent trials as would give its standard error."""
        low, high = self.meaning.bounds
        share, error = (self.mean - low) / (high - low), self.standard_error / (high - low)
        if share in (0, 1):  # a perfect score has no spread, and is no surer than its units allow
            return share, self.n_units or math.inf
        return share, share * (1 - share) / error**2 if error else math.inf


def lead_of(first: Series, second: Series) -> Posterior | None:
    """The distribution of how much better the first is, by the test that decides. None without a test.

    Where several tests apply, each guards against something that the others miss, so the one with the
    largest p-value decides.
    """
    if first.ignores != second.ignores:
        return _unpaired(first, second)
    if not (tests := [test for test in _paired(first, second) if test]):
        return None
    if constant := _against_a_constant(first, second):
        tests.append(constant)
    return max(tests, key=lambda test: (test.p, test.scale))


def _unpaired(first: Series, second: Series) -> Posterior | None:
    one, other = first.uncertainty, second.uncertainty
    if one is None or other is None:
        return None
    return independent_sum(
        replace(one, mean=first.sign * one.mean), replace(other, mean=-first.sign * other.mean)
    )


def _paired(first: Series, second: Series) -> Iterator[Posterior | None]:
    gaps = first.sign * (first.scores - second.scores)
    gaps = gaps[~np.isnan(gaps)]
    if not len(gaps):
        return
    gaps[np.abs(gaps) <= max(first.noise, second.noise)] = 0.0
    over_splits = first.over_splits(gaps)
    if not len(first.jackknife) == len(second.jackknife) > 1:
        yield over_splits
        return

    if over_splits and first.structure == "time":
        # Forward splits test on different periods, so Nadeau and Bengio's correction wastes power.
        variance = FORWARD_INFLATION * float(gaps.var(ddof=1)) / len(gaps)
        over_splits = Posterior(over_splits.mean, math.sqrt(variance), len(gaps) - 1)
    yield over_splits
    dependent = first.structure != "rows"
    if dependent or over_splits is None:
        doubled = dependent or first.by_repeat
        yield _over_blocks(float(gaps.mean()), first.jackknife - second.jackknife, doubled=doubled)


def _against_a_constant(first: Series, second: Series) -> Posterior | None:
    """A win over a constant, such as an AUC of 0.5, must not contradict the winner's own interval."""
    if second.is_constant:
        return first.lead_over(second.mean)
    if first.is_constant and (behind := second.lead_over(first.mean)):
        return replace(behind, mean=-behind.mean)
    return None


def _over_blocks(mean: float, jackknife: Floats, *, doubled: bool) -> Posterior | None:
    """The jackknife's distribution, which takes the models as given and varies their test rows.

    For the training rows that folds share, Nadeau and Bengio's correction comes to doubling its variance.
    """
    values = jackknife[np.isfinite(jackknife)]
    if len(values) < 2:
        return None
    variance = (len(values) - 1) * float(values.var())
    return Posterior(mean, math.sqrt(2 * variance if doubled else variance), len(values) - 1)


def series_of(splits: Splits, protocols: Mapping[str, Protocol]) -> dict[tuple[str, str], list[Series]]:
    """By data set and metric, in the order of the scores."""
    identity = ["dataset", "metric", "method", "protocol"]
    pooled = {tuple(row[name] for name in identity): row for row in splits.pooled.to_dict("records")}
    by_repeat = {names[:2] for names, row in pooled.items() if row["by_repeat"]}

    table = splits.scores
    scores, n_train, n_test = (table[name].to_numpy(dtype=float) for name in ("score", "n_train", "n_test"))
    place, split_names = pd.factorize(table["split"], sort=True)
    directions, purposes = table["higher_is_better"].to_numpy(), table["purpose"].to_numpy()
    rows_of: dict[tuple[str, ...], list[int]] = {}
    for row, names in enumerate(zip(*(table[name].tolist() for name in identity), strict=True)):
        rows_of.setdefault(names, []).append(row)

    found: dict[tuple[str, str], list[Series]] = {}
    for names, rows in rows_of.items():
        dataset, metric, method, protocol = names
        by_split = np.full(len(split_names), np.nan)
        by_split[place[rows]] = scores[rows]
        ignores, extra = _ignored_by(protocols.get(protocol)), pooled.get(names, {})
        series = Series(
            dataset=dataset,
            metric=metric,
            key=Key(method, protocol),
            higher_is_better=bool(directions[rows[0]]),
            scores=by_split,
            test_ratio=float(n_test[rows].mean() / n_train[rows].mean()),
            n_folds=round((n_train[rows] + n_test[rows]).max() / n_test[rows].mean()),
            kind=splits.kinds.get(metric, metric),
            purpose=purposes[rows[0]],
            structure=_kept_apart(splits.structure.get(dataset, "rows"), ignores),
            ignores=ignores,
            n_units=splits.n_units.get(dataset),
            pooled=extra.get("score"),
            jackknife=np.array(extra.get("jackknife", ()), dtype=float),
            by_repeat=(dataset, metric) in by_repeat,
        )
        found.setdefault((dataset, metric), []).append(series)
    return found


def _ignored_by(protocol: Protocol | None) -> frozenset[str]:
    if protocol is None:
        return frozenset()
    flaws = {"groups": protocol.ignore_groups, "time": protocol.ignore_time}
    return frozenset(name for name, is_ignored in flaws.items() if is_ignored)


def _kept_apart(structure: Structure, ignores: frozenset[str]) -> Structure:
    """A protocol that ignores the structure is tested as its users would test it, on independent rows."""
    return "rows" if structure in ignores else structure
