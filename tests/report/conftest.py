"""Results of every shape that a report has to tell, from seeded scores."""

import json
import re
from functools import cache, cached_property
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from protocol_audit import Finding
from protocol_audit.protocols import resolve_protocols
from protocol_audit.report.context import Context
from protocol_audit.report.data_files import render_json
from protocol_audit.report.html import render_html
from protocol_audit.report.markdown import render_markdown
from protocol_audit.report.result import build_result
from protocol_audit.report.scores.assembly import document_of
from protocol_audit.report.style import report_style
from protocol_audit.stats import Claim, MeasuredBias

AWKWARD = ["$a_b$ 5%", "<i>R&D</i>", "=1+1", r"\input{x} #2 ~^", "[C4.5] *k* | é 模型"]


def scores_of(values, labels, datasets=None, metric="error (%)", higher_is_better=False):
    """From data sets × columns, or data sets × columns × splits. A label is a name or (name, protocol)."""
    values = np.atleast_3d(np.asarray(values, dtype=float))
    datasets = datasets or [f"set_{number}" for number in range(1, len(values) + 1)]
    keys = [(label, "") if isinstance(label, str) else label for label in labels]
    rows = [
        (datasets[row], *keys[column], split + 1, score)
        for (row, column, split), score in np.ndenumerate(values)
        if not np.isnan(score)
    ]
    frame = pd.DataFrame(rows, columns=["dataset", "method", "protocol", "split", "score"])
    return frame.assign(metric=metric, higher_is_better=higher_is_better)


def table(labels, n=20, spread=3.0, seed=0):
    """Columns that get worse from left to right."""
    labels = [f"method {number}" for number in range(1, labels + 1)] if isinstance(labels, int) else labels
    noise = np.random.default_rng(seed).normal(size=(n, len(labels)))
    values = np.linspace(8, 30, n)[:, None] + np.linspace(0, spread, len(labels)) + noise
    return scores_of(values.round(2), labels).assign(resolution=0.01)


def run(effects, n=13, datasets=None, scales=1, metric="error (%)", baselines=(), **options):
    """`effects` gives each method's true handicap, and the bias that the median protocol gives it."""
    rng, splits = np.random.default_rng(0), 10
    level = rng.uniform(5, 30, (n, 1)) + rng.normal(0, 1, (n, splits))
    columns = {}
    for method, (handicap, bias) in effects.items():
        honest = level + handicap + rng.normal(0, 0.3, (n, 1)) + rng.normal(0, 0.4, (n, splits))
        shift = 0 if method in baselines else bias + rng.normal(0, 0.3, (n, splits))
        columns |= {(method, "internal"): honest, (method, "median"): honest - shift}
    values = np.stack(list(columns.values()), axis=1) * np.reshape(scales, (-1, 1, 1))
    scores = scores_of(values, list(columns), datasets, metric).assign(n_train=200, n_test=50)
    chosen = [
        {"C": 10 ** rng.normal(1, 1), "depth": int(rng.integers(2, 9)), "kernel": rng.choice(["rbf", "poly"])}
        for _ in scores.index
    ]
    searched = ~scores["method"].isin(baselines)
    scores["params"] = pd.Series(map(json.dumps, chosen)).where(searched, "{}")
    audited = scores["protocol"] == "median"
    scores.loc[audited & searched, "params"] = json.dumps({"C": 10.0, "depth": 5, "kernel": "rbf"})
    redraws = pd.concat(
        scores[audited & searched].assign(draw=draw, score=lambda f: f["score"] * rng.normal(1, 0.006))
        for draw in (2, 3, 4)
    )
    exposure = scores[["dataset", "method", "protocol"]].assign(share=(audited * 0.9).where(searched))
    context = Context(
        from_run=True,
        findings=[Finding("warning", "Two splits of one data set are the same.")],
        protocols={protocol.name: protocol for protocol in resolve_protocols("median")},
        exposure=exposure.drop_duplicates(),
        selections=scores.loc[~audited & searched, ["dataset", "method", "split", "params"]],
        baselines=baselines,
        command="protocol-audit run --learner models.py:searches",
        settings={"seed": 0, "protocols": ["internal", "median"]},
        datasets=[{"name": name, "rows": 250} for name in scores["dataset"].unique()],
    )
    return build_result(scores, context, redraws=redraws, replicates="data sets", **options)


def contradiction():
    """A beats B by Wilcoxon's test, and C, which ranks behind both, differs from neither."""
    values = np.c_[np.zeros(12), np.arange(1, 13), [*range(21, 30), -40, -41, -42]]
    return build_result(scores_of(values, "ABC"), test="wilcoxon")


