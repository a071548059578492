"""What --step and --time add, against the same thing written with scikit-learn and imbalanced-learn."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from protocol_audit import AuditError, Study, audit
from protocol_audit.audits.design import design_of
from protocol_audit.learners.names import builtin_learner
from protocol_audit.learners.steps import Oversample, read_steps, with_steps

X, y = np.random.default_rng(0).normal(size=(72, 60)), (np.arange(72) % 4 == 0).astype(int)
FOLDS = list(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))
QUICK = {"protocols": [], "lockbox": 0, "jobs": 1, "progress": False}


def test_steps_are_fitted_within_every_fold_of_the_search():
    result = audit("logistic", (X, y), steps=["select:10", "pca:3"], cv=FOLDS, scoring="auc", **QUICK)
    pipeline = make_pipeline(SelectKBest(k=10), PCA(3), StandardScaler(with_mean=False), LogisticRegression())
    inner = StratifiedKFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(
        pipeline, {"logisticregression__C": [1, 0.1, 0.01, 10]}, cv=inner, scoring="roc_auc"
    )
    expected = cross_val_score(search, X, y, cv=FOLDS, scoring="roc_auc")
    assert result.scores["score"].to_numpy() == pytest.approx(expected)


@pytest.mark.parametrize("as_given", [np.asarray, sparse.csr_matrix])
def test_oversampling_is_imbalanced_learns(as_given):
    classes, model = np.arange(72) % 7 // 3, LogisticRegression()
    ours = with_steps(model, read_steps(["oversample", "select:5"]), False)
    ours.set_params(oversample=Oversample(3)).fit(as_given(X), classes)
    theirs = make_pipeline(RandomOverSampler(random_state=3), SelectKBest(k=5), LogisticRegression())
    assert ours.predict_proba(X) == pytest.approx(theirs.fit(as_given(X), classes).predict_proba(X))


def test_oversampling_before_the_split_finds_skill_in_noise():
    settings = QUICK | {"protocols": "before-split:oversample", "scoring": "balanced_accuracy", "cv": FOLDS}
    scores = audit(KNeighborsClassifier(1), (X, y), steps="oversample", **settings).scores
    honest, flawed = scores.groupby("protocol", sort=False)["score"].mean()
    assert honest < 0.6 < 0.75 < flawed


@pytest.mark.parametrize("name", ["forest", "krr"])
def test_a_search_behind_steps_still_gets_the_groups(name):
    study = Study(name, (X, y), steps=["oversample", "pca:2"], groups=np.arange(72) // 3, cv=3, protocols=[])
    selection = design_of(study).cells[0].method.procedure.select(X, y, np.arange(72) // 3)
    assert selection.params and selection.model.predict(X).shape == y.shape
    assert selection.model[-1].n_features_in_ == 2


@pytest.mark.filterwarnings("error")
def test_a_constant_feature_is_passed_over_in_silence():
    (step,) = read_steps("select:60")
    assert not step.estimator(False).fit(np.c_[np.ones(72), X], y).get_support()[0]


def test_the_dummy_gets_no_steps():
    dummy = builtin_learner("dummy")
    assert with_steps(dummy, read_steps("oversample"), False) is dummy


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (["selct:3"], "Did you mean 'select'"),
        (["pca"], "as in pca:10"),
        (["select:5", "pca:6"], "pca:6 gets only 5 features"),
        (["select:61"], "gets only 60 features"),
        (["pca:2", "pca:1"], "given twice"),
        (["oversample:2"], "takes no number"),
    ],
)
def test_a_step_that_cannot_be_is_refused_before_any_fit(steps, message):
    with pytest.raises(AuditError, match=message):
        design_of(Study("knn", (X, y), steps=steps))


@pytest.mark.parametrize("is_class", [False, True])
def test_last_carries_each_groups_value_from_before_the_gap(is_class):
    random = np.random.default_rng(1)
    land, year = np.divmod(random.permutation(9 * 16), 16)
    table = pd.DataFrame({"land": land, "year": year, "x": random.normal(size=len(land))})
    table["y"] = random.integers(2, size=len(land)) if is_class else random.normal(size=len(land))
    settings = {"target": "y", "groups": "land", "time": "year", "gap": 1, "cv": 3}
    result = audit("dummy", table, scoring="accuracy" if is_class else "mae", **settings, **QUICK)
    known, misses = table.set_index(["land", "year"])["y"], []
    for _, rows in result.predictions.groupby("split"):
        tested = table.iloc[rows["row"]]
        carried = [known[each, tested["year"].min() - 2] for each in tested["land"]]
        misses.append(np.abs(tested["y"] - carried).mean())
    score = result.estimates.set_index("method").loc["LAST", "score"]
    assert score == pytest.approx(1 - np.mean(misses) if is_class else np.mean(misses))
