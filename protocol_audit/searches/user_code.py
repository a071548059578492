"""The user's own code: which files and modules are theirs, and their source as this process runs it.

That is not always what is on disk by now.
"""

import sys
import sysconfig
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from importlib import import_module, invalidate_caches
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

_STANDARD_LIBRARY = (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"))
_OURS = Path(__file__).parents[1]


@cache
def is_installed(file: str) -> bool:
    """Whether the file belongs to Python or to an installed package. Ours counts as one wherever it lies."""
    path = Path(file)
    in_packages = bool({"site-packages", "dist-packages"} & set(path.parts))
    return in_packages or file.startswith(_STANDARD_LIBRARY) or path.is_relative_to(_OURS)


def is_users_file(file: str) -> bool:
    """Whether this is Python source outside every installed package."""
    return file.endswith(".py") and not is_installed(file)


def file_of(module: Any) -> str:
    """Empty for a built-in module or a notebook. It does not wake a module that loads lazily."""
    try:
        file = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:  # sys.modules can hold anything
        return ""
    return file if isinstance(file, str) else ""


def is_users_module(module: Any) -> bool:
    return is_users_file(file_of(module))


def is_library(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return False
    file = file_of(module)
    return is_installed(file) if file else not hasattr(module, "__path__")


def users_modules() -> dict[str, ModuleType]:
    """The modules that have been imported from the user's files. The running script is not one."""
    script = sys.modules.get("__main__")
    return {
        name: module
        for name, module in list(sys.modules.items())
        if is_users_module(module) and module is not script
    }


Digests = dict[str, str]
"""By the path of each file, a digest of its content."""

_sources: WeakKeyDictionary[ModuleType, tuple[Any, bytes]] = WeakKeyDictionary()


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


# The files that define learners, and which learners came from each

PREFIX = "_audited_"
"""Starts the module name of a file given by its path, which could otherwise hide a library."""


@dataclass(eq=False)
class LearnerFile:
    """A module that defines learners. `helpers` are the user's modules that it was the first to import."""

    module: ModuleType
    folder: Path
    helpers: dict[str, ModuleType] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return LearnerFile, (self.module, self.folder)

    def activate(self) -> None:
        """Make imports find this file's modules. Two papers' folders may each have a `config.py`."""
        if sys.path[:1] != [str(self.folder)]:
            _look_first_in(self.folder)
        sys.modules.update(self.helpers | {self.module.__name__: self.module})

    def adopt(self, known: Container[str]) -> None:
        """Count the user's modules among its helpers, but for those of these names."""
        for name, module in users_modules().items():
            source_of(module)  # now, before it can be edited
            if name not in known and module is not self.module:
                self.helpers[name] = module


_loaded: dict[Path, LearnerFile] = {}
# By id, since not every estimator can be hashed. Holding the learner keeps its id from being reused.
_origins: dict[int, tuple[Any, LearnerFile]] = {}


def note_origin(learner: Any, file: LearnerFile) -> None:
    _origins[id(learner)] = learner, file


def origin_of(learner: Any) -> LearnerFile | None:
    """None for a learner that was passed as an object."""
    return _origins[id(learner)][1] if id(learner) in _origins else None


def load_module(name: str) -> LearnerFile:
    _look_first_in(Path.cwd())
    known = set(sys.modules)
    file = LearnerFile(import_module(name), Path.cwd())
    file.adopt(known)
    return file


def load_file(path: Path) -> LearnerFile:
    """Runs the file, even if that has been done, since it may read settings that have changed.

    Its helpers are imported again only after one has been edited.
    """
    helpers: dict[str, ModuleType] = {}
    if earlier := _loaded.get(path):
        earlier.activate()
        if any(map(_is_edited, earlier.helpers.values())):
            _forget(earlier.helpers)
        else:
            helpers = dict(earlier.helpers)
    _look_first_in(path.parent)
    spec = spec_from_file_location(PREFIX + path.stem.replace(".", "_"), path)
    assert spec is not None
    file = _loaded[path] = LearnerFile(module_from_spec(spec), path.parent, helpers)
    source, known = path.read_bytes(), set(sys.modules)
    sys.modules[spec.name] = file.module
    remember_source(file.module, source)
    try:
        # From its source, since cached bytecode can outlive a quick edit.
        exec(compile(source, path, "exec"), vars(file.module))
    finally:
        file.adopt(known)
    return file


def _is_edited(module: ModuleType) -> bool:
    return source_of(module) != on_disk(file_of(module))


def _forget(modules: dict[str, ModuleType]) -> None:
    """So that the next import runs them again."""
    for name, module in modules.items():
        sys.modules.pop(name, None)
        # Python takes cached bytecode for current if the edit kept the size and came within a second.
        if _is_edited(module) and module.__spec__ and module.__spec__.cached:
            with suppress(OSError):
                Path(module.__spec__.cached).unlink()


def _look_first_in(folder: Path) -> None:
    """As Python does for a script, so that the user's imports find the files beside it."""
    if str(folder) in sys.path:
        sys.path.remove(str(folder))
    sys.path.insert(0, str(folder))
    invalidate_caches()
    for name, module in users_modules().items():
        top = name.partition(".")[0]
        file, beside, package = Path(file_of(module)).resolve(), folder / f"{top}.py", folder / top
        has_namesake = beside.is_file() or (package / "__init__.py").is_file()
        if has_namesake and file != beside.resolve() and not file.is_relative_to(package.resolve()):
            del sys.modules[name]
