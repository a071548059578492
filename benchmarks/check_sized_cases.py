"""Measures the honest scores that `protocol-audit check` gives, against scripts that were mended by hand.

python benchmarks/check_sized_cases.py SHARED_DIR            the cases in SHARED_DIR/sized-cases
python benchmarks/check_sized_cases.py SHARED_DIR --cost     also what sizing costs, in plain runs

It exits 1 unless every honest score lies in its range and every leak is reported, or if sizing costs a median
of more than ten plain runs.
"""

import argparse
import csv
import os
import shutil
import statistics
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MPLBACKEND="Agg")

from check_leak_cases import cpu_seconds

from protocol_audit.checks.checking import check_program
from protocol_audit.checks.records import Program
from protocol_audit.checks.report.wording import worded
from protocol_audit.checks.run.runner import Runner
from protocol_audit.checks.settings import Settings

MOST_PLAIN_RUNS = 10


def checked(file, args, runner):
    options = {flag.lstrip("-"): value for flag, value in zip(args[::2], args[1::2], strict=True)}
    program = Program("notebook" if file.endswith(".ipynb") else "script", str(Path(file).absolute()))
    return worded(check_program(program, Settings(Path.cwd(), **options), runner, set(), lambda: None))


def is_right(case, runner):
    script = checked(case["file"], case["args"].split(), runner)
    score, leaks = script.score, sum(finding.kind == "leak" for finding in script.findings)
    if score is None or score.honest is None:
        print(f"MISSED {case['file']}: {score.reason if score else script.status}")
        return False
    right = (
        float(case["low"]) <= score.honest <= float(case["high"])
        and round(score.reported, 4) == float(case["reported"])
        and leaks == len(score.steps) == int(case["leaks"])
    )
    print(
        f"{'ok' if right else 'MISSED'} {case['file']}: {score.metric} {score.reported:.3f}, honest "
        f"{score.honest:.3f} ({score.interval.low:.3f} to {score.interval.high:.3f}), "
        f"mended {case['mended']}; {leaks} of {case['leaks']} leaks; {script.runs} runs",
        flush=True,
    )
    return right


def is_cheap(cases):
    """The CPU time that sizing adds to a check, over that of running the script."""
    ratios = []
    for case in cases:
        command = ["-m", "protocol_audit", "check", case["file"], *case["args"].split()]
        added = cpu_seconds(*command) - cpu_seconds(*command, "--no-size")
        ratios.append(added / cpu_seconds(case["file"]))
    print(f"Sizing in plain runs (CPU time): median {statistics.median(ratios):.1f}, most {max(ratios):.1f}")
    return statistics.median(ratios) <= MOST_PLAIN_RUNS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", nargs="?", type=Path, default=Path())
    parser.add_argument("--cost", action="store_true")
    options = parser.parse_args()
    source = options.shared.resolve() / "sized-cases"
    if not source.is_dir():
        print(f"Skipped: there is no {source}.")
        return 0
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), Runner() as runner:
        Path("data").mkdir()
        for file in [*source.glob("data/*"), *source.with_name("real").glob("*.csv")]:
            shutil.copyfile(file, Path("data", file.name))
        with (source / "expected.csv").open() as file:
            cases = list(csv.DictReader(file))
        for case in cases:
            shutil.copyfile(source / case["file"], case["file"])
        met = [is_right(case, runner) for case in cases]
        return int(not all(met) or (options.cost and not is_cheap(cases)))


if __name__ == "__main__":
    sys.exit(main())
