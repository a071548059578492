"""Every shortcut gives scikit-learn's own results, to the last digit."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import Pipeline as SamplingPipeline
from lightgbm import LGBMClassifier
from scipy import sparse
from scipy.stats import loguniform
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_selection import RFE, SelectKBest, mutual_info_classif
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler, TargetEncoder
from sklearn.svm import SVC, SVR
from xgboost import XGBClassifier

from protocol_audit import Study
from protocol_audit.audits.execution import scores_of
from protocol_audit.searches import adapt, load_learners
from protocol_audit.searches.randomness import pinned_randomness
from protocol_audit.searches.shortcuts import fit_with_shortcuts, forests, rbf, sharing, steps

pytestmark = pytest.mark.filterwarnings("ignore")

STEPS, ROUNDS, FORESTS = "pipeline steps", "boosting rounds", "forests"


def pipeline(*steps, kind=Pipeline):
    return kind([*((f"s{index}", step) for index, step in enumerate(steps[:-1])), ("m", steps[-1])])


def grid(estimator, **space):
    return GridSearchCV(estimator, space, cv=KFold(2, shuffle=True))


def add_noise(X):
    return X + np.random.normal(size=X.shape)  # noqa: NPY002


class Guessing(ClassifierMixin, BaseEstimator):
    """It draws from the global generator, and overwrites its rows."""

    def __init__(self, noise=1):
        self.noise = noise

    def fit(self, X, y):
        self.classes_, self.shift_ = np.unique(y), self.noise * add_noise(X[0]) + X.mean(axis=0)
        X[:] = 0
        return self

    def predict(self, X):
        X += self.shift_
        return (X[:, 0] > 0).astype(int)


SHARED = {
    "steps": (
        grid(
            pipeline(StandardScaler(), PCA(random_state=0), LogisticRegression()),
            s1__n_components=[2, 3],
            m__C=[0.1, 1],
        ),
        {STEPS},
    ),
    "swapped steps": (
        grid(
            pipeline(StandardScaler(), Ridge()),
            s0=[MinMaxScaler(copy=False), "passthrough"],
            m=[Ridge(1, random_state=0), Ridge(2)],
        ),
        {STEPS},
    ),
    "sampler": (
        grid(
            pipeline(
                SMOTE(k_neighbors=1, random_state=0),
                SelectKBest(k=2),
                LogisticRegression(),
                kind=SamplingPipeline,
            ),
            m__C=[0.1, 1],
        ),
        {STEPS},
    ),
    "own model": (grid(pipeline(StandardScaler(), Guessing()), m__noise=[1, 2]), {STEPS}),
    "own step": (
        grid(pipeline(StandardScaler(), FunctionTransformer(add_noise), SVC()), m__C=[1, 2]),
        {STEPS},
    ),
    "boosting": (
        grid(GradientBoostingClassifier(subsample=0.7, random_state=0), n_estimators=[3, 1, 2]),
        {ROUNDS},
    ),
    "histograms": (
        grid(
            HistGradientBoostingRegressor(max_features=0.5, min_samples_leaf=3, random_state=0),
            max_iter=[1, 3],
        ),
        {ROUNDS},
    ),
    "xgboost": (grid(XGBClassifier(subsample=0.7, random_state=0), n_estimators=[3, 1]), {ROUNDS}),
    "lightgbm": (
        grid(
            LGBMClassifier(colsample_bytree=0.5, min_child_samples=3, verbose=-1, n_jobs=1, random_state=0),
            n_estimators=[3, 1],
        ),
        {ROUNDS},
    ),
    "forest": (
        grid(RandomForestClassifier(random_state=0), n_estimators=[2, 4], min_samples_leaf=[1, 3]),
        {FORESTS},
    ),
    "regression forest": (
        grid(RandomForestRegressor(max_depth=3, max_features=0.5, random_state=0), n_estimators=[3, 2]),
        {FORESTS},
    ),
    "extra trees": (grid(ExtraTreesClassifier(random_state=0), n_estimators=[1, 3]), {FORESTS}),
    "neighbours": (
        grid(KNeighborsClassifier(), n_neighbors=[1, 2, 4, 20], weights=["uniform", "distance"]),
        {"neighbours"},
    ),
    "regression neighbours": (grid(KNeighborsRegressor(p=1), n_neighbors=[1, 9]), {"neighbours"}),
    "svc": (grid(SVC(random_state=0), C=[0.1, 10], gamma=["scale", 30]), {"RBF distances"}),
    "svr": (
        RandomizedSearchCV(
            pipeline(StandardScaler(), SVR()),
            {"m__gamma": loguniform(0.01, 1)},
            n_iter=3,
            cv=2,
            random_state=0,
        ),
        {STEPS, "RBF distances"},
    ),
}


def rows(seed):
    """The odd seeds give features of a few values, so that distances, votes and scores tie."""
    n_classes, n_features = 2 + (seed % 4 == 3), 20 if seed % 3 else 5
    X, y = make_classification(50, n_features, n_informative=3, n_classes=n_classes, random_state=seed)
    return X.round() if seed % 2 else X, y


def assert_same_as_scikit_learn(search, X, y):
    ours, theirs = clone(search), clone(search)
    with pinned_randomness(0):
        used = fit_with_shortcuts(ours, X.copy(), y)
    with pinned_randomness(0):
        theirs.fit(X.copy(), y)
    for name, values in theirs.cv_results_.items():
        if name.startswith(("split", "mean_test_")):
            np.testing.assert_array_equal(ours.cv_results_[name], values, err_msg=name)
    assert repr(ours.cv_results_["params"]) == repr(theirs.cv_results_["params"])
    assert ours.best_index_ == theirs.best_index_
    method = "predict_proba" if hasattr(theirs, "predict_proba") else "predict"
    answers = []
    for fitted in (ours, theirs):
        with pinned_randomness(0):
            answers.append(getattr(fitted, method)(X.copy()))
    np.testing.assert_array_equal(*answers)
    return set(used)


def scoring_for(search, seed):
    if not is_classifier(search):
        return {"scoring": [None, "neg_mean_absolute_error"][seed % 2]}
    if isinstance(search.estimator, Pipeline) and isinstance(search.estimator[-1], Guessing):
        return {}
    fine = "neg_log_loss" if hasattr(search, "predict_proba") else "roc_auc"
    return {"scoring": {"a": "accuracy", "b": fine}, "refit": "a"} if seed % 3 else {"error_score": -9}


@pytest.mark.parametrize("name", SHARED)
def test_results_equal_scikit_learns(name, seeds=(2, 3)):
    search, expected = SHARED[name]
    used = set()
    for seed in seeds:
        varied = clone(search).set_params(**scoring_for(search, seed))
        used |= assert_same_as_scikit_learn(varied, *rows(seed))
    assert used == expected


class Scaler(StandardScaler):
    pass


class Neighbours(KNeighborsClassifier):
    pass


class Search(GridSearchCV):
    pass


@pytest.mark.parametrize(
    "search",
    [
        grid(Neighbours(), n_neighbors=[1, 3]),
        Search(KNeighborsClassifier(), {"n_neighbors": [1, 3]}, cv=2),
        grid(pipeline(Scaler(), SVC()), m__C=[1, 2]),
        grid(pipeline(SelectKBest(mutual_info_classif, k=2), SVC()), m__C=[1]),
        grid(pipeline(PCA(2, svd_solver="randomized"), SVC()), m__C=[1, 2]),
        grid(RandomForestClassifier(), n_estimators=[1, 2]),
        grid(GradientBoostingClassifier(n_iter_no_change=1, random_state=0), n_estimators=[1, 2]),
        grid(XGBClassifier(booster="dart", random_state=0), n_estimators=[1, 2]),
        grid(KNeighborsClassifier(), n_neighbors=[1, 3]).set_params(refit=lambda results: 1),
        grid(KNeighborsClassifier(), n_neighbors=[1, 3]).set_params(scoring=lambda m, X, y: m.n_neighbors),
    ],
)
def test_what_is_not_recognised_takes_the_plain_path(search):
    assert not assert_same_as_scikit_learn(search, *rows(0))


def noisy_accuracy(y, predicted):
    return add_noise(np.array([np.mean(y == predicted)]))[0]


TRAPS = {
    "rounds without a tree": grid(
        LGBMClassifier(
            subsample=0.65, subsample_freq=1, min_child_samples=7, verbose=-1, n_jobs=1, random_state=0
        ),
        n_estimators=[5, 10, 30],
    ).set_params(scoring="neg_log_loss"),
    "a step that draws a seed": grid(
        pipeline(RFE(SVR(kernel="linear"), n_features_to_select=4), Ridge()),
        m=[RandomForestRegressor(2)],
        m__max_depth=[2, 4],
    ),
    "a model that draws a seed": GridSearchCV(
        pipeline(SVR()), [{"m__C": [1, 2]}, {"m": [RandomForestRegressor(2)]}], cv=2
    ),
    "a scorer that draws": grid(KNeighborsClassifier(), n_neighbors=[1, 3]).set_params(
        scoring=make_scorer(noisy_accuracy)
    ),
    "numpy's true for probability": grid(
        SVC(random_state=0), C=[1, 10], probability=np.array([True])
    ).set_params(scoring="neg_log_loss"),
    "numpy's true for early stopping": grid(
        HistGradientBoostingClassifier(n_iter_no_change=1, min_samples_leaf=2, random_state=0),
        max_iter=[1, 9],
        early_stopping=np.array([True]),
    ),
    "a candidate that fails": grid(pipeline(StandardScaler(), SVC(random_state=0)), m__C=[1, -1, 2]),
    "a failure with a score": grid(KNeighborsClassifier(), n_neighbors=[1, 99]).set_params(error_score=-9),
}


@pytest.mark.parametrize("name", TRAPS)
def test_what_would_make_a_shared_fit_differ(name):
    assert_same_as_scikit_learn(TRAPS[name], *rows(0))


def random_search(random, regression):
    """A pipeline of seeded, unseeded and overwriting parts, with a grid over one or two kinds of model."""

    def pick(*options):
        return options[random.integers(len(options))]

    seed, flag = pick(0, 0, None), pick(True, False, np.True_, np.False_)
    steps = [
        StandardScaler(copy=flag),
        PCA(3, svd_solver=pick("full", "randomized"), copy=flag, random_state=seed),
        RFE(SVR(kernel="linear"), n_features_to_select=3, step=0.5),
        FunctionTransformer(add_noise),
        "passthrough",
    ]
    forest = RandomForestRegressor if regression else RandomForestClassifier
    boosting = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
    spaces = [
        {"m": [forest(random_state=seed)], "m__n_estimators": np.array([1, 3]), "m__bootstrap": [flag]},
        {"m": [boosting(min_samples_leaf=3, random_state=seed)], "m__max_iter": np.array([1, 4])},
        {"m": [SVR() if regression else SVC(random_state=seed)], "m__C": np.array([0.5, 5])},
        {"m": [KNeighborsRegressor() if regression else KNeighborsClassifier()], "m__n_neighbors": [1, 4]},
    ]
    chosen = [spaces[index] for index in random.permutation(len(spaces))[: pick(1, 2)]]
    model = pipeline(pick(*steps), clone(pick(*steps), safe=False), chosen[0]["m"][0])
    return GridSearchCV(model, chosen, cv=KFold(2, shuffle=True))


@pytest.mark.parametrize("seed", range(12))
def test_random_searches_equal_scikit_learns(seed):
    assert_same_as_scikit_learn(random_search(np.random.default_rng(seed), seed % 3 == 0), *rows(seed))


def test_tables_and_sparse_rows():
    X, y = rows(0)
    table = pd.DataFrame(X).add_prefix("x").assign(kind=list("abcde") * 10)
    columns = make_column_transformer(
        (TargetEncoder(cv=2, random_state=0), ["kind"]), (MinMaxScaler(), ["x0"])
    )
    assert STEPS in assert_same_as_scikit_learn(grid(pipeline(columns, SVR()), m__C=[1, 2]), table, y)
    for search in (
        grid(RandomForestClassifier(random_state=0), n_estimators=[1, 2]),
        grid(KNeighborsClassifier(), n_neighbors=[1, 3]),
        grid(SVC(random_state=0), C=[1, 2]),
    ):
        for given in (table.drop(columns="kind"), sparse.coo_array(X)):
            assert_same_as_scikit_learn(search, given, y)


def test_failures_are_raised_as_scikit_learn_raises_them():
    failing = grid(pipeline(StandardScaler(), SVC(random_state=0)), m__C=[-1, -2])
    with pytest.raises(ValueError, match="All the 4 fits failed"):
        fit_with_shortcuts(clone(failing), *rows(0))
    with pytest.raises(ValueError, match="The 'C' parameter"):
        fit_with_shortcuts(clone(failing).set_params(error_score="raise"), *rows(0))


def test_the_shared_kernel_rounds_as_libsvms_does():
    X, y = make_classification(200, 30, shift=40, random_state=0)
    distances = rbf._squared_distances(X, X) + rbf._relative_error(0.02, X) / 0.02 / 2  # a worse BLAS
    kernel = rbf._kernel(X, distances, 0.02)
    assert (kernel.astype("f") != np.exp(-0.02 * distances).astype("f")).any()
    shared, plain = SVC(kernel="precomputed").fit(kernel, y), SVC(gamma=0.02).fit(X, y)
    np.testing.assert_array_equal(shared.dual_coef_, plain.dual_coef_)


def test_a_grown_forest_is_a_whole_one():
    X, y = rows(0)
    ours, theirs = (RandomForestClassifier(5, criterion="entropy", random_state=1) for _ in range(2))
    with sharing():
        assert forests.grow_forest(clone(ours).set_params(random_state=2), X[::-1], y)
        assert forests.grow_forest(ours, X, y)  # from the pattern that the first one left
    theirs.fit(X, y)
    assert vars(ours).keys() == vars(theirs).keys()
    np.testing.assert_array_equal(ours.feature_importances_, theirs.feature_importances_)
    np.testing.assert_array_equal(ours.estimators_samples_, theirs.estimators_samples_)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("logistic", (STEPS,)),
        ("svm", ("RBF distances", STEPS)),
        ("knn", ("neighbours", STEPS)),
        ("forest", (FORESTS,)),
        ("boosting", (ROUNDS,)),
    ],
)
def test_the_everyday_learners_take_them_unless_told_not_to(name, expected):
    (learner,) = load_learners(name).values()
    procedure, (X, y) = adapt(learner), rows(0)
    shared, plain = (
        replace(procedure, shortcuts=on, is_built_in=on).select(X, y, seed=7) for on in (True, False)
    )
    assert (shared.shortcuts, plain.shortcuts) == (expected, ())
    assert shared.candidates == plain.candidates
    assert repr(shared.model) == repr(plain.model)


@pytest.fixture
def fits_of_pca(monkeypatch):
    """The rows of each fit, by their numbers in the first feature."""
    fits, fit_transform = [], PCA.fit_transform

    def recorded(self, X, y=None):
        fits.append(tuple(X[:, 0]))
        return fit_transform(self, X, y)

    monkeypatch.setattr(PCA, "fit_transform", recorded)
    return fits


SEEN = []


class Recorder(ClassifierMixin, BaseEstimator):
    def __init__(self, guess=0):
        self.guess = guess

    def fit(self, X, y):
        SEEN.append(("fit", X.tobytes(), y.tobytes()))
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        SEEN.append(("predict", X.tobytes()))
        return np.full(len(X), self.guess)


def test_steps_are_fitted_once_for_each_set_of_rows_and_serve_no_other(fits_of_pca):
    X, y = rows(0)
    X[:, 0] = np.arange(len(y))
    search = GridSearchCV(pipeline(PCA(2), Recorder()), {"m__guess": [0, 1]}, cv=2)

    def run(shortcuts):
        SEEN.clear()
        fits_of_pca.clear()
        protocols = ["tune-once", "best-on-test"]
        scores_of(Study({"A": search, "B": search}, (X, y), protocols=protocols, shortcuts=shortcuts, cv=2))
        return list(SEEN), list(fits_of_pca)

    seen, fits = run(True)
    seen_alone, fits_alone = run(False)
    assert seen == seen_alone
    assert sorted(fits) == sorted(set(fits_alone))
    assert len(fits_alone) > 2 * len(fits)


def test_the_cache_keeps_to_its_limit(monkeypatch, fits_of_pca):
    monkeypatch.setattr(steps, "MOST_BYTES", 5000)
    search = grid(
        pipeline(PCA(random_state=0), Ridge(random_state=0)), m__alpha=[1, 2], s0__n_components=[2, 3]
    )
    with sharing() as kept:
        assert_same_as_scikit_learn(search, *rows(0))
        assert 0 < kept.n_bytes <= 5000
    with sharing() as fresh:
        assert fresh.n_bytes == 0


def test_a_shared_step_warns_every_time():
    X, y = rows(0)
    with sharing():
        for _ in range(2):
            with warnings.catch_warnings(record=True, action="always") as caught:
                fit_with_shortcuts(pipeline(SelectKBest(k=99), Ridge()), X, y)
            assert "k=99" in str(caught[0].message)
