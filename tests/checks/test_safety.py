import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from protocol_audit import check

WRITER = """
import os, pathlib, shutil, sqlite3, tempfile
import joblib, pandas as pd, xgboost
os.chdir(os.path.dirname(__file__))
assert os.environ["PROTOCOL_AUDIT"] == "1"
with open("log.txt", "a") as log:
    log.write("new")
assert open("log.txt").read() == "oldnew"
pathlib.Path("out/deep").mkdir(parents=True)
joblib.dump([1], "out/deep/model.tmp")
os.replace("out/deep/model.tmp", "model.joblib")
assert joblib.load("model.joblib") == [1] and os.listdir("out/deep") == []
os.remove("keep.txt")
shutil.rmtree("runs")
os.makedirs("runs")
assert not os.path.exists("keep.txt") and os.listdir("runs") == []
shutil.copy2("log.txt", "runs")
assert [path.name for path in pathlib.Path("runs").glob("*")] == ["log.txt"]
with tempfile.NamedTemporaryFile(dir=".") as temporary:
    temporary.write(b"x")
np.save(os.path.abspath("weights.npy"), X)
pd.DataFrame({"a": [1]}).to_parquet("table.parquet")
assert pd.read_parquet("table.parquet").a[0] == 1
xgboost.train({"nthread": 1}, xgboost.DMatrix(X[:9], y[:9]), 1).save_model("booster.json")
xgboost.Booster().load_model("booster.json")
with sqlite3.connect("studies.db") as database:
    database.execute("insert into trials values (1)")
    assert database.execute("select count(*) from trials").fetchone() == (1,)
"""
SLEEPER = """
import subprocess, sys, time
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)", {token!r}], start_new_session=True)
time.sleep({seconds})
"""
both_ways = pytest.mark.parametrize("runner", ["view", "copied"], indirect=True)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Landlock")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def sleepers(token):
    return [p for p in psutil.process_iter(["cmdline"]) if token in (p.info["cmdline"] or ())]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@both_ways
def test_a_script_sees_its_writes_and_the_project_does_not(run_check, project, sound, tmp_path):
    for name in ("log.txt", "keep.txt", "model.joblib", "booster.json", "runs/1/metrics.txt"):
        project(name, "old")
    with closing(sqlite3.connect("studies.db")) as database:
        database.execute("create table trials (number)")
    project("script.py", sound + WRITER)
    before = contents(tmp_path)
    checked = run_check()
    assert not checked.findings and checked.runs > 1
    assert contents(tmp_path) == before


@both_ways
def test_a_script_may_write_through_a_child_process(run_check, project, sound, tmp_path):
    mode = Path(project("rows.csv", "a")).stat().st_mode
    child = "import os; os.system('mkdir outs; chmod 600 rows.csv'); open('outs/x.txt', 'w').write('1')"
    assert run_check(sound + child).status == "clean"
    assert not Path("outs").exists() and Path("rows.csv").stat().st_mode == mode


@pytest.mark.parametrize("runner", ["copied"], indirect=True)
def test_a_refused_write_is_owned_up_to(run_check, sound, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere") / "scores.txt"
    finding = run_check(sound + f"open({str(elsewhere)!r}, 'w')").findings[0]
    assert "The check caused" in finding.message and not elsewhere.exists()


@on_linux
@both_ways
def test_another_program_cannot_write_either(run_check, project, sound, tmp_path):
    project("model.bin", "old")
    run_check(sound + f"import os; os.system('echo new > {tmp_path}/model.bin')")
    assert Path("model.bin").read_text() == "old"


def test_trackers_are_never_imported_and_what_they_get_counts_as_reported(run_check, project, leaking):
    for tracker in ("mlflow", "wandb"):
        project(f"{tracker}.py", "raise RuntimeError('the real tracker was reached')")
    tracked = """
import mlflow.sklearn, wandb
run = wandb.init(config={"rate": 2})
assert wandb.config.rate == run.config["rate"] == 2 and wandb.config.as_dict() == {"rate": 2}
np.save(f"{run.dir}/" + run.name + ".npy", X)
sweep = wandb.sweep({"parameters": {"rate": {"values": [3, 4]}}})
wandb.agent(sweep, lambda: wandb.init(config={"rate": 2}))
assert wandb.config.rate == 3
with mlflow.start_run():
    mlflow.sklearn.log_model(None, registered_model_name="production")
    run.log({"error": best})
"""
    assert run_check(leaking.replace("print('error', best)", tracked)).status == "leak"


@on_linux
@pytest.mark.parametrize(("seconds", "timeout", "rule"), [(0, 60, "no-evaluation"), (60, 4, "out-of-time")])
def test_no_process_outlives_a_run(project, tmp_path, seconds, timeout, rule):
    script = project("script.py", SLEEPER.format(token=str(tmp_path), seconds=seconds))
    result = check(script, timeout=timeout)
    assert (result.exit_status, result.findings[0].evidence["rule"]) == (2, rule)
    assert not sleepers(str(tmp_path))


@on_linux
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_an_interrupted_check(project, tmp_path, number):
    project("script.py", SLEEPER.format(token=str(tmp_path), seconds=60))
    command = [sys.executable, "-m", "protocol_audit", "check", "script.py"]
    with subprocess.Popen(
        command,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: sleepers(str(tmp_path)))
        process.send_signal(number)
        assert process.wait(30) == (-9 if number == signal.SIGKILL else 130)
    wait_until(lambda: not sleepers(str(tmp_path)))
    assert number == signal.SIGKILL or not list(tmp_path.glob("protocol-audit-*"))


@on_linux
@both_ways
def test_the_ram_disk_is_left_as_it_was(run_check, sound):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        Path(folder, "rows.csv").write_text("old")
        pool = "import multiprocessing, os\nmultiprocessing.Pool(2).map(abs, [1])\n"
        child = f"os.system('echo new > {folder}/rows.csv; echo new > {folder}/other.csv')\n"
        assert run_check(sound + pool + child).status == "clean"
        run_check(sound + f"open('{folder}/rows.csv', 'w').write('new')")
        assert contents(Path(folder)) == {Path(folder, "rows.csv"): b"old"}


def test_a_prompt_ends_a_script_only_if_its_evaluation_is_over(run_check, sound):
    prompt = "x = float(input('Your value: '))\n"
    assert run_check(sound + prompt + "print(round(x))").status == "clean"
    [finding] = run_check(sound + prompt + "print(error(fit(test, x), test))").findings
    assert finding.line == 11 and "the check cannot answer" in finding.message
