"""The comparisons and biases of a table whose data sets each have their own verdict.

Nothing is tested here. A pair is significant if it is so on every data set, and a protocol flatters a
method if it does so on any. With one data set, that is just its own verdict.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from protocol_audit.stats.bias import Redrawn, spread_over_draws
from protocol_audit.stats.comparisons import LISTED_IN_FULL, Pairwise, build_pairs, groups, oriented_pairs
from protocol_audit.stats.layout import ComparisonPlan, Layout, Twin
from protocol_audit.stats.ranking import Bools, Floats, Indices, rank
from protocol_audit.stats.results import (
    AgainstControl,
    Bias,
    Comparison,
    Control,
    DatasetBias,
    Expected,
    Optimism,
    gravest,
)
from protocol_audit.stats.split_evidence import PairTests, SplitEvidence
from protocol_audit.stats.table import Table
from protocol_audit.stats.verdicts import DOUBTS, VERDICTS, Code, Codes

TITLE = "corrected resampled t"


@dataclass(frozen=True)
class SplitSummary:
    """`evidence` has each data set in the leading metric. Its layouts hold the baselines too."""

    table: Table
    layout: Layout
    evidence: Sequence[SplitEvidence]
    control: int | None
    """The control's position in the reference."""
    redrawn: Redrawn

    def comparison(self, plan: ComparisonPlan) -> Comparison:
        rule, labels = self.evidence[0].rule, [self.table.labels[column] for column in plan.columns]
        mean_ranks = rank(self.table.values[:, list(plan.columns)], self.table.noise).mean(axis=0)
        order = np.argsort(mean_ranks, kind="stable")
        codes, beats = self._codes(plan)
        better, worse = oriented_pairs(mean_ranks, codes)
        if plan.role == "one" and len(labels) > LISTED_IN_FULL:
            audited = np.array(plan.columns) != self.layout.base
            listed = audited[better] | audited[worse]
            better, worse = better[listed], worse[listed]

        names = np.array(labels, dtype=object)
        pairs = build_pairs(
            {
                "better": names[better],
                "worse": names[worse],
                "significant": beats[better, worse].tolist(),
                "rank_gap": (mean_ranks[worse] - mean_ranks[better]).tolist(),
                "verdict": map(VERDICTS.get, codes[better, worse].tolist()),
                **self._pairwise.among(plan.columns).counts(better, worse),
                **self._tested(plan, better, worse),
            }
        )
        references = [plan.columns[1]] * 2 if plan.role == "self" else self.layout.base
        bars = groups((beats | beats.T)[np.ix_(order, order)])
        is_corrected = len(labels) > 2
        return Comparison(
            id=plan.id,
            name=plan.name,
            role=plan.role,
            protocol=plan.protocol,
            method=plan.method,
            test="bayes" if rule.test == "bayes" and plan.role != "self" else "t",
            n_datasets=len(self.evidence),
            testable=self._is_testable(plan),
            ranks={labels[index]: float(mean_ranks[index]) for index in order},
            friedman=None,
            critical_difference=None,
            pairs=pairs,
            groups=tuple(tuple(labels[index] for index in order[members]) for members in bars),
            counterparts={name: self.table.labels[at] for name, at in zip(labels, references, strict=True)},
            control=self._control(plan, mean_ranks),
            test_title="lockbox"
            if plan.role == "self"
            else TITLE + f"–{rule.correction.title()}" * is_corrected,
            correction=rule.correction if is_corrected else None,
        )

    def bias(self, twin: Twin) -> Bias:
        each = self._optimism(twin.column)
        told, shifts = gravest(each), [optimism.shift for optimism in each]
        limits = [optimism.at_most for optimism in each if optimism.at_most is not None]
        datasets = {one.dataset: self._dataset_bias(one, twin) for one in self.evidence}
        expected = None
        if len(each) == 1 and told.mean is not None and told.p is not None:
            expected = Expected(told.mean, told.interval, told.p)
        return Bias(
            method=told.method,
            protocol=told.protocol,
            mean=float(np.mean(shifts)),
            p=told.p,
            holm_p=told.adjusted_p,
            flatters=told.flatters,
            outcome=told.outcome,
            testable=told.outcome not in ("untested", "small"),
            interval=None,
            conservative=None,
            at_most=max(limits, default=None),
            n_flattered=sum(shift > 0 for shift in shifts),
            datasets=datasets,
            luck=spread_over_draws(list(datasets.values()), np.ones(len(datasets))),
            unchanged=all(optimism.outcome == "no change" for optimism in each),
            expected=expected,
        )

    def break_even(self, winner: int, loser: int) -> float:
        """Winner and loser are positions in the reference."""
        columns = self.layout.base[winner], self.layout.base[loser]
        return min(one.break_even(*self._columns_in(one, columns)) for one in self.evidence)

    @cached_property
    def _pairwise(self) -> Pairwise:
        return Pairwise.of(self.table.values, self.table.noise)

    def _columns_in(self, one: SplitEvidence, columns: Sequence[int]) -> list[int]:
        return [one.layout.position[self.layout.keys[column]] for column in columns]

    def _within(self, one: SplitEvidence, plan: ComparisonPlan) -> tuple[ComparisonPlan, tuple[Indices, ...]]:
        """The same comparison on one data set, and the part of its matrices that is without baselines."""
        own = one.layout.plan(plan.id)
        places = [own.columns.index(column) for column in self._columns_in(one, plan.columns)]
        return own, np.ix_(places, places)

    def _optimism(self, column: int) -> list[Optimism]:
        return [one.optimism[self._columns_in(one, [column])[0]] for one in self.evidence]

    def _dataset_bias(self, one: SplitEvidence, twin: Twin) -> DatasetBias:
        flaw = one.flaws[self._columns_in(one, [twin.column])[0]]
        gaps = flaw.audited.scores - flaw.honest.scores
        gaps = gaps[~np.isnan(gaps)]
        is_paired = flaw.audited.ignores == flaw.honest.ignores and len(gaps) > 1
        se = float(gaps.std(ddof=1) / np.sqrt(len(gaps))) if is_paired else None
        others = self.redrawn.get((one.dataset, *flaw.audited.key[:2]), ())
        return DatasetBias(
            flaw.shift, len(flaw.audited.known), se, draws=(flaw.shift, *others) if others else ()
        )

    def _codes(self, plan: ComparisonPlan) -> tuple[Codes, Bools]:
        """The code that all data sets give a pair, or else the gravest doubt that any raises."""
        each_codes, each_beats = [], []
        for one in self.evidence:
            own, part = self._within(one, plan)
            codes, beats = one.codes(own)
            each_codes.append(codes[0][part])
            each_beats.append(beats[0][part])
        stack = np.array(each_codes)
        codes = stack[0] * (stack == stack[0]).all(axis=0)
        for doubt in DOUBTS:
            found = (stack == doubt).any(axis=0)
            codes[found.T] = Code.NOTHING
            codes[found] = doubt
        return codes, codes > 0 if plan.role == "self" else np.all(each_beats, axis=0)

    def _tests(self, plan: ComparisonPlan) -> PairTests:
        each = []
        for one in self.evidence:
            own, part = self._within(one, plan)
            each.append([matrix[part] for matrix in one.tests(own.columns)])
        return _on_every(each)

    def _tested(self, plan: ComparisonPlan, better: Indices, worse: Indices) -> dict[str, list[object]]:
        """The fields of `Pair` that come from its test."""
        if plan.role == "self":
            return {"p": [gravest(self._optimism(plan.columns[0])).adjusted_p]}
        tests, (first, *others) = self._tests(plan), self.evidence
        fields = {"p": tests.adjusted_p[better, worse].tolist()}
        if first.rule.margin:
            fields["equivalent"] = tests.equivalent[better, worse].tolist()
            fields["equivalence_p"] = tests.equivalence_p[better, worse].tolist()
        if first.rule.test == "bayes" and not others:
            columns = self._columns_in(first, plan.columns)
            leads = (first.posterior(columns[i], columns[j]) for i, j in zip(better, worse, strict=True))
            fields["bayes"] = [lead and lead.probabilities(first.rule.margin or 0.0) for lead in leads]
        return fields

    def _is_testable(self, plan: ComparisonPlan) -> bool:
        if plan.role == "self":
            return gravest(self._optimism(plan.columns[0])).outcome not in ("untested", "small")
        scales = (one.leads.among(self._columns_in(one, plan.columns)).scale for one in self.evidence)
        return all(np.isfinite(scale).any() for scale in scales)

    def _control(self, plan: ComparisonPlan, mean_ranks: Floats) -> Control | None:
        if self.control is None or plan.role != "reference":
            return None
        control, keys = self.control, [self.layout.keys[column] for column in plan.columns]
        each = []
        for one in self.evidence:
            _, part = self._within(one, plan)
            each.append([matrix[part] for matrix in one.against_control(keys[control])])
        tests, rule = _on_every(each), self.evidence[0].rule
        others = []
        for other in np.argsort(mean_ranks, kind="stable").tolist():
            if other != control:
                p, significant = float(tests.p[other, control]), (tests.beats | tests.beats.T)[other, control]
                bonferroni_p = min(p * (len(keys) - 1), 1.0)
                others.append(
                    AgainstControl(
                        label=keys[other].label,
                        rank_gap=float(mean_ranks[control] - mean_ranks[other]),
                        z=None,
                        p=p,
                        bonferroni_p=bonferroni_p,
                        bonferroni_significant=bool(significant and bonferroni_p <= rule.alpha),
                        adjusted_p=float(tests.adjusted_p[other, control]),
                        significant=bool(significant),
                    )
                )
        correction = "holm" if rule.correction == "shaffer" else rule.correction
        return Control(keys[control].label, None, tuple(others), correction)


def _on_every(each: Sequence[Sequence[np.typing.NDArray[np.generic]]]) -> PairTests:
    """The test that something holds on every data set, whose p-value is the largest of theirs."""
    p, adjusted_p, beats, equivalence_p, equivalent = (np.array(stack) for stack in zip(*each, strict=True))
    # Wins in opposite directions are no evidence for either.
    opposed = beats.any(axis=0) & beats.any(axis=0).T
    return PairTests(
        p=np.where(opposed, 1.0, p.max(axis=0)),
        adjusted_p=np.where(opposed, 1.0, adjusted_p.max(axis=0)),
        beats=np.asarray(beats.all(axis=0)),
        equivalence_p=equivalence_p.max(axis=0),
        equivalent=np.asarray(equivalent.all(axis=0)),
    )
