"""A digest of an object's settings, and of the code that it holds.

Unlike a pickle it is the same in every process. The user's code counts by the files that define it, and by
the present values of the globals that it names. Installed code counts by its source and its package's
version. What the code goes on to import is known only once it has run, and is left to `Footprint`.
Whatever escapes both is left to the engine's spot check.
"""

import copyreg
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache, cached_property
from hashlib import sha256
from importlib import import_module, metadata
from io import BytesIO
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import pandas as pd
from packaging.requirements import Requirement

from protocol_audit.searches.user_code import (
    PREFIX,
    Digests,
    LearnerFile,
    digest_of,
    file_of,
    is_installed,
    is_library,
    is_users_module,
    on_disk,
    source_of,
)

UNREPEATABLE = "once-"
NOT_FINGERPRINTED = {"fingerprinted": False}
"""The metadata of a dataclass's field that changes no result."""

_UNREADABLE = frozenset({"what cannot be read may have changed"})
_ATOMS = (type(None), bool, int, float, complex, str, bytes, type(...), type(NotImplemented))
# What Python itself puts into a class. It changes no result, and some of it differs between processes.
_BOOKKEEPING = {
    "__dict__",
    "__doc__",
    "__module__",
    "__weakref__",
    "__slotnames__",
    "__firstlineno__",
    "_abc_impl",
    "__annotations__",
    "__dataclass_fields__",
    "__dataclass_params__",
    "__orig_bases__",
    "__parameters__",
}


class Attribute(NamedTuple):
    """A value in a module, class or function, which may have been assigned after its file ran."""

    owner: Any
    name: str
    value: Any


@dataclass
class Reach:
    """The code that an object holds. `modules` are the user's, and `libraries` are installed packages."""

    has_users_code: bool = False
    learner_files: list[LearnerFile] = field(default_factory=list)
    modules: list[ModuleType] = field(default_factory=list)
    attributes: list[Attribute] = field(default_factory=list)
    libraries: set[str] = field(default_factory=set)


def fingerprint(*objects: Any) -> str:
    """It starts with `UNREPEATABLE`, and is new every time, if some part could not be read."""
    walk = _Walk(Reach())
    digest = walk.digest((core_versions(), objects))
    return UNREPEATABLE + uuid.uuid4().hex if id(_UNREADABLE) in walk.seen else digest


def reach_of(value: Any) -> Reach:
    walk = _Walk(Reach(), reads_data=False)
    walk.digest(value)
    return walk.reach


class _Walk:
    """Hashes an object from what `_parts` lists, and notes in `reach` the code that it meets."""

    def __init__(self, reach: Reach, reads_data: bool = True) -> None:
        self.reach = reach
        self.reads_data = reads_data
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
        walk = _Walk(self.reach, self.reads_data)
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
        elif type(value) is np.ndarray or isinstance(value, pd.DataFrame):
            yield from self._data_parts(value)
        elif value is np.random.mtrand._rand:
            yield "the global generator, which scipy's distributions hold and every fit reseeds"
        elif isinstance(value, LearnerFile):
            self.reach.learner_files.append(value)
            yield value.module if is_library(value.module) else self._source(value.module)
        elif isinstance(value, ModuleType):
            yield from self._module_parts(value)
        elif isinstance(value, FunctionType):
            yield from self._function_parts(value)
        elif isinstance(value, CodeType):
            yield value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable
        elif isinstance(value, type):
            yield from self._class_parts(value)
        else:
            yield from _instance_parts(value)

    def _data_parts(self, data: Any) -> Iterator[Any]:
        if isinstance(data, np.ndarray) and data.dtype.hasobject:  # which a grid may fill with functions
            yield data.shape, str(data.dtype), data.tolist()
        elif isinstance(data, np.ndarray) and self.reads_data:
            yield from (data.shape, str(data.dtype), data.ravel().view(np.uint8).data)
        elif self.reads_data:
            for name, column in [("index", data.index), *data.items()]:
                yield name, repr(column.dtype), self._apart(column.to_numpy())

    def _source(self, module: ModuleType | None) -> tuple[str, str]:
        """Where the user's code lies decides what its imports find. A notebook lies in the working folder."""
        self.reach.has_users_code = True
        if module is not None and module not in self.reach.modules:
            self.reach.modules.append(module)
        if module is None or not is_users_module(module):
            return str(Path.cwd()), ""
        return file_of(module), digest_of(source_of(module))

    def _attributes(self, owner: Any, names: list[str]) -> dict[str, Any]:
        values = {name: vars(owner)[name] for name in names}
        self.reach.attributes += [Attribute(owner, name, value) for name, value in values.items()]
        return values

    def _patches(self, owner: type | ModuleType) -> dict[str, Any]:
        """The user's functions that have been put into a library's class or module."""
        names = [
            name
            for name, value in vars(owner).items()
            if type(value) is FunctionType and (home := _home_of(value)) and not is_library(home)
        ]
        return self._attributes(owner, names)

    def _module_parts(self, module: ModuleType) -> Iterator[Any]:
        if is_library(module):
            package = module.__name__.partition(".")[0]
            self.reach.libraries |= {package} - sys.stdlib_module_names
            yield (
                module.__name__,
                package_digests(package),
                installed_file(file_of(module)),
                self._patches(module),
            )
        else:
            yield self._source(module)
            yield self._attributes(module, sorted(name for name in vars(module) if not name.startswith("__")))

    def _class_parts(self, cls: type) -> Iterator[Any]:
        home = sys.modules.get(cls.__module__)
        yield cls.__qualname__
        if is_library(home):
            yield home, [self._patches(base) for base in cls.__mro__]
        else:
            yield self._source(home), cls.__bases__
            yield self._attributes(cls, [name for name in vars(cls) if name not in _BOOKKEEPING])

    def _function_parts(self, function: FunctionType) -> Iterator[Any]:
        home, named_in = _home_of(function), sys.modules.get(function.__module__)
        yield function.__qualname__
        is_public = is_library(named_in) and getattr(named_in, function.__qualname__, None) is function
        if is_public and (home is None or is_library(home)):
            yield named_in  # and not its closure, which may hold a cache
            return
        yield [cell.cell_contents for cell in function.__closure__ or () if _is_filled(cell)]
        if is_library(home):
            yield home
            return
        yield self._source(home), function.__code__, function.__defaults__, function.__kwdefaults__
        yield self._attributes(function, [name for name in vars(function) if not name.startswith("__")])

        # Values that no file shows: a notebook's, or those that came from a flag or were assigned later.
        defined = sorted(_globals_of(function))
        if home is not None and vars(home) is function.__globals__:
            yield self._attributes(home, defined)
        else:
            yield [function.__globals__[name] for name in defined]
        imported = (sys.modules.get(name) for name in function.__code__.co_names if name not in defined)
        yield [module for module in imported if is_users_module(module)]


