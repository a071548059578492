"""Runs `protocol-audit check` on scikit-learn's gallery, to look for false alarms.

python benchmarks/gallery_verdicts.py EXAMPLES_DIR [SECONDS]

EXAMPLES_DIR is `examples/` in scikit-learn's source distribution. An example is used if it downloads
nothing, holds rows out and scores. The gallery has no answer key: read each leak that is listed.
"""

import re
import sys
from collections import Counter
from pathlib import Path

from protocol_audit import check

HOLDS_OUT = re.compile(r"train_test_split\(|cross_val\w+\(|SearchCV\(|X_test")
SCORES = re.compile(r"score|_error\(|_loss\(|classification_report")
DOWNLOADS = re.compile(r"fetch_\w+|urlopen|urlretrieve|read_\w+\(\s*.http")


def main(folder, seconds="30"):
    texts = {file: file.read_text(encoding="utf-8") for file in sorted(Path(folder).rglob("plot_*.py"))}
    files = [
        f for f, t in texts.items() if HOLDS_OUT.search(t) and SCORES.search(t) and not DOWNLOADS.search(t)
    ]
    counts = Counter()
    for start in range(0, len(files), 10):
        for script in check(*files[start : start + 10], timeout=float(seconds)).scripts:
            first = script.findings[0] if script.findings else None
            counts[script.status, first.evidence["rule"] if first else ""] += 1
            detail = f"line {first.line}: {first.message}" if first else ""
            print(script.status, Path(script.name).name, detail, flush=True)
    print(f"\n{len(files)} examples")
    for (status, rule), count in sorted(counts.items()):
        print(f"{count:4} {status} {rule}")


if __name__ == "__main__":
    main(*sys.argv[1:])
