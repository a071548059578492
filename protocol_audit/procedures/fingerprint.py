"""A digest of everything that can change what an object computes.

Unlike a pickle it is the same in every process. It follows the user's own code as far as the
object reaches it, so that editing one learner in a file leaves the others' results valid.
Installed code counts by its file and its package's version.
"""

import copyreg
import dis
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from hashlib import sha256
from importlib import import_module, metadata
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from packaging.requirements import Requirement

from protocol_audit.procedures.ownership import is_installed

UNREPEATABLE = "once-"

_UNREADABLE = frozenset({"what cannot be read may have changed"})
_CORE = ("numpy", "pandas", "scipy", "sklearn", "protocol_audit")
_ATOMS = (type(None), bool, int, float, complex, str, bytes, type(...), type(NotImplemented))
_BOOKKEEPING = {
    "__dict__",
    "__doc__",
    "__module__",
    "__weakref__",
    "__slotnames__",
    "__firstlineno__",
    "_abc_impl",
}
_BOOKKEEPING |= {
    "__annotations__",
    "__dataclass_fields__",
    "__dataclass_params__",
    "__orig_bases__",
    "__parameters__",
}


def fingerprint(*objects: Any) -> str:
    """It starts with `UNREPEATABLE`, and is new every time, if some part could not be read."""
    walk = _Walk()
    digest = walk.digest((core_versions(), objects))
    return UNREPEATABLE + uuid.uuid4().hex if id(_UNREADABLE) in walk.seen else digest


def libraries_reached(value: Any) -> set[str]:
    """The installed packages whose code an object holds or calls."""
    walk = _Walk()
    walk.digest(value)
    modules = (seen for seen, _ in walk.seen.values() if isinstance(seen, ModuleType) and _is_library(seen))
    return {module.__name__.partition(".")[0] for module in modules} - sys.stdlib_module_names


def core_versions() -> dict[str, str]:
    """What every result depends on."""
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {"Python": python, **{name: import_module(name).__version__ for name in _CORE}}


class _Walk:
    def __init__(self) -> None:
        # Holds the objects too, so that no id is reused.
        self.seen: dict[int, tuple[Any, str]] = {}

    def digest(self, value: Any) -> str:
        if type(value) in _ATOMS:
            return repr(value)
        if id(value) not in self.seen:
            self.seen[id(value)] = value, "cycle"
            hashed = sha256(type(value).__name__.encode())
            for part in self._parts(value):
                hashed.update(part if isinstance(part, memoryview) else self.digest(part).encode())
                hashed.update(b"\0")
            self.seen[id(value)] = value, hashed.hexdigest()
        return self.seen[id(value)][1]

    def _apart(self, value: Any) -> str:
        """A digest that neither depends on what was seen before, nor keeps the value alive."""
        walk = _Walk()
        digest = walk.digest(value)
        if id(_UNREADABLE) in walk.seen:
            self.digest(_UNREADABLE)
        return digest

    def _parts(self, value: Any) -> Iterator[Any]:
        if type(value) in (list, tuple):
            yield from value
        elif type(value) is dict:
            yield from value.items()
        elif type(value) in (set, frozenset):
            yield from sorted(self._apart(item) for item in value)
        elif type(value) is np.ndarray:
            yield from (value.shape, str(value.dtype))
            yield value.tolist() if value.dtype.hasobject else value.ravel().view(np.uint8).data
        elif isinstance(value, pd.DataFrame):
            for name, column in [("index", value.index), *value.items()]:
                yield name, repr(column.dtype), self._apart(column.to_numpy())
        elif value is np.random.mtrand._rand:
            yield "the global generator, which scipy's distributions hold and every fit reseeds"
        elif isinstance(value, ModuleType):
            yield from _module_parts(value)
        elif isinstance(value, FunctionType):
            yield from _function_parts(value)
        elif isinstance(value, CodeType):
            yield value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable
        elif isinstance(value, type):
            yield from _class_parts(value)
        else:
            yield from _instance_parts(value)


