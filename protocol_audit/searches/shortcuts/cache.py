"""Keeps fitted steps and their output for as long as a run lasts, within a limit on memory."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

# For each worker. It holds several steps' output for every fold of a search on a few million values.
MOST_BYTES = 256 * 2**20


class Cache:
    """When it is full, the entry that was used longest ago makes way."""

    def __init__(self, most_bytes: int) -> None:
        self.most_bytes = most_bytes
        self.n_bytes = 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()

    def get(self, key: Hashable) -> Any:
        """None if it is not there."""
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def put(self, key: Hashable, value: Any, n_bytes: int) -> None:
        if n_bytes > self.most_bytes or key in self._entries:
            return
        while self.n_bytes + n_bytes > self.most_bytes:
            _, (_, freed) = self._entries.popitem(last=False)
            self.n_bytes -= freed
        self._entries[key] = value, n_bytes
        self.n_bytes += n_bytes


_thread = threading.local()


@contextmanager
def sharing() -> Iterator[Cache]:
    """This thread's fits share one cache until the outermost such block ends."""
    outer = getattr(_thread, "cache", None)
    _thread.cache = outer or Cache(MOST_BYTES)
    try:
        yield _thread.cache
    finally:
        _thread.cache = outer
