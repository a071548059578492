"""What `tuning_curve` and `corrected_score` return."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from protocol_audit.errors import AuditError
from protocol_audit.report.base import BaseResult, in_pyplot
from protocol_audit.report.document import Document
from protocol_audit.report.style import WIDTH
from protocol_audit.tuning.report.curves import CurveReport, draw_profile
from protocol_audit.tuning.report.log import LogReport

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class CorrectedScore(BaseResult):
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
class TuningCurve(BaseResult):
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


def _plot(draw: Callable[[Any], None], ax: Axes | None) -> Axes:
    if ax is not None:
        draw(ax)
        return ax

    def fill(figure: Figure) -> None:
        figure.set_layout_engine("constrained")
        figure.set_size_inches(WIDTH, 3.4)
        draw(figure.add_subplot())
        figure.legend(loc="outside lower center", ncols=4)

    return in_pyplot(fill)
