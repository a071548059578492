"""Pairs of scripts that differ in a leak. benchmarks/check_leak_cases.py runs all of them."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
files = runpy.run_path(str(BENCHMARKS / "leak_case_files.py"))
spellings = runpy.run_path(str(BENCHMARKS / "leak_case_spellings.py"))


@pytest.mark.parametrize(
    "name",
    [
        "best_f1_on_curve",
        "donors_hand_made_model",
        "misfits_dropped",
        "team_package",
        "windows_with_majority_label",
    ],
)
def test_the_leak_is_blamed_and_its_mended_twin_passes(name, run_check, tmp_path):
    files["write_data"](tmp_path / "data")
    leak, clean = (
        files["write_case"](files["CASES"] / f"{name}.case", v, tmp_path) for v in ("leak", "clean")
    )
    options = {"groups": "donor"} if leak["args"] else {}
    found = run_check(file=leak["file"], **options)
    assert found.status == "leak"
    assert str(found.findings[0].line) in leak["lines"].split()
    assert (found.findings[0].file == leak["file"]) == (name != "team_package")
    assert run_check(file=clean["file"], **options).status == "clean"


SCRIPT = """\
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
df = pd.read_csv("rows.csv")
df = df.dropna()
train, test = train_test_split(df, test_size=8)
train = {}
print(((Ridge().fit(train[["x"]], train.y).predict(test[["x"]]) - test.y) ** 2).mean())
"""


@pytest.mark.parametrize("spelling", spellings["SPELLINGS"])
def test_another_spelling_gets_the_same_verdict(spelling, run_check):
    pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["x", "y"]).to_csv("rows.csv")
    for training, status in (("train", "clean"), ("df", "leak")):
        assert run_check(spellings["respelled"](SCRIPT.format(training), spelling)).status == status
