"""The biases that an earlier audit measured, in the units of a published table."""

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from protocol_audit import metrics
from protocol_audit.errors import AuditError
from protocol_audit.report.data_files import plain
from protocol_audit.report.result import Result
from protocol_audit.report.writing import FORMAT
from protocol_audit.stats import MeasuredBias


def read_biases(
    source: str | os.PathLike[str] | Result, scores: pd.DataFrame
) -> tuple[list[MeasuredBias], list[str]]:
    """The biases, and what the verdict has to say about their units.

    A method whose scores the protocol did not change is left out: its limit of 0 would clear every claim.
    """
    if isinstance(source, Result):
        name, metric = "The earlier result", str(source.scores["metric"].iloc[0])
        measured = [_measured(plain(bias), metric) for bias in source.bias]
        largest = float(source.scores.loc[source.scores["metric"] == metric, "score"].abs().max())
    else:
        name = os.fspath(source)
        measured, largest = _read_report(Path(source).expanduser())
    if not (biases := [bias for bias in measured if bias]):
        raise AuditError(
            f"{name} holds no measured bias with a confidence limit. Give --bias-from the folder of a run "
            "in which a protocol changed some scores, such as `protocol-audit run --out DIR`."
        )
    return _in_units_of(scores, biases, largest, name)


def _measured(bias: Mapping[str, Any], metric: str) -> MeasuredBias | None:
    """From an entry of `report.json`. None where it has no limit, or no score changed."""
    if bias["unchanged"] or bias["at_most"] is None:
        return None
    parts = bias["datasets"].values()
    tested = [part["mean"] if part["averaged"] is None else part["averaged"] for part in parts]
    spread = stdev(tested) if len(tested) > 1 else None
    upper = float(bias["at_most"])
    return MeasuredBias(bias["method"], bias["protocol"], metric, fmean(tested), upper, len(tested), spread)


def _read_report(path: Path) -> tuple[list[MeasuredBias | None], float]:
    path = path / "report.json" if path.is_dir() else path
    try:
        report = json.loads(path.read_bytes())
        if report["format"] != FORMAT:
            raise AuditError(
                f"{path} has format {report['format']}, and this version reads {FORMAT}. Run it again."
            )
        largest = max(abs(mean) for column in report["columns"] for mean in column["means"].values())
        return [_measured(bias, report["metric"]) for bias in report["bias"]], largest
    except OSError as error:
        raise AuditError(
            f"Cannot read {path}: {error.strerror}. Give --bias-from the --out of a run."
        ) from None
    except AuditError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError):
        raise AuditError(f"{path} is not the report of a run. Give --bias-from the --out of one.") from None


def _in_units_of(
    scores: pd.DataFrame, biases: list[MeasuredBias], largest: float, name: str
) -> tuple[list[MeasuredBias], list[str]]:
    """A bias in percent would put every claim at risk in a table of fractions."""
    own, theirs = str(scores["metric"].iloc[0]), biases[0].metric
    shares = metrics.meaning_of(own).is_share_of_errors and metrics.meaning_of(theirs).is_share_of_errors
    if (
        metrics.is_metric(own)
        and metrics.is_metric(theirs)
        and not (shares or metrics.same_formula(own, theirs))
    ):
        raise AuditError(
            f"{name} measured the bias in {theirs}, but the table holds {own}. Run it again with that "
            "--scoring."
        )
    own_percent = "%" in own or scores["score"].abs().max() > 1
    their_percent = "%" in theirs or largest > 1
    unbounded = metrics.same_formula(own, theirs) and not metrics.meaning_of(own).is_share
    if own_percent == their_percent or unbounded:
        return [replace(bias, metric=own) for bias in biases] if shares else biases, []
    if not (shares or metrics.same_formula(own, theirs)):
        raise AuditError(
            f"{name} measured the bias in {theirs}, on another scale than the table's. If the table holds "
            "accuracies or error rates, say so with --metric. Otherwise run it again with the table's "
            "--scoring."
        )
    factor, unit = (100.0, "percent") if own_percent else (0.01, "fractions of 1")
    converted = [
        replace(
            b, metric=own, mean=b.mean * factor, upper=b.upper * factor, spread=b.spread and b.spread * factor
        )
        for b in biases
    ]
    return converted, [
        f"The table's scores are taken to be in {unit}, and the measured bias is converted to them."
    ]
