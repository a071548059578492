"""Sends learners and data to workers, where the user's code must behave as it does here.

A worker may lack the user's files, or find them edited since. So their source travels along and is imported
there, with all that importing does. Values that were assigned after the import are then assigned again.
"""

import io
import pickle
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from protocol_audit.searches.fingerprint import Attribute, Reach, fingerprint, reach_of
from protocol_audit.searches.user_code import file_of, remember_source, source_of, users_modules

# Packing changes sys.modules and cloudpickle's registry for a moment.
_lock = threading.Lock()


class _Source(NamedTuple):
    path: str
    text: bytes


class _Packed(NamedTuple):
    """`by_name` refers to the user's code, and needs `imports` to have been made from `sources`.

    `by_value` holds copies of the functions and classes instead, for a worker on which an import fails,
    as when it opens a file that only the user's machine has.
    """

    by_name: bytes
    by_value: bytes | None = None
    imports: tuple[str, ...] = ()
    sources: tuple[tuple[str, _Source], ...] = ()


def pack(value: object) -> bytes:
    with _lock:
        reach = reach_of(value)
        if not reach.has_users_code:
            return pickle.dumps(_Packed(cloudpickle.dumps((value, []))))
        for file in reach.learner_files:
            file.activate()
        return pickle.dumps(_with_users_code(value, reach))


def unpack(content: bytes) -> Any:
    packed: _Packed = pickle.loads(content)
    try:
        _importer.offer(dict(packed.sources))
        for name in packed.imports:
            import_module(name)
        value, attributes = pickle.loads(packed.by_name)
    except (Exception, SystemExit):
        if packed.by_value is None:
            raise
        return pickle.loads(packed.by_value)
    for owner, name, wanted in attributes:
        # Only what differs, since a copy is not the object that the module's other code holds.
        if name not in vars(owner) or fingerprint(vars(owner)[name]) != fingerprint(wanted):
            setattr(owner, name, wanted)
    return value


class PackedCall:
    """A call that goes through `pack` when some other library, such as joblib, pickles it."""

    def __init__(self, call: Callable[[], Any]) -> None:
        self.call = call

    def __call__(self) -> Any:
        return self.call()

    def __reduce__(self) -> tuple[Any, ...]:
        return unpack, (pack(self.call),)


def _with_users_code(value: object, reach: Reach) -> _Packed:
    modules = users_modules()
    # A module that starts an audit while it is being imported would start another on each worker.
    importable = {
        name: module
        for name, module in modules.items()
        if not getattr(module.__spec__, "_initializing", False)
    }
    by_value = None
    with _copied(modules.values()), suppress(Exception):  # a lock, say, cannot be copied
        by_value = cloudpickle.dumps(value)
    copied = [module for module in [*modules.values(), *reach.modules] if module not in importable.values()]
    with _copied(copied):
        attributes = [each for each in reach.attributes if _can_be_sent(each, importable, copied)]
        by_name = _dumps((value, attributes), importable)
    return _Packed(
        by_name,
        by_value,
        imports=tuple(module.__name__ for module in reach.modules if module in importable.values()),
        sources=tuple(
            (name, _Source(file_of(module), source_of(module))) for name, module in importable.items()
        ),
    )


def _can_be_sent(attribute: Attribute, importable: dict[str, ModuleType], copied: list[ModuleType]) -> bool:
    if attribute.owner in copied:  # whose functions bring the values that they need
        return False
    try:
        _dumps(attribute, importable)
    except Exception:  # the worker keeps the lock or open file that its own import made
        return False
    return True


@contextmanager
def _copied(modules: Iterable[ModuleType]) -> Iterator[None]:
    """Has cloudpickle copy what these modules define, instead of naming it."""
    known = cloudpickle.list_registry_pickle_by_value() | {"__main__"}
    added = {module.__name__: module for module in modules if module.__name__ in sys.modules.keys() - known}
    for module in added.values():
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added.values():
            cloudpickle.unregister_pickle_by_value(module)


def _dumps(value: object, importable: dict[str, ModuleType]) -> bytes:
    stream = io.BytesIO()
    pickler = _Pickler(stream)
    pickler.importable = importable
    pickler.dump(value)
    return stream.getvalue()


class _Pickler(cloudpickle.Pickler):
    """Leaves a lambda or an inner function in its module, where cloudpickle gives it globals of its own."""

    importable: dict[str, ModuleType]

    def reducer_override(self, obj: Any) -> Any:
        reduced = super().reducer_override(obj)
        if reduced is NotImplemented or not isinstance(obj, FunctionType):
            return reduced
        home = self.importable.get(obj.__globals__.get("__name__", ""))
        if home is None or vars(home) is not obj.__globals__:
            return reduced
        make, (code, _, *arguments), (attributes, slots), *rest = reduced
        return make, (code, _GlobalsOf(home), *arguments), (attributes, slots | {"__globals__": {}}), *rest


class _GlobalsOf:
    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def __reduce__(self) -> tuple[Any, ...]:
        return vars, (self.module,)


class _Importer:
    """On a worker, finds and loads the modules whose source was sent."""

    def __init__(self) -> None:
        self._sources: dict[str, _Source] = {}

    def offer(self, sources: dict[str, _Source]) -> None:
        if not sources:
            return
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        loaded = users_modules()
        if any(
            _Source(file_of(module), source_of(module)) != sources[name]
            for name, module in loaded.items()
            if name in sources
        ):  # another learner's modules have the same names
            for name in loaded:
                del sys.modules[name]
        self._sources = sources

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in self._sources:
            file = Path(self._sources[name].path)
            folders = [str(file.parent)] if file.name == "__init__.py" else None
            return spec_from_file_location(name, file, loader=self, submodule_search_locations=folders)  # type: ignore[arg-type]
        for inner, source in self._sources.items():
            if inner.startswith(f"{name}."):  # a package without an __init__.py
                depth = inner.count(".") - name.count(".") - (not source.path.endswith("__init__.py"))
                spec = ModuleSpec(name, None, is_package=True)
                spec.submodule_search_locations = [str(Path(source.path).parents[depth])]
                return spec
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Leaves that to Python."""

    def exec_module(self, module: ModuleType) -> None:
        source = self._sources[module.__name__]
        remember_source(module, source.text)
        exec(compile(source.text, source.path, "exec"), vars(module))


_importer = _Importer()
