"""Everything that an audit report is about, with the look-ups that its sections share."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from protocol_audit.findings import Finding
from protocol_audit.report import wording
from protocol_audit.report.context import Context
from protocol_audit.scores import REFERENCE, label
from protocol_audit.stats.analysis import Analysis
from protocol_audit.stats.bias_results import Bias
from protocol_audit.stats.results import Column, Comparison


@dataclass(frozen=True, eq=False)
class Subject:
    scores: pd.DataFrame
    analysis: Analysis
    context: Context

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return (*self.analysis.findings, *self.context.findings)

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
    def measured_bias(self) -> list[Bias]:
        """Without the methods that no protocol can move, whose bias of zero would mean nothing."""
        return [bias for bias in self.analysis.bias if not is_out_of_reach(bias, self.context)]

    @cached_property
    def by_importance(self) -> list[Comparison]:
        """The comparisons, those with the gravest verdicts first, and those of several methods before others."""

        def gravity(comparison: Comparison) -> tuple[bool, ...]:
            verdicts = {pair.verdict for pair in comparison.pairs}
            return (
                not verdicts & {"spurious", "masked"},
                comparison.role == "self",
                "fragile" not in verdicts,
                comparison.role != "claim",
                comparison.role == "reference",
                comparison.role != "all",
            )

        return sorted(self.analysis.comparisons, key=gravity)

    def reference_for(self, comparison: Comparison) -> Comparison | None:
        """What is drawn above the comparison."""
        return None if comparison.role in ("reference", "self") else self.reference

    def honest_column(self, bias: Bias) -> Column:
        """The column that the bias is measured from."""
        return self.columns[label(bias.method, REFERENCE)]

    def split_scores(self, column: Column, dataset: str) -> pd.Series:
        """One cell's scores, by split."""
        scores = self.scores
        rows = (scores["method"] == column.method) & (scores["protocol"].fillna("") == column.protocol)
        return scores[rows & (scores["dataset"] == dataset)].set_index("split")["score"]

    def with_unit(self, value: float | None, digits: int = 2) -> str:
        return f"{wording.number(value, digits)} {self.analysis.unit}".rstrip()

    @property
    def unit_note(self) -> str:
        """For the title of a column or an axis of differences."""
        return f" ({self.analysis.unit})" if self.analysis.unit else ""

    @property
    def direction(self) -> str:
        return f"{'higher' if self.analysis.higher_is_better else 'lower'} is better"


def is_out_of_reach(bias: Bias, context: Context) -> bool:
    """Whether the method had no search that a protocol could act on."""
    unreached = bias.method in context.baselines or bias.method in context.self_tuning
    return unreached and all(dataset.mean == 0 for dataset in bias.datasets.values())


def shares_seen(context: Context, method: str | None = None) -> dict[str, float]:
    """By protocol, the share of test rows that selections saw, as a mean over data sets and methods."""
    if context.exposure is None or context.exposure.empty:
        return {}
    exposure = context.exposure.dropna(subset="share")
    if method is not None:
        exposure = exposure[exposure["method"] == method]
    return {
        str(p): float(share) for p, share in exposure.groupby("protocol", sort=False)["share"].mean().items()
    }
