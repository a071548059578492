"""A table as text in cells, whatever its format was."""

from dataclasses import dataclass

from protocol_audit.io.text import Row


@dataclass(frozen=True)
class Grid:
    """Rows of cells, with whatever stands around the table.

    `name` is for messages. `file` is the path, if there is one, and `part` the sheet, label or heading.
    `header_rows` is set where the format knows them. `separator` tells how to read ``1.234``.
    `metric` is what the scores measure, where the format states that apart from the cells.
    """

    name: str
    rows: list[Row]
    file: str = ""
    part: str = ""
    unit: str = "line"
    separator: str = ""
    header_rows: int | None = None
    metric: str = ""

    def place(self, line: int, column: str | None = None) -> str:
        return f"{self.name}, {self.unit} {line}" + ("" if column is None else f", column {column!r}")
