import sys

import pytest

from protocol_audit.searches.user_code import file_of, users_modules


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A user's folder, whose modules do not outlive the test."""
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    for name, module in users_modules().items():
        if file_of(module).startswith(str(tmp_path)):
            del sys.modules[name]
