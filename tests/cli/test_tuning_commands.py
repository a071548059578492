import json
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from protocol_audit.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples" / "tuning"


@pytest.fixture
def invoke(tmp_path):
    return lambda *words: CliRunner().invoke(main, [*map(str, words), "--out", str(tmp_path / "out")])


def report(tmp_path):
    return json.loads((tmp_path / "out" / "report.json").read_text())


def test_a_log_is_corrected_and_its_names_stay_text(invoke, tmp_path):
    log = pd.read_csv(EXAMPLES / "cv_results.csv").assign(param_note="<script>$x$")
    log.to_csv(tmp_path / "log.csv")
    result = invoke("tuning", tmp_path / "log.csv")
    assert result.exit_code == 0
    assert "Corrected for having been picked" in result.stdout
    tuning = report(tmp_path)["tuning"]
    assert tuning["best_score"] == pytest.approx(log.mean_test_score.max(), abs=1e-6)
    assert tuning["interval"][0] < tuning["corrected_score"] < tuning["best_score"] < tuning["interval"][1]
    assert "<script>$" not in (tmp_path / "out" / "report.html").read_text()


def test_two_learners_get_curves_picks_and_an_order(invoke, tmp_path):
    result = invoke(
        "tuning", "--learner", "krr", "--learner", "klr", "--data", "thyroid", "--splits", 2, "--jobs", 1
    )
    assert result.exit_code == 0
    written = report(tmp_path)
    assert written["figures"] == ["curve", "picks", "order"]
    assert [(curve["method"], curve["runs"]) for curve in written["curves"]] == [("KRR", 2), ("KLR", 2)]
    assert list(written["curves"][0]["picks"]) == ["fittest", "among_all", "among_leaders"]


def test_a_simulation_reports_the_claims_that_it_could_not_show(invoke, tmp_path):
    result = invoke("simulate", "ripley", "--trials", 2, "--jobs", 1)
    assert result.exit_code == 0
    assert "may be too few" in result.stdout
    written = report(tmp_path)
    assert (
        len(written["findings"]) == sum(not claim["holds"] for claim in written["simulation"]["claims"]) > 0
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["tuning"], "Give a LOG or --learner"),
        (["tuning", "log.csv", "--learner", "krr"], "not both"),
        (["tuning", "log.csv", "--splits", 3], "--splits applies only with --learner"),
        (["tuning", "--learner", "krr", "--lower-is-better"], "applies only with a LOG"),
        (["tuning", EXAMPLES / "cv_results.csv", "--lower-is-better"], "higher scores are better"),
        (["simulate", "trunk", "--trials", 1], "--trials is 1"),
    ],
)
def test_mistakes_exit_with_2_and_write_nothing(invoke, tmp_path, words, message):
    result = invoke(*words)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "out").exists()
