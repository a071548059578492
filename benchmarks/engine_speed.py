"""What an audit costs beyond the fits themselves. Run it on an idle machine.

python benchmarks/engine_speed.py [--against FOLDER] [krr] [median] [workers] [scaling] [bare] [voice] [help]

With --against, the bare command and the voice example are also run by the version in that folder.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for the peers; workers set their own

import argparse
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median
from subprocess import DEVNULL
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import psutil
from scipy.linalg import lapack
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from protocol_audit import audit
from protocol_audit.datasets import load_datasets

SEARCH = GridSearchCV(SVC(), {"C": [0.1, 1, 10, 100], "gamma": [0.003, 0.03, 0.3]})
COMMAND = [sys.executable, "-m", "protocol_audit"]
SETTINGS = {"lockbox": 0, "progress": False}
VOICE = Path(__file__).parents[1] / "examples" / "data" / "voice.csv"
TURNS = 15


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """Of the largest process."""


def cost_of(*command, cwd=None):
    started, peak, cpu = time.perf_counter(), 0, Counter()
    process = psutil.Popen(list(map(str, command)), stdout=DEVNULL, stderr=DEVNULL, cwd=cwd)
    while process.poll() is None:
        with suppress(psutil.Error):
            for member in [process, *process.children(recursive=True)]:
                peak = max(peak, member.memory_info().rss)
                cpu[member.pid] = sum(member.cpu_times()[:2])
        time.sleep(0.01 if time.perf_counter() - started < 2 else 0.1)
    if process.returncode:
        sys.exit(f"{command} ended with status {process.returncode}")
    return Cost(time.perf_counter() - started, cpu.total(), peak / 2**20)


def seconds_of(function):
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def cpu_seconds_of(function):
    started = time.process_time()
    function()
    return time.process_time() - started


def krr_split(n_splits=25, turns=3):
    """A whole audit of KRR under `median`, statistics included, against the usual grid search."""
    X, y, splits = standardised("ringnorm", turns)
    grid = {"alpha": np.logspace(-3, 2, 11), "gamma": 2.0 ** np.arange(-5, 6) / (2 * X.shape[1])}
    search = GridSearchCV(KernelRidge(kernel="rbf"), grid, scoring="neg_mean_squared_error")
    audit("krr", "thyroid", splits=5, jobs=1, **SETTINGS)  # loads what a first run imports
    ratios = []
    for train, test in splits:
        theirs = cpu_seconds_of(lambda a=train, b=test: search.fit(X[a], 2.0 * y[a] - 1).predict(X[b]))
        ours = (
            cpu_seconds_of(lambda: audit("krr", "ringnorm", splits=n_splits, jobs=1, **SETTINGS)) / n_splits
        )
        ratios.append(theirs / ours)
        print(f"  grid search {theirs:.2f} CPU s, ours {ours:.3f} CPU s: {ratios[-1]:.1f}x", flush=True)
    print(
        f"a split of KRR on ringnorm with its median fit: {median(ratios):.0f}x as fast as the 11 x 11 grid"
    )


def standardised(name, splits):
    (dataset,) = load_datasets(name, splits=splits)
    X = (dataset.X - dataset.X.mean(axis=0)) / dataset.X.std(axis=0)  # only time is measured
    return X, dataset.y, list(dataset.splits)


def median_protocol():
    for name in ("german", "heart"):
        median_on(name, *standardised(name, 20))


def median_on(name, X, y, splits):
    def run(protocol):
        return lambda: audit(SEARCH, (X, y), cv=splits, protocols=protocol, jobs=1, **SETTINGS)

    contenders = [run("internal"), run("median")]
    # A shared machine's speed drifts, so short turns alternate and each is compared with its neighbour.
    internal, both = np.array([[seconds_of(turn) for turn in contenders] for _ in range(TURNS)]).T
    print(f"{name}, adding median: {spread(both / internal)}")


def spread(ratios):
    return "{:.3f}x (quartiles {:.2f} to {:.2f})".format(*np.percentile(ratios, [50, 25, 75]))


def workers():
    X, y, splits = standardised("german", 100)
    one, two = (seconds_of(lambda n=n: audit(SEARCH, (X, y), cv=splits, jobs=n, **SETTINGS)) for n in (1, 2))
    print(f"two workers: {one / two:.2f}x one ({one:.0f} s)")


def scaling():
    X, y, splits = standardised("german", 100)

    def cost(n_datasets, n_splits):
        with TemporaryDirectory() as scratch:
            train, test = zip(*splits[:n_splits], strict=True)
            for number in range(n_datasets):
                np.savez(Path(scratch, f"set{number}.npz"), x=X, y=y, train=train, test=test)
            options = ["--data", scratch, "--out", Path(scratch, ".out"), "--draws", 1, "--jobs", 2]
            options += ["--lockbox", 0]
            return cost_of(*COMMAND, "run", "--learner", f"{__file__}:SEARCH", *options)

    small = cost(1, 10)
    for name, large in {"data sets": cost(10, 10), "splits": cost(1, 100)}.items():
        print(
            f"ten times the {name}: {large.seconds / small.seconds:.1f}x the time ({small.seconds:.0f} s), "
            f"{large.megabytes / small.megabytes:.2f}x the peak memory ({small.megabytes:.0f} MB)"
        )


def cost_of_run(*options):
    """Prints it beside the cost in the version that --against names."""

    def cost(checkout):
        with TemporaryDirectory() as out:
            return cost_of(*COMMAND, "run", *options, "--out", out, cwd=checkout)

    ours = cost(Path(__file__).parents[1])
    if ARGUMENTS.against:
        theirs = cost(ARGUMENTS.against).cpu_seconds
        print(f"  {ours.cpu_seconds / theirs:.2f}x the CPU time of {ARGUMENTS.against} ({theirs:.0f} CPU s)")
    return ours


def bare():
    cost = cost_of_run()
    floor = 0.0
    for dataset in load_datasets():
        size = len(dataset.splits[0].train)
        matrix = np.eye(size, order="F") + 0.5
        once = min(seconds_of(lambda m=matrix: lapack.dpotri(lapack.dpotrf(m)[0])) for _ in range(5))
        floor += once * len(dataset.splits)
    print(
        f"the bare command on {os.cpu_count()} cores: {cost.seconds:.0f} s, {cost.cpu_seconds:.0f} CPU s, "
        f"{cost.megabytes:.0f} MB in its largest process; {cost.cpu_seconds / floor:.0f}x one Cholesky "
        "inversion for each split"
    )


def voice():
    data = ["--data", VOICE, "--target", "status", "--groups", "subject"]
    learners = ["--learner", "knn", "--learner", "forest"]
    cost = cost_of_run(*data, *learners, "--protocol", "all")
    print(f"every protocol on the voice data: {cost.seconds:.0f} s, {cost.cpu_seconds:.0f} CPU s")


def help_page():
    peer = [sys.executable, "-c", "import sklearn.model_selection"]
    ours, theirs = (
        median(cost_of(*command).seconds for _ in range(5)) for command in ([*COMMAND, "--help"], peer)
    )
    print(f"--help: {ours:.2f} s, {ours / theirs:.2f}x importing scikit-learn")


PARTS = {
    "krr": krr_split,
    "median": median_protocol,
    "workers": workers,
    "scaling": scaling,
    "bare": bare,
    "voice": voice,
    "help": help_page,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--against", type=Path)
    ARGUMENTS = parser.parse_args()
    for part in ARGUMENTS.parts or PARTS:
        PARTS[part]()
