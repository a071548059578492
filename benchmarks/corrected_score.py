"""Checks the corrected score, and the curve's verdict, on simulated searches whose truth is known.

    python benchmarks/corrected_score.py [--trials N]

Exits 1 if, for 50 equally good candidates, a correction leaves a fifth of the raw bias or more, or its
95% interval covers the truth less than 90% of the time.
"""

import argparse
import sys
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.model_selection import KFold, RepeatedKFold

from protocol_audit.learners import KernelRidgeClassifier
from protocol_audit.simulations.problems import ripley
from protocol_audit.stats.correlated_t import inflation
from protocol_audit.tuning.curve import Curve, Scale, Trace
from protocol_audit.tuning.logs import LogOptions, read_log
from protocol_audit.tuning.picks import leaders

CANDIDATES, ROWS = 50, 200
EQUAL = np.full(CANDIDATES, 0.8)
WORLDS = {
    "equal": (EQUAL, 0.0),
    "equal, alike": (EQUAL, 0.8),
    "unequal": (np.linspace(0.7, 0.85, CANDIDATES), 0.5),
}
"""Each candidate's true accuracy, and how far candidates find the same rows hard."""


def hits(accuracy: Any, likeness: float, rng: np.random.Generator) -> Any:
    """Whether each candidate (a column) gets each row right."""
    shared, own = rng.normal(size=(ROWS, 1)), rng.normal(size=(ROWS, len(accuracy)))
    return np.sqrt(likeness) * shared + np.sqrt(1 - likeness) * own < ndtri(accuracy)


def fold_log(cv: Any) -> Callable[[Any], Any]:
    def read(right: Any) -> Any:
        scores = {
            f"split{n}_test_score": right[test].mean(axis=0) for n, (_, test) in enumerate(cv.split(right))
        }
        return read_log(scores, LogOptions(repeats=getattr(cv, "n_repeats", 1)))

    return read


def prediction_log(right: Any) -> Any:
    y = np.arange(ROWS) % 2
    predicted = pd.DataFrame(np.where(right, y[:, None], 1 - y[:, None]))
    return read_log(predicted, LogOptions(scoring="accuracy", target=y))


LOGS = {
    "3 folds": fold_log(KFold(3)),
    "5 folds": fold_log(KFold(5)),
    "10 folds": fold_log(KFold(10)),
    "3 × 5 folds": fold_log(RepeatedKFold(n_splits=5, n_repeats=3, random_state=0)),
    "200 rows": prediction_log,
}


def outcome(log: Any, truth_of: Callable[[int], float], seed: int) -> tuple[float, ...]:
    found = log.correct(seed)
    truth, (low, high) = truth_of(found.winner), found.interval
    return found.scores[found.winner] - truth, found.corrected - truth, low <= truth <= high, high - low


def meets_targets(world: str, log: str, outcomes: list[tuple[float, ...]]) -> bool:
    raw, left, coverage, width = np.mean(outcomes, axis=0)
    error = np.std(outcomes, axis=0)[1] / np.sqrt(len(outcomes))
    print(f"| {world} | {log} | {raw:.4f} | {left:.4f} ± {error:.4f} | {coverage:.1%} | {width:.3f} |")
    return bool(abs(left) < raw / 5 and coverage >= 0.9)


def check_corrections(trials: int) -> bool:
    print("| candidates | log | raw bias | remaining bias | coverage | width |\n|---|---|--:|--:|--:|--:|")
    passed = True
    for world, (accuracy, likeness) in WORLDS.items():
        for name, read in LOGS.items():
            rng = np.random.default_rng(0)
            logs = (read(hits(accuracy, likeness, rng)) for _ in range(trials))
            outcomes = [outcome(log, accuracy.item, seed) for seed, log in enumerate(logs)]
            passed &= meets_targets(world, name, outcomes) or world == "unequal"
    by_folds, by_rows = zip(*map(real_search, range(trials // 2)), strict=True)
    meets_targets("a real grid", "5 folds", by_folds)
    meets_targets("a real grid", "200 rows", by_rows)
    return passed


def real_search(seed: int) -> list[tuple[float, ...]]:
    """Kernel ridge on Ripley's mixture. The truth is the accuracy of the winner, refitted on all rows."""
    X, y = ripley.sample(ROWS, np.random.default_rng(seed))
    grid = product(np.logspace(-3, 1, 5), np.logspace(-0.5, 2, 10))
    models = [KernelRidgeClassifier(regularisation=ridge, eta=eta) for ridge, eta in grid]
    right = np.empty((ROWS, len(models)), dtype=bool)
    for (train, test), (column, model) in product(KFold(5).split(X), enumerate(models)):
        right[test, column] = model.fit(X[train], y[train]).predict(X[test]) == y[test]

    def truth_of(winner: int) -> float:
        return 1 - ripley.true_error(models[winner].fit(X, y)) / 100

    return [outcome(LOGS[name](right), truth_of, seed) for name in ("5 folds", "200 rows")]


def show_false_alarms(trials: int) -> None:
    """Among equal candidates more search loses nothing, so every over-fitting verdict is false."""
    print("\n| splits | alarms by the paired interval | by the conservative one |\n|---|--:|--:|")
    accuracy, rng = Scale("accuracy", higher_is_better=True), np.random.default_rng(0)
    for repeats in (1, 4, 10):
        alarms = []
        for trial in range(trials):
            right, traces = hits(EQUAL, 0.5, rng), []
            for train, test in RepeatedKFold(n_splits=5, n_repeats=repeats, random_state=trial).split(right):
                leading = leaders(-right[train].mean(axis=0))
                traces.append(Trace(right[train].mean(axis=0)[leading], right[test].mean(axis=0)[leading]))
            curve = Curve.of(traces, accuracy, accuracy)
            inflated = curve.inflated(inflation(len(traces), 1 / 4))
            alarms.append((curve.turn().overfits, inflated.turn().overfits))
        paired, conservative = np.mean(alarms, axis=0)
        print(f"| {repeats} × 5 folds | {paired:.1%} | {conservative:.1%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = parser.parse_args().trials
    passed = check_corrections(trials)
    show_false_alarms(trials)
    sys.exit(not passed)
