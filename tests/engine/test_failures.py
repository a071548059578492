import sqlite3
from contextlib import closing

import pytest
from pandas.testing import assert_frame_equal
from sklearn import config_context

from protocol_audit import AuditError

pytestmark = pytest.mark.usefixtures("no_report")


def test_a_failed_split_is_named_and_loses_nothing_else(project):
    (project.folder / "raise-7").touch()
    with pytest.raises(
        AuditError, match=r"tree failed on rows, split 7: ValueError \(model.py, line \d+\): a bad split"
    ):
        project.run(out=project.out)
    project.fits()
    (project.folder / "raise-7").unlink()
    resumed = project.run(out=project.out)
    assert {split for split, _ in project.fits()} == {1, 7}  # the first is the spot check
    assert_frame_equal(resumed.scores, project.run().scores)


def test_the_trial_names_every_failure_before_the_long_run(project):
    (project.folder / "raise-1").touch()
    with pytest.raises(AuditError, match="did not start") as caught:
        project.run("tree", "stump", data={"one": project.data, "two": project.data})
    assert str(caught.value).count("a bad split") == 4
    assert [split for split, _ in project.fits()] == [1] * 4


def test_a_hang_and_a_crash_cost_their_splits_and_workers_change_no_score(project, capfd):
    whole = project.run("stump", "tree").scores
    capfd.readouterr()
    (project.folder / "hang-6").touch()
    (project.folder / "die-8").touch()
    result = project.run(jobs=2, timeout=5, keep_going=True)
    expected = whole.query("method == 'tree' and split not in (6, 8)").reset_index(drop=True)
    assert_frame_equal(result.scores, expected)
    messages = " ".join(finding.message for finding in result.findings)
    assert "split 6: it ran past the --timeout of 5 s" in messages
    assert "split 8: its worker died" in messages
    assert "Splits 6 and 8 of rows" in result.verdict
    assert not capfd.readouterr().out


def test_keep_going_keeps_the_comparison_paired(project):
    (project.folder / "raise-7").touch()
    result = project.run("tree", "krr", keep_going=True)
    splits = result.scores.groupby(["method", "protocol"])["split"].agg(list)
    assert splits.tolist() == [[1, 2, 3, 4, 5, 6, 8]] * 4


def test_a_failure_behind_a_further_draw_costs_only_that_draw(project):
    (project.folder / "raise-3").touch()
    result = project.run(protocols="first-split", keep_going=True, explain=True)
    assert sorted(set(result.scores["split"])) == [1, 2, 4, 5, 6, 7, 8]
    assert len(result.bias[0].luck.draws) == 4


def test_a_fit_that_swallows_ctrl_c_is_not_stored(project):
    swallowing = (
        "with __import__('contextlib').suppress(KeyboardInterrupt): __import__('signal').raise_signal(2)"
    )
    project.model.write_text(project.model.read_text().replace('print("chatter")', swallowing))
    with pytest.raises(KeyboardInterrupt):
        project.run(out=project.out)
    with closing(sqlite3.connect(project.out / "store.sqlite")) as store:
        assert store.execute("SELECT count(*) FROM outcomes").fetchone() == (0,)


def test_a_method_that_fails_everywhere_goes_and_the_rest_stays(project):
    for split in range(1, 9):
        (project.folder / f"raise-{split}").touch()
    result = project.run("tree", "krr", keep_going=True, claims="krr beats tree")
    assert set(result.scores["method"]) == {"KRR"}
    assert len(result.scores) == 16
    assert "tree failed on every split" in result.verdict
    assert "has no scores to answer it" in result.verdict
    with pytest.raises(AuditError, match="nothing is left"):
        project.run(keep_going=True)


def test_a_worker_that_grows_keeps_its_data_and_the_users_configuration(project):
    growing = "if split == 2: os.ballast = b'x' * 400_000_000; time.sleep(1.1)\n            with open("
    configured = "import sklearn; assert sklearn.get_config()['transform_output'] == 'pandas'"
    source = project.model.read_text().replace("with open(", growing).replace('print("chatter")', configured)
    project.model.write_text(source)
    with config_context(transform_output="pandas"):
        project.run(timeout=600, splits=3, protocols="internal")
    assert len({process for _, process in project.fits()}) == 1
