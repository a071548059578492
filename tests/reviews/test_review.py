"""A review's intervals, its run on noise, its input and its report."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from protocol_audit import AuditError, review
from protocol_audit.cli import main
from protocol_audit.metrics import Counts
from protocol_audit.reviews.intervals import _from_both_classes, hanley_mcneil
from protocol_audit.reviews.noise import noise
from protocol_audit.reviews.paper import read_scores

QUICK = {"jobs": 1, "progress": False, "learner": KNeighborsClassifier(1), "cv": 3}


def intervals(*paper, **options):
    return review(*paper, **options).scores.set_index("metric")[["low", "high"]]


def test_proportions_get_wilsons_interval_for_the_rows_behind_them():
    # 30 of 40 positives and 140 of 160 negatives.
    found = intervals(40, 160, {"sensitivity": "0.75", "specificity": "0.875", "ppv": "60%", "error": "15%"})
    counted = {"sensitivity": (30, 40), "specificity": (140, 160), "ppv": (30, 50), "error": (30, 200)}
    for name, (right, rows) in counted.items():
        expected = stats.binomtest(right, rows).proportion_ci(method="wilson")
        assert tuple(found.loc[name]) == pytest.approx(expected, abs=1e-3)


def test_repeats_add_no_cases_and_subjects_are_the_size():
    once = intervals(20, 20, {"accuracy": "0.90"})
    np.testing.assert_allclose(intervals(20, 20, {"accuracy": "0.90"}, cv="10x5"), once)
    np.testing.assert_allclose(intervals(200, 200, {"accuracy": "0.90"}, subjects=40), once)
    np.testing.assert_allclose(intervals(80, 80, {"accuracy": "0.90"}, cv="shuffle:1:0.25"), once)


def test_the_auc_has_the_spread_that_simulation_gives():
    """Hanley and McNeil's formula is exact for exponential scores."""
    random, y = np.random.default_rng(0), np.repeat([1, 0], [30, 90])
    scores = random.exponential(np.where(y, 4, 1), (4000, len(y)))
    aucs = stats.mannwhitneyu(scores[:, :30], scores[:, 30:], axis=1).statistic / (30 * 90)
    assert aucs[0] == pytest.approx(roc_auc_score(y, scores[0]))
    assert hanley_mcneil(0.8, 30, 90).high - 0.8 == pytest.approx(1.96 * aucs.std(), rel=0.04)
    assert hanley_mcneil(1.0, 10, 10).low < 0.9


@pytest.mark.parametrize("name", ["f1", "mcc", "balanced_accuracy"])
def test_intervals_of_scores_of_both_classes_cover_the_truth(name):
    random, covered = np.random.default_rng(0), []
    true = getattr(Counts(tp=24, fn=6, tn=108, fp=12), name)()
    for tp, tn in zip(random.binomial(30, 0.8, 400), random.binomial(120, 0.9, 400), strict=True):
        (score,) = read_scores({name: getattr(Counts(tp, 120 - tn, 30 - tp, tn), name)()})
        interval = _from_both_classes(score, 30, 120, tp / 30, tn / 120)
        covered.append(interval.low <= true <= interval.high)
    assert 0.92 < np.mean(covered) < 0.99


def test_selection_before_the_split_reaches_on_noise_what_the_honest_protocol_does_not():
    paper = {"features": 2000, "steps": "select:30", "trials": 4, **QUICK}
    flawed = review(20, 20, {"error": "15%"}, protocol="before-split", **paper)
    (row,) = flawed.scores.itertuples()
    assert row.noise_high <= row.noise_mean < 0.15 < 0.3 < row.noise_honest < 0.7
    assert flawed.verdict.startswith("The result is no evidence")
    assert [finding.evidence["rule"] for finding in flawed.findings] == ["reached-by-noise"]

    honest = review(20, 20, {"error": "15%"}, **paper)
    assert honest.scores.noise_mean[0] == pytest.approx(row.noise_honest)
    assert honest.scores.noise_p[0] == 1 / 5
    assert "too few to judge" in honest.verdict
    assert not honest.findings


def test_noise_does_not_reach_a_perfect_score_that_was_typed_without_decimals():
    assert review(20, 20, {"accuracy": 1}, features=5, trials=6, **QUICK).scores.noise_p[0] == 1 / 7


