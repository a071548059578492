"""The seams hold: libraries are known to their adapters, and sentences to the report."""

import ast
import re
from pathlib import Path

import pytest

from protocol_audit import checks
from protocol_audit.checks import adapters, rules
from protocol_audit.checks.report import wording
from protocol_audit.checks.watch.adapter import REGISTERED

ROOT = Path(checks.__file__).parent


def nodes(*folders):
    files = [file for folder in folders for file in (ROOT / folder).glob("*.py")]
    return [node for file in files for node in ast.walk(ast.parse(file.read_text()))]


def test_the_observer_names_no_library():
    """It computes with NumPy, but takes no decision by any library's name."""
    assert adapters and len(REGISTERED) > 12
    for node in nodes("watch"):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            assert node.value.partition(".")[0] not in REGISTERED
        elif isinstance(node, ast.ImportFrom):
            assert node.module.partition(".")[0] not in REGISTERED


def test_the_judge_knows_neither_the_observer_nor_processes():
    imported = {node.module for node in nodes("judge") if isinstance(node, ast.ImportFrom)}
    assert not [name for name in imported if re.search(r"checks\.(watch|run|adapters)|subprocess", name)]


@pytest.mark.parametrize(
    ("name", "position", "words"),
    [("Issue", 0, rules.RULES), ("Issue", 1, wording.CAUSES), ("Note", 0, wording.NOTES)],
)
def test_everything_that_the_judge_says_has_words(name, position, words):
    calls = [n for n in nodes("judge", ".") if isinstance(n, ast.Call) and getattr(n.func, "id", "") == name]
    given = [call.args[position] for call in calls]
    given = [
        part
        for node in given
        for part in ([node.body, node.orelse] if isinstance(node, ast.IfExp) else [node])
    ]
    said = {node.value for node in given if isinstance(node, ast.Constant)}
    assert len(said) > 5 and said <= words.keys()
