"""A leak does not pass because the author's last run has left its result in a file."""

import runpy
from pathlib import Path

import numpy as np
import pytest

START = """\
import os, joblib, numpy as np
from sklearn.linear_model import Ridge
from sklearn.feature_selection import SelectKBest, f_regression
def prepare(path):
    rows = np.loadtxt(path)
    X, y = rows[:, 1:], rows[:, 0]
    return SelectKBest(f_regression, k=5).fit(X[{seen}], y[{seen}]).transform(X), y
"""
END = "print('test R2', Ridge().fit(X[:40], y[:40]).score(X[40:], y[40:]))\n"
CACHES = {
    "joblib": "X, y = joblib.Memory('cache', verbose=0).cache(prepare)('rows.txt')\n",
    "if": "if not os.path.exists('ready.pkl'): joblib.dump(prepare('rows.txt'), 'ready.pkl')\n"
    "X, y = joblib.load('ready.pkl')\n",
    "try": """\
try:
    X, y = np.load('X.npy'), np.loadtxt('rows.txt')[:, 0]
except FileNotFoundError:
    X, y = prepare('rows.txt')
    np.save('X.npy', X)
""",
    "folder": """\
if not os.path.isdir('ready'):
    os.mkdir('ready')
    X, y = prepare('rows.txt')
    np.save('ready/X.npy', X)
    np.save('ready/y.npy', y)
X, y = np.load('ready/X.npy'), np.load('ready/y.npy')
""",
}


@pytest.fixture
def warmed(project):
    def run_plainly(cache, seen=":"):
        np.savetxt("rows.txt", np.random.default_rng(0).normal(size=(80, 60)))
        script = project("script.py", START.format(seen=seen) + CACHES[cache] + END)
        runpy.run_path(str(Path(script).absolute()), run_name="__main__")

    return run_plainly


@pytest.mark.parametrize(
    ("runner", "cache"), [*(("view", cache) for cache in CACHES), ("copied", "folder")], indirect=["runner"]
)
def test_a_warm_cache_hides_no_leak(run_check, warmed, tmp_path, cache):
    warmed(cache)
    before = sorted(tmp_path.rglob("*"))
    checked = run_check(size=False)
    assert checked.status == "leak", checked
    assert sorted(tmp_path.rglob("*")) == before


def test_a_pass_names_the_caches_that_were_rebuilt(run_check, warmed):
    warmed("try", seen=":40")
    checked = run_check()
    assert checked.status == "clean" and any(note.endswith(": X.npy.") for note in checked.verified), checked


def test_features_that_cannot_be_rebuilt_are_a_named_blind_spot(run_check, warmed):
    warmed("folder")
    Path("rows.txt").unlink()
    checked = run_check()
    assert checked.status == "clean" and any("X.npy" in note for note in checked.blind_spots), checked
