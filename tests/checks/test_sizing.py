"""The honest score of a leaking script, against what the same script prints when it is mended by hand."""

import io
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
import pytest

from protocol_audit.checks.run.runner import OutOfTime
from protocol_audit.checks.run.series import Series

NOISE = """\
import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
rng = np.random.default_rng(0)
X, y = rng.normal(size=(120, 60)), rng.integers(2, size=120)
"""


def printed(code):
    with redirect_stdout(io.StringIO()) as output:
        exec(code, {})
    return float(output.getvalue().split()[-1])


@pytest.mark.parametrize(
    ("leaking", "mended", "metric"),
    [
        (
            "X = SelectKBest(k=8).fit_transform(X, y)\n"
            "print(100 * cross_val_score(GaussianNB(), X, y, cv=3, scoring='f1_macro').mean())",
            "model = make_pipeline(SelectKBest(k=8), GaussianNB())\n"
            "print(100 * cross_val_score(model, X, y, cv=3, scoring='f1_macro').mean())",
            "macro F1 (%)",
        ),
        (
            "print(roc_auc_score(y[80:], GaussianNB().fit(X, y).predict_proba(X[80:])[:, 1]))",
            "print(roc_auc_score(y[80:], GaussianNB().fit(X[:80], y[:80]).predict_proba(X[80:])[:, 1]))",
            "AUC",
        ),
        (
            "s = GridSearchCV(GaussianNB(), {'var_smoothing': [0.01, 9]}, cv=2, scoring='neg_log_loss')\n"
            "print(-s.fit(X, y).best_score_)",
            "s = GridSearchCV(GaussianNB(), {'var_smoothing': [0.01, 9]}, cv=2, scoring='neg_log_loss')\n"
            "print(-cross_val_score(s, X, y, cv=2).mean())",
            "log loss",
        ),
    ],
    ids=["step", "model", "search"],
)
def test_withholding_and_nesting_give_the_very_score_of_the_mended_script(run_check, leaking, mended, metric):
    score = run_check(NOISE + leaking, size=True).score
    assert (score.metric, score.reported) == (metric, pytest.approx(printed(NOISE + leaking)))
    assert score.honest == pytest.approx(printed(NOISE + mended))
    assert score.interval.low < score.honest < score.interval.high


def applied(code, edits):
    lines = code.split("\n")
    for edit in reversed(edits):
        assert tuple(lines[edit.line - 1 :][: len(edit.old)]) == edit.old
        lines[edit.line - 1 : edit.line - 1 + len(edit.old)] = edit.new
    return "\n".join(lines)


def test_one_leak_hides_no_other_and_the_mended_lines_give_the_honest_score(run_check):
    pytest.importorskip("imblearn")
    code = NOISE + (
        "from imblearn.over_sampling import SMOTE\n"
        "y = (rng.random(120) < 0.25).astype(int)\n"
        "X = SelectKBest(k=8).fit_transform(X, y)\n"
        "X, y = SMOTE(random_state=0).fit_resample(X, y)\n"
        "a, b, c, d = train_test_split(X, y, random_state=0)\n"
        "search = GridSearchCV(KNeighborsClassifier(), {'n_neighbors': [1, 9]}, cv=2).fit(X, y)\n"
        "model = KNeighborsClassifier(**search.best_params_).fit(a, c)\n"
        "print(model.score(b, d))"
    )
    checked = run_check(code, size=True)
    assert [(step.rule, step.line) for step in checked.score.steps] == [
        ("resampled-before-split", 13),
        ("features-from-scored-labels", 12),
        ("chosen-on-scored-rows", 15),
    ]
    assert [finding.line for finding in checked.findings] == [12, 13, 15]
    mended = applied(code, checked.mended)
    assert run_check(mended).status == "clean"
    assert checked.score.interval.low < printed(mended) < checked.score.interval.high < checked.score.reported


VISITS = """\
import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.neighbors import KNeighborsRegressor
visits = pd.read_csv("visits.csv")
X, y = visits[["a", "b"]], visits["y"]
model = KNeighborsRegressor(1)
"""
HOLD_OUT = "a, b, c, d = train_test_split(X, y, random_state=0)\nprint(model.fit(a, c).score(b, d))"


@pytest.fixture
def visits(project):
    """Each of 40 people comes four times in a row. Their labels are noise, but their features know them."""
    rng, person = np.random.default_rng(0), np.repeat(np.arange(40), 4)
    table = pd.DataFrame(
        rng.normal(size=(40, 3))[person] + rng.normal(0, 0.01, (160, 3)), columns=list("aby")
    )
    table.assign(person=person, day=np.arange(160)).to_csv("visits.csv", index=False)


@pytest.mark.parametrize(
    ("scoring", "options"),
    [
        ("print(cross_val_score(model, X, y, cv=KFold(2, shuffle=True)).mean())", {"groups": "person"}),
        (HOLD_OUT, {"groups": "person"}),
        (HOLD_OUT, {"time": "day"}),
    ],
    ids=["folds", "hold-out", "time"],
)
def test_other_splits_take_away_what_kin_gave_and_so_do_the_mended_lines(run_check, visits, scoring, options):
    checked = run_check(VISITS + scoring, size=True, **options)
    assert checked.score.metric == "R²" and checked.score.honest < 0 < 0.5 < checked.score.reported
    mended = applied(VISITS + scoring, checked.mended)
    assert printed(mended) < 0 and run_check(mended, **options).status == "clean"


