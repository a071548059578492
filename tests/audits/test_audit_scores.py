"""Every protocol's scores against the same protocol written out with scikit-learn alone."""

import json
import statistics
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid, StratifiedShuffleSplit, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import ExtraTreeClassifier

from protocol_audit import Protocol, Study, audit
from protocol_audit.datasets import load_datasets
from protocol_audit.protocols import averaged_plans, plan_for, redrawn_plans, resolve_protocols
from protocol_audit.stats.analysis import analyse

X, y = make_classification(90, 6, n_informative=3, n_classes=3, flip_y=0.2, random_state=0)
SPLITS = list(StratifiedShuffleSplit(10, test_size=0.3, random_state=0).split(X, y))
GRID = {"C": [0.1, 1, 30], "gamma": [0.03, 1]}
SEARCH = GridSearchCV(SVC(), GRID, cv=2)
HALF = Protocol("half", select_on="holdout", validate_on="test")
PROTOCOLS = ["median", "median:3", "first-split", "tune-once", "best-on-test", "best-cv-score", HALF]


def run(learner, data=(X, y), **settings):
    return audit(
        {"A": learner}, data, **{"cv": SPLITS, "lockbox": 0, "jobs": 1, "progress": False} | settings
    )


def scores_of(result, protocol):
    return result.scores.query("protocol == @protocol").sort_values("split")["score"].to_numpy()


def errors_with(params, splits=SPLITS):
    return 100 * (1 - cross_validate(SVC(**params), X, y, cv=splits)["test_score"])


def median_of(searches):
    return {name: statistics.median_low(search.best_params_[name] for search in searches) for name in GRID}


def analysed_across_data_sets():
    """Only that analysis reads the averages over draws, and one data set is enough to check them."""

    def across(*scores, **options):
        return analyse(*scores, **options | {"replicates": "data sets"})

    return patch("protocol_audit.report.result.analyse", across)


@pytest.fixture(scope="module")
def result():
    return run(SEARCH, protocols=PROTOCOLS, draws=2, explain=True)


@pytest.fixture(scope="module")
def averaged():
    with analysed_across_data_sets():
        return run(SEARCH, protocols=["median", "first-split"], draws=2, explain=True)


@pytest.fixture(scope="module")
def nested():
    return cross_validate(SEARCH, X, y, cv=SPLITS, return_estimator=True)


def test_internal_is_nested_cross_validation(result, nested):
    assert scores_of(result, "internal") == pytest.approx(100 * (1 - nested["test_score"]))
    chosen = [search.best_params_ for search in nested["estimator"]]
    assert [json.loads(params) for params in result.selections["params"]] == chosen
    assert len({str(params) for params in chosen}) > 1


@pytest.mark.parametrize(("protocol", "count"), [("median", 5), ("median:3", 3), ("first-split", 1)])
def test_protocols_on_the_first_splits(result, nested, protocol, count):
    assert scores_of(result, protocol) == pytest.approx(errors_with(median_of(nested["estimator"][:count])))


def test_the_luck_of_the_first_five(result, nested):
    (bias,) = (bias for bias in result.bias if bias.protocol == "median")
    (plan,) = redrawn_plans(resolve_protocols("median")[-1], load_datasets((X, y), cv=SPLITS)[0], 0, 2)
    searches = {f"split {number}": search for number, search in enumerate(nested["estimator"], start=1)}
    groups = nested["estimator"][:5], [searches[sample.name] for sample in plan.samples[0]]
    expected = [np.mean(scores_of(result, "internal") - errors_with(median_of(group))) for group in groups]
    assert bias.luck.draws == pytest.approx(expected)


def test_the_expected_bias_gives_each_split_the_median_of_its_own_group(averaged, nested):
    result = averaged
    (bias,) = (bias for bias in result.bias if bias.protocol == "median")
    (dataset,) = load_datasets((X, y), cv=SPLITS)
    (plan,) = averaged_plans(Protocol("median", select_on="first-splits", selections=5), dataset, 0, 2)
    searches = {f"split {number}": search for number, search in enumerate(nested["estimator"], start=1)}
    errors = [
        errors_with(median_of([searches[sample.name] for sample in group]), [split])[0]
        for group, split in zip(plan.samples, SPLITS, strict=True)
    ]
    assert bias.expected.mean == pytest.approx(np.mean(scores_of(result, "internal") - errors))
    assert bias.mean == pytest.approx(np.mean(scores_of(result, "internal") - scores_of(result, "median")))
    assert bias.expected.mean != pytest.approx(bias.mean)


def test_one_selection_is_tested_as_an_average_over_draws(averaged, nested):
    result = averaged
    (bias,) = (bias for bias in result.bias if bias.protocol == "first-split")
    next_choice = [nested["estimator"][(index + 1) % 10].best_params_ for index in range(10)]
    rotated = [errors_with(params, [split])[0] for params, split in zip(next_choice, SPLITS, strict=True)]
    assert bias.expected.mean == pytest.approx(np.mean(scores_of(result, "internal") - rotated))


def test_tune_once(result):
    assert scores_of(result, "tune-once") == pytest.approx(errors_with(clone(SEARCH).fit(X, y).best_params_))


