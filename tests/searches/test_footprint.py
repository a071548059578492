"""No stored result outlives an edit of the code behind it, however that code is reached."""

import sys
from importlib import import_module

import numpy as np
import pytest
from sklearn.svm import SVC

from protocol_audit import audit
from protocol_audit.searches import fingerprint
from protocol_audit.searches.fingerprint import Footprint, unchanged_code

MODEL = """
import importlib, runpy
from pathlib import Path
from sklearn.dummy import DummyClassifier

HELPER = Path(__file__).with_name("guesses.py")
{top}

class Guess(DummyClassifier):
    def predict(self, X):
        with HELPER.with_name("fits.log").open("a") as log:
            log.write("x")
        {body}
        return [guess] * len(X)

model = Guess()
"""
ROUTES = {
    "from": ("", "from guesses import GUESS as guess"),
    "importlib": ("", "guess = importlib.import_module('gues' + 'ses').GUESS"),
    "eval": ("", "guess = eval(\"__import__('guesses').GUESS\")"),
    "globals": ("from guesses import *", "guess = globals()['GUESS']"),
    "runpy": ("", "guess = runpy.run_path(str(HELPER))['GUESS']"),
    "exec": ("", "found = {}; exec(HELPER.read_text(), found); guess = found['GUESS']"),
    "attribute": ("importlib.guess = runpy.run_path(str(HELPER))['GUESS']", "guess = importlib.guess"),
}


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr("protocol_audit.report.result.Result.save", lambda self, out: out)
    monkeypatch.setattr("importlib.guess", None, raising=False)


def run(folder, learner=None, timeout=None):
    """The error on test rows that are all of class 1, and whether more than a spot check was computed."""
    X, y = np.arange(8.0)[:, None], np.arange(8) % 2
    settings = {"cv": [([0, 1, 2, 3], [5, 7]), ([0, 1, 4, 5], [3, 7])], "protocols": "internal", "lockbox": 0}
    learner = learner or f"{folder / 'model.py'}:model"
    result = audit(learner, (X, y), out=folder / "out", jobs=1, timeout=timeout, progress=False, **settings)
    computed = len((folder / "fits.log").read_text()) > 1
    (folder / "fits.log").unlink(missing_ok=True)
    return result.scores["score"].mean(), computed


def write(folder, route, guess):
    top, body = ROUTES[route]
    (folder / "model.py").write_text(MODEL.format(top=top, body=body))
    (folder / "guesses.py").write_text(f"GUESS = {guess}")


@pytest.mark.parametrize("route", ROUTES)
def test_an_edited_helper_is_run_again(folder, route):
    write(folder, route, 0)
    assert run(folder) == (100, True)
    write(folder, route, 1)
    assert run(folder) == (0, True)


def test_so_is_one_that_only_a_worker_imports(folder):
    write(folder, "importlib", 0)
    assert run(folder, timeout=600) == (100, True)  # which takes a worker
    assert "guesses" not in sys.modules
    (folder / "unrelated.py").write_text("GUESS = 2")
    assert run(folder) == (100, False)
    write(folder, "importlib", "1 ")
    assert run(folder) == (0, True)


def test_a_setting_that_the_file_reads_as_it_runs_counts(folder, monkeypatch):
    (folder / "model.py").write_text(MODEL.format(top="import os; guess = int(os.environ['GUESS'])", body=""))
    for guess, error in {"0": 100, "1": 0}.items():
        monkeypatch.setenv("GUESS", guess)
        assert run(folder) == (error, True)


def test_a_value_assigned_to_a_module_counts(folder):
    write(folder, "from", 0)
    learner, guesses = import_module("model").model, import_module("guesses")
    assert run(folder, learner) == (100, True)
    assert run(folder, learner) == (100, False)
    guesses.GUESS = 1
    assert run(folder, learner) == (0, True)


def test_the_version_of_every_loaded_library_counts(monkeypatch):
    recorded = Footprint(lambda X: X)
    with recorded.recording():
        import_module("jinja2")
    assert unchanged_code()(recorded.code)
    version = fingerprint.version_of
    monkeypatch.setattr(fingerprint, "version_of", lambda name: "0" if name == "jinja2" else version(name))
    assert not unchanged_code()(recorded.code)


def test_a_learner_without_code_of_the_users_depends_on_none():
    recorded = Footprint(SVC())
    with recorded.recording():
        pass
    assert not recorded.code
