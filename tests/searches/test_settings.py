"""The user's settings mean what they mean in scikit-learn."""

import math

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFECV
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, PoissonRegressor, Ridge
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, PredefinedSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from protocol_audit import AuditError, OptunaSearch, audit
from protocol_audit.learners import CrossValidation, KernelRidgeClassifier, KernelSearch
from protocol_audit.metrics import resolve_metric
from protocol_audit.searches import adapt, load_learners
from protocol_audit.searches.validation import check_claims_metric, select_on_validation

X, y = make_classification(90, 5, flip_y=0.2, random_state=0)
GROUPS = np.arange(90) % 9
ERROR = resolve_metric()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scaled", [False, True])
def test_a_failed_fit_never_wins(scaled):
    search = GridSearchCV(LogisticRegression(), {"C": [-1, 1]}, cv=3, error_score=0)
    procedure = adapt(make_pipeline(StandardScaler(), search) if scaled else search)
    winner = select_on_validation(procedure, X, y, None, 60, ERROR, seed=0)
    assert winner.params == {"C": 1}
    assert winner.score == -ERROR(procedure.fit_with({"C": 1}, X[:60], y[:60]), X[60:], y[60:])


class Undecided(DummyClassifier):
    def predict(self, X):
        return np.full(len(X), np.nan)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("scoring", [None, "f1", make_scorer(lambda y, guess: np.mean(y == guess))])
def test_a_prediction_of_nan_is_a_failure(scoring):
    with pytest.raises(AuditError, match="predicted NaN"):
        resolve_metric(scoring).raw(Undecided().fit(X, y), X, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("scoring", "model"),
    [("roc_auc", DummyClassifier()), ("neg_log_loss", DummyClassifier()), ("r2", DummyRegressor())],
)
def test_a_metric_that_one_row_leaves_undefined(scoring, model):
    metric = resolve_metric(scoring)
    assert math.isnan(metric.raw(model.fit(X, y), X[:1], y[:1]))
    with pytest.raises(AuditError, match="larger test sets"):
        metric(model, X[:1], y[:1])


def test_a_default_score_is_not_always_r2():
    def check(model, **space):
        search = GridSearchCV(make_pipeline(StandardScaler(), model), space)
        check_claims_metric(adapt(search).search, resolve_metric("r2"))

    check(Ridge())
    with pytest.raises(AuditError, match="own score"):
        check(PoissonRegressor())
    with pytest.raises(AuditError, match="own score"):
        check(Ridge(), ridge=[PoissonRegressor()])


def test_refit_names_the_metric():
    scoring = {"score": "accuracy", "auc": "roc_auc"}
    tree = DecisionTreeClassifier(random_state=0)
    search = GridSearchCV(tree, {"max_depth": [2, 3]}, cv=2, scoring=scoring, refit="auc")
    assert adapt(search).select(X, y).score == search.fit(X, y).best_score_


@pytest.mark.filterwarnings("ignore")
def test_an_infeasible_trial_never_wins():
    optuna = pytest.importorskip("optuna")

    def sampler(seed):
        return optuna.samplers.TPESampler(seed=seed, constraints_func=lambda trial: [trial.params["C"] - 0.7])

    search = OptunaSearch(
        lambda trial, X, y: trial.suggest_float("C", 0.1, 1),
        lambda params: LogisticRegression(**params),
        direction="maximize",
        n_trials=8,
        sampler=sampler,
        random_state=0,
    ).fit(X, y)
    assert search.best_params_ == search.study_.best_params
    assert search.best_score_ <= 0.7 < max(trial.value for trial in search.study_.trials)


@pytest.mark.parametrize(
    ("library", "name", "settings"),
    [
        ("xgboost", "XGBClassifier", {"seed": 1, "n_estimators": 3, "subsample": 0.5}),
        ("lightgbm", "LGBMClassifier", {"seed": 1, "n_estimators": 3, "extra_trees": True, "n_jobs": 1}),
        (
            "catboost",
            "CatBoostClassifier",
            {"iterations": 3, "thread_count": 1, "allow_writing_files": False},
        ),
    ],
)
def test_a_seed_by_another_name_is_kept_unless_reseeded(library, name, settings):
    model = getattr(pytest.importorskip(library), name)(**settings)
    procedure = adapt(model)

    def fitted(seed, reseed):
        return procedure.fit_with({}, X, y, seed=seed, reseed=reseed).predict_proba(X).tolist()

    assert procedure.is_random
    assert fitted(5, False) == model.fit(X, y).predict_proba(X).tolist()
    assert fitted(5, True) != fitted(6, True)


def test_which_learners_a_seed_can_change():
    builtin = load_learners(["logistic", "svm", "knn", "forest", "boosting", "dummy", "krr"])
    assert [name for name, learner in builtin.items() if adapt(learner).is_random] == ["FOREST"]
    assert adapt(GridSearchCV(LogisticRegression(), {"solver": ["lbfgs", "saga"]})).is_random
    pipeline = make_pipeline(KNeighborsClassifier())
    assert adapt(GridSearchCV(pipeline, {"kneighborsclassifier": [RandomForestClassifier()]})).is_random

    class Mine(BaseEstimator):
        def fit(self, X, y): ...

    assert adapt(Mine()).is_random


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [GaussianProcessRegressor, GaussianProcessClassifier])
@pytest.mark.parametrize("kernel", [None, RBF(), RBF(length_scale_bounds="fixed")])
def test_a_gaussian_process_tunes_itself_if_its_kernel_is_free(kind, kernel):
    assert bool(adapt(kind(kernel)).hidden_tuners) == bool(kind(kernel).fit(X[:10], y[:10]).kernel_.n_dims)


@pytest.mark.parametrize(
    "learner",
    [
        GridSearchCV(LogisticRegression(), {}, cv=list(KFold(2).split(X))),
        GridSearchCV(LogisticRegression(), {}, cv=KFold(2).split(X)),
        GridSearchCV(LogisticRegression(), {}, cv=PredefinedSplit(y)),
        make_pipeline(StandardScaler(), LogisticRegressionCV(cv=list(KFold(2).split(X)))),
        KernelSearch(KernelRidgeClassifier(), CrossValidation(list(KFold(2).split(X)))),
    ],
)
def test_row_numbers_in_a_search_are_refused(learner):
    with pytest.raises(AuditError, match="lists row numbers"):
        adapt(learner)


@pytest.mark.filterwarnings("ignore")
def test_groups_reach_a_step_that_tunes_itself():
    model = adapt(LogisticRegressionCV(Cs=3, cv=GroupKFold(3))).select(X, y, GROUPS).model
    right = LogisticRegressionCV(Cs=3, cv=list(GroupKFold(3).split(X, y, GROUPS))).fit(X, y)
    assert np.array_equal(model.coef_, right.coef_)


@pytest.mark.filterwarnings("ignore")
def test_groups_that_cannot_reach_their_folds_get_the_right_advice():
    search = GridSearchCV(RFECV(LogisticRegression(), cv=GroupKFold(2)), {}, cv=2)
    with pytest.raises(AuditError, match="enable_metadata_routing"):
        audit(search, (X, y), groups=GROUPS, cv=2, lockbox=0, protocols="internal", jobs=1, progress=False)
