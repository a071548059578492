import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

from protocol_audit import AuditError, load_audit
from protocol_audit.engine import store

pytestmark = pytest.mark.usefixtures("no_report")


@pytest.fixture(scope="module")
def kept():
    return {}


@pytest.fixture
def first(project, no_report, kept):
    """The result of an honest run, whose store is in the project. It is run only once."""
    path = project.out / store.FILE
    if not kept:
        kept["result"] = project.run(out=project.out, protocols="internal")
        kept["store"] = path.read_bytes()
        assert len(project.fits()) == 8
    project.out.mkdir(exist_ok=True)
    path.write_bytes(kept["store"])
    return kept["result"]


def test_a_second_run_fits_only_its_spot_check(project, first):
    assert_frame_equal(project.run(out=project.out, protocols="internal").scores, first.scores)
    assert [split for split, _ in project.fits()] == [1]


def test_only_what_is_new_is_computed(project, first):
    project.run("stump", "tree", out=project.out, protocols="internal")
    assert len(project.fits()) == 1 + 8

    scores = project.run(out=project.out).scores
    params = scores.pivot(index="split", columns="protocol", values="params")
    fitted, changed = [split for split, _ in project.fits()][1:], params["median"] != params["internal"]
    assert fitted == list(params.index[changed])

    project.run(
        data={"more": (project.X + 1, project.y), "rows": project.data}, out=project.out, protocols="internal"
    )
    assert len(project.fits()) == 1 + 8
    assert_frame_equal(scores, project.run().scores)


@pytest.mark.parametrize(
    "change", ["data", "splits", "grid", "source", "version", "seed", "scoring", "preprocess"]
)
def test_nothing_stale_is_reused(project, first, monkeypatch, change):
    settings = {
        "seed": {"seed": 1},
        "scoring": {"scoring": "f1"},
        "preprocess": {"preprocess": "standard"},
    }.get(change, {})
    if change == "data":
        project.X[89, 4] += 1e-9
        np.savez(project.data, x=project.X, y=project.y)
    elif change == "splits":
        project.splits = [(train, test[1:]) for train, test in project.splits]
    elif change == "version":
        monkeypatch.setattr("sklearn.__version__", "0.0")
    elif change in ("grid", "source"):
        old, new = ("3, None", "4, None") if change == "grid" else ("fit(X, y)", "fit(X * 1, y)")
        project.model.write_text(project.model.read_text().replace(old, new))
    project.run(out=project.out, protocols="internal", splits=3, **settings)
    assert len(project.fits()) == 3


class Shifted(LogisticRegression):
    """It reads a setting that no key holds. A small one moves its probabilities, and no prediction."""

    def fit(self, X, y):
        if os.environ["SHIFT"] == "fail":
            raise OSError("the server is down")
        super().fit(X, y)
        self.intercept_ += float(os.environ["SHIFT"])
        return self


@pytest.mark.parametrize("shift", ["3", "0.00001"])
def test_a_learner_that_has_changed_unseen_starts_afresh(project, monkeypatch, shift):
    def run(shift, **settings):
        monkeypatch.setenv("SHIFT", shift)
        return project.run(Shifted(), **{"protocols": "internal", "out": project.out} | settings)

    before = run("0")
    run(shift, splits=2)  # which must also discard the splits that it has no use for
    after = run(shift)
    assert_frame_equal(after.predictions, run(shift, out=None).predictions, check_exact=True)
    assert not after.predictions.equals(before.predictions)


def test_a_spot_check_that_fails_discards_nothing(project, monkeypatch):
    monkeypatch.setenv("SHIFT", "0")
    project.run(Shifted(), protocols="internal", out=project.out)
    stored = _execute(project.out, "SELECT * FROM outcomes")
    monkeypatch.setenv("SHIFT", "fail")
    with pytest.raises(AuditError, match="the server is down"):
        project.run(Shifted(), protocols="internal", out=project.out)
    assert _execute(project.out, "SELECT * FROM outcomes") == stored


