"""Replaces experiment trackers by modules that accept everything and send nothing."""

import sys
import tempfile
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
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

    # Scripts make the names of their files from a run's name, id and folder.

    def __str__(self) -> str:
        return "protocol-audit"

    def __format__(self, specification: str) -> str:
        return str(self)

    def __add__(self, text: Any) -> str:
        return f"{self}{text}"

    def __radd__(self, text: Any) -> str:
        return f"{text}{self}"

    __fspath__ = __str__


class Config(dict[str, Any]):
    """W&B's `config`, from which scripts read their settings back."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def update(self, values: Any = (), *_: Any, **__: Any) -> None:  # type: ignore[override]
        super().update(_settings(values))

    def setdefaults(self, values: Any) -> None:
        super().update(_settings(values) | self)

    def as_dict(self) -> dict[str, Any]:
        return dict(self)

    @property
    def _items(self) -> dict[str, Any]:
        """Private in W&B, but many scripts read it."""
        return dict(self)

    def persist(self) -> None:
        pass


def _settings(values: Any) -> dict[str, Any]:
    """W&B takes a mapping, an object with attributes, such as argparse's, or the path of a YAML file."""
    if isinstance(values, str):
        import yaml  # W&B itself needs it

        values = yaml.safe_load(Path(values).read_bytes())
        return {k: v["value"] if isinstance(v, dict) and "value" in v else v for k, v in values.items()}
    return dict(values) if hasattr(values, "keys") else dict(getattr(values, "__dict__", values or {}))


class _WeightsAndBiases:
    """The parts of W&B that hand something back to the script: its settings, and its sweeps."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self._sweep: dict[str, Any] = {}
        self._chosen: dict[str, Any] = {}
        module.config, module.run = Config(), Inert()
        module.run.config, module.run.dir = module.config, tempfile.gettempdir()
        module.init, module.sweep, module.agent = self.init, self.sweep, self.agent

    def init(self, *_: Any, config: Any = None, **__: Any) -> Any:
        self._module.config.update(_settings(config) | self._chosen)
        return self._module.run

    def sweep(self, sweep: Any, *_: Any, **__: Any) -> str:
        self._sweep = (sweep() if callable(sweep) else sweep).get("parameters", {})
        return "protocol-audit"

    def agent(self, sweep_id: str, function: Any = None, *_: Any, **__: Any) -> None:
        """The server would choose the settings. One trial, with the first of each, shows the evaluation."""
        for name, space in self._sweep.items():
            self._chosen[name] = (
                space["values"][0] if "values" in space else space.get("value", space.get("min"))
            )
        if function is not None:
            function()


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
            _WeightsAndBiases(module)


def silence() -> None:
    sys.meta_path.insert(0, _Importer())


def environment(scratch: str) -> dict[str, str]:
    """The same for programs that the script starts."""
    return {
        "MLFLOW_TRACKING_URI": f"sqlite:///{scratch}/mlflow.db",
        "MLFLOW_REGISTRY_URI": f"sqlite:///{scratch}/mlflow.db",
        "WANDB_MODE": "disabled",
    }
