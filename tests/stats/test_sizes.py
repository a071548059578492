"""Equivalence, effect sizes, interquartile means and profiles. The values of rliable 1.2.0 are kept here."""

from dataclasses import astuple

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from protocol_audit.stats import analyse

GAPS = np.random.default_rng(0).normal(0.5, 1, 20)
RUNS = np.array([[(7 * d * d + 5 * r * r + 3 * d * r + d) % 23 + d for r in range(6)] for d in range(8)])


@pytest.mark.parametrize(("margin", "equivalent"), [(0.5, False), (1, True)])
def test_equivalence_takes_two_one_sided_signed_rank_tests(scores, margin, equivalent):
    (pair,) = analyse(scores({"A": 9 + GAPS, "B": 9 + 0 * GAPS}), margin=margin).comparisons[0].pairs
    below = stats.wilcoxon(GAPS - margin, alternative="less").pvalue
    above = stats.wilcoxon(GAPS + margin, alternative="greater").pvalue
    assert pair.equivalence_p == pytest.approx(max(below, above))
    assert pair.equivalent is equivalent


def test_effect_sizes_and_their_intervals(scores):
    (sizes,) = analyse(scores({"A": 9 - GAPS, "B": 9 + 0 * GAPS}, higher_is_better=False)).effect_sizes
    assert (sizes.better, sizes.mean.mean) == ("A", pytest.approx(GAPS.mean()))
    assert astuple(sizes.mean.interval) == pytest.approx(stats.ttest_1samp(GAPS, 0).confidence_interval())
    wilson = proportion_confint((GAPS > 0).sum(), 20, method="wilson")
    assert astuple(sizes.win_share.interval) == pytest.approx(wilson)

    # The shift balances the signed ranks, and its limits are where their test begins to reject.
    assert stats.wilcoxon(GAPS - sizes.shift.mean).pvalue == pytest.approx(1)
    for limit, outwards in zip(astuple(sizes.shift.interval), (-1e-9, 1e-9), strict=True):
        assert (
            stats.wilcoxon(GAPS - limit - outwards).pvalue
            <= 0.05
            < stats.wilcoxon(GAPS - limit + outwards).pvalue
        )

    t = stats.ttest_1samp(GAPS, 0).statistic
    assert sizes.cohen_d.mean == pytest.approx(t / np.sqrt(20))
    limits = np.array(astuple(sizes.cohen_d.interval)) * np.sqrt(20)
    assert stats.nct.cdf(t, 19, limits) == pytest.approx([0.975, 0.025])


def test_a_constant_difference_has_no_standardised_size(scores):
    (sizes,) = analyse(scores({"A": GAPS + 0.1, "B": GAPS})).effect_sizes
    assert sizes.cohen_d is None
    assert astuple(sizes.mean.interval) == pytest.approx((0.1, 0.1))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_interquartile_mean_and_the_profile_are_those_of_rliable(scores, sign):
    """get_interval_estimates with aggregate_iqm, and create_performance_profile, of RUNS.T."""
    found = analyse(scores({"A": sign * RUNS, "B": sign * RUNS}, higher_is_better=sign > 0)).aggregates
    column, at = found.columns[0], [10, 25, 40, 55]
    assert (found.resampled, found.normalised) == ("runs", False)
    assert column.interquartile_mean.mean == pytest.approx(sign * 15.5)
    # Three standard errors of a percentile of 2,000 draws.
    limits = sorted([sign * 13.042, sign * 17.917])
    assert astuple(column.interquartile_mean.interval) == pytest.approx(limits, abs=0.23)
    assert np.take(found.thresholds, at) == pytest.approx(sign * np.array([14, 35, 56, 77]) / 3)
    assert 48 * np.take(column.profile, at) == pytest.approx([44, 31, 17, 4])
    # The band moves in steps of one score in 48.
    assert 48 * np.take(column.low, at) == pytest.approx([40, 25, 11, 1], abs=1.01)
    assert 48 * np.take(column.high, at) == pytest.approx([47, 37, 23, 8], abs=1.01)


def test_a_table_of_means_resamples_its_data_sets(scores):
    found = analyse(scores({"A": GAPS + 9, "B": GAPS})).aggregates
    estimate = found.columns[0].interquartile_mean
    theirs = stats.bootstrap(
        (GAPS + 9,), lambda x, axis: stats.trim_mean(x, 0.25, axis), method="percentile", random_state=0
    )
    assert found.resampled == "data sets"
    assert estimate.mean == pytest.approx(stats.trim_mean(GAPS + 9, 0.25))
    assert astuple(estimate.interval) == pytest.approx(theirs.confidence_interval, abs=0.04)


def test_scores_of_different_scales_are_normalised_and_more_runs_give_no_more_weight(scores):
    scales = 10.0 ** np.arange(6)[:, None]
    runs = np.ones((6, 9))
    runs[:3, 2:] = np.nan
    columns = {
        "A": scales * runs,
        "B": 3 * scales * runs,
        "C": np.repeat([[1], [3]], 3, axis=0) * scales * runs,
    }
    found = analyse(scores(columns, higher_is_better=False, metric="MSE")).aggregates
    assert found.normalised
    means = {column.label: column.interquartile_mean.mean for column in found.columns}
    assert means == pytest.approx({"A": 1, "C": 0.5, "B": 0})


@pytest.mark.filterwarnings("error")
def test_a_diverged_score_overflows_nothing(scores):
    analysis = analyse(scores({"A": np.r_[9 + GAPS, -1e300], "B": np.full(21, 9)}))
    (sizes,) = analysis.effect_sizes
    assert sizes.cohen_d.mean == pytest.approx(-1 / np.sqrt(21))
    assert analysis.aggregates.columns[0].interquartile_mean.mean == pytest.approx(9.3, abs=0.3)
