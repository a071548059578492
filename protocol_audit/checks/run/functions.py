"""Carries a function and its data to the process that runs them."""

import ast
import io
import linecache
import marshal
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from types import CodeType
from typing import Any

import cloudpickle

from protocol_audit.checks.records import Program
from protocol_audit.checks.watch.observer import Observer, is_users
from protocol_audit.errors import AuditError


class _Pickler(cloudpickle.Pickler):
    """Keeps the name of each function's file, which cloudpickle drops."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def package(evaluate: Callable[..., Any], X: Any, y: Any) -> Program:
    home = sys.modules.get(getattr(getattr(evaluate, "func", evaluate), "__module__", None) or "")
    buffer = io.BytesIO()
    with ExitStack() as stack:
        # By value, since another process may be unable to import a test module.
        registered = cloudpickle.list_registry_pickle_by_value()
        if home and is_users(getattr(home, "__file__", None) or "") and home.__name__ not in registered:
            cloudpickle.register_pickle_by_value(home)
            stack.callback(cloudpickle.unregister_pickle_by_value, home)
        try:
            _Pickler(buffer).dump((evaluate, X, y))
        except Exception as error:
            raise AuditError(
                f"The function or its data cannot be sent to another process ({error}). "
                "Open files, connections and locks inside the function."
            ) from error
    payload = buffer.getvalue()
    cells = tuple(
        (file, "".join(e[2])) for file, e in linecache.cache.items() if len(e) == 4 and e[1] is None
    )
    named = payload[:100_000]
    imports = tuple(name for name in list(sys.modules) if name.encode() in named)
    name = getattr(evaluate, "__name__", "evaluate")
    return Program("function", name, (), payload, imports, tuple(sys.path), cells)


class WatchingUnpickler(pickle.Unpickler):
    """Loads functions that were pickled by value, each with watched code in place of its own."""

    def __init__(self, program: Program, observer: Observer) -> None:
        super().__init__(io.BytesIO(program.payload))
        self._sources, self._observer = dict(program.sources), observer
        self._compiled: dict[str, list[CodeType]] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("marshal", "loads"):
            return lambda data: self._watched(marshal.loads(data))
        return super().find_class(module, name)

    def _watched(self, code: CodeType) -> CodeType:
        file = code.co_filename
        if file not in self._compiled:
            source = self._sources.get(file) or "".join(linecache.getlines(file))
            try:
                usable = source and is_users(file)
                module = self._observer.compile(ast.parse(source, file), file) if usable else None
            except SyntaxError:
                module = None
            self._compiled[file] = list(_nested(module)) if module else []
        identity = ("co_qualname", "co_firstlineno", "co_freevars")
        same = [c for c in self._compiled[file] if all(getattr(c, k) == getattr(code, k) for k in identity)]
        return same[0] if len(same) == 1 else code


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
