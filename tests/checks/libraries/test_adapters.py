"""Each adapter against its real library: one traced run must see what the script did.

Importing these libraries is slow, so `make test` leaves this folder to `make test-libraries`.
"""

import textwrap
from importlib.util import find_spec

import numpy as np
import pytest

from protocol_audit.checks.records import POSITION, Program, RunPlan, bits
from protocol_audit.checks.run.series import Series

# The first column gives away each row's true position.
DATA = """\
import os
import numpy as np
from protocol_audit import mark_reported
table = np.loadtxt("table.csv", delimiter=",", skiprows=1)
X, y = table[:, :3].astype("float32"), table[:, 3].astype("int64")
a, b, c = slice(0, 60), slice(60, 90), slice(90, 120)
"""
TRAIN, VALID, TEST = np.arange(60), np.arange(60, 90), np.arange(90, 120)


@pytest.fixture
def trace(runner, project, tmp_path):
    rng = np.random.default_rng(0)
    table = np.column_stack([np.arange(120), rng.normal(size=(120, 2)), rng.integers(2, size=120)])
    np.savetxt("table.csv", table, delimiter=",", header="n,u,v,y", comments="")

    def run(library, code, **plan):
        if find_spec(library) is None:
            pytest.skip(f"{library} is not installed")
        project("script.py", DATA + textwrap.dedent(code))
        found = Series(runner, Program("script", str(tmp_path / "script.py")), float("inf")).run(
            RunPlan(**plan)
        )
        assert (found.error, found.faults) == (None, [])
        return found

    return run


def positions(rows):
    return sorted(set((rows & POSITION).tolist()))


def assert_holdout(found, stopped_by=None):
    """The last evaluation scores the test rows with a model of the training rows."""
    evaluation = found.evaluations[-1]
    (fit,) = (found.fits[number] for number in bits(evaluation.models))
    assert (positions(fit.labels.rows), positions(evaluation.labels.rows)) == (list(TRAIN), list(TEST))
    assert found.outputs[-1].claims[-1].scores >> len(found.evaluations) - 1
    assert (None if fit.stopped_by is None else positions(fit.stopped_by)) == (
        stopped_by and list(stopped_by)
    )


@pytest.mark.parametrize(
    "expression",
    [
        "np.roll(n, -2)",
        "np.tile(n, 2)",
        "np.delete(n, [3, 4])",
        "np.lib.stride_tricks.sliding_window_view(n, 5)[:, -1]",
        "n[np.arange(0, 100, 3)[:, None] + np.arange(7)][:, -1]",
        "np.array([n[i : i + 4].max() for i in range(100)])",
        "np.random.default_rng(0).permutation(n)",
    ],
)
def test_numpy_rows(trace, expression):
    labels = trace("numpy", f"n = table[:, 0]\nv = {expression}\nmark_reported(v, v)").evaluations[0].labels
    np.testing.assert_array_equal(labels.rows & POSITION, labels.values)


@pytest.mark.parametrize(
    ("library", "expression"),
    [
        ("pandas", "frame.n.shift(-3).dropna()"),
        ("pandas", "frame.groupby('y').n.shift(-1).dropna()"),
        ("pandas", "frame.iloc[::-1].n.shift(2).dropna()"),
        ("polars", "frame.sample(fraction=0.8, shuffle=True, seed=0).tail(50)['n']"),
        ("polars", "frame.filter(lib.col('u') > 0).sort('v').get_column('n')"),
        ("polars", "frame.with_columns(m=lib.col('n').shift(-2)).drop_nulls()['m']"),
        ("polars", "frame.join(frame.group_by('y').agg(m=lib.col('u').mean()), on='y')['n']"),
    ],
)
def test_frames_rows(trace, library, expression):
    code = (
        f"import {library} as lib\nframe = lib.read_csv('table.csv')\nv = {expression}\nmark_reported(v, v)"
    )
    labels = trace(library, code).evaluations[0].labels
    np.testing.assert_array_equal(labels.rows & POSITION, labels.values)


