"""A report as plain data, from which every format is rendered. All text is literal, never markup."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import matplotlib.figure

Tone = Literal["bad", "caution", "good", "neutral"]


@dataclass(frozen=True)
class Heading:
    """A title within a section."""

    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Quote:
    """Prose to paste elsewhere."""

    text: str


@dataclass(frozen=True)
class Code:
    """Text to copy, such as a command."""

    text: str


@dataclass(frozen=True)
class Callout:
    """One finding: a badge such as ``spurious``, its message, and the evidence in smaller type."""

    badge: str
    text: str
    details: Sequence[str] = ()
    tone: Tone | None = None
    """By default, the tone that goes with the badge as a kind of finding."""


@dataclass(frozen=True)
class Table:
    """Columns of numbers are aligned to the right. `strong` holds the (row, column) of bold cells."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    strong: Collection[tuple[int, int]] = ()

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers. The first holds names, even if they are digits."""
        return [
            column > 0 and all(_is_number(row[column]) for row in self.rows)
            for column in range(len(self.header))
        ]


@dataclass(frozen=True)
class Figure:
    """Saved as `figures/NAME.svg`, `.pdf` and `.png`. `draw` is called under the report's style."""

    name: str
    caption: str
    draw: Callable[[], matplotlib.figure.Figure]


@dataclass(frozen=True)
class Details:
    """Blocks that stay folded until the reader opens them."""

    summary: str
    blocks: Sequence[Block]


Block = Heading | Paragraph | Bullets | Quote | Code | Callout | Table | Figure | Details


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    """`verdict` leads the page and is what the command prints. `tone` colours its box.

    `data` becomes `report.json`, and `files` are further text files, by name.
    """

    title: str
    verdict: Sequence[str]
    sections: Sequence[Section]
    data: Mapping[str, Any]
    files: Mapping[str, str] = field(default_factory=dict)
    subtitle: str = ""
    tone: Tone = "neutral"

    @property
    def figures(self) -> list[Figure]:
        """Every figure, in reading order."""
        blocks = _unfolded(block for section in self.sections for block in section.blocks)
        return [block for block in blocks if isinstance(block, Figure)]


def _unfolded(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Details):
            yield from _unfolded(block.blocks)
        else:
            yield block


def _is_number(cell: str) -> bool:
    text = str(cell).lstrip("<>≤≥[(+-−–±∞. ")
    return not text or (text[0].isdigit() and sum(letter.isalpha() for letter in text) <= 3)
