"""What a notebook gets in place of IPython."""

import ast
import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from protocol_audit.checks import notebooks
from protocol_audit.checks.run.trackers import Inert


def display(*values: Any, **_: Any) -> None:
    """Jupyter's `display`. The observer sees the call, and nobody reads the output."""


class Shell(Inert):
    """Carries out the magics that later cells rely on. The others, and shell lines, are skipped.

    A shell line mostly installs or downloads something, which must not happen in every run.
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
            is_notebook = notebooks.is_notebook(file.name)
            self._execute(
                notebooks.parse(str(file)) if is_notebook else ast.parse(file.read_bytes()), str(file)
            )

    def run_cell_magic(self, name: str, line: str, body: str) -> None:
        if name in ("writefile", "file"):
            *options, file = shlex.split(line)
            with Path(file).open("a" if options else "w", encoding="utf-8") as written:
                written.write(body)

    def getoutput(self, command: str) -> list[str]:
        return []
