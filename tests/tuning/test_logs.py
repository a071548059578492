import numpy as np
import optuna
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import make_classification
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, RepeatedKFold, ShuffleSplit
from sklearn.naive_bayes import GaussianNB

from protocol_audit import AuditError, corrected_score

X, Y = make_classification(90, 5, flip_y=0.3, random_state=0)
GRID = {"var_smoothing": [1e-9, 0.3, 3]}
FOLDS = np.random.default_rng(0).uniform(0.6, 0.9, (8, 4)).round(3)
TABLE = pd.DataFrame(FOLDS, columns=[f"split{k}_test_score" for k in range(4)]).assign(param_C=range(8))


def numbers(result):
    return pytest.approx((result.best_score, result.corrected_score, *result.interval))


def messages(result):
    return " ".join(finding.message for finding in result.findings)


def test_a_search_its_results_and_their_file_agree(tmp_path):
    search = GridSearchCV(GaussianNB(), GRID, cv=3).fit(X, Y)
    pd.DataFrame(search.cv_results_).to_csv(tmp_path / "log.csv")
    result = corrected_score(search)
    assert result.best_score == pytest.approx(search.best_score_)
    assert result.candidates.name[0] == f"var_smoothing={search.best_params_['var_smoothing']}"
    for log in (search.cv_results_, pd.DataFrame(search.cv_results_), tmp_path / "log.csv"):
        assert numbers(corrected_score(log)) == numbers(result).expected


@pytest.mark.parametrize("options", [{"sep": ";", "decimal": ","}, {"sep": "\t"}, {"encoding": "utf-8-sig"}])
def test_files_as_people_save_them(tmp_path, options):
    TABLE.rename(columns=str.upper).to_csv(tmp_path / "log.csv", index=False, **options)
    assert numbers(corrected_score(tmp_path / "log.csv")) == numbers(corrected_score(TABLE)).expected


@pytest.mark.parametrize(
    ("name", "writer"), [("log.xlsx", "to_excel"), ("log.parquet", "to_parquet"), ("log.json", "to_json")]
)
def test_other_table_formats(tmp_path, name, writer):
    getattr(TABLE, writer)(tmp_path / name)
    assert numbers(corrected_score(tmp_path / name)) == numbers(corrected_score(TABLE)).expected


def test_losses_are_the_mirror_image_of_scores():
    losses = corrected_score({f"fold{k + 1}": 1 - FOLDS[:, k] for k in range(4)}, higher_is_better=False)
    scores = corrected_score(TABLE)
    assert losses.corrected_score == pytest.approx(1 - scores.corrected_score)
    assert losses.interval == pytest.approx(1 - np.array(scores.interval[::-1]))


def test_failed_candidates_are_left_out_and_named():
    failed = pd.concat([TABLE, TABLE[:1].assign(param_C=99, split0_test_score=np.nan, split1_test_score=9)])
    result = corrected_score(failed)
    assert numbers(result) == numbers(corrected_score(TABLE)).expected
    assert "C=99" in messages(result)


def test_repeats_are_read_from_a_search_and_asked_of_a_table():
    search = GridSearchCV(GaussianNB(), GRID, cv=RepeatedKFold(n_splits=4, n_repeats=3, random_state=0)).fit(
        X, Y
    )
    with pytest.raises(AuditError, match="--repeats"):
        corrected_score(search.cv_results_)
    assert (
        numbers(corrected_score(search)) == numbers(corrected_score(search.cv_results_, repeats=3)).expected
    )


def test_overlapping_splits_are_refused():
    with pytest.raises(AuditError, match="share test rows"):
        corrected_score(GridSearchCV(GaussianNB(), GRID, cv=ShuffleSplit(2)).fit(X, Y))


def test_a_halving_search_is_read_from_its_last_round():
    grid = {"var_smoothing": np.logspace(-2, 1, 6)}
    search = HalvingGridSearchCV(GaussianNB(), grid, cv=2, random_state=0).fit(X, Y)
    result = corrected_score(search)
    assert (len(result.candidates), result.best_score) == (2, pytest.approx(search.best_score_))
    assert "last round" in messages(result)


