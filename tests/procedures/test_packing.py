import pickle
import sys

import cloudpickle
import pytest

from protocol_audit.procedures.packing import pack


@pytest.fixture
def users_module(tmp_path, monkeypatch):
    source = (
        "import threading\nLOCK = threading.Lock()\ndef plain(): return 1\ndef locked(): return"
        " LOCK.locked()\n"
    )
    (tmp_path / "users_module.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    yield __import__("users_module")
    del sys.modules["users_module"]


def test_users_code_travels_by_value_and_leaves_no_setting_behind(users_module):
    packed = pack(users_module.plain)
    del users_module.plain
    assert pickle.loads(packed)() == 1
    assert "users_module" not in cloudpickle.list_registry_pickle_by_value()


def test_what_cannot_travel_is_imported_by_the_worker(users_module):
    assert pickle.loads(pack(users_module.locked)) is users_module.locked
