"""Pairs of scripts that differ in a leak. benchmarks/check_leak_cases.py runs all of them."""

import runpy
from pathlib import Path

import pytest

files = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "leak_case_files.py"))


@pytest.mark.parametrize(
    "name",
    [
        "adasyn_before_folds",
        "best_f1_on_curve",
        "files_between_stages",
        "forecast_rolling_mean",
        "generated_t_statistic",
        "hand_nested_cv",
        "hand_stratified_split_encoding",
        "loadtxt_hand_folds_oof",
        "native_xgboost_stopping",
        "npz_hand_ridge_penalty",
        "optuna_best_value",
        "parquet_class_experiment",
        "resample_minority",
        "split_seed_by_score",
        "table_then_winner",
        "team_package",
    ],
)
def test_the_leak_is_blamed_and_its_mended_twin_passes(name, run_check, tmp_path):
    files["write_data"](tmp_path / "data")
    leak, clean = (
        files["write_case"](files["CASES"] / f"{name}.case", v, tmp_path) for v in ("leak", "clean")
    )
    found = run_check(file=leak["file"])
    assert found.status == "leak"
    assert str(found.findings[0].line) in leak["lines"].split()
    assert (found.findings[0].file == leak["file"]) == (name != "team_package")
    assert run_check(file=clean["file"]).status == "clean"
