"""Measures `protocol-audit check` on scripts with known verdicts, under names that give nothing away.

python benchmarks/check_leak_cases.py SHARED_DIR          the 44 scripts of SHARED_DIR/leak-cases
python benchmarks/check_leak_cases.py SHARED_DIR --cost   also each script's cost, in plain runs
python benchmarks/check_leak_cases.py --own               the scripts of benchmarks/leak_cases
"""

import argparse
import csv
import hashlib
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MPLBACKEND="Agg")

from leak_case_files import write_cases

from protocol_audit import check

PASSES = ("clean", "warning")


def disguise(folder):
    with (folder / "expected.csv").open() as file:
        cases = list(csv.DictReader(file))
    (folder / "expected.csv").unlink()
    for case in cases:
        old = folder / case["file"]
        case["path"] = old.rename(old.with_stem("s" + hashlib.sha256(old.name.encode()).hexdigest()[:8]))
    return cases


def measure(cases):
    counts = Counter()
    for case, script in zip(cases, check(*(case["path"] for case in cases)).scripts, strict=True):
        expected = case["verdict"].replace("unverifiable", "unverified")
        counts[expected] += 1
        counts[expected, script.status] += 1
        blamed = [str(finding.line) for finding in script.findings if finding.kind == "leak"][:1]
        fair = expected == script.status == "leak" and blamed[0] in case["lines"].split()
        counts["blamed"] += fair
        if script.status != expected or (expected == "leak" and not fair):
            print(f"  {case['file']}: {script.status}", *(f"at line {line}" for line in blamed))
    return counts


def cpu_seconds(*command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *command], capture_output=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cost(cases):
    """Each script in a command of its own, so that every check pays for its imports."""
    ratios = [
        cpu_seconds("-m", "protocol_audit", "check", path) / cpu_seconds(path)
        for path in (case["path"] for case in cases if case["path"].suffix == ".py")
    ]
    median = statistics.median(ratios)
    print(
        f"Cost in plain runs (CPU time, {len(ratios)} scripts): median {median:.1f}, most {max(ratios):.1f}"
    )
    return median


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", nargs="?", type=Path, default=Path())
    parser.add_argument("--own", action="store_true")
    parser.add_argument("--cost", action="store_true")
    options = parser.parse_args()
    source = options.shared.resolve() / "leak-cases"
    if not options.own and not source.is_dir():
        print(f"Skipped: there is no {source}.")
        return 0
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        folder = Path(scratch)
        if options.own:
            write_cases(folder)
        else:
            shutil.copytree(source, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
            folder.chmod(0o700)
        cases = disguise(folder)
        n = measure(cases)
        too_slow = options.cost and cost(cases) > 5
    sound = sum(n["clean", status] for status in PASSES)
    targets = [
        ("Sound scripts called a leak", sum(n[s, "leak"] for s in PASSES), n["clean"] + n["warning"], None),
        ("Leaks that passed", sum(n["leak", status] for status in PASSES), n["leak"], None),
        ("Leaks found", n["leak", "leak"], n["leak"], 19 / 21),
        ("Leaks blamed on a listed line", n["blamed"], n["leak"], 15 / 21),
        ("Clean scripts that passed", sound, n["clean"], 16 / 18),
        ("Warnings given", n["warning", "warning"], n["warning"], 1),
        ("Unverifiable scripts called so", n["unverified", "unverified"], n["unverified"], 1),
    ]
    missed = too_slow
    for name, count, total, least in targets:
        if total:
            met = count == 0 if least is None else count / total >= least
            print(f"{name}: {count} of {total}{'' if met else '  MISSED'}")
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
