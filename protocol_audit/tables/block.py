"""One table of a grid."""

from dataclasses import dataclass, field

from protocol_audit.io.grid import Grid
from protocol_audit.io.text import Row


@dataclass
class Block:
    """One table of a grid: the levels of its header, from the top, and the rows below them.

    `caption` is the heading above the table, and `sections` gives, by a row's line, the heading of its group.
    `of_methods` is set where the header itself says that it names methods.
    """

    grid: Grid
    header: list[Row]
    body: list[Row]
    caption: str = ""
    sections: dict[int, str] = field(default_factory=dict)
    of_methods: bool = False

    @property
    def width(self) -> int:
        """Of a table that has been made rectangular, or else of its first rows."""
        return max(len(row.cells) for row in (*self.header, *self.body[:100]))

    def title(self, column: int) -> str:
        """The lowest word of the header above a column."""
        return next(
            (row.cells[column] for row in reversed(self.header) if row.cells[column].strip("-–—%")), ""
        )

    @property
    def titles(self) -> list[str]:
        return [self.title(column) for column in range(self.width)]

    def flag_name(self, column: int) -> str:
        """How a flag refers to a column: by its title if that is its own, and otherwise by its number."""
        title = self.title(column)
        return title if title and self.titles.count(title) == 1 else str(column + 1)

    def column(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.body]
