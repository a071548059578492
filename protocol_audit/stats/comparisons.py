"""Puts numbers beside the decisions: ranks, p-values, wins and losses."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from protocol_audit.stats import bayes
from protocol_audit.stats.corrections import holm
from protocol_audit.stats.dataset_evidence import DatasetEvidence
from protocol_audit.stats.estimates import Bayes
from protocol_audit.stats.firmness import Cell
from protocol_audit.stats.layout import ComparisonPlan
from protocol_audit.stats.pair_tests import against_control, critical_difference, nemenyi_p, wilcoxon
from protocol_audit.stats.ranking import (
    Bools,
    Floats,
    Indices,
    Noise,
    differences,
    friedman,
    mean_difference,
    rank,
    stretched_ranks,
)
from protocol_audit.stats.results import Comparison, Control, Firmness, Pair
from protocol_audit.stats.rule import Rule
from protocol_audit.stats.signed_rank import signed_rank
from protocol_audit.stats.table import Table
from protocol_audit.stats.verdicts import VERDICTS, Code, Codes

LISTED_IN_FULL = 30
"""With more methods, "only one under the protocol" leaves out the pairs that merely repeat the reference."""

PairFields = dict[str, Iterable[Any]]
"""Fields of `Pair` by name, each with a value for every pair."""


@dataclass(frozen=True)
class Pairwise:
    """Row against column, for whatever does not depend on the other columns of a comparison.

    `balance` and `p` are those of Wilcoxon's test, before any correction.
    """

    balance: Floats
    p: Floats
    wins: Floats
    ties: Floats
    mean_difference: Floats

    @classmethod
    def of(cls, values: Floats, noise: Noise) -> "Pairwise":
        k = values.shape[1]
        scores = np.ascontiguousarray(values.T)
        balance, p, wins, ties = np.zeros((4, k, k))
        upper = np.triu_indices(k, 1)
        balance[upper], p[upper] = (result[0] for result in wilcoxon(scores[None], noise))
        means = np.full((k, k), np.nan)
        present = np.isfinite(scores)
        for row in range(k - 1):
            later = slice(row + 1, k)
            gaps = differences(scores[row], scores[later], noise)
            wins[row, later], wins[later, row] = (gaps > 0).sum(axis=1), (gaps < 0).sum(axis=1)
            ties[row, later] = (gaps == 0).sum(axis=1)
            means[row, later] = mean_difference(np.where(present[row] & present[later], gaps, np.nan))
            means[later, row] = 0.0 - means[row, later]  # plain negation would give −0.0
        return cls(balance - balance.T, p + p.T, wins, ties + ties.T, means)

    def among(self, columns: Sequence[int]) -> "Pairwise":
        at = np.ix_(columns, columns)
        return Pairwise(self.balance[at], self.p[at], self.wins[at], self.ties[at], self.mean_difference[at])

    def counts(self, better: Indices, worse: Indices) -> PairFields:
        at = better, worse
        return {
            "mean_difference": [
                None if math.isnan(mean) else mean for mean in self.mean_difference[at].tolist()
            ],
            "wins": self.wins[at].astype(int).tolist(),
            "ties": self.ties[at].astype(int).tolist(),
            "losses": self.wins[worse, better].astype(int).tolist(),
        }

    def signed_ranks(self, better: Indices, worse: Indices) -> PairFields:
        at = better, worse
        n_shared = self.wins[at] + self.ties[at] + self.wins[worse, better]
        all_ranks = n_shared * (n_shared + 1) / 2
        return {
            "wilcoxon_p": self.p[at].tolist(),
            "r_plus": ((all_ranks + self.balance[at]) / 2).tolist(),
            "r_minus": ((all_ranks - self.balance[at]) / 2).tolist(),
        }


def oriented_pairs(mean_ranks: Floats, codes: Codes) -> tuple[Indices, Indices]:
    """The positions of the better and the worse of every pair, the best methods' pairs first."""
    order = np.argsort(mean_ranks, kind="stable")
    ahead, behind = (order[index] for index in np.triu_indices(len(order), 1))
    # A verdict names its own winner, who need not rank ahead.
    turned = codes[behind, ahead] > 0
    return np.where(turned, behind, ahead), np.where(turned, ahead, behind)