def test_scikit_learn(trace):
    found = trace(
        "sklearn",
        """
        from sklearn.ensemble import GradientBoostingClassifier as Model
        from sklearn.metrics import log_loss
        from sklearn.model_selection import cross_val_score
        print(cross_val_score(Model(n_estimators=2), X[a], y[a], cv=3).mean())
        for stage in Model(n_estimators=2).fit(X[a], y[a]).staged_predict_proba(X[c]):
            print(log_loss(y[c], stage))
    """,
    )
    assert_holdout(found)
    assert positions(np.concatenate([e.labels.rows for e in found.evaluations[:3]])) == list(TRAIN)


def test_imbalanced_learn(trace):
    found = trace(
        "imblearn",
        """
        from imblearn.over_sampling import SMOTE, RandomOverSampler
        SMOTE().fit_resample(X[a], y[a])
        more, _ = RandomOverSampler().fit_resample(X, y)
        mark_reported(more[:, 0], more[:, 0])
    """,
    )
    labels = found.evaluations[0].labels
    assert [fit.kind for fit in found.fits] == ["sampler"] and len(labels.values) > 120
    np.testing.assert_array_equal(labels.rows & POSITION, labels.values)


def test_statsmodels(trace):
    assert_holdout(
        trace(
            "statsmodels",
            """
        from statsmodels.regression.linear_model import OLS
        print(np.mean((OLS(y[a], X[a]).fit().predict(X[c]) - y[c]) ** 2))
    """,
        )
    )


def test_a_formula_sees_the_variables_of_its_function(trace):
    assert_holdout(
        trace(
            "statsmodels",
            """
        import pandas as pd, statsmodels.formula.api as smf
        def evaluate(frame, power):
            model = smf.ols("y ~ I(u ** power)", frame[a]).fit()
            print(np.mean((model.predict(frame[c]) - frame.y[c]) ** 2))
        evaluate(pd.read_csv("table.csv"), 2)
    """,
        )
    )


@pytest.mark.parametrize(
    ("stopping", "stopped_by"),
    [
        ("early_stopping_rounds=1", range(60, 90)),
        ("callbacks=[xgb.callback.EarlyStopping(rounds=1)]", range(60, 90)),
        ("callbacks=[xgb.callback.EarlyStopping(rounds=1, data_name='test')]", range(90, 120)),
    ],
)
def test_xgboost(trace, stopping, stopped_by):
    assert_holdout(
        trace(
            "xgboost",
            f"""
        import xgboost as xgb
        train, valid, test = (xgb.DMatrix(X[rows], y[rows]) for rows in (a, b, c))
        watch = [(test, "test"), (valid, "valid")]
        booster = xgb.train(dict(nthread=1), train, 3, evals=watch, {stopping})
        booster.dump_model("trees.txt")
        print(np.mean((booster.predict(test) > 0.5) == test.get_label()))
    """,
        ),
        stopped_by,
    )


@pytest.mark.parametrize(
    ("stopping", "stopped_by"), [("early_stopping_round=0", None), ("n_iter_no_change=1", range(60, 90))]
)
def test_lightgbm(trace, stopping, stopped_by):
    assert_holdout(
        trace(
            "lightgbm",
            f"""
        import lightgbm as lgb
        settings = dict(num_threads=1, {stopping})
        booster = lgb.train(settings, lgb.Dataset(X[a], y[a]), 3, [lgb.Dataset(X[b], y[b])])
        print(np.mean((booster.predict(X[c]) - y[c]) ** 2))
    """,
        ),
        stopped_by,
    )


@pytest.mark.parametrize(("keeps_best", "stopped_by"), [(None, range(60, 90)), (False, None)])
def test_catboost(trace, keeps_best, stopped_by):
    assert_holdout(
        trace(
            "catboost",
            f"""
        from catboost import CatBoostClassifier, Pool
        model = CatBoostClassifier(3, thread_count=1, use_best_model={keeps_best})
        print(model.fit(Pool(X[a], y[a]), eval_set=(X[b], y[b])).score(X[c], y[c]))
    """,
        ),
        stopped_by,
    )


