"""Measures `protocol-audit check` on scripts with known verdicts, under names that give nothing away.

python benchmarks/check_leak_cases.py SHARED_DIR                the sets in SHARED_DIR, and our own pairs
python benchmarks/check_leak_cases.py SHARED_DIR --all DIR      also the cost, and scikit-learn's gallery
python benchmarks/check_leak_cases.py SHARED_DIR --spellings    each script rewritten in equivalent ways

It exits 1 if any script has another verdict than the expected one, apart from the known misses below.
"""

import argparse
import csv
import hashlib
import os
import queue
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MPLBACKEND="Agg")

import gallery_verdicts
from leak_case_files import write_cases
from leak_case_spellings import SPELLINGS, respelled

from protocol_audit.checks.records import Program
from protocol_audit.checks.run.runner import Runner
from protocol_audit.checks.script_check import check_program
from protocol_audit.checks.settings import Settings

SETS = ("leak-cases", "more-leak-cases", "wild-leak-cases", "own")
PASSES = ("clean", "warning")
LEAST_BLAMED, MOST_PLAIN_RUNS = 0.8, 2
# These are counted and printed, but do not fail the benchmark.
KNOWN_MISSES = {
    "clean_expanding_encoding.py": "warning",  # it uses tomorrow's temperature
}
# Two of the sets list no lines. These are the ones that make each leak (model-labelled).
FAULTY_LINES = {
    "leak_augmented_before_split.py": "11 12 13",
    "leak_catboost_best_model_on_test.py": "16",
    "leak_duplicate_rows_in_file.py": "5 7",
    "leak_encoder_prior_from_all_rows.py": "11",
    "leak_forecast_windows_shuffled.py": "10",
    "leak_keras_stops_on_test.py": "14",
    "leak_lag_shifted_forward.py": "9",
    "leak_lookahead_direction.py": "7",
    "leak_optuna_prints_best_trial.py": "16",
    "leak_overlapping_windows.py": "19",
    "leak_patient_in_several_folds.py": "7",
    "leak_polars_target_mean.py": "6",
    "leak_regression_feature_from_target.py": "6",
    "leak_second_split_of_all_rows.py": "11",
    "leak_duplicates_in_shuffled_matrix.py": "5 7 9",
    "leak_future_price_split_at_random.py": "10",
    "leak_future_target_in_the_matrix.py": "6",
    "leak_imputer_given_the_outcome.py": "7 8 9 10",
    "leak_naive_forecast_own_metric.py": "6",
    "leak_rows_predicted_one_by_one.py": "25",
    "leak_spatial_filter_on_all_trials.py": "11 12 15",
    "leak_walk_forward_on_differences.py": "11 12 13",
}


def disguised_cases(folder, only):
    with (folder / "expected.csv").open() as file:
        cases = [case for case in csv.DictReader(file) if re.search(only, case["file"])]
    (folder / "expected.csv").unlink()
    for case in cases:
        old = folder / case["file"]
        case["path"] = old.with_stem("s" + hashlib.sha256(old.name.encode()).hexdigest()[:8])
        if old.exists():  # a script may be listed twice, with other options
            old.rename(case["path"])
        case["options"] = case.get("args", "").split()
        case["lines"] = case.get("lines", FAULTY_LINES.get(case["file"], "")).split()
        imports = re.findall(
            r"^(?:import|from) (torch|keras|skorch|catboost)", case["path"].read_text(), re.M
        )
        case["lacks"] = [name for name in imports if find_spec(name) is None]
        if case["lacks"]:
            print(f"  Skipped {case['file']}: {case['lacks'][0]} is not installed.")
    return [case for case in cases if not case["lacks"]]


def respelled_cases(cases):
    """Each script in every other spelling that applies to it. Its lines move, so only its verdict counts."""
    for case in cases:
        for spelling in SPELLINGS if case["path"].suffix == ".py" else ():
            if source := respelled(case["path"].read_text(), spelling):
                path = case["path"].with_stem(f"{case['path'].stem}_{spelling}")
                path.write_text(source)
                yield case | {"path": path, "spelling": spelling, "lines": []}


def fails_by_itself(case):
    """A rewriting does not suit every script: a pipeline may need the names of columns, for one."""
    if not any(finding.evidence["rule"] == "crashed" for finding in case["checked"].findings):
        return False
    return subprocess.run([sys.executable, case["path"]], capture_output=True, check=False).returncode != 0