def build_pairs(columns: Mapping[str, Iterable[Any]]) -> tuple[Pair, ...]:
    """A field without a column is None. There can be 100,000 pairs, so they are built column by column."""
    return tuple(map(Pair, *(columns.get(field.name, repeat(None)) for field in fields(Pair))))


@dataclass(frozen=True)
class _Ranked:
    """One comparison's columns. `values` and `ranks` are data sets × columns."""

    plan: ComparisonPlan
    rule: Rule
    labels: list[str]
    values: Floats
    ranks: Floats
    pairwise: Pairwise
    has_gaps: bool
    """Whether the test leaves out missing cells. Tests of mean ranks then do not apply."""

    @cached_property
    def mean_ranks(self) -> Floats:
        return np.asarray(self.ranks.sum(axis=0) / len(self.ranks))

    @cached_property
    def order(self) -> Indices:
        return np.argsort(self.mean_ranks, kind="stable")


@dataclass(frozen=True)
class Comparer:
    table: Table
    evidence: DatasetEvidence
    control: int | None
    """The control's position in each comparison."""

    @cached_property
    def pairwise(self) -> Pairwise:
        return Pairwise.of(self.evidence.rule.with_gaps(self.table.values), self.table.noise)

    def compare(
        self, plan: ComparisonPlan, codes: Codes, beats: Bools, firmness: Mapping[Cell, Firmness]
    ) -> Comparison:
        ranked = self._rank(plan)
        rule, labels, order, (n, k) = ranked.rule, ranked.labels, ranked.order, ranked.ranks.shape
        omnibus = rule.omnibus(self.evidence.variants, plan.columns)
        has_ruler = omnibus is not None and rule.test == "nemenyi"
        references = [plan.columns[1]] * 2 if plan.role == "self" else self.evidence.layout.base
        bars = groups((beats | beats.T)[np.ix_(order, order)])
        return Comparison(
            id=plan.id,
            name=plan.name,
            role=plan.role,
            protocol=plan.protocol,
            method=plan.method,
            test=rule.test,
            n_datasets=n,
            testable=n >= self.needed(plan) or bool(beats.any()),
            ranks={labels[index]: float(ranked.mean_ranks[index]) for index in order},
            friedman=friedman(ranked.ranks, rule.alpha) if k > 2 and n > 1 and not ranked.has_gaps else None,
            critical_difference=critical_difference(k, n, rule.alpha) if has_ruler else None,
            pairs=self._pairs(ranked, codes, beats, firmness),
            groups=tuple(tuple(labels[index] for index in order[members]) for members in bars),
            counterparts={
                label: self.table.labels[column] for label, column in zip(labels, references, strict=True)
            },
            control=self._against_control(ranked),
            test_title=rule.title(k),
            correction=rule.correction if rule.known.corrected and k > 2 else None,
            omnibus=omnibus,
        )

    def needed(self, plan: ComparisonPlan) -> int:
        """The fewest data sets with which anything in this comparison can be significant."""
        layout = self.evidence.layout
        if plan.role == "self":
            return layout.datasets_needed(layout.twins[layout.twin_of[plan.columns[0]]], self.evidence.alpha)
        return self.evidence.rule.datasets_needed(len(plan.columns))

    def _rank(self, plan: ComparisonPlan) -> _Ranked:
        noise = self.table.noise
        if plan.role == "self":
            # A method against itself is the test of its bias, which is always Wilcoxon's.
            rule, number = (
                Rule("wilcoxon", self.evidence.alpha),
                self.evidence.layout.twin_of[plan.columns[0]],
            )
            twin = self.evidence.layout.twins[number]
            values = self.table.values[:, [twin.tested, twin.reference]]
            values = values[np.isfinite(values).all(axis=1)]
            pairwise = replace(
                Pairwise.of(values, noise), p=np.full((2, 2), self.evidence.bias_tests.p[0, number])
            )
        else:
            rule = self.evidence.rule.among(len(plan.columns))
            values, pairwise = self.table.values[:, list(plan.columns)], self.pairwise.among(plan.columns)
        has_gaps = rule.known.skips_gaps and bool(np.isinf(values).any())
        ranks = stretched_ranks(values, noise) if has_gaps else rank(values, noise)
        labels = [self.table.labels[column] for column in plan.columns]
        return _Ranked(plan, rule, labels, values, ranks, pairwise, has_gaps)

    def _against_control(self, ranked: _Ranked) -> Control | None:
        n, k = ranked.ranks.shape
        if self.control is None or k < 3 or n < 2:
            return None
        return against_control(
            [ranked.labels[index] for index in ranked.order],
            ranked.ranks[:, ranked.order],
            ranked.order.tolist().index(self.control),
            ranked.rule.alpha,
            ranked.rule.correction,
        )

    def _pairs(
        self, ranked: _Ranked, codes: Codes, beats: Bools, firmness: Mapping[Cell, Firmness]
    ) -> tuple[Pair, ...]:
        better, worse, holm_p = self._listed_pairs(ranked, codes)
        labels = np.array(ranked.labels, dtype=object)
        columns: PairFields = {
            "better": labels[better],
            "worse": labels[worse],
            "significant": beats[better, worse].tolist(),
            "rank_gap": (ranked.mean_ranks[worse] - ranked.mean_ranks[better]).tolist(),
            "wilcoxon_holm_p": holm_p.tolist(),
            "verdict": map(VERDICTS.get, codes[better, worse].tolist()),
            "firmness": map(firmness.get, zip(better.tolist(), worse.tolist(), strict=True)),
            **ranked.pairwise.counts(better, worse),
            **ranked.pairwise.signed_ranks(better, worse),
            **margin_fields(self.table, ranked.plan.columns, better, worse, ranked.rule),
        }
        if len(labels) > 2 and not ranked.has_gaps:
            columns["nemenyi_p"] = nemenyi_p(ranked.ranks, better, worse).tolist()
        columns["p"] = self._deciding_p(ranked, columns, better, worse)
        return build_pairs(columns)

    def _listed_pairs(self, ranked: _Ranked, codes: Codes) -> tuple[Indices, Indices, Floats]:
        """The better and the worse of each pair, and Wilcoxon's p-value after Holm's correction."""
        plan, layout, k = ranked.plan, self.evidence.layout, len(ranked.labels)
        better, worse = oriented_pairs(ranked.mean_ranks, codes)
        tied = k == 2 and not codes.any() and ranked.mean_ranks[0] == ranked.mean_ranks[1]
        if tied and ranked.pairwise.balance[better[0], worse[0]] < 0:
            better, worse = worse, better
        if plan.role == "self":
            return better, worse, self.evidence.bias_tests.holm_p[:, layout.twin_of[plan.columns[0]]]
        holm_p = holm(ranked.pairwise.p[better, worse])
        if plan.role == "one" and k > LISTED_IN_FULL:
            audited = np.array(plan.columns) != layout.base
            keep = audited[better] | audited[worse] | (codes[better, worse] == Code.FRAGILE)
            return better[keep], worse[keep], holm_p[keep]
        return better, worse, holm_p

    def _deciding_p(self, ranked: _Ranked, known: PairFields, better: Indices, worse: Indices) -> list[float]:
        """Those of the comparison's own test, which are taken from the `known` fields where they can be."""
        rule, (n, k) = ranked.rule, ranked.values.shape
        if rule.test == "nemenyi":
            return list(known["nemenyi_p"])
        if n < 2 or rule.test == "bayes" or (rule.test, rule.correction) == ("wilcoxon", "holm"):
            return list(known["wilcoxon_holm_p"])
        p = np.zeros((k, k))
        scores = np.ascontiguousarray(ranked.values.T[None])
        p[np.triu_indices(k, 1)] = rule.pairs(scores, self.table.noise).p[0]
        return list((p + p.T)[better, worse].tolist())


