"""CPU time of the statistics beside scikit-posthocs.

    python benchmarks/statistics_speed.py

First, what importing scikit-posthocs would add to `compare` on a small table. Then the whole analysis of
larger tables (every test of every pair, and firmness), beside its Nemenyi p-values alone.
"""

import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import scikit_posthocs

from protocol_audit.stats import analyse

TABLE = Path(__file__).parents[1] / "data" / "published" / "regularised_rbf_error.csv"
COMMAND = "from protocol_audit.cli import main; main()"
ROUNDS = 5


def command_seconds(code, out):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    arguments = ["compare", TABLE, "--lower-is-better", "--out", out]
    # An installed package starts from compiled files, so the checkout may too.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([sys.executable, "-c", code, *arguments], check=True, capture_output=True, env=environment)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def race(n, k):
    values = np.round(np.random.default_rng(0).normal(np.linspace(80, 88, k), 2, (n, k)), 1)
    scores = pd.DataFrame(values).reset_index(names="dataset")
    scores = scores.melt("dataset", var_name="method", value_name="score")
    analysis, ours = timed(analyse, scores.assign(higher_is_better=True, resolution=0.1))
    p, theirs = timed(scikit_posthocs.posthoc_nemenyi_friedman, values)
    p = p.to_numpy()
    gap = max(abs(pair.p - p[int(pair.better), int(pair.worse)]) for pair in analysis.comparisons[0].pairs)
    print(f"{n} × {k}: {ours:.2f} s, {ours / theirs:.1f} times its {theirs:.2f} s; p differs by {gap:.0e}")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        codes = COMMAND, f"import scikit_posthocs; {COMMAND}"
        rounds = [[command_seconds(code, folder) for code in codes] for _ in range(ROUNDS)]
    plain, importing = map(median, zip(*rounds, strict=True))
    print(f"compare, 13 × 3: {plain:.2f} s; with the import {importing:.2f} s, {importing / plain:.2f} times")
    race(121, 179)
    race(1000, 500)
