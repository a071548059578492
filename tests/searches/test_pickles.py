"""The user's code behaves on a worker as it does where it was imported."""

import shutil
from importlib import import_module

import cloudpickle
import numpy as np
import pytest
from loky import ProcessPoolExecutor

from protocol_audit.searches import adapt, load_learners
from protocol_audit.searches.pickles import pack, unpack

MODEL = """
import threading
from sklearn.preprocessing import FunctionTransformer
from parts.deep import constants

LOCK, MISSING = threading.Lock(), object()

def double(X):
    return 2 * X

def locked(X, default=MISSING):
    with LOCK:
        return constants.VALUE if default is MISSING else None

def count(X):
    global CALLS
    CALLS = 7

by_name = FunctionTransformer(lambda X: globals()["double"](X))
by_eval = FunctionTransformer(lambda X: eval("double")(X))
with_lock = FunctionTransformer(locked)
shared_global = FunctionTransformer(lambda X: count(X) or CALLS)
"""


@pytest.fixture(scope="module")
def worker():
    """Calls a packed transformer on the number 3, in a process that cannot import the user's files."""

    def call(content):
        value = unpack(content)
        return getattr(value, "estimator", value).transform(np.array([[3]]))

    with ProcessPoolExecutor(1) as process:
        process.submit(int).result()
        yield lambda content: process.submit(call, content).result()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def packed(folder, name):
    return pack(adapt(load_learners(f"{folder / 'model.py'}:{name}")[name]))


@pytest.mark.parametrize(
    ("name", "right"), [("by_name", 6), ("by_eval", 6), ("with_lock", 5), ("shared_global", 7)]
)
def test_a_file_is_whole_on_a_worker_that_lacks_it(worker, folder, name, right):
    write(folder, {"model.py": MODEL, "parts/deep/constants.py": "VALUE = 5"})
    content = packed(folder, name)
    shutil.rmtree(folder)
    assert worker(content) == right
    assert not cloudpickle.list_registry_pickle_by_value()


def test_what_a_file_does_to_a_library_is_done_there_too(worker, folder, monkeypatch):
    monkeypatch.setattr(np, "answer", None, raising=False)
    source = "import numpy\nfrom sklearn.preprocessing import FunctionTransformer\nnumpy.answer = 42\n"
    write(folder, {"model.py": source + "model = FunctionTransformer(lambda X: numpy.answer)"})
    assert worker(packed(folder, "model")) == 42


def test_values_assigned_after_the_import_travel(worker, folder):
    source = (
        "SHIFT = 0\nclass Step:\n    scale = 1\n    def transform(self, X): return X * self.scale + SHIFT"
    )
    write(folder, {"steps.py": source})
    steps = import_module("steps")
    steps.SHIFT, steps.Step.scale = 1, 10
    assert worker(pack(steps.Step())) == 31


def test_a_file_that_cannot_run_there_is_copied_instead(worker, folder):
    source = (
        "from pathlib import Path\nfrom sklearn.preprocessing import FunctionTransformer\n"
        "VALUE = int(Path(__file__).with_name('value.txt').read_text())\n"
        "def value(X): return VALUE\nmodel = FunctionTransformer(value)"
    )
    write(folder, {"model.py": source, "value.txt": "9"})
    content = packed(folder, "model")
    (folder / "value.txt").unlink()
    assert worker(content) == 9


def test_a_module_that_is_still_being_imported_is_not_run_again(worker, folder):
    source = (
        "from protocol_audit.searches.pickles import pack\nprint(file=open(__file__ + '.log', 'a'))\n"
        "class Step:\n    def transform(self, X): return 4\ncontent = pack(Step())"
    )
    write(folder, {"experiment.py": source})
    assert worker(import_module("experiment").content) == 4
    assert (folder / "experiment.py.log").read_text() == "\n"


def test_namesakes_in_two_folders_stay_apart(worker, folder):
    source = (
        "import config\nfrom sklearn.preprocessing import FunctionTransformer\n"
        "model = FunctionTransformer(lambda X: __import__('con' + 'fig').VALUE)"
    )
    for value in "AB":
        write(folder / value, {"model.py": source, "config.py": f"VALUE = {value!r}"})
    learners = load_learners({name: f"{folder / name / 'model.py'}:model" for name in "AB"})
    assert [worker(pack(adapt(learners[name]))) for name in "ABA"] == ["A", "B", "A"]
