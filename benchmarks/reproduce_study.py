"""Reproduces Cawley's study from Rätsch's rows, and reports our figures beside the published ones.

    python benchmarks/reproduce_study.py SHARED_DIR [--jobs N] [--stored]

SHARED_DIR/ida holds the 13 data sets as .npz files. The command writes reports/cawley-study and
reports/three-learners-ida. Finished work is kept, so an interrupted run goes on where it stopped.
"""

import argparse
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from study.columns import STANDARD_ERRORS, within
from study.many_widths import more_bias, rbf_against_ard, regularised
from study.three_learners import three_learners

from protocol_audit import Data, audit, load_audit
from protocol_audit.report.document import Bullets, Code, Document, Paragraph, Section, Table
from protocol_audit.report.writing import write_report

ROOT = Path(__file__).parents[1]
REPORT = ROOT / "reports" / "cawley-study"
THREE_LEARNERS = ROOT / "reports" / "three-learners-ida"
VARIANTS = ROOT / ".study_cache"
SPLICE_SPLITS = 6
"""For the variants. With 60 widths, each of splice's 20 splits takes half a CPU minute."""


def run_three_learners(folder, jobs):
    return audit(["krr", "klr", "gpc"], folder, out=THREE_LEARNERS, jobs=jobs)


def run_variants(folder, jobs):
    splice = folder / "splice.npz"
    with np.load(splice) as arrays:
        first_splits = list(zip(arrays["train"], arrays["test"], strict=True))[:SPLICE_SPLITS]
    data = [Data(path, cv=first_splits) if path == splice else path for path in sorted(folder.glob("*.npz"))]
    return audit(["krr-ard", "gpc-ard", "krr-br", "krr-ard-br"], data, out=VARIANTS, jobs=jobs)


def claims_section(claims):
    rows = [[c.statement, c.published, c.ours, "yes" if c.holds else "NO ✗"] for c in claims]
    key = (
        "Figures after a learner's name are mean ranks, and their p is Friedman's. The tables below hold "
        "means over the splits, ± a standard error; report.json has ours too. The gap is ours minus the "
        f"published figure, in published standard errors, and ✗ marks a miss: a gap beyond {STANDARD_ERRORS}."
    )
    return Section("Claims", [Table(["claim", "published", "ours", "holds"], rows), Paragraph(key)])


def method_section(scores, results):
    splits = scores.groupby("dataset")["split"].nunique()
    fewer = " and ".join(f"{name} ({count})" for name, count in splits[splits < splits.max()].items())
    source = (
        "Published figures are from Gavin Cawley's talk Over-fitting in Model Selection and Its Avoidance "
        f"(2012). The three learners ran on all of Gunnar Rätsch's splits: {splits.max()} for each data set "
        f"but {fewer}. So did everything else, except on splice. The split indices were regenerated and "
        "checked against the copies that survive. Most of those of breast_cancer and splice are random "
        "stand-ins, so these two can differ by chance."
    )
    warnings = [f.message for result in results for f in result.findings if f.kind == "warning"]
    command = Code("python benchmarks/reproduce_study.py SHARED_DIR")
    return Section(
        "Method and warnings", [Paragraph(source), command, Bullets(list(dict.fromkeys(warnings)))]
    )


def verdict(claims, tables):
    failed = [claim for claim in claims if not claim.holds]
    columns = [column for table in tables.values() for column in table]
    rbf, ard = (within([c for c in columns if ("ARD" in c.name) == wanted]) for wanted in (False, True))
    return [
        f"{len(claims) - len(failed)} of {len(claims)} claims hold when the study is run from the rows.",
        *(f"Missed: {claim.statement} ({claim.ours})." for claim in failed),
        f"With the RBF kernel, {rbf[0]} of the tables' {rbf[1]} cells are within {STANDARD_ERRORS} published "
        f"standard errors. With ARD, whose search the slides do not specify, {ard[0]} of {ard[1]} are.",
        f"To save time, every section after the three learners' uses only {SPLICE_SPLITS} splits of splice.",
    ]


def study_document(three, variants):
    def on_shared_splits(*frames):
        return pd.concat(frames).merge(variants.selections[["dataset", "split"]].drop_duplicates())

    scores = on_shared_splits(three.scores, variants.scores)
    selections = on_shared_splits(three.selections, variants.selections)
    parts = [
        three_learners(three),
        rbf_against_ard(scores, selections),
        regularised(scores),
        more_bias(scores),
    ]
    claims = [claim for part in parts for claim in part.claims]
    tables = {title: columns for part in parts for title, columns in part.tables.items()}
    return Document(
        "Cawley's study, reproduced",
        verdict(claims, tables),
        [
            claims_section(claims),
            *(Section(part.title, part.blocks) for part in parts),
            method_section(three.scores, [three, variants]),
        ],
        {
            "claims": [claim._asdict() for claim in claims],
            "tables": {title: {c.name: c.to_dict() for c in columns} for title, columns in tables.items()},
        },
        tone="good" if all(claim.holds for claim in claims) else "caution",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path, metavar="SHARED_DIR")
    parser.add_argument("--jobs", type=int, help="worker processes (default: one for each core)")
    parser.add_argument(
        "--stored", action="store_true", help="fit nothing: redraw from the last finished run"
    )
    options = parser.parse_args()
    matplotlib.use("agg")
    if options.stored:
        results = [load_audit(THREE_LEARNERS), load_audit(VARIANTS)]
        results[0].save(THREE_LEARNERS)
    elif (data := options.shared / "ida").is_dir():
        results = [run_three_learners(data, options.jobs), run_variants(data, options.jobs)]
    else:
        parser.error(f"{data} is no folder. docs/reproduction.md says what it must hold.")
    document = study_document(*results)
    write_report(document, REPORT)
    print(*document.verdict, sep="\n")


if __name__ == "__main__":
    main()
