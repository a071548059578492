import json
import subprocess
import sys
from unittest.mock import patch

import pandas as pd
import pytest
from click.testing import CliRunner

from protocol_audit.cli import main
from protocol_audit.engine.workers import this_process

SMALL_SETS = ["breast_cancer", "heart", "thyroid", "titanic", "diabetis", "banana"]


def command(*arguments):
    """In this process. Workers are slow to start, and the tests of interruptions have them."""
    with patch("protocol_audit.audits.execution.local_workers", lambda *_: this_process()):
        return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    data = [argument for name in SMALL_SETS for argument in ("--data", name)]
    small = ["--max-rows", 100, "--cv", 5, "--jobs", 1]
    claim = ["--claim", "krr (best-on-test) beats krr (internal)"]
    return (
        command(
            "run", *data, *small, "--protocol", "best-on-test", *claim, "--out", out, "--fail-on", "spurious"
        ),
        out,
    )


def test_a_run_says_its_size_then_its_verdict_and_gates(finished):
    outcome, _ = finished
    assert outcome.stderr.startswith(
        "KRR on 6 data sets with 30 splits, internal against best-on-test: 60 selections"
    )
    assert "KRR (best-on-test)" in outcome.stdout
    assert "Selections" not in outcome.stdout
    assert outcome.exit_code == 1


def test_the_files_keep_the_contract(finished):
    _, out = finished
    scores = pd.read_csv(out / "scores.csv")
    assert list(scores) == [
        "dataset",
        "method",
        "protocol",
        "split",
        "score",
        "metric",
        "higher_is_better",
        "n_train",
        "n_test",
        "params",
    ]
    assert sorted(set(scores["split"])) == [1, 2, 3, 4, 5]
    assert set(scores["n_train"]) == {80}
    assert all(set(json.loads(params)) == {"eta", "regularisation"} for params in scores["params"])
    report = json.loads((out / "report.json").read_text())
    means = scores.groupby("protocol")["score"].mean()
    assert report["bias"][0]["mean"] == pytest.approx(means["internal"] - means["best-on-test"])
    assert {path.suffix for path in (out / "figures").iterdir()} == {".svg", ".pdf", ".png"}
    assert "protocol-audit run --data breast_cancer" in (out / "report.html").read_text()


def test_the_report_is_rebuilt_at_another_alpha(finished, tmp_path):
    # Six data sets cannot reach p = 0.01.
    outcome = command("report", finished[1], "--alpha", 0.01, "--out", tmp_path, "--fail-on", "spurious")
    assert outcome.exit_code == 0
    assert "too few data sets" in outcome.stdout.lower()
    assert (tmp_path / "scores.csv").read_bytes() == (finished[1] / "scores.csv").read_bytes()


def test_a_dry_run_writes_nothing_and_flags_override_the_file(tmp_path):
    (tmp_path / "study.toml").write_text('data = "thyroid"\nsplits = 50\nprotocols = ["tune-once"]')
    outcome = command(
        "run", tmp_path / "study.toml", "--splits", 7, "--dry-run", "--jobs", 1, "--out", tmp_path / "out"
    )
    # Seven honest searches and one on all rows; then five and one in each of twenty lockboxes.
    assert "128 selections and up to 214 fits" in outcome.stdout
    assert ["thyroid", "215", "7", "0%", "100%"] in [line.split() for line in outcome.stdout.splitlines()]
    assert "Estimated time" in outcome.stdout
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--learner", "kkr"], "Did you mean 'krr'"),
        (["--learner", "absent.py:search"], "no file"),
        (["--learner", "sklearn.svm:search"], "no object called 'search'"),
        (["--learner", "broken.py:search"], "ZeroDivisionError"),
        (["--splits", 3], "first 5 splits"),
        (["--scoring", "acuracy"], "Did you mean 'accuracy'"),
        (["--protocol", "mean"], "Unknown protocol"),
        (["--data", "rows.csv"], "--target"),
        (["--data", "rows.csv", "--target", "same"], "only one class"),
        (["--data", "rows.csv", "--target", "y"], "cannot split 4 rows"),
        (["--jobs", 0], "--jobs"),
        (["absent.toml"], "Cannot read the study file"),
        (["rows.csv"], "use --data"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_the_old_report(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("x,same,y\n1,a,0\n2,a,1\n3,a,0\n4,a,1\n")
    (tmp_path / "broken.py").write_text("1 / 0")
    (tmp_path / "audit-report").mkdir()
    (tmp_path / "audit-report" / "report.md").write_text("old")
    outcome = command("run", *arguments)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert message in outcome.stderr
    assert len(outcome.stderr.splitlines()) == 1
    assert [path.read_text() for path in (tmp_path / "audit-report").iterdir()] == ["old"]


def test_help_needs_no_scientific_stack():
    code = (
        "import sys; from protocol_audit.cli import main\nfor name in [[], *([name] for name in"
        " main.commands)]: main([*name, '--help'], standalone_mode=False)\nsys.exit(' '.join({'numpy',"
        " 'pandas', 'scipy', 'sklearn', 'matplotlib'} & set(sys.modules)) or 0)"
    )
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert "--dry-run" in finished.stdout
