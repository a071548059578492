"""CPU seconds of a Trunk trial at the paper's settings, beside a plain version in the same run.

    python benchmarks/trunk_speed.py [--trials N]

The plain version uses the same evolution, scores each generation by one dense matrix product, and draws fresh
rows in full. It does no final selection. Exits 1 if a trial takes more than 1.2 CPU seconds on average.
"""

import argparse
import sys
import time
from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from protocol_audit.simulations.problems.trunk import Trunk
from protocol_audit.simulations.trunk import PAPER, SCENARIOS, run_trial
from protocol_audit.tuning.evolution import evolve, parsimony

LIMIT = 1.2


def plain_trial(trial: int, scenario: str) -> None:
    rng, problem = np.random.default_rng(trial), Trunk()
    rows = problem.sample(PAPER.rows, rng)
    weights = rows[: PAPER.rows // 2].sum(axis=0)
    terms = rows[PAPER.rows // 2 :] * weights
    if scenario == "cross-validation":
        terms = np.concatenate(
            [fold * (rows.sum(axis=0) - fold.sum(axis=0)) for fold in np.split(rows, PAPER.folds)]
        )

    def fitness(individuals, generation):
        scored = problem.sample(len(terms), rng) * weights if scenario == "fresh" else terms
        return (individuals @ scored.T <= 0).mean(axis=1) + parsimony(individuals, len(scored))

    deque(evolve(fitness, PAPER.features, PAPER.evolution, rng), maxlen=0)


def seconds(trial: Callable[[int], object], trials: int) -> float:
    start = time.process_time()
    for number in range(trials):
        trial(number)
    return (time.process_time() - start) / trials


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    trials, times = parser.parse_args().trials, []
    print("| fitness | CPU seconds | plain | ratio |\n|---|--:|--:|--:|")
    with threadpool_limits(1):
        for scenario in SCENARIOS:
            ours = seconds(partial(run_trial, scenario=scenario, settings=PAPER, seed=0), trials)
            plain = seconds(partial(plain_trial, scenario=scenario), 1)
            print(f"| {scenario} | {ours:.2f} | {plain:.2f} | {ours / plain:.2f} |")
            times.append(ours)
    sys.exit(int(max(times) > LIMIT))
