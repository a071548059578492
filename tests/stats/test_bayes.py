"""The Bayesian tests against baycomp 1.0.3, whose values are kept here."""

from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats

from protocol_audit.stats import analyse
from protocol_audit.stats.correlated_t import correlated_t

FOLDS = np.array([1.2, -0.4, 0.9, 2.1, 0.3, 0.8, -1, 1.7, 0.5, 1.1])
DATASETS = np.array([1.3, -0.4, 2.2, 0.6, 0.1, -1.1, 0.9, 1.8, 0.35, 0.75, -0.2, 2.9, 0.5, 1.05, -0.65])


@pytest.mark.parametrize(
    ("folds", "margin", "expected"),
    [(10, 0.5, (0.6912303856, 0.2994961364, 0.0092734781)), (5, 0, (0.8893877786, 0, 0.1106122214))],
)
def test_the_correlated_t_test(folds, margin, expected):
    """two_on_single(FOLDS, zeros, margin, runs=10 // folds)"""
    assert astuple(correlated_t(FOLDS, 1 / (folds - 1)).probabilities(margin)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("gap", "margin", "expected"), [(0, 0, (0.5, 0, 0.5)), (0, 1, (0, 1, 0)), (-2, 1, (0, 0, 1))]
)
def test_the_correlated_t_test_of_constant_differences(gap, margin, expected):
    assert astuple(correlated_t([gap] * 5, 0.25).probabilities(margin)) == expected


def test_without_overlap_the_corrected_t_test_is_students():
    ours, theirs = correlated_t(FOLDS, 0), stats.ttest_1samp(FOLDS, 0)
    assert ours.p == pytest.approx(theirs.pvalue)
    assert astuple(ours.interval(0.1)) == pytest.approx(theirs.confidence_interval(0.9))


@pytest.mark.parametrize(
    ("margin", "expected"),
    [(0, (0.9886, 0, 0.0114)), (0.5, (0.7487, 0.2509, 0.0003)), (1, (0.079, 0.921, 0))],
)
def test_the_signed_rank_test(scores, margin, expected):
    """SignedRankTest.probs(DATASETS, zeros, margin, nsamples=400_000). Ours has a standard error of 0.002."""
    frame = scores({"A": 9 - DATASETS, "B": 9 + 0 * DATASETS}, higher_is_better=False)
    (pair,) = analyse(frame, test="bayes", margin=margin, firmness=False).comparisons[0].pairs
    assert astuple(pair.bayes) == pytest.approx(expected, abs=0.006)
    assert (pair.better, pair.significant) == ("A", expected[0] >= 0.95)


def test_on_one_data_set_the_bayesian_test_is_the_correlated_t_test(scores):
    frame = scores({"A": [9 + FOLDS], "B": [9 + 0 * FOLDS]}, n_train=90, n_test=10)
    (pair,) = analyse(frame, test="bayes", margin=0.5).comparisons[0].pairs
    assert astuple(pair.bayes) == pytest.approx((0.6912303856, 0.2994961364, 0.0092734781))
