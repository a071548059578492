"""The result of an audit or a comparison, and the one path from scores to it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, astuple, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from protocol_audit.errors import AuditError, suggest
from protocol_audit.findings import Finding
from protocol_audit.report.context import Context
from protocol_audit.report.folds import opening as of_folds
from protocol_audit.report.html import notebook_html
from protocol_audit.report.one_dataset import opening as one_dataset
from protocol_audit.report.one_dataset.view import Within
from protocol_audit.report.scores.messages import worded
from protocol_audit.report.scores.opening import opening_of, verdict_of
from protocol_audit.report.scores.report import Report
from protocol_audit.report.spreadsheet import render_csv
from protocol_audit.report.writing import write_report
from protocol_audit.stats import (
    Aggregates,
    Answer,
    Bias,
    BreakEven,
    Comparison,
    EffectSizes,
    OtherTests,
    analyse,
)
from protocol_audit.stats.one_dataset import Difference, Optimism, Score

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def build_result(scores: pd.DataFrame, context: Context | None = None, **analyse_options: Any) -> Result:
    """Analyse a scores table. The options are those of `stats.analyse`."""
    context = context or Context()
    analysis = analyse(scores, **analyse_options)
    return Result(worded(Report(scores.copy(), analysis, context)))


def with_run(
    result: Result, scores: pd.DataFrame, within: Within, predictions: Callable[[], pd.DataFrame]
) -> Result:
    """The result with what only a run knows: all its metrics, each data set's analysis, the predictions."""
    from protocol_audit.report.one_dataset.assembly import joined

    # A few data sets can still rank the methods, if no protocol has to be tested.
    reference = result._report.reference
    if reference and reference.testable and not within.protocols[1:]:
        within = replace(within, gives_verdict=False)
    return Result(joined(result._report, within), scores, within, predictions)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What `audit` and `compare` return. Printing it gives the answer, and a notebook adds the figure."""

    _report: Report
    _scores: pd.DataFrame | None = None
    _within: Within | None = None
    _predictions: Callable[[], pd.DataFrame] = pd.DataFrame
    _folds: of_folds.Folds | None = None

    @cached_property
    def verdict(self) -> str:
        """The conclusion in plain sentences, one paragraph to a line. It leads the report."""
        if self._folds:
            return "\n".join(of_folds.verdict_of(self._report, self._folds))
        if self._per_dataset:
            return "\n".join(one_dataset.verdict_of(self._report, self._per_dataset))
        return "\n".join(verdict_of(self._report))

    @property
    def findings(self) -> tuple[Finding, ...]:
        """From most to least important."""
        return self._report.findings

    @property
    def scores(self) -> pd.DataFrame:
        """A copy of the scores, with a row for each data set, method, protocol, split and metric."""
        return (self._report.scores if self._scores is None else self._scores).copy()

    @property
    def estimates(self) -> pd.DataFrame:
        """Each method's `score` on each data set, by metric and protocol, between `low` and `high`."""
        return self._table("estimates", Score)

    @property
    def optimism(self) -> pd.DataFrame:
        """For each protocol, its `shift` from the honest score and whether it `flatters`, by the lockbox."""
        return self._table("optimism", Optimism)

    @property
    def differences(self) -> pd.DataFrame:
        """Method against method within each data set, by the corrected resampled t-test."""
        return self._table("differences", Difference)

    @property
    def waterfall(self) -> pd.DataFrame:
        """For each `flaw`, the score `alone` with it, and the `start` and `end` of its step in the figure."""
        waterfalls = self._report.context.data.get("waterfalls", ())
        rows = [
            (each.dataset, each.method, each.metric, *astuple(step))
            for each in waterfalls
            for step in each.steps
        ]
        return pd.DataFrame(rows, columns=["dataset", "method", "metric", "flaw", "start", "end", "alone"])

    @property
    def predictions(self) -> pd.DataFrame:
        """The honest protocol's out-of-fold predictions. `row` is the place in the data, counted from 0.

        They are kept where each data set gets its own verdict, and not for a study of many.
        """
        return self._predictions()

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
            comparison: A key of `comparisons`. By default, the one that the report shows first.
            ax: Axes to draw on, in their own font. By default, a new pyplot figure of just the right size.
        """
        from protocol_audit.report.figures.comparison import plot_comparison

        if self._folds and comparison is None:
            from protocol_audit.report.folds.figures import plot_leads

            return plot_leads(self._report, self._folds, ax)
        if self._per_dataset and comparison is None:
            from protocol_audit.report.one_dataset.figure import plot_answer

            return plot_answer(self._per_dataset, ax)
        known = self.comparisons
        if not known:
            raise AuditError("There is one column of scores, so nothing to plot. Add a method or a protocol.")
        if comparison is not None and comparison not in known:
            raise AuditError(f"There is no comparison {comparison!r}. {suggest(str(comparison), known)}")
        chosen = self._report.by_importance[0] if comparison is None else known[comparison]
        return plot_comparison(self._report, chosen, ax)

    def save(self, out: str | os.PathLike[str]) -> Path:
        """Write the report into the folder `out`, and return that folder. Other files there are kept."""
        from protocol_audit.report.one_dataset.assembly import document_of
        from protocol_audit.report.scores.assembly import audit_document

        if self._folds:
            from protocol_audit.report.folds import assembly

            return write_report(assembly.document_of(self._report, self._folds), out)
        if self._per_dataset:
            document = document_of(self._report, self._per_dataset)
        else:
            document = audit_document(self._report)
        if self._scores is not None:
            document = replace(document, files={**document.files, "scores.csv": render_csv(self._scores)})
        return write_report(document, out)

    @property
    def _per_dataset(self) -> Within | None:
        """The analysis of each data set, if that is what gives the verdict."""
        return self._within if self._within and self._within.gives_verdict else None

    def _table(self, key: str, kind: type[Score | Optimism | Difference]) -> pd.DataFrame:
        rows = [asdict(entry) for entry in self._report.context.data.get(key, ())]
        table = pd.DataFrame(rows, columns=[field.name for field in fields(kind) if field.name != "methods"])
        place, intervals = table.columns.get_loc("interval"), table.pop("interval")
        for end in ("high", "low"):
            table.insert(place, end, pd.Series([each and each[end] for each in intervals], dtype=float))
        return table

    def __repr__(self) -> str:
        if self._folds:
            return str(of_folds.opening_of(self._report, self._folds))
        if self._per_dataset:
            return str(one_dataset.opening_of(self._report, self._per_dataset))
        return str(opening_of(self._report))

    def _repr_html_(self) -> str:
        from protocol_audit.report.one_dataset import assembly
        from protocol_audit.report.scores.assembly import notebook_document

        if self._folds:
            from protocol_audit.report.folds.assembly import notebook_document as of_these_folds

            return notebook_html(of_these_folds(self._report, self._folds))
        if self._per_dataset:
            return notebook_html(assembly.notebook_document(self._report, self._per_dataset))
        return notebook_html(notebook_document(self._report))