DRAWING_WORK = 1e10
"""Multiplications for one comparison. Pairs that are clear get fewer draws where there are many."""

PAIRS_AT_ONCE = 1000


def margin_fields(
    table: Table, columns: Sequence[int], better: Indices, worse: Indices, rule: Rule
) -> PairFields:
    """Those of `bayes`, `equivalent` and `equivalence_p` that apply. Pairs are positions in `columns`."""
    first, second = np.array(columns)[better], np.array(columns)[worse]
    if rule.test == "bayes":
        return _bayesian(table, first, second, rule)
    if not rule.margin:
        return {}
    gaps = _differences(table, first, second, rule)
    p = np.concatenate([equivalence_p(part, rule.margin, table.noise) for part in gaps])
    # Pairs that are not listed still take their share of the correction.
    n_unlisted = len(columns) * (len(columns) - 1) // 2 - len(p)
    p = holm(np.r_[p, np.ones(n_unlisted)])[: len(p)]
    return {"equivalent": (p <= rule.alpha).tolist(), "equivalence_p": p.tolist()}


def equivalence_p(gaps: Floats, margin: float, noise: Noise) -> Floats:
    """Two one-sided signed-rank tests: that the differences lie below the margin, and above its negative."""
    sides = []
    for leads in (gaps, -gaps):
        balance, p = signed_rank(differences(np.array(margin), leads, noise), noise.differences)
        sides.append(np.where(balance > 0, p / 2, 1.0))
    return np.asarray(np.maximum(*sides))