def check_all(cases, jobs):
    """Each worker keeps one runner, so that it imports the libraries once."""
    waiting = queue.SimpleQueue()
    for case in [*cases, *[None] * jobs]:
        waiting.put(case)

    def work(_):
        with Runner() as runner:
            for case in iter(waiting.get, None):
                options = zip(case["options"][::2], case["options"][1::2], strict=True)
                given = {flag.lstrip("-"): value for flag, value in options}
                settings = Settings(Path.cwd(), size=False, **given)
                program = Program(
                    "notebook" if case["path"].suffix == ".ipynb" else "script", str(case["path"])
                )
                case["checked"] = check_program(program, settings, runner, set())
                judge(case)

    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(work, range(jobs)))


def judge(case):
    checked, expected = case["checked"], case["verdict"].replace("unverifiable", "unverified")
    first = checked.findings[0] if checked.findings else None
    case["expected"], case["right"] = expected, checked.status == expected
    if "spelling" in case and fails_by_itself(case):
        case["expected"] = None
        return
    case["blamed"] = expected == checked.status == "leak" and str(first.line) in case["lines"]
    if not case["right"] or (expected == "leak" and case["lines"] and not case["blamed"]):
        detail = f"at line {first.line}: {first.message}" if first else ""
        print(f"  {case['file']} {case.get('spelling', '')}: {checked.status} {detail}", flush=True)


def summarise(cases, least_blamed):
    """Print the figures of one set, and return whether they are good enough."""
    n = Counter((case["expected"], case["checked"].status) for case in cases)
    totals, blamed = Counter(case["expected"] for case in cases), sum(case["blamed"] for case in cases)
    with_lines = sum(case["expected"] == "leak" and bool(case["lines"]) for case in cases)
    figures = [
        ("Leaks found", n["leak", "leak"], totals["leak"]),
        ("Leaks blamed on a faulty line", blamed, with_lines),
        ("Leaks that passed", sum(n["leak", status] for status in PASSES), totals["leak"]),
        ("Sound scripts with no finding", n["clean", "clean"], totals["clean"]),
        ("Sound scripts called a leak", n["clean", "leak"], totals["clean"]),
        ("Warnings given", n["warning", "warning"], totals["warning"]),
        ("Unverifiable scripts called so", n["unverified", "unverified"], totals["unverified"]),
    ]
    for name, count, total in figures:
        if total:
            print(f"{name}: {count} of {total}")
    print(f"Runs of a script: median {statistics.median(case['checked'].runs for case in cases):g}")
    wrong = [
        case["file"]
        for case in cases
        if not case["right"] and KNOWN_MISSES.get(case["file"]) != case["checked"].status
    ]
    if wrong:
        print("MISSED:", *wrong)
    return not wrong and blamed >= least_blamed * with_lines


def cpu_seconds(*command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *command], capture_output=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cost(cases):
    """Each script in a command of its own, so that every check pays for its imports."""
    ratios = [
        cpu_seconds("-m", "protocol_audit", "check", case["path"], "--no-size", *case["options"])
        / cpu_seconds(case["path"])
        for case in cases
        if case["path"].suffix == ".py"
    ]
    median = statistics.median(ratios)
    print(
        f"Cost in plain runs (CPU time, {len(ratios)} scripts): median {median:.2f}, most {max(ratios):.1f}"
    )
    return median <= MOST_PLAIN_RUNS


def measure(name, options):
    print(f"\n{name}")
    source = options.shared.resolve() / name
    if name != "own" and not source.is_dir():
        print(f"Skipped: there is no {source}.")
        return True
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        folder = Path(scratch)
        if name == "own":
            write_cases(folder)
        else:
            shutil.copytree(source, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
            for inner in (folder, folder / "data"):
                inner.chmod(0o700)
        cases = disguised_cases(folder, options.only)
        cases = list(respelled_cases(cases)) if options.spellings else cases
        check_all(cases, options.jobs)
        cases = [case for case in cases if case["expected"] is not None]
        is_good = not cases or summarise(cases, 1 if name == "wild-leak-cases" else LEAST_BLAMED)
        is_cheap = not ((options.cost or options.all) and name != "own" and cases) or cost(cases)
    return is_good and is_cheap


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", nargs="?", type=Path, default=Path())
    parser.add_argument("--set", action="append", choices=SETS, help="only this set; repeatable")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the scripts with such names")
    parser.add_argument("--cost", action="store_true", help="also the cost on the sets in SHARED_DIR")
    parser.add_argument("--spellings", action="store_true", help="the scripts rewritten in equivalent ways")
    parser.add_argument("--all", type=Path, metavar="DIR")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    met = [measure(name, options) for name in options.set or SETS]
    if options.all:
        print("\ngallery")
        met.append(gallery_verdicts.measure(options.all))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
