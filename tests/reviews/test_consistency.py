"""Whether scores are possible, against brute force in exact fractions."""

import math
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from sklearn import metrics, model_selection

from protocol_audit import review
from protocol_audit.reviews import consistency
from protocol_audit.reviews.consistency import consistency_of
from protocol_audit.reviews.paper import Paper, read_scheme, read_scores


def ratio(part, whole):
    return Fraction(part, whole) if whole else None


def scores_of(tp, fp, fn, tn):
    """None stands for 0 / 0."""
    sensitivity, specificity = ratio(tp, tp + fn), ratio(tn, tn + fp)
    margins = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
    return {
        "accuracy": ratio(tp + tn, tp + fp + fn + tn),
        "error": ratio(fp + fn, tp + fp + fn + tn),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "balanced_accuracy": None if None in (sensitivity, specificity) else (sensitivity + specificity) / 2,
        "ppv": ratio(tp, tp + fp),
        "npv": ratio(tn, tn + fn),
        "f1": ratio(2 * tp, 2 * tp + fp + fn),
        "mcc": (tp * tn - fp * fn) / math.sqrt(margins) if margins else 0,
    }


def all_scores(positives, negatives):
    return [
        scores_of(tp, negatives - tn, positives - tp, tn)
        for tp, tn in product(range(positives + 1), range(negatives + 1))
    ]


def prints_as(value, text):
    """Whether rounding the value, or cutting off its digits, can give the text."""
    printed, step = Fraction(text), Fraction(1, 10 ** len(text.partition(".")[2]))
    if value is None:
        return prints_as(0, text) or prints_as(1, text)
    return printed - (step if printed <= 0 else step / 2) <= value <= printed + step


def fits(candidates, reported):
    return any(all(prints_as(each[name], text) for name, text in reported.items()) for each in candidates)


def answer(positives, negatives, reported, cv=None, **protocol):
    if "error" in reported:  # a bare error above 0.5 is refused as ambiguous
        reported = reported | {"error": f"{100 * float(reported['error']):.{len(reported['error']) - 4}f}%"}
    return consistency_of(Paper(positives, negatives, read_scores(reported), read_scheme(cv), **protocol))


def nudged(true, names, digits, random):
    """Some of the true scores, each off by up to three in its last digit."""
    moved = {name: float(true[name] or 0) + random.integers(-3, 4) / 10**digits for name in names}
    return {name: f"{np.clip(value, -(name == 'mcc'), 1):.{digits}f}" for name, value in moved.items()}


def test_one_test_set_agrees_with_brute_force():
    random, seen = np.random.default_rng(0), []
    for _ in range(120):
        positives, negatives = (int(size) for size in random.integers(1, 25, 2))
        candidates = all_scores(positives, negatives)
        true = candidates[random.integers(len(candidates))]
        names = random.choice(list(true), random.integers(1, 5), replace=False)
        reported = nudged(true, names, int(random.integers(2, 4)), random)
        found = answer(positives, negatives, reported)
        assert found.possible is fits(candidates, reported), (positives, negatives, reported)
        seen.append(found.possible)
        for conflict in found.conflicts:
            part = {score.name: reported[score.name] for score in conflict}
            assert not fits(candidates, part)
            smaller = combinations(part.items(), len(part) - 1)
            assert all(fits(candidates, dict(rest)) for rest in smaller)
    assert 20 < sum(seen) < 100


@pytest.mark.parametrize(
    "pool", [("accuracy", "sensitivity", "specificity"), ("accuracy", "sensitivity", "mcc")]
)
def test_the_mean_of_two_folds_agrees_with_brute_force(pool):
    """Every way to fill two folds of 6 rows. With 6 of each class, a fold may also lack a class."""
    means = [
        {name: None if None in (a[name], b[name]) else (a[name] + b[name]) / 2 for name in pool}
        for positives in (1, 2, 3)
        for a, b in product(all_scores(positives, 6 - positives), all_scores(6 - positives, positives))
    ]
    fillings = [consistency.Sizes(positives, 6 - positives) for positives in range(1, 6)]
    random, seen = np.random.default_rng(1), []
    for _ in range(25):
        true = means[random.integers(len(means))]
        reported = (
            nudged(true, pool, 2, random)
            if random.random() < 0.7
            else {n: f"{float(true[n]):.2f}" for n in pool}
        )
        found = consistency._fits_averaged(fillings, 2, consistency.Sizes(6, 6), read_scores(reported), 60)
        # A fold whose MCC is undefined may have counted for anything, so more is possible than is listed.
        assert found if fits(means, reported) else (found is False or "mcc" in pool), reported
        seen.append(found)
    assert {True, False} == set(seen)