def test_a_report_is_rebuilt_without_learner_or_data(project):
    result = project.run("tree", "stump", out=project.out, claims="tree beats stump")
    project.model.unlink()
    project.data.unlink()
    again = load_audit(project.out)
    assert_frame_equal(again.scores, result.scores)
    assert (again.verdict, again.findings, again.answers) == (result.verdict, result.findings, result.answers)
    wide, narrow = (audit.differences.iloc[0] for audit in (again, load_audit(project.out, alpha=0.5)))
    assert wide.low < narrow.low < narrow.high < wide.high


def test_a_second_run_on_the_folder_is_refused(project, first):
    with store.open_store(project.out), pytest.raises(AuditError, match="Another run"):
        project.run(out=project.out)
    assert_frame_equal(load_audit(project.out).scores, first.scores)


def test_a_full_disk_loses_nothing_that_was_stored(project, monkeypatch):
    add = store.Store.add

    def add_to_a_small_disk(self, cell, task, outcome):
        if (project.folder / "fits.log").read_text().count("\n") == 4:
            self._connection.execute("PRAGMA max_page_count = 1")  # SQLite reads this as "no more pages"
            task += " " * 10_000  # more than the free space in the pages that it has
        add(self, cell, task, outcome)

    with monkeypatch.context() as patch, pytest.raises(AuditError, match="disk is full"):
        patch.setattr(store.Store, "add", add_to_a_small_disk)
        project.run(out=project.out, protocols="internal")
    done = len(project.fits())
    resumed = project.run(out=project.out, protocols="internal")
    assert done == 4
    assert len(project.fits()) == 1 + 8 - (done - 1)
    assert_frame_equal(resumed.scores, project.run(protocols="internal").scores)


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 99", "newer"), ("PRAGMA application_id = 0", "not a store")],
)
def test_a_store_that_is_not_ours_to_read_is_left_alone(project, first, statement, message):
    path = project.out / store.FILE
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(statement)
    before = path.read_bytes()
    with pytest.raises(AuditError, match=message):
        project.run(out=project.out)
    assert path.read_bytes() == before


def test_a_damaged_or_absent_store(project):
    with pytest.raises(AuditError, match=r"no store\.sqlite"):
        load_audit(project.folder)
    (project.folder / store.FILE).write_text("not a database, though long enough to be taken for one" * 9)
    with pytest.raises(AuditError, match="damaged"):
        load_audit(project.folder)


def _execute(folder, *statement):
    with closing(sqlite3.connect(folder / store.FILE, isolation_level=None)) as connection:
        return connection.execute(*statement).fetchall()


@pytest.mark.parametrize("garbled", ['{"setting": {', b"\xff\xfe", "[]", '{"setting": {}, "score": "x"}'])
def test_a_garbled_outcome_is_done_again_and_the_rest_is_kept(project, first, garbled):
    _execute(project.out, "UPDATE outcomes SET outcome = CAST(? AS TEXT) WHERE rowid = 3", [garbled])
    assert_frame_equal(project.run(out=project.out, protocols="internal").scores, first.scores)
    assert len(project.fits()) == 1 + 1


@pytest.mark.parametrize("garbled", ['{"title": ', b"\xff\xfe", "3", '{"title": ""}'])
def test_a_garbled_record_is_written_anew_from_the_stored_fits(project, first, garbled):
    _execute(project.out, "UPDATE last_run SET record = CAST(? AS TEXT)", [garbled])
    with pytest.raises(AuditError, match="Repeat that run's command: it keeps"):
        load_audit(project.out)
    project.run(out=project.out, protocols="internal")
    assert len(project.fits()) == 1
    assert_frame_equal(load_audit(project.out).scores, first.scores)


def test_a_store_cut_short_anywhere_opens_whole_or_says_what_can_be_kept(project, first):
    path = project.out / store.FILE
    whole = path.read_bytes()
    (project.out / "scores.csv").touch()
    for length in range(50, len(whole), 997):
        path.write_bytes(whole[:length])
        try:
            assert_frame_equal(load_audit(project.out).scores, first.scores)
        except AuditError as error:
            assert "can be kept" in str(error) or "Repeat its command" in str(error)
