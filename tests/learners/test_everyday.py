import numpy as np
import pytest
from sklearn.datasets import make_classification, make_regression
from sklearn.model_selection import KFold

from protocol_audit.learners.everyday import EVERYDAY_NAMES
from protocol_audit.learners.folds import UsableFolds
from protocol_audit.metrics import resolve_metric
from protocol_audit.searches import adapt, load_learners

SEARCHES = [name for name in EVERYDAY_NAMES if name != "dummy"]


def select(name, X, y, scoring=None, regression=False):
    metric = resolve_metric(scoring, regression)
    (learner,) = load_learners(name, regression, [metric]).values()
    return adapt(learner).select(X, y), metric


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("name", SEARCHES)
def test_each_learns_whatever_the_units(name, regression):
    if regression:
        X, y = make_regression(160, 3, noise=5, random_state=0)
    else:
        X, y = make_classification(160, 4, class_sep=2, random_state=0)
    X = X * 1000.0 ** np.arange(X.shape[1])
    selection, metric = select(name, X[:80], y[:80], regression=regression)
    score = metric(selection.model, X[80:], y[80:])
    assert score > 0.6 if regression else score < 15


@pytest.mark.filterwarnings("ignore:The least populated class")
@pytest.mark.parametrize(("scoring", "positives"), [("roc_auc", 2), ("neg_log_loss", 3)])
@pytest.mark.parametrize("name", SEARCHES)
def test_every_candidate_is_scored_on_few_rows_with_a_rare_class(name, scoring, positives):
    X, y = np.random.default_rng(0).normal(size=(19, 3)), (np.arange(19) < positives).astype(int)
    selection, metric = select(name, X, y, scoring)
    assert np.isfinite([candidate.score for candidate in selection.candidates]).all()
    assert selection.search.scoring == scoring
    assert np.isfinite(metric(selection.model, X, y))


def test_the_dummy_gives_the_commonest_class_or_the_mean():
    X, y = np.zeros((4, 1)), np.array([0, 1, 1, 1])
    assert select("dummy", X, y)[0].model.predict(X[:1]) == [1]
    assert select("dummy", X, y, regression=True)[0].model.predict(X[:1]) == [0.75]


def test_folds_that_lack_a_class_are_left_out_unless_all_do():
    folds, X = UsableFolds(KFold(3), classes=True), np.zeros((30, 1))
    y = np.isin(np.arange(30), [0, 29])
    assert [test[0] for _, test in folds.split(X, y)] == [0, 20]
    assert folds.get_n_splits(X, y) == 2
    assert folds.get_n_splits(X, np.arange(30) == 0) == 3
