"""Reproduces Cawley's study from Rätsch's rows, and reports our figures beside the published ones.

    python benchmarks/reproduce_study.py SHARED_DIR [--jobs N] [--stored]

SHARED_DIR/ida holds the 13 data sets as .npz files. The command writes reports/cawley-study and
reports/three-learners-ida. Finished work is kept, so an interrupted run goes on where it stopped.
"""

import argparse
from pathlib import Path

import matplotlib
import pandas as pd
from study.columns import STANDARD_ERRORS, within
from study.many_widths import more_bias, rbf_against_ard, regularised
from study.three_learners import three_learners

from protocol_audit import audit, load_audit
from protocol_audit.report.document import Bullets, Code, Document, Paragraph, Section, Table
from protocol_audit.report.writing import write_report

ROOT = Path(__file__).parents[1]
REPORT = ROOT / "reports" / "cawley-study"
AUDITS = {
    ROOT / "reports" / "three-learners-ida": ["krr", "klr", "gpc"],
    ROOT / ".study_cache": ["krr-ard", "gpc-ard", "krr-br", "krr-ard-br"],
}


def claims_section(claims):
    rows = [[c.statement, c.published, c.ours, "yes" if c.holds else "NO ✗"] for c in claims]
    key = (
        "Figures after a learner's name are mean ranks, and their p is Friedman's. In the tables below, a "
        "cell is a mean ± its standard error over the splits. The gap is ours minus the published figure, in "
        f"published standard errors, and ✗ marks a miss: a gap beyond {STANDARD_ERRORS}."
    )
    return Section("Claims", [Table(["claim", "published", "ours", "holds"], rows), Paragraph(key)])


def method_section(scores, results):
    splits = scores.groupby("dataset")["split"].nunique()
    fewer = " and ".join(f"{name} ({count})" for name, count in splits[splits < splits.max()].items())
    source = (
        "Published figures are from Gavin Cawley's talk Over-fitting in Model Selection and Its Avoidance "
        f"(2012). Every learner ran on all of Gunnar Rätsch's splits: {splits.max()} for each data set but "
        f"{fewer}. The split indices were regenerated and checked against the copies that survive; most of "
        "those of breast_cancer and splice are random stand-ins, so these two can differ by chance."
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
        f"With the RBF kernel, {rbf[0]} of {rbf[1]} published figures are met within {STANDARD_ERRORS} "
        f"standard errors. With ARD, whose search the slides do not specify, {ard[0]} of {ard[1]} are.",
    ]


def study_document(three, variants):
    scores = pd.concat([three.scores, variants.scores], ignore_index=True)
    selections = pd.concat([three.selections, variants.selections], ignore_index=True)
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
            method_section(scores, [three, variants]),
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
        results = [load_audit(out) for out in AUDITS]
        results[0].save(next(iter(AUDITS)))
    elif (data := options.shared / "ida").is_dir():
        results = [audit(learners, data, out=out, jobs=options.jobs) for out, learners in AUDITS.items()]
    else:
        parser.error(f"{data} is no folder. docs/reproduction.md says what it must hold.")
    document = study_document(*results)
    write_report(document, REPORT)
    print(*document.verdict, sep="\n")


if __name__ == "__main__":
    main()
