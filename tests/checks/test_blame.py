"""A line is blamed only if cutting the labels off there closes the leak."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from protocol_audit import check

NOISE = """\
import numpy as np
rng = np.random.default_rng(0)
X, y = rng.normal(size=(90, 30)), rng.normal(size=90)
def error(X, penalty=1):
    w = np.linalg.solve(X[:60].T @ X[:60] + penalty * np.eye(X.shape[1]), X[:60].T @ y[:60])
    return np.mean((X[60:] @ w - y[60:]) ** 2)
"""
FILTER = "X = X[:, np.argsort(abs(X.T @ y))[-5:]]\n"


def blamed(checked):
    return [
        (finding.evidence["rule"], finding.line) for finding in checked.findings if finding.kind == "leak"
    ]


def test_a_statistic_of_the_labels_that_changes_nothing_is_acquitted(run_check):
    checked = run_check(f"{NOISE}X = X + 0 * np.median(y[60:] ** 3 * np.arange(30))\n{FILTER}print(error(X))")
    assert blamed(checked) == [("features-from-scored-labels", 8)]
    assert checked.findings[0].evidence["proved"]


def test_a_filter_and_a_choice_are_both_found(run_check):
    checked = run_check(f"{NOISE}{FILTER}print(min(error(X, penalty) for penalty in (0.1, 10, 1000)))")
    assert blamed(checked) == [("features-from-scored-labels", 7), ("chosen-on-scored-rows", 8)]


def test_a_leak_through_no_known_step_has_no_line(run_check):
    code = "from sklearn.linear_model import Ridge\nX = X[:90] + y[:90, None]\n"
    checked = run_check(f"{NOISE}{code}print(Ridge().fit(X[:60], y[:60]).score(X[60:], y[60:]))", size=True)
    assert blamed(checked) == [("depends-on-scored-labels", None)]
    assert "not known how" in checked.score.reason
    assert "line is unknown" in checked.findings[0].message


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({}, 0),
        ({"code": "a line that has since been deleted"}, 1),
        ({"rule": "duplicate-rows"}, 1),
        ({"script": "other.py"}, 1),
        ({"cause": "labels-reach-model"}, 1),
    ],
)
def test_an_old_baseline_excuses_its_leak_under_a_new_line(project, shared_host, changes, status):
    entry = {"script": "a.py", "file": "a.py", "rule": "depends-on-scored-labels", "code": "print(error(X))"}
    findings = [entry | {"fingerprint": "0123456789abcdef"} | changes]
    Path("known.json").write_text(json.dumps({"format": 1, "findings": findings}))
    script = project("a.py", f"{NOISE}{FILTER}print(error(X))")
    assert check(script, baseline="known.json", size=False).exit_status == status


def test_a_table_of_correlations_is_blamed_though_it_has_a_column_named_as_the_labels(run_check, project):
    rows = np.random.default_rng(0).normal(size=(90, 21))
    pd.DataFrame(rows).add_prefix("x").rename(columns={"x0": "y"}).to_csv("rows.csv", index=False)
    checked = run_check("""\
        import pandas as pd
        from sklearn.linear_model import Ridge
        df = pd.read_csv("rows.csv")
        keep = df.corr()["y"].drop("y").abs().nlargest(4).index.tolist()
        print(Ridge().fit(df[keep][:60], df.y[:60]).score(df[keep][60:], df.y[60:]))
    """)
    assert [line for _, line in blamed(checked)] == [4]


def test_each_of_two_tuned_models_is_blamed_on_its_own_choice(run_check):
    checked = run_check("""\
        import numpy as np
        from sklearn.linear_model import Ridge
        X, y = np.random.normal(size=(90, 9)), np.random.normal(size=90)
        def fit(alpha, width): return Ridge(alpha).fit(X[:60, :width], y[:60])
        alpha = (0.1, 1000)[np.argmax([fit(a, 9).score(X[60:], y[60:]) for a in (0.1, 1000)])]
        print(fit(alpha, 9).score(X[60:], y[60:]))
        width = (2, 8)[np.argmax([fit(1, w).score(X[60:, :w], y[60:]) for w in (2, 8)])]
        print(fit(1, width).score(X[60:, :width], y[60:]))
    """)
    assert blamed(checked) == [("chosen-on-scored-rows", 5), ("chosen-on-scored-rows", 7)]
