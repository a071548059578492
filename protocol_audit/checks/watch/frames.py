"""Tags for the columns of frames and matrices, and for the rows of whatever has an index."""

from typing import Any

import numpy as np

from protocol_audit.checks.records import Array, Rows
from protocol_audit.checks.watch.adapter import for_value
from protocol_audit.checks.watch.store import Store, Tagged
from protocol_audit.checks.watch.tags import PIECED, Tag, frame_tag, influence, merge, select, unknown_rows
from protocol_audit.checks.watch.values import as_array, kind, match_rows, plain, row_hashes, shape, take

INDEXED = ("frame", "series")
# Each column of a matrix has a tag of its own up to this width, beyond which that would slow every batch.
_WIDEST_MATRIX = 200
_COMPARED_ROWS = 64


def is_view(value: Any) -> bool:
    """A group-by, a window, `.loc`, `.str` and the like, which has the tag of its frame."""
    return kind(value) == "other" and for_value(value).is_view(value)


def underlying(value: Any) -> Any:
    return getattr(value, "obj", value) if is_view(value) else value


def positions_in(parent: Any, result: Any, index_kept: bool) -> Rows:
    """Where each row of `result` stands in `parent`: by index if that is telling, else by content."""
    if index_kept and parent.index.is_unique and parent.index.nlevels == result.index.nlevels:
        return np.asarray(parent.index.get_indexer(result.index), np.int64)
    if kind(parent) == "frame":
        result = result.to_frame() if kind(result) == "series" else result
        shared = [name for name in result.columns if name in parent.columns]
        if not shared:
            return unknown_rows(len(result))
        parent, result = parent[shared], result[shared]
    return match_rows(row_hashes(result, index_kept), row_hashes(parent, index_kept))


def fit_columns(tag: Tag, result: Any, key: Any = None) -> Tag:
    """The tag of a frame, cut down to the columns of `result`."""
    if not tag.fields:
        return tag
    if is_view(result):
        names = key if kind(key) == "list" else [key] if kind(key) == "text" else list(tag.fields)
        chosen = {name: tag.fields.get(name, tag) for name in names}
        return chosen[key] if kind(key) == "text" else frame_tag(chosen)
    if names := for_value(result).column_names(result):
        rest = tag.but(fields=None)
        return frame_tag({name: tag.fields.get(name, rest) for name in names})
    if is_matrix(result) and list(tag.fields) == list(range(result.shape[1])):
        return tag
    if len(shape(result)) == 1 and hasattr(result, "name") and result.name in tag.fields:
        return tag.fields[result.name]
    return tag.but(fields=None)


def is_matrix(value: Any) -> bool:
    """Whether a value has rows and columns, and its columns go by position."""
    return kind(value) == "array" and len(value.shape) == 2 and for_value(value).column_names(value) is None


def fields_of(value: Any, tag: Tag) -> dict[Any, Tag]:
    """The tag of each column of a frame, a matrix or a series, in their order."""
    if is_matrix(value):
        names: Any = range(value.shape[1])
    elif len(shape(value)) == 2:
        names = for_value(value).column_names(value)
    else:
        names = [getattr(value, "name", None)]
    fields, rest = tag.fields or {}, tag.but(fields=None)
    return {name: fields.get(name, rest) for name in names}


def with_columns(whole: Tag, result: Any, inputs: list[Tagged]) -> Tag:
    """The tag of a matrix that was made from one table, whose columns it keeps if they are at most rescaled.

    That is told from the values, and so holds for any conversion and any scaler.
    """
    tables = [(value, tag) for value, tag in inputs if tag.size > 1]
    if len(tables) != 1 or whole.rows is None or not is_matrix(result):
        return whole
    source, tag = tables[0]
    if not tag.fields or shape(result) != shape(source) or result.shape[1] > _WIDEST_MATRIX:
        return whole
    others = [other for _, other in inputs if other is not tag]
    fields = list(fields_of(source, tag).values())
    if len(fields) != result.shape[1]:  # some columns share a name
        return whole
    rows = np.unique(np.linspace(0, len(result) - 1, _COMPARED_ROWS).astype(np.int64))
    kept = _are_rescaled(plain(take(source, rows)), plain(take(result, rows)))
    return whole.but(fields={at: influence(f, others) if kept[at] else whole for at, f in enumerate(fields)})


def _are_rescaled(before: Array, after: Array) -> Array:
    """For each column, whether only its origin and its unit have changed."""
    if before.dtype.kind != "f" or after.dtype.kind != "f":
        return np.asarray((before.astype(str) == after.astype(str)).all(axis=0))
    with np.errstate(all="ignore"):
        before, after = (cells - np.fmin.reduce(cells) for cells in (before, after))
        before, after = (cells / np.fmax.reduce(cells) for cells in (before, after))
        return np.asarray(np.isclose(before, after, atol=1e-4, equal_nan=True).all(axis=0))


def picked_columns(base: Any, key: Any, tag: Tag) -> Tag:
    """The tag of a matrix, cut down to the columns in `base[rows, columns]`."""
    if not tag.fields or type(key) is not tuple or not is_matrix(base):
        return tag
    if len(key) != 2 or any(part is None or len(shape(part)) > 1 for part in key):
        return tag.but(fields=None)
    fields = list(fields_of(base, tag).values())
    picked = np.arange(len(fields))[as_array(key[1]) if kind(key[1]) == "array" else key[1]]
    if np.ndim(picked) == 0:
        return fields[picked]
    return frame_tag({at: fields[old] for at, old in enumerate(picked)}) if len(picked) else tag


def column_tag(frame: Any, value: Any, tag: Tag, store: Store) -> Tag:
    """The tag of a value once it is a column of `frame`, whose tag is `tag`."""
    own = store.of(value)
    if own is None and kind(value) == "list" and (items := store.leaves([value])):
        # The mean behind one item prepares no other row.
        return merge([Tag(tag.rows, flags=PIECED)], [item.but(fits=0) for _, item in items])
    if own is None:
        # Made by a function of the frame, or a constant.
        return tag.but(fields=None) if callable(value) else Tag(tag.rows)
    if own.size <= 1:
        return merge([Tag(tag.rows)], [own]) if tag.rows is not None else own
    if kind(value) in INDEXED and not value.index.equals(frame.index):
        if not value.index.is_unique or value.index.nlevels != frame.index.nlevels:
            return own.but(rows=unknown_rows(len(frame)), parts=None, fields=None)
        return select(own, value.index.get_indexer(frame.index))
    return own