def test_a_subjects_signature_flatters_only_a_split_by_rows():
    found = review(
        60, 60, ["accuracy=0.90"], features=30, subjects=12, protocol="ignore-groups", trials=3, **QUICK
    )
    assert found.scores.noise_mean[0] > 0.95 > 0.75 > found.scores.noise_honest[0]


@pytest.mark.parametrize(
    ("positives", "negatives", "subjects"), [(1, 99, 10), (99, 1, 10), (7, 5, 12), (38, 262, 31)]
)
def test_noise_has_the_studys_sizes(positives, negatives, subjects):
    data = noise(positives, negatives, 3, 5, subjects, np.random.default_rng(0))
    X, y = data.source
    assert (X.shape, y.sum()) == ((positives + negatives, 3), positives)
    assert len(set(data.groups)) == len(set(zip(data.groups, y, strict=True))) == subjects


@pytest.mark.parametrize("typed", ["0.935", "93.5", "93.5%", " 93,5 % ", ".935"])
def test_a_score_is_the_same_however_it_is_typed(typed):
    (score,) = read_scores([f"Accuracy ={typed}"])
    assert (score.value, *score.limits) == pytest.approx((0.935, 0.9345, 0.936), abs=1e-6)


@pytest.mark.parametrize(
    ("paper", "options", "message"),
    [
        ((0, 10, ["f1=0.9"]), {}, "--positives is 0"),
        ((10, 2.5, ["f1=0.9"]), {}, "--negatives is 2.5"),
        ((10, 10, []), {}, "No score"),
        ((10, 10, ["f1"]), {}, "as in accuracy=0.93"),
        ((10, 10, ["f1=high"]), {}, "as the paper prints it"),
        ((10, 10, ["f1=nan"]), {}, "as the paper prints it"),
        ((10, 10, ["f1=120"]), {}, "cannot be 120"),
        ((10, 10, ["f1=1.2"]), {}, "cannot be 1.2"),
        ((10, 10, ["f1=-0.2"]), {}, "cannot be -0.2"),
        ((10, 10, ["acuracy=0.9"]), {}, "Did you mean 'accuracy'"),
        ((10, 10, ["f1_macro=0.9"]), {}, "two-class score"),
        ((10, 10, ["recall=0.9", "sensitivity=0.8"]), {}, "the same metric"),
        ((10, 10, ["accuracy=99.5", "error=0.5"]), {}, "error=0.5% or error=50%"),
        ((10, 10, ["f1=0.9"]), {"cv": 21}, "more folds than there are rows"),
        ((10, 10, ["f1=0.9"]), {"cv": "timeseries:3"}, "leave --cv out"),
        ((10, 10, ["f1=0.9"]), {"subjects": 21}, "--subjects is 21"),
        ((10, 10, ["f1=0.9"]), {"protocol": "ignore-groups"}, "Add --subjects"),
        ((10, 10, ["f1=0.9"]), {"protocol": "all"}, "one protocol"),
        ((10, 10, ["f1=0.9"]), {"learner": "knn"}, "needs --features"),
        ((10, 10, ["f1=0.9"]), {"features": 5, "steps": "select:9", "jobs": 1}, "only 5 features"),
    ],
)
def test_impossible_input_gets_its_fix(paper, options, message):
    with pytest.raises(AuditError, match=message):
        review(*paper, **options)


def test_the_command_writes_the_contracts_keys(tmp_path):
    scores = ["--score=recall=95%", "--score=specificity=93%", "--score=accuracy=97%", "--score=auc=0.96"]
    done = CliRunner().invoke(
        main, ["review", "--positives=38", "--negatives=262", *scores, f"--out={tmp_path}"]
    )
    assert done.exit_code == 0, done.output
    assert done.stdout.startswith("The scores are impossible for 38 positives and 262 negatives")
    written = json.loads((tmp_path / "report.json").read_bytes())["review"]
    assert (written["possible"], written["conflicts"]) == (
        False,
        [["specificity", "accuracy"]],
    )  # at most 284 of 300
    assert [(score["metric"], score["reported"], score["noise"]) for score in written["scores"]][::3] == [
        ("recall", 0.95, None),
        ("auc", 0.96, None),
    ]
    assert "I may have misread" in (tmp_path / "report.md").read_text(encoding="utf-8")


def test_leave_one_out_runs_on_noise():
    design = {"features": 300, "steps": "select:5", "protocol": "before-split", "trials": 4}
    found = review(9, 7, {"accuracy": "100%"}, **QUICK | {"cv": 16}, **design).scores.iloc[0]
    assert found.noise_mean > found.noise_honest + 0.2
