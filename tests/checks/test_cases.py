"""Pairs of scripts that differ in a leak. benchmarks/check_leak_cases.py runs all of them."""

import runpy
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
files = runpy.run_path(str(BENCHMARKS / "leak_case_files.py"))
respelled = runpy.run_path(str(BENCHMARKS / "leak_case_spellings.py"))["respelled"]


@pytest.mark.parametrize(
    "name",
    [
        "autoregression_in_blocks",
        "best_f1_on_curve",
        "donors_hand_made_model",
        "hand_stratified_split_encoding",
        "lags_renamed_and_joined",
        "mean_of_last_week",
        "misfits_dropped",
        "team_package",
        "tomorrows_open",
        "walk_forward_pooled",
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


@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        ("tomorrows_open", "arrays"),
        ("bias_correction", "row-by-row"),
        ("lags_shuffled", "in-place"),
        ("jitter_augmentation", "by-index"),
        ("rule_with_a_cutoff", "in-function"),
    ],
)
def test_another_spelling_gets_the_same_verdict(name, spelling, run_check, tmp_path):
    files["write_data"](tmp_path / "data")
    for verdict in ("leak", "clean"):
        case = files["write_case"](files["CASES"] / f"{name}.case", verdict, tmp_path)
        assert run_check(respelled((tmp_path / case["file"]).read_text(), spelling)).status == verdict
