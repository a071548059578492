"""A report as plain data, from which every format is rendered. All text is literal, never markup."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import matplotlib.figure


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    """Text to copy, such as a command."""

    text: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Figure:
    """Saved as `figures/NAME.svg`, `.pdf` and `.png`. `draw` is called under the report's style."""

    name: str
    caption: str
    draw: Callable[[], matplotlib.figure.Figure]


Block = Paragraph | Bullets | Code | Table | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Document:
    """`verdict` leads the page and is what the command prints.

    `data` becomes `report.json`, and `files` are further text files, by name.
    """

    title: str
    verdict: Sequence[str]
    sections: Sequence[Section]
    data: Mapping[str, Any]
    files: Mapping[str, str] = field(default_factory=dict)
