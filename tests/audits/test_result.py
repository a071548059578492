import json
import os
import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from protocol_audit import AuditError, Result
from protocol_audit.report.result import build_result


@pytest.fixture(scope="module")
def result():
    honest = np.linspace(5, 30, 10)
    columns = {"internal": honest, "median": honest - np.linspace(0.1, 0.5, 10)}
    scores = pd.DataFrame(columns, index=list("abcdefghij")).rename_axis("dataset").reset_index()
    scores = scores.melt("dataset", var_name="protocol", value_name="score")
    return build_result(scores.assign(method="KRR", split=1, metric="error (%)", higher_is_better=False))


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_result_cannot_be_changed(result):
    assert isinstance(result, Result)
    with pytest.raises(FrozenInstanceError):
        result.verdict = "Fine."
    scores = result.scores
    scores["score"] = 0
    assert result.scores["score"].min() > 0


def test_a_result_gives_its_numbers(result):
    assert [finding.kind for finding in result.findings] == ["spurious"]
    assert result.bias[0].mean == pytest.approx(0.3)
    assert result.comparisons["median/KRR/self"].ranks == {"KRR (median)": 1, "KRR (internal)": 2}
    assert result.selections.empty
    assert str(result).splitlines()[0] == result.verdict.splitlines()[0]


def test_a_notebook_shows_the_verdict_and_one_diagram(result):
    fragment = result._repr_html_()
    assert result.verdict.splitlines()[0] in fragment
    assert fragment.count("<img") == 1


def test_plot_makes_a_pyplot_figure_and_keeps_the_users_settings(result):
    with matplotlib.rc_context({"backend": "agg", "font.size": 20}):
        ax = result.plot()
        assert pyplot.gcf() is ax.figure
        assert matplotlib.rcParams["font.size"] == 20
        pyplot.close(ax.figure)
    assert "KRR (median)" in [text.get_text() for text in ax.texts]


def test_plot_suggests_the_comparison_that_was_meant(result):
    with pytest.raises(AuditError, match="Did you mean 'median/KRR/self'"):
        result.plot("median/krr/slef")


def test_another_process_writes_the_same_bytes_and_other_files_stay(result, tmp_path):
    (tmp_path / "there").mkdir()
    (tmp_path / "there" / "store.sqlite").write_text("mine")
    script = "import pickle, sys; pickle.load(sys.stdin.buffer).save(sys.argv[1])"
    command = [sys.executable, "-c", script, tmp_path / "there"]
    subprocess.run(command, input=pickle.dumps(result), env=os.environ | {"PYTHONHASHSEED": "1"}, check=True)
    here = result.save(tmp_path / "here")
    (here / "store.sqlite").write_text("mine")
    assert snapshot(here) == snapshot(tmp_path / "there")
    data = json.loads((here / "report.json").read_text(encoding="utf-8"))
    assert data["format"] == 1
    assert data["verdict"] == result.verdict.splitlines()
    assert data["findings"][0]["better"] == "KRR (median)"