def test_a_shuffle_by_hand_is_repaired_too_but_a_fixed_cut_gets_no_number(run_check, visits):
    scoring = "print(model.fit(X.iloc[rows[:110]], y[rows[:110]]).score(X.iloc[rows[110:]], y[rows[110:]]))"
    score = run_check(
        f"{VISITS}rows = np.random.permutation(160)\n{scoring}", size=True, groups="person"
    ).score
    assert score.honest < 0 < 0.5 < score.reported
    score = run_check(f"{VISITS}rows = np.arange(160) * 7 % 160\n{scoring}", size=True, groups="person").score
    assert score.honest is None and "cannot be changed from outside" in score.reason


BY_HAND = """\
import numpy as np
rng = np.random.default_rng(0)
X, y = rng.normal(size=(200, 2000)), rng.choice([-1, 1], 200)
direction = X.T @ y
predicted = np.sign(X[100:] @ direction)
"""


def test_blinding_finds_that_noise_cannot_be_predicted(run_check):
    checked = run_check(BY_HAND + "print(np.mean(predicted == y[100:]))", size=True)
    assert (checked.score.reported, checked.findings[0].line) == (1, 4)
    # By the binomial distribution, a coin's accuracy on 100 rows is within 0.1 of a half 95 times in 100.
    assert checked.score.honest == pytest.approx(0.5, abs=0.15)
    assert checked.score.interval.high - checked.score.interval.low == pytest.approx(0.2, abs=0.08)


def test_a_model_written_by_hand_is_blamed_where_it_is_fitted_and_gets_the_mended_score(run_check):
    code = """\
import numpy as np
class Nearest:
    def fit(self, X, y):
        self.X, self.y = X, y
    def predict(self, X):
        return self.y[((X[:, None] - self.X[None]) ** 2).sum(axis=2).argmin(axis=1)]
rng = np.random.default_rng(0)
X, y, model = rng.normal(size=(90, 3)), rng.integers(2, size=90), Nearest()
model.fit(X, y)
print("train", np.mean(model.predict(X[:60]) == y[:60]), "test", np.mean(model.predict(X[60:]) == y[60:]))
"""
    checked = run_check(code, size=True)
    assert [finding.line for finding in checked.findings] == [9]
    assert checked.score.honest == pytest.approx(printed(code.replace("fit(X, y)", "fit(X[:60], y[:60])")))


def test_a_metric_that_cannot_be_recomputed_gets_no_number(run_check):
    checked = run_check(BY_HAND + "print(7.25 + np.mean(predicted == y[100:]))", size=True)
    assert (checked.status, checked.score.reported, checked.score.honest) == ("leak", 8.25, None)
    assert "could not be recomputed" in checked.score.reason


@pytest.mark.parametrize(
    ("column", "reason"),
    [("y.shift(-1).fillna(0)", "from the future"), ("[*y.tolist()[1:], 0]", "made directly from labels")],
)
def test_a_feature_that_is_the_future_gets_no_number(run_check, visits, column, reason):
    scoring = "print(model.fit(X[:90], y[:90]).score(X[99:], y[99:]))"
    checked = run_check(f"{VISITS}X['next'] = {column}\n{scoring}", size=True)
    assert (checked.findings[0].line, checked.score.honest) == (8, None)
    assert reason in checked.score.reason


@pytest.mark.parametrize(("runs", "line"), [(4, None), (6, 10)])
def test_running_out_of_time_loses_the_number_and_never_the_leak(run_check, leaking, monkeypatch, runs, line):
    run, allowed = Series.run, iter(range(runs))

    def run_until_time_is_up(series, plan):
        if next(allowed, None) is None:
            raise OutOfTime
        return run(series, plan)

    monkeypatch.setattr(Series, "run", run_until_time_is_up)
    checked = run_check(leaking, size=True)
    assert (checked.status, checked.findings[0].line, checked.score.honest) == ("leak", line, None)
    assert "--timeout" in checked.score.reason


def test_a_sound_script_is_not_sized(run_check, sound):
    checked = run_check(sound, size=True)
    assert (checked.score, checked.runs) == (None, run_check(sound, size=False).runs)


def test_kin_are_blinded_together_even_if_only_the_script_knows_them(run_check, project):
    """Each person's label is a coin flip, which any one of their rows would give away to the filter."""
    rng, person = np.random.default_rng(0), np.tile(np.arange(40), 5)
    table = pd.DataFrame(rng.normal(size=(40, 150))[person].round(1)).add_prefix("x")
    table.assign(person=person, y=rng.choice([-1, 1], 40)[person]).to_csv("people.csv", index=False)
    code = """\
        import numpy as np, pandas as pd
        table = pd.read_csv("people.csv")
        X, y, test = table.filter(like="x").values, table.y.values, table.person.values >= 10
        print(np.mean(np.sign(X[test] @ (X.T @ y)) == y[test]))
    """
    score = run_check(code, size=True).score
    assert score.reported > 0.9 and score.interval.low < 0.5 < score.interval.high
