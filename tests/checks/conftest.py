import textwrap
from contextlib import nullcontext
from pathlib import Path

import pytest

from protocol_audit.checks.records import Program
from protocol_audit.checks.run.runner import Runner
from protocol_audit.checks.script_check import check_program
from protocol_audit.checks.settings import Settings

# NumPy alone, so that a check starts in a fraction of a second.
RIDGE = """\
import numpy as np
rng = np.random.default_rng(0)
X = rng.normal(size=(90, 20))
y = X[:, 0] + rng.normal(size=90)
def fit(rows, penalty):
    return np.linalg.solve(X[rows].T @ X[rows] + penalty * np.eye(20), X[rows].T @ y[rows])
def error(w, rows):
    return np.mean((X[rows] @ w - y[rows]) ** 2)
train, test = np.arange(60), np.arange(60, 90)
"""


@pytest.fixture
def sound():
    return RIDGE + "print('error', error(fit(train, 1), test))\n"


@pytest.fixture
def leaking():
    """Line 10 chooses the penalty on the test rows."""
    return RIDGE + "best = min(error(fit(train, p), test) for p in (0.1, 10, 1000))\nprint('error', best)\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project as the working directory, and a function that writes a file there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)

    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text))
        return name

    write("pyproject.toml", "")
    return write


@pytest.fixture(scope="session")
def shared_runner():
    """One host for all tests, since each has to import the libraries."""
    with Runner() as shared:
        yield shared


@pytest.fixture
def runner(request, shared_runner, monkeypatch):
    """With the parameter "copied", it works as on systems where the kernel lays no view over a folder."""
    monkeypatch.setattr(shared_runner, "copy_files", getattr(request, "param", None) == "copied")
    return shared_runner


@pytest.fixture
def shared_host(runner, monkeypatch):
    """Lets `check` and the command use that host too."""
    monkeypatch.setattr("protocol_audit.checks.api.Runner", lambda: nullcontext(runner))


@pytest.fixture
def run_check(runner, project):
    """Checks code, or a file, in a host that the tests share. Leaks are sized only with `size=True`."""

    def run(code=None, file="script.py", **settings):
        if code is not None:
            project(file, code)
        program = Program("notebook" if file.endswith("ipynb") else "script", str(Path(file).absolute()))
        settings = {"size": False} | settings
        return check_program(program, Settings(Path.cwd(), **settings), runner, set())

    return run
