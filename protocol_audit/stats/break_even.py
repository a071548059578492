"""The break-even bias: the smallest constant that, charged to a winner on every data set, ends its win."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from protocol_audit.known_tests import Test
from protocol_audit.metrics import meaning_of, same_formula
from protocol_audit.scores import REFERENCE
from protocol_audit.stats.bias import limit_for_other_datasets
from protocol_audit.stats.comparisons import Comparer
from protocol_audit.stats.corrections import holm
from protocol_audit.stats.effect_sizes import MOST_SORTED
from protocol_audit.stats.layout import Layout, is_suspect
from protocol_audit.stats.pair_tests import critical_difference
from protocol_audit.stats.ranking import (
    Bools,
    Floats,
    Noise,
    between_columns,
    difference,
    friedman_rejects,
    rank,
    spread,
)
from protocol_audit.stats.results import BreakEven, Comparison, MeasuredBias
from protocol_audit.stats.rule import Rule
from protocol_audit.stats.signed_rank import signed_rank
from protocol_audit.stats.table import Key
from protocol_audit.stats.variants import Stack

MOST_BREAK_EVENS = 100

STEPS = 32
"""A win can end and come back as the charge grows, so this many charges are tried in order first."""

PRECISION = 1e-3


def break_evens(
    layout: Layout,
    reference: Comparison,
    find: Callable[[int, int], float | None],
    metric: str,
    earlier: Sequence[MeasuredBias],
) -> tuple[tuple[BreakEven, ...], int]:
    """For the wins that an unmeasured bias could explain, best winner first; and how many were left out.

    `find` gives the break-even bias of a winner and a loser, by their positions in the reference.
    """
    keys = [layout.keys[column] for column in layout.base]
    position = {key.label: index for index, key in enumerate(keys)}

    def in_doubt(better: Key, worse: Key) -> bool:
        """An honest win is in doubt only if the loser's protocol is unknown, and may have hurt it."""
        if better.protocol == REFERENCE:
            return worse.protocol != REFERENCE and not is_suspect(worse.protocol)
        return bool(better.protocol or worse.protocol or earlier)

    wins = [(position[pair.better], position[pair.worse]) for pair in reference.pairs if pair.significant]
    wins = [(winner, loser) for winner, loser in wins if in_doubt(keys[winner], keys[loser])]
    results = tuple(
        _against_measured(keys[winner], keys[loser], find(winner, loser), metric, earlier)
        for winner, loser in wins[:MOST_BREAK_EVENS]
    )
    return results, len(wins) - len(results)


def for_other_datasets(measured: MeasuredBias, n_datasets: int, alpha: float) -> MeasuredBias:
    """With the limit that holds for a table of so many other data sets."""
    if measured.spread is None or measured.n_datasets is None:
        return measured
    mean, spread = np.array(measured.mean), np.array(measured.spread)
    limit = limit_for_other_datasets(mean, spread, measured.n_datasets, n_datasets, alpha)
    return replace(measured, upper=float(limit))


def across_datasets(comparer: Comparer) -> Callable[[int, int], float | None]:
    """Finds break-even biases under the comparer's test."""
    table, base = comparer.table, comparer.evidence.layout.base
    values, rule = table.values[:, list(base)], comparer.evidence.rule.among(len(base))
    # The exact scan of Wilcoxon's test lists the averages of every two data sets.
    is_scanned = rule.test == "nemenyi" or (rule.test == "wilcoxon" and len(values) <= MOST_SORTED)

    @lru_cache(maxsize=1)
    def finder(winner: int) -> BreakEvenScan | BreakEvenSearch:
        if is_scanned and rule.correction == "holm":
            p = comparer.pairwise.among(base).p
            return BreakEvenScan(values, winner, p, table.noise, rule.test, rule.alpha)
        return BreakEvenSearch(values, winner, table.noise, rule)

    return lambda winner, loser: finder(winner).break_even(loser)


