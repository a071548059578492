"""Splits the bias of a median into leakage and mere averaging, where fresh rows can be generated."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from protocol_audit.scores import REFERENCE
from protocol_audit.stats.bias import t_interval
from protocol_audit.stats.bias_results import Estimate
from protocol_audit.stats.ranking import Floats


@dataclass(frozen=True)
class Causes:
    """`total` is the bias averaged over groups of selections, and the sum of its two parts.

    `averaging` is what remains when the groups select on fresh rows, which no split tests on.
    """

    dataset: str
    method: str
    protocol: str
    total: Estimate
    averaging: Estimate
    leakage: Estimate


def split_bias(rows: pd.DataFrame, alpha: float) -> list[Causes]:
    """From a scores table whose `purpose` and `draw` columns say which plan gave each row."""
    identity = ["dataset", "method", "split"]
    reference = rows.loc[rows["protocol"] == REFERENCE, [*identity, "score"]]
    both = rows[rows["purpose"] != "averaged"].merge(reference, on=identity, suffixes=("", "_reference"))
    both["bias"] = (both["score"] - both["score_reference"]) * np.where(both["higher_is_better"], 1, -1)
    causes = []
    for (dataset, method, protocol), cell in both.groupby(["dataset", "method", "protocol"], sort=False):
        is_fresh = cell["purpose"] == "fresh"
        if is_fresh.any() and cell["bias"].any():
            real, fresh = (
                part.pivot(index="draw", columns="split", values="bias").to_numpy()
                for part in (cell[~is_fresh], cell[is_fresh])
            )
            parts = _contrast(alpha, real), _contrast(alpha, fresh), _contrast(alpha, real, fresh)
            causes.append(Causes(dataset, method, protocol, *parts))
    return causes


def _contrast(alpha: float, first: Floats, second: Floats | None = None) -> Estimate:
    """The mean of a draws × splits table, less that of a second. Both draws and splits add to its error."""
    tables = [first] if second is None else [first, second]
    by_split = first.mean(axis=0) - (0 if second is None else second.mean(axis=0))
    samples = [by_split, *(table.mean(axis=1) for table in tables)]
    mean, df = float(by_split.mean()), min(map(len, samples)) - 1
    if df < 1:
        return Estimate(mean, None)
    se = float(np.sqrt(sum(sample.var(ddof=1) / len(sample) for sample in samples)))
    return Estimate(mean, t_interval(mean, se, df, alpha))
