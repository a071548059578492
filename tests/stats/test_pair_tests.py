"""Every row of the table of tests, and every correction, against another library or its definition."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import scikit_posthocs
from scipy import stats
from statsmodels.stats.anova import AnovaRM
from statsmodels.stats.multitest import multipletests

from protocol_audit import AuditError
from protocol_audit.known_tests import TESTS
from protocol_audit.stats import analyse
from protocol_audit.stats.corrections import finner, shaffer
from protocol_audit.stats.pair_tests import COMPUTATIONS

VALUES = np.random.default_rng(0).normal(np.linspace(0, 1.6, 5), 1, (18, 5))
PAIRS = list(combinations(range(5), 2))


def reference(frame, **options):
    return analyse(frame, firmness=False, **options).comparisons[0]


def p_values(comparison):
    return [comparison.pair(f"M{first:02}", f"M{second:02}").p for first, second in PAIRS]


def aligned_ranks(values):
    return stats.rankdata(values - values.mean(axis=1, keepdims=True)).reshape(values.shape)


def aligned_p(first, second):
    """The aligned ranks are compared as Dunn's test compares the ranks of independent samples."""
    return scikit_posthocs.posthoc_dunn(list(aligned_ranks(VALUES).T)).iloc[first, second]


UNADJUSTED = {
    "dunn": lambda i, j: scikit_posthocs.posthoc_siegel_friedman(VALUES).iloc[i, j],
    "quade": lambda i, j: scikit_posthocs.posthoc_quade(VALUES).iloc[i, j],
    "aligned-ranks": aligned_p,
    "wilcoxon": lambda i, j: stats.wilcoxon(VALUES[:, i], VALUES[:, j]).pvalue,
    "skillings-mack": lambda i, j: stats.wilcoxon(VALUES[:, i], VALUES[:, j]).pvalue,
    "sign": lambda i, j: stats.binomtest(int((VALUES[:, i] > VALUES[:, j]).sum()), len(VALUES)).pvalue,
    "t": lambda i, j: stats.ttest_rel(VALUES[:, i], VALUES[:, j]).pvalue,
}


def test_every_row_is_computed_and_checked():
    assert set(TESTS) == set(COMPUTATIONS)
    assert {name for name, known in TESTS.items() if known.corrected} == set(UNADJUSTED)


@pytest.mark.parametrize("test", UNADJUSTED)
def test_p_values_and_winners(scores, test):
    unadjusted = [UNADJUSTED[test](*pair) for pair in PAIRS]
    for correction in ("holm", "hommel"):
        comparison = reference(scores(VALUES), test=test, correction=correction)
        assert p_values(comparison) == pytest.approx(multipletests(unadjusted, method=correction)[1])
        assert all(pair.significant == (pair.p <= 0.05) for pair in comparison.pairs)
        wins = [pair for pair in comparison.pairs if pair.significant]
        assert wins and all(pair.better > pair.worse for pair in wins)


@pytest.mark.parametrize("test", TESTS)
def test_the_direction_and_the_unit_of_the_scores_change_nothing(scores, test):
    rounded = np.round(50 + 3 * VALUES)
    accuracy = reference(scores(rounded), test=test)
    error = reference(scores(1 - rounded / 100, higher_is_better=False), test=test)
    assert p_values(error) == pytest.approx(p_values(accuracy))


@pytest.mark.parametrize("test", TESTS)
def test_identical_columns_and_a_unanimous_two_data_sets_have_no_winner(scores, test):
    for values in (np.arange(9)[:, None] * np.ones(3), np.array([[1, 2, 3], [2, 3, 4]])):
        comparison = reference(scores(values), test=test)
        assert not any(pair.significant for pair in comparison.pairs)
        assert all(0 <= pair.p <= 1 for pair in comparison.pairs)


def test_quades_f_is_that_of_an_analysis_of_variance_of_weighted_ranks(scores):
    weighted = (stats.rankdata(VALUES, axis=1) - 3) * stats.rankdata(np.ptp(VALUES, axis=1))[:, None]
    long = pd.DataFrame(weighted).reset_index().melt("index")
    f, *_, p = AnovaRM(long, "value", "index", ["variable"]).fit().anova_table.iloc[0]
    omnibus = reference(scores(VALUES), test="quade").omnibus
    assert (omnibus.statistic, omnibus.p) == pytest.approx((f, p))


