import json
import shlex
from itertools import pairwise
from pathlib import Path

import pytest
from click.testing import CliRunner

from protocol_audit import compare
from protocol_audit.cli import main

PUBLISHED = Path(__file__).parents[2] / "data" / "published"
BOTH = [PUBLISHED / "internal_error.csv", PUBLISHED / "median_error.csv"]


def run(*arguments, stdin=None):
    return CliRunner().invoke(main, ["compare", *map(str, arguments)], input=stdin)


def report(folder):
    return json.loads((folder / "report.json").read_bytes())


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    out = tmp_path_factory.mktemp("published")
    fewer = ["--exclude", "GPC (median)", "--exclude", "KLR (median)"]
    return run(*BOTH, *fewer, "--lower-is-better", "--fail-on", "spurious", "--out", out), out


def test_the_published_tables_are_flagged(audited):
    done, out = audited
    spurious = {(f["better"], f["worse"]) for f in report(out)["findings"] if f["kind"] == "spurious"}
    assert spurious == {("KRR (median)", f"{method} (internal)") for method in ("GPC", "KLR", "KRR")}
    assert done.exit_code == 1
    assert done.stdout.startswith(report(out)["verdict"][0])
    assert "13 data sets" in done.stderr


def test_a_reviewer_pipes_in_a_table_and_declares_its_protocols(audited, tmp_path):
    rows = [f"set{n}\t{n + 10}.5 ± 0.1\t{n + 10}.6 ± 0.1\t{n + 10}.7 ± 0.1" for n in range(12)]
    text = "\n".join(["Data set\tOurs(k=1)\t=A$1 <b>\tR&D_5%x", *rows]).encode("cp1252")
    declared = ["--alias", "Ours(k=1)=k-NN(k=1)", "--protocol", "k-NN(k=1)=median", "--protocol", "copied"]
    options = ["--metric", "error", "--bias-from", audited[1], "--fail-on", "spurious", "--out", tmp_path]
    assert run("-", *declared, *options, stdin=text).exit_code == 0
    labels = ["k-NN(k=1) (median)", "=A$1 <b> (copied)", "R&D_5%x (copied)"]
    assert list(report(tmp_path)["comparisons"][0]["ranks"]) == labels
    assert report(tmp_path)["break_even"][0]["at_risk"]
    assert "<b>" not in (tmp_path / "report.html").read_text().partition("=A$1")[2][:10]

    again = compare(tmp_path / "report-table.tex", higher_is_better=False)
    assert list(again.comparisons["reference"].ranks) == labels


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "does not say which scores are better"),
        (["--lower-is-better", "--higher-is-better"], "contradict"),
        (["--lower-is-better", "--long", "--transpose"], "contradict"),
        (["--lower-is-better", "--alias", "KRR"], "OLD=NEW"),
        (["--lower-is-better", "--protocol", "median", "--protocol", "copied"], "contradicts"),
        (["--lower-is-better", "--control", "KKR"], "KRR"),
        (["--lower-is-better", "--alpha", "5"], "between 0 and 1"),
        (["--lower-is-better", "--header", "A,B"], "2 names"),
        (["--lower-is-better", "--bias-from", "audit-report"], "another --out"),
        (["--lower-is-better", "nowhere.csv"], "Cannot read nowhere.csv"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run(BOTH[0], *arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


AWKWARD = (
    "Model,x,y,z,w\nA,81.5,70.1,65.2,90.3\nB,82.5,72.9,64.8,91.0\nC,80.1,73.3,66.0,89.9\nσ,5.1,5.3,4.8,5.0\n"
)


def test_a_refusal_prints_a_command_that_works(tmp_path):
    refused = run("-", "--table=3", "--out", tmp_path, stdin=AWKWARD)
    heading, command = refused.stderr.splitlines()[2:4]
    assert refused.exit_code == 2
    assert heading.startswith("If each row is a method, and higher is better")
    shown = run(*shlex.split(command)[2:], "--dry-run", stdin=AWKWARD).stdout
    assert shown.startswith("Read 3 methods (A, B and C) on 4 data sets")
    assert "would stop here" not in shown


SCORES = [("iris", 91.5, 93.5), ("wine", 80.5, 79.0), ("zoo", 70.5, 72.5)]
IN_DOUBT = {
    "either way round": "|   | A | B |\n|---|---|---|\n"
    + "".join("| {} | {} | {} |\n".format(*row) for row in SCORES),
    "fractions": "data,A,B\n" + "".join(f"{name},{a},{b / 100}\n" for name, a, b in SCORES),
    "parts": "data,model,signal,score\n"
    + "".join(f"{d},A,{d}-{n},{a + n}\n{d},B,{d}-{n},{b + n}\n" for d, a, b in SCORES for n in (-1, 1)),
}


@pytest.mark.parametrize("table", IN_DOUBT.values(), ids=IN_DOUBT)
def test_every_offer_works_and_the_first_is_right_in_either_direction(table):
    lines = run("-", stdin=table).stderr.splitlines()
    offers = [
        (shlex.split(line)[2:], said) for line, said in pairwise(lines) if line.startswith("  protocol-audit")
    ]
    assert "--higher-is-better" in offers[0][0]
    assert "--lower-is-better" in offers[1][0]
    for number, (arguments, said) in enumerate(offers):
        shown = run(*arguments, "--dry-run", stdin=table).stdout
        assert shown.startswith(said.replace("  It reads", "Read"))
        assert "would stop here" not in shown
        assert number > 1 or ["wine", "80.5", "79"] in [line.split() for line in shown.splitlines()]


def test_a_claim_leaves_only_the_readings_that_have_its_methods():
    said = run("-", "--higher-is-better", "--claim", "B beats A", stdin=IN_DOUBT["either way round"]).stderr
    assert "--wide" in said
    assert "--transpose" not in said


def test_a_dry_run_prints_the_table_and_its_doubts_and_writes_nothing(tmp_path):
    done = run("-", "--transpose", "--dry-run", "--out", tmp_path / "out", stdin=AWKWARD)
    assert done.exit_code == 0
    assert ["y", "70.1", "72.9", "73.3", "5.3"] in [line.split() for line in done.stdout.splitlines()]
    assert "'σ' was read as a method" in done.stdout
    assert not list(tmp_path.iterdir())