def test_several_metrics_need_a_choice():
    search = GridSearchCV(GaussianNB(), GRID, cv=2, scoring=["f1", "roc_auc"], refit="f1").fit(X, Y)
    assert corrected_score(search).best_score == pytest.approx(search.best_score_)
    best = search.cv_results_["mean_test_roc_auc"].max()
    assert corrected_score(search.cv_results_, scoring="roc_auc").best_score == pytest.approx(best)
    with pytest.raises(AuditError, match="several metrics"):
        corrected_score(search.cv_results_)


def study_of(log, storage=None, direction="maximize"):
    def objective(trial):
        trial.suggest_float("x", 0, 1)
        if trial.number == 8:
            raise optuna.TrialPruned
        if trial.number == 9:
            return float("nan")
        log(trial, FOLDS[trial.number].tolist())
        return FOLDS[trial.number].mean()

    study = optuna.create_study(
        storage=storage, direction=direction, sampler=optuna.samplers.RandomSampler(0)
    )
    study.optimize(objective, n_trials=10)
    return study


def as_list(trial, scores):
    trial.set_user_attr("folds", scores)


def as_attributes(trial, scores):
    for fold, score in enumerate(scores):
        trial.set_user_attr(f"fold_{fold}", score)


def as_steps(trial, scores):
    for fold, score in enumerate(scores):
        trial.report(score, fold)


@pytest.mark.parametrize("log", [as_list, as_attributes, as_steps])
def test_a_study_gives_what_its_table_of_folds_gives(log):
    result = corrected_score(study_of(log))
    assert numbers(result) == numbers(corrected_score(TABLE)).expected
    assert "1 pruned" in messages(result)
    assert "1 failed" in messages(result)


def test_a_study_is_read_from_its_files_and_left_as_it_is(tmp_path):
    study = study_of(as_list, f"sqlite:///{tmp_path / 'study.db'}", "minimize")
    study.trials_dataframe().to_csv(tmp_path / "trials.csv")
    before = (tmp_path / "study.db").read_bytes()
    assert corrected_score(tmp_path / "study.db").best_score == pytest.approx(study.best_value)
    assert (tmp_path / "study.db").read_bytes() == before
    assert corrected_score(tmp_path / "trials.csv", higher_is_better=False).best_score == pytest.approx(
        study.best_value
    )
    with pytest.raises(AuditError, match="direction"):
        corrected_score(tmp_path / "trials.csv")


def test_a_study_without_fold_scores_is_told_what_to_log():
    with pytest.raises(AuditError, match=r"one value per trial.*set_user_attr"):
        corrected_score(study_of(lambda trial, scores: None))
    with pytest.raises(AuditError, match="not fold scores"):
        corrected_score(study_of(lambda trial, scores: as_steps(trial, [0.1, 0.3, 0.5])))


def test_predictions_are_scored_as_labels_or_as_asked():
    labels = pd.DataFrame(np.where(X > 0, "yes", "no")).assign(
        truth=np.where(Y, "yes", "no"), fold=np.arange(90) % 3
    )
    errors = corrected_score(labels)
    assert errors.best_score == pytest.approx(100 * ((X > 0) != Y[:, None]).mean(axis=0).min())
    assert len(errors.candidates) == 5
    areas = corrected_score(X, target=Y, scoring="roc_auc")
    assert areas.best_score == pytest.approx(max(roc_auc_score(Y, column) for column in X.T))


def test_targets_that_look_misread_are_pointed_out():
    risks = np.column_stack([Y + X[:, 0] / 9, Y + X[:, 1] / 9])
    assert not corrected_score(risks, target=Y, scoring="roc_auc").findings
    assert "other class" in messages(
        corrected_score(risks, target=np.where(Y, "sick", "well"), scoring="roc_auc")
    )
    assert "row 0" in messages(corrected_score((X > 0).astype(int), target=np.r_[11, Y[1:]]))


