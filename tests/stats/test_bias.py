import numpy as np
import pandas as pd
import pytest
from scipy import stats

from protocol_audit.protocols import Protocol
from protocol_audit.protocols.names import NAMED, resolve_protocols
from protocol_audit.stats import Claim, analyse
from protocol_audit.stats.table import Key, count_draws, kinds_of


def pair_of(n, gain, splits=10, protocol="median"):
    rng = np.random.default_rng(n)
    honest = rng.normal(20, 2, (n, splits))
    return {"A (internal)": honest, f"A ({protocol})": honest - rng.normal(gain, 0.3, honest.shape)}


def errors(scores, columns, metric="error (%)"):
    return scores(columns, higher_is_better=False, metric=metric, n_train=80, n_test=20)


def limits(interval):
    return pytest.approx((interval.low, interval.high))


def test_intervals(scores):
    columns = pair_of(9, 0.5)
    honest, audited = columns.values()
    (bias,) = analyse(errors(scores, columns)).bias
    gaps = honest - audited
    assert bias.mean == pytest.approx(gaps.mean())
    assert tuple(stats.ttest_1samp(gaps.mean(axis=1), 0).confidence_interval()) == limits(bias.interval)
    first = bias.datasets["set00"]
    assert first.se == pytest.approx(stats.sem(gaps[0]))
    assert tuple(stats.ttest_rel(honest[0], audited[0]).confidence_interval()) == limits(first.interval)
    nadeau_bengio = np.sqrt((1 / 10 + 20 / 80) * gaps[0].var(ddof=1))
    assert stats.t.interval(0.95, 9, gaps[0].mean(), nadeau_bengio) == limits(first.conservative)


def test_splits_pair_by_number(scores):
    frame = errors(scores, pair_of(7, 0.5))
    assert analyse(frame.sample(frac=1, random_state=0)).bias == analyse(frame).bias


def test_unpaired_splits_get_a_warning_and_no_paired_error(scores, in_words):
    analysis = in_words(analyse(errors(scores, pair_of(7, 0)).iloc[1:]))
    assert [name for name, part in analysis.bias[0].datasets.items() if part.se is None] == ["set00"]
    assert "On set00 the columns do not all have the same splits" in analysis.findings[-1].message


@pytest.mark.parametrize(("n", "kind"), [(1, "warning"), (5, "warning"), (6, "spurious")])
def test_too_few_data_sets_are_never_spurious(scores, n, kind, in_words):
    (finding,) = in_words(analyse(errors(scores, pair_of(n, 5)), replicates="data sets")).findings
    assert finding.kind == kind
    assert ("too few data sets to test" in finding.message) == (n < 6)


def test_too_few_data_sets_give_one_warning_for_each_protocol(scores, in_words):
    columns = pair_of(2, 0.5) | pair_of(2, 1, protocol="tune-once")
    columns |= {label.replace("A", "B"): 2 * cells for label, cells in columns.items()}
    analysis = in_words(analyse(errors(scores, columns), replicates="data sets"))
    median, _ = (finding for finding in analysis.findings if finding.protocol)
    assert "whether median flatters A or B: the test needs 8, and there are 2" in median.message
    once = analysis.bias[2]
    assert f"conservative 95% interval {once.conservative.low:.2f} to" in once.message


def test_one_data_set_gets_the_shift_and_its_range(scores, in_words):
    honest = np.array([[20.0, 22, 21, 23]])
    frame = errors(scores, {"A (internal)": honest, "A (median)": honest - [1, 0, 1, 0]})
    redraws = pd.concat(
        errors(scores, {"A (median)": honest - gain}).assign(draw=draw)
        for draw, gain in [(2, -0.25), (3, 0.75)]
    )
    (bias,) = in_words(analyse(frame, redraws=redraws)).bias
    assert bias.luck.draws == bias.datasets["set00"].draws == (0.5, -0.25, 0.75)
    assert bias.at_most > bias.mean + 2 * bias.datasets["set00"].se
    assert (bias.mean, bias.p, bias.outcome) == (0.5, None, "untested")


@pytest.mark.parametrize("test", ["nemenyi", "wilcoxon"])
@pytest.mark.parametrize("k", [2, 3, 7])
def test_testable_means_that_a_clean_sweep_is_significant(scores, test, k, in_words):
    for n in range(1, 12):
        values = np.outer(np.arange(1, n + 1), np.arange(k))
        analysis = in_words(analyse(scores(values), test=test, claims=[Claim("M00", "M01")], firmness=False))
        (comparison,) = analysis.comparisons
        assert comparison.testable == any(pair.significant for pair in comparison.pairs)
        assert comparison.testable != any("too few" in item.message for item in analysis.findings)
        assert comparison.testable != (analysis.answers[0].outcome == "too-few")


