"""Every kind of search goes through the same audit."""

import json

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna_integration import OptunaSearchCV
from scipy.stats import loguniform, randint
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.datasets import make_classification
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import RFECV, SelectKBest, f_classif
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    HalvingRandomSearchCV,
    KFold,
    RandomizedSearchCV,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from protocol_audit import AuditError, OptunaSearch, Study, audit
from protocol_audit.audits.execution import scores_of

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")

X, y = make_classification(80, 5, flip_y=0.2, random_state=1)
C = {"C": [0.1, 10]}


def run(learner, **settings):
    return audit(
        {"A": learner},
        (X, y),
        **{"cv": KFold(3), "protocols": "median:3", "lockbox": 0, "jobs": 1, "progress": False} | settings,
    )


def objective(trial, X, y):
    params = {"kernel": trial.suggest_categorical("kernel", ["linear", "rbf"])}
    if params["kernel"] == "rbf":
        params["gamma"] = trial.suggest_float("gamma", 0.01, 1, log=True)
    trial.set_user_attr("max_iter", 10_000 + trial.number)
    trial.set_user_attr("folds", [0.5, 0.6])
    return 1 - SVC(**params).fit(X[::2], y[::2]).score(X[1::2], y[1::2])


def optuna_search(**settings):
    return OptunaSearch(
        **{
            "objective": objective,
            "build": lambda params: SVC(**params),
            "direction": "minimize",
            "n_trials": 4,
        }
        | settings
    )


SEARCHES = {
    "random": lambda: RandomizedSearchCV(
        DecisionTreeClassifier(),
        {"max_depth": [None, 2], "min_samples_leaf": randint(1, 9)},
        n_iter=2,
        cv=KFold(2, shuffle=True),
    ),
    "halving grid": lambda: HalvingGridSearchCV(SVC(), {"C": [0.1, 1, 10]}, cv=2),
    "halving random": lambda: HalvingRandomSearchCV(
        SVC(), {"C": loguniform(0.1, 10)}, cv=2, min_resources=16
    ),
    "optuna-integration": lambda: OptunaSearchCV(
        SVC(),
        {"C": FloatDistribution(0.1, 9), "kernel": CategoricalDistribution(["rbf", "linear"])},
        n_trials=2,
        n_jobs=2,
        cv=2,
    ),
    "objective": optuna_search,
    "conditional": lambda: GridSearchCV(
        SVC(), [{"kernel": ["linear"]}, {"kernel": ["rbf"], "gamma": ["scale", 0.1]}], cv=2
    ),
    "objects": lambda: GridSearchCV(
        Pipeline([("scale", None), ("pick", SelectKBest(k=2)), ("model", SVC())]),
        {
            "scale": [StandardScaler(), MinMaxScaler()],
            "pick__score_func": [f_classif],
            "model__class_weight": [{0: 1, 1: 2}],
        },
        cv=2,
    ),
    "vector": lambda: GridSearchCV(
        GaussianNB(), {"priors": [np.array([0.3, 0.7]), np.array([0.6, 0.4])]}, cv=2
    ),
    "no refit": lambda: GridSearchCV(SVC(), C, cv=2, refit=False),
    "refit by rule": lambda: GridSearchCV(SVC(), C, cv=2, refit=lambda results: 0),
    "two metrics": lambda: GridSearchCV(SVC(), C, cv=2, scoring=["f1", "accuracy"], refit="f1"),
    "built in": lambda: "krr",
}


@pytest.mark.parametrize("kind", SEARCHES)
def test_a_search_is_audited_and_repeats_itself(kind):
    scores = run(SEARCHES[kind](), protocols=["median:3", "best-on-test"]).scores
    assert scores.groupby("protocol").size().to_dict() == {"internal": 3, "median:3": 3, "best-on-test": 3}
    (median,) = set(scores.query("protocol == 'median:3'")["params"])
    chosen = [json.loads(params) for params in scores.query("protocol == 'internal'")["params"]]
    assert json.loads(median)
    assert all(value in [params.get(name) for params in chosen] for name, value in json.loads(median).items())
    again = scores_of(Study({"A": SEARCHES[kind]()}, (X, y), cv=KFold(3), protocols="internal"))
    pd.testing.assert_frame_equal(again, scores.query("protocol == 'internal'").reset_index(drop=True))


def test_an_objective_gets_a_fresh_study_at_every_fit():
    search = optuna_search(random_state=3).fit(X, y)
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=np.random.RandomState(3).randint(2**31 - 1))
    )
    study.optimize(lambda trial: objective(trial, X, y), n_trials=4)
    assert search.best_params_ == study.best_params | {"max_iter": 10_000 + study.best_trial.number}
    assert search.best_score_ == -study.best_value
    assert (search.predict(X) == SVC(**search.best_params_).fit(X, y).predict(X)).all()
    assert len(search.fit(X, y).study_.trials) == len(clone(search).fit(X, y).study_.trials) == 4


