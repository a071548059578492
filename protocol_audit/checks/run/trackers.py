"""Replaces experiment trackers by modules that accept everything and send nothing."""

import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

TRACKERS = {"mlflow", "wandb", "comet_ml", "neptune", "clearml", "aim", "dvclive", "dagshub"}
_HOOK_PREFIXES = ("before_", "after_", "on_")


class Inert:
    """Stands for any tracker object. As a callback it never asks training to stop."""

    def __init__(self, name: str = "") -> None:
        self.__name__ = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        setattr(self, name, Inert(name))
        return getattr(self, name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.__name__.startswith(_HOOK_PREFIXES):
            return None
        is_decorating = len(args) == 1 and not kwargs and type(args[0]).__name__ == "function"
        return args[0] if is_decorating else Inert()

    def __enter__(self) -> "Inert":
        return self

    def __exit__(self, *_: object) -> None:
        return None

    def __getitem__(self, key: Any) -> "Inert":
        return Inert()

    def __setitem__(self, key: Any, value: Any) -> None:
        return None

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __mro_entries__(self, bases: Any) -> tuple[type, ...]:
        return (Inert,)

    def __str__(self) -> str:
        return "protocol-audit"

    __fspath__ = __str__


class Config(dict[str, Any]):
    """W&B's `config`, from which scripts read their settings back."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def update(self, values: Any = (), **_: Any) -> None:  # type: ignore[override]
        super().update(getattr(values, "__dict__", None) or values or {})


class _Module(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        return "0" if name == "__version__" else Inert(name)


class _Importer:
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name.partition(".")[0] in TRACKERS else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: Any) -> None:
        if module.__name__ == "wandb":
            module.config, module.run = Config(), Inert()
            module.run.config = module.config
            module.init = lambda *_, config=None, **__: module.config.update(config) or module.run


def silence() -> None:
    sys.meta_path.insert(0, _Importer())


def environment(scratch: str) -> dict[str, str]:
    """The same for programs that the script starts."""
    return {
        "MLFLOW_TRACKING_URI": f"sqlite:///{scratch}/mlflow.db",
        "MLFLOW_REGISTRY_URI": f"sqlite:///{scratch}/mlflow.db",
        "WANDB_MODE": "disabled",
    }
