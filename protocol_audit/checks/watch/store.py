"""Attaches tags to the script's values by identity, leaving the values as they are."""

import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from protocol_audit.checks.records import UNKNOWN
from protocol_audit.checks.watch.tags import EMPTY, PIECED, Tag, has_repeats, stack
from protocol_audit.checks.watch.values import CONTAINERS, kind

Tagged = tuple[Any, Tag]
# How many single numbers keep their tags at a time, which bounds the memory of long loops.
_GENERATION = 200_000
# Longer containers are searched for tags only if their first item has one.
_SCAN = 64
# A table of results has a column for each fold, after others that hold no score.
_SCAN_BY_NAME = 300

identity = object.__hash__
"""Tells live objects apart as `id` does, but calls none of the audit hooks that guard a run."""


def is_shared(value: Any) -> bool:
    """Python keeps one object for each of these, so their identity says nothing."""
    cls = type(value)
    if cls is int:
        return bool(-6 < value < 257)
    return cls is bool or cls is np.bool_ or value is None or (cls is str and len(value) < 2)


class Store:
    def __init__(self) -> None:
        self._weak: dict[int, tuple[Any, Tag]] = {}
        # Values without weak references are kept alive, so that their id is not reused: for ever if
        # they are scores or lists of rows, and otherwise for two generations.
        self._kept: dict[int, Tagged] = {}
        self._young: dict[int, Tagged] = {}
        self._old: dict[int, Tagged] = {}
        self._items: dict[int, tuple[Any, list[Tag]]] = {}
        self.filled_at: dict[int, int] = {}
        """The site that last added to each list, which made any copies of rows in it."""
        self.recent: dict[int, Tagged] = {}
        """Shared values, which keep their tag only until the next turn of a loop."""

    def own(self, value: Any) -> Tag | None:
        """The tag on the value itself."""
        key = identity(value)
        entry = (
            self.recent.get(key)
            or self._weak.get(key)
            or self._kept.get(key)
            or self._young.get(key)
            or self._old.get(key)
        )
        return entry[1] if entry else None

    def put(self, value: Any, tag: Tag) -> None:
        key = identity(value)
        if is_shared(value) or (kind(value) == "text" and not tag.scores):
            if value is not None and tag.size == 1:
                self.recent[key] = (value, tag)
            return
        if type(value).__weakrefoffset__:
            table = self._weak
            table[key] = (weakref.ref(value, lambda _: table.pop(key, None)), tag)
        elif key in self._kept or (tag.scores and tag.size != 1) or (tag.size > 1 and kind(value) == "list"):
            self._kept[key] = (value, tag)
        else:
            self._young[key] = (value, tag)
            if len(self._young) > _GENERATION:
                self._old, self._young = self._young, {}

    def forget(self, value: Any) -> None:
        for table in (self._weak, self._kept, self._young, self._old, self._items, self.recent):
            table.pop(identity(value), None)

    def remember_items(self, holder: Any, tags: list[Tag], start: int = 0) -> None:
        """Note the tags of a list's items from `start` on, which shared values cannot carry themselves."""
        entry = self._items.get(identity(holder))
        if entry is None:
            if start and not any(tag.size for tag in tags):
                return
            entry = self._items[identity(holder)] = (holder, [EMPTY] * start)
            if len(self._items) > _GENERATION:
                del self._items[next(iter(self._items))]
        entry[1][start:] = [EMPTY] * (start - len(entry[1])) + tags

    def adopt_items(self, holder: Any, tags: list[Tag]) -> None:
        """Share a list of tags that is still growing, as for a generator."""
        self._items[identity(holder)] = (holder, tags)

    def of(self, value: Any) -> Tag | None:
        """The value's tag, where a list of single rows counts as a column of those rows."""
        tag = self.own(value)
        found = kind(value)
        if found not in ("list", "tuple") or not value:
            return tag
        if tag is not None and (tag.size == len(value) or tag.size == 1):
            return tag
        column = self._as_column(value, found == "list")
        if column is not None:
            self.put(value, column)
        return column or (tag if tag is None or tag.rows is None else None)

    def _as_column(self, items: Any, is_list: bool) -> Tag | None:
        entry = self._items.get(identity(items))
        noted = entry[1] if entry and len(entry[1]) == len(items) else None
        if len(items) < (2 if noted and is_list else 8):
            return None
        if not any(self.item(items, at, noted).size == 1 for at in (0, -1)):
            return None
        tags = [self.item(items, at, noted) for at in range(len(items))]
        if any(tag.size > 1 for tag in tags):
            return None
        column = stack(tags, [1] * len(tags))
        assert column.rows is not None
        # Forecasts stand for no loaded row, yet those of a walk forward each have their own model.
        are_forecasts = column.parts is not None and column.rows[0] == UNKNOWN
        if (column.rows == column.rows[0]).all() and not are_forecasts:
            return column.but(rows=column.rows[:1], parts=None)
        if column.learned:
            column.flags |= PIECED
        if column.copied_at is None and has_repeats(column.rows):
            column.copied_at = self.filled_at.get(identity(items))
        return column

    def item(self, items: Any, at: int, noted: list[Tag] | None = None) -> Tag:
        value = items[at]
        if is_shared(value) or kind(value) == "text":
            return noted[at] if noted else EMPTY
        return self.own(value) or (noted[at] if noted else None) or self.record(value) or EMPTY

    def record(self, value: Any) -> Tag | None:
        """The tag of a short container, such as `[r["a"], r["b"]]`, whose items come from one row."""
        if kind(value) not in CONTAINERS or len(value) > _SCAN:
            return None
        tags = [tag for _, tag in self.leaves(value.values() if kind(value) == "dict" else value, 1)]
        if not tags or any(tag.size != 1 or tag.scores for tag in tags):
            return None
        return tags[0].but(columns=stack(tags, [1] * len(tags)).columns)

    def leaves(self, values: Iterable[Any], depth: int = 4) -> list[Tagged]:
        """The tagged values among these, and inside their containers."""
        found: list[Tagged] = []
        for value in values:
            tag = self.of(value)
            if tag is not None:
                found.append((value, tag))
            if tag is None or tag.rows is None:
                found += self._leaves_inside(value, depth)
            elif tag.size == 1 and depth and kind(value) == "dict":  # a row's cells beside its score
                found += [entry for entry in self.leaves(value.values(), 0) if entry[1].scores]
        return found

    def _leaves_inside(self, value: Any, depth: int) -> list[Tagged]:
        if kind(value) == "other" and (entry := self._items.get(identity(value))) is not None:
            return [(None, item) for item in entry[1] if item is not EMPTY]
        members = _members(value) if depth else ()
        if not members:
            return []
        is_by_name = kind(value) == "dict" and type(next(iter(value))) is str
        is_long = kind(value) in CONTAINERS and len(members) > (_SCAN_BY_NAME if is_by_name else _SCAN)
        if is_long and not self.leaves([next(iter(members))], depth - 1):
            return []
        return self.leaves(members, depth - 1)


def _members(value: Any) -> Any:
    """What a container or a dataclass holds."""
    found = kind(value)
    if found == "dict":
        return value.values()
    if found in CONTAINERS or type(value).__name__ == "dict_values":
        return value
    is_dataclass = found == "other" and hasattr(type(value), "__dataclass_fields__")
    return getattr(value, "__dict__", {}).values() if is_dataclass else ()
