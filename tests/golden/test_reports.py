"""Whole reports against the text that was last approved.

After a change that is meant, run `UPDATE_GOLDEN=1 pytest tests/golden` and read the difference in git.
"""

import json
import os
import runpy
from dataclasses import replace
from pathlib import Path

import pytest

from protocol_audit.report.data_files import render_json
from protocol_audit.report.markdown import render_markdown
from protocol_audit.report.overwriting import is_foreseen

HERE = Path(__file__).parent
SHAPES = runpy.run_path(str(HERE / "shapes.py"))["SHAPES"]


def as_text(result):
    """The terminal's answer, every section of the page but the versions, and the keys of report.json."""
    document = result._document
    sections = [
        replace(section, in_markdown=True, folded=False)
        for section in document.sections
        if section.title != "How to repeat this"
    ]
    page = render_markdown(replace(document, sections=sections))
    keys = ", ".join(sorted(json.loads(render_json(document.data))))
    files = ", ".join(sorted(document.files))
    return f"```text\n{result}\n```\n\n{page}\nKeys: {keys}\n\nFiles: {files}\n"


@pytest.mark.parametrize("shape", SHAPES)
def test_the_report_is_the_approved_one(shape):
    result = SHAPES[shape]()
    assert [figure.name for figure in result._document.figures if not is_foreseen(figure.name)] == []
    path, text = HERE / "reports" / f"{shape}.md", as_text(result)
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8")
