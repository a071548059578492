"""The one table, the calibration plot and the methods paragraph of a run on one data set."""

import numpy as np
import pytest
from sklearn.calibration import calibration_curve as reference_curve
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from protocol_audit import audit
from protocol_audit.report.scores import calibration
from protocol_audit.report.scores.assembly import document_of
from protocol_audit.report.scores.paper import paper_tables
from protocol_audit.searches.description import pipeline_in_words
from protocol_audit.stats.reliability import calibration_curve

METRICS = ["auc", "sensitivity", "specificity", "ppv", "npv", "f1"]


@pytest.fixture(scope="module")
def result():
    X, y = make_classification(90, 20, flip_y=0.2, random_state=0)
    learners = {"NB": GaussianNB(), "Ridge": RidgeClassifier()}
    settings = {"positive": "ill", "steps": "select:4", "scoring": METRICS, "cv": 3, "lockbox": 0, "jobs": 1}
    data = X, np.where(y, "ill", "well")
    return audit(learners, data, protocols=["before-split", "threshold-on-test"], progress=False, **settings)


def test_one_table_holds_every_estimate(result):
    ((table, n_flawed),) = paper_tables(result._report)
    place = {row[0]: number for number, row in enumerate(table.rows)}
    for each in result.estimates.query("method != 'DUMMY'").itertuples():
        column, is_honest = 1 + METRICS.index(each.metric), each.protocol == "internal"
        row = place[each.method if is_honest else f"{each.method}, {each.protocol}"]
        assert float(table.rows[row][column]) == pytest.approx(each.score, abs=6e-4)
        if is_honest:
            limits = map(float, table.rows[row + 1][column].split("–"))
            assert list(limits) == pytest.approx([each.low, each.high], abs=6e-4)
    assert n_flawed == 4 and "The positive class is ill." in table.caption
    latex = document_of(result._report).files["report-table.tex"]
    assert "Part 1" not in latex and "Method & AUC & Sensitivity & Specificity & PPV & NPV & F1" in latex


def test_the_paragraph_names_the_steps_and_each_flaw(result):
    paragraph = document_of(result._report).data["methods_paragraph"]
    for words in (
        "4 best features",
        "best balanced accuracy",
        "before the split",
        "threshold on the test rows",
    ):
        assert words in paragraph


def test_a_tuned_size_is_not_quoted():
    search = GridSearchCV(make_pipeline(SelectKBest(), PCA(3), GaussianNB()), {"selectkbest__k": [4, 8]})
    assert pipeline_in_words([search], ["k"]) == [
        "selection of the best features by an F-test",
        "reduction to 3 principal components",
        "GaussianNB",
    ]


def test_the_plot_is_of_the_positive_class_and_of_those_who_give_probabilities(result):
    (ax,) = calibration.calibration_section(result._report).blocks[-1].draw().axes
    _, curve = ax.lines
    rows = result.predictions.query("method == 'NB'")
    observed, predicted = reference_curve(
        rows["target"] == "ill", rows["p(ill)"], n_bins=3, strategy="quantile"
    )
    assert curve.get_label() == "NB"
    assert curve.get_xydata() == pytest.approx(np.c_[predicted, observed])


def test_repeated_predictions_do_not_narrow_the_intervals():
    random = np.random.default_rng(0)
    chance = random.random(90)
    happened = random.random(90) < chance
    once, often = (calibration_curve(np.tile(chance, n), np.tile(happened, n), 90, 0.05) for n in (1, 4))
    assert [each.interval.low for each in often] == pytest.approx([each.interval.low for each in once])


def test_a_flaw_that_only_a_further_metric_shows_is_not_painted_green():
    data = make_classification(90, 5, flip_y=0.3, random_state=0)
    settings = {"scoring": ["auc", "balanced_accuracy"], "cv": 3, "jobs": 1, "progress": False}
    result = audit(GaussianNB(), data, protocols="threshold-on-test", **settings)
    assert "In balanced accuracy" in result.verdict and "flatters" in result.verdict
    assert document_of(result._report).tone == "caution"
