"""A table as text in cells, whatever its format was."""

from dataclasses import dataclass

from protocol_audit.delimited.text import Row


@dataclass(frozen=True)
class Grid:
    """Rows of cells, with whatever stands around the table.

    `name` is for messages. `file` is the path, if there is one, and `part` the sheet or LaTeX label.
    `header_rows` is set where the format knows them. `separator` tells how to read ``1.234``.
    """

    name: str
    rows: list[Row]
    file: str = ""
    part: str = ""
    unit: str = "line"
    separator: str = ""
    header_rows: int | None = None

    def place(self, line: int, column: str | None = None) -> str:
        return f"{self.name}, {self.unit} {line}" + ("" if column is None else f", column {column!r}")


@dataclass
class Block:
    """One table of a grid: the levels of its header, from the top, and the rows below them."""

    grid: Grid
    header: list[Row]
    body: list[Row]

    @property
    def width(self) -> int:
        return max(len(row.cells) for row in (*self.header, *self.body))

    def title(self, column: int) -> str:
        """The lowest word of the header above a column."""
        return next(
            (row.cells[column] for row in reversed(self.header) if row.cells[column].strip("-–—%")), ""
        )

    def column(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.body]
