"""How the report tells of other tests, margins, effect sizes and aggregates, and their figures."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from protocol_audit.known_tests import TESTS
from protocol_audit.report.data_files import render_json
from protocol_audit.report.document import Paragraph, Table
from protocol_audit.report.figures.matrix import LOSES, WINS, matrix_sketch
from protocol_audit.report.figures.sketch import wrap
from protocol_audit.report.images import PNG_DPI
from protocol_audit.report.result import build_result
from protocol_audit.report.scores.assembly import document_of
from protocol_audit.report.scores.paper import results_paragraph
from protocol_audit.report.style import report_style

LONG = "Gradient-boosted trees with target encoding, early stopping and a_very_long_file_name_v2 (ours)"


def analysed(scores, **options):
    return document_of(build_result(scores, **options)._report)


def blocks(document, title, kind):
    (section,) = (section for section in document.sections if section.title == title)
    return [block for block in section.blocks if isinstance(block, kind)]


@pytest.mark.parametrize("test", TESTS)
def test_the_report_names_the_test_that_decided_and_prints_its_p_values(make_table, test):
    result = build_result(make_table(4), test=test, firmness=False)
    document, known = document_of(result._report), TESTS[test]
    procedure, table = blocks(document, "Tests", Paragraph)[0].text, blocks(document, "Tests", Table)[0]
    for text in (procedure, results_paragraph(result._report)):
        assert known.title in text
        assert ("Friedman" in text) == (known.omnibus == "Friedman")
        assert ("Nemenyi" in text) == (test == "nemenyi")
    reference = result.comparisons["reference"]
    title = "P(better)" if test == "bayes" else f"{reference.test_title} p"
    column = [name.casefold() for name in table.header].index(title.casefold())
    for row, pair in zip(table.rows, reference.pairs, strict=True):
        expected = pair.bayes.better if pair.bayes else pair.p
        assert float(row[column].lstrip("<> ")) == pytest.approx(expected, abs=0.0101)
    assert len(str(result).split()) <= 200


@pytest.mark.parametrize("test", ["wilcoxon", "bayes"])
def test_a_margin_gives_an_equivalence_verdict(make_table, test):
    alike = make_table(["A", "B"], n=30, spread=0)
    alike["score"] = 20 + np.c_[np.linspace(-1, 1, 30), np.zeros(30)].ravel()
    result = build_result(alike, test=test, margin=1.5, firmness=False)
    assert re.match(r"[AB] is equivalent to [AB] within ±1\.5 ", result.verdict)
    assert "is equivalent to" in results_paragraph(result._report)
    narrow = build_result(alike, test=test, margin=0.1, firmness=False)
    assert "is not shown to be within ±0.1" in narrow.verdict


def test_gaps_that_the_test_leaves_out_are_told(make_table):
    result = build_result(make_table(3).drop(index=[0, 4]), test="skillings-mack")
    (table,) = blocks(document_of(result._report), "Under other tests", Table)
    assert "only the 18 data sets without gaps" in table.caption
    assert "The table lacks 2 scores. Each pair is tested on" in str(result)
    assert "With 2 scores missing" in results_paragraph(result._report)


def test_a_win_can_lie_within_the_margin(make_table):
    result = build_result(make_table(["A", "B"], n=30, spread=1), margin=3, firmness=False)
    assert result.verdict.startswith("A beats B")
    assert "worse, within margin" in str(result)


def test_the_bayesian_table_is_from_the_side_of_each_row(make_table):
    document = analysed(make_table(["A", "B"], spread=1), test="bayes", margin=1.3, firmness=False)
    chances = json.loads(render_json(document.data))["comparisons"][0]["pairs"][0]["bayes"]
    row = dict(zip(document.table.header, document.table.rows[1], strict=True))
    assert row["Method"] == "B"
    assert float(row["P(worse)"]) == pytest.approx(chances["better"], abs=0.005)
    assert float(row["P(equivalent)"]) == pytest.approx(chances["equivalent"], abs=0.005)


def test_the_table_of_other_tests_is_that_of_the_json_and_a_contested_win_is_told(make_table):
    scores = make_table(4)
    scores.loc[0, "score"] = 95  # one failure of the best method, which ranks forgive and means do not
    document = analysed(scores)
    check = json.loads(render_json(document.data))["other_tests"]
    (table,) = blocks(document, "Under other tests", Table)
    assert table.header[1:] == [other["test"] for other in check["tests"]]
    holds = [each["holds"] for each in check["conclusions"]]
    assert [[cell == "yes" for cell in row[1:]] for row in table.rows[:-1]] == holds
    fewest = min(
        sum(c["holds"]) for c in check["conclusions"] if (c["better"], c["kind"]) == ("method 1", "better")
    )
    assert fewest < 6
    assert f"holds under {fewest} of 6 other tests." in " ".join(document.verdict)


def test_a_highlighted_method_is_shown_however_low_it_ranks(make_table):
    result = build_result(make_table(55, n=12, spread=30), highlight="method 54", firmness=False)
    document = document_of(result._report)
    assert result.effect_sizes[0].worse == "method 54"
    assert document.table.rows[-2][0] == "method 54"
    assert "method 54 is in place" in " ".join(document.verdict)
    assert "{method 54}" in document.files["report-diagram.tex"]
    assert "method 54" in [column.label for column in result.aggregates.columns]


def test_beyond_twenty_methods_a_matrix_of_the_wins_replaces_wilcoxons_mesh(make_table):
    result = build_result(make_table(21, n=16, spread=9), test="wilcoxon", firmness=False)
    reference = result.comparisons["reference"]
    assert "row beats column" in document_of(result._report).files["report-diagram.tex"]
    cells = matrix_sketch(result._report, reference).areas[: 21 * 20]
    columns, rows = (np.unique([corners[0][axis] for corners, _ in cells]).tolist() for axis in (0, 1))
    labels = list(reference.ranks)
    shaded = {(labels[rows.index(c[0][1])], labels[columns.index(c[0][0])]): color for c, color in cells}
    wins = {(pair.better, pair.worse) for pair in reference.pairs if pair.significant}
    assert wins and {cell for cell, color in shaded.items() if color == WINS.color} == wins
    assert {cell[::-1] for cell, color in shaded.items() if color == LOSES.color} == wins


def test_no_figure_clips_a_long_name(make_table):
    scores = make_table(["A", LONG, "C"], n=8)
    document = analysed(scores, test="bayes", margin=1, highlight=LONG, firmness=False)
    assert len(document.figures) == 6
    for figure in document.figures:
        with report_style():
            drawn = figure.draw()
            drawn.set_dpi(PNG_DPI)
            FigureCanvasAgg(drawn).draw()
            texts = [text for text in drawn.findobj(Text) if re.search("[a-z]", text.get_text())]
            boxes = [text.get_window_extent() for text in texts]
        assert all(drawn.bbox.contains(*box.min) and drawn.bbox.contains(*box.max) for box in boxes), (
            figure.name
        )
        assert "".join(LONG.split()) in "".join("".join(text.get_text().split()) for text in texts), (
            figure.name
        )


def test_wrapping_puts_no_space_into_a_word():
    assert wrap(["Gradient-boosted trees"], 80) == ["Gradient-boosted", "trees"]


@pytest.mark.skipif(not shutil.which("kpsewhich"), reason="LaTeX is not installed")
def test_the_tikz_diagrams_compile_alone_and_as_an_input(report_of, make_table, awkward_names, tmp_path):
    if subprocess.run(["kpsewhich", "tikz.sty"], capture_output=True).returncode:
        pytest.skip("TikZ is not installed")
    (tmp_path / "flags.tex").write_text(report_of("awkward").document.files["report-diagram.tex"], "utf-8")
    control = analysed(make_table(awkward_names), control=awkward_names[1], firmness=False)
    (tmp_path / "control.tex").write_text(control.files["report-diagram.tex"], "utf-8")
    body = r"\resizebox{\linewidth}{!}{\input{control}} The text goes on.\typeout{still here}"
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{tikz}}\begin{{document}}{body}\end{{document}}"
    )
    for name in ("flags", "paper"):
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name]
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace").stdout
        assert "(1 page" in log, log[-800:]
    assert "still here" in log
