"""Libraries about which there is little to know: SciPy, PyArrow, joblib and those that draw."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from protocol_audit.checks.records import Array, Rows
from protocol_audit.checks.watch.adapter import Adapter, ArrayLibrary, Kind, Patches, wrap
from protocol_audit.checks.watch.calls import Calls
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.values import kind


class SciPy(ArrayLibrary):
    packages = ("scipy",)
    kinds: ClassVar[Mapping[str, Kind]] = {"_spbase": "array"}

    def as_array(self, value: Any) -> Array:
        return np.asarray(value.toarray() if kind(value) == "array" else value)

    def row_hashes(self, value: Any, index: bool = False) -> Array:
        # A random projection, since the dense rows may not fit in memory.
        weights = np.random.default_rng(0).random(value.shape[-1])
        return np.asarray(value @ weights, np.float64).reshape(-1).view(np.int64)

    def column_names(self, value: Any) -> list[Any] | None:
        return [] if kind(value) == "array" else None


class PyArrow(ArrayLibrary):
    packages = ("pyarrow",)
    preload = False
    kinds: ClassVar[Mapping[str, Kind]] = {"Table": "array"}

    def take(self, value: Any, positions: Rows) -> Any:
        return value.take(positions)

    def column_names(self, value: Any) -> list[Any] | None:
        return list(value.column_names) if kind(value) == "array" else None

    def reorder_column(self, value: Any, key: Any, order: Rows) -> Any:
        return value.set_column(value.column_names.index(key), key, value[key].take(order))


class Joblib(Adapter):
    packages = ("joblib",)

    def patches(self) -> Patches:
        return {"joblib": _one_job}


def _one_job(calls: Calls, module: Any) -> None:
    def serial(original: Any, parallel: Any, *args: Any, **kwargs: Any) -> None:
        kwargs.pop("n_jobs", None)
        original(parallel, 1, *args[1:], **kwargs)

    wrap(module.Parallel, "__init__", serial)


class Plotting(ArrayLibrary):
    packages = ("matplotlib", "seaborn", "plotly")

    def is_drawing(self, op: Op) -> bool:
        return True
