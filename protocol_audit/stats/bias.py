"""How large each protocol's bias is. Whether it is significant is decided in `dataset_evidence`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from protocol_audit.scores import REFERENCE
from protocol_audit.stats.correlated_t import inflation
from protocol_audit.stats.dataset_evidence import DatasetEvidence, bias_test
from protocol_audit.stats.estimates import Estimate, Interval
from protocol_audit.stats.layout import Twin
from protocol_audit.stats.ranking import Floats, Indices, difference, mean_difference
from protocol_audit.stats.results import Bias, DatasetBias, DrawSpread, Expected
from protocol_audit.stats.signed_rank import skewed_t
from protocol_audit.stats.table import Table

Redrawn = Mapping[tuple[str, str, str], Sequence[float]]
"""By data set, method and protocol: the bias with the second group of selections, the third, and so on."""


def t_interval(mean: float, se: float, df: float, alpha: float) -> Interval:
    margin = float(special.stdtrit(df, 1 - alpha / 2)) * se
    return Interval(mean - margin, mean + margin)


def mean_limits(values: Floats, alpha: float, few_draws: int | None = None) -> tuple[Floats, Floats]:
    """The t interval of the mean along the last axis. Skew lowers only the lower limit."""
    n = values.shape[-1]
    mean, se = values.mean(axis=-1), values.std(axis=-1, ddof=1) / np.sqrt(n)
    t = float(special.stdtrit(n - 1, 1 - alpha / 2))
    t_below = max(t, skewed_t(n, few_draws, alpha)) if few_draws else t
    return mean - t_below * se, mean + t * se


def limit_for_other_datasets(mean: Floats, spread: Floats, n: int, n_others: int, alpha: float) -> Floats:
    """The upper limit for the mean bias on other data sets, from its mean and standard deviation on n.

    It is the prediction limit with its reach doubled. Bias is uneven, and a sample that happens to lack the
    rare large ones has both too low a mean and too small a spread. The factor was set by simulation.
    """
    reach = float(special.stdtrit(n - 1, 1 - alpha / 2)) * np.sqrt(1 / n + 1 / n_others)
    return np.asarray(mean + 2 * reach * spread)


def estimate(values: Floats, alpha: float, few_draws: int | None = None) -> Estimate:
    if len(values) == 1:
        return Estimate(float(values[0]), None)
    low, high = mean_limits(values, alpha, few_draws)
    return Estimate(float(mean_difference(values)), Interval(float(low), float(high)))


def redrawn_biases(scores: pd.DataFrame, redraws: pd.DataFrame | None, sign: int) -> Redrawn:
    if redraws is None:
        return {}
    identity = ["dataset", "method", "split"]
    reference = scores.loc[scores["protocol"] == REFERENCE, [*identity, "score"]]
    both = redraws.merge(reference, on=identity, suffixes=("", "_reference"))
    both["bias"] = sign * (both["score"] - both["score_reference"])
    means = both.groupby(["dataset", "method", "protocol", "draw"])["bias"].mean()
    return {cell: draws.tolist() for cell, draws in means.groupby(level=[0, 1, 2])}


def measure_bias(table: Table, evidence: DatasetEvidence, number: int, redrawn: Redrawn) -> Bias:
    """The bias of one of the layout's twins, on the data sets where both of its columns have a score."""
    twin, alpha, bias_tests = evidence.layout.twins[number], evidence.alpha, evidence.bias_tests
    method, protocol, _ = table.keys[twin.column]
    p, holm_p = float(bias_tests.p[0, number]), float(bias_tests.holm_p[0, number])
    rows = np.flatnonzero(np.isfinite(evidence.biases[0, number]))
    reference = table.values[rows, twin.reference]
    percent = 100 / np.abs(reference) if reference.all() else None

    # As a paper would report it, from one draw of the shared selections.
    biases = difference(table.values[rows, twin.column], reference, table.noise.scores)
    reported_draws = 1 if twin.single_draw else None
    reported = estimate(biases, alpha, reported_draws)
    datasets = _by_dataset(table, twin, rows, biases, redrawn, alpha)
    parts = list(datasets.values())
    conservative = _conservative(reported.mean, parts)

    # Averaged over draws, where a run made those fits. That is then what was tested.
    relative_averaged = expected = None
    if twin.tested != twin.column:
        averages = evidence.biases[0, number, rows]
        averaged = estimate(averages, alpha, twin.few_draws)
        expected = Expected(averaged.mean, averaged.interval, p)
        if percent is not None:
            relative_averaged = estimate(averages * percent, alpha, twin.few_draws)
        for name, average in zip(datasets, averages.tolist(), strict=True):
            datasets[name] = replace(datasets[name], averaged=average)

    # Splits share rows, so the paired interval of a lone data set is too narrow to promise anything.
    limit = (expected or reported).interval or conservative
    outcome = evidence.outcome(number)
    if outcome == "no change" and any(part.se or any(part.draws) for part in parts):
        # The means are equal, though single splits or other draws are not.
        outcome = "no evidence" if len(rows) >= evidence.layout.datasets_needed(twin, alpha) else "untested"
    return Bias(
        method=method,
        protocol=protocol,
        mean=reported.mean,
        expected=expected,
        p=p,
        reported_p=float(bias_test(biases[None], table.noise.differences, reported_draws).p[0]),
        holm_p=holm_p,
        flatters=bool(bias_tests.flatters[0, number]),
        outcome=outcome,
        testable=len(rows) >= evidence.layout.datasets_needed(twin, alpha)
        or outcome not in ("untested", "no change"),
        interval=reported.interval or parts[0].interval,
        conservative=conservative,
        at_most=limit.high if limit else None,
        n_flattered=int((biases > 0).sum()),
        datasets=datasets,
        relative=None if percent is None else estimate(biases * percent, alpha, reported_draws),
        relative_averaged=relative_averaged,
        skew_guarded=twin.few_draws is not None,
        unchanged=twin.unchanged,
        luck=spread_over_draws(parts, np.ones(len(parts))),
        relative_luck=None if percent is None else spread_over_draws(parts, percent),
    )


