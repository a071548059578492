"""What a report on scores is made from, with the look-ups that its sections share."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from protocol_audit.findings import FLAGS as FLAGS
from protocol_audit.findings import Finding
from protocol_audit.metrics import meaning_of
from protocol_audit.protocols import parts_of
from protocol_audit.report.context import Context
from protocol_audit.report.phrases import Measure
from protocol_audit.scores import REFERENCE, label
from protocol_audit.stats import Analysis, Bias, BreakEven, Column, Comparison, Estimate, OneDataset, Pair

RELATIVE = f"% of the {REFERENCE} score"
SMALL_TEST_SET = 30
"""Test sets with fewer groups or rows bias a ratio such as R², and leave an AUC few pairs to rank."""


@dataclass(frozen=True, eq=False)
class Report:
    """The scores, their analysis and how they came about. Nothing is decided here."""

    scores: pd.DataFrame
    analysis: Analysis
    context: Context

    @property
    def every_score(self) -> pd.DataFrame:
        """In all metrics."""
        return self.scores if self.context.every_score is None else self.context.every_score

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return (*self.analysis.findings, *self.context.findings)

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset(finding.kind for finding in self.findings)

    @cached_property
    def columns(self) -> Mapping[str, Column]:
        return {column.label: column for column in self.analysis.columns}

    @cached_property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(column.method for column in self.analysis.columns))

    @cached_property
    def reference(self) -> Comparison | None:
        return next((c for c in self.analysis.comparisons if c.role == "reference"), None)

    @cached_property
    def audited(self) -> frozenset[str]:
        """The labels of the columns that have a twin under the reference protocol."""
        return frozenset(self.bias_of)

    @cached_property
    def measured_bias(self) -> list[Bias]:
        """Without the methods that no protocol can move, whose bias of zero would mean nothing."""
        unreached = {*self.context.baselines, *self.context.self_tuning}
        return [bias for bias in self.analysis.bias if bias.method not in unreached or not bias.unchanged]

    @cached_property
    def moved_bias(self) -> list[Bias]:
        """Where the protocol changed a score: the flattered first, and then the largest."""
        moved = [bias for bias in self.measured_bias if bias.outcome != "no change"]
        unsure = "flatters unless tuned once"
        return sorted(
            moved, key=lambda bias: (not bias.flatters, bias.outcome != unsure, -self.quoted(bias).mean)
        )

    @cached_property
    def idle_bias(self) -> list[Bias]:
        """Where the protocol changed no score. A method that tunes itself was not put to the test."""
        reached = [bias for bias in self.analysis.bias if bias.method not in self.context.self_tuning]
        return [bias for bias in reached if bias.outcome == "no change"]

    @cached_property
    def bias_of(self) -> Mapping[str, Bias]:
        """By the audited column's label."""
        return {label(bias.method, bias.protocol): bias for bias in self.analysis.bias}

    @cached_property
    def break_even_of(self) -> Mapping[tuple[str, str], BreakEven]:
        """By winner and loser."""
        return {(win.better, win.worse): win for win in self.analysis.break_even}

    @cached_property
    def _pairs(self) -> Mapping[tuple[str, frozenset[str]], tuple[Comparison, Pair]]:
        return {
            (within.id, frozenset((pair.better, pair.worse))): (within, pair)
            for within in self.analysis.comparisons
            for pair in within.pairs
        }

    def pair(self, comparison: str, first: str, second: str) -> tuple[Comparison, Pair]:
        """The comparison with this id, and its pair of these labels in either order."""
        return self._pairs[comparison, frozenset((first, second))]

    @cached_property
    def by_importance(self) -> list[Comparison]:
        """Those with the gravest verdicts first and, among equals, those of several methods."""
        # The answer names the most flattered method, so its diagram must be the one beside it.
        places = {(bias.method, bias.protocol): at for at, bias in enumerate(self.moved_bias)}

        def gravity(comparison: Comparison) -> tuple[int, ...]:
            place = places.get((comparison.method or "", comparison.protocol or ""), len(places))
            verdicts = {pair.verdict for pair in comparison.pairs}
            return (
                verdicts.isdisjoint(FLAGS),
                comparison.role == "self",
                "fragile" not in verdicts,
                comparison.role != "claim",
                comparison.role == "reference",
                comparison.role != "all",
                place if comparison.role == "self" else 0,
            )

        return sorted(self.analysis.comparisons, key=gravity)

    @cached_property
    def by_split(self) -> Mapping[str, pd.Series]:
        """Each column's scores by split, if there is one data set and it has several. Otherwise empty."""
        if len(self.analysis.datasets) > 1 or "split" not in self.scores:
            return {}
        rows = self.scores[self.scores["dataset"].astype(str) == self.analysis.datasets[0]]
        rows = rows.reindex(columns=["method", "protocol", "split", "score"]).fillna({"protocol": ""})
        cells = {
            label(str(method), str(protocol)): cell.set_index("split")["score"].astype(float)
            for (method, protocol), cell in rows.groupby(["method", "protocol"])
        }
        return {name: cells[name] for name in self.columns} if len(rows) > len(cells) else {}

    def reference_for(self, comparison: Comparison) -> Comparison | None:
        """What is drawn above the comparison."""
        return None if comparison.role in ("reference", "self") else self.reference

    def same_settings(self, bias: Bias) -> bool:
        """Whether the scores show that the protocol used the reference's settings on every split."""
        rows = self.scores.reindex(columns=["dataset", "method", "protocol", "split", "params"])
        rows = rows[(rows["method"] == bias.method) & rows["protocol"].isin([bias.protocol, REFERENCE])]
        known = (rows["params"].notna() & (rows["params"] != "{}")).all()
        return bool(len(rows) and known and rows.duplicated(["dataset", "split", "params"], keep=False).all())

    def is_relative(self, bias: Bias) -> bool:
        """Whether to quote the bias in percent, because the data sets have different scales."""
        return bias.relative is not None and not self.analysis.commensurable

    def quoted(self, bias: Bias) -> Estimate:
        """The bias that was tested, in percent if `is_relative`.

        Where none could be, it is the one as published. A few data sets support an interval only for those
        very data sets, which is the conservative one.
        """
        if bias.relative and self.is_relative(bias):
            return (bias.testable and bias.relative_averaged) or bias.relative
        if not bias.testable:
            return Estimate(bias.mean, bias.conservative or bias.interval)
        return bias.expected or Estimate(bias.mean, bias.interval)

    def differs_as_published(self, bias: Bias) -> bool:
        """Whether `quoted` is an expected bias with another value. With five splits it has the same."""
        return bool(bias.testable and bias.expected and not math.isclose(bias.expected.mean, bias.mean))

    def as_published(self, bias: Bias) -> float:
        """The bias of the scores in `scores.csv`, in the unit of `quoted`."""
        return bias.relative.mean if bias.relative and self.is_relative(bias) else bias.mean

    def at_most(self, bias: Bias) -> float | None:
        """The upper limit to quote, in the unit of `quoted`."""
        if (tested := bias.relative_averaged or bias.relative) and self.is_relative(bias):
            return tested.interval.high if tested.interval else None
        return bias.at_most

    @property
    def on_splits(self) -> bool:
        """Whether each data set has its own verdict."""
        return self.analysis.replicates == "splits"

    @cached_property
    def first(self) -> OneDataset:
        """The data set to open with: of several, the one on which most is flattered."""
        return max(self.analysis.leading, key=lambda one: sum(each.flatters for each in one.optimism))

    def dataset(self, name: str) -> OneDataset:
        """In the leading metric."""
        return next(one for one in self.analysis.leading if one.dataset == name)

    def further_metrics(self, one: OneDataset) -> list[OneDataset]:
        """The same data set in the other metrics."""
        return [
            other for other in self.analysis.by_dataset if other.dataset == one.dataset and other is not one
        ]

    def on(self, one: OneDataset) -> str:
        """Such as `` on iris``. A lone table of folds has no name worth telling."""
        return f" on {one.dataset}" if self.context.from_run or len(self.analysis.datasets) > 1 else ""

    def measure_of(self, one: OneDataset) -> Measure:
        return Measure(one.metric, one.kind, one.higher_is_better, as_given=not self.context.from_run)

    def positive_class(self, dataset: str) -> str | None:
        """Where some metric depends on which class that is."""
        facts, own = self.context.data_facts.get(dataset), self.analysis.by_dataset
        matters = any(meaning_of(one.kind).depends_on_positive for one in own if one.dataset == dataset)
        return facts.positive if facts and matters else None

    def needs_pooling(self, one: OneDataset) -> bool:
        """Whether the test sets are so small that the mean of their scores is not the score of them all."""
        facts = self.context.data_facts.get(one.dataset)
        if facts is None or one.by_repeat or one.reference[0].pooled is None or facts.n_splits == 1:
            return False
        return facts.units_tested < SMALL_TEST_SET and not meaning_of(one.kind).is_mean_of_rows

    @cached_property
    def _bare_methods(self) -> Mapping[str, str]:
        scores = [score for one in self.analysis.leading for score in one.reference]
        shared = len({score.protocol for score in scores}) == 1
        return {score.label: score.method for score in scores if shared}

    @property
    def is_all_honest(self) -> bool:
        """Whether every column that is not audited is under the honest protocol, as a table's need not be."""
        return all(score.protocol == REFERENCE for score in self.first.reference)

    def short_label(self, name: str) -> str:
        """The bare method of a column in the reference, where all of those share one protocol."""
        return self._bare_methods.get(name, name)

    def called(self, name: str) -> str:
        """The same within a sentence."""
        short = self.short_label(name)
        return "the dummy" if short == self.context.dummy else short

    def short_name(self, protocol: str) -> str:
        """Three or more flaws in a row would not fit a table."""
        n_flaws = {name: len(parts_of(each)) for name, each in self.context.protocols.items()}
        own = n_flaws.get(protocol, 1)
        return f"{own} flaws together" if own > 2 and [*n_flaws.values()].count(own) == 1 else protocol

    @property
    def alpha(self) -> float:
        return self.analysis.alpha

    @property
    def unit_note(self) -> str:
        """For the title of a column or an axis of differences."""
        return f" ({self.analysis.unit})" if self.analysis.unit else ""

    @property
    def measure(self) -> str:
        """Such as ``error (%), lower is better``."""
        return f"{self.metric}, {self.direction}" if self.metric else self.direction

    @property
    def metric(self) -> str:
        """Empty if the scores do not say what they measure."""
        return "" if self.analysis.metric == "score" else self.analysis.metric

    @property
    def direction(self) -> str:
        return f"{'higher' if self.analysis.higher_is_better else 'lower'} is better"


def shares_seen(context: Context) -> dict[str, float]:
    """By protocol, the share of test rows that selections saw, as a mean over data sets and methods."""
    if context.exposure is None or context.exposure.empty:
        return {}
    means = context.exposure.groupby("protocol", sort=False)["share"].mean().dropna()
    return {str(protocol): float(share) for protocol, share in means.items()}
