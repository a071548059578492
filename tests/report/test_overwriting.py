"""No command replaces a file that it did not write."""

import itertools
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from protocol_audit import AuditError
from protocol_audit.cli import main
from protocol_audit.report.document import Document
from protocol_audit.report.overwriting import MANIFEST, check_out
from protocol_audit.report.writing import write_report

ROOT = Path(__file__).parents[2]
COMMANDS = {
    "run": ["run", "--data", "heart", "--splits", "5"],
    "compare": ["compare", f"{ROOT}/examples/compare/submission.txt", "--lower-is-better"],
    "check": ["check", f"{ROOT}/examples/check/tuned_on_test.py"],
    "tuning": ["tuning", f"{ROOT}/examples/tuning/cv_results.csv"],
    "simulate": ["simulate", "trunk"],
    "report": ["report", "elsewhere"],
}


def report(folder, answer="Fine.", **files):
    return write_report(Document("Title", [answer], [], {}, files), folder)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(ROOT / "tests/released/made/run", tmp_path / "run")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((command, "report.md") for command in COMMANDS),
        ("run", "scores.csv"),
        ("run", "figures/bias.png"),
        ("run", "figures/answer.svg"),
        ("run", "figures"),
        ("compare", "report-table.tex"),
        ("compare", "figures/diagram-reference.svg"),
        ("check", "report.sarif"),
        ("tuning", "report.json"),
        ("tuning", "figures/candidates.pdf"),
    ],
)
def test_every_command_refuses_before_it_works(tmp_path, command, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    done = CliRunner().invoke(main, [*COMMANDS[command], "--out", str(tmp_path)])
    assert done.exit_code == 2
    assert str(tmp_path / name) in done.stderr
    assert not done.stdout
    assert snapshot(tmp_path) == {tmp_path / name: b"mine"}


@pytest.mark.parametrize("name", ["report.md", "report.html", "report.json", "scores.csv"])
def test_saving_spares_a_file_that_was_changed(tmp_path, name):
    report(tmp_path, **{"scores.csv": "1"})
    with (tmp_path / name).open("a") as file:
        file.write(" ")
    before = snapshot(tmp_path)
    with pytest.raises(AuditError, match=f"{name}, which someone has changed"):
        report(tmp_path, "New.", **{"scores.csv": "2"})
    assert snapshot(tmp_path) == before
    (tmp_path / name).unlink()
    assert "New." in (report(tmp_path, "New.", **{"scores.csv": "2"}) / "report.md").read_text()


def test_a_changed_file_is_not_cleared_away_with_its_report(tmp_path):
    report(tmp_path, **{"report-table.tex": "ours"})
    (tmp_path / "report-table.tex").write_text("polished")
    report(tmp_path)
    assert (tmp_path / "report-table.tex").read_text() == "polished"


def test_scores_stay_ours_through_another_commands_report(tmp_path):
    report(tmp_path, **{"scores.csv": "1"})
    report(tmp_path)
    assert (report(tmp_path, **{"scores.csv": "2"}) / "scores.csv").read_text() == "2"


def test_a_link_is_not_replaced(tmp_path):
    (tmp_path / "report.md").symlink_to("unmounted/notes.md")
    with pytest.raises(AuditError, match="did not write"):
        report(tmp_path)


def test_our_own_file_is_spared_when_it_is_the_input(released):
    check_out(released, "compare", [released / "scores.csv"])
    for command, read in [("compare", "report-table.tex"), ("run", "../run/scores.csv"), ("run", ".")]:
        with pytest.raises(AuditError, match="which this command reads"):
            check_out(released, command, [released / read])


def test_a_folder_of_the_released_version_is_reused(released):
    check_out(released, "run")
    report(released)
    assert not (released / "report-table.tex").exists()
    assert (report(released, **{"scores.csv": "new"}) / "scores.csv").read_text() == "new"


@pytest.mark.parametrize("name", ["report.md", "report.html", "scores.csv"])
def test_a_report_without_a_manifest_is_set_aside_since_it_may_have_been_changed(released, name):
    (released / name).write_text("mine")
    check_out(released, "run")
    report(released, **{"scores.csv": "new"})
    assert (released / "earlier-report" / name).read_text() == "mine"
    assert (released / "store.sqlite").is_file()


def test_somebody_elses_report_json_vouches_for_nothing(tmp_path):
    (tmp_path / "report.json").write_text('{"accuracy": 0.9}')
    with pytest.raises(AuditError, match="did not write"):
        check_out(tmp_path, "run")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("has_earlier_report", [False, True])
def test_the_same_command_goes_on_after_a_kill_at_any_step_of_the_swap(tmp_path, has_earlier_report):
    def is_killed(folder, step):
        if child := os.fork():
            return os.waitpid(child, 0)[1] != 0
        steps = itertools.count()

        def dying(move):
            return lambda *paths: os._exit(9) if next(steps) == step else move(*paths)

        try:
            os.rename, os.replace = dying(os.rename), dying(os.replace)
            report(folder, "New.", **{"scores.csv": "2"})
        finally:
            os._exit(0)

    expected = {
        path.name: content
        for path, content in snapshot(report(tmp_path / "whole", "Last.", **{"scores.csv": "3"})).items()
    }
    for step in itertools.count():
        folder = tmp_path / str(step)
        if has_earlier_report:
            report(folder, **{"scores.csv": "1", "report-table.tex": "old"})
        if not is_killed(folder, step):
            break
        check_out(folder, "run")
        report(folder, "Last.", **{"scores.csv": "3"})
        assert {path.name: content for path, content in snapshot(folder).items()} == expected
    assert step > 5


def test_a_folder_copied_without_its_hidden_file_is_reused(tmp_path):
    report(tmp_path, "A's <b> & *c* beat_it.")
    (tmp_path / MANIFEST).unlink()
    assert "New." in (report(tmp_path, "New.") / "report.html").read_text()
