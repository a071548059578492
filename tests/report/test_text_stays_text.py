import csv
import io
import re
import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup

from protocol_audit.report.html import render_html
from protocol_audit.report.images import render_images

needs_latex = pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext"
)


def typeset(document, folder):
    """The text of the compiled preview, and LaTeX's log."""
    (folder / "figures").mkdir()
    for name, text in document.files.items():
        (folder / name).write_text(text, encoding="utf-8")
    for figure in document.figures:
        if f"figures/{figure.name}.pdf" in document.files["report-preview.tex"]:
            (folder / f"figures/{figure.name}.pdf").write_bytes(render_images(figure, ["pdf"])["pdf"])
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "report-preview.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    subprocess.run(["pdftotext", "-layout", "report-preview.pdf"], cwd=folder, check=True)
    return (folder / "report-preview.txt").read_text(encoding="utf-8"), done.stdout


@needs_latex
def test_awkward_names_compile_and_print(report_of, tmp_path):
    text, _ = typeset(report_of("awkward").document, tmp_path)
    table = text[text.index("Table 1") :]
    for printed in ["5%", "<i>R&D</i>", "=1+1", r"\input{x} #2", "[C4.5] *k* |", "U+6A21"]:
        assert printed in table


@needs_latex
@pytest.mark.parametrize(("name", "cell"), [("published", "10.41"), ("sixty", "set 40")])
def test_tables_fit_the_page(report_of, tmp_path, name, cell):
    text, log = typeset(report_of(name).document, tmp_path)
    assert cell in text.replace("_", " ")
    assert "Iman" in text
    assert not re.search("Overfull|Float too large", log)


@needs_latex
def test_the_table_and_the_paragraph_need_only_booktabs(report_of, tmp_path):
    document = report_of("published").document
    paper = re.sub(r".*(geometry|includegraphics).*\n|,graphicx", "", document.files["report-preview.tex"])
    text, _ = typeset(replace(document, files={**document.files, "report-preview.tex": paper}), tmp_path)
    assert "10.41" in text
    assert "Part 1" not in text


def test_awkward_names_stay_text_in_the_page_and_the_diagram(report_of, awkward_names):
    document = report_of("awkward").document
    page = BeautifulSoup(render_html(document, {f.name: b"" for f in document.figures}), "html.parser")
    assert not page.find("i")
    assert {f"{name} (median)" for name in awkward_names} <= {cell.text for cell in page.find_all("th")}
    svg = ElementTree.fromstring(render_images(document.figures[0], ["svg"])["svg"])
    assert {f"{name} (internal)" for name in awkward_names} <= set(svg.itertext())


def test_scores_csv_is_exact_and_holds_no_formula(report_of, result_of):
    header, *rows = csv.reader(io.StringIO(report_of("awkward").document.files["scores.csv"]))
    assert ", ".join(header) == (
        "dataset, method, protocol, split, score, metric, higher_is_better, n_train, n_test, params"
    )
    assert [float(row[4]) for row in rows] == result_of("awkward").scores["score"].tolist()
    assert "'=1+1" in {row[1] for row in rows}
    assert not any(cell.startswith("=") for row in rows for cell in row)
    assert "scores.csv" not in report_of("published").document.files