def _is_library(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return False
    file = vars(module).get("__file__")
    return is_installed(file) if file else not hasattr(module, "__path__")


def _module_parts(module: ModuleType) -> Iterator[Any]:
    file = vars(module).get("__file__")
    if _is_library(module):
        yield module.__name__, _versions(module.__name__.partition(".")[0]), file and _installed_file(file)
    else:
        yield {name: value for name, value in sorted(vars(module).items()) if not name.startswith("__")}


@cache
def _installed_file(file: str) -> str:
    return (
        sha256(Path(file).read_bytes()).hexdigest() if file.endswith(".py") and Path(file).is_file() else ""
    )


_distributions = cache(metadata.packages_distributions)


@cache
def _versions(package: str) -> tuple[str, ...]:
    """A package's source, which can change within a version, and the versions of what it requires."""
    if package in sys.stdlib_module_names or (package in _CORE and package != "protocol_audit"):
        return ()
    names = set(_distributions().get(package, ()))
    required = (Requirement(line) for name in tuple(names) for line in metadata.requires(name) or ())
    names |= {item.name for item in required if item.marker is None or item.marker.evaluate({"extra": ""})}
    versions = (
        f"{name} {found.version}" for name in sorted(names) for found in metadata.distributions(name=name)
    )
    folders = vars(sys.modules[package]).get("__path__", ())
    files = sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
    return (*versions, *(_installed_file(str(file)) for file in files))


def _function_parts(function: FunctionType) -> Iterator[Any]:
    home = sys.modules.get(function.__globals__.get("__name__", ""))
    yield function.__qualname__
    named_in = sys.modules.get(function.__module__)
    if _is_library(named_in) and getattr(named_in, function.__qualname__, None) is function:
        yield named_in  # and not its closure, which may hold a cache
        return
    yield [cell.cell_contents for cell in function.__closure__ or () if _is_filled(cell)]
    if _is_library(home):
        yield home
        return
    yield function.__code__, function.__defaults__, function.__kwdefaults__
    yield from (item for item in vars(function).items() if not item[0].startswith("__"))
    package, imported = function.__globals__.get("__package__"), ""
    for instruction in _instructions(function.__code__):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield function.__globals__.get(instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            imported = instruction.argval
            yield _imported_late(imported, package)
        elif instruction.opname == "IMPORT_FROM":  # which may name a module that its package has not loaded
            yield from filter(None, [_imported_late(f"{imported}.{instruction.argval}".lstrip("."), package)])


def _is_filled(cell: Any) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _imported_late(name: str, package: str | None) -> ModuleType | None:
    """The module behind an import inside a function, which may be absolute or relative."""
    for full_name in (name, f"{package}.{name}".rstrip(".")):
        with suppress(ImportError, ValueError):
            return import_module(full_name)
    return None


def _class_parts(cls: type) -> Iterator[Any]:
    home = sys.modules.get(cls.__module__)
    yield cls.__qualname__
    if _is_library(home):
        yield home
    else:
        yield cls.__bases__
        yield {name: value for name, value in vars(cls).items() if name not in _BOOKKEEPING}


def _instance_parts(value: Any) -> Iterator[Any]:
    if isinstance(value, property):
        yield value.fget, value.fset
    elif isinstance(value, staticmethod | classmethod) or hasattr(value, "cache_info"):
        yield value.__wrapped__
    elif isinstance(value, cached_property):
        yield value.func
    else:
        try:
            reduce = copyreg.dispatch_table.get(type(value))
            reduced = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:
            # scipy's BLAS and LAPACK wrappers do not pickle, but hold no state.
            yield repr(value) if type(value).__name__ == "fortran" else _UNREADABLE
            return
        if isinstance(reduced, str):
            yield reduced, sys.modules.get(getattr(value, "__module__", None) or "")
        else:
            yield type(value)
            yield from (list(part) if isinstance(part, Iterator) else part for part in reduced)
