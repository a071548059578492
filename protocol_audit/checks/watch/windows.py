"""Notices windows that are cut from a series, and lets each stand for its last row."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from protocol_audit.checks.records import Rows, Windows
from protocol_audit.checks.watch.state import State
from protocol_audit.checks.watch.tags import LAGGED, PIECED, PREDICTED, SPANS, Tag, influence, merge, select
from protocol_audit.checks.watch.values import kind

# A loop over fewer slices is one over folds or chunks.
_FEWEST_WINDOWS = 12
_MOST_SERIES = 2000


@dataclass
class _Slice:
    site: int
    series: Tag
    start: int
    stop: int


@dataclass
class _Filling:
    """A list that gets one item for each window."""

    items: list[Any]
    slices: list[_Slice] = field(default_factory=list)
    tags: list[Tag] = field(default_factory=list)
    last: Any = None


class Windowing:
    def __init__(self, state: State) -> None:
        self.state, self.store = state, state.store
        self._slices: list[_Slice] = []
        self._turn: tuple[int, int] | None = None
        self._filling: dict[int, _Filling] = {}
        self._touched: dict[int, _Filling] = {}
        self._first: dict[int, _Slice] = {}
        self._distances: dict[int, set[int]] = {}

    def note(self, site: int, series: Tag, width: int, step: int = 1) -> Tag:
        """Record that this site cuts windows from a series, whose tag is returned with the site as a step."""
        windows = self.state.trace.windows.setdefault(site, Windows(width, step))
        windows.step = min(windows.step, step)
        rows = series.anchors
        is_new = rows is not None and not any(rows is other for other in windows.series[-2:])
        if rows is not None and is_new and len(windows.series) < _MOST_SERIES:
            windows.series.append(rows)
        return influence(series, [Tag(steps=1 << site)])

    def all_at_once(self, site: int, series: Tag, width: int, ends: Rows) -> Tag:
        """The tag of an array of windows, which end at these positions of the series."""
        step = int(np.abs(np.diff(ends)).min(initial=width))
        tag = select(self.note(site, series, width, step).but(fields=None), ends)
        return tag.but(flags=tag.flags | LAGGED | SPANS)

    def sliced(self, site: int, series: Tag, positions: Rows) -> Tag:
        """Look at a slice of consecutive rows. Many of one width at one site are windows."""
        piece = _Slice(site, series, int(positions[0]), int(positions[-1]) + 1)
        if self._turn != self._current_turn():
            self._turn, self._slices = self._current_turn(), []
        self._slices = [*self._slices[-7:], piece]
        first = self._first.setdefault(site, piece)
        distances = self._distances.setdefault(site, set())
        distance, width = abs(piece.start - first.start), first.stop - first.start
        if len(positions) == width and distance and len(distances) < _FEWEST_WINDOWS:
            distances.add(distance)
        if len(distances) < _FEWEST_WINDOWS:
            return series
        return self.note(site, series, width, step=math.gcd(*distances))

    def _current_turn(self) -> tuple[int, int] | None:
        return (id(self.state.loops[-1]), self.state.loops[-1][0]) if self.state.loops else None

    def added(self, items: list[Any], position: int, value: Any) -> None:
        """An item joins a list, perhaps as the summary of a window that this turn of the loop has cut."""
        if self._turn is None or self._turn != self._current_turn():
            return
        filling = self._filling.get(id(items)) or _Filling(items)
        tags = [tag for _, tag in self.store.leaves([value])]
        if len(filling.slices) != position or any(_is_outcome(tag) for tag in tags):
            return
        tag = merge((), tags)
        used = [piece for piece in self._slices if tag.steps >> piece.site & 1]
        used = used or [piece for piece in self._slices if piece.series.columns & tag.learned]
        filling.slices.append(max(used or self._slices[-1:], key=lambda piece: piece.stop))
        filling.tags.append(tag)
        filling.last = value
        self._filling[id(items)] = self._touched[id(items)] = filling

    def close(self) -> None:
        """At the end of a loop, tag the lists that it filled."""
        touched, self._touched = self._touched, {}
        for filling in touched.values():
            own = self.store.of(filling.items)
            if (own is None or own.rows is None) and (tag := self.tag_of(filling.items)) is not None:
                self.store.put(filling.items, tag)

    def tag_of(self, items: list[Any]) -> Tag | None:
        filling = self._filling.get(id(items))
        if filling is None or len(filling.slices) != len(items):
            return None
        if filling.slices[-1].site not in self.state.trace.windows:
            return None
        tag = merge((), filling.tags)
        # The first turns came before the slices were known to be windows, so the last says what is used.
        tag.columns = filling.tags[-1].learned or filling.slices[-1].series.columns
        tag.fits = filling.slices[-1].series.fits  # the mean of one window prepares no other row
        tag.steps |= 1 << filling.slices[-1].site
        tag.rows = np.array([_last_row(piece) for piece in filling.slices], np.int64)
        tag.flags = LAGGED | SPANS | PIECED
        if kind(record := filling.last) == "dict":  # a row of a frame to be, with features and a label
            made_from = {key: merge((), [t for _, t in self.store.leaves([record[key]])]) for key in record}
            tag.fields = {
                key: tag.but(columns=t.learned or filling.slices[-1].series.columns, learned=t.learned)
                for key, t in made_from.items()
            }
        return tag


def _last_row(piece: _Slice) -> int:
    assert piece.series.rows is not None
    return int(piece.series.rows[piece.stop - 1])


def _is_outcome(tag: Tag) -> bool:
    """Predictions and scores that are made batch by batch are no windows."""
    return bool(tag.models or tag.scores or tag.flags & PREDICTED)
