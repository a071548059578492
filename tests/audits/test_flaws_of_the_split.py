"""Each flaw against the code that a paper would have written, on the same splits."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from packaging.version import Version
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder

from protocol_audit import AuditError, Protocol, Study, audit

random = np.random.default_rng(0)
X, y = random.normal(size=(60, 200)), np.arange(60) % 2
FOLDS = list(KFold(3, shuffle=True, random_state=0).split(X))
NEAREST = KNeighborsClassifier(1)


def run(learner, data=(X, y), **settings):
    return audit({"A": learner}, data, **{"cv": FOLDS, "lockbox": 0, "jobs": 1, "progress": False} | settings)


def scores(result, protocol):
    return result.scores.query("protocol == @protocol")["score"].to_numpy()


def errors(learner, X, y=y):
    return 100 * (1 - cross_val_score(learner, X, y, cv=FOLDS))


def test_steps_are_fitted_on_all_rows_up_to_the_one_named():
    pipeline = Pipeline([("scale", StandardScaler()), ("select", SelectKBest(k=5)), ("model", NEAREST)])
    result = run(pipeline, protocols=["before-split", "before-split:Scale"])
    assert scores(result, "internal") == pytest.approx(errors(pipeline, X))
    assert scores(result, "before-split") == pytest.approx(errors(NEAREST, pipeline[:2].fit_transform(X, y)))
    scaled = StandardScaler().fit_transform(X)
    assert scores(result, "before-split:Scale") == pytest.approx(errors(pipeline[1:], scaled))


def test_steps_are_found_in_nested_pipelines_and_inside_the_search():
    search = GridSearchCV(make_pipeline(SelectKBest(k=5), NEAREST), {"kneighborsclassifier__p": [2]}, cv=2)
    nested = make_pipeline(StandardScaler(), make_pipeline(SelectKBest(k=50), search))
    selected = SelectKBest(k=5).fit_transform(StandardScaler().fit_transform(X), y)
    assert scores(run(nested, protocols="before-split"), "before-split") == pytest.approx(
        errors(NEAREST, selected)
    )


def test_a_tuned_step_is_fitted_on_all_rows_for_each_candidate():
    sizes = [2, 8, 30]
    pipeline = Pipeline([("select", SelectKBest()), ("model", RidgeClassifier())])
    result = run(GridSearchCV(pipeline, {"select__k": sizes}, cv=KFold(2)), protocols="before-split")
    selected = [SelectKBest(k=k).fit_transform(X, y) for k in sizes]
    expected = []
    for train, test in FOLDS:
        inner = [cross_val_score(RidgeClassifier(), Z[train], y[train], cv=KFold(2)).mean() for Z in selected]
        Z = selected[np.argmax(inner)]
        expected.append(100 * (1 - RidgeClassifier().fit(Z[train], y[train]).score(Z[test], y[test])))
    assert scores(result, "before-split") == pytest.approx(expected)


def test_a_target_encoder_is_cross_fitted_as_in_fit_transform():
    # Splitters are taken from scikit-learn 1.9 on, which deprecates `shuffle`.
    folds = (
        {"cv": KFold(3)} if Version(sklearn.__version__) >= Version("1.9") else {"cv": 3, "shuffle": False}
    )
    codes, encoder = random.integers(20, size=(60, 1)), TargetEncoder(**folds)
    result = run(make_pipeline(encoder, RidgeClassifier()), (codes, y), protocols="before-split")
    encoded = encoder.fit_transform(codes, y)
    assert scores(result, "before-split") == pytest.approx(errors(RidgeClassifier(), encoded))


@pytest.mark.parametrize(("sampler", "n_rows"), [(RandomOverSampler(), 100), (RandomUnderSampler(), 20)])
def test_a_samplers_rows_are_what_is_split(sampler, n_rows):
    rare = (np.arange(60) % 6 == 0).astype(int)
    result = run(sampling_pipeline(sampler, NEAREST), (X[:, :5], rare), cv=5, protocols="before-split")
    tested = result.scores.groupby("protocol")["n_test"].sum()
    assert tested.to_dict() == {"before-split": n_rows, "internal": 60}


def test_copies_of_training_rows_in_the_test_set_are_all_recalled():
    rare = (np.arange(60) % 6 == 0).astype(int)
    pipeline = sampling_pipeline(RandomOverSampler(), NEAREST)
    result = run(pipeline, (X[:, :5], rare), cv=5, scoring="recall", protocols="before-split")
    assert scores(result, "before-split").mean() > 0.9 > 0.5 > scores(result, "internal").mean()


def test_ignoring_groups_lets_a_model_recognise_them():
    groups = np.arange(60) % 12
    data = X[groups, :5] + 0.01 * X[:, 5:10], groups % 2
    result = run(NEAREST, data, groups=groups, cv=GroupKFold(4), protocols="ignore-groups")
    by_group = cross_val_score(NEAREST, *data, groups=groups, cv=GroupKFold(4))
    assert scores(result, "internal") == pytest.approx(100 * (1 - by_group))
    assert scores(result, "ignore-groups").tolist() == [0] * 4


def test_time_runs_forwards_whatever_the_order_of_the_file():
    days = pd.date_range("2024-01-01", periods=60)
    table = pd.DataFrame({"day": days.strftime("%Y-%m-%d"), "x": X[:, 0], "y": np.cumsum(X[:, 1])})
    settings = {"target": "y", "time": "day", "gap": "2d", "cv": 3, "protocols": "ignore-time"}
    result = run(LinearRegression(), table.sample(frac=1, random_state=0), **settings)
    forward = cross_val_score(LinearRegression(), table[["x"]], table["y"], cv=TimeSeriesSplit(3, gap=2))
    assert scores(result, "internal") == pytest.approx(forward)
    assert result.scores.query("protocol == 'ignore-time'")["n_train"].tolist() == [40] * 3


def test_equal_times_stay_together():
    time = random.integers(9, size=60)
    (plan,) = Study(NEAREST, (X, y), time=time, cv=3, protocols="internal").preview(jobs=1).plans
    assert all(
        plan.dataset.time[train].max() < plan.dataset.time[test].min() for train, test in plan.dataset.splits
    )


def test_random_orders_find_a_drift():
    time = np.arange(60.0)
    data = (time + X[:, 0])[:, None], np.cumsum(np.abs(X[:, 1]))
    settings = {"time": time, "cv": 3, "scoring": "neg_mean_absolute_error", "lockbox": 6}
    (optimism,) = run(KNeighborsRegressor(1), data, protocols="ignore-time", **settings).optimism.itertuples()
    assert optimism.flatters
    assert optimism.low < optimism.shift < optimism.high


def test_flaws_combine_and_all_says_what_it_left_out(tmp_path):
    search = GridSearchCV(
        make_pipeline(SelectKBest(k=5), RidgeClassifier()), {"ridgeclassifier__alpha": [1, 99]}, cv=2
    )
    result = run(search, protocols=["nested", "all"])
    together = "before-split+tune-once+best-cv-score"
    alone = ["before-split", "tune-once", "first-split", "best-on-test", "best-cv-score"]
    assert set(result.scores["protocol"]) == {"internal", *alone, together}
    leaked = GridSearchCV(RidgeClassifier(), {"alpha": [1, 99]}, cv=2).fit(
        SelectKBest(k=5).fit_transform(X, y), y
    )
    assert scores(result, together) == pytest.approx(100 * (1 - leaked.best_score_))
    notes = "\n".join(result._report.context.notes)
    assert all(name in notes for name in ("ignore-groups", "ignore-time", "median", "best-seed"))


@pytest.mark.parametrize(
    ("settings", "fix"),
    [
        ({"protocols": "ignore-groups"}, "--groups"),
        ({"protocols": "ignore-time"}, "--time"),
        ({"protocols": "before-split:selector"}, "selectkbest"),
        ({"protocols": "median+tune-once"}, "its own --protocol"),
        (
            {"protocols": "ignore-groups", "groups": np.arange(60) % 7, "cv": 3, "lockbox": None},
            "--lockbox 0",
        ),
        ({"protocols": Protocol("mine", before_split=True), "lockbox": 1}, "several repeats"),
    ],
)
def test_what_cannot_apply_is_refused_with_the_fix(settings, fix):
    with pytest.raises(AuditError, match=fix):
        run(make_pipeline(SelectKBest(k=5), NEAREST), **settings)


def test_a_learner_without_steps_has_no_before_split():
    with pytest.raises(AuditError, match="Pipeline"):
        run(NEAREST, protocols="before-split")


def test_inner_folds_that_ignore_groups_are_named_and_can_be_matched():
    groups = np.arange(60) // 5
    data = X[groups, :5] + 0.01 * X[:, 5:10], groups % 2
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 9]}, cv=KFold(3, shuffle=True))
    settings = {"groups": groups, "cv": 3, "protocols": "internal"}
    own, matched = (run(search, data, inner_cv=choice, **settings) for choice in ("own", "match"))
    assert "--inner-cv match" in str(own)
    assert "--inner-cv" not in str(matched)
    assert own.selections["selection_score"].min() > 0.9 > matched.selections["selection_score"].mean()
