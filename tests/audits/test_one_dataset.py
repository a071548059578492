"""The verdict on one data set, from the fits to the page."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as sampling_pipeline
from scipy import stats
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneGroupOut, cross_val_predict, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

from protocol_audit import Result, Study, audit, load_audit
from protocol_audit.audits.design import design_of
from protocol_audit.engine.outcomes import Outcome
from protocol_audit.engine.tasks import perform

VOICE = Path(__file__).parents[2] / "examples/data/voice.csv"
QUIETLY = {"jobs": 1, "progress": False}
EVENTS = []

random = np.random.default_rng(0)
ROWS, GROUPS = np.arange(60.0)[:, None], np.arange(60) // 3
LABELS = (GROUPS % 4 == 0).astype(int)


def note(event, X):
    EVENTS.append((event, frozenset(X[:, 0].astype(int))))


class Step(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        note("learn", X)
        self.fitted_ = True
        return self

    def transform(self, X):
        return X


class Recall(ClassifierMixin, BaseEstimator):
    """Right on the groups that it was trained on, and says 0 for any other."""

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y):
        note("learn", X)
        self.classes_, self.known_ = np.unique(y), GROUPS[X[:, 0].astype(int)]
        return self

    def predict(self, X):
        note("predict", X)
        rows = X[:, 0].astype(int)
        return LABELS[rows] * np.isin(GROUPS[rows], self.known_)


@pytest.fixture
def events():
    EVENTS.clear()
    return EVENTS


def test_nothing_learns_from_hidden_rows_whatever_the_flaw(events):
    search = GridSearchCV(
        sampling_pipeline(Step(), RandomOverSampler(), Recall()), {"recall__unused": [0, 1]}, cv=2
    )
    design = design_of(Study(search, (ROWS, LABELS), groups=GROUPS, cv=2, protocols="all", lockbox=2))
    boxes = [cell for cell in design.cells if cell.role == "lockbox" and cell.repeat == 1]
    hidden = frozenset(boxes[0].dataset.hidden)
    assert len(boxes) == 4
    assert len(hidden) == 12 == 3 * len(set(GROUPS[list(hidden)]))
    for cell in boxes:
        for tasks in (cell.selections, cell.fits):
            for task in tasks():
                events.clear()
                outcome = cell.outcomes[task.key] = perform(task, cell.source, cell.method)
                assert isinstance(outcome, Outcome)
                assert events[-1] == ("predict", hidden)
                assert not any(rows & hidden for _, rows in events[:-1])


def test_the_lockbox_measures_a_known_optimism_and_is_resumed(events, tmp_path, monkeypatch):
    monkeypatch.setattr(Result, "save", lambda *_: None)  # the figures would take most of the time

    def run(**settings):
        data = {"groups": GROUPS, "cv": 4, "protocols": "ignore-groups", "out": tmp_path}
        return audit(Recall(), (ROWS, LABELS), **data, **QUIETLY, **settings)

    result = run(lockbox=4)
    # It errs on the quarter of rows that are positive, unless a row's group was trained on.
    (optimism,) = result.optimism.itertuples()
    assert optimism.flatters
    assert 20 <= optimism.mean <= 25
    assert len(result.scores) == 8
    events.clear()
    assert run(lockbox=5).optimism["repeats"].item() == 5
    assert sum(event == "learn" for event, _ in events) == 8 + 1  # and the spot check
    again = load_audit(tmp_path)
    assert again.optimism["repeats"].item() == 5
    pd.testing.assert_frame_equal(again.predictions, result.predictions)


class Guess(ClassifierMixin, BaseEstimator):
    """Gives each row a random class, which depends on the `draw` alone."""

    def __init__(self, draw=0):
        self.draw = draw

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return np.random.RandomState(self.draw).randint(2, size=60)[X[:, 0].astype(int)]


def test_the_lockbox_runs_only_where_it_tells_something(monkeypatch):
    monkeypatch.setattr("protocol_audit.audits.design.USUAL_REPEATS", 2)
    learners = {
        "lucky": GridSearchCV(Guess(), {"draw": range(12)}, cv=2),
        "fixed": GridSearchCV(Guess(), {"draw": [0]}, cv=2),
    }

    def tested(**settings):
        protocols = ["tune-once", "best-on-test"]
        result = audit(learners, (ROWS, LABELS), cv=2, protocols=protocols, **settings, **QUIETLY)
        return result.optimism.set_index(["method", "protocol"])

    found = tested()
    assert found.loc[("lucky", "best-on-test"), "flatters"]
    assert found.index[found["repeats"] > 0].tolist() == [("lucky", "tune-once")]
    assert not tested(margin=50)["repeats"].any()
    assert tested(lockbox=2).loc["lucky", "repeats"].tolist() == [2, 2]


def test_a_dry_run_counts_the_lockbox():
    def n_fits(lockbox):
        study = Study(
            Recall(), (ROWS, LABELS), groups=GROUPS, cv=4, protocols="ignore-groups", lockbox=lockbox
        )
        return study.preview(jobs=1).n_fits

    assert n_fits(None) - n_fits(0) == 20 * 2 * 4


def test_several_metrics_and_the_predictions_are_scikit_learns():
    table = pd.DataFrame(random.normal(size=(80, 3)), columns=list("abc"))
    labels = np.where(table["a"] + random.normal(size=80) > 0.5, "ill", "well")
    folds = list(KFold(4, shuffle=True, random_state=0).split(table))
    settings = {"target": "state", "positive": "ill", "cv": folds, "protocols": "internal"}
    result = audit(GaussianNB(), table.assign(state=labels), scoring=["f1", "roc_auc"], **settings, **QUIETLY)
    theirs = cross_validate(GaussianNB(), table, labels == "ill", cv=folds, scoring=["f1", "roc_auc"])
    for metric, rows in result.scores.groupby("metric"):
        assert rows["score"].to_numpy() == pytest.approx(theirs[f"test_{metric}"])
    assert str(result).startswith("Expect GaussianNB's F1 to be")
    predictions = result.predictions.sort_values("row")
    chances = cross_val_predict(GaussianNB(), table, labels, cv=folds, method="predict_proba")[:, 0]
    assert predictions["target"].tolist() == labels.tolist()
    assert predictions["prediction"].tolist() == np.where(chances > 0.5, "ill", "well").tolist()
    assert predictions["p(ill)"].to_numpy() == pytest.approx(chances)
    pooled = result.estimates.set_index(["method", "metric"])["pooled"]
    assert pooled["GaussianNB", "roc_auc"] == pytest.approx(roc_auc_score(labels == "ill", chances))


def test_a_metric_that_no_fold_has_is_pooled():
    X, cv = LABELS[:, None] + random.normal(size=(60, 2)), LeaveOneGroupOut()
    settings = {"groups": GROUPS, "cv": cv, "scoring": "roc_auc", "protocols": "internal", "margin": 0.01}
    result = audit(GaussianNB(), (X, LABELS), **settings, **QUIETLY)
    chances = cross_val_predict(GaussianNB(), X, LABELS, groups=GROUPS, cv=cv, method="predict_proba")[:, 1]
    learner, dummy = result.estimates.itertuples()
    assert learner.low < learner.score == pytest.approx(roc_auc_score(LABELS, chances))
    assert dummy.score == 0.5
    assert "pooled" in str(result)
    assert [finding.message for finding in result.findings] == []


def test_two_learners_and_the_dummy_can_take_a_correction():
    X = LABELS[:, None] + np.random.default_rng(0).normal(size=(60, 2))
    learners = {"BAYES": GaussianNB(), "LINEAR": LogisticRegression()}
    result = audit(learners, (X, LABELS), protocols="internal", cv=5, correction="hommel", **QUIETLY)
    assert len(result.differences) == 3


@pytest.fixture(scope="module")
def voice(tmp_path_factory):
    out = tmp_path_factory.mktemp("voice")
    learners = {"<b>$1$NN": KNeighborsClassifier(1), "LINEAR": LogisticRegression()}
    settings = {"target": "status", "groups": "subject", "cv": "2x5", "lockbox": 8, "margin": 2}
    claims = ["<b>$1$NN beats <b>$1$NN (internal)", "<b>$1$NN (internal) beats LINEAR"]
    result = audit(learners, VOICE, protocols="ignore-groups", claims=claims, out=out, **settings, **QUIETLY)
    return result, out


def test_the_answer_comes_first_and_fits_a_screen(voice):
    result, out = voice
    first = str(result).splitlines()[0]
    assert re.match(r"Expect LINEAR to err on \d+\.\d% of rows from new subjects \(95% interval", first)
    assert "so it flatters by" in first
    assert len(str(result).split()) <= 200
    unfolded = re.sub(r"(?ms)^\|.*?$|<details>.*?</details>", "", (out / "report.md").read_text())
    assert len(unfolded.split()) <= 600
    assert "oo few" not in (out / "report.html").read_text()
    assert "<b>$1" not in (out / "report.html").read_text()


def test_the_record_keeps_the_contract(voice):
    result, out = voice
    record = json.loads((out / "report.json").read_text())
    promised = {
        "estimates": "dataset method metric protocol score interval",
        "optimism": "dataset method metric protocol shift mean interval p flatters",
        "differences": "dataset metric protocol better worse mean interval p significant equivalent",
    }
    for key, names in promised.items():
        assert record[key]
        assert all(set(names.split()) <= entry.keys() for entry in record[key])
    assert {finding["dataset"] for finding in record["findings"] if finding["kind"] == "spurious"} == {
        "voice"
    }
    assert set(pd.read_csv(out / "scores.csv")["method"]) == {"<b>$1$NN", "LINEAR"}
    assert "Nadeau and Bengio" in record["methods_paragraph"]
    assert "yperparameters" not in record["methods_paragraph"]
    assert result.plot().get_xlabel() == "Error (%), lower is better"


def test_a_win_that_the_flaw_made_is_spurious(voice):
    result, _ = voice
    wide = result.scores.query("protocol == 'ignore-groups'").pivot(
        index="split", columns="method", values="score"
    )
    gaps = wide["LINEAR"] - wide["<b>$1$NN"]
    # Two repeats of five folds count as one, whose variance has eight degrees of freedom.
    t = gaps.mean() / np.sqrt(gaps.var() * 9 / 8 * (1 / 5 + 1 / 4))
    pair = result.differences.query("better == '<b>$1$NN (ignore-groups)' and worse.str.startswith('LINEAR')")
    assert pair["p"].item() == pytest.approx(2 * stats.t.sf(t, 8))
    wins = {(finding.better, finding.worse) for finding in result.findings if finding.kind == "spurious"}
    assert ("<b>$1$NN (ignore-groups)", "DUMMY (ignore-groups)") in wins
    assert ("<b>$1$NN (ignore-groups)", "<b>$1$NN (internal)") in wins
    assert [answer.outcome for answer in result.answers] == ["spurious", "not-significant"]
