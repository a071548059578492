import json

import pandas as pd
import pytest

from protocol_audit.checks.marker import MARKER_LINE

IRIS = """\
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
X, y = load_iris(return_X_y=True)
"""
SPLIT = "a, b, c, d = train_test_split(X, y, stratify=y)\n"


def rules(checked):
    return [(finding.evidence["rule"], finding.line) for finding in checked.findings]


@pytest.mark.parametrize("scaling", ["StandardScaler().fit_transform(X)", "X - X.mean(axis=0)"])
def test_scaling_all_rows_is_a_warning(run_check, scaling):
    checked = run_check(f"{IRIS}X = {scaling}\n{SPLIT}print(KNeighborsClassifier().fit(a, c).score(b, d))")
    assert (checked.status, rules(checked)) == ("warning", [("prepared-on-scored-rows", 6)])


def test_a_search_score_is_a_leak_only_when_it_stands_alone(run_check):
    search = "s = GridSearchCV(KNeighborsClassifier(), {'n_neighbors': [1, 9]}, cv=2).fit(a, c)\n"
    code = f"{IRIS}{SPLIT}{search}print('inner', s.best_score_)\n"
    assert rules(run_check(code)) == [("search-score-reported", 8)]
    assert run_check(code + "print('outer', s.score(b, d))").status == "clean"
    assert run_check(code + "print('outer', s.score(b, d))", metric="inner").status == "leak"
    assert rules(run_check(code, metric="recall")) == [("no-such-metric", None)]


@pytest.mark.parametrize(("features", "status"), [("X", "clean"), ("X + y[:, None]", "leak")])
def test_a_searchs_whole_table_is_sound_unless_labels_shaped_its_features(run_check, features, status):
    search = f"GridSearchCV(KNeighborsClassifier(), {{'n_neighbors': [1, 9]}}, cv=2).fit({features}, y)"
    assert run_check(f"{IRIS}# %%\n{search}.cv_results_\n").status == status


def test_an_overlap_needs_one_run(run_check):
    checked = run_check("""\
        import numpy as np
        from sklearn.neighbors import KNeighborsClassifier
        rng = np.random.default_rng(0)
        X, y = rng.normal(size=(1500, 3)), rng.integers(2, size=1500)
        print(KNeighborsClassifier(1).fit(X[:1000], y[:1000]).score(X[500:], y[500:]))
    """)
    evidence = checked.findings[0].evidence
    assert (checked.runs, evidence["rows_in_training"]) == (1, 500)


def test_a_crash_names_its_line(run_check, sound):
    checked = run_check(sound + "{}['gone']\n")
    assert rules(checked) == [("crashed", 11)]
    assert "KeyError: 'gone'" in checked.findings[0].message
    assert rules(run_check("x = (\n")) == [("crashed", 1)]
    assert "abruptly" in run_check("import os; os._exit(3)").findings[0].message


def test_a_quality_gate_that_fails_on_changed_labels_is_no_obstacle(run_check, sound):
    code = sound.replace("print('error', error(fit(train, 1), test))", "e = error(fit(train, 30), test)")
    assert run_check(code + "assert e < 1.9\nprint(e)").status == "clean"


def test_the_marker_makes_an_opaque_script_checkable(run_check, sound):
    opaque = sound.replace("print('error', error(fit(train, 1), test))", "import json") + (
        "y_true, y_pred = (json.loads(json.dumps(v.tolist())) for v in (y[test], X[test] @ fit(ROWS, 1)))\n"
    )
    unseen = run_check(opaque.replace("ROWS", "train"))
    assert unseen.status == "unverified"
    assert MARKER_LINE in unseen.findings[0].evidence["fix"]
    assert run_check(opaque.replace("ROWS", "train") + MARKER_LINE).status == "clean"
    assert run_check(opaque.replace("ROWS", "np.arange(90)") + MARKER_LINE).status == "leak"


def test_runs_that_differ_by_themselves_are_not_called_a_leak(run_check, sound):
    code = "import os\n" + sound.replace("fit(train, 1)", "fit(train, int.from_bytes(os.urandom(3)) / 1e5)")
    assert [rule for rule, _ in rules(run_check(code))] == ["not-repeatable"]