def test_the_aligned_ranks_statistic_as_garcia_et_al_print_it(scores):
    ranks, (n, k) = aligned_ranks(VALUES), VALUES.shape
    above = (k - 1) * ((ranks.sum(axis=0) ** 2).sum() - k * n**2 / 4 * (k * n + 1) ** 2)
    below = k * n * (k * n + 1) * (2 * k * n + 1) / 6 - (ranks.sum(axis=1) ** 2).sum() / k
    assert reference(scores(VALUES), test="aligned-ranks").omnibus.statistic == pytest.approx(above / below)


def test_skillings_mack_is_friedmans_test_on_a_full_table_and_durbins_on_a_balanced_one(scores):
    omnibus = reference(scores(VALUES), test="skillings-mack").omnibus
    assert (omnibus.statistic, omnibus.p) == pytest.approx(stats.friedmanchisquare(*VALUES.T))

    balanced = VALUES[:10].copy()
    for row, absent in enumerate(PAIRS):
        balanced[row, list(absent)] = np.nan
    p, statistic, _ = scikit_posthocs.test_durbin(balanced)
    omnibus = reference(scores(balanced), test="skillings-mack").omnibus
    assert (omnibus.statistic, omnibus.p) == pytest.approx((statistic, p))


def test_skillings_mack_tests_each_pair_on_the_data_sets_that_both_have(scores):
    values = VALUES[:, :3].copy()
    values[:4, 0] = np.nan
    comparison = reference(scores(values), test="skillings-mack")
    pair = comparison.pair("M00", "M02")
    assert pair.wins + pair.ties + pair.losses == 14
    assert pair.wilcoxon_p == pytest.approx(stats.wilcoxon(values[4:, 0], values[4:, 2]).pvalue)
    assert comparison.friedman is None and pair.nemenyi_p is None


def test_shaffer_against_the_vignette_of_scmamp():
    unadjusted = [1.174850e-3, 0.3341698, 2.843421e-10, 1.845167e-2, 2.265711e-2]
    unadjusted += [2.197407e-3, 0.3742777, 9.226472e-8, 0.1643229, 7.793722e-5]
    printed = [7.049103e-3, 0.6683396, 2.843421e-9, 7.380668e-2, 9.062842e-2]
    printed += [1.318444e-2, 0.6683396, 5.535883e-7, 0.4929688, 4.676233e-4]
    assert shaffer(np.array(unadjusted)) == pytest.approx(printed, rel=1e-6)


@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.2])
def test_finner_rejects_what_his_step_down_procedure_does(alpha):
    for p in np.random.default_rng(0).uniform(0, 0.7, (50, 6)) ** 3:
        passes = np.sort(p) <= 1 - (1 - alpha) ** (np.arange(1, 7) / 6)
        assert (finner(p)[np.argsort(p)] <= alpha).tolist() == np.logical_and.accumulate(passes).tolist()


def test_a_correction_turns_nemenyis_test_into_dunns_and_reaches_the_control(scores):
    comparison = reference(scores(VALUES), correction="hommel", control="M00")
    assert (comparison.test, comparison.critical_difference) == ("dunn", None)
    rows = sorted(comparison.control.others, key=lambda row: row.label)
    expected = multipletests([UNADJUSTED["dunn"](0, other) for other in range(1, 5)], method="hommel")[1]
    assert [row.adjusted_p for row in rows] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((8, 2), {"correction": "holm"}, "nothing to correct"),
        ((8, 2), {"test": "quade"}, "needs three or more methods"),
        ((8, 1), {"margin": 1}, "--margin is for comparing methods"),
        ((1, 3), {"test": "dunn"}, "across data sets"),
        ((1, 3), {"test": "bayes"}, "needs several data sets or several folds"),
        ((8, 3), {"test": "bayes", "correction": "holm"}, "no p-values to correct"),
        ((8, 3), {"test": "skillings-mack", "missing": "worst"}, "leave out --missing"),
        ((8, 3), {"margin": -1}, "not negative"),
        ((8, 3), {"correction": "shafer"}, "shaffer"),
        ((8, 3), {"highlight": "M9"}, "no method 'M9' to highlight"),
    ],
)
def test_an_option_that_cannot_take_effect_is_refused(scores, shape, options, message):
    with pytest.raises(AuditError, match=message):
        analyse(scores(VALUES[: shape[0], : shape[1]]), **options)


def test_a_control_and_a_highlight_may_be_typed_in_any_letter_case(scores):
    analysis = analyse(scores(VALUES), control="m01", highlight="m02", firmness=False)
    assert (analysis.comparisons[0].control.label, analysis.highlighted) == ("M01", ("M02",))
