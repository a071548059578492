"""Tags for values with named columns and an index of rows: series, frames and views of them."""

from typing import Any

import numpy as np

from protocol_audit.checks.records import Rows
from protocol_audit.checks.watch.adapter import for_value
from protocol_audit.checks.watch.store import Store
from protocol_audit.checks.watch.tags import Tag, frame_tag, merge, select, unknown_rows
from protocol_audit.checks.watch.values import kind, match_rows, row_hashes, shape

INDEXED = ("frame", "series")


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
    if len(shape(result)) == 1 and hasattr(result, "name") and result.name in tag.fields:
        return tag.fields[result.name]
    return tag.but(fields=None)


def column_tag(frame: Any, value: Any, tag: Tag, store: Store) -> Tag:
    """The tag of a value once it is a column of `frame`, whose tag is `tag`."""
    own = store.of(value)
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
