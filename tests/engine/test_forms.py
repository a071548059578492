"""An audit's scores are scikit-learn's on the user's own table and labels, whatever the learner takes."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer, recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from protocol_audit import AuditError, OptunaSearch, Study, audit
from protocol_audit.audits.design import design_of
from protocol_audit.audits.execution import scores_of
from protocol_audit.engine.measurements import collect
from protocol_audit.engine.predictions import unpack
from protocol_audit.engine.runner import Runner
from protocol_audit.engine.store import open_store
from protocol_audit.engine.workers import this_process
from protocol_audit.learners import builtin_learner

pytestmark = pytest.mark.filterwarnings("ignore")

X, IS_RARE = make_classification(90, 4, weights=[0.7], flip_y=0.2, random_state=0)
SPLITS = [(np.arange(60), np.arange(60, 90))]
NUMBERS = pd.DataFrame(3 * X + 5).add_prefix("x")
TABLE = NUMBERS.assign(town=np.where(X[:, 0] > 0, "north", "south"))[["town", "x0", "x1", "x2", "x3"]]
PLAIN = LogisticRegression()
MAE = "neg_mean_absolute_error"


def run(learner, table, y=IS_RARE, **settings):
    settings = {"cv": SPLITS, "protocols": "internal", "scoring": "neg_log_loss"} | settings
    cells = design_of(Study({"A": learner}, table.assign(y=y), target="y", lockbox=0, **settings)).audited
    with open_store(None) as store, this_process() as executor:
        Runner(executor, store, progress=False).carry_out(cells)
    return collect(cells)


def scores(result):
    return result.scores["score"].tolist()


def scikit_learns(learner, table, y=IS_RARE, scoring="neg_log_loss"):
    return pytest.approx(cross_val_score(learner, table, y, cv=SPLITS, scoring=scoring, error_score="raise"))


def scaled(learner):
    return Pipeline([("scale", StandardScaler()), ("model", learner)])


# Labels.


class Weighing(ClassifierMixin, BaseEstimator):
    """It knows one class by a label that it puts together itself."""

    def __init__(self, label=None, weight=6):
        self.label, self.weight = label, weight

    def fit(self, X, y):
        weights = np.where([str(each) == str(self.label) for each in y], self.weight, 1)
        self.model_ = LogisticRegression().fit(X, y, weights)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, X):
        return self.model_.predict(X)

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


def label_cases(rare):
    def share(model, X, y):
        return np.mean([str(label) == str(rare) for label in model.predict(X)]) + model.predict_proba(X)[0, 0]

    def missed(y, predicted):
        return np.mean((y == rare) & (predicted != rare))

    def objective(trial, X, y):
        model = Weighing(rare, trial.suggest_float("weight", 1, 9)).fit(X, y)
        return recall_score(y, model.predict(X), pos_label=rare)

    def area(model, X, y):
        return roc_auc_score(y == rare, model.predict_proba(X)[:, list(model.classes_).index(rare)])

    f1, weights = make_scorer(f1_score, pos_label=rare), {"weight": [0.1, 1, 9]}
    search = partial(GridSearchCV, Weighing(rare), weights, cv=2)
    optuna = OptunaSearch(
        objective, lambda params: Weighing(rare, **params), direction="maximize", n_trials=2, random_state=0
    )
    boosting = HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=3, scoring="loss")
    # What is audited with its scoring, and then the same as scikit-learn has to be told it.
    return {
        "own scorer": (PLAIN, share, PLAIN, share),
        "own metric": (PLAIN, make_scorer(missed), PLAIN, make_scorer(missed)),
        "own estimator": (Weighing(rare), "roc_auc", Weighing(rare), area),
        "named scoring in a search": (search(scoring="f1"), "f1", search(scoring=f1), f1),
        "a setting that is no scorer": (boosting, f1, boosting, f1),
        "own objective": (optuna, f1, optuna, f1),
    }


@pytest.mark.parametrize("case", label_cases(1))
@pytest.mark.parametrize(("rare", "common"), [("ill", "well"), (2, 1), (False, True)])
def test_the_users_code_gets_the_users_labels(case, rare, common):
    learner, scoring, theirs, their_scoring = label_cases(rare)[case]
    y = np.where(IS_RARE, rare, common)
    result = run(learner, NUMBERS, y, scoring=scoring, positive=rare)
    assert scores(result) == scikit_learns(scaled(theirs), NUMBERS, y, their_scoring)


def test_a_scorer_that_names_no_class_speaks_of_the_label_1_as_in_scikit_learn():
    y, recall = IS_RARE + 1, make_scorer(recall_score)
    search = GridSearchCV(PLAIN, {"class_weight": [{1: 9}, {2: 9}]}, scoring=recall, cv=2)
    for learner, scoring in ((PLAIN, recall), (search, "accuracy")):
        expected = scikit_learns(scaled(learner), NUMBERS, y, scoring)
        assert scores(run(learner, NUMBERS, y, scoring=scoring)) == expected
    result = audit(PLAIN, (X, y), scoring=recall, cv=2, protocols=[], jobs=1)
    assert "2 as the positive class" not in result.verdict


@pytest.mark.parametrize("learner", [make_pipeline(SelectKBest(f_regression, k=1), PLAIN), "logistic"])
def test_labels_that_are_numbers_keep_their_distances_or_are_refused(learner):
    ranks = IS_RARE + (X[:, 3] > 0)
    with pytest.raises(AuditError, match="--task regression"):
        run(learner, NUMBERS, np.array([1, 2, 50])[ranks], scoring=MAE, task="classification")
    y = ranks + 3
    theirs = builtin_learner(learner, scoring=MAE) if learner == "logistic" else learner
    assert scores(run(learner, NUMBERS, y, scoring=MAE, task="classification")) == scikit_learns(
        scaled(theirs), NUMBERS, y, MAE
    )


def test_a_model_that_answers_true_and_false_with_numbers_has_its_predictions_kept():
    model = XGBClassifier(n_estimators=3)
    kept = unpack(run(model, NUMBERS, IS_RARE == 1, scoring="accuracy").predictions["data"]["A"])
    assert kept["predict"].tolist() == model.fit(X[:60], IS_RARE[:60]).predict(X[60:]).tolist()


def test_predictions_are_pooled_for_the_positive_class():
    y, model = np.where(IS_RARE, "ill", "well")[:20], make_pipeline(FunctionTransformer(lambda X: X), PLAIN)
    result = run(model, NUMBERS[:20], y, cv=LeaveOneOut(), scoring="roc_auc", positive="ill")
    chances = cross_val_predict(scaled(PLAIN), NUMBERS[:20], y, cv=LeaveOneOut(), method="predict_proba")[
        :, 0
    ]
    assert scores(result) == pytest.approx([roc_auc_score(y == "ill", chances)])
    assert unpack(result.predictions["data"]["A"])["predict_proba"][:, 1] == pytest.approx(chances)


class Argmax(GaussianNB):
    """It was written for classes 0 and 1."""

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


@pytest.mark.parametrize(
    "learner",
    [
        Argmax(),
        make_pipeline(FunctionTransformer(lambda X: X), XGBClassifier(n_estimators=3)),
        GridSearchCV(
            Pipeline([("model", PLAIN)]), {"model": [Weighing(1, 0), XGBClassifier(n_estimators=3)]}, cv=2
        ),
    ],
)
def test_a_learner_that_fails_on_labels_gets_codes_and_the_report_says_so(learner):
    result = run(learner, NUMBERS, IS_RARE + 1, scoring="accuracy")
    assert scores(result) == scikit_learns(scaled(learner), NUMBERS, scoring="accuracy")
    assert "A was given the classes as 0, 1, ... since it fails on the labels." in result.notes


# Tables.


def by_name(*columns):
    picker = make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", list(columns)))
    return make_pipeline(picker, PLAIN)


EITHER = make_pipeline(FunctionTransformer(lambda rows: pd.DataFrame(rows).iloc[:, 1:3]), PLAIN)
OWN_COLUMNS = {
    "names": (by_name("x1"), TABLE),
    "names in a search": (GridSearchCV(by_name("x1"), {"logisticregression__C": [0.1, 9]}, cv=2), TABLE),
    "positions": (make_pipeline(make_column_transformer((Binarizer(threshold=5), [1, 2])), PLAIN), NUMBERS),
    "encoder": (make_pipeline(OneHotEncoder(handle_unknown="ignore"), PLAIN), TABLE.round()),
    "own step": (make_pipeline(FunctionTransformer(lambda rows: rows[["x1"]]), PLAIN), NUMBERS),
    "own step that fits either": (EITHER, TABLE),
    "inside an ensemble": (VotingClassifier([("a", EITHER)], voting="soft"), TABLE),
    "model": (HistGradientBoostingClassifier(max_iter=3, categorical_features=[0]), TABLE),
}


@pytest.mark.parametrize("case", OWN_COLUMNS)
def test_a_learner_that_picks_or_encodes_its_columns_gets_the_table(case):
    learner, table = OWN_COLUMNS[case]
    result = run(learner, table)
    assert scores(result) == scikit_learns(learner, table)
    assert "A was given the table's columns as they are." in result.notes


@pytest.mark.parametrize("steps", [[("drop", ["id", "town"])], [("drop", [0, 1, 2])], [("drop", ["town"])]])
def test_an_identifier_keeps_its_place_in_the_table_and_tells_nothing(steps):
    table = pd.concat([pd.Series(IS_RARE.argsort().argsort(), name="id"), TABLE], axis=1)
    learner = make_pipeline(make_column_transformer(*steps, remainder="passthrough"), PLAIN)
    assert scores(run(learner, table)) == scikit_learns(learner, table.assign(id=0))


def test_a_vectoriser_gets_the_only_column():
    words = np.where(X[:, :2] > 0, ["good ", "warm "], ["poor ", "cold "])
    table, learner = pd.DataFrame({"text": map("".join, words)}), make_pipeline(TfidfVectorizer(), PLAIN)
    assert scores(run(learner, table)) == scikit_learns(learner, table["text"])


def test_any_other_learner_gets_prepared_numbers():
    table = NUMBERS.assign(ward=np.arange(90) % 3)
    sampled = make_pipeline(RandomUnderSampler(random_state=0), PLAIN)
    preparation = make_column_transformer((StandardScaler(), list(NUMBERS)), (OneHotEncoder(), ["ward"]))
    result = run(sampled, table, categorical=["ward"])
    assert scores(result) == scikit_learns(Pipeline([("prepare", preparation), ("model", sampled)]), table)


def test_the_time_column_reaches_only_a_pipeline_that_asks_for_it():
    table = TABLE.assign(day=np.arange(90))
    rest = make_pipeline(make_column_transformer(("drop", ["town"]), remainder="passthrough"), PLAIN)
    assert scores(run(by_name("day"), table, time="day")) == scikit_learns(by_name("day"), table)
    assert scores(run(rest, table, time="day")) == scikit_learns(rest, TABLE)


@pytest.mark.parametrize("named", [["ward"], ["ward", "day"]])
def test_so_does_the_column_of_groups(named):
    table = TABLE.assign(ward=np.arange(90) // 5, day=np.arange(90))
    audited = run(by_name(*named), table, groups="ward", time="day")
    assert scores(audited) == scikit_learns(by_name(*named), table)


def test_a_failure_in_every_form_gives_the_reason_that_can_be_mended():
    misspelt = make_pipeline(FunctionTransformer(lambda rows: rows[["xl"]]), PLAIN)
    with pytest.raises(AuditError, match=r"Given the table's columns as they are: KeyError.*'xl'"):
        run(misspelt, NUMBERS)


# Rows that are overwritten, and predictions that are made.


class Halving(TransformerMixin, BaseEstimator):
    def __init__(self, in_place=False):
        self.in_place = in_place

    def fit(self, X, y):
        self.fitted_ = True
        return self

    def transform(self, X):
        X = X if self.in_place else X.copy()
        X /= 2
        return X


@pytest.mark.parametrize(
    "step", [Halving, lambda in_place: StandardScaler(copy=not in_place)], ids=["own", "scikit-learn's"]
)
def test_a_step_that_overwrites_its_rows_changes_no_score(step):
    def every_score(in_place):
        model = Pipeline([("step", step(in_place)), ("cut", Binarizer(copy=not in_place)), ("model", PLAIN)])
        search = GridSearchCV(model, {"cut__threshold": [0.5, 2.0]}, cv=2)
        protocols = ["before-split", "best-on-test", "tune-once"]
        settings = {"cv": KFold(2), "scoring": ["accuracy", "neg_log_loss"], "protocols": protocols}
        return scores_of(Study({"A": search}, (3 * X + 2, IS_RARE), **settings))["score"].tolist()

    assert every_score(True) == every_score(False)


def test_a_model_predicts_once_for_all_metrics(monkeypatch):
    asked = []

    def count(method):
        answer = getattr(GaussianNB, method)
        monkeypatch.setattr(GaussianNB, method, lambda self, X: asked.append(method) or answer(self, X))

    count("predict")
    count("predict_proba")
    run(GaussianNB(), NUMBERS, scoring=["accuracy", "f1", "specificity", "roc_auc", "neg_log_loss"])
    assert sorted(asked) == ["predict", "predict_proba"]
