"""Checks that `protocol-audit compare` gives each small, awkward table its outcome. Exits 1 on a miss.

    python benchmarks/check_table_cases.py SHARED_DIR

expected.csv in SHARED_DIR/table-cases and in SHARED_DIR/wild-table-cases lists the tables, their flags and
their outcomes. Where a refusal is allowed, the first command that it prints has to give the ranks. Every
other command that any refusal prints has to run, and to rank the methods that it announces.
"""

import argparse
import csv
import json
import re
import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from click.testing import CliRunner

from protocol_audit.cli import main as command

FOLDERS = ("table-cases", "wild-table-cases")
# What the message of each refusal has to mention, so that it is refused for the right cause.
CAUSES = {
    "merged_tables.md": ("2 tables", "--table"),
    "mixed_direction.csv": ("'auc'", "'logloss'"),
    "tracker_export.csv": ("names no methods",),
    "ignored_table_flag.csv": ("no table '3'",),
    "resamples_as_methods.csv": ("resamples", "one method"),
}
OFFER = re.compile(r"^  protocol-audit (.*)\n  It reads (\d+) methods", re.MULTILINE)


def run(arguments, out):
    """report.json, or the message if the command refuses."""
    done = CliRunner().invoke(command, arguments)
    if done.exit_code not in (0, 2) or "Traceback" in done.stderr:
        sys.exit(f"MISSED: {shlex.join(arguments)} crashed.\n{done.stderr}{done.exception!r}")
    return done.stderr if done.exit_code else json.loads(Path(out, "report.json").read_bytes())


def follow_offers(message, out):
    """The report of each command that a refusal prints. None if one fails, or ranks other methods."""
    offers = OFFER.findall(message)
    if len(offers) != message.count("\n  protocol-audit "):
        return None
    reports = [run(shlex.split(arguments), out) for arguments, _ in offers]
    for report, (_, n_methods) in zip(reports, offers, strict=True):
        if isinstance(report, str) or len(report["columns"]) != int(n_methods):
            return None
    return reports


def has_ranks(report, expected):
    known = {name: float(rank) for name, _, rank in (entry.rpartition("=") for entry in expected.split(";"))}
    found = report["comparisons"][0]["ranks"]
    return found.keys() == known.keys() and np.allclose(
        [found[n] for n in known], [*known.values()], atol=1e-3
    )


def holds(case, folder, out):
    found = run(["compare", str(folder / case["file"]), *shlex.split(case["args"]), "--out", out], out)
    if isinstance(found, str):
        reports = follow_offers(found, out)
        if case["outcome"] == "refusal":
            agrees = reports is not None and all(words in found for words in CAUSES[case["file"]])
        else:
            agrees = (
                case["outcome"] == "ranks or refusal" and reports and has_ranks(reports[0], case["ranks"])
            )
        if not agrees:
            print(found)
        return bool(agrees)
    if case["outcome"] == "folds":
        return bool(found.get("differences")) and not any(c["friedman"] for c in found["comparisons"])
    return case["outcome"] != "refusal" and has_ranks(found, case["ranks"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=Path, metavar="SHARED_DIR")
    shared = parser.parse_args().shared
    outcomes = []
    for folder in (shared / name for name in FOLDERS):
        if not (folder / "expected.csv").is_file():
            print(f"Skipped: there is no {folder / 'expected.csv'}.")
            continue
        with (folder / "expected.csv").open(encoding="utf-8", newline="") as file:
            cases = list(csv.DictReader(file))
        for case in cases:
            with TemporaryDirectory() as out:
                outcomes.append(holds(case, folder, out))
            print(
                f"{'ok    ' if outcomes[-1] else 'MISSED'} {case['file']} {case['args']}: {case['outcome']}"
            )
    print(f"{sum(outcomes)} of {len(outcomes)} have their outcome.")
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
