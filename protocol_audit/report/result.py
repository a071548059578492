"""The result of an audit or a comparison, and the one path from scores to it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from protocol_audit.errors import AuditError, suggest
from protocol_audit.findings import Finding
from protocol_audit.report.base import BaseResult, in_pyplot
from protocol_audit.report.context import Context
from protocol_audit.report.document import Document
from protocol_audit.report.figures.comparison import plot_comparison
from protocol_audit.report.html import notebook_html
from protocol_audit.report.scores.assembly import document_of, opening_chart, opening_with_figure
from protocol_audit.report.scores.messages import worded
from protocol_audit.report.scores.opening import opening_of, verdict_of
from protocol_audit.report.scores.report import Report
from protocol_audit.stats import (
    Aggregates,
    Answer,
    Bias,
    BreakEven,
    Comparison,
    Difference,
    EffectSizes,
    Optimism,
    OtherTests,
    Score,
    analyse,
)
from protocol_audit.stats.results import as_dict

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def build_result(scores: pd.DataFrame, context: Context | None = None, **analyse_options: Any) -> Result:
    """Analyse a scores table. The options are those of `stats.analyse`."""
    context = context or Context()
    analysis = analyse(scores, protocols=context.protocols.values(), **analyse_options)
    return Result(worded(Report(scores.copy(), analysis, context)))


@dataclass(frozen=True, eq=False, repr=False)
class Result(BaseResult):
    """What `audit` and `compare` return. Printing it gives the answer, and a notebook adds the figure."""

    _report: Report

    @cached_property
    def verdict(self) -> str:
        """The conclusion in plain sentences, one paragraph to a line. It leads the report."""
        return "\n".join(verdict_of(self._report))

    @property
    def findings(self) -> tuple[Finding, ...]:
        """From most to least important."""
        return self._report.findings

    @property
    def notes(self) -> tuple[str, ...]:
        """How the input was read."""
        return tuple(self._report.context.notes)

    @property
    def scores(self) -> pd.DataFrame:
        """A copy of the scores, with a row for each data set, method, protocol, split and metric."""
        return self._report.every_score.copy()

    @property
    def estimates(self) -> pd.DataFrame:
        """Each method's `score` on each data set, by metric and protocol, between `low` and `high`."""
        return self._table("estimates", Score)

    @property
    def optimism(self) -> pd.DataFrame:
        """For each protocol on each data set, its `shift` from the honest score and whether it `flatters`.

        Where the data sets together give the verdict, it holds only what a lockbox has tested; see `bias`.
        """
        return self._table("optimism", Optimism)

    @property
    def differences(self) -> pd.DataFrame:
        """Method against method within each data set, by the corrected resampled t-test."""
        return self._table("differences", Difference)

    @property
    def waterfall(self) -> pd.DataFrame:
        """For each `flaw`, the score `alone` with it, and the `start` and `end` of its step in the figure."""
        rows = [
            (each.dataset, each.method, each.metric, *astuple(step))
            for one in self._report.analysis.by_dataset
            for each in one.waterfalls
            for step in each.steps
        ]
        return pd.DataFrame(rows, columns=["dataset", "method", "metric", "flaw", "start", "end", "alone"])

    @property
    def predictions(self) -> pd.DataFrame:
        """The honest protocol's out-of-fold predictions. `row` is the place in the data, counted from 0.

        They are kept where each data set gets its own verdict, and not for a study of many.
        """
        return (self._report.context.predictions or pd.DataFrame)()

    @property
    def selections(self) -> pd.DataFrame:
        """What the search chose on each training set. A published table has no rows here."""
        chosen = self._report.context.selections
        if chosen is None:
            return pd.DataFrame(columns=["dataset", "method", "split", "selection_score", "params"])
        return chosen.copy()

    @property
    def comparisons(self) -> Mapping[str, Comparison]:
        """Ranks, tests and pairs, by id: ``"reference"``, ``"median"``, ``"median/KRR"`` and so on."""
        return {comparison.id: comparison for comparison in self._report.analysis.comparisons}

    @property
    def bias(self) -> tuple[Bias, ...]:
        """One for each method under each audited protocol. Positive is flattering."""
        return self._report.analysis.bias

    @property
    def break_even(self) -> tuple[BreakEven, ...]:
        """For each win that an unmeasured bias could explain, the smallest bias that would."""
        return self._report.analysis.break_even

    @property
    def effect_sizes(self) -> tuple[EffectSizes, ...]:
        """How large each pair's difference is across data sets, with intervals. At most 200 pairs."""
        return self._report.analysis.effect_sizes

    @property
    def aggregates(self) -> Aggregates | None:
        """Each method's interquartile mean and performance profile. None with fewer than four data sets."""
        return self._report.analysis.aggregates

    @property
    def other_tests(self) -> OtherTests | None:
        """Whether each conclusion across data sets would be the same under the other reasonable tests."""
        return self._report.analysis.other_tests

    @property
    def answers(self) -> tuple[Answer, ...]:
        """What became of each claim that was put to the audit."""
        return self._report.analysis.answers

    def plot(self, comparison: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw the waterfall of one data set or the critical-difference diagram of many, and return its axes.

        Args:
            comparison: A key of `comparisons`. By default, the figure that the report shows first.
            ax: Axes to draw on, in their own font. By default, a new pyplot figure of just the right size.
        """
        report, known = self._report, self.comparisons
        if report.on_splits and comparison is None:
            chart = opening_chart(report)
            if ax is None:
                return in_pyplot(chart.figure)
            chart.draw(ax)
            return ax
        if not known:
            raise AuditError("There is one column of scores, so nothing to plot. Add a method or a protocol.")
        if comparison is not None and comparison not in known:
            raise AuditError(f"There is no comparison {comparison!r}. {suggest(str(comparison), known)}")
        return plot_comparison(
            report, report.by_importance[0] if comparison is None else known[comparison], ax
        )

    def _table(self, key: str, kind: type[Score | Optimism | Difference]) -> pd.DataFrame:
        rows = [as_dict(entry) for one in self._report.analysis.by_dataset for entry in getattr(one, key)]
        names = [field.name for field in fields(kind) if field.name not in ("methods", "posterior")]
        table = pd.DataFrame(rows, columns=names)
        place, intervals = table.columns.get_loc("interval"), table.pop("interval")
        for end in ("high", "low"):
            table.insert(place, end, pd.Series([each and each[end] for each in intervals], dtype=float))
        return table

    def _build_document(self) -> Document:
        return document_of(self._report)

    # The opening is much quicker to make than the whole document.

    def __repr__(self) -> str:
        return str(opening_of(self._report))

    def _repr_html_(self) -> str:
        return notebook_html(opening_with_figure(self._report))
