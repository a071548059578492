"""Follows a user's search on one split: its leaders, and the three picks, on the untouched test rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from protocol_audit.datasets import Dataset, Rows, Split
from protocol_audit.procedures import Metric, Procedure
from protocol_audit.procedures.quiet import quietly
from protocol_audit.tuning.curve import Trace
from protocol_audit.tuning.estimates import Floats
from protocol_audit.tuning.measures import Measure, own_measure, score
from protocol_audit.tuning.picks import PICKS, Indices, Pick
from protocol_audit.tuning.searched import Searched, set_aside

Tester = Callable[[int], tuple[float, float]]
"""From a candidate's number to its scores on the test rows: by the metric, and by the search's measure."""


@dataclass(frozen=True, eq=False)
class Followed:
    """`picks` holds test scores after each evaluation of a second search, which had rows set aside."""

    trace: Trace
    picks: dict[Pick, Floats]
    warnings: tuple[str, ...]


def follow(
    procedure: Procedure, dataset: Dataset, split: Split, metric: Metric, final_size: float, seed: int
) -> Followed:
    """Every candidate that is tested has been fitted on all the training rows, as a search's result is."""
    search = procedure.search
    assert search is not None
    train, test = dataset.prepare(split.train, split.test)
    measure, rng = own_measure(search, metric), np.random.default_rng(seed)
    with quietly():
        whole = Searched.run(procedure, train, seed)
        tester = _tester(whole, train, test, metric, measure)
        leading = np.array([order[history.leading()] for order, history in whole.history.orders(rng)])
        tested, retested = _mean_scores(tester, whole, leading)
        trace = Trace(
            selection=measure.shown(whole.scores)[leading].mean(axis=0),
            test=tested,
            retest=measure.shown(retested) if measure.scorer else None,
        )
        picks: dict[Pick, Floats] = {}
        if final_size:
            design, final = set_aside(train, final_size, search, seed)
            held = Searched.run(procedure, design, seed)
            if held.history.ordered:  # A grid has the same candidates both times.
                tester = _tester(held, train, test, metric, measure)
            losses = held.final_losses(range(len(held.scores)), measure.scorer, final)
            picked = [(order, history.picks(losses[order])) for order, history in held.history.orders(rng)]
            for pick in PICKS:
                picks[pick] = _mean_scores(tester, held, np.array([at[by[pick]] for at, by in picked]))[0]
    own_rule = "The search picks by a rule of its own. The curve follows the best selection score instead."
    return Followed(trace, picks, (*whole.selection.warnings, *[own_rule] * (not whole.picks_its_leader)))


def _tester(searched: Searched, train: Rows, test: Rows, metric: Metric, measure: Measure) -> Tester:
    @cache
    def tester(candidate: int) -> tuple[float, float]:
        model = searched.fit(candidate, train)
        retest = score(measure.scorer, model, test.X, test.y) if measure.scorer else np.nan
        return metric(model, test.X, test.y), retest

    return tester


def _mean_scores(tester: Tester, searched: Searched, picked: Indices) -> Floats:
    """Both test scores by budget, averaged over the rows of `picked`, which are orders of the candidates."""
    scores = np.full((2, len(searched.scores)), np.nan)
    for candidate in np.unique(picked):
        if not np.isnan(searched.scores[candidate]):
            scores[:, candidate] = tester(int(candidate))
    means: Floats = scores[:, picked].mean(axis=1)
    return means
