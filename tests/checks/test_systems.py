"""A script that runs by itself also runs under the check, on other systems and for ordinary users.

Each system is imitated by code that the host process runs as it starts.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest

from protocol_audit.checks.run import kernel
from protocol_audit.checks.run.runner import Runner

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="imitates other systems on Linux")

KERNEL = "import os\nfrom protocol_audit.checks.run import kernel\nreal = kernel._call\n"
SYSTEMS = {
    "windows": KERNEL
    + """
kernel._call = lambda *_: -1
def refuse(*_):
    raise OSError(22, "A required privilege is not held by the client")
os.symlink = refuse
del os.fork
os.environ["PYTHONIOENCODING"] = "cp1252"
import sys
sys.stdin.reconfigure(encoding="cp1252")
""",
    # Ubuntu 24.04 grants a user namespace, and then refuses to say who the user is in it.
    "ubuntu": KERNEL + "kernel.enter_private_mounts = lambda: real('unshare', 0x10000000) > 0\n",
    # Root, as an ordinary user: its namespace knows no other user and no other group.
    "user": KERNEL + "kernel._call = lambda *a: -1 if a == ('unshare', kernel._NEW_MOUNTS) else real(*a)\n",
}


@pytest.fixture
def runner(request, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("José")
    (folder / "sitecustomize.py").write_text(SYSTEMS[request.param])
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    with Runner() as started:
        yield started


@pytest.mark.parametrize("runner", ["windows", "ubuntu"], indirect=True)
def test_without_a_view_the_script_still_has_its_surroundings(run_check, project, sound, monkeypatch):
    project("data/note.txt", "beside the project")
    script = f"""{sound}
import os, pathlib
assert os.getuid() == {os.getuid()}
assert os.path.exists("../data/note.txt") and open("../data/note.txt").read() == "beside the project"
os.makedirs(pathlib.Path.home() / "library_data")
"""
    monkeypatch.chdir(Path(project("work/script.py", script)).parent)
    checked = run_check()
    assert checked.status == "clean", checked
    assert not (Path.home() / "library_data").exists()


def test_the_host_does_a_job_unless_this_process_has_the_libraries(shared_runner, monkeypatch):
    monkeypatch.delitem(sys.modules, "sklearn", raising=False)
    assert shared_runner.compute(os.getpid, float("inf")) != os.getpid()
    with pytest.raises(ValueError, match="invalid literal"):
        shared_runner.compute(partial(int, "x"), float("inf"))
    monkeypatch.setitem(sys.modules, "sklearn", None)
    assert shared_runner.compute(os.getpid, float("inf")) == os.getpid()


@pytest.mark.parametrize("runner", ["user"], indirect=True)
def test_an_ordinary_user_writes_to_team_folders_and_renames_folders(run_check, project, sound):
    has_namespaces = shutil.which("unshare") and not subprocess.run(["unshare", "-Ur", "true"]).returncode
    if not (has_namespaces and kernel.knows_all_users() and os.geteuid() == 0):
        pytest.skip("needs user namespaces, and root to give files away")
    log = Path(project("team/results/log.txt", "old"))
    for path in (log, *log.parents[:2]):
        os.chown(path, 0, 100)
    project("runs/1/score.txt", "old")
    writes = f"""
import os
open({str(log.absolute())!r}, "a").write("new")
np.save("team/results/weights.npy", X)
os.rename("runs", "runs.old")
assert os.listdir("runs.old") == ["1"] and not os.path.exists("runs")
"""
    checked = run_check(sound + writes)
    assert checked.status == "clean", checked
    assert log.read_text() == "old" and Path("runs").exists()
