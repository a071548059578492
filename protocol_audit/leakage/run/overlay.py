"""Sends a run's writes to a scratch folder, where the run finds them again as if they had happened."""

# pathlib calls the very functions that are patched here.
# ruff: noqa: PTH100, PTH103, PTH110, PTH112, PTH118, PTH119, PTH120

import builtins
import bz2
import errno
import functools
import importlib
import io
import os
import re
import shutil
import sqlite3
import sqlite3.dbapi2
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os.path import abspath, basename, dirname, isdir, join, lexists, splitdrive
from typing import Any
from urllib.parse import unquote, urlsplit

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_DEVICES = re.compile(r"/(dev(?!/shm/)|proc|sys)/")


class _Entries(list[Any]):
    """What `os.scandir` returns, for a folder that has entries in both layers."""

    def __enter__(self) -> "_Entries":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __next__(self) -> Any:
        if not self:
            raise StopIteration
        return self.pop(0)

    def close(self) -> None:
        self.clear()


class Overlay:
    """Installed before libraries are imported, so that the names they copy are the patched ones."""

    def __init__(self) -> None:
        self.scratch = self.upper = ""
        self._active = False
        self._removed: set[str] = set()

    def start(self, scratch: str) -> None:
        self.scratch, self.upper = scratch, join(scratch, "files")
        os.makedirs(self.upper)
        self._active = True

    @contextmanager
    def lifted(self) -> Iterator[None]:
        before, self._active = self._active, False
        try:
            yield
        finally:
            self._active = before

    def _real(self, path: Any) -> str | None:
        """The path as the script means it, or None if it may be used as it is."""
        if not isinstance(path, str | bytes | os.PathLike) or not os.fspath(path):
            return None
        real = abspath(os.fsdecode(path))
        if real.startswith(self.upper + os.sep):
            return real[len(self.upper) :]
        is_device = _DEVICES.match(real) or real == abspath(os.devnull)
        return None if is_device or real.startswith(self.scratch) else real

    def _copy_of(self, real: str) -> str:
        return self.upper + splitdrive(real)[1]

    def _is_removed(self, real: str) -> bool:
        return any(real == gone or real.startswith(gone + os.sep) for gone in self._removed)

    def for_reading(self, path: Any) -> Any:
        with self.lifted():
            if (real := self._real(path)) is None:
                return path
            copy = self._copy_of(real)
            if self._is_removed(real) or (lexists(copy) and not (isdir(copy) and isdir(real))):
                return copy
            return path if lexists(path) or not lexists(real) else real

    def for_writing(self, path: Any, keep: bool = False) -> Any:
        """Where to write instead. With `keep`, the present content is there already."""
        with self.lifted():
            if (real := self._real(path)) is None:
                return path
            copy, present = self._copy_of(real), self.for_reading(path)
            if isdir(self.for_reading(dirname(real))):
                os.makedirs(dirname(copy), exist_ok=True)
            if isdir(present):
                os.makedirs(copy, exist_ok=True)
            elif keep and os.path.exists(present) and not lexists(copy):
                shutil.copy2(present, copy)
            return copy

    def install(self) -> None:
        builtins.open = io.open = bz2._builtin_open = self._patched(io.open, self._open)  # type: ignore[attr-defined]
        sqlite3.connect = sqlite3.dbapi2.connect = self._patched(sqlite3.connect, self._connect)
        shutil.rmtree = self._patched(shutil.rmtree, self._remove)
        for names, handler in (
            (("open",), self._os_open),
            (("stat", "lstat", "access", "readlink", "chdir", "listxattr", "getxattr"), self._read),
            (("chmod", "chown", "utime", "truncate", "setxattr", "mkfifo"), self._modify),
            (("remove", "unlink", "rmdir"), self._remove),
            (("rename", "replace"), self._rename),
            (("link", "symlink"), self._link),
            (("mkdir",), self._mkdir),
            (("listdir", "scandir"), self._list),
        ):
            for name in names:
                if hasattr(os, name):
                    setattr(os, name, self._patched(getattr(os, name), handler))
        importlib.reload(tempfile)  # it keeps its own reference to os.unlink

    def _patched(self, original: Any, handler: Callable[..., Any]) -> Any:
        def patched(*args: Any, **kwargs: Any) -> Any:
            if not self._active or any(kwargs.get(key) is not None for key in ("dir_fd", "src_dir_fd")):
                return original(*args, **kwargs)
            if not args:
                named = [
                    kwargs.pop(key) for key in ("file", "path", "database", "src", "dst") if key in kwargs
                ]
                args = tuple(named) or (".",)
            with self.lifted():
                return handler(original, *args, **kwargs)

        # A partial, like the built-in that it replaces, does not become a method inside a class.
        wrapper = functools.update_wrapper(functools.partial(patched), original)
        for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if original in supported:
                supported.add(wrapper)
        return wrapper

    def _open(self, original: Any, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        writes = any(letter in mode for letter in "wax+")
        path = self.for_writing(file, keep="w" not in mode) if writes else self.for_reading(file)
        self._active = "opener" in kwargs  # an opener may open another path, as temporary files do
        return original(path, mode, *args, **kwargs)

    def _os_open(self, original: Any, file: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        writes = flags & _WRITE_FLAGS
        path = self.for_writing(file, keep=not flags & os.O_TRUNC) if writes else self.for_reading(file)
        return original(path, flags, *args, **kwargs)

    def _connect(self, original: Any, database: Any, *args: Any, **kwargs: Any) -> Any:
        name = os.fsdecode(database)
        if kwargs.get("uri") and name.startswith("file:"):
            parts = urlsplit(name)
            if "memory" not in name and "mode=ro" not in name:
                name = f"file:{self.for_writing(unquote(parts.path), keep=True)}?{parts.query}"
        elif name != ":memory:":
            name = self.for_writing(name, keep=True)
        return original(name, *args, **kwargs)

    def _read(self, original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        return original(self.for_reading(path), *args, **kwargs)

    def _modify(self, original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        return original(self.for_writing(path, keep=True), *args, **kwargs)

    def _mkdir(self, original: Any, path: Any, *args: Any, **kwargs: Any) -> Any:
        if lexists(self.for_reading(path)):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), os.fspath(path))
        return original(self.for_writing(path), *args, **kwargs)

    def _remove(self, original: Any, path: Any, *args: Any, **kwargs: Any) -> None:
        if (real := self._real(path)) is None:
            original(path, *args, **kwargs)
            return
        if lexists(self._copy_of(real)) or self._is_removed(real) or not lexists(real):
            original(self._copy_of(real), *args, **kwargs)
        if lexists(real):
            self._removed.add(real)

    def _rename(self, original: Any, source: Any, target: Any, **kwargs: Any) -> None:
        real, moved = self._real(source), self.for_writing(source, keep=True)
        if real is not None and isdir(real) and not self._is_removed(real):
            shutil.copytree(real, moved, dirs_exist_ok=True, copy_function=_copy_if_new)
        original(moved, self.for_writing(target), **kwargs)
        if real is not None and lexists(real):
            self._removed.add(real)

    def _link(self, original: Any, source: Any, target: Any, *args: Any, **kwargs: Any) -> None:
        # A link to the real file would be a way to write to it.
        if original.__name__ == "symlink":
            source = join(dirname(abspath(target)), source)
        original(self.for_writing(source, keep=True), self.for_writing(target), *args, **kwargs)

    def _list(self, original: Any, path: Any) -> Any:
        real = self._real(path)
        if real is None or not (isdir(self._copy_of(real)) or self._removed):
            return original(self.for_reading(path))
        layers = [path if lexists(path) else real, self._copy_of(real)]
        if self._is_removed(real) or not isdir(real):
            return original(layers[1])
        entries = {}
        for layer in filter(isdir, layers):
            for entry in original(layer):
                name = basename(entry)
                if layer is layers[1]:
                    if name not in entries or not isdir(join(layer, name)):
                        entries[name] = entry
                elif not self._is_removed(join(real, os.fsdecode(name))):
                    entries[name] = entry
        return list(entries.values()) if original.__name__ == "listdir" else _Entries(entries.values())


def _copy_if_new(source: str, target: str) -> None:
    if not lexists(target):
        shutil.copy2(source, target)
