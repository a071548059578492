"""Logs as people have them, read with no options."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error, roc_auc_score
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from protocol_audit import AuditError, corrected_score

X, Y = make_classification(120, 5, flip_y=0.3, random_state=0)
FOLDS = np.random.default_rng(0).uniform(0.6, 0.9, (12, 4))
MEANS = FOLDS.mean(axis=1)


@pytest.fixture
def read(tmp_path):
    def read(table):
        pd.DataFrame(table).to_csv(tmp_path / "log.csv")
        return corrected_score(tmp_path / "log.csv")

    return read


def trials(values, **logged):
    attributes = {f"user_attrs_{name}": list(map(list, scores)) for name, scores in logged.items()}
    return {"number": range(len(values)), "value": values, **attributes, "state": "COMPLETE"}


@pytest.mark.parametrize(
    ("name", "logged", "values", "best"),
    [
        ("fold_scores", FOLDS, MEANS, max),
        ("fold_scores", FOLDS, 1 - MEANS, min),
        ("fold_scores", FOLDS, 100 * MEANS, max),
        ("cv_scores", -9 * FOLDS[::-1], -9 * MEANS[::-1], max),
        ("cv_scores", -9 * FOLDS[::-1], 9 * MEANS[::-1], min),
        ("fold_accuracies", FOLDS, -MEANS, min),
        ("fold_losses", FOLDS, MEANS, min),
        ("rmse_per_fold", FOLDS, MEANS, min),
        ("mse", -FOLDS, -MEANS, max),
    ],
)
def test_names_give_an_exported_study_its_direction(read, name, logged, values, best):
    result = read(trials(values, **{name: logged}))
    assert result.best_score == pytest.approx(best(values))
    assert f"{'Higher' if best is max else 'Lower'} is taken to be better" in result.verdict


@pytest.mark.parametrize("scores", [1 - FOLDS, 9 * FOLDS, FOLDS[np.argsort(-MEANS)]])
def test_scores_that_may_be_losses_need_a_direction(read, scores):
    with pytest.raises(AuditError, match="--lower-is-better"):
        read(trials(scores.mean(axis=1), scores=scores))


def test_training_scores_close_to_the_values_are_not_taken_for_the_folds(read):
    result = read(trials(MEANS, fit_scores=FOLDS + 0.004, scores=FOLDS))
    assert result.best_score == pytest.approx(MEANS.max())


def test_fold_scores_may_be_a_dict(read):
    table = trials(MEANS) | {"user_attrs_scores": [dict(enumerate(row)) for row in FOLDS]}
    assert read(table).best_score == corrected_score(table).best_score == pytest.approx(MEANS.max())


@pytest.mark.parametrize(
    ("title", "best"), [("split{}_test_rmse", min), ("fold{}_loss", min), ("Fold {} AUC", max)]
)
def test_names_give_fold_columns_their_direction(read, title, best):
    assert read({title.format(k): FOLDS[:, k] for k in range(4)}).best_score == pytest.approx(best(MEANS))


def test_the_verdict_says_that_splits_are_taken_for_folds(read):
    assert "--repeats" in read({f"split{k}_test_score": FOLDS[k] for k in range(10)}).verdict


def test_a_halving_search_that_ends_with_one_candidate_uses_the_round_that_picked_it(read):
    grid = {"var_smoothing": np.logspace(-2, 1, 9)}
    search = HalvingGridSearchCV(GaussianNB(), grid, cv=2, random_state=0).fit(X, Y)
    assert search.n_candidates_ == [9, 3, 1]
    rounds = pd.DataFrame(getattr(search, "all_cv_results_", search.cv_results_))
    result = read(rounds)
    assert result.best_score == pytest.approx(rounds["mean_test_score"][9:12].max())
    assert "round 2 of 3" in result.verdict

    assert "had already been chosen" in read(rounds[9:12]).verdict
    with pytest.raises(AuditError, match="all_cv_results_"):
        read(rounds[12:])


@pytest.mark.filterwarnings("ignore")
def test_a_failure_scored_as_zero_does_not_win(read):
    search = GridSearchCV(
        Ridge(), {"alpha": [-1, 1, 99]}, scoring="neg_mean_squared_error", error_score=0, refit=False
    ).fit(X, Y)
    result = read(search.cv_results_)
    assert result.best_score == pytest.approx(search.cv_results_["mean_test_score"][1:].max())
    assert "left out: alpha=-1" in result.verdict


def test_none_survives_in_a_candidates_name(read):
    search = GridSearchCV(DecisionTreeClassifier(), {"max_depth": [None, 1]}, cv=2).fit(X, Y)
    assert set(read(search.cv_results_).candidates.name) == {"max_depth=None", "max_depth=1"}


def test_probabilities_are_scored_by_their_area(read):
    risks = 1 / (1 + np.exp(-X))
    result = read(pd.DataFrame(risks).add_prefix("model").assign(y=Y, kfold=np.arange(120) % 5))
    assert result.best_score == pytest.approx(max(roc_auc_score(Y, column) for column in risks.T))
    assert len(result.candidates) == 5
    assert "scored by roc_auc" in result.verdict


def test_rounded_quantities_are_not_taken_for_classes(read):
    y, near, far = np.round([100 * X[:, 0], 100 * X[:, 0] + 9 * X[:, 1], 50 * X[:, 0]])
    assert read({"y": y, "near": near, "far": far}).best_score == pytest.approx(-mean_squared_error(y, near))


def test_a_copy_of_the_target_is_pointed_out(read):
    assert "'actual' equals the target" in read({"y": Y, "actual": Y, "a": (X[:, 0] > 0) * 1}).verdict


def test_a_samplers_own_notes_are_not_taken_for_scores(read):
    with pytest.raises(AuditError, match="one value per trial"):
        read(trials(MEANS) | {"system_attrs_tpe:relative_params:0": '{"C": 0.5}'})


def test_scikit_learns_columns_in_a_study_need_no_direction(read):
    columns = {f"user_attrs_split{k}_test_score": 1 - FOLDS[:, k] for k in range(4)}
    assert read(trials(1 - MEANS) | columns).best_score == pytest.approx(1 - MEANS.min())
