"""The source of the user's code as this process runs it, which is not always what is on disk by now."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from protocol_audit.searches.ownership import file_of, is_users_file

Digests = dict[str, str]
"""By the path of each file, a digest of its content."""

_sources: WeakKeyDictionary[ModuleType, tuple[Any, bytes]] = WeakKeyDictionary()
_watches: list[Digests] = []


def source_of(module: ModuleType) -> bytes:
    """What its file held when we first met the module, or first met it after a reload."""
    if module not in _sources or _sources[module][0] is not module.__spec__:  # a reload makes a new spec
        remember_source(module, on_disk(file_of(module)))
    return _sources[module][1]


def remember_source(module: ModuleType, source: bytes) -> None:
    _sources[module] = module.__spec__, source


def on_disk(path: str) -> bytes:
    """Empty if the file is gone."""
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def digest_of(source: bytes) -> str:
    return sha256(source).hexdigest()[:16]


@contextmanager
def noting_files(found: Digests) -> Iterator[None]:
    """Adds to `found` each Python file of the user's that is run or read meanwhile.

    That includes what `sys.modules` never lists, as after `runpy.run_path` or ``exec(file.read())``.
    """
    _install_hook()
    _watches.append(found)
    try:
        yield
    finally:
        _watches.pop()


@cache
def _install_hook() -> None:
    sys.addaudithook(_note_file)  # Python offers no way to remove it


def _note_file(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watches or event not in ("exec", "open"):
        return
    file = getattr(arguments[0], "co_filename", arguments[0])
    if isinstance(file, str | os.PathLike) and is_users_file(os.fsdecode(file)):
        path, found = str(Path(os.fsdecode(file)).absolute()), _watches[-1]
        if path not in found:
            found[path] = ""  # first, since reading the file calls this hook again
            found[path] = digest_of(on_disk(path))
