"""A notebook as one script: its code cells in order, with lines counted from 1 across them."""

import ast
import json
import re
from dataclasses import dataclass
from pathlib import Path

from protocol_audit.errors import AuditError

_TRANSPARENT = ("%%time", "%%capture", "%%prun")
_TIMED = re.compile(r"%time(it)?\s+(-\w+\s*\d*\s+)*")
_MAGIC = re.compile(r"(?P<indent>\s*)(?P<target>\w+\s*=\s*)?(?P<magic>[%!?].*|[\w.]+\?\??\s*)")


@dataclass(frozen=True)
class Cell:
    number: int
    """Its place among the code cells, from 1."""
    first_line: int
    lines: list[str]


def is_notebook(file: str) -> bool:
    return file.lower().endswith(".ipynb")


def read_cells(file: str) -> list[Cell]:
    try:
        notebook = json.loads(Path(file).read_bytes())
        sources = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError) as error:
        raise AuditError(
            f"{Path(file).name} is not a notebook in format 4 ({error}). Open and save it in Jupyter."
        ) from error
    cells, line = [], 1
    for number, source in enumerate(sources, 1):
        cells.append(Cell(number, line, source.splitlines() or [""]))
        line += len(cells[-1].lines)
    return cells


def parse(file: str) -> ast.Module:
    """The notebook's code. The value that ends a cell is displayed, as in Jupyter."""
    body: list[ast.stmt] = []
    for cell in read_cells(file):
        padding = "\n" * (cell.first_line - 1)
        try:
            statements = ast.parse(padding + "\n".join(cell.lines), file).body
        except SyntaxError:
            statements = ast.parse(padding + "\n".join(_without_magics(cell.lines)), file).body
        last = statements[-1] if statements else None
        if isinstance(last, ast.Expr) and not "".join(cell.lines).rstrip().endswith(";"):
            last.value = ast.copy_location(ast.Call(ast.Name("display", ast.Load()), [last.value], []), last)
        body += statements
    return ast.fix_missing_locations(ast.Module(body, []))


def _without_magics(lines: list[str]) -> list[str]:
    """Timing magics keep their code and `%cd` its effect. Shell commands and other magics are skipped."""
    first = next(line for line in lines if line.strip()).lstrip()
    if first.startswith("%%") and not first.startswith(_TRANSPARENT):
        return []
    return [_plain(line) for line in lines]


def _plain(line: str) -> str:
    found = _MAGIC.fullmatch(line)
    if found is None or found["magic"].startswith(("% ", "!=")):
        return line
    start, magic = found["indent"] + (found["target"] or ""), found["magic"]
    if timed := _TIMED.match(magic):
        return start + magic[timed.end() :]
    if magic.startswith("%cd "):
        return f"{start}__import__('os').chdir({magic[4:].strip()!r})"
    return start + ("[]" if found["target"] else "pass")


def line_in_file(file: str, line: int) -> int:
    """The line of the notebook's JSON that holds this line of its code, or 1 if it has no lines."""
    raw = Path(file).read_text(encoding="utf-8-sig").splitlines()
    at = 0
    for text in [text for cell in read_cells(file) for text in cell.lines][:line]:
        starts = tuple(json.dumps(text, ensure_ascii=escaped)[:-1] for escaped in (False, True))
        if text.strip():
            at = next((n + 1 for n in range(at, len(raw)) if raw[n].lstrip().startswith(starts)), at)
    return max(at, 1)
