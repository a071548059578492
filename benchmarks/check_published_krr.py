"""Checks the audit of kernel ridge regression against Cawley's published errors. Exits 1 on a miss.

    python benchmarks/check_published_krr.py SHARED_DIR

On Rätsch's own splits (SHARED_DIR/ida), the internal and the median errors must be within 2 published
standard errors, and the audit must call the median's win spurious. The built-in suite has other splits, and
its internal errors must be within 1 point.
"""

import argparse
import sys
from pathlib import Path

from study.columns import Beside, errors

from protocol_audit import audit

POINTS = 1.0


def beside_published(result, protocol):
    return Beside.of(f"KRR ({protocol})", errors(result.scores, "KRR", protocol), f"{protocol}_error")


def show(title, column, gaps, misses):
    print(f"\n{title}\n{'':14}{'ours':>8}{'published':>11}{'gap':>8}")
    for name, gap in gaps.items():
        figures = f"{column.ours['mean'][name]:8.3f}{column.theirs['mean'][name]:11.3f}{gap:+8.2f}"
        print(f"{name:14}{figures}{'  MISSED' if misses[name] else ''}")
    return int(misses.sum())


def misses_on_original_splits(folder):
    result, missed = audit("krr", folder), 0
    for protocol in ("internal", "median"):
        column = beside_published(result, protocol)
        title = f"{column.name} on Rätsch's splits; gaps in published standard errors"
        missed += show(title, column, column.gaps, column.misses)
    found = {(finding.kind, finding.better, finding.worse) for finding in result.findings}
    flagged = ("spurious", "KRR (median)", "KRR (internal)") in found
    print(
        f"\nKRR (median) over KRR (internal): {'flagged as spurious' if flagged else 'not flagged  MISSED'}"
    )
    print(result.bias[0].message)
    return missed + (not flagged)


def misses_on_builtin_suite():
    column = beside_published(audit("krr", protocols=["internal"]), "internal")
    title = f"{column.name} on the built-in suite; gaps in points"
    return show(title, column, column.differences, ~(column.differences.abs() <= POINTS))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path, metavar="SHARED_DIR")
    folder, missed = parser.parse_args().shared / "ida", 0
    if folder.is_dir():
        missed += misses_on_original_splits(folder)
    else:
        print(f"Skipped Rätsch's splits: {folder} is no folder.")
    missed += misses_on_builtin_suite()
    print(f"\n{missed} missed.")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