def test_one_column(scores, in_words):
    analysis = in_words(analyse(scores({"A (internal)": [1, 2]})))
    assert analysis.comparisons == ()
    assert "nothing to compare" in analysis.findings[0].message


def test_regression_on_different_scales_is_told_in_percent(scores, in_words):
    honest = 10.0 ** np.arange(-3, 5)
    frame = errors(scores, {"A (internal)": honest, "A (median)": honest * np.tile([0.9, 0.8], 4)}, "MSE")
    analysis = in_words(analyse(frame))
    assert not analysis.commensurable
    assert analysis.bias[0].relative.mean == pytest.approx(15)
    assert "by 15.0% of the internal score" in analysis.bias[0].message
    assert "different scales" in analysis.findings[-1].message


def test_error_rates_have_one_scale(published):
    assert analyse(published, firmness=False).commensurable


# Twelve small gains and one large loss: what a single unbiased selection typically gives.
LUCKY = np.array([*np.linspace(0.2, 0.9, 12), -0.85])


@pytest.mark.parametrize(
    "name", [*NAMED, "median:4", "median:5", "median-fresh:1", "ignore-groups+tune-once"]
)
def test_a_table_and_a_run_agree_on_what_rests_on_one_draw(name):
    counted = count_draws([Key("A", name)], kinds_of([name]), averaged_draws={})
    assert bool(counted) == resolve_protocols(name)[-1].rests_on_one_draw


def test_one_selection_is_tested_for_skew(scores):
    def bias(protocol, **options):
        return analyse(scores({"A (internal)": 0 * LUCKY + 5, f"A ({protocol})": 5 + LUCKY}), **options).bias[
            0
        ]

    plain = bias("median")
    assert plain.flatters
    assert bias("own-plan", protocols=[Protocol("own-plan", seeds=3)]).flatters
    assert bias("own-plan").outcome == "flatters unless tuned once"
    assert bias("tune-once").outcome == "no evidence"
    for guarded in (bias("tune-once"), bias("first-split"), bias("own-plan")):
        assert guarded.skew_guarded
        assert not guarded.flatters
        assert guarded.interval.low < plain.interval.low
        assert guarded.at_most == plain.at_most


@pytest.mark.parametrize(
    ("average", "flatters"), [(LUCKY * np.resize([1, -1], 13), False), (abs(LUCKY), True)]
)
def test_the_average_over_draws_is_what_is_tested(scores, average, flatters):
    frame = scores({"A (internal)": 0 * LUCKY + 5, "A (first-split)": 5 + LUCKY})
    analysis = analyse(frame, averaged=scores({"A (first-split)": 5 + average}))
    (bias,) = analysis.bias
    assert (bias.flatters, bias.skew_guarded) == (flatters, False)
    assert (bias.mean, bias.expected.mean) == pytest.approx((LUCKY.mean(), average.mean()))
    assert [part.averaged for part in bias.datasets.values()] == pytest.approx(average)
    assert bias.at_most == pytest.approx(stats.ttest_1samp(average, 0).confidence_interval().high)
    assert analysis.comparisons[0].pairs[0].significant == flatters
    assert [column.label for column in analysis.columns] == ["A (internal)", "A (first-split)"]


def test_the_median_is_tested_on_its_expected_bias_and_keeps_its_reported_figures(scores):
    reported, average = LUCKY * np.resize([1, -1], 13), abs(LUCKY)
    frame = scores({"A (internal)": 0 * LUCKY + 5, "A (median)": 5 + reported})
    (before,) = analyse(frame).bias
    (bias,) = analyse(frame, averaged=scores({"A (median)": 5 + average})).bias
    assert (before.expected, before.flatters, bias.flatters) == (None, False, True)
    assert (bias.mean, bias.interval, bias.reported_p) == (before.mean, before.interval, before.p)
    limits = stats.ttest_1samp(average, 0).confidence_interval()
    assert (bias.expected.interval.low, bias.expected.interval.high) == pytest.approx(limits)
    assert bias.p == bias.expected.p == pytest.approx(stats.wilcoxon(average).pvalue)
