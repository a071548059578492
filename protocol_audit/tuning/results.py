"""What `tuning_curve`, `corrected_score` and `simulate` return."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from protocol_audit.errors import AuditError
from protocol_audit.findings import Finding
from protocol_audit.report.document import Document
from protocol_audit.report.html import notebook_html
from protocol_audit.report.style import WIDTH, report_style
from protocol_audit.report.writing import write_report
from protocol_audit.tuning.report.curves import CurveReport, draw_profile
from protocol_audit.tuning.report.log import LogReport

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _Reported:
    """Printing it gives the verdict, and a notebook adds the first figures."""

    @property
    def verdict(self) -> str:
        """The conclusion in plain sentences, one paragraph to a line."""
        document = self._document
        return "\n".join([*document.verdict, *document.warnings, document.next_step])

    @property
    def notes(self) -> tuple[str, ...]:
        """How the data or the log was read."""
        return tuple(self._document.data.get("notes", ()))

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(Finding(**finding) for finding in self._document.data["findings"])

    def save(self, out: str | os.PathLike[str]) -> Path:
        """Write the report into the folder `out`, and return that folder. Other files there are kept."""
        return write_report(self._document, out)

    @cached_property
    def _document(self) -> Document:
        return self._build_document()

    def _build_document(self) -> Document:
        raise NotImplementedError

    def __repr__(self) -> str:
        return str(self._document)

    def _repr_html_(self) -> str:
        return notebook_html(self._document)


@dataclass(frozen=True, eq=False, repr=False)
class CorrectedScore(_Reported):
    """A finished search's best score, corrected for having been picked. Scores are in the log's units."""

    _report: LogReport

    @property
    def best_score(self) -> float:
        """The winner's score as the search reported it."""
        return self._report.best

    @property
    def corrected_score(self) -> float:
        """What to expect of the winner on new rows."""
        return self._report.correction.corrected

    @property
    def interval(self) -> tuple[float, float]:
        """The corrected score's 95% interval."""
        return self._report.correction.interval

    @property
    def candidates(self) -> pd.DataFrame:
        """`name`, `score` and whether it is `tied` with the winner, which comes first.

        A candidate is tied when the 95% interval of its gap to the winner includes zero.
        """
        return pd.DataFrame(self._document.data["tuning"]["candidates"])

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the candidates' scores beside the corrected one, on `ax` or on a new pyplot figure."""
        return _plot(self._report.draw, ax)

    def _build_document(self) -> Document:
        return self._report.document()


@dataclass(frozen=True, eq=False, repr=False)
class TuningCurve(_Reported):
    """How searches fare against their number of evaluations.

    With four or more data sets, its tables also hold their mean, in rows whose `dataset` is missing.
    """

    _report: CurveReport

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each `method` and `dataset`, with the numbers of the report's tables."""
        rows = []
        for curve in self._document.data["curves"]:
            row = {key: curve[key] for key in ("method", "dataset", "overfits", "enough", "best")}
            estimates = {key: curve[key] for key in ("gained", "lost", "optimism")}
            estimates |= {f"gain_{pick}": picked["gain"] for pick, picked in curve["picks"].items()}
            for key, estimate in estimates.items():
                for suffix, part in (("", "mean"), ("_low", "low"), ("_high", "high")):
                    row[key + suffix] = estimate[part] if estimate else np.nan
            rows.append(row)
        return pd.DataFrame(rows)

    @property
    def curves(self) -> pd.DataFrame:
        """The mean `selection` and `test` score for each `method`, `dataset` and number of `evaluations`."""
        tables = (
            pd.DataFrame(
                {key: curve[key] for key in ("method", "dataset", "evaluations")}
                | {key: curve[key]["mean"] for key in ("selection", "test")}
            )
            for curve in self._document.data["curves"]
        )
        return pd.concat(tables, ignore_index=True)

    def plot(self, method: str | None = None, dataset: str | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw one over-fitting curve, by default the report's first, on `ax` or on a new pyplot figure."""
        for profile in (*self._report.leading, *self._report.profiles):
            if method in (None, profile.method) and dataset in (None, profile.dataset):
                return _plot(partial(draw_profile, profile=profile), ax)
        raise AuditError(f"There is no curve for method {method!r} and data set {dataset!r}. See `summary`.")

    def _build_document(self) -> Document:
        return self._report.document()


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(_Reported):
    """One of the papers' experiments, with its claims tested on the outcome."""

    _finished: Document

    @property
    def claims(self) -> pd.DataFrame:
        """Each `statement`, whether it `holds`, and the `evidence`."""
        return pd.DataFrame(self._document.data["simulation"]["claims"])

    def _build_document(self) -> Document:
        return self._finished


def _plot(draw: Callable[[Any], None], ax: Axes | None) -> Axes:
    if ax is not None:
        draw(ax)
        return ax
    from matplotlib import pyplot

    # Choosing a backend alters the settings, so it has to happen outside the report's style.
    figure = pyplot.figure(figsize=(WIDTH, 3.4), layout="constrained")
    with report_style():
        ax = figure.add_subplot()
        draw(ax)
        figure.legend(loc="outside lower center", ncols=4)
    return ax