def test_unseeded_generators_are_pinned(run_check, sound):
    assert run_check(sound.replace("default_rng(0)", "default_rng()")).status == "clean"


def test_a_model_from_an_earlier_run_is_not_passed(run_check):
    import joblib
    from sklearn.datasets import load_iris
    from sklearn.naive_bayes import GaussianNB

    joblib.dump(GaussianNB().fit(*load_iris(return_X_y=True)), "model.joblib")
    code = f"{IRIS}{SPLIT}import joblib\nprint(joblib.load(__file__[:-9] + 'model.joblib').score(b, d))"
    assert rules(run_check(code)) == [("no-training", 8)]


def test_shortcuts_say_what_they_skipped(run_check, leaking):
    code = f"{IRIS}assert len(y) == ROWS\n{SPLIT}print(KNeighborsClassifier().fit(a, c).score(b, d))"
    sampled = run_check(code.replace("ROWS", "60"), max_rows=60)
    assert sampled.status == "clean" and "60 rows" in sampled.skipped[0]
    traced = run_check(code.replace("ROWS", "150"), trace_only=True)
    assert (traced.status, traced.runs) == ("clean", 1) and "--trace-only" in traced.skipped[0]
    assert run_check(leaking, trace_only=True).status == "unverified"


def test_a_target_made_of_two_columns_has_to_be_named(run_check, project):
    project(
        "sales.csv",
        "price,area,age\n" + "".join(f"{i * 37 % 101 + 50},{i % 7 + 3},{i % 11}\n" for i in range(60)),
    )
    code = """\
        import pandas as pd
        from sklearn.linear_model import Ridge
        df = pd.read_csv(__file__[:-9] + "sales.csv")
        X, y = df[["age"]], df.price / df.area
        print(Ridge().fit(X[:40], y[:40]).score(X[40:], y[40:]))
    """
    assert "price, area" in run_check(code).findings[0].message
    assert run_check(code, target="price").status == "clean"
    assert "Did you mean 'price'" in run_check(code, target="Price").findings[0].message


def test_a_notebook_is_located_by_cell_and_by_the_line_of_its_file(run_check, leaking):
    *setup, choice, _ = leaking.splitlines(keepends=True)
    sources = [["%matplotlib inline\n", "!touch ran\n", *setup], ["%%time\n", choice], ["best"]]
    cells = [{"cell_type": "markdown", "source": "# Title"}] + [
        {"cell_type": "code", "source": s} for s in sources
    ]
    text = json.dumps({"cells": cells}, indent=1)
    finding = run_check(text, file="book.ipynb").findings[0]
    assert (finding.kind, finding.line, finding.evidence["cell"], finding.evidence["cell_line"]) == (
        "leak",
        13,
        2,
        2,
    )
    assert "best = min(" in text.splitlines()[finding.evidence["file_line"] - 1]
    assert "not a notebook" in run_check("{", file="broken.ipynb").findings[0].message


def test_yardsticks_and_scores_for_each_class_raise_no_alarm(run_check):
    shown = """\
import numpy as np
from sklearn.metrics import accuracy_score
p = KNeighborsClassifier().fit(a, c).predict(b)
print(accuracy_score(d, p), accuracy_score(d, np.full(len(d), np.bincount(d).argmax())))
print(accuracy_score(d, np.random.permutation(d)))
print([accuracy_score(d[d == k], p[d == k]) for k in range(3)])
"""
    assert run_check(IRIS + SPLIT + shown).status == "clean"


def test_a_score_called_test_is_not_excused_by_one_called_validation(run_check, sound):
    choice = """
ws = [fit(train[:40], p) for p in (0.1, 10, 1000)]
w = min(ws, key=lambda w: error(w, test))
print(f"ONE {error(w, test):.2f}, OTHER {error(w, train[40:]):.2f}")
"""
    code = sound.replace("print('error', error(fit(train, 1), test))", choice)
    assert run_check(code.replace("ONE", "validation").replace("OTHER", "test")).status == "clean"
    assert run_check(code.replace("ONE", "test").replace("OTHER", "validation")).status == "leak"


