"""Sound code that resembles a leak, and leaks that resemble sound code."""

import numpy as np
import pandas as pd
import pytest

LOAD = """\
import numpy as np, pandas as pd
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.metrics import mean_squared_error as mse
df = pd.read_csv("table.csv")
train, test, X = df[:60], df[60:], ["a", "b"]
"""


@pytest.fixture
def verdict(run_check, project):
    """The status of the lines that follow LOAD, and which of them is blamed, from 1."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(120, 2)), columns=["a", "b"])
    table["y"] = table.a + 0.3 * rng.normal(size=120)
    table.assign(c=(table.y > 0) * 1).to_csv("table.csv", index=False)

    def run(*lines):
        checked = run_check(LOAD + "\n".join(lines))
        blamed = [finding.line - LOAD.count("\n") for finding in checked.findings if finding.kind == "leak"]
        return checked.status, *blamed[:1]

    return run


def test_pseudo_labels_are_not_the_scored_labels(verdict):
    assert verdict(
        "sure = test[test.a > 1].copy()",
        "sure['c'] = RidgeClassifier().fit(train[X], train.c).predict(sure[X])",
        "both = pd.concat([train, sure])",
        "print(RidgeClassifier().fit(both[X], both.c).score(test[X], test.c))",
    ) == ("clean",)


def test_equal_scores_in_a_learning_curve_are_no_choice(verdict):
    assert verdict(
        "from sklearn.model_selection import learning_curve",
        "curve = learning_curve(RidgeClassifier(), df[X], df.c, train_sizes=[0.9, 1.0], cv=2)[2]",
        "print(curve.mean(axis=1).tolist())",
    ) == ("clean",)


def test_a_constant_baseline_does_not_hide_the_rest_of_a_summary(verdict):
    assert verdict(
        "models = [RidgeClassifier(1e9, class_weight={0: 9}).fit(train[X], train.c)]",
        "models.append(RidgeClassifier().fit(df[10:][X], df[10:].c))",
        "rows = [(k, m.score(p[X], p.c)) for k, m in enumerate(models) for p in (test, test[::2], test)]",
        "print(pd.DataFrame(rows, columns=['k', 's']).groupby('k').s.describe()[['mean', '50%']])",
    ) == ("leak", 2)


def test_rows_and_models_are_followed_through_pickles(verdict):
    assert verdict(
        "import joblib; df[50:].to_pickle('test.pkl')",
        "joblib.dump(Ridge().fit(train[X], train.y), 'model.pkl')",
        "test = pd.read_pickle('test.pkl')",
        "print(mse(test.y, joblib.load('model.pkl').predict(test[X])))",
    ) == ("leak", 1)


def test_a_naive_forecast_does_not_excuse_the_model_beside_it(verdict):
    assert verdict(
        "df['lag'] = df.y.shift(1)",
        "df['window'] = df.y.rolling(3).mean()",
        "train, test, X = df[3:60], df[60:], ['lag', 'window']",
        "print(mse(test.y, test.lag), mse(test.y, Ridge().fit(train[X], train.y).predict(test[X])))",
    ) == ("leak", 2)


@pytest.mark.parametrize(("centred", "expected"), [(False, ("clean",)), (True, ("leak", 2))])
def test_todays_value_may_forecast_tomorrows(verdict, centred, expected):
    found = verdict(
        "df['tomorrow'] = df.y.shift(-1)",
        f"df['window'] = df.y.rolling(3, center={centred}).mean()",
        f"train, test, X = df[3:60], df[60:-1], ['y', 'window'][:{1 + centred}]",
        "print(mse(test.tomorrow, Ridge().fit(train[X], train.tomorrow).predict(test[X])))",
    )
    assert found == expected


def test_labels_that_a_pipeline_drops_are_no_lags(run_check, verdict):
    checked = run_check(
        LOAD + "from sklearn.compose import make_column_transformer as columns\n"
        "from sklearn.pipeline import make_pipeline\n"
        "model = make_pipeline(columns(('passthrough', X)), Ridge()).fit(train, train.y)\n"
        "print(mse(test.y, model.predict(test) + test.y.mean()))"
    )
    assert checked.findings[0].evidence["labels_changed"] == 60


def test_a_filter_that_a_full_shuffle_empties_is_probed_gently(verdict):
    assert verdict(
        "r = df[X].corrwith(df.y)",
        "kept = r[r > 0.7]",
        "model = Ridge().fit(train[kept.index] * kept, train.y)",
        "print(mse(test.y, model.predict(test[kept.index] * kept)))",
    ) == ("leak", 1)


def test_a_feature_made_from_the_label_is_blamed_where_it_is_made(verdict):
    assert verdict(
        "df['b'] = df.y / (9 + df.a)",
        "print(mse(df.y[60:], Ridge().fit(df[X][:60], df.y[:60]).predict(df[X][60:])))",
    ) == ("leak", 1)


@pytest.mark.parametrize(("order", "expected"), [("test, val", ("clean",)), ("val, test", ("leak", 3))])
def test_xgboost_stops_on_the_last_set_that_it_watches(verdict, order, expected):
    found = verdict(
        "from xgboost import XGBRegressor; val, test = test[:30], test[30:]",
        f"watch = [(part[X], part.y) for part in ({order})]",
        "m = XGBRegressor(n_estimators=12, early_stopping_rounds=2).fit(train[X], train.y, eval_set=watch)",
        "for name, part in (('val', val), ('test', test)): print(name, mse(part.y, m.predict(part[X])))",
    )
    assert found == expected


@pytest.mark.parametrize(("periods", "expected"), [("[1, 2]", ("clean",)), ("[1, -1]", ("leak", 1))])
def test_a_shift_by_several_periods(verdict, periods, expected):
    found = verdict(
        f"lags = df[['y']].shift({periods})[2:-1]",
        "print(Ridge().fit(lags[:58], df.y[2:60]).score(lags[58:], df.y[60:-1]))",
    )
    assert found == expected


@pytest.mark.parametrize(
    ("fill", "expected"), [("ffill", "clean"), ("bfill", "warning"), ("interpolate", "warning")]
)
def test_gaps_filled_from_later_rows(verdict, fill, expected):
    df = pd.read_csv("table.csv")
    df.assign(a=df.a.mask(df.index % 7 == 3)).to_csv("table.csv", index=False)
    assert verdict(
        f"df['a'] = df.a.{fill}()",
        "df['next'] = df.y.shift(-1)",
        "print(Ridge().fit(df[X][:60], df.next[:60]).score(df[X][60:-1], df.next[60:-1]))",
    ) == (expected,)


def test_a_target_in_the_matrix_is_not_among_the_features(verdict):
    assert verdict(
        "from sklearn.preprocessing import MinMaxScaler",
        "table = df[['a', 'y']].assign(next=df.y.shift(-1)).dropna()",
        "m = MinMaxScaler().fit(table[:58].values).transform(table.values)",
        "print(Ridge().fit(m[:59, :-1], m[:59, -1]).score(m[60:, :-1], m[60:, -1]))",
    ) == ("clean",)


@pytest.mark.parametrize("shuffle", ["np.random.shuffle(m)", "m = np.random.default_rng().permutation(m)"])
def test_copies_are_followed_through_a_shuffle(verdict, shuffle):
    pd.concat([pd.read_csv("table.csv")] * 2).to_csv("table.csv", index=False)
    assert verdict(
        "m = df.to_numpy(copy=True)",
        shuffle,
        "print(Ridge().fit(m[:160, :2], m[:160, 2]).score(m[160:, :2], m[160:, 2]))",
    ) == ("leak", 2)


def test_scored_rows_that_were_lost_are_counted(run_check, verdict):
    (finding,) = run_check(
        LOAD + "import io\nunseen = pd.read_csv(io.StringIO(test[:10].to_csv()))\n"
        "both = pd.concat([test[10:], unseen])\n"
        "print(Ridge().fit(train[X], train.y).score(both[X], both.y))"
    ).findings
    assert finding.kind == "unverified" and finding.message.startswith("10 of the 60 scored rows")


@pytest.mark.parametrize(("factor", "expected"), [("1", "clean"), ("(1 + test.y.mean())", "leak")])
def test_a_naive_forecast_with_its_own_metric(run_check, verdict, factor, expected):
    checked = run_check(LOAD + f"print(np.mean(abs(test.y - train.y.values * {factor})))")
    # The mean of the labels is no preprocessing that leaves the labels alone.
    assert [finding.kind for finding in checked.findings] == ["leak"] * (expected == "leak")


def test_the_mean_change_of_a_series_is_no_score(verdict):
    assert verdict("print((df.y - df.y.shift(1)).mean())") == ("unverified",)


def test_a_standard_deviation_is_never_the_score(run_check, verdict):
    checked = run_check(
        LOAD + "from sklearn.model_selection import cross_val_score\n"
        "from sklearn.feature_selection import SelectKBest\n"
        "scores = cross_val_score(RidgeClassifier(), SelectKBest(k=1).fit_transform(df[X], df.c), df.c)\n"
        "print(scores.mean())\nprint(2 * scores.std())"
    )
    assert checked.findings[0].evidence["reported_at"] == "script.py:9"


def test_a_failure_of_the_observer_is_never_a_pass(run_check, sound):
    breaking = "import protocol_audit.checks.watch.flow as flow\nflow.Flow.attach = None\nabs(X)\n"
    checked = run_check(sound + breaking)
    assert (checked.status, checked.findings[0].line) == ("unverified", 13)
    assert checked.findings[0].evidence["cause"] == "check-failed"


def test_a_failure_of_the_judge_is_never_a_pass(run_check, sound, monkeypatch):
    monkeypatch.setattr("protocol_audit.checks.judge.doubts.suspicion", None)
    assert [finding.evidence["cause"] for finding in run_check(sound).findings] == ["check-failed"]


@pytest.mark.parametrize(
    "round_trip",
    [
        "c = sqlite3.connect(':memory:'); df.to_sql('t', c); df = pd.read_sql('select * from t limit 99', c)",
        "shelf = shelve.open('shelf'); shelf['df'] = df; df = shelf['df']",
        "df = pd.read_json(io.StringIO(df.to_json()))",
    ],
)
def test_a_table_that_is_stored_and_read_back_is_not_taken_for_new_data(run_check, verdict, round_trip):
    """Without probes its rows cannot be found again. As new data, it would pass."""
    code = f"{LOAD}import io, shelve, sqlite3; df['b'] = df.groupby(df.index // 2).y.transform('mean')\n"
    code += f"{round_trip}\nprint(Ridge().fit(df[X][:60], df.y[:60]).score(df[X][60:], df.y[60:]))"
    with_probes = "json" in round_trip
    [finding] = run_check(code, trace_only=not with_probes).findings
    assert (finding.kind, finding.line) == (("leak", 6) if with_probes else ("unverified", 8))


@pytest.mark.parametrize(
    ("count", "total"),
    [("if y[i] == guesses[i]: right = right + 1", "right"), ("hits[i] = y[i] == guesses[i]", "hits.sum()")],
)
def test_a_rule_and_its_count_of_hits_written_by_hand(verdict, count, total):
    assert verdict(
        "y, guesses, right, hits = test.c.tolist(), [], 0, np.zeros(60)",
        "for a in test.a.tolist(): guesses.append(1 if a > 0 else 0)",
        f"for i in range(60):\n    {count}",
        f"print('%.2f' % ({total} / 60))",
    ) == ("clean",)


@pytest.mark.parametrize(("fitted", "expected"), [(":60", ("clean",)), (":90", ("leak", 3))])
def test_labels_less_their_moving_average(verdict, fitted, expected):
    found = verdict(
        "y = (df[['y']] - df[['y']].rolling(4).mean()).dropna().y",
        f"model = Ridge().fit(df[X][3:][{fitted}], y[{fitted}])",
        "print(mse(y[60:], model.predict(df[X][63:])))",
    )
    assert found == expected


@pytest.mark.parametrize(
    "count",
    [
        "if p[i] == 1 and y[i] == 1: n[1][1] += 1\n    elif p[i] == 0 and y[i] == 0: n[0][0] += 1",
        "n[y[i]][p[i]] += 1",
    ],
    ids=["cases", "cells"],
)
@pytest.mark.parametrize(("fitted", "expected"), [("train", ("clean",)), ("df", ("leak", 1))])
def test_a_confusion_matrix_that_is_counted_by_hand(verdict, count, fitted, expected):
    found = verdict(
        f"p = RidgeClassifier().fit({fitted}[X], {fitted}.c).predict(test[X])",
        "y, n = test.c.tolist(), [[0, 0], [0, 0]]",
        f"for i in range(60):\n    {count}",
        "print((n[0][0] + n[1][1]) / 60)",
    )
    assert found == expected


def test_the_numbers_of_listed_rows_are_no_score(verdict):
    assert verdict(
        "model = RidgeClassifier().fit(train[X], train.c)",
        "print(model.score(test[X], test.c))",
        "p, y = model.predict(df[X]), df.c.values",
        "for i in range(120):\n    if p[i] != y[i]: print('wrong in row', i + 1)",
    ) == ("clean",)


def test_guesses_that_follow_one_feature_are_not_taken_for_the_labels(verdict):
    df = pd.read_csv("table.csv")
    df.assign(a=(df.a > 0) * 1, c=df.c.map({0: "no", 1: "yes"})).to_csv("table.csv", index=False)
    found = verdict(
        "usual, wrong = test.groupby('a').c.agg(lambda c: c.mode()[0]).to_dict(), 0",
        "for _, row in test.iterrows():\n    if usual[row['a']] != row['c']: wrong += 1",
        "print(wrong / 60)",
    )
    assert found == ("leak", 1)


def test_files_that_are_parsed_line_by_line_are_data(verdict):
    df = pd.read_csv("table.csv")
    df[:60].to_csv("train.txt", index=False, header=False)
    df[60:].to_csv("test.txt", index=False, header=False)
    assert verdict(
        "def load(name, X, y):\n    for line in open(name).readlines():\n        cells = line.split(',')",
        "        X.append([float(cells[0])]); y.append(float(cells[2]))\n    return X, y",
        "train, test = load('train.txt', [], []), load('test.txt', [], [])",
        "print(Ridge().fit(*train).score(*test))",
    ) == ("clean",)