def _bayesian(table: Table, first: Indices, second: Indices, rule: Rule) -> PairFields:
    n, margin = len(table.datasets), rule.margin or 0.0
    fewest_draws = int(DRAWING_WORK / len(first) / n**2)
    chances = []
    for gaps in _differences(table, first, second, rule):
        rows = bayes.probabilities(gaps, margin, table.noise.differences, 1 - rule.alpha, fewest_draws)
        chances += [Bayes(*row) for row in rows.tolist()]
    if not margin:
        return {"bayes": chances}
    # Its prior is so weak that it would be sure after two data sets.
    trusted = n >= rule.datasets_needed(2)
    return {
        "bayes": chances,
        "equivalent": [trusted and 1 - each.equivalent <= rule.alpha for each in chances],
    }


def _differences(table: Table, first: Indices, second: Indices, rule: Rule) -> Iterator[Floats]:
    """Pairs × data sets, in batches that fit the memory."""
    scores = rule.with_gaps(table.values).T
    for start in range(0, len(first), PAIRS_AT_ONCE):
        batch = slice(start, start + PAIRS_AT_ONCE)
        yield differences(scores[first[batch]], scores[second[batch]], table.noise)


def groups(differ: Bools) -> list[list[int]]:
    """Sets of columns in which no two differ, such that any two that do not differ share a set.

    `differ` is symmetric, in rank order. No set can be enlarged, and none has a single member. Under
    Nemenyi's test these are the usual runs of neighbours; under Wilcoxon's a set may skip a column.
    """
    alike = ~differ
    np.fill_diagonal(alike, False)
    unjoined = alike.copy()
    found = []
    for first in range(len(alike)):
        while unjoined[first].any():
            members, candidates = [first], alike[first].copy()
            preferred = unjoined[first]
            while candidates.any():
                # Taking a partner not yet joined first keeps the bars few.
                wanted = candidates & preferred
                members.append(int(np.argmax(wanted if wanted.any() else candidates)))
                candidates &= alike[members[-1]]
            unjoined[np.ix_(members, members)] = False
            found.append(sorted(members))
    return sorted(found)
