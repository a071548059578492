"""What version 0.1.0 stored still opens, and what it offered is still there. See `contract.py`."""

import json
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from protocol_audit import compare, load_audit
from protocol_audit.audits.record import upgraded
from protocol_audit.engine.store import open_store

MADE = Path(__file__).parent / "made"
PROMISED = json.loads((MADE / "promised.json").read_bytes())
contract = SimpleNamespace(**runpy.run_path(str(MADE.parent / "contract.py")))


@pytest.fixture(scope="module")
def results():
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(MADE)
        yield contract.results()


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(MADE / "run", tmp_path / "run")


def stored_scores():
    return pd.read_csv(MADE / "run/scores.csv")


@pytest.mark.parametrize("kind", PROMISED["keys"])
def test_released_json_keys_are_still_written(results, kind):
    assert sorted(set(PROMISED["keys"][kind]) - contract.written_keys(results[kind])) == []


@pytest.mark.parametrize("kind", PROMISED["attributes"])
def test_results_keep_their_attributes(results, kind):
    assert sorted(set(PROMISED["attributes"][kind]) - contract.attribute_paths(results[kind])) == []


def test_released_calls_still_bind():
    signatures = contract.signatures()
    assert sorted(PROMISED["signatures"].keys() - signatures.keys()) == []
    for name, released in PROMISED["signatures"].items():
        if released is not None:
            now = signatures[name]
            assert now["positional"][: len(released["positional"])] == released["positional"], name
            assert set(released["keyword"]) <= {*now["positional"], *now["keyword"]}, name
            assert set(now["required"]) <= set(released["required"]), name


def test_released_flags_still_exist():
    assert sorted(set(PROMISED["flags"]) - contract.flags()) == []


def test_the_store_opens_whole(folder):
    released = json.loads((folder / "report.json").read_bytes())
    result = load_audit(folder)
    pd.testing.assert_frame_equal(result.scores, stored_scores(), check_dtype=False)
    assert {(bias.method, bias.protocol): bias.mean for bias in result.bias} == pytest.approx(
        {(bias["method"], bias["protocol"]): bias["mean"] for bias in released["bias"]}
    )
    assert {name: dict(comparison.ranks) for name, comparison in result.comparisons.items()} == {
        comparison["id"]: comparison["ranks"] for comparison in released["comparisons"]
    }
    assert len(result.answers) == 1
    shown = contract.key_paths(released) & set(PROMISED["keys"]["run"])
    assert sorted(shown - contract.written_keys(result)) == []


def test_a_store_without_fits_for_other_groups_keeps_its_verdicts(folder):
    released = json.loads((folder / "report.json").read_bytes())
    result = load_audit(folder)
    for before, now in zip(released["bias"], result.bias, strict=True):
        assert (now.p, now.holm_p, now.at_most) == pytest.approx(
            (before["p"], before["holm_p"], before["at_most"])
        )
        assert now.flatters == before["flatters"]
    assert {bias.expected for bias in result.bias if bias.protocol == "median"} == {None}


def test_the_store_of_one_data_set_opens_whole(tmp_path):
    folder = shutil.copytree(MADE.with_name("one-dataset") / "run", tmp_path / "run")
    released = json.loads((folder / "report.json").read_bytes())
    result = load_audit(folder)
    pd.testing.assert_frame_equal(result.scores, pd.read_csv(folder / "scores.csv"), check_dtype=False)
    assert len(result.predictions) == 2 * 195
    assert len(result.answers) == len(released["claims"])
    for key, names, numbers in [
        ("estimates", "method protocol metric", "score pooled"),
        ("optimism", "method protocol metric", "shift mean p repeats"),
        ("differences", "better worse metric", "mean"),
    ]:
        tables = pd.DataFrame(released[key]), getattr(result, key)
        before, now = (table.set_index(names.split())[numbers.split()].sort_index() for table in tables)
        pd.testing.assert_frame_equal(before, now, check_dtype=False)


def test_a_stored_run_with_conovers_test_opens_with_dunns(folder):
    with open_store(folder) as store:
        record = store.last_run()
        record["analysis"]["test"] = "conover"
    record = upgraded(record)
    assert record["analysis"]["test"] == "dunn"
    assert "Conover" in record["notes"][-1]
    assert upgraded(record) == record


def test_the_study_file_gives_the_same_scores(results):
    keys = ["dataset", "method", "protocol", "split"]
    both = stored_scores().merge(results["run"].scores, on=keys, how="outer", suffixes=("_released", ""))
    assert both["n_train"].tolist() == both["n_train_released"].tolist()
    # A tree on fixed splits is exact. The kernel machine's optimiser may stop elsewhere within its tolerance.
    tree = both[both["method"] == "Tree"]
    assert tree["score"].tolist() == pytest.approx(tree["score_released"].tolist())
    assert both["score"].mean() == pytest.approx(both["score_released"].mean(), abs=0.5)


def test_compare_reads_the_scores(folder):
    result = compare(folder / "scores.csv")
    assert sorted(result.scores["score"]) == pytest.approx(sorted(stored_scores()["score"]))


def test_the_baseline_still_excuses_its_leak(results):
    assert [finding.kind for finding in results["check"].findings] == ["leak"]
    assert results["check"].exit_status == 0
