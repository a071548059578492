"""Each statistical test against another library or brute force."""

from itertools import product

import numpy as np
import pytest
import scikit_posthocs
from scipy import stats
from statsmodels.stats.multitest import multipletests

from protocol_audit.stats import analyse
from protocol_audit.stats.corrections import holm
from protocol_audit.stats.pair_tests import critical_difference
from protocol_audit.stats.signed_rank import datasets_needed, signed_rank, skewed_p


def table(n, k, digits=9):
    return np.round(np.random.default_rng([n, k]).normal(np.linspace(0, 1.5, k), 1, (n, k)), digits)


def position(label):
    return int(label[1:])


@pytest.mark.parametrize(("n", "k", "digits"), [(5, 3, 9), (14, 4, 0), (30, 12, 1), (60, 40, 1)])
def test_friedman_and_nemenyi(scores, n, k, digits):
    values = table(n, k, digits)
    (comparison,) = analyse(scores(values), firmness=False).comparisons
    statistic, p = stats.friedmanchisquare(*values.T)
    assert (comparison.friedman.statistic, comparison.friedman.p) == pytest.approx((statistic, p))
    f = (n - 1) * statistic / (n * (k - 1) - statistic)
    assert comparison.friedman.f_p == pytest.approx(stats.f.sf(f, k - 1, (k - 1) * (n - 1)))
    ranks = [rank for _, rank in sorted(comparison.ranks.items())]
    assert ranks == pytest.approx(stats.rankdata(-values, axis=1).mean(axis=0))
    expected = scikit_posthocs.posthoc_nemenyi_friedman(values).to_numpy()
    for pair in comparison.pairs:
        theirs = expected[position(pair.better), position(pair.worse)]
        assert pair.p == pytest.approx(theirs, abs=1e-9)
        assert pair.significant == (theirs <= 0.05 and p <= 0.05)


@pytest.mark.parametrize("n", [12, 50, 80])
def test_wilcoxon_holm(scores, n):
    values = table(n, 5)
    (comparison,) = analyse(scores(values), test="wilcoxon", firmness=False).comparisons
    expected = scikit_posthocs.posthoc_wilcoxon(list(values.T), p_adjust="holm").to_numpy()
    for pair in comparison.pairs:
        better, worse = position(pair.better), position(pair.worse)
        gaps = values[:, better] - values[:, worse]
        assert pair.p == pytest.approx(expected[better, worse])
        assert pair.significant == (pair.p <= 0.05)
        assert (pair.wins, pair.ties, pair.losses) == ((gaps > 0).sum(), 0, (gaps < 0).sum())
        assert pair.mean_difference == pytest.approx(gaps.mean())


def test_signed_rank_with_ties_and_zeros_against_every_flip_of_sign():
    rows = np.random.default_rng(0).integers(-2, 5, (200, 10)).astype(float)
    flips = np.array(list(product([-1, 1], repeat=10)))
    for row, balance, p in zip(rows, *signed_rank(rows), strict=True):
        signed = stats.rankdata(np.abs(row)) * np.sign(row)
        assert balance == signed.sum()
        assert p == pytest.approx(np.mean(np.abs(flips @ signed) >= abs(balance)))


def test_large_signed_rank_with_ties_and_zeros():
    rows = np.random.default_rng(0).integers(-4, 6, (20, 90)).astype(float)
    assert signed_rank(rows).p == pytest.approx(stats.wilcoxon(rows, zero_method="pratt", axis=1).pvalue)


def test_signed_rank_leaves_out_absent_differences():
    row = np.array([3, np.nan, -1, 4, 2.5, np.nan, 7, 6])
    assert signed_rank(row).p == pytest.approx(stats.wilcoxon(row, nan_policy="omit").pvalue)


def test_rank_sums_split_the_zeros(scores):
    gaps = np.array([0, 0, 1, -2, 3, 3, 5, 6])
    (pair,) = analyse(scores({"A": gaps, "B": 0 * gaps})).comparisons[0].pairs
    assert pair.r_minus == stats.wilcoxon(gaps, zero_method="zsplit").statistic
    assert pair.r_plus + pair.r_minus == 36


def test_holm():
    p = np.random.default_rng(0).uniform(0, 0.6, (2, 30)) ** 3
    assert holm(p) == pytest.approx(np.array([multipletests(row, method="holm")[1] for row in p]))


def test_holm_stops_at_its_first_failure():
    assert holm(np.array([0.02, 0.03, 0.04])).min() > 0.05


@pytest.mark.parametrize("alpha", [0.2, 0.05, 0.037, 0.0001])
@pytest.mark.parametrize("k", [3, 4, 21, 179, 500])
def test_the_critical_value_at_any_alpha_and_any_k(k, alpha):
    q = stats.studentized_range.isf(alpha, k, np.inf)
    assert critical_difference(k, 14, alpha) == pytest.approx(q * np.sqrt(k * (k + 1) / (12 * 14)))


def test_demsars_critical_differences(scores):
    assert [round(critical_difference(4, 14, alpha), 2) for alpha in (0.05, 0.1)] == [1.25, 1.12]
    (comparison,) = analyse(scores(table(14, 4)), control="M00").comparisons
    assert comparison.control.critical_difference == pytest.approx(2.394 * np.sqrt(20 / 84), abs=1e-3)


def test_against_a_control(scores):
    values = table(25, 6)
    (comparison,) = analyse(scores(values), control="M00").comparisons
    rows = sorted(comparison.control.others, key=lambda row: row.label)
    p = scikit_posthocs.posthoc_siegel_friedman(values).to_numpy()[0, 1:]
    assert [row.p for row in rows] == pytest.approx(p)
    for method, p_name, verdict in [
        ("holm", "adjusted_p", "significant"),
        ("bonferroni", "bonferroni_p", "bonferroni_significant"),
    ]:
        rejects, adjusted, *_ = multipletests(p, method=method)
        assert [getattr(row, p_name) for row in rows] == pytest.approx(adjusted)
        assert [getattr(row, verdict) for row in rows] == rejects.tolist()


@pytest.mark.parametrize(("tests", "alpha"), list(product([1, 2, 3, 4, 15], [0.05, 0.0625, 0.01])))
def test_the_fewest_data_sets(tests, alpha):
    n = datasets_needed(tests, alpha)
    assert 2 ** (n - 1) < 2 * tests / alpha <= 2**n


@pytest.mark.parametrize(("draws", "plain_rate"), [(1, 0.2), (5, 0.06)])
def test_the_skewed_test_keeps_its_level_where_the_plain_one_does_not(draws, plain_rate):
    losses = np.random.default_rng(1).standard_normal((10_000, 30, draws)) ** 2
    balance, p = signed_rank(1 - losses.mean(axis=2))
    assert np.mean((balance > 0) & (p <= 0.05)) > plain_rate
    assert np.mean(skewed_p(balance, 30, draws) <= 0.05) == pytest.approx(0.025, abs=0.005)
