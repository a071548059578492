"""The findings of an analysis, most important first. The report gives them their words.

A finding about the table as a whole names its `rule` in its evidence.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from protocol_audit.findings import FLAGS, Finding, gravity, warning
from protocol_audit.scores import label
from protocol_audit.stats.dataset_evidence import DatasetEvidence
from protocol_audit.stats.estimates import Estimate
from protocol_audit.stats.layout import ComparisonPlan, Layout, is_suspect
from protocol_audit.stats.ranking import typical_sizes
from protocol_audit.stats.results import Bias, BreakEven, Comparison, Pair, as_dict
from protocol_audit.stats.split_evidence import SplitEvidence
from protocol_audit.stats.table import Table
from protocol_audit.stats.verdicts import VERDICTS, Code

MOST_OF_A_KIND = 500
"""Pairs grow with the square of the methods. Those left out keep their verdict in the comparison."""


@dataclass(frozen=True)
class PairFindings:
    """`biases` are by the audited column's label, in the order of the layout's twins."""

    evidence: DatasetEvidence
    comparisons: Sequence[Comparison]
    biases: Mapping[str, Bias]
    break_even: Sequence[BreakEven]

    def listed(self) -> tuple[list[Finding], Counter[str]]:
        """The findings, and how many of each kind were left out for number. Every flag is kept."""
        distinct = [comparison for comparison in self.comparisons if not self._repeats_reference(comparison)]
        judged = [(comparison, pair) for comparison in distinct for pair in comparison.pairs if pair.verdict]
        judged.sort(key=lambda item: self._importance(*item))
        findings: list[Finding] = []
        counts: Counter[str] = Counter()
        for comparison, pair in judged:
            kind = str(pair.verdict)
            counts[kind] += 1
            if kind in FLAGS or counts[kind] <= MOST_OF_A_KIND:
                findings.append(self._finding(comparison, pair))
        return findings, counts - Counter(finding.kind for finding in findings)

    @cached_property
    def _protocols(self) -> dict[str, str]:
        return {key.label: key.protocol for key in self.evidence.layout.keys if not key.averaged}

    @cached_property
    def _honest_pairs(self) -> dict[frozenset[str], Pair]:
        return {frozenset((pair.better, pair.worse)): pair for pair in self.comparisons[0].pairs}

    @cached_property
    def _break_evens(self) -> dict[tuple[str, str], BreakEven]:
        return {(item.better, item.worse): item for item in self.break_even}

    def _repeats_reference(self, comparison: Comparison) -> bool:
        """Whether this is the reference over again, beside a comparison with every method audited."""
        return (
            comparison.role == "one"
            and self.biases[label(str(comparison.method), str(comparison.protocol))].unchanged
            and any(
                other.role == "all" and other.protocol == comparison.protocol for other in self.comparisons
            )
        )

    def _importance(self, comparison: Comparison, pair: Pair) -> tuple[float, ...]:
        break_even = self._break_evens.get((pair.better, pair.worse))
        return (
            gravity(str(pair.verdict)),
            pair.better not in self.biases
            and pair.worse not in self.biases
            and comparison.role != "reference",
            break_even is None,
            not (break_even and break_even.at_risk),
            # What holds with every method under the protocol is the plainest thing to confirm.
            comparison.role != ("all" if pair.verdict == "confirmed" else "one"),
            comparison.role == "self",
            comparison.ranks[pair.better],
        )

    def _finding(self, comparison: Comparison, pair: Pair) -> Finding:
        assert pair.verdict is not None
        return Finding(
            kind=pair.verdict,
            comparison=comparison.id,
            protocol=comparison.protocol or self._protocols[pair.better] or None,
            better=pair.better,
            worse=pair.worse,
            evidence=self._evidence(comparison, pair),
        )

    def _evidence(self, comparison: Comparison, pair: Pair) -> dict[str, Any]:
        labels = pair.better, pair.worse
        evidence: dict[str, Any] = {
            "test": comparison.test,
            "p": pair.p,
            "significant": pair.significant,
            "rank_gap": pair.rank_gap,
            "mean_difference": pair.mean_difference,
        }
        if comparison.role not in ("self", "reference"):
            honest = self._honest_pairs[frozenset(comparison.counterparts[name] for name in labels)]
            evidence |= {"reference_p": honest.p, "reference_significant": honest.significant}
        sides = [name for name in labels if name in self.biases]
        if sides:
            evidence["bias"] = {name: bias_evidence(self.biases[name]) for name in sides}
        if len(sides) == 2:
            numbers = [list(self.biases).index(name) for name in sides]
            evidence["shift_p"] = float(self.evidence.shift(*self.evidence.biases[0, numbers]).p)
        if comparison.role == "reference" and (item := self._break_evens.get(labels)):
            evidence |= {"break_even": item.bias, "at_risk": item.at_risk}
        if pair.firmness:
            hinges = pair.firmness.hinges_on
            evidence["firmness"] = asdict(pair.firmness) | {
                "hinges_on": None if hinges is None else [*hinges]
            }
        return evidence


def bias_evidence(bias: Bias) -> dict[str, Any]:
    """`mean` and `interval` are as published. Where there is an `expected` bias, the p-values are its."""

    def estimate(value: Bias | Estimate) -> dict[str, Any]:
        return {"mean": value.mean, "interval": value.interval and [value.interval.low, value.interval.high]}

    evidence = {**estimate(bias), "p": bias.p, "holm_p": bias.holm_p}
    if bias.expected:
        evidence["expected"] = estimate(bias.expected)
    return evidence


def protocol_findings(layout: Layout) -> Iterator[Finding]:
    """What cannot be audited, for want of the same method under the reference protocol."""
    methods: dict[str, list[str]] = {}
    for column in layout.base:
        methods.setdefault(layout.keys[column].protocol, []).append(layout.keys[column].method)
    if layout.mixed.any():
        evidence = {"rule": "mixed-protocols", "protocols": methods}
        yield Finding("mixed-protocols", comparison="reference", evidence=evidence)
    elif is_suspect(protocol := next(iter(methods))):
        yield warning("no-reference", protocol=protocol)
    elif len(layout.keys) == 1:
        yield warning("one-column", column=layout.keys[0].label)


def too_few_for_bias(biases: Iterable[Bias], layout: Layout, alpha: float) -> Iterator[Finding]:
    """One warning for each protocol. `biases` are in the order of the layout's twins."""
    untested: dict[tuple[str, int, int], list[Bias]] = {}
    for bias, twin in zip(biases, layout.twins, strict=True):
        if bias.outcome == "untested" and not bias.unchanged:
            needed = layout.datasets_needed(twin, alpha)
            untested.setdefault((bias.protocol, len(bias.datasets), needed), []).append(bias)
    for (protocol, n, needed), alike in untested.items():
        evidence = {bias.method: bias_evidence(bias) for bias in alike}
        yield warning("too-few-for-bias", protocol=protocol, n_datasets=n, needed=needed, bias=evidence)


