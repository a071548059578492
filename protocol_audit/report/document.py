"""A report as plain data, from which every format is rendered. All text is literal, never markup."""

from __future__ import annotations

import platform
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from protocol_audit import __version__
from protocol_audit.findings import Finding
from protocol_audit.findings import Tone as Tone
from protocol_audit.report.terminal import render_text

if TYPE_CHECKING:
    import matplotlib.figure

# A quarter of the 600 words that a page may show before anything is unfolded.
MOST_WORDS_OF_WARNINGS = 150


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
    is_prose: bool = False
    """Aligns every column to the left, for cells that mix numbers with words."""

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds numbers. The first holds names, even if they are digits."""
        return [
            column > 0 and not self.is_prose and all(_is_number(row[column]) for row in self.rows)
            for column in range(len(self.header))
        ]


@dataclass(frozen=True)
class Figure:
    """Saved as `figures/NAME.svg`, `.pdf` and `.png`. `draw` is called under the report's style."""

    name: str
    caption: str
    draw: Callable[[], matplotlib.figure.Figure]
    draw_narrow: Callable[[], matplotlib.figure.Figure] | None = None
    """What the page shows on a phone instead."""


@dataclass(frozen=True)
class Details:
    """Blocks that stay folded until the reader opens them."""

    summary: str
    blocks: Sequence[Block]


Block = Heading | Paragraph | Bullets | Quote | Code | Callout | Table | Figure | Details


@dataclass(frozen=True)
class Section:
    """Detail, which stays folded until the reader opens it."""

    title: str
    blocks: Sequence[Block]
    folded: bool = True
    in_markdown: bool = True
    """False for bulky detail, which only the page holds, so that `report.md` stays short."""


@dataclass(frozen=True)
class Document:
    """Every format opens with the answer, the figure, the table, the warnings and the next step.

    `str` gives that opening as the terminal shows it, which should come to at most 200 words.
    """

    title: str
    verdict: Sequence[str]
    """The answer in one sentence, then any short paragraphs that follow the table."""

    sections: Sequence[Section]
    data: Mapping[str, Any]
    """Becomes `report.json`."""

    files: Mapping[str, str] = field(default_factory=dict)
    """Further text files, by name."""

    subtitle: str = ""
    tone: Tone = "neutral"
    """Colours the answer."""

    table: Table | None = None
    """A few rows that fit 80 columns. The terminal leaves out the caption."""

    code: str = ""
    """Lines to copy, which follow the verdict just as they are."""

    warnings: Sequence[str] = ()
    next_step: str = ""
    figure: Figure | None = None
    """By default the sections' first. Either way it is shown once, in the opening."""

    @property
    def figures(self) -> list[Figure]:
        """Every figure in reading order, so the opening's comes first."""
        blocks = _unfolded(block for section in self.sections for block in section.blocks)
        figures = [block for block in blocks if isinstance(block, Figure)]
        if self.figure is None:
            return figures
        return [self.figure, *(figure for figure in figures if figure.name != self.figure.name)]

    @property
    def opening(self) -> list[Block]:
        """What a page shows between the answer and the sections."""
        blocks: list[Block] = [*self.figures[:1]]
        if self.table:
            blocks.append(self.table)
        blocks += map(Paragraph, self.verdict[1:])
        if self.code:
            blocks.append(Code(self.code))
        blocks += _warnings(self.warnings)
        if self.next_step:
            blocks.append(Callout("next", self.next_step))
        return blocks

    @property
    def details(self) -> list[Section]:
        """The sections that have something to add to the opening."""
        shown = [figure.name for figure in self.figures[:1]]
        sections = [replace(section, blocks=_without(section.blocks, shown)) for section in self.sections]
        return [section for section in sections if section.blocks]

    def __str__(self) -> str:
        return render_text(self)


def record(findings: Iterable[Finding], settings: Mapping[str, Any], **own: Any) -> dict[str, Any]:
    """The content of `report.json`, with the keys that every command's has."""
    libraries = {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}
    return {
        **own,
        "findings": [finding.to_dict() for finding in findings],
        "comparisons": [],
        "bias": [],
        "settings": settings,
        "versions": {"protocol-audit": __version__, "Python": platform.python_version(), **libraries},
    }


def _warnings(warnings: Sequence[str]) -> list[Block]:
    callouts = [Callout("warning", warning) for warning in warnings]
    words_so_far = accumulate(len(warning.split()) for warning in warnings)
    shown = max(1, sum(words <= MOST_WORDS_OF_WARNINGS for words in words_so_far))
    if rest := callouts[shown:]:
        return [*callouts[:shown], Details(f"More warnings ({len(rest):,})", rest)]
    return [*callouts]


def _without(blocks: Sequence[Block], figures: Collection[str]) -> list[Block]:
    kept: list[Block] = []
    for block in blocks:
        if isinstance(block, Details):
            if inner := _without(block.blocks, figures):
                kept.append(Details(block.summary, inner))
        elif not (isinstance(block, Figure) and block.name in figures):
            kept.append(block)
    return kept


def _unfolded(blocks: Iterable[Block]) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Details):
            yield from _unfolded(block.blocks)
        else:
            yield block


def _is_number(cell: str) -> bool:
    text = str(cell).removeprefix("over").removeprefix("under").lstrip("<>≤≥[(+-−–±∞. ")
    return not text or (text[0].isdigit() and sum(letter.isalpha() for letter in text) <= 3)