@pytest.mark.parametrize(("fitted", "status"), [("X[:50], y[:50]", "clean"), ("X, y", "leak")])
def test_recoded_labels_are_neither_a_formula_nor_duplicates(run_check, fitted, status):
    checked = run_check(f"""\
        import numpy as np
        from sklearn.datasets import make_hastie_10_2
        from sklearn.neighbors import KNeighborsClassifier
        X, y = make_hastie_10_2(n_samples=80)
        classes, y = np.unique(y, return_inverse=True)
        print(KNeighborsClassifier(3).fit({fitted}).score(X[50:], y[50:]))
    """)
    assert checked.status == status
    assert "duplicate-rows" not in [rule for rule, _ in rules(checked)]


@pytest.mark.parametrize("matrix", ["np.atleast_2d(x).T", "np.array([x, x**2]).T"])
@pytest.mark.parametrize(("fitted", "status"), [("X[:50], y[:50]", "clean"), ("X, y", "leak")])
def test_rows_are_followed_through_a_transpose(run_check, matrix, fitted, status):
    checked = run_check(f"""\
        import numpy as np
        from sklearn.linear_model import Ridge
        x = np.random.uniform(size=80)
        X = {matrix}
        y = X[:, 0] + np.random.lognormal(sigma=X[:, 0]) - np.exp(X[:, 0] / 2)
        print(Ridge().fit({fitted}).score(X[50:], y[50:]))
    """)
    assert checked.status == status


@pytest.mark.parametrize("formula", ["np.sin(3 * x)", "np.exp(x)"])
def test_labels_that_are_a_formula_of_the_feature_raise_no_alarm(run_check, formula):
    checked = run_check(f"""\
        import numpy as np
        from sklearn.linear_model import Ridge
        x = np.random.normal(size=80)
        X, y = x[:, None], {formula}
        print(Ridge().fit(X[:50], y[:50]).score(X[50:], y[50:]))
    """)
    assert rules(checked) == [("target-unknown", 5)]


def test_copies_that_are_dropped_in_place_stay_dropped_when_their_labels_change(run_check, tmp_path):
    table = pd.DataFrame({"x": range(60), "y": [0, 1, 1] * 20})
    pd.concat([table, table]).to_csv(tmp_path / "twice.csv", index=False)
    code = (
        f"{IRIS}import pandas as pd\nX = pd.read_csv('twice.csv')\nX.drop_duplicates(inplace=True)\n"
        f"y = X.pop('y')\n{SPLIT}print(KNeighborsClassifier().fit(a, c).score(b, d))"
    )
    assert run_check(code).status == "clean"


@pytest.mark.parametrize(("seen", "status"), [("0", "clean"), ("row.y", "leak")])
def test_cells_that_hold_lists_or_arrays_are_followed(run_check, seen, status):
    checked = run_check(f"""\
{IRIS}import numpy as np, pandas as pd
table = pd.DataFrame(X).add_prefix("x").assign(y=y)
table["words"] = table.x0.astype(str).str.split(".")
table["vector"] = table.apply(lambda row: np.array([row.x1, 9 * {seen}]), axis=1)
print(pd.DataFrame([{{"path": list(range(step % 3))}} for step in range(40)]))
X, y = np.vstack(table.vector), table.y
{SPLIT}print(KNeighborsClassifier().fit(a, c).score(b, d))""")
    assert checked.status == status


@pytest.mark.parametrize(("feature", "status"), [("0", "clean"), ("table.y", "leak")])
def test_masks_over_cells_are_followed(run_check, feature, status):
    checked = run_check(f"""\
{IRIS}import numpy as np, pandas as pd
print(X[X > 5].shape)
table = pd.DataFrame(X).add_prefix("x").assign(y=y)
table[table > 7] = np.nan
print(table[table > 5].count())
table[table.isna()] = 7
X, y = table.drop(columns="y").assign(more={feature}), table.y
{SPLIT}print(KNeighborsClassifier().fit(a, c).score(b, d))""")
    assert checked.status == status
