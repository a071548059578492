"""Reads and changes the columns of loaded data, whatever holds it."""

from collections import namedtuple
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from protocol_audit.checks.records import Array, Rows
from protocol_audit.checks.watch.adapter import for_value
from protocol_audit.checks.watch.values import as_array, kind, plain, shape

# In a matrix wider than this, only the columns at either edge are taken for possible labels.
WIDE = 200
_EDGE = 3


def has_names(value: Any) -> bool:
    return for_value(value).column_names(value) is not None


def column_keys(value: Any) -> list[Any]:
    """The keys of the columns that could hold labels. A lone vector has the key None."""
    if (declared := for_value(value).column_names(value)) is not None:
        return declared
    if kind(value) == "list":
        first = value[-1]
        if isinstance(first, Mapping):
            return list(first)
        is_record = isinstance(first, Sequence) and not isinstance(first, str | bytes)
        return list(range(len(first))) if is_record else [None]
    if names := getattr(getattr(value, "dtype", None), "names", None):
        return list(names)
    dimensions = shape(value)
    if len(dimensions) == 1 or (len(dimensions) == 2 and _is_one_hot(value)):
        return [None]
    if len(dimensions) > 2:
        return []
    keys = list(range(dimensions[1]))
    return keys if len(keys) <= WIDE else keys[:_EDGE] + keys[-_EDGE:]


def _is_one_hot(value: Any) -> bool:
    if not 1 < value.shape[1] <= WIDE:
        return False
    array = as_array(value)
    return array.dtype.kind in "biuf" and bool(np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all())


def read_column(value: Any, key: Any) -> Array:
    """A copy of one column, as floats or as text."""
    if key is None:
        array = plain(value)
        return array if array.ndim == 1 else np.asarray(array.argmax(1), float)
    return plain(cells_of(value, key))


def cells_of(value: Any, key: Any) -> Any:
    if kind(value) == "list":
        return [_cell(record, key) for record in value]
    return value[key] if kind(value) == "frame" or isinstance(key, str) else value[:, key]


def _cell(record: Any, key: Any) -> str:
    try:
        return str(record[key])
    except LookupError:
        return ""


def change_column(value: Any, key: Any, positions: Rows, donors: Rows) -> Any:
    """The data with the donors' cells at `positions`: the same object, where it can be changed."""
    order = np.arange(shape(value)[0])
    order[positions] = donors
    if (reordered := for_value(value).reorder_column(value, key, order)) is not None:
        return reordered
    if kind(value) == "list":
        cells = [value[donor] if key is None else value[donor][key] for donor in donors]
        for position, cell in zip(positions, cells, strict=True):
            value[position] = cell if key is None else _with_cell(value[position], key, cell)
    else:
        if isinstance(value, np.ndarray) and (isinstance(value, np.memmap) or not value.flags.writeable):
            value = np.array(value)
        column = value if key is None else value[key] if isinstance(key, str) else value[:, key]
        column[positions] = column[donors]
    return value


def _with_cell(record: Any, key: Any, cell: Any) -> Any:
    # A database's rows cannot be changed, so plain ones with the same names take their place.
    if isinstance(record, Mapping) and not isinstance(record, dict):
        record = dict(record)
    elif hasattr(record, "_fields") and not isinstance(record, tuple):
        record = namedtuple("Row", record._fields, rename=True)(*record)
    if isinstance(record, tuple):
        cells = (*record[:key], cell, *record[key + 1 :])
        return record._make(cells) if hasattr(record, "_make") else cells
    record[key] = cell
    return record