@analysed_across_data_sets()
def test_tune_once_is_averaged_only_where_its_draws_can_differ():
    result = audit(
        {"A": SEARCH, "B": "krr"},
        (X, y),
        cv=SPLITS[:2],
        protocols="tune-once",
        explain=True,
        lockbox=0,
        jobs=1,
        progress=False,
    )
    assert {bias.method: bias.expected is not None for bias in result.bias} == {"A": True, "B": False}


def test_best_on_test(result):
    best = np.min([errors_with(params) for params in ParameterGrid(GRID)], axis=0)
    assert scores_of(result, "best-on-test") == pytest.approx(best)


def test_best_on_test_with_the_search_at_the_end_of_a_pipeline():
    result = run(make_pipeline(StandardScaler(), SEARCH), protocols="best-on-test", splits=3)
    candidates = (make_pipeline(StandardScaler(), SVC(**params)) for params in ParameterGrid(GRID))
    best = np.max([cross_validate(model, X, y, cv=SPLITS[:3])["test_score"] for model in candidates], axis=0)
    assert scores_of(result, "best-on-test") == pytest.approx(100 * (1 - best))


def test_best_on_test_reports_the_winning_score_itself(monkeypatch):
    # Estimators that a grid lists are unseeded, so a second fit of the winner would score differently.
    accuracies, predict = [], ExtraTreeClassifier.predict

    def watched(self, rows):
        predictions = predict(self, rows)
        if len(rows) == len(SPLITS[0][1]):
            accuracies.append(np.mean(predictions == y[SPLITS[0][1]]))
        return predictions

    monkeypatch.setattr(ExtraTreeClassifier, "predict", watched)
    grid = {"svc": [ExtraTreeClassifier(max_depth=depth) for depth in range(2, 8)]}
    result = run(GridSearchCV(make_pipeline(SVC()), grid, cv=2), protocols="best-on-test", splits=1)
    honest, candidates, refit = accuracies[:1], accuracies[1:7], accuracies[7:]
    assert len(honest) == len(refit) == 1
    assert scores_of(result, "best-on-test") == pytest.approx([100 * (1 - max(candidates))])


def test_best_cv_score(result, nested):
    claimed = [100 * (1 - search.best_score_) for search in nested["estimator"]]
    assert scores_of(result, "best-cv-score") == pytest.approx(claimed)


def test_a_papers_own_plan(result):
    plans = Study({"A": SEARCH}, (X, y), cv=SPLITS, protocols=HALF).preview(jobs=1).plans
    (sample,) = plans[-1].samples[0]
    assert plans[-1].exposure == plan_for(HALF, plans[-1].dataset).exposure == 1
    search = GridSearchCV(SVC(), GRID, cv=[(sample.learn, sample.validate)]).fit(X, y)
    assert scores_of(result, "half") == pytest.approx(errors_with(search.best_params_))


def test_best_seed_flatters_only_what_is_random():
    learners = {"tree": ExtraTreeClassifier(random_state=0), "knn": KNeighborsClassifier()}
    result = audit(learners, (X, y), cv=SPLITS, protocols="best-seed:4", lockbox=0, jobs=1, progress=False)
    table = result.scores.pivot(index=["method", "split"], columns="protocol", values="score")
    gain = table["internal"] - table["best-seed:4"]
    assert (gain["knn"] == 0).all()
    assert gain["tree"].min() >= 0 < gain["tree"].mean()


@pytest.mark.parametrize(
    "scoring", [None, "neg_mean_squared_error", make_scorer(mean_absolute_error, greater_is_better=False)]
)
def test_regression_with_any_scorer(scoring):
    data, search = (
        make_regression(40, 4, noise=20, random_state=0),
        GridSearchCV(Ridge(), {"alpha": [0.1, 10]}, cv=2),
    )
    result = run(search, data, cv=KFold(3), scoring=scoring, protocols="internal")
    assert scores_of(result, "internal") == pytest.approx(
        cross_validate(search, *data, cv=KFold(3), scoring=scoring)["test_score"]
    )
    assert result.scores["higher_is_better"].all()


def test_a_table_is_scaled_on_its_training_rows():
    table = pd.DataFrame(X * [1, 10, 100, 1, 1, 1]).add_prefix("x").assign(kind=np.array(["a", "b", "c"])[y])
    result = run(KNeighborsClassifier(), table, target="kind", protocols="internal")
    expected = cross_validate(make_pipeline(StandardScaler(), KNeighborsClassifier()), X, y, cv=SPLITS)
    assert scores_of(result, "internal") == pytest.approx(100 * (1 - expected["test_score"]))


def test_the_bias_splits_into_leakage_and_averaging(tmp_path):
    search = GridSearchCV(KNeighborsClassifier(algorithm="brute"), {"n_neighbors": [9, 15, 21, 31]}, cv=2)
    protocols = ["median:2", "median-fresh:2"]
    result = audit(
        {"A": search},
        "twonorm",
        splits=2,
        protocols=protocols,
        explain=True,
        draws=1,
        lockbox=0,
        jobs=1,
        progress=False,
    )
    (cause,) = json.loads((result.save(tmp_path) / "report.json").read_text())["causes"]
    honest, real, fresh = (scores_of(result, name).mean() for name in ["internal", *protocols])
    assert cause["total"]["mean"] == pytest.approx(honest - real)
    assert cause["averaging"]["mean"] == pytest.approx(honest - fresh)
    assert cause["leakage"]["mean"] == pytest.approx(fresh - real) != 0
