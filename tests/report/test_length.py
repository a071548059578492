"""The answer fits a screen, however much was audited."""

import re
from itertools import product

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from protocol_audit.findings import warning
from protocol_audit.report.context import Context
from protocol_audit.report.html import render_html
from protocol_audit.report.markdown import render_markdown
from protocol_audit.report.result import build_result
from protocol_audit.report.run_warnings import warnings_of, with_messages
from protocol_audit.report.scores.assembly import document_of
from protocol_audit.stats import Claim

PROTOCOLS = ["internal", "median", "first-split", "tune-once", "best-on-test", "best-seed"]


def page_of(document):
    return render_html(document, {figure.name: b"" for figure in document.figures})


def assert_short(document):
    page = BeautifulSoup(page_of(document).partition("</style>")[2], "html.parser")
    for hidden in [*page.select("details > :not(summary)"), *page.select("table")]:
        hidden.extract()
    assert len(str(document).split()) <= 200
    assert len(page.get_text(" ").split()) <= 600
    assert len(re.sub(r"(?m)^\|.*", "", render_markdown(document)).split()) <= 600


def test_every_shape_of_report_is_short(report):
    assert_short(report.document)


@pytest.mark.parametrize(("n_learners", "n_protocols"), [(3, 3), (10, 6)])
def test_more_learners_and_protocols_add_no_words(n_learners, n_protocols):
    random = np.random.default_rng(0)
    methods, datasets = [f"learner {n}" for n in range(n_learners)], [f"set {n}" for n in range(16)]
    cells = product(datasets, methods, PROTOCOLS[:n_protocols])
    scores = pd.DataFrame(cells, columns=["dataset", "method", "protocol"])
    bias = (scores["protocol"] != "internal") * (scores["method"] != methods[-1])
    errors = 20 + random.normal(0, 0.2, len(scores)) - bias
    scores = scores.assign(split=1, score=errors, metric="error (%)", higher_is_better=False)
    findings = [warning("duplicate-rows", dataset=name, share=0.1) for name in datasets] + [
        warning("learner-warning", method=name, warning=text, datasets={"set 1": 2, "set 2": 1}, n_fits=99)
        for name in methods
        for text in ("The search ended on the upper bound of C.", f"No convergence in {len(name)} steps.")
    ]
    context = Context(from_run=True, findings=with_messages(findings))
    claims = [Claim(name, methods[-1]) for name in methods[:-1]]
    result = build_result(scores, context, claims=claims, firmness=False)
    document = document_of(result._report)
    assert_short(document)
    assert document.verdict[0].startswith("Spurious significance")
    assert str(result).count("Warning: ") == 3
    # What the opening has no room for is still on the page.
    text = BeautifulSoup(page_of(document), "html.parser").get_text()
    assert all(paragraph in text for paragraph in result.verdict.splitlines())


def test_alike_warnings_take_one_line_and_unlike_ones_their_own():
    failures = [
        warning("failed", method=method, dataset=dataset, failed=["split 2"], reason=reason)
        for method, dataset, reason in [("A", "x", "Boom"), ("B", "y", "Boom"), ("A", "y", "No memory")]
    ]
    bounds = [
        warning("learner-warning", method=method, warning="At a bound.", datasets={"x": times}, n_fits=50)
        for method, times in [("A", 2), ("B", 5)]
    ]
    assert warnings_of(with_messages([*failures, *bounds])) == [
        "A failed on x, split 2: Boom. Likewise for B on y.",
        "A failed on y, split 2: No memory.",
        "At a bound (A and B; 7 of 100 fits, on x).",
    ]


def test_a_notebook_shows_the_printed_answer_and_one_figure(result_of):
    result = result_of("self")
    view = BeautifulSoup(result._repr_html_(), "html.parser")
    assert view.find(class_="answer").text == str(result).splitlines()[0]
    assert len(view.find_all("img")) == 1
    assert not view.find_all("details")


def test_the_usual_table_fits_eighty_columns(result_of):
    for name in ("published", "spurious", "mixed"):
        assert max(len(line) for line in str(result_of(name)).splitlines() if line.startswith("  ")) <= 80
