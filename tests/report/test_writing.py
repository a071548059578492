import json
import re
import shutil
import subprocess
import sys
from html import unescape
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from protocol_audit import AuditError
from protocol_audit.report import writing
from protocol_audit.report.document import (
    Bullets,
    Callout,
    Code,
    Details,
    Document,
    Figure,
    Heading,
    Paragraph,
    Quote,
    Section,
    Table,
)
from protocol_audit.report.html import notebook_html
from protocol_audit.report.markdown import escape
from protocol_audit.report.overwriting import MANIFEST
from protocol_audit.report.style import new_figure
from protocol_audit.report.writing import write_report

AWKWARD = "$a_b$ <i>&amp; 5% | *x* Ж模"


def figure(name="curve"):
    def draw():
        drawn = new_figure(2, 1, constrained=False)
        drawn.text(0.1, 0.5, AWKWARD)
        return drawn

    return Figure(name, "A caption.", draw)


def document(*blocks, verdict="Fine.", **fields):
    return Document("Title", [verdict], [Section("Section", blocks)], fields.pop("data", {}), **fields)


def snapshot(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_files_are_the_same_whatever_the_users_settings_and_those_are_kept(tmp_path):
    first = snapshot(write_report(document(figure()), tmp_path / "a"))
    with matplotlib.rc_context({"font.size": 30, "savefig.bbox": "tight", "text.usetex": True}):
        before = dict(dict.items(matplotlib.rcParams))
        second = snapshot(write_report(document(figure()), tmp_path / "b"))
        assert dict(dict.items(matplotlib.rcParams)) == before
    assert first == second
    assert set(first) == {MANIFEST, "report.html", "report.md", "report.json"} | {
        f"figures/curve.{suffix}" for suffix in ("svg", "pdf", "png")
    }
    assert b"/Type3" not in first["figures/curve.pdf"]


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text(tmp_path):
    blocks = [
        Heading(AWKWARD),
        Paragraph(AWKWARD),
        Bullets([AWKWARD]),
        Quote(AWKWARD),
        Callout("leak", AWKWARD, [AWKWARD]),
        Details("More", [Table([AWKWARD], [[AWKWARD]], AWKWARD, strong={(0, 0)}), figure()]),
    ]
    files = snapshot(write_report(document(*blocks, Code("```\n<i>")), tmp_path))
    page, markdown = files["report.html"].decode(), files["report.md"].decode()
    assert "<i>" not in page
    assert unescape(page).count(AWKWARD) == 9
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert markdown.count(r"\$a_b\$ \<i>\&amp; 5% \| \*x\* Ж模") == 9
    assert "````\n```\n<i>\n````" in markdown
    assert "(figures/curve.svg)" in markdown
    assert AWKWARD in "".join(ElementTree.fromstring(files["figures/curve.svg"]).itertext())


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("breast_cancer, p < 0.05", "breast_cancer, p < 0.05"),
        ("__init__", r"\_\_init\_\_"),
        ("1. first\n# second", r"1\. first # second"),
        ("- C#", r"\- C#"),
        ("1.5", "1.5"),
    ],
)
def test_markdown_escapes_only_markup(text, escaped):
    assert escape(text) == escaped


def test_json_is_strict_and_unrounded(tmp_path):
    data = {"values": np.array([1 / 3, np.nan, np.inf]), "flag": np.True_, "count": np.int64(2)}
    write_report(document(data=data), tmp_path)
    assert json.loads((tmp_path / "report.json").read_text(), parse_constant=pytest.fail) == {
        "format": 1,
        "verdict": ["Fine."],
        "values": [1 / 3, None, None],
        "flag": True,
        "count": 2,
        "figures": [],
        "files": [],
    }


def test_only_the_earlier_reports_own_files_are_removed(tmp_path):
    write_report(document(figure("old"), files={"scores.csv": "kept", "report-table.tex": "old"}), tmp_path)
    for name in ("store.sqlite", "report-mine.tex", "figures/mine.svg", "figures/old.txt"):
        (tmp_path / name).write_text("kept")
    files = snapshot(write_report(document(), tmp_path))
    kept = {name for name, content in files.items() if content == b"kept"}
    assert kept == {"store.sqlite", "report-mine.tex", "figures/mine.svg", "figures/old.txt", "scores.csv"}
    assert set(files) - kept == {MANIFEST, "report.html", "report.md", "report.json"}


def test_a_figure_that_fails_leaves_the_earlier_report(tmp_path):
    before = snapshot(write_report(document(), tmp_path))
    with pytest.raises(ZeroDivisionError):
        write_report(document(Figure("bad", "", lambda: 1 / 0), verdict="New."), tmp_path)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("failing_move", range(7))
@pytest.mark.parametrize(("failure", "seen"), [(OSError, AuditError), (KeyboardInterrupt, KeyboardInterrupt)])
def test_a_failure_at_any_step_of_the_swap_leaves_the_earlier_report(
    tmp_path, monkeypatch, failing_move, failure, seen
):
    before = snapshot(write_report(document(), tmp_path))
    move, calls = shutil.move, iter(range(100))

    def failing(source, target):
        if next(calls) == failing_move:
            raise failure
        move(source, target)

    monkeypatch.setattr(writing.shutil, "move", failing)
    with pytest.raises(seen):
        write_report(document(verdict="New.", files={"extra.txt": "new"}), tmp_path)
    assert snapshot(tmp_path) == before


def test_a_file_in_place_of_the_folder_is_named(tmp_path):
    (tmp_path / "out").write_text("mine")
    with pytest.raises(AuditError, match="another folder"):
        write_report(document(), tmp_path / "out")
    assert (tmp_path / "out").read_text() == "mine"


def test_a_report_without_figures_does_not_import_matplotlib(tmp_path):
    script = (
        "import sys\n"
        "from protocol_audit.report.writing import Document, write_report\n"
        "write_report(Document('Title', ['Fine.'], [], {}), sys.argv[1])\n"
        "assert not {'matplotlib', 'numpy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    assert (tmp_path / "report.html").exists()


def test_a_notebook_gets_a_fragment_whose_styles_are_scoped():
    fragment = notebook_html(document(figure()))
    assert "<html" not in fragment
    assert "Fine." in fragment
    assert "data:image/svg+xml" in fragment
    styles = re.sub(r"/\*.*?\*/", "", re.search("<style>(.*)</style>", fragment, re.S)[1])
    selectors = [s.strip() for rule in re.findall(r"([^{}]+)\{", styles) for s in rule.split(",")]
    assert all(selector.startswith((".protocol-audit", "@media")) for selector in selectors)
