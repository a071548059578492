"""What is known about a value: the rows it stands for, and what went into it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any, Self

import numpy as np

from protocol_audit.checks.records import UNKNOWN, Array, Claim, Rows, known

MATRIX = 1
"""Among columns, the bit that all unnamed columns of matrices share."""

PREDICTED = 1
"""The output of a model object, row by row."""
PIECED = 2
"""Put together from single values."""
FRESH = 4
"""Generated in this run, and not yet split."""
ORDER = 8
"""The positions that would sort its rows."""
LAGGED = 16
"""Made from neighbouring rows, as by a shift or a window."""
TIED = 32
"""One of several equal scores."""
LOOSE = 64
"""Made from some of its scores, and it is not known which."""
CURVE = 128
"""One value for each threshold."""
TRADE_OFF = 256
"""Several curves combined, such as F1 for each threshold."""
PRECISION_RECALL = 512
SPANS = 1024
"""Made from several rows, and known to stand for the last of them."""
FROM_TARGET = 2048
"""Predicted from features that the target went into, and whose rows were lost. They may be its lags."""
SPREAD = 4096
"""How far scores lie apart, such as their standard deviation."""
OF_SCORES = TIED | LOOSE | CURVE | TRADE_OFF | PRECISION_RECALL | SPREAD
OF_ROWS = PREDICTED | PIECED | LAGGED | SPANS | FROM_TARGET


@dataclass(slots=True)
class Tag:
    """Never changed once it is attached to a value."""

    rows: Rows | None = None
    columns: int = 0
    """The loaded columns that it is made from row by row."""
    learned: int = 0
    """The loaded columns that reached it across rows."""
    steps: int = 0
    fits: int = 0
    models: int = 0
    scores: int = 0
    flags: int = 0
    parts: Array | None = None
    picked_at: int | None = None
    copied_at: int | None = None
    fields: dict[Any, "Tag"] | None = None
    """The tag of each column of a frame, or of each lane of a `zip`."""
    home: Rows | None = None
    """After a shift, the rows that the values now stand in. `rows` are those that they came from."""
    claims: tuple[Claim, ...] = ()
    """The scores that a text spells out."""
    margins: Array | None = None
    chosen_by: int = 0
    """The scores of which this is the position of the best."""
    fit: int | None = None
    """The latest fit of an estimator."""
    transposed: "Tag | None" = None
    """The tag of a matrix's transpose, where the rows of data run along its columns."""

    def but(self, **changes: Any) -> Self:
        copy = type(self)(
            *(self.rows, self.columns, self.learned, self.steps, self.fits, self.models, self.scores),
            *(self.flags, self.parts, self.picked_at, self.copied_at, self.fields, self.home),
        )
        for name, value in changes.items():
            setattr(copy, name, value)
        return copy

    @property
    def size(self) -> int:
        return 0 if self.rows is None else len(self.rows)

    @property
    def is_shifted(self) -> bool:
        return self.home is not None and len(self.home) == self.size

    @property
    def anchors(self) -> Rows | None:
        return self.home if self.is_shifted else self.rows


EMPTY = Tag()


def unknown_rows(size: int) -> Rows:
    return np.full(size, UNKNOWN, np.int64)


def merge(aligned: Sequence[Tag], across: Iterable[Tag] = ()) -> Tag:
    """The tag of a value made row by row from `aligned`, and across rows from `across`."""
    tag = Tag()
    fresh = FRESH if aligned else 0
    for other in aligned:
        if tag.rows is None or (tag.rows[:1] == UNKNOWN).all():
            tag.rows = other.rows
        if tag.home is None:
            tag.home = other.home
        tag.columns |= other.columns
        tag.models |= other.models
        tag.scores |= other.scores
        tag.flags |= other.flags & OF_ROWS
        fresh &= other.flags
        if other.copied_at is not None:
            tag.copied_at = other.copied_at
        _inherit(tag, other)
    tag.flags |= fresh
    if any(other.parts is not None for other in aligned):
        tag.parts = reduce(or_, (parts_of(other) for other in aligned))
    for other in across:
        tag.learned |= other.columns
        _inherit(tag, other)
        # A score that shapes a whole column, such as a threshold, makes predictions and not scores.
        if tag.size <= 1 and other.scores:
            tag.scores |= other.scores
            tag.flags |= other.flags & OF_SCORES
            if other.picked_at is not None:
                tag.picked_at = other.picked_at
    return tag


def _inherit(tag: Tag, other: Tag) -> None:
    tag.learned |= other.learned
    tag.steps |= other.steps
    tag.fits |= other.fits


