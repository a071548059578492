"""One view of arrays, frames, tensors and lists, without importing the libraries that make them."""

import pickle
import zlib
from typing import Any

import numpy as np

from protocol_audit.checks.records import UNKNOWN, Array, Rows
from protocol_audit.checks.watch.adapter import DEFAULT, REGISTERED, Kind, for_value

TABULAR = ("array", "series", "frame")
CONTAINERS = ("list", "tuple", "dict")

_LONGEST_LABEL = 80
_KINDS: dict[type, Kind] = {}
_BUILT_IN: tuple[tuple[Any, Kind], ...] = (
    (type(None), "none"),
    (str, "text"),
    ((int, float, np.number, np.bool_), "number"),
    (np.ndarray, "array"),
    (list, "list"),
    (tuple, "tuple"),
    (dict, "dict"),
)


def kind(value: Any) -> Kind:
    cls = type(value)
    found = _KINDS.get(cls)
    if found is None:
        found = _KINDS[cls] = _classify(cls)
    return found


def _classify(cls: type) -> Kind:
    for bases, name in _BUILT_IN:
        if issubclass(cls, bases):
            return name
    names = ((str(base.__module__).partition(".")[0], base.__name__) for base in cls.__mro__)
    declared = (REGISTERED.get(package, DEFAULT).kinds.get(name) for package, name in names)
    return next((found for found in declared if found), "other")


def library(value: Any) -> str:
    """The top-level package that defines the value's type."""
    return str(type(value).__module__).partition(".")[0]


def inherits(value: Any, *names: str) -> bool:
    return any(base.__name__ in names for base in type(value).__mro__)


def shape(value: Any) -> tuple[int, ...]:
    found = kind(value)
    if found in TABULAR:
        return tuple(value.shape)
    return (len(value),) if found in ("list", "tuple") else ()


def length(value: Any) -> int | None:
    dimensions = shape(value)
    return dimensions[0] if dimensions else None


def is_scalar(value: Any) -> bool:
    found = kind(value)
    return found == "number" or (found == "array" and not value.shape)


def as_array(value: Any) -> Array:
    return for_value(value).as_array(value)


def plain(value: Any) -> Array:
    """A copy as floats where possible, and as text otherwise."""
    array = as_array(value)
    try:
        return array.astype(float)
    except (TypeError, ValueError):
        # NumPy pads every text to the longest, and no label is as long as a document.
        is_long = any(len(str(cell)) > _LONGEST_LABEL for cell in array.flat[:500])
        if is_long or (array.dtype == object and not all(map(is_single, array.flat))):
            return np.asarray(np.vectorize(_abridged, [str])(array))
        return array.astype(str)


def is_single(cell: Any) -> bool:
    """False for a cell that holds several values, such as the words of a text or its embedding."""
    return isinstance(cell, str | bytes) or not hasattr(cell, "__len__")


def _abridged(cell: Any) -> str:
    """Texts that differ only near their end must still differ."""
    text = str(cell)
    if len(text) <= _LONGEST_LABEL:
        return text
    return f"{text[: _LONGEST_LABEL - 8]}{zlib.crc32(text.encode(errors='replace')):08x}"


def as_vector(value: Any) -> Array:
    """One value for each row: the class of one-hot labels, or the first of several targets."""
    array = plain(value)
    if array.ndim < 2:
        return array.reshape(-1)
    array = array.reshape(len(array), -1)
    if array.shape[1] > 1 and array.dtype.kind == "f" and np.isin(array, (0, 1)).all():
        return np.asarray(array @ np.arange(1.0, array.shape[1] + 1))
    return array[:, 0]


def floats_in(value: Any, limit: int) -> Array | None:
    """The floating-point numbers of a small value, flattened."""
    found = kind(value)
    if found == "number":
        return np.array([value], float) if isinstance(value, float | np.floating) else None
    if found not in TABULAR or np.prod(value.shape) > limit:
        return None
    array = as_array(value.select_dtypes("floating") if found == "frame" else value)
    return array.astype(float).reshape(-1) if array.dtype.kind == "f" else None


def digest(value: Any) -> int:
    """A checksum of the content that is the same in every run."""
    found = kind(value)
    if found in ("list", "tuple"):
        return hash(tuple(digest(item) for item in value[:2000]))
    if found == "dict":
        return digest(list(value.items()))
    if (found in TABULAR and for_value(value).column_names(value) is not None) or found == "series":
        return zlib.crc32(row_hashes(value).tobytes())
    if found == "array":
        array = as_array(value)
        return zlib.crc32(pickle.dumps(array.tolist()) if array.dtype.kind == "O" else array.tobytes())
    return zlib.crc32(repr(value).encode()) if found in ("number", "text") else 0


def row_hashes(value: Any, index: bool = False) -> Array:
    return for_value(value).row_hashes(value, index)


def match_rows(result: Array, parent: Array) -> Rows:
    """Where each hash of `result` stands in `parent`.

    Equal rows cannot be told apart. They are taken in their order if all of them are still there, and the
    first is taken if the result is the parent without its repeats. Otherwise they are lost.
    """
    if not len(parent):
        return np.full(len(result), UNKNOWN)
    old, new = np.argsort(parent, kind="stable"), np.argsort(result, kind="stable")
    parent, result = parent[old], result[new]
    first, first_new = np.searchsorted(parent, result), np.searchsorted(result, result)
    count = np.searchsorted(parent, result, side="right") - first
    count_new = np.searchsorted(result, result, side="right") - first_new
    is_distinct = np.array_equal(result, np.unique(parent))
    turn = np.where(count == count_new, np.arange(len(result)) - first_new, 0)
    found = old[(first + turn).clip(max=len(old) - 1)]
    positions = np.empty(len(result), np.int64)
    positions[new] = np.where((count == 1) | (count == count_new) | is_distinct, found, UNKNOWN)
    return positions


def take(value: Any, positions: Rows) -> Any:
    """These rows of the value."""
    if kind(value) == "list":
        return [value[position] for position in positions]
    return for_value(value).take(value, positions)