SCIKIT_LEARNS = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "recall": metrics.recall_score,
    "precision": metrics.precision_score,
    "f1": metrics.f1_score,
    "mcc": metrics.matthews_corrcoef,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("cv", "splitter"),
    [
        ("5", model_selection.StratifiedKFold(5)),
        ("7", model_selection.KFold(7)),
        ("2x3", model_selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)),
        ("shuffle:3:0.3", model_selection.ShuffleSplit(3, test_size=0.3, random_state=0)),
    ],
)
def test_real_predictions_are_never_called_impossible(cv, splitter, monkeypatch):
    monkeypatch.setattr(consistency, "SECONDS", 0.5)
    random = np.random.default_rng(2)
    for trial in range(4):
        y = random.permutation(np.repeat([1, 0], random.integers(5, 40, 2)))
        tests = [test for _, test in splitter.split(y, y)]
        folds = [(y[test], np.where(random.random(len(test)) < 0.8, y[test], 1 - y[test])) for test in tests]
        folds = [np.hstack(folds)] if trial == 0 else folds
        true = {name: np.mean([metric(*fold) for fold in folds]) for name, metric in SCIKIT_LEARNS.items()}
        cut = math.trunc if trial % 2 else round
        reported = {name: f"{cut(1000 * value) / 10:.1f}%" for name, value in true.items()}
        assert answer(int(y.sum()), int((1 - y).sum()), reported, cv).possible is not False, reported


def test_a_mean_over_folds_can_be_what_no_one_matrix_is():
    # Of 38 positives, 36 are 0.947 and 35 are 0.921. Folds of 4 and 3 can average to 0.942.
    reported = {"sensitivity": "0.942"}
    assert answer(38, 262, reported).possible is False
    assert answer(38, 262, reported, cv=10).readings == {
        "pooled over the folds": False,
        "averaged over stratified folds": True,
    }


def test_scores_that_no_folds_can_give_are_impossible():
    found = review(100, 100, {"accuracy": "0.99", "sensitivity": "0.50", "specificity": "0.50"}, cv=5)
    assert found.possible is False
    assert all("accuracy" in conflict for conflict in found.conflicts)


def test_oversampled_rows_change_the_class_sizes():
    counted = {"sensitivity": "0.981", "specificity": "0.931", "accuracy": "0.956"}  # 257 and 244 of 262
    assert review(38, 262, counted).possible is False
    found = review(38, 262, counted, steps="oversample", protocol="before-split")
    assert found.possible
    assert "counting the oversampled rows" in found.verdict


def test_scores_may_count_subjects_in_place_of_rows():
    assert answer(147, 48, {"accuracy": "0.906"}).possible is False
    assert answer(147, 48, {"accuracy": "0.906"}, subjects=32).possible  # 29 of 32


def test_folds_of_unknown_sizes_leave_it_undecided():
    found = review(100, 100, {"accuracy": "0.99", "sensitivity": "0.50"}, cv=5, subjects=20)
    assert (found.possible, found.conflicts) == (None, [])
    assert "undecided" in found.verdict
    assert "impossible" not in found.verdict


def test_what_runs_out_of_time_is_undecided(monkeypatch):
    monkeypatch.setattr(consistency, "SECONDS", 0)
    assert answer(100, 100, {"accuracy": "0.99", "sensitivity": "0.50"}, cv=5).possible is None


def test_the_largest_study_is_decided():
    assert answer(10**5, 10**6, {"sensitivity": "0.900", "specificity": "0.900", "ppv": "0.474"}).possible