def _against_measured(
    better: Key, worse: Key, bias: float | None, metric: str, earlier: Sequence[MeasuredBias]
) -> BreakEven:
    """Hold a break-even bias against the measured bias that is most like it."""

    def likeness(measured: MeasuredBias) -> tuple[float, ...]:
        """By metric, then protocol, then method; among equals, the largest."""
        return (
            same_unit(measured.metric, metric),
            measured.protocol == better.protocol,
            measured.method.casefold() == better.method.casefold(),
            measured.upper,
        )

    measured = None if better.protocol == REFERENCE else max(earlier, key=likeness, default=None)
    at_risk = None if measured is None else bias is not None and bias < measured.upper
    return BreakEven("reference", better.label, worse.label, bias, measured, at_risk)


def same_unit(first: str, second: str) -> bool:
    """Whether differences in these metrics can be held against each other."""
    return same_formula(first, second) and meaning_of(first).in_percent == meaning_of(second).in_percent


class BreakEvenSearch:
    """For any test: charges one column of a data sets × columns table, and decides the table again."""

    def __init__(self, values: Floats, winner: int, noise: Noise, rule: Rule) -> None:
        self.values, self.winner, self.noise, self.rule = values, winner, noise, rule

    def break_even(self, loser: int) -> float | None:
        """The first charge found to end the win over `loser`, to three digits. None if no charge does."""

        def wins(charge: float) -> bool:
            return bool(self._beats(charge)[loser])

        low = 0.0
        for high in self._charges:
            if not wins(high):
                while high - low > max(PRECISION * high, self.noise.differences):
                    middle = (low + high) / 2
                    low, high = (middle, high) if wins(middle) else (low, middle)
                return high if low else 0.0
            low = high
        return None

    @cached_property
    def _charges(self) -> list[float]:
        """Spread as the winner's leads are, and ending beyond the largest."""
        with np.errstate(invalid="ignore"):
            leads = self.values[:, [self.winner]] - self.values
        leads = leads[np.isfinite(leads) & (leads > 0)]
        if not leads.size:
            return []
        return [*np.unique(np.quantile(leads, np.linspace(0, 1, STEPS))).tolist(), 2 * float(leads.max())]

    def _beats(self, charge: float) -> Bools:
        charged = self.values.copy()
        charged[:, self.winner] -= charge
        beats = self.rule.beats(Stack(charged[None], self.noise), range(charged.shape[1]))
        return np.asarray(beats[0, self.winner])


MOST_SCANNED = 5e6
"""Scores ranked in one scan of Wilcoxon–Holm, beyond which it is bisected."""


