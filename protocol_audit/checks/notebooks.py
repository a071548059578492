"""A notebook as one script: its code cells in order, with lines counted from 1 across them."""

import ast
import json
import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from protocol_audit.checks.run.trackers import Inert
from protocol_audit.errors import AuditError

DISPLAY = "_protocol_audit_display"
_CELL_MARK = re.compile(rb"# ?%%")
# These magics run their code as it is, so it is checked like any other.
_TRANSPARENT = {"time", "timeit", "capture", "prun"}
_OPTIONS = re.compile(r"\A(-[a-z]\s*\d*\s+|--[\w-]+\s+)*")
# A cell of one line may leave out the % of a magic, unless it assigns to that name or a variable has it.
_AUTOMAGIC = re.compile(
    r"(pip|conda|mamba|uv|cd|ls|ll|pwd|cat|cp|mv|rm|mkdir|rmdir|env|run|time|timeit|who|whos|history|clear"
    r"|matplotlib|pylab|config|load_ext|reload_ext|autoreload)(\s+[^=,\s].*)?"
)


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
    """The notebook's code as IPython reads it. The value that ends a cell is displayed, as in Jupyter."""
    body: list[ast.stmt] = []
    variables: set[str] = set()
    for cell in read_cells(file):
        source = "\n".join(cell.lines)
        if (magic := _AUTOMAGIC.fullmatch(source.strip())) and magic[1] not in variables:
            source = source.replace(magic[1], f"%{magic[1]}", 1)
        statements = _parse_cell(source, cell.first_line, file)
        variables.update(_names_bound(statements))
        if statements and not "".join(cell.lines).rstrip().endswith(";"):
            _display(statements[-1])
        body += statements
    return ast.fix_missing_locations(ast.Module(body, []))


def _names_bound(statements: list[ast.stmt]) -> Iterator[str]:
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name


def parse_script(source: bytes, file: str) -> ast.Module:
    """A script with `# %%` lines is a notebook too, and editors display the value that ends each cell."""
    tree = ast.parse(source, file)
    marks = [number for number, line in enumerate(source.splitlines(), 1) if _CELL_MARK.match(line)]
    for end in [*marks, len(source)] if marks else ():
        for statement in [statement for statement in tree.body if statement.lineno < end][-1:]:
            _display(statement)
    return ast.fix_missing_locations(tree)


def _display(last: ast.stmt) -> None:
    """A docstring stays as it is."""
    if isinstance(last, ast.Expr) and not isinstance(last.value, ast.Constant):
        last.value = ast.copy_location(ast.Call(ast.Name(DISPLAY, ast.Load()), [last.value], []), last)


def _parse_cell(source: str, first_line: int, file: str) -> list[ast.stmt]:
    from IPython.core.inputtransformer2 import TransformerManager

    manager = TransformerManager()  # type: ignore[no-untyped-call]
    code = manager.transform_cell(source)
    lines = [first_line + offset for offset in _origins(code, source)]
    try:
        tree = ast.parse(code, file)
    except SyntaxError as error:
        error.lineno = lines[min(error.lineno or 1, len(lines)) - 1]
        raise
    for node in ast.walk(tree):
        for name in ("lineno", "end_lineno"):
            if hasattr(node, name):
                setattr(node, name, lines[getattr(node, name) - 1])
    statements: list[ast.stmt] = _Untimed(file).visit(tree).body
    return statements


def _origins(code: str, source: str) -> list[int]:
    """For each line of transformed code, its offset in the cell. IPython drops and joins lines."""
    new, old = ([line.strip() for line in text.splitlines()] for text in (code, source))
    start = next((at for at, line in enumerate(old) if line), 0)
    origins = []
    for _, begin, end, old_begin, old_end in SequenceMatcher(None, new, old[start:], False).get_opcodes():
        last = max(old_begin, old_end - 1)
        origins += [start + min(old_begin + step, last) for step in range(end - begin)]
    return origins or [0]


class _Untimed(ast.NodeTransformer):
    """Puts the code of `%time` and its relatives in the place of the magic."""

    def __init__(self, file: str) -> None:
        self.file = file

    def visit_Expr(self, node: ast.Expr) -> ast.AST | list[ast.stmt]:
        return self._code(node.value) or node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        match self._code(node.value):
            case [ast.Expr(value)]:
                node.value = value
        return node

    def _code(self, node: ast.expr) -> list[ast.stmt]:
        match node:
            case ast.Call(ast.Attribute(attr="run_line_magic" | "run_cell_magic" as form), args):
                name, *_, code = (str(getattr(arg, "value", "")) for arg in args)
                if name in _TRANSPARENT and form == "run_cell_magic":
                    return _parse_cell(code, node.lineno + 1, self.file)
                if name in _TRANSPARENT:
                    return _parse_cell(_OPTIONS.sub("", code), node.lineno, self.file)
        return []


def line_in_file(file: str, line: int) -> int:
    """The line of the notebook's JSON that holds this line of its code, or 1 if it has no lines."""
    raw = Path(file).read_text(encoding="utf-8-sig").splitlines()
    at = 0
    for text in [text for cell in read_cells(file) for text in cell.lines][:line]:
        starts = tuple(json.dumps(text, ensure_ascii=escaped)[:-1] for escaped in (False, True))
        if text.strip():
            at = next((n + 1 for n in range(at, len(raw)) if raw[n].lstrip().startswith(starts)), at)
    return max(at, 1)


def display(*values: Any, **_: Any) -> None:
    """Jupyter's `display`. The observer sees the call, and nobody reads the output."""


class Shell(Inert):
    """What a notebook gets in place of IPython. It carries out the magics that later cells rely on.

    The others are skipped, and so are shell lines. Such a line mostly installs or downloads something, which
    must not happen in every run.
    """

    def __init__(self, execute: Callable[[ast.Module, str], None]) -> None:
        super().__init__()
        self._execute = execute

    def run_line_magic(self, name: str, line: str) -> None:
        if name == "cd" and line.strip():
            os.chdir(Path(line.strip().strip("'\"")).expanduser())
        elif name in ("env", "set_env"):
            variable, separator, value = line.strip().partition("=" if "=" in line else " ")
            if separator:
                os.environ[variable.strip()] = value.strip()
        elif name == "run":
            file = Path(next(word for word in shlex.split(line) if not word.startswith("-"))).absolute()
            file = file if file.suffix else file.with_suffix(".py")
            tree = parse(str(file)) if is_notebook(file.name) else ast.parse(file.read_bytes())
            self._execute(tree, str(file))

    def run_cell_magic(self, name: str, line: str, body: str) -> None:
        if name in ("writefile", "file"):
            *options, file = shlex.split(line)
            with Path(file).open("a" if options else "w", encoding="utf-8") as written:
                written.write(body)

    def getoutput(self, command: str) -> list[str]:
        return []
