"""Measures the honest scores that `protocol-audit check` gives, against scripts that were mended by hand.

python benchmarks/check_sized_cases.py SHARED_DIR            the cases in SHARED_DIR/sized-cases
python benchmarks/check_sized_cases.py SHARED_DIR --cost     also what sizing costs, in plain runs
python benchmarks/check_sized_cases.py SHARED_DIR --own      our pairs in sized_cases/, on the same data

It exits 1 unless every honest score lies in its range and every leak is reported, or if sizing costs a median
of more than ten plain runs. A score is in range if it is off the mended script's mean over 12 seeds by at
most a third of the gap to the reported score, or by two standard deviations over the seeds.
"""

import argparse
import csv
import io
import math
import os
import re
import shutil
import statistics
import sys
import tempfile
import warnings
from contextlib import chdir, redirect_stdout
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MPLBACKEND="Agg")

import psutil
from check_leak_cases import cpu_seconds
from leak_case_files import write_case

from protocol_audit.checks.records import Program
from protocol_audit.checks.run.runner import Runner
from protocol_audit.checks.script_check import check_program
from protocol_audit.checks.settings import Settings

MOST_PLAIN_RUNS = 10
SEEDS = 12
OWN = Path(__file__).resolve().with_name("sized_cases")
# All other pairs of ours have one.
LEAKS = {"subjects_and_selection": 2, "target_mean_and_filter": 2}


def printed(file, seed=0):
    """The last number that a script prints."""
    code = Path(file).read_text().replace("random_state=0", f"random_state={seed}")
    with redirect_stdout(io.StringIO()) as output, warnings.catch_warnings(action="ignore"):
        exec(code, {})
    return float(re.findall(r"-?\d+\.\d+", output.getvalue())[-1])


def own_case(file):
    """Write a pair's scripts, and work out its row of expected.csv."""
    case, twin = (write_case(file, verdict, Path()) for verdict in ("leak", "clean"))
    reported, scores = printed(case["file"]), [printed(twin["file"], seed) for seed in range(SEEDS)]
    mended = statistics.mean(scores)
    reach = max(abs(reported - mended) / 3, 2 * statistics.stdev(scores))
    limits = {"low": mended - reach, "high": mended + reach, "leaks": LEAKS.get(file.stem, 1)}
    return case | limits | {"reported": reported, "mended": f"{mended:.3f}"}


def cpu_so_far():
    """That of this process, of the check's host, and of the runs that the host has finished."""
    processes = [psutil.Process(), *psutil.Process().children()]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def checked(case, runner):
    """Check a case, and note in it the CPU time of its sizing."""
    args, started = case["args"].split(), []
    options = {flag.lstrip("-"): value for flag, value in zip(args[::2], args[1::2], strict=True)}
    program, settings = Program("script", str(Path(case["file"]).absolute())), Settings(Path.cwd(), **options)
    script = check_program(program, settings, runner, set(), on_sizing=lambda: started.append(cpu_so_far()))
    case["seconds"] = cpu_so_far() - started[0] if started else 0
    return script


def is_right(case, runner):
    script = checked(case, runner)
    score, leaks = script.score, sum(finding.kind == "leak" for finding in script.findings)
    if score is None or score.honest is None:
        print(f"MISSED {case['file']}: {score.reason if score else script.status}")
        return False
    right = (
        float(case["low"]) <= score.honest <= float(case["high"])
        and math.isclose(score.reported, float(case["reported"]), abs_tol=0.001, rel_tol=0.001)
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
    """The CPU time that sizing adds to a check, with its imports, over that of running the script."""
    imports = cpu_seconds("-c", "import protocol_audit.checks.sizing.course")
    ratios = [(imports + case["seconds"]) / cpu_seconds(case["file"]) for case in cases]
    print(f"Sizing in plain runs (CPU time): median {statistics.median(ratios):.1f}, most {max(ratios):.1f}")
    return statistics.median(ratios) <= MOST_PLAIN_RUNS


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", nargs="?", type=Path, default=Path())
    parser.add_argument("--cost", action="store_true")
    parser.add_argument("--own", action="store_true")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the scripts with such names")
    options = parser.parse_args()
    source = options.shared.resolve() / "sized-cases"
    if not source.is_dir():
        print(f"Skipped: there is no {source}.")
        return 0
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch), Runner() as runner:
        Path("data").mkdir()
        for file in [*source.glob("data/*"), *source.with_name("real").glob("*.csv")]:
            shutil.copyfile(file, Path("data", file.name))
        if options.own:
            cases = [
                own_case(file) for file in sorted(OWN.glob("*.case")) if re.search(options.only, file.name)
            ]
        else:
            with (source / "expected.csv").open() as file:
                cases = [case for case in csv.DictReader(file) if re.search(options.only, case["file"])]
            for case in cases:
                shutil.copyfile(source / case["file"], case["file"])
        met = [is_right(case, runner) for case in cases]
        print(f"In range, with all their leaks: {sum(met)} of {len(met)}")
        return int(not all(met) or (options.cost and not is_cheap(cases)))


if __name__ == "__main__":
    sys.exit(main())
