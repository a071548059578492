"""Puts numbers beside the decisions: ranks, p-values, wins and losses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from protocol_audit.errors import AuditError, suggest
from protocol_audit.stats.firmness import Cell
from protocol_audit.stats.groups import groups
from protocol_audit.stats.layout import Layout, Lineup
from protocol_audit.stats.posthoc import against_control, critical_difference, holm, nemenyi_p
from protocol_audit.stats.ranking import Bools, Floats, Noise, difference, friedman, mean_difference, rank
from protocol_audit.stats.results import Comparison, Firmness, Pair, Test
from protocol_audit.stats.signed_rank import datasets_needed
from protocol_audit.stats.table import Table
from protocol_audit.stats.verdicts import VERDICTS, Code, Codes, Judge, all_pairs

LISTED_IN_FULL = 30
"""With more methods, "only one under the protocol" leaves out the pairs that merely repeat the reference."""


@dataclass(frozen=True)
class Pairwise:
    """Row against column, for whatever does not depend on the other columns of a comparison."""

    balance: Floats
    p: Floats
    wins: Floats
    mean_difference: Floats

    @classmethod
    def of(cls, values: Floats, noise: Noise) -> "Pairwise":
        k = values.shape[1]
        scores = np.ascontiguousarray(values.T)
        balance, p, wins = np.zeros((3, k, k))
        upper = np.triu_indices(k, 1)
        balance[upper], p[upper] = (result[0] for result in all_pairs(scores[None], noise))
        means = np.full((k, k), np.nan)
        present = np.isfinite(scores)
        for row in range(k - 1):
            later = slice(row + 1, k)
            gaps = difference(scores[row], scores[later], noise.scores)
            wins[row, later], wins[later, row] = (gaps > 0).sum(axis=1), (gaps < 0).sum(axis=1)
            means[row, later] = mean_difference(np.where(present[row] & present[later], gaps, np.nan))
            means[later, row] = 0.0 - means[row, later]
        return cls(balance - balance.T, p + p.T, wins, means)

    def among(self, columns: Sequence[int]) -> "Pairwise":
        at = np.ix_(columns, columns)
        return Pairwise(self.balance[at], self.p[at], self.wins[at], self.mean_difference[at])


def find_control(control: str, layout: Layout) -> int:
    """The control's position in the reference, from a label or a method's name."""
    base = [layout.keys[column] for column in layout.base]
    names: dict[str, list[int]] = {}
    for position, key in enumerate(base):
        names.setdefault(key.method, []).append(position)
    names |= {key.label: [position] for position, key in enumerate(base)}
    names |= {layout.keys[twin.column].label: [layout.base.index(twin.reference)] for twin in layout.twins}
    if control not in names:
        raise AuditError(f"The control {control!r} is not among the methods. {suggest(control, names)}")
    if len(names[control]) > 1:
        labels = " or ".join(repr(base[position].label) for position in names[control])
        raise AuditError(f"The control {control!r} has several columns. Name one: {labels}.")
    return names[control][0]


@dataclass(frozen=True)
class Comparer:
    table: Table
    judge: Judge
    control: int | None

    @cached_property
    def pairwise(self) -> Pairwise:
        return Pairwise.of(self.table.values, self.table.noise)

    def compare(
        self, lineup: Lineup, codes: Codes, beats: Bools, firmness: Mapping[Cell, Firmness]
    ) -> Comparison:
        table, layout, alpha = self.table, self.judge.layout, self.judge.alpha
        labels = [table.labels[column] for column in lineup.columns]
        values, pairwise = self._scores(lineup)
        n, k = values.shape
        test: Test = self.judge.test if k > 2 else "wilcoxon"
        ranks = rank(values, table.noise)
        mean_ranks = ranks.sum(axis=0) / n
        order = np.argsort(mean_ranks, kind="stable")
        omnibus = friedman(ranks, alpha) if k > 2 and n > 1 else None
        control = None
        if omnibus and self.control is not None:
            position = order.tolist().index(self.control)
            ranked = [labels[index] for index in order]
            control = against_control(ranked, mean_ranks[order], position, n, alpha, rejects=omnibus.rejects)
        references = [lineup.columns[1]] * 2 if lineup.role == "self" else layout.base
        return Comparison(
            id=lineup.id,
            name=lineup.name,
            role=lineup.role,
            protocol=lineup.protocol,
            method=lineup.method,
            test=test,
            n_datasets=n,
            testable=n >= self.needed(lineup) or bool(beats.any()),
            ranks={labels[index]: float(mean_ranks[index]) for index in order},
            friedman=omnibus,
            critical_difference=critical_difference(k, n, alpha) if omnibus and test == "nemenyi" else None,
            pairs=self._pairs(lineup, n, mean_ranks, pairwise, codes, beats, firmness),
            groups=tuple(
                tuple(labels[index] for index in order[members])
                for members in groups((beats | beats.T)[np.ix_(order, order)])
            ),
            counterparts={own: table.labels[column] for own, column in zip(labels, references, strict=True)},
            control=control,
        )

    def needed(self, lineup: Lineup) -> int:
        """The fewest data sets with which anything in this comparison can be significant."""
        layout, alpha, k = self.judge.layout, self.judge.alpha, len(lineup.columns)
        if lineup.role == "self":
            return layout.datasets_needed(layout.twins[layout.twin_of[lineup.columns[0]]], alpha)
        if k == 2 or self.judge.test == "wilcoxon":
            return datasets_needed(k * (k - 1) // 2, alpha)
        for_friedman = special.chdtri(k - 1, alpha) / (k - 1)
        for_nemenyi = (critical_difference(k, 1, alpha) / (k - 1)) ** 2
        return int(np.ceil(max(2, for_friedman, for_nemenyi)))

    def _scores(self, lineup: Lineup) -> tuple[Floats, Pairwise]:
        if lineup.role != "self":
            return self.table.values[:, list(lineup.columns)], self.pairwise.among(lineup.columns)
        number = self.judge.layout.twin_of[lineup.columns[0]]
        twin = self.judge.layout.twins[number]
        values = self.table.values[:, [twin.tested, twin.reference]]
        values = values[np.isfinite(values).all(axis=1)]
        p = np.full((2, 2), self.judge.gate.p[0, number])
        return values, replace(Pairwise.of(values, self.table.noise), p=p)

    def _pairs(
        self,
        lineup: Lineup,
        n: int,
        mean_ranks: Floats,
        pairwise: Pairwise,
        codes: Codes,
        beats: Bools,
        firmness: Mapping[Cell, Firmness],
    ) -> tuple[Pair, ...]:
        layout, k = self.judge.layout, len(mean_ranks)
        order = np.argsort(mean_ranks, kind="stable")
        ahead, behind = (order[index] for index in np.triu_indices(k, 1))
        # A verdict names its own winner, who need not rank ahead.
        turn = codes[behind, ahead] > 0
        if k == 2 and not codes.any():
            turn = (mean_ranks[0] == mean_ranks[1]) & (pairwise.balance[ahead, behind] < 0)
        better, worse = np.where(turn, behind, ahead), np.where(turn, ahead, behind)
        adjusted = holm(pairwise.p[better, worse])
        if lineup.role == "self":
            adjusted = self.judge.gate.holm_p[:, layout.twin_of[lineup.columns[0]]]
        if lineup.role == "one" and k > LISTED_IN_FULL:
            audited = np.array(lineup.columns) != layout.base
            keep = audited[better] | audited[worse] | (codes[better, worse] == Code.FRAGILE)
            better, worse, adjusted = better[keep], worse[keep], adjusted[keep]

        at = better, worse
        gaps = mean_ranks[worse] - mean_ranks[better]
        nemenyi = nemenyi_p(gaps, k, n).tolist() if k > 2 else [None]
        wins, losses = pairwise.wins[at].astype(int), pairwise.wins[worse, better].astype(int)
        half = n * (n + 1) / 4
        labels = np.array([self.table.labels[column] for column in lineup.columns], dtype=object)
        fields = (  # in the order of Pair's
            labels[better],
            labels[worse],
            nemenyi if k > 2 and self.judge.test == "nemenyi" else adjusted.tolist(),
            beats[at].tolist(),
            gaps.tolist(),
            [None if mean != mean else mean for mean in pairwise.mean_difference[at].tolist()],
            wins.tolist(),
            (n - wins - losses).tolist(),
            losses.tolist(),
            nemenyi,
            pairwise.p[at].tolist(),
            adjusted.tolist(),
            (half + pairwise.balance[at] / 2).tolist(),
            (half - pairwise.balance[at] / 2).tolist(),
            map(VERDICTS.get, codes[at].tolist()),
            map(firmness.get, zip(better.tolist(), worse.tolist(), strict=True)),
        )
        return tuple(Pair(*values) for values in zip(*fields, strict=True))