class BreakEvenScan:
    """The exact break-even bias under Nemenyi's test and under Wilcoxon–Holm.

    Charging the winner changes nothing until it falls behind someone on some data set. Friedman's statistic
    can fall and rise again as that happens, so the crossings are scanned in order, never bisected.
    `values` is data sets × columns, and `wilcoxon_p` the matrix of unadjusted p-values.
    """

    def __init__(
        self, values: Floats, winner: int, wilcoxon_p: Floats, noise: Noise, test: Test, alpha: float
    ) -> None:
        self.values, self.winner, self.noise, self.alpha = values, winner, noise, alpha
        self.n, self.k = values.shape
        self.test = test if self.k > 2 else "wilcoxon"
        self.others = np.delete(np.arange(self.k), winner)
        self.leads = difference(values[:, [winner]], values[:, self.others], noise.scores).T
        self.unaffected_p = wilcoxon_p[np.ix_(self.others, self.others)][np.triu_indices(self.k - 1, 1)]
        # A tie between missing cells is no lead that a bias could remove.
        self.leads[np.isinf(values[:, self.others].T) & np.isinf(values[:, winner])] = np.nan

    def break_even(self, loser: int) -> float | None:
        """Any charge just above this ends the win over `loser`. None if no charge does."""
        rival = loser - (loser > self.winner)
        limit = self._nemenyi_limit(rival) if self.test == "nemenyi" else self._wilcoxon_limit(rival)
        if self.k > 2:
            limit = min(limit, self._friedman_limit)
        return limit if np.isfinite(limit) else None

    @cached_property
    def _start(self) -> tuple[Floats, Floats]:
        """Rank sums and total spread under the tiniest charge, which loses the winner all its ties."""
        ranks = rank(self.values, self.noise)
        tied = (self.leads == 0).T
        ranks[:, self.others] -= tied / 2
        ranks[:, self.winner] += tied.sum(axis=1) / 2
        return ranks.sum(axis=0), spread(ranks).sum()

    @cached_property
    def _crossings(self) -> tuple[Floats, np.typing.NDArray[np.intp], Floats, Bools]:
        """In order of charge: the charge, who passes, how often they have before, and whether it is the
        last crossing at that charge. The first entry is the start, where nobody passes."""
        leads = np.sort(np.where(self.leads > 0, self.leads, np.inf), axis=1)
        rival, before = np.nonzero(np.isfinite(leads))
        order = np.argsort(leads[rival, before], kind="stable")
        charges = np.r_[0.0, leads[rival, before][order]]
        last = np.r_[difference(charges[1:], charges[:-1], self.noise.differences) != 0, True]
        return charges, np.r_[-1, rival[order]], np.r_[0.0, before[order]], last

    def _first(self, fails: Bools) -> float:
        charges, _, _, last = self._crossings
        at = np.flatnonzero(fails & last)
        return float(charges[at[0]]) if len(at) else np.inf

    @cached_property
    def _friedman_limit(self) -> float:
        sums, within = self._start
        _, rival, before, _ = self._crossings
        # Each crossing adds one to the winner's rank sum and takes one from the rival's.
        own = sums[self.winner] + np.arange(len(rival) - 1)
        theirs = sums[self.others][rival[1:]] - before[1:]
        between = between_columns(sums) + np.r_[0.0, np.cumsum(2 * (own - theirs) + 2)]
        return self._first(~friedman_rejects(between, within, self.k, self.alpha))

    def _nemenyi_limit(self, rival: int) -> float:
        sums, _ = self._start
        passing = self._crossings[1]
        gaps = sums[self.others[rival]] - sums[self.winner] - np.arange(len(passing))
        gaps -= np.cumsum(passing == rival)
        return self._first(gaps < self.n * critical_difference(self.k, self.n, self.alpha))

    def _wilcoxon_limit(self, rival: int) -> float:
        if (self.k - 1) * self.n**2 / 2 * self.k * (self.n + self.k) <= MOST_SCANNED:
            charges, wins = self._wilcoxon_scan
            at = np.flatnonzero(~wins[:, rival])
            return float(charges[at[0]]) if len(at) else np.inf
        # Too many to scan. The pair's own p only grows with the charge, and the others' matter little.
        charges, probes = self._walsh_averages(self.leads[[rival]])
        first = bisect_left(probes, True, key=lambda probe: not self._wins(np.array([probe]))[0, rival])
        return float(charges[first]) if first < len(charges) else np.inf

    @cached_property
    def _wilcoxon_scan(self) -> tuple[Floats, Bools]:
        charges, probes = self._walsh_averages(self.leads)
        return charges, self._wins(probes)

    def _walsh_averages(self, leads: Floats) -> tuple[Floats, Floats]:
        """The charges at which a signed rank changes, and a charge between each and the next."""
        first, second = np.triu_indices(self.n)
        finite = np.where(np.isfinite(leads), leads, np.nan)
        averages = (finite[:, first] + finite[:, second]) / 2
        charges = np.unique(np.r_[0.0, averages[averages > self.noise.differences]])
        # Averages that differ only by floating-point noise are one charge.
        charges = charges[np.r_[True, difference(charges[1:], charges[:-1], 8 * self.noise.differences) != 0]]
        return charges, (charges + np.r_[charges[1:], 2 * charges[-1] + 1]) / 2

    def _wins(self, charges: Floats) -> Bools:
        """Charges × rivals: whether Wilcoxon–Holm still finds the winner better."""
        charged = np.where(np.isnan(self.leads), 0.0, self.leads - charges[:, None, None])
        balance, p = signed_rank(charged, self.noise.differences)
        family = np.concatenate([p, np.tile(self.unaffected_p, (len(charges), 1))], axis=1)
        return np.asarray((holm(family)[:, : self.k - 1] <= self.alpha) & (balance > 0))
