"""From a scores table to its `Analysis`, which holds every decision that a report tells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from protocol_audit.errors import AuditError
from protocol_audit.findings import FLAGS, Finding, gravity, warning
from protocol_audit.known_tests import Correction, Test
from protocol_audit.protocols import Protocol
from protocol_audit.stats import findings
from protocol_audit.stats.aggregates import MOST_AGGREGATED, Aggregates, aggregates
from protocol_audit.stats.bias import Redrawn, measure_bias, redrawn_biases
from protocol_audit.stats.break_even import across_datasets, break_evens, for_other_datasets
from protocol_audit.stats.claims import answer, pose
from protocol_audit.stats.comparisons import Comparer
from protocol_audit.stats.dataset_evidence import DatasetEvidence
from protocol_audit.stats.effect_sizes import EffectSizes, effect_sizes
from protocol_audit.stats.firmness import measure_firmness
from protocol_audit.stats.layout import Layout
from protocol_audit.stats.missing import resolve_missing
from protocol_audit.stats.options import (
    TESTS_OF_SPLITS,
    check_control,
    check_effect,
    check_options,
    check_table,
    find_control,
    find_highlighted,
)
from protocol_audit.stats.other_tests import OtherTests, other_tests
from protocol_audit.stats.ranking import Floats
from protocol_audit.stats.results import (
    Answer,
    Bias,
    BreakEven,
    Claim,
    Column,
    Comparison,
    MeasuredBias,
    Missing,
    MissingCells,
    OneDataset,
)
from protocol_audit.stats.rule import Rule
from protocol_audit.stats.series import Splits
from protocol_audit.stats.signed_rank import datasets_needed
from protocol_audit.stats.split_evidence import SplitEvidence, evidence_of
from protocol_audit.stats.split_summary import SplitSummary
from protocol_audit.stats.table import Key, Table, read_scores, tidy
from protocol_audit.stats.variants import observed

Replicates = Literal["data sets", "splits"]
"""The unit of replication: what counts as one observation in the tests that decide."""


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """Every decision on a table of scores. Each `message` is empty until the report words it.

    Attributes:
        replicates: With "splits", each data set has its own verdict, in `by_dataset`, and `comparisons`
            and `bias` sum those up. With "data sets", `by_dataset` only adds a run's detail.
        by_dataset: Each data set in each metric.
        findings: From most to least important.
        comparisons: They start with the reference, which a single method does not have.
        commensurable: False where data sets have different scales: then quote `Bias.relative`, not means.
        unit: What follows a difference in a sentence: "points", or nothing.
        control: The label of the control in the reference.
        highlighted: The labels of the columns that the figures point out.
        draws: The number of altered tables behind each share in a `Firmness`.
    """

    replicates: Replicates
    metric: str
    unit: str
    higher_is_better: bool
    alpha: float
    test: Test
    commensurable: bool
    datasets: tuple[str, ...] = field(repr=False)
    columns: tuple[Column, ...] = field(repr=False)
    correction: Correction | None = field(default=None, repr=False)
    margin: float | None = field(default=None, repr=False)
    control: str | None = field(default=None, repr=False)
    highlighted: tuple[str, ...] = field(default=(), repr=False)
    missing: MissingCells | None = field(default=None, repr=False)

    comparisons: tuple[Comparison, ...] = field(default=(), repr=False)
    bias: tuple[Bias, ...] = field(default=(), repr=False)
    by_dataset: tuple[OneDataset, ...] = field(default=(), repr=False)
    findings: tuple[Finding, ...] = field(default=(), repr=False)
    break_even: tuple[BreakEven, ...] = field(default=(), repr=False)
    answers: tuple[Answer, ...] = field(default=(), repr=False)

    # These are about the reference comparison, across data sets.
    draws: int = field(default=0, repr=False)
    other_tests: OtherTests | None = field(default=None, repr=False)
    effect_sizes: tuple[EffectSizes, ...] = field(default=(), repr=False)
    aggregates: Aggregates | None = field(default=None, repr=False)

    def comparison(self, identifier: str) -> Comparison:
        """The comparison with this `id`."""
        return {comparison.id: comparison for comparison in self.comparisons}[identifier]

    @cached_property
    def leading(self) -> tuple[OneDataset, ...]:
        """Each data set in the first metric, which alone gives findings and answers claims."""
        return tuple(each for each in self.by_dataset if each.metric == self.by_dataset[0].metric)


def analyse(
    scores: pd.DataFrame,
    *,
    alpha: float = 0.05,
    test: Test = "nemenyi",
    correction: Correction | None = None,
    margin: float | None = None,
    control: str | None = None,
    highlight: str | Sequence[str] = (),
    seed: int = 0,
    claims: Iterable[Claim] = (),
    bias_from: Sequence[MeasuredBias] | None = None,
    missing: Missing | None = None,
    test_share: float | None = None,
    protocols: Iterable[Protocol] = (),
    splits: Splits | None = None,
    replicates: Replicates | None = None,
    averaged: pd.DataFrame | None = None,
    averaged_draws: Mapping[str, int] | None = None,
    redraws: pd.DataFrame | None = None,
    firmness: bool = True,
) -> Analysis:
    """Rank and test the columns of a scores table, measure each protocol's bias, and give the verdicts.

    Args:
        scores: As `protocol_audit.scores` describes.
        alpha: The level of every test; intervals have level 1 − alpha.
        test: What decides a pair: a name in `known_tests.TESTS`.
        correction: For the number of pairs; Holm's by default. It turns Nemenyi's test into Dunn's.
        margin: The largest difference that does not matter, in the units of the scores.
        control: A method or label to set every other column against as well.
        highlight: Methods or labels for the figures to point out.
        seed: For the altered tables that measure firmness, and for the bootstrap. No verdict depends on it.
        claims: A paper's claims, to be answered.
        bias_from: Biases of an earlier run, to hold break-even biases against.
        missing: What to do about cells without a score.
        test_share: The share of the rows that each split tests on, in place of the table's own sizes.
        protocols: What a run's protocols do. Those of a table are known by their names alone.
        splits: What a run knows of its splits, beyond these scores.
        replicates: Where a run has already chosen it. By default the data sets, unless they are too few.
        averaged: `dataset, method, protocol, split, score`, averaged over draws of the selection, for
            protocols that rest on one. Bias across data sets is tested on these.
        averaged_draws: By protocol, the number of draws in that average, if they are fewer than the splits.
            The test then allows for the skew that remains.
        redraws: `dataset, method, protocol, draw, split, score` with other groups of selections.
        firmness: False saves the time of measuring it, and of trying the other tests.
    """
    rule, claims = check_options(alpha, test, missing, correction, margin), list(claims)
    scores = tidy(scores, "scores", "higher_is_better")
    if test_share is not None:
        scores = scores.assign(n_train=1 - test_share, n_test=test_share)
    averaged = None if replicates == "splits" else _optional(averaged, "averaged")
    table = read_scores(scores, averaged, protocols, averaged_draws or {})
    if splits is not None:
        table = replace(table, metric_kind=splits.kinds.get(table.metric, ""))
    table, gaps = resolve_missing(table, missing, rule)
    layout = Layout.of(table, rule.margin)

    replicates = replicates or _replicates(table, layout, rule, is_run=splits is not None)
    # As the run counted before it began, even if its metric then turned out to have no baseline.
    has_baselines = splits is not None and replicates == "splits"
    if splits is None and replicates == "splits":
        splits = _splits_of(scores, table)
    by_splits = evidence_of(splits, table.protocols, rule) if splits else []
    n_methods, n_datasets = len(layout.base), len(table.datasets)
    n_compared = n_methods + has_baselines
    check_effect(
        test, correction, margin, n_methods=n_compared, n_datasets=n_datasets, audits=bool(layout.twins)
    )
    check_control(control, n_methods)

    position = None if control is None else find_control(control, layout)
    questions = pose(claims, layout)
    earlier = [for_other_datasets(measured, n_datasets, alpha) for measured in bias_from or ()]
    redrawn = redrawn_biases(scores, _optional(redraws, "redraws", "draw"), table.sign)
    analysis = replace(
        _described(scores, table, rule, replicates),
        correction=correction,
        control=None if position is None else table.labels[layout.base[position]],
        highlighted=find_highlighted(highlight, layout),
        missing=gaps,
    )
    if replicates == "splits":
        summary = SplitSummary(table, layout, _leading(by_splits, claims), position, redrawn)
        analysis = _on_splits(analysis, summary, earlier, test)
    else:
        check_table(table, layout, rule, control)
        comparer = Comparer(table, DatasetEvidence(layout, observed(table), rule), position)
        analysis = _across_datasets(analysis, comparer, earlier, redrawn, seed, firmness=firmness)
    return replace(
        analysis,
        by_dataset=tuple(_result_of(evidence, replicates) for evidence in by_splits),
        answers=tuple(answer(question, analysis.comparisons) for question in questions),
    )


def _optional(frame: pd.DataFrame | None, name: str, *extra: str) -> pd.DataFrame | None:
    return None if frame is None or frame.empty else tidy(frame, name, *extra)


def _described(scores: pd.DataFrame, table: Table, rule: Rule, replicates: Replicates) -> Analysis:
    """The analysis before anything is decided."""
    kept = set(table.datasets)
    datasets = tuple(name for name in scores["dataset"].unique() if name in kept)
    return Analysis(
        replicates=replicates,
        metric=table.metric,
        unit=table.unit,
        higher_is_better=table.higher_is_better,
        alpha=rule.alpha,
        test=rule.test,
        margin=rule.margin,
        commensurable=table.commensurable,
        datasets=datasets,
        columns=_columns(table, scores, datasets),
    )


def _leading(by_splits: Sequence[SplitEvidence], claims: Sequence[Claim]) -> list[SplitEvidence]:
    """The evidence in the first metric, with the comparisons that the claims need."""
    leading = [evidence for evidence in by_splits if evidence.leading]
    for evidence in leading:
        pose(claims, evidence.layout)
    return leading


def _replicates(table: Table, layout: Layout, rule: Rule, *, is_run: bool) -> Replicates:
    """The splits, where the data sets are too few for any result and the splits allow a test."""
    has_sizes = np.isfinite(table.test_ratio).all() and all(len(splits) > 1 for splits in table.splits)
    if not (is_run or has_sizes) or np.isinf(table.values).any():
        return "data sets"
    needed = datasets_needed(max(len(layout.twins), 1), rule.alpha)
    if not layout.twins and len(layout.base) > 1:  # many methods can be ranked on fewer
        needed = min(needed, rule.datasets_needed(len(layout.base)))
    return "data sets" if len(table.datasets) >= needed else "splits"


def _splits_of(scores: pd.DataFrame, table: Table) -> Splits:
    """Of a table, without what its treatment of missing cells dropped."""
    columns = pd.MultiIndex.from_frame(scores[["method", "protocol"]])
    kept = columns.isin([key[:2] for key in table.keys]) & scores["dataset"].isin(table.datasets)
    return Splits(scores[kept].assign(purpose="reported", metric=table.metric))


def _on_splits(
    analysis: Analysis, summary: SplitSummary, earlier: Sequence[MeasuredBias], asked: Test
) -> Analysis:
    table, layout = summary.table, summary.layout
    comparisons = tuple(summary.comparison(plan) for plan in layout.plans)
    break_even: tuple[BreakEven, ...] = ()
    n_unpriced = 0
    if len(layout.base) > 1:
        break_even, n_unpriced = break_evens(
            layout, comparisons[0], summary.break_even, table.metric, earlier
        )

    of_pairs = [finding for evidence in summary.evidence for finding in findings.split_findings(evidence)]
    of_pairs.sort(key=lambda finding: gravity(finding.kind))
    found = _in_order(of_pairs, layout, analysis.missing)
    if asked not in ("nemenyi", *TESTS_OF_SPLITS):
        found.append(warning("test-not-used", test=asked))
    found += [*findings.pairing_findings(table), *findings.cut_findings({}, n_unpriced, ())]
    return replace(
        analysis,
        test="bayes" if asked == "bayes" else "t",
        comparisons=comparisons,
        bias=tuple(summary.bias(twin) for twin in layout.twins),
        findings=tuple(finding for finding in found if finding.evidence.get("rule") != "one-column"),
        break_even=break_even,
    )


def _across_datasets(
    analysis: Analysis,
    comparer: Comparer,
    earlier: Sequence[MeasuredBias],
    redrawn: Redrawn,
    seed: int,
    *,
    firmness: bool,
) -> Analysis:
    table, evidence, layout = comparer.table, comparer.evidence, comparer.evidence.layout
    biases = _biases(table, evidence, redrawn)
    decided = {plan: [matrix[0] for matrix in evidence.codes(plan)] for plan in layout.plans}
    codes = {plan: own for plan, (own, _) in decided.items()}
    firm = measure_firmness(table, evidence, codes if firmness else {}, seed)
    comparisons = tuple(
        comparer.compare(plan, own, beats, firm.of.get(plan.id, {})) for plan, (own, beats) in decided.items()
    )
    analysis = replace(analysis, comparisons=comparisons, bias=tuple(biases.values()), draws=firm.draws)

    too_few = list(findings.too_few_for_bias(analysis.bias, layout, analysis.alpha))
    n_unpriced = 0
    if len(layout.base) > 1:
        reference, highlighted = comparisons[0], analysis.highlighted
        if not reference.testable:
            too_few.append(findings.too_few_to_compare(reference, comparer.needed(layout.plans[0])))
        break_even, n_unpriced = break_evens(
            layout, reference, across_datasets(comparer), table.metric, earlier
        )
        analysis = replace(
            analysis,
            break_even=break_even,
            other_tests=other_tests(table, evidence, codes, reference, highlighted) if firmness else None,
            effect_sizes=effect_sizes(table, reference, analysis.alpha, highlighted),
            aggregates=aggregates(
                table, reference.leading(MOST_AGGREGATED, highlighted), analysis.alpha, seed
            ),
        )

    of_pairs, unlisted = findings.PairFindings(evidence, comparisons, biases, analysis.break_even).listed()
    found = _in_order(of_pairs, layout, analysis.missing, too_few)
    found += [*findings.scale_findings(table), *findings.pairing_findings(table)]
    return replace(analysis, findings=(*found, *findings.cut_findings(unlisted, n_unpriced, firm.skipped)))


def _result_of(evidence: SplitEvidence, replicates: Replicates) -> OneDataset:
    """Where the data sets together judge the protocols, only a lockbox that was asked for has more to say."""
    result = evidence.result
    if replicates == "splits":
        return result
    return replace(
        result,
        optimism=tuple(each for each in result.optimism if each.repeats),
        differences=tuple(replace(pair, verdict=None) for pair in result.differences),
    )


def _in_order(
    of_pairs: Sequence[Finding], layout: Layout, gaps: MissingCells | None, too_few: Sequence[Finding] = ()
) -> list[Finding]:
    """The flags come first, then mixed protocols, the other verdicts and the warnings."""
    n_flags = sum(finding.kind in FLAGS for finding in of_pairs)
    overall = list(findings.protocol_findings(layout))
    return [
        *of_pairs[:n_flags],
        *(finding for finding in overall if finding.kind != "warning"),
        *of_pairs[n_flags:],
        *(finding for finding in overall if finding.kind == "warning"),
        *too_few,
        *([warning("missing-cells", changes_verdict=gaps.changes_verdict)] if gaps else []),
    ]


def _biases(table: Table, evidence: DatasetEvidence, redrawn: Redrawn) -> dict[str, Bias]:
    """By the audited column's label, in the order of the layout's twins."""
    biases = {}
    for number, twin in enumerate(evidence.layout.twins):
        label = table.labels[twin.column]
        if np.isnan(evidence.biases[0, number]).all():
            raise AuditError(
                f"{label} and {table.labels[twin.reference]} have no data set in common, so no bias can be "
                "measured. Check that the data sets have the same names under both protocols."
            )
        biases[label] = measure_bias(table, evidence, number, redrawn)
    return biases


def _columns(table: Table, scores: pd.DataFrame, datasets: Sequence[str]) -> tuple[Column, ...]:
    """In the order of the scores table."""
    rows, names = pd.Index(table.datasets).get_indexer(datasets), np.array(datasets, dtype=object)

    def by_dataset(cells: Floats) -> dict[str, float]:
        known = np.isfinite(cells)
        return dict(zip(names[known], cells[known].tolist(), strict=True))

    position = {key: index for index, key in enumerate(table.keys)}
    keys = [Key(*names) for names in scores[["method", "protocol"]].drop_duplicates().to_numpy()]
    return tuple(
        Column(
            key.method,
            key.protocol,
            by_dataset(table.sign * table.values[rows, position[key]] + 0.0),
            by_dataset(table.standard_errors[rows, position[key]]),
        )
        for key in keys
        if key in position
    )
