"""CPU time of the statistics beside scikit-posthocs.

    python benchmarks/statistics_speed.py

First, what importing scikit-posthocs would add to `compare` on a small table. Then the whole analysis of
larger tables (every test of every pair, and firmness), beside its Nemenyi p-values alone.
"""

import os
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
# Both times come from one process, and the import is charged only for what the command has not loaded.
COMMAND = """
import contextlib, time
from protocol_audit.cli import main
with contextlib.suppress(SystemExit):
    main()
done = time.process_time()
import scikit_posthocs
print(done, time.process_time() - done)
"""
ROUNDS = 7


def command_and_import_seconds(out):
    command = [sys.executable, "-c", COMMAND, "compare", TABLE, "--lower-is-better", "--out", out]
    # An installed package starts from compiled files, so the checkout may too.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    printed = subprocess.run(command, check=True, capture_output=True, env=environment).stdout
    assert Path(out, "report.json").exists(), "the command failed"
    return [float(seconds) for seconds in printed.split()[-2:]]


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
        rounds = [command_and_import_seconds(folder) for _ in range(ROUNDS)]
    plain, extra = map(median, zip(*rounds, strict=True))
    print(f"compare, 13 × 3: {plain:.2f} s; the import adds {extra:.2f} s, or {extra / plain:.0%}")
    race(121, 179)
    race(1000, 500)
