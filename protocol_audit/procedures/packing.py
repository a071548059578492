"""Pickles learners and data for workers."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import cloudpickle

from protocol_audit.procedures.ownership import is_users_module

_registry_lock = threading.Lock()


def pack(value: object) -> bytes:
    """The user's own code travels along: a worker may lack the files, or find them edited since."""
    with _registry_lock:
        try:
            with _users_code_by_value():
                return bytes(cloudpickle.dumps(value))
        except Exception:
            # Their module holds something like a lock. A worker that can import it makes its own.
            return bytes(cloudpickle.dumps(value))


@contextmanager
def _users_code_by_value() -> Iterator[None]:
    known = cloudpickle.list_registry_pickle_by_value() | {"__main__"}
    modules = [
        module
        for name, module in list(sys.modules.items())
        if name not in known and is_users_module(module) and vars(module).get("__name__") == name
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
