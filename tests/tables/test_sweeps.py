"""Exports of experiment trackers, and the runs of a sweep."""

import numpy as np
import pandas as pd
import pytest

from protocol_audit.errors import AuditError, NeedsFlags

RNG = np.random.default_rng(0)
INDEX = pd.MultiIndex.from_product(
    [["alder", "birch"], ["SVM", "RF"], range(4)], names=["dataset", "model", "n"]
)
RUNS = pd.DataFrame(
    {
        "eta": 10 ** RNG.uniform(-4, -1, 16),
        "val_loss": RNG.uniform(size=16),
        "test_acc": RNG.uniform(0.7, 0.9, 16),
    },
    INDEX,
).reset_index()
CELLS = RUNS.groupby(["dataset", "model"])
BY_VALIDATION = RUNS.loc[CELLS["val_loss"].idxmin()].set_index(["dataset", "model"])["test_acc"]
PLAIN = RUNS.drop(columns="n")
NAMES = [f"sunny-sweep-{n}" for n in RUNS.index]

EXPORTS = {
    "plain": PLAIN,
    "numbered trials": RUNS.rename(columns={"n": "trial"}),
    "MLflow's search_runs": pd.concat(
        [PLAIN.iloc[:, :3].add_prefix("params."), PLAIN.iloc[:, 3:].add_prefix("metrics.")], axis=1
    ).assign(run_id=NAMES, experiment_id=7, status="FINISHED"),
    "MLflow's page": PLAIN.assign(**{"Run ID": NAMES, "Duration": "2.1s", "Status": "FINISHED"}).to_csv(
        index=False
    ),
    "W&B's page": PLAIN.assign(
        Name=NAMES, State="finished", Notes="-", Created="2025-01-01", Runtime=31
    ).to_csv(index=False, quoting=1),
    "W&B's script": pd.DataFrame(
        {
            "summary": PLAIN.iloc[:, 3:]
            .assign(_step=9, other=np.nan, recalls=[[np.nan, 1.0]] * 16)
            .to_dict("records"),
            "config": PLAIN.iloc[:, :3].to_dict("records"),
            "name": NAMES,
        }
    ).to_csv(),
}


@pytest.mark.parametrize("table", EXPORTS.values(), ids=EXPORTS)
def test_a_sweep_is_not_averaged_and_validation_picks_its_runs(read, cells, table):
    with pytest.raises(NeedsFlags, match=r"may be a sweep.*--select-by \S*val_loss"):
        read(table, metric="test_acc")
    reading = read(table, select_by="val_loss", higher_is_better=None)
    assert cells(reading) == BY_VALIDATION.to_dict()
    assert not reading.caveats


@pytest.mark.parametrize(
    ("table", "fair"), [(PLAIN, BY_VALIDATION), (PLAIN.drop(columns="val_loss"), CELLS["test_acc"].mean())]
)
def test_picking_by_the_test_score_is_best_on_test_with_its_optimism(read, table, fair):
    reading = read(table, select_by="test_acc")
    best = CELLS["test_acc"].max()
    assert set(reading.scores["protocol"]) == {"best-on-test"}
    assert sorted(reading.scores["score"]) == sorted(best)
    gains = (best - fair).groupby("model").mean()
    assert {each.method: each.gain for each in reading.optimism} == pytest.approx(gains.to_dict())
    assert f"{gains['SVM']:.3g} for SVM" in reading.caveats[0]


def test_runs_are_picked_within_each_fold(read):
    folds = PLAIN.assign(fold=RUNS["n"] % 2)
    chosen = folds.loc[folds.groupby(["dataset", "model", "fold"])["val_loss"].idxmin(), "test_acc"]
    assert sorted(read(folds, select_by="val_loss").scores["score"]) == sorted(chosen)


def test_settings_that_differ_from_fold_to_fold_are_no_sweep(read):
    table = RUNS.rename(columns={"n": "fold", "eta": "C"})
    assert len(read(table, metric="test_acc").scores) == 16


def test_numbered_runs_that_differ_in_another_column_are_not_averaged_unasked(read):
    table = RUNS.drop(columns="val_loss").rename(columns={"n": "run"})
    with pytest.raises(NeedsFlags, match="repeated runs, pass --exclude eta"):
        read(table, metric="test_acc")
    assert len(read(table, metric="test_acc", exclude=["eta"]).scores) == 16


def test_unfinished_runs_are_left_out_and_named(read):
    table = PLAIN.assign(run_id=NAMES, status=np.where(RUNS["n"], "FAILED", "FINISHED"))
    reading = read(table, metric="test_acc")
    assert list(reading.scores["score"]) == list(RUNS["test_acc"][::4])
    assert "12 of 16 runs" in reading.caveats[0]
    with pytest.raises(NeedsFlags, match="--select-by has no effect"):
        read(table, select_by="val_loss")


def test_runs_that_name_no_method_are_refused(read):
    with pytest.raises(AuditError, match="names no methods"):
        read(PLAIN.iloc[:, 3:].assign(run_id=NAMES, status="FINISHED"), metric="test_acc")