def test_a_learner_without_a_search_is_unchanged():
    table = run(SVC()).scores.pivot(index="split", columns="protocol", values="score")
    assert table["internal"].tolist() == table["median:3"].tolist()


@pytest.mark.parametrize(
    "learner",
    [
        RidgeClassifierCV(),
        GaussianProcessClassifier(RBF()),
        Pipeline([("pick", RFECV(RidgeClassifier(), cv=2)), ("model", SVC())]),
    ],
)
def test_a_learner_that_tunes_itself_is_not_passed_off_as_unbiased(learner):
    result = run(learner)
    assert set(result.scores["protocol"]) == {"internal"}
    assert not result.bias
    assert any("tunes itself" in finding.message for finding in result.findings)
    assert "no evidence of bias" not in result.verdict.lower()


class NeedsAnEvenSum(ClassifierMixin, BaseEstimator):
    def __init__(self, a=0, b=0):
        self.a, self.b = a, b

    def fit(self, X, y):
        if (self.a + self.b) % 2:
            raise ValueError("odd")
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.zeros(len(X), dtype=int)


def test_a_median_that_cannot_be_fitted_gives_way_to_a_selection():
    by_size = {53: {"a": 0, "b": 2}, 54: {"a": 1, "b": 3}, 55: {"a": 2, "b": 0}}

    def pick(trial, X, y):
        for name, value in by_size[len(y)].items():
            trial.set_user_attr(name, value)
        return 0

    search = OptunaSearch(pick, lambda params: NeedsAnEvenSum(**params), direction="maximize", n_trials=1)
    result = run(search, cv=[(np.arange(size), np.arange(60, 80)) for size in by_size])
    assert set(result.scores.query("protocol == 'median:3'")["params"]) == {json.dumps(by_size[53])}
    assert any("could not be fitted" in finding.message for finding in result.findings)


@pytest.mark.parametrize("preprocess", ["auto", "none"])
def test_a_scorer_names_a_class_by_the_users_label(preprocess):
    labels, scorer = np.array(["no", "yes"])[y], make_scorer(f1_score, pos_label="no")
    settings = {"target": "y", "cv": KFold(3), "protocols": "internal", "jobs": 1, "progress": False}
    result = audit(
        GaussianNB(), pd.DataFrame(X).assign(y=labels), scoring=scorer, preprocess=preprocess, **settings
    )
    theirs = cross_val_score(GaussianNB(), X, labels, cv=KFold(3), scoring=scorer)
    assert result.scores["score"].to_numpy() == pytest.approx(theirs)


def test_failed_candidates_are_reported():
    result = run(GridSearchCV(SVC(), {"C": [-1, 1]}, cv=2))
    assert any(
        "candidates failed" in finding.message and finding.kind == "warning" for finding in result.findings
    )


@pytest.mark.parametrize(
    ("make", "settings", "message"),
    [
        (lambda: OptunaSearchCV(SVC(), {}, study=optuna.create_study(direction="maximize")), {}, "leak"),
        (
            lambda: make_pipeline(OptunaSearchCV(SVC(), {}, study=optuna.create_study(direction="maximize"))),
            {},
            "leak",
        ),
        (lambda: optuna_search(sampler=optuna.samplers.RandomSampler()), {}, "sampler=RandomSampler"),
        (lambda: optuna_search(objective=lambda trial: 0), {}, r"objective\(trial, X, y\)"),
        (lambda: make_pipeline(FrozenEstimator(StandardScaler().fit(X)), SVC()), {}, "fitted beforehand"),
        (lambda: GridSearchCV(SVC(), {"C": 1.0}), {}, "space is not valid"),
        (lambda: HalvingGridSearchCV(SVC(), {"kernel": "rbf"}), {}, "space is not valid"),
        (lambda: GridSearchCV(SVC(kernel="precomputed"), C), {}, "precomputed"),
        (SVC, {"timeout": float("inf")}, "--timeout"),
        (lambda: SVC, {}, "Pass an instance"),
        (SVC, {"scoring": f1_score}, "make_scorer"),
        (lambda: GridSearchCV(SVC(), C, scoring="f1"), {"protocols": "best-cv-score"}, "picks by 'f1'"),
        (SVC, {"claims": "A beats B"}, "no method called 'B'"),
        (SVC, {"claims": "A > A"}, "A beats B"),
        (SVC, {"alpha": 5}, "between 0 and 1"),
    ],
)
def test_refusals(make, settings, message):
    with pytest.raises(AuditError, match=message):
        run(make(), **settings)