def test_a_sheet_with_a_title_and_a_total_is_read_like_a_clean_one(tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame(["Notes"]).to_excel(book, sheet_name="first")
        table = pd.concat([TABLE.set_axis(list("abcdefgh")), TABLE.sum().to_frame("Total").T])
        table.to_excel(book, sheet_name="log", startrow=2, startcol=1, index_label="name")
        book.sheets["log"]["B1"] = "My search"
    assert numbers(corrected_score(tmp_path / "log.xlsx")) == numbers(corrected_score(TABLE)).expected


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        ({"state": ["COMPLETE", "done"], "value": [1, 2]}, {}, "'done'"),
        ({"fold": [1, 2], "score": [1, 2]}, {}, "a row for each fold"),
        (TABLE[:1], {}, "only one candidate"),
        (TABLE[:0], {}, "empty"),
        (TABLE[["split0_test_score"]], {}, "single validation set"),
        (TABLE.drop(columns="split1_test_score"), {}, "no column for fold 1"),
        (TABLE.assign(split2_test_score="oops"), {}, "'oops' is not a number"),
        (TABLE, {"repeats": 3}, "do not make 3 repeats"),
        ({"mean_test_score": [1, 2]}, {}, "one value per candidate"),
        ({"fold1": [1, 2], "fold2": [2, 1]}, {}, "which way is better"),
        ({"a": [1, 2], "b": [2, 1]}, {}, "No scores per fold"),
        (X, {"target": Y, "scoring": "neg_log_loss"}, "not a probability"),
        (X[:5] > 0, {"target": Y[:5]}, "too few"),
        (GridSearchCV(GaussianNB(), GRID), {}, "fit it first"),
        ("nowhere.csv", {}, "does not exist"),
    ],
)
def test_logs_that_cannot_be_corrected_name_the_cause(log, options, message):
    with pytest.raises(AuditError, match=message):
        corrected_score(log, **options)


@pytest.mark.parametrize(
    "name", ["log.db", "log.journal", "log.pkl", "log.xlsx", "log.parquet", "log.json", "log.csv"]
)
def test_damaged_files_are_refused(tmp_path, name):
    (tmp_path / name).write_bytes(b"\x00\x01 no log \xff\n" * 9)
    with pytest.raises(AuditError, match=name):
        corrected_score(tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("by_sampler", [False, True])
def test_an_infeasible_trial_never_wins(tmp_path, by_sampler):
    def excess(trial):
        return [FOLDS[trial.number].mean() - np.median(FOLDS.mean(axis=1))]

    def objective(trial):
        as_list(trial, FOLDS[trial.number].tolist())
        if not by_sampler:
            trial.set_constraint("size", excess(trial)[0])
        return FOLDS[trial.number].mean()

    if not by_sampler and not hasattr(optuna.Trial, "set_constraint"):
        pytest.skip("this Optuna has only the sampler's constraints")
    sampler = optuna.samplers.TPESampler(constraints_func=excess if by_sampler else None)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.optimize(objective, n_trials=8)
    study.trials_dataframe().to_csv(tmp_path / "trials.csv")
    for log in (study, tmp_path / "trials.csv"):
        result = corrected_score(log, higher_is_better=True)
        assert result.best_score == pytest.approx(np.sort(FOLDS.mean(axis=1))[3])
        assert "4 infeasible" in messages(result)


def test_a_polars_log_is_read_as_pandas():
    assert numbers(corrected_score(pl.from_pandas(TABLE))) == numbers(corrected_score(TABLE)).expected


def test_predictions_are_scored_by_any_name_of_a_metric():
    by_alias, by_name = (corrected_score(X, target=Y, scoring=name) for name in ("AUC", "roc_auc"))
    assert by_alias.corrected_score == by_name.corrected_score
    assert by_alias.best_score == pytest.approx(max(roc_auc_score(Y, column) for column in X.T))