def _home_of(function: FunctionType) -> ModuleType | None:
    return sys.modules.get(function.__globals__.get("__name__", ""))


def _globals_of(function: FunctionType) -> list[str]:
    """The names of the globals that would be sent to a worker with it."""
    # cloudpickle would refer to the function itself by its name. A copy has none.
    nameless = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    _, _, (_, slots), *_ = cloudpickle.Pickler(BytesIO()).reducer_override(nameless)
    return list(slots["__globals__"])


def _is_filled(cell: Any) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True


def _instance_parts(value: Any) -> Iterator[Any]:
    if isinstance(value, property):
        yield value.fget, value.fset
    elif isinstance(value, staticmethod | classmethod) or hasattr(value, "cache_info"):
        yield value.__wrapped__
    elif isinstance(value, cached_property):
        yield value.func
    elif is_dataclass(value) and any(each.metadata == NOT_FINGERPRINTED for each in fields(value)):
        yield type(value)
        yield from (getattr(value, each.name) for each in fields(value) if each.metadata != NOT_FINGERPRINTED)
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


_CORE = ("numpy", "pandas", "scipy", "sklearn", "protocol_audit")

_distributions = cache(metadata.packages_distributions)


def core_versions() -> dict[str, str]:
    """What every result depends on."""
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    return {"Python": python, **{name: import_module(name).__version__ for name in _CORE}}


def loaded_libraries() -> dict[str, str]:
    packages = sys.modules.keys() & _distributions().keys()
    return {package: version_of(package) for package in sorted(packages) if package.isidentifier()}


@cache
def version_of(package: str) -> str:
    return " ".join(metadata.version(name) for name in sorted(_distributions().get(package, ())))


@cache
def installed_file(file: str) -> str:
    return digest_of(on_disk(file)) if file.endswith(".py") else ""


@cache
def package_digests(package: str) -> tuple[str, ...]:
    """A package's source, which can change within a version, and the versions of what it requires."""
    if package in sys.stdlib_module_names or (package in _CORE and package != "protocol_audit"):
        return ()
    names = set() if package in _CORE else set(_distributions().get(package, ()))
    required = (Requirement(line) for name in tuple(names) for line in metadata.requires(name) or ())
    names |= {item.name for item in required if item.marker is None or item.marker.evaluate({"extra": ""})}
    versions = (
        f"{name} {found.version}" for name in sorted(names) for found in metadata.distributions(name=name)
    )
    folders = vars(sys.modules[package]).get("__path__", ())
    files = sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
    return (*versions, *(installed_file(str(file)) for file in files))


# The footprint: the code that was loaded when a result was computed.
#
# Nobody can tell beforehand what a function will import, so each result records it afterwards, as a
# compiler records the headers that it read. The rule errs towards recomputing: it counts every file of
# the user's that the process has loaded, and the version of every library, whether or not they were used.


class Footprint:
    """Of these objects, in this process. It stays empty if they hold none of the user's code."""

    def __init__(self, *objects: Any) -> None:
        reach = reach_of(objects)
        self._is_users = reach.has_users_code
        self._learner_files = reach.learner_files
        self._modules: set[str] = set()
        self.code: dict[str, str] = {}
        """A digest for the path of each file, and a version for the name of each library."""

    @contextmanager
    def recording(self) -> Iterator[None]:
        """To be held while the objects are used."""
        if not self._is_users:
            yield
            return
        for file in self._learner_files:
            file.activate()
        known = set(sys.modules)
        try:
            yield
        finally:
            # Going through every module takes as long as a small fit.
            if sys.modules.keys() != self._modules:
                self._modules = set(sys.modules)
                self.code = self.code | loaded_libraries() | _loaded_files()
                for file in self._learner_files:
                    file.adopt(known)


def unchanged_code() -> Callable[[Mapping[str, str]], bool]:
    """A test of whether a recorded `Footprint.code` is what would run now. It reads each file once."""
    loaded = _loaded_files()

    @cache
    def current(name: str) -> str:
        if name.isidentifier():
            return version_of(name)
        return loaded.get(name) or digest_of(on_disk(name))

    return lambda code: all(current(name) == recorded for name, recorded in code.items())


def _loaded_files() -> Digests:
    """The script and the learners' files are left to the fingerprints of what they define."""
    script = sys.modules.get("__main__")
    return {
        file: digest_of(source_of(module))
        for name, module in list(sys.modules.items())
        if (file := file_of(module))
        and not (is_installed(file) or module is script or name.startswith(PREFIX))
    }
