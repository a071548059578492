"""What the answer on one data set has to say, in cases that no golden report holds."""

import runpy
from pathlib import Path

import pandas as pd

from protocol_audit import compare
from protocol_audit.audits.record import result_of

SHAPES = runpy.run_path(str(Path(__file__).parent / "shapes.py"))
record, table = SHAPES["record"], SHAPES["table"]


def test_a_flaw_that_only_a_later_metric_shows_is_in_the_answer():
    first = record({"A": (20, {})}, ["before-split"])
    later = record({"A": (20, {"before-split": 6})}, ["before-split"], metric="mae")
    for holder, other, key in [(first, later, "scores"), (first["within"], later["within"], "repeats")]:
        holder[key] = pd.concat(map(pd.DataFrame, (holder[key], other[key]))).to_dict("list")
    answer, *rest = result_of(first).verdict.splitlines()
    assert "In mean absolute error, preprocessing before the split" in answer
    assert "changed nothing" not in " ".join([answer, *rest])


def test_a_score_that_rests_on_one_column_says_so_first():
    stored = record({"A": (3, {})})
    facts = {
        "rule": "rests-on-column",
        "dataset": "d",
        "column": "boat",
        "with_column": 0.9,
        "without_column": 0.4,
    }
    stored["findings"] = [{"kind": "warning", "evidence": facts}]
    text = str(result_of(stored))
    assert "rests on one column, 'boat'" in text.splitlines()[0]
    assert text.endswith("add --drop boat.")
    assert "honest score" not in text


def test_the_figure_shows_the_method_of_the_largest_flaw():
    methods = {"Best": (20, {"best-seed": 2}), "Other": (25, {"best-seed": 9})}
    result = result_of(record(methods, ["best-seed"], lockbox=0))
    assert "for Other against an honest" in result.verdict.splitlines()[0]
    assert result.plot().get_yticklabels()[0].get_text() == "Other, with each flaw"


def test_the_referee_hears_of_the_strongest_rival_or_of_the_claim():
    scores = table(12, {"Ours": 5, "Close": 4.8, "Weak": 0})
    options = {"metric": "accuracy (%)", "protocols": {"Ours": "median", "*": "copied"}}
    (paragraph,) = compare(scores, **options)._document.data["referee"]
    assert "Close" in paragraph and "cannot tell the two apart" in paragraph
    assert "Weak" not in paragraph
    (undeclared,) = compare(scores, metric="accuracy (%)")._document.data["referee"]
    assert "Close" in undeclared and "Weak" not in undeclared
    (paragraph,) = compare(scores, claims="Ours beats Weak", **options)._document.data["referee"]
    assert paragraph.startswith("The paper claims that Ours outperforms Weak. The difference is significant")


def test_a_protocol_of_an_unknown_kind_may_have_been_tuned_once():
    scores = table(8, {"A (internal)": 0})
    scores["A (theirs)"] = scores["A (internal)"] + [0.1 * n for n in range(1, 9)]
    result = compare(scores, metric="accuracy (%)", protocols={"A (theirs)": "theirs"})
    assert result.verdict.splitlines()[0].endswith("unless it was tuned once.")
    assert "spurious" not in {finding.kind for finding in result.findings}