def too_few_to_compare(reference: Comparison, needed: int) -> Finding:
    return warning(
        "too-few-to-compare", comparison=reference.id, n_datasets=reference.n_datasets, needed=needed
    )


def scale_findings(table: Table) -> Iterator[Finding]:
    if not table.commensurable:
        sizes = typical_sizes(table.values)
        yield warning("scales", metrics=list(table.metrics), sizes=[float(sizes.min()), float(sizes.max())])


def pairing_findings(table: Table) -> Iterator[Finding]:
    unpaired = [
        name
        for name, splits, means in zip(table.datasets, table.splits, table.values, strict=True)
        if np.isnan(splits[:, np.isfinite(means)]).any()
    ]
    if unpaired:
        yield warning("unpaired-splits", datasets=unpaired)


def cut_findings(unlisted: Mapping[str, int], unpriced: int, skipped: Sequence[str]) -> Iterator[Finding]:
    """What a very large table goes without: findings by kind, break-even biases, and checks of firmness."""
    if unlisted:
        yield warning("unlisted-findings", counts=dict(unlisted))
    if unpriced:
        yield warning("unpriced-wins", n_wins=unpriced)
    if skipped:
        yield warning("skipped-checks", checks=list(skipped))


def split_findings(evidence: SplitEvidence) -> Iterator[Finding]:
    """The verdicts on one data set, those of a method against itself first."""
    for plan in sorted(evidence.layout.plans, key=lambda plan: (plan.role != "self", plan.role != "all")):
        codes = evidence.codes(plan)[0][0]
        for row, column in np.argwhere(codes > Code.SIGNIFICANT).tolist():
            kind = VERDICTS[codes[row, column]]
            better, worse = (evidence.layout.keys[plan.columns[place]] for place in (row, column))
            if plan.role != "one" or _is_news(evidence, plan, kind, {better.method, worse.method}):
                yield Finding(
                    kind,
                    comparison="reference" if plan.role == "reference" else None,
                    protocol=plan.protocol or better.protocol or None,
                    better=better.label,
                    worse=worse.label,
                    evidence=_facts_of_pair(evidence, plan, row, column),
                    dataset=evidence.dataset,
                )


def _is_news(evidence: SplitEvidence, plan: ComparisonPlan, kind: str, methods: set[str]) -> bool:
    """Beside a comparison with all under the protocol, one with a single method adds only its flags."""
    if plan.method not in methods:
        return False
    has_all = any(other.role == "all" and other.protocol == plan.protocol for other in evidence.layout.plans)
    return not has_all or (kind in FLAGS and methods.isdisjoint(evidence.baselines))


def _facts_of_pair(evidence: SplitEvidence, plan: ComparisonPlan, row: int, column: int) -> dict[str, Any]:
    if plan.role == "self":
        return as_dict(evidence.optimism[plan.columns[0]])
    keys, facts = evidence.layout.keys, {}
    for name, own in {"audited": plan, "honest": evidence.layout.plan("reference")}.items():
        labels = keys[own.columns[row]].label, keys[own.columns[column]].label
        facts[name] = as_dict(evidence.result.pair(own.id, *labels))
    return facts
