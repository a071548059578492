"""A learner in a user's file that logs every fit, and misbehaves on request."""

import shutil
import time

import numpy as np
import pytest
from sklearn.datasets import make_classification

from protocol_audit import audit

MODEL = """
import os, time
from pathlib import Path
import numpy as np
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import ExtraTreeClassifier

HERE = os.path.dirname(__file__)

class Tree(ExtraTreeClassifier):
    def fit(self, X, y, check_input=True):  # scikit-learn 1.6 insists on this argument
        print("chatter")
        if len(y) >= 50:  # a whole training set: split k has 49 + k rows
            split = len(y) - 49
            with open(os.path.join(HERE, "fits.log"), "a") as log:
                log.write(f"{split} {os.getpid()}\\n")
            if Path(HERE, f"raise-{split}").exists():
                raise ValueError("a bad split")
            if Path(HERE, f"die-{split}").exists():
                os._exit(9)
            while Path(HERE, f"hang-{split}").exists():
                time.sleep(0.02)
        return super().fit(X, y)

tree = GridSearchCV(Tree(), {"max_depth": [1, 3, None]}, cv=KFold(2, shuffle=True))
stump = Tree(max_depth=1)
"""


class Project:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"
        self.model, self.data = folder / "model.py", folder / "rows.npz"
        self.model.write_text(MODEL)
        self.X, self.y = make_classification(90, 5, flip_y=0.2, random_state=0)
        np.savez(self.data, x=self.X, y=self.y)
        orders = (np.random.default_rng(split).permutation(90) for split in range(8))
        self.splits = [(order[: 50 + index], order[60:]) for index, order in enumerate(orders)]

    def learners(self, *names):
        return [f"{self.model}:{name}" if name in ("tree", "stump") else name for name in names]

    def run(self, *names, **settings):
        defaults = {"data": str(self.data), "cv": self.splits, "lockbox": 0, "jobs": 1, "progress": False}
        return audit(self.learners(*names or ["tree"]), **defaults | settings)

    def fits(self):
        """The split and the process of every fit since the last call."""
        log = self.folder / "fits.log"
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return [tuple(map(int, line.split())) for line in lines]

    def wait_for_split(self, split):
        """The process that is fitting this split."""
        log, deadline = self.folder / "fits.log", time.monotonic() + 120
        while time.monotonic() < deadline:
            for line in log.read_text().splitlines() if log.exists() else []:
                if line.startswith(f"{split} "):
                    return int(line.split()[1])
            time.sleep(0.05)
        raise TimeoutError(f"split {split} was never fitted")


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """The same for every test, since what is stored holds for the model's file in its place."""
    return tmp_path_factory.mktemp("project")


@pytest.fixture
def project(folder):
    shutil.rmtree(folder)
    folder.mkdir()
    return Project(folder)


@pytest.fixture
def no_report(monkeypatch):
    """Drawing figures would take most of these tests' time."""
    monkeypatch.setattr("protocol_audit.report.result.Result.save", lambda self, out: out)