def _by_dataset(
    table: Table, twin: Twin, rows: Indices, biases: Floats, redrawn: Redrawn, alpha: float
) -> dict[str, DatasetBias]:
    method, protocol, _ = table.keys[twin.column]
    datasets = {}
    for row, mean in zip(rows, biases.tolist(), strict=True):
        name, splits = table.datasets[row], table.splits[row][:, [twin.column, twin.reference]]
        other_draws = redrawn.get((name, method, protocol), ())
        datasets[name] = dataset_bias(mean, splits, float(table.test_ratio[row]), other_draws, alpha)
    return datasets


def dataset_bias(
    mean: float, splits: Floats, test_ratio: float, redrawn: Sequence[float], alpha: float
) -> DatasetBias:
    """`splits` has two columns: the audited scores and the reference's."""
    splits = splits[~np.isnan(splits).all(axis=1)]
    n = len(splits)
    draws = (mean, *redrawn) if redrawn else ()
    if n == 1 or np.isnan(splits).any():
        return DatasetBias(mean, n, draws=draws)
    se = float(np.std(splits[:, 0] - splits[:, 1], ddof=1) / np.sqrt(n))
    inflated = se * inflation(n, test_ratio)
    conservative = None if np.isnan(inflated) else t_interval(mean, inflated, n - 1, alpha)
    return DatasetBias(mean, n, se, t_interval(mean, se, n - 1, alpha), conservative, draws)


def _conservative(mean: float, parts: Sequence[DatasetBias]) -> Interval | None:
    """Data sets are independent, so their margins add in squares (Banerjee's bound, itself conservative)."""
    margins = [part.conservative.high - part.mean for part in parts if part.conservative]
    if len(margins) < len(parts):
        return None
    margin = float(np.linalg.norm(margins)) / len(parts)
    return Interval(mean - margin, mean + margin)


def spread_over_draws(parts: Sequence[DatasetBias], scales: Floats) -> DrawSpread | None:
    """Each draw's mean over the data sets, whose biases are first multiplied by their `scales`."""
    count = max(len(part.draws) for part in parts)
    if not count:
        return None
    own = [np.array(part.draws or (part.mean,)) * scale for part, scale in zip(parts, scales, strict=True)]
    draws = np.mean([np.resize(values, count) for values in own], axis=0)
    mean = np.mean([values.mean() for values in own])
    return DrawSpread(tuple(draws.tolist()), float(mean), float(draws.min()), float(draws.max()))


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
