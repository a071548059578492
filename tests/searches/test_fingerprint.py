import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import loguniform
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.svm import SVC

from protocol_audit.learners import BUILTIN_NAMES
from protocol_audit.searches import load_learners
from protocol_audit.searches.fingerprint import UNREPEATABLE, fingerprint, installed_file, package_digests

MODEL = """
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

SHIFT = 1

def helper(x):
    return x + SHIFT

class Mine(ClassifierMixin, BaseEstimator):
    def __init__(self, size=1):
        self.size = size

    def fit(self, X, y):
        self.value_ = helper(self.size) * 2
        return self

mine = GridSearchCV(Mine(), {"size": [1, 2]})
other = GridSearchCV(SVC(), {"C": [1, 2], "kernel": list({"rbf"})})
"""


def key_of(tmp_path, source, name="mine"):
    (tmp_path / "model.py").write_text(source)
    return fingerprint(load_learners(f"{tmp_path / 'model.py'}:{name}")[name])


@pytest.mark.parametrize(
    ("old", "new"),
    [("SHIFT = 1", "SHIFT = 2"), ("x + SHIFT", "x - SHIFT"), ("* 2", "* 3"), ("[1, 2]})", "[1, 3]})")],
)
def test_any_edit_that_the_learner_reaches_changes_it(tmp_path, old, new):
    assert key_of(tmp_path, MODEL) != key_of(tmp_path, MODEL.replace(old, new))


def test_a_notebooks_values_count_and_its_other_variables_do_not():
    def key(cells):
        notebook = {"__name__": "notebook"}
        exec(f"def shift(X): return X + SHIFT\n{cells}", notebook)
        return fingerprint(notebook["shift"])

    assert key("SHIFT = 1") == key("SHIFT = 1; other = 2") != key("SHIFT = 2")
    nested = "def shift(X): return [x + SHIFT for x in X]\n"
    assert key(f"{nested}SHIFT = 1") != key(f"{nested}SHIFT = 2")


def test_a_function_put_into_a_librarys_class_counts(monkeypatch):
    before = fingerprint(SVC())
    monkeypatch.setattr(SVC.__mro__[1], "predict", lambda self, X: 0)
    assert fingerprint(SVC()) != before


def test_it_is_the_same_in_another_process(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    code = (
        "from protocol_audit.searches import load_learners\n"
        "from protocol_audit.searches.fingerprint import fingerprint\n"
        f"print(fingerprint(load_learners([*{BUILTIN_NAMES}, {str(tmp_path / 'model.py:mine')!r}])))"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == fingerprint(load_learners([*BUILTIN_NAMES, str(tmp_path / "model.py:mine")]))


def test_it_survives_fitting_and_pickling(tmp_path):
    import cloudpickle
    from sklearn.base import clone

    (tmp_path / "model.py").write_text(MODEL)
    learners = load_learners(["krr", str(tmp_path / "model.py:mine")])
    before = fingerprint(learners)
    cloudpickle.loads(cloudpickle.dumps(learners))
    clone(learners["KRR"]).fit(np.arange(20.0).reshape(10, 2), np.arange(10) % 2)
    assert fingerprint(learners) == before


def test_settings_that_a_repr_would_hide_count():
    def search(high=10, folds=3):
        return RandomizedSearchCV(SVC(), {"C": loguniform(1, high)}, cv=KFold(folds))

    grid = np.arange(1.0, 5000)
    changed = grid.copy()
    changed[2500] += 1
    assert fingerprint(search()) == fingerprint(search())
    assert len({fingerprint(search()), fingerprint(search(high=11)), fingerprint(search(folds=4))}) == 3
    assert fingerprint(GridSearchCV(SVC(), {"C": grid})) != fingerprint(GridSearchCV(SVC(), {"C": changed}))


def test_one_changed_cell_changes_a_table():
    table = pd.DataFrame({"a": [1.0, 2.0], "b": ["x", "y"], "c": pd.Categorical(["u", "v"])})
    variants = [
        table,
        table.assign(a=[1.0, 2.5]),
        table.assign(b=["x", "z"]),
        table.assign(c=table["c"][::-1].values),
    ]
    assert fingerprint(table) == fingerprint(table.copy())
    assert len({fingerprint(variant) for variant in variants}) == 4


def test_what_cannot_be_read_is_never_taken_for_the_same():
    with Path(__file__).open() as file:
        assert fingerprint({"log": file}) != fingerprint({"log": file})
        assert fingerprint({file}).startswith(UNREPEATABLE)


def test_a_library_version_counts(monkeypatch):
    before = fingerprint(SVC())
    monkeypatch.setattr("sklearn.__version__", "0.0")
    assert fingerprint(SVC()) != before


def test_a_functions_attributes_count(tmp_path):
    source = MODEL.replace("class Mine", "helper.factor = 1\n\nclass Mine")
    assert key_of(tmp_path, source) != key_of(tmp_path, source.replace("factor = 1", "factor = 2"))


def test_all_of_an_installed_packages_source_counts(tmp_path, monkeypatch):
    package = tmp_path / "site-packages" / "late_package"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(
        "def fit():\n    from late_package import helper\n    return helper.VALUE"
    )
    monkeypatch.syspath_prepend(package.parent)
    keys = set()
    for value in ("1", "22"):
        (package / "helper.py").write_text(f"VALUE = {value}")
        keys.add(fingerprint(import_module("late_package").fit))
        # Forget what a new process would not know.
        for name in ("late_package", "late_package.helper"):
            sys.modules.pop(name, None)
        package_digests.cache_clear()
        installed_file.cache_clear()
    assert len(keys) == 2
