"""A search, followed on the untouched test rows of each split, and summed up over splits and data sets."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import combinations
from typing import Any, Self

import joblib
import numpy as np

from protocol_audit.datasets import Dataset, Rows, Split
from protocol_audit.engine.outcomes import Outcome, quietly
from protocol_audit.engine.tasks import Method
from protocol_audit.metrics import Metric
from protocol_audit.rows import copy_rows
from protocol_audit.stats import Estimate
from protocol_audit.stats.correlated_t import inflation
from protocol_audit.tuning.curve import Curve, Race, Scale, Trace, Turn, mean_of, stack
from protocol_audit.tuning.picks import PICKS, Floats, Indices, Pick
from protocol_audit.tuning.searched import Measure, Searched, own_measure, score, set_aside

Tester = Callable[[int], tuple[float, float]]
"""From a candidate's number to its scores on the test rows: by the metric, and by the search's measure."""

_OWN_RULE = "The search picks by a rule of its own. The curve follows the best selection score instead."


@dataclass(frozen=True, eq=False)
class Followed:
    """`picks` holds test scores after each evaluation of a second search, which had rows set aside."""

    trace: Trace
    picks: dict[Pick, Floats]
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, outcome: Outcome) -> Self:
        curves = {name: np.array(scores) for name, scores in outcome.curves.items()}
        trace = Trace(curves["selection"], curves["test"], curves.get("retest"))
        return cls(trace, {pick: curves[pick] for pick in PICKS if pick in curves}, tuple(outcome.warnings))


@dataclass(frozen=True, eq=False)
class Follow:
    """A task for the engine. Each candidate that it tests has been fitted on all the training rows."""

    name: str
    split: Split
    final_size: float
    seed: int

    @cached_property
    def key(self) -> str:
        return str(joblib.hash(["follow", self.final_size, self.seed, *self.split]))

    def run(self, dataset: Dataset, method: Method) -> dict[str, Any]:
        procedure, search = method.procedure, method.procedure.search
        assert search is not None
        train, test = dataset.prepare(*self.split)
        times = None if dataset.time is None else dataset.time[self.split.train]
        measure, rng = own_measure(search, method.metric), np.random.default_rng(self.seed)
        with quietly():  # the search's own warnings are kept, and its candidates would only repeat them
            whole = Searched.run(procedure, train, self.seed, times)
            tester = _tester(whole, train, test, method.metric, measure)
            curves = _leaders_scores(whole, tester, measure, rng)
            if self.final_size:
                design, final = set_aside(train, self.final_size, search, self.seed, times is not None)
                held = Searched.run(
                    procedure, design, self.seed, None if times is None else times[: len(design.y)]
                )
                if held.history.ordered:  # A grid has the same candidates both times.
                    tester = _tester(held, train, test, method.metric, measure)
                curves |= _picks_scores(held, tester, measure, final, rng)
        warnings = list(whole.selection.warnings)
        if not whole.picks_its_leader:
            warnings.append(_OWN_RULE)
        as_lists = {name: scores.tolist() for name, scores in curves.items()}
        return {"setting": {}, "curves": as_lists, "warnings": warnings}


def _leaders_scores(
    searched: Searched, tester: Tester, measure: Measure, rng: np.random.Generator
) -> dict[str, Floats]:
    leading = np.array([order[history.leading()] for order, history in searched.history.orders(rng)])
    tested, retested = _mean_scores(tester, searched, leading)
    curves = {"selection": measure.shown(searched.scores)[leading].mean(axis=0), "test": tested}
    if measure.scorer:
        curves["retest"] = measure.shown(retested)
    return curves


def _picks_scores(
    searched: Searched, tester: Tester, measure: Measure, final: Rows, rng: np.random.Generator
) -> dict[str, Floats]:
    losses = searched.final_losses(range(len(searched.scores)), measure.scorer, final)
    picked: dict[Pick, list[Indices]] = {pick: [] for pick in PICKS}
    for order, history in searched.history.orders(rng):
        for pick, positions in history.picks(losses[order]).items():
            picked[pick].append(order[positions])
    return {pick: _mean_scores(tester, searched, np.array(rows))[0] for pick, rows in picked.items()}


def _tester(searched: Searched, train: Rows, test: Rows, metric: Metric, measure: Measure) -> Tester:
    @cache
    def tester(candidate: int) -> tuple[float, float]:
        model = searched.fit(candidate, train)
        retest = score(measure.scorer, model, copy_rows(test.X), test.y) if measure.scorer else np.nan
        return metric(model, copy_rows(test.X), test.y), retest

    return tester


def _mean_scores(tester: Tester, searched: Searched, picked: Indices) -> Floats:
    """Both test scores by budget, averaged over the rows of `picked`, which are orders of the candidates."""
    scores = np.full((2, len(searched.scores)), np.nan)
    for candidate in np.unique(picked):
        if not np.isnan(searched.scores[candidate]):
            scores[:, candidate] = tester(int(candidate))
    means: Floats = scores[:, picked].mean(axis=1)
    return means


FEWEST_TO_POOL = 4
"""Data sets. With fewer, an interval over them says next to nothing."""


@dataclass(frozen=True, eq=False)
class Profile:
    """One search on one data set, or on the mean of several if `dataset` is None.

    `picks` has a row for each run and a column for each evaluation.

    Splits share rows: twenty of them show a loss in about two samples of five where new rows would show none.
    So on one data set, the curve's intervals are Nadeau and Bengio's, which allow for that.
    """

    method: str
    dataset: str | None
    curve: Curve
    picks: dict[Pick, Floats]
    shuffled: bool
    warnings: Mapping[str, int] = field(default_factory=dict)
    """The number of splits on which the search gave each warning."""

    @property
    def runs(self) -> int:
        return len(self.curve.test)

    @cached_property
    def turn(self) -> Turn:
        return self.curve.turn()

    @property
    def overfits(self) -> bool:
        return self.turn.overfits

    def gain_from(self, pick: Pick) -> Estimate:
        """By how much a pick beats the search as it is, which had the rows set aside to search on too."""
        gains = self.curve.test_scale.loss(self.curve.test[:, -1] - self.picks[pick][:, -1])
        return mean_of(gains, self.curve.inflation)


@dataclass(frozen=True, eq=False)
class Contest:
    first: Profile
    second: Profile
    race: Race


def profile(
    method: str,
    dataset: str,
    runs: Sequence[Followed],
    scales: tuple[Scale, Scale],
    *,
    shuffled: bool,
    test_ratio: float,
) -> Profile:
    counts = Counter(warning for run in runs for warning in dict.fromkeys(run.warnings))
    return Profile(
        method,
        dataset,
        Curve.of([run.trace for run in runs], *scales).inflated(inflation(len(runs), test_ratio)),
        {pick: stack([run.picks[pick] for run in runs]) for pick in runs[0].picks},
        shuffled,
        warnings=counts,
    )


def pooled(profiles: Sequence[Profile]) -> Profile:
    """One search's profile with each data set's mean as a run. These runs share no rows."""
    first = profiles[0]

    def mean(curve: Curve, scores: Floats) -> Floats:
        return np.concatenate([np.full(curve.budgets[0] - 1, np.nan), scores.mean(axis=0)])

    traces = [
        Trace(
            mean(curve, curve.selection),
            mean(curve, curve.test),
            None if curve.retest is None else mean(curve, curve.retest),
        )
        for curve in (each.curve for each in profiles)
    ]
    picks = {pick: stack([each.picks[pick].mean(axis=0) for each in profiles]) for pick in first.picks}
    curve = Curve.of(traces, first.curve.selection_scale, first.curve.test_scale)
    return Profile(first.method, None, curve, picks, first.shuffled)


def contests(profiles: Sequence[Profile]) -> list[Contest]:
    """Every pair of searches on the same data."""
    return [
        Contest(first, second, Race.of(first.curve, second.curve))
        for first, second in combinations(profiles, 2)
        if first.dataset == second.dataset
    ]