def test_an_unknown_method_that_changes_a_model_is_a_fit(trace):
    found = trace(
        "catboost",
        """
        from catboost import CatBoostClassifier, Pool
        model = CatBoostClassifier(3, thread_count=1)
        model.grid_search({"depth": [1, 2]}, X[a], y[a], cv=2, calc_cv_statistics=False)
        model.get_feature_importance(Pool(X[c], y[c]))
        print(model.score(X[c], y[c]))
    """,
    )
    assert_holdout(found)
    assert [fit.certain for fit in found.fits] == [False]


@pytest.mark.parametrize("shown", ["study.best_value", "study.best_trial", "study.best_trial.value"])
def test_optuna(trace, shown):
    found = trace(
        "optuna",
        f"""
        import optuna
        from sklearn.linear_model import Ridge
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
        score = lambda t: Ridge(t.suggest_float("a", 1, 99)).fit(X[a], y[a]).score(X[b], y[b])
        study.optimize(score, 4, None, 2)
        print(study.best_trial.params, {shown})
    """,
    )
    (claim,) = found.outputs[-1].claims
    errors = [np.mean((e.predictions - e.labels.values) ** 2) for e in found.evaluations]
    assert claim.picked_at and list(bits(claim.scores)) == [np.argmin(errors)]


def test_pytorch(trace):
    found = trace(
        "torch",
        """
        import torch
        from torch.utils.data import DataLoader, TensorDataset
        X, y, net = torch.tensor(X), torch.tensor(y), torch.nn.Linear(3, 2)
        for inputs, labels in DataLoader(TensorDataset(X[a], y[a]), 16, True, num_workers=2, timeout=9):
            torch.nn.CrossEntropyLoss()(net(inputs), labels).backward()
        with torch.no_grad():
            print((net(X[c]).argmax(1) == y[c]).float().mean().item())
    """,
    )
    assert_holdout(found)
    assert [evaluation.trained for evaluation in found.evaluations] == [True] * 4 + [False]


def test_pytorch_one_row_at_a_time(trace):
    assert_holdout(
        trace(
            "torch",
            """
        import torch
        X, y, net = torch.tensor(X), torch.tensor(y), torch.nn.Linear(3, 2)
        torch.nn.CrossEntropyLoss()(net(X[a]), y[a]).backward()
        with torch.no_grad():
            mark_reported(y[c], [net(row).argmax().item() for row in X[c]])
    """,
        )
    )


def test_skorch(trace):
    assert_holdout(
        trace(
            "skorch",
            """
        import skorch, torch
        from skorch.helper import predefined_split
        net = skorch.NeuralNetClassifier(
            torch.nn.Linear(3, 2), criterion=torch.nn.CrossEntropyLoss, max_epochs=1,
            train_split=predefined_split(skorch.dataset.Dataset(X[b], y[b])),
            callbacks=[skorch.callbacks.EarlyStopping()],
        ).fit(X[a], y[a])
        net.save_params(f_params="weights.pt")
        print(net.score(X[c], y[c]))
    """,
        ),
        stopped_by=range(60, 90),
    )


def test_keras(trace):
    found = trace(
        "keras",
        """
        os.environ["KERAS_BACKEND"] = "torch"
        import keras
        net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, "sigmoid")])
        net.compile("sgd", "binary_crossentropy", metrics=["accuracy"])
        stop = keras.callbacks.EarlyStopping()
        log = net.fit(X[a], y[a], validation_data=(X[b], y[b]), epochs=2, callbacks=[stop], verbose=0)
        print(max(log.history["val_accuracy"]))
        net.save("net.keras")
        print(net.evaluate(X[c], y[c], verbose=0)[1])
    """,
    )
    assert_holdout(found, stopped_by=range(60, 90))
    assert found.outputs[0].claims[0].picked_at and positions(found.evaluations[0].labels.rows) == list(VALID)