def averaged():
    """A protocol that rests on one selection, whose reported draw is noisier than its average."""
    rng = np.random.default_rng(0)
    honest, labels = rng.uniform(10, 20, 70), [("KRR", "internal"), ("KRR", "first-split")]
    scores = scores_of(np.c_[honest, honest - rng.normal(0.3, 1, 70)], labels)
    return build_result(scores, averaged=scores_of(np.c_[honest - rng.normal(0.3, 0.2, 70)], labels[1:]))


def published():
    folder = Path(__file__).parents[2] / "data" / "published"
    parts = {name: pd.read_csv(folder / f"{name}_error.csv", index_col=0) for name in ("internal", "median")}
    labels = [(title.split()[0], name) for name, part in parts.items() for title in part]
    cells = pd.concat(parts.values(), axis=1)
    return build_result(scores_of(cells.map(lambda cell: cell.split()[0]), labels, list(cells.index)))


def mixed():
    scores = table([("Ours", "median"), ("SVM", "internal"), ("Forest", "copied")], spread=2.5)
    return build_result(scores, bias_from=[MeasuredBias("KRR", "median", "error (%)", 0.5, 0.9, 13)])


def gaps():
    scores = table(4, n=12)
    context = Context(notes=["Row 14, 'Mean', was set aside."], caveats=["Two names were matched by hand."])
    return build_result(scores.drop(index=[0, 4, 9]), context, missing="worst")


SCENARIOS = {
    "spurious": lambda: run(
        {"New": (0, 0.9), "SVM": (0, 0), "Forest": (0, 0)},
        claims=[Claim("New", "SVM"), Claim("SVM", "Forest")],
    ),
    "masked": lambda: run({"Good": (0, 0), "Weak": (1, 1)}),
    "self": lambda: run({"KRR": (0, 0.4)}),
    "no-evidence": lambda: run({"SVM": (0, 0), "Forest": (2, 0), "Dummy": (6, 0)}, baselines=["Dummy"]),
    "three-data-sets": lambda: run({"SVM": (0, 0.6), "Forest": (1, 0), "Tree": (2, 0)}, n=3),
    "scales": lambda: run({"Ridge": (0, 0.5)}, n=8, scales=10.0 ** np.arange(-2, 6), metric="MSE"),
    "awkward": lambda: run(
        dict(zip(AWKWARD, [(0, 2), (0, 0), (0, 0), (1, 0), (3, 0)], strict=True)),
        baselines=AWKWARD[1:4],
        n=10,
        datasets=[*AWKWARD, *"vwxyz"],
        metric="$F_1$ <loss> %",
        claims=[Claim(AWKWARD[0], AWKWARD[4])],
    ),
    "one-column": lambda: build_result(table([("SVM", "internal")], n=4)),
    "one-row": lambda: build_result(table(3, n=1)),
    "two": lambda: build_result(table(2, spread=1)),
    "identical": lambda: build_result(scores_of(np.arange(1, 9)[:, None] * np.ones(4), "ABCD")),
    "control": lambda: build_result(table(6), control="method 3", alpha=0.1),
    "contradiction": contradiction,
    "averaged": averaged,
    "published": published,
    "mixed": mixed,
    "gaps": gaps,
    "twenty": lambda: build_result(table(20, n=30), test="wilcoxon", firmness=False),
    "sixty": lambda: build_result(table(60, n=40, spread=6), firmness=False),
}


@cache
def _result(name):
    return SCENARIOS[name]()


@pytest.fixture(scope="session")
def result_of():
    return _result


class Report:
    """What a reader gets, without the cost of writing image files."""

    def __init__(self, result):
        self.document = document_of(result._report)
        self.data = json.loads(render_json(self.document.data))
        self.markdown = render_markdown(self.document)
        self._figures = {figure.name: figure for figure in self.document.figures}
        self._drawn = {}

    @cached_property
    def html(self):
        return render_html(self.document, dict.fromkeys(self._figures, b""))

    @cached_property
    def text(self):
        """All that the page says, folded or not."""
        return unescape(re.sub(r"<style>.*</style>|<[^>]*>", " ", self.html, flags=re.S))

    def figure(self, name):
        if name not in self._drawn:
            with report_style():
                self._drawn[name] = self._figures[name].draw()
        return self._drawn[name]


@cache
def _report(name):
    return Report(_result(name))


@pytest.fixture(scope="session")
def report_of():
    return _report


@pytest.fixture(params=SCENARIOS)
def report(request):
    return _report(request.param)


@pytest.fixture(scope="session")
def awkward_names():
    return AWKWARD


@pytest.fixture(scope="session")
def make_table():
    return table