def influence(tag: Tag, others: Iterable[Tag]) -> Tag:
    """The tag of the same rows after `others` had a say in them, such as by choosing columns."""
    extra = merge((), others)
    if not (extra.learned or extra.steps or extra.fits):
        return tag
    fields = tag.fields and {name: influence(field, [extra]) for name, field in tag.fields.items()}
    result = tag.but(fields=fields)
    _inherit(result, extra)
    return result


def parts_of(tag: Tag) -> Array:
    return np.full(tag.size, tag.models, object) if tag.parts is None else tag.parts


def frame_tag(fields: dict[Any, Tag]) -> Tag:
    distinct = list({id(field): field for field in fields.values()}.values())
    tag = merge([f for f in distinct if f.rows is not None], [f for f in distinct if f.rows is None])
    tag.fields = fields
    return tag


def with_field(frame: Tag, name: Any, field: Tag) -> Tag:
    """The tag of a frame after one column was set. A loop over thousands cannot visit all each time."""
    assert frame.fields is not None
    fields, old = {**frame.fields, name: field}, frame.fields.get(name, EMPTY)
    only_adds = not (old.columns & ~field.columns or old.steps & ~field.steps or old.models or old.scores)
    if only_adds and frame.rows is not None and field.rows is frame.rows and not old.is_shifted:
        return merge([frame, field]).but(fields=fields)
    return frame_tag(fields)


def select(tag: Tag, positions: Rows, copied_at: int | None = None) -> Tag:
    """The tag of these rows of a value. A position of -1 is a row from elsewhere."""
    missing = positions == UNKNOWN
    taken: dict[int, Rows] = {}

    def take(rows: Rows) -> Rows:
        if id(rows) not in taken:  # the columns of a frame mostly share one array
            taken[id(rows)] = np.where(missing, UNKNOWN, rows[positions])
        return taken[id(rows)]

    def one(old: Tag) -> Tag:
        if old.rows is None:
            return old
        new = old.but(rows=take(old.rows), flags=old.flags & ~FRESH)
        new.home = take(old.home) if old.home is not None and old.is_shifted else None
        if old.parts is not None:
            new.parts = old.parts[positions]
            new.models = reduce(or_, set(new.parts), 0)
        if copied_at is not None and old.copied_at is None:
            new.copied_at = copied_at
        return new

    result = one(tag)
    if tag.fields and tag.rows is not None:
        result.fields = {name: one(field) for name, field in tag.fields.items()}
    return result


def shifted(tag: Tag, positions: Rows, spans: bool) -> Tag:
    """The tag of a value whose rows take their content from the rows at these positions."""
    inside = (positions >= 0) & (positions < tag.size)
    moved = select(tag.but(fields=None), np.where(inside, positions, UNKNOWN))
    return moved.but(home=tag.anchors, flags=moved.flags | LAGGED | (SPANS if spans else 0))


def copied(tag: Tag, site: int) -> Tag:
    fields = tag.fields and {name: copied(field, site) for name, field in tag.fields.items()}
    return tag.but(copied_at=site if tag.copied_at is None else tag.copied_at, fields=fields)


def single(tag: Tag, position: int) -> Tag:
    """The tag of one row of a value."""
    if tag.rows is None or not -tag.size <= position < tag.size:
        return merge((), [tag])
    position %= tag.size
    models = tag.models if tag.parts is None else tag.parts[position]
    rows = tag.rows[position : position + 1]
    home = tag.home[position : position + 1] if tag.home is not None and tag.is_shifted else None
    flags = tag.flags & ~(FRESH | ORDER)
    return tag.but(rows=rows, home=home, parts=None, models=models, fields=None, flags=flags)


def stack(pieces: Sequence[Tag], sizes: Sequence[int]) -> Tag:
    """The tag of values placed one below another."""
    distinct = [piece.but(parts=None) if piece.parts is not None else piece for piece in pieces]
    tag = merge(distinct)
    fitting = [piece.rows is not None and piece.size == n for piece, n in zip(pieces, sizes, strict=True)]
    rows = [p.rows if fits else unknown_rows(n) for p, n, fits in zip(pieces, sizes, fitting, strict=True)]
    tag.rows = np.concatenate(rows)  # type: ignore[arg-type]
    if tag.home is not None:
        homes = [
            piece.home if piece.is_shifted and fits else own
            for piece, own, fits in zip(pieces, rows, fitting, strict=True)
        ]
        tag.home = np.concatenate(homes)  # type: ignore[arg-type]
    if any(piece.parts is not None or piece.models != tag.models for piece in pieces):
        tag.parts = np.concatenate(
            [
                parts_of(piece) if fits else np.full(n, piece.models, object)
                for piece, n, fits in zip(pieces, sizes, fitting, strict=True)
            ]
        )
    return tag


def has_repeats(rows: Rows | None) -> bool:
    if rows is None:
        return False
    return len(known(rows)) < int((rows != UNKNOWN).sum())
