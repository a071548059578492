"""The statistics of one data set, against the formulas and other libraries."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from protocol_audit.stats import analyse
from protocol_audit.stats.series import Splits

random = np.random.default_rng(0)
NOISE = random.normal(size=(8, 20))
NOISE -= NOISE.mean(axis=1, keepdims=True)
REPEATS = ["method", "protocol", "role", "repeat", "reported", "hidden"]
PLAIN = np.sqrt(1 + 20 / 19)  # Nadeau and Bengio's factor for twenty folds


def analysed(columns, repeats=(), *, n_folds=20, metric="score", jackknives=None, run=None, **options):
    """`columns` has each label's scores. DUMMY and LAST are baselines."""
    same_group = options.pop("same_group", 0.0)
    names = {label: (*label.rstrip(")").split(" ("), "internal")[:2] for label in columns}
    rows = [(*names[label], *row) for label, own in columns.items() for row in enumerate(own, start=1)]
    common = {"dataset": "d", "metric": metric}
    scores = pd.DataFrame(rows, columns=["method", "protocol", "split", "score"])
    scores = scores.assign(**common, higher_is_better=True, n_train=n_folds - 1, n_test=1)
    scores["purpose"] = np.where(scores["method"].isin(["DUMMY", "LAST"]), "baseline", "reported")
    pooled = [(*names[label], values) for label, values in (jackknives or {}).items()]
    pooled = pd.DataFrame(pooled, columns=["method", "protocol", "jackknife"])
    repeats = pd.DataFrame(repeats, columns=REPEATS)
    splits = Splits(
        scores,
        pooled.assign(**common, score=0.0, by_repeat=False),
        repeats.assign(**common, same_group=same_group, same_fold=11 / 59),
        **(run or {}),
    )
    return analyse(scores[scores["purpose"] == "reported"], splits=splits, **options)


def one(*arguments, **options):
    (found,) = analysed(*arguments, **options).by_dataset
    return found


def lockbox(method, protocol, gaps):
    return [(method, protocol, "lockbox", n, 50 + gap, 50) for n, gap in enumerate(gaps)]


def boxes(**gains):
    """For the method A, by protocol."""
    rows = [row for name, gaps in gains.items() for row in lockbox("A", name.replace("_", "-"), gaps)]
    return rows + lockbox("A", "internal", [0] * 20)


def two_sided(t, df):
    return 2 * stats.t.sf(abs(t), df)


def test_differences_are_corrected_t_tests_with_holm():
    columns = dict(zip("ABC", NOISE[:3] + np.c_[[1.6, 0.2, 0]], strict=True))
    pairs = one(columns, margin=1.5).differences
    gaps = [columns[first] - columns[second] for first, second in ("AB", "AC", "BC")]
    p = [two_sided(stats.ttest_1samp(gap, 0).statistic / PLAIN, 19) for gap in gaps]
    assert [pair.p for pair in pairs] == pytest.approx(p)
    assert [pair.adjusted_p for pair in pairs] == pytest.approx(multipletests(p, method="holm")[1])
    inside = [stats.t.cdf(stats.ttest_1samp(gap, 1.5).statistic / PLAIN, 19) for gap in gaps]
    assert (
        [pair.equivalent for pair in pairs] == multipletests(inside, method="holm")[0].tolist() == [0, 0, 1]
    )


def test_repeating_the_same_folds_steadies_the_variance_and_does_not_shrink_it():
    gaps = 1.1 + NOISE[0, :5] - NOISE[0, :5].mean()
    rival = NOISE[1, :5]
    once, often = (
        one({"A": np.tile(rival + gaps, n), "B": np.tile(rival, n)}, n_folds=5).differences[0]
        for n in (1, 40)
    )
    t = stats.ttest_1samp(gaps, 0).statistic / np.sqrt(1 + 5 / 4)
    assert (once.p, often.p) == pytest.approx((two_sided(t, 4), two_sided(t, 160)))


@pytest.mark.parametrize("spread", [0.01, 0.5])
@pytest.mark.parametrize("structure", ["rows", "groups", "time"])
def test_dependent_rows_get_the_more_cautious_of_two_tests(structure, spread):
    columns = {"A": 2 + NOISE[0, :5], "B": NOISE[1, :5]}
    jackknives = {"A": spread * NOISE[2], "B": spread * NOISE[3]}
    (pair,) = one(columns, n_folds=5, jackknives=jackknives, run={"structure": {"d": structure}}).differences
    gaps = columns["A"] - columns["B"]
    s, v = gaps.var(ddof=1) / 5, 19 * np.var(jackknives["A"] - jackknives["B"])
    corrected, forward = (two_sided(gaps.mean() / np.sqrt(factor * s), 4) for factor in (2.25, 1.25))
    jackknife = two_sided(gaps.mean() / np.sqrt(2 * v), 19)
    assert (jackknife > corrected) == (spread == 0.5)
    expected = {"rows": corrected, "groups": max(corrected, jackknife), "time": max(forward, jackknife)}
    assert pair.p == pytest.approx(expected[structure])


def test_a_win_over_a_constant_needs_the_methods_own_interval_to_exclude_it():
    outcomes = set()
    for level in np.linspace(0.55, 0.9, 30):
        columns = {"A": level + 0.02 * NOISE[0], "DUMMY": [0.5] * 20}
        found = one(columns, metric="roc_auc", jackknives={"A": 0.025 * NOISE[1], "DUMMY": [0.5] * 20})
        outcomes.add(found.differences[0].significant)
        assert found.differences[0].significant == (found.reference[0].interval.low > 0.5)
    assert outcomes == {True, False}


def test_baselines_change_no_verdict_between_methods_and_never_lead():
    methods = {"A": 1 + NOISE[0], "B": NOISE[1]}
    found = one(methods | {"DUMMY": NOISE[2] - 5, "LAST": NOISE[3] + 5})
    assert found.pair("reference", "A (internal)", "B (internal)") == one(methods).differences[0]
    assert [score.method for score in found.reference] == ["A", "B", "LAST", "DUMMY"]
    assert found.pair("reference", "A (internal)", "LAST (internal)").better == "LAST (internal)"


def test_a_single_test_set_gets_wilsons_interval():
    right = np.arange(40) < 31
    without_each = (right.sum() - right) / 39
    (score,) = one({"A": [right.mean()]}, metric="accuracy", jackknives={"A": without_each}).reference
    # With Student's quantile in place of the normal one, and the jackknife's n − 1 trials.
    alpha = 2 * stats.norm.sf(stats.t.ppf(0.975, 39))
    expected = proportion_confint(31 * 39 / 40, 39, alpha, "wilson")
    assert (score.interval.low, score.interval.high) == pytest.approx(expected)


def test_a_perfect_score_is_no_surer_than_its_groups_allow():
    few, many = (
        one({"A": [1.0] * 20}, metric="f1", run={"n_units": {"d": n}}).reference[0] for n in (8, 800)
    )
    assert few.interval.low < 0.7 < 0.99 < many.interval.low < many.interval.high == 1


def test_the_lockbox_is_a_t_test_of_gaps_less_the_honest_ones():
    luck, gains = 5 * NOISE[0], {"first-split": NOISE[3], "median": NOISE[2] - 1, "tune-once": 1 + NOISE[1]}
    columns = {"A": 50 + NOISE[4]} | {f"A ({name})": 50.2 + NOISE[4] for name in gains}
    rows = [row for name in gains for row in lockbox("A", name, luck + gains[name])]
    optimism = one(columns, rows + lockbox("A", "internal", luck)).optimism
    assert [each.outcome for each in optimism] == ["no evidence", "hurts", "flatters"]
    for each, gain in zip(optimism, gains.values(), strict=True):
        test = stats.ttest_1samp(gain, 0)
        limits = test.confidence_interval(1 - 0.05 * each.p / each.adjusted_p)
        assert (each.p, each.interval.low, each.interval.high) == pytest.approx((test.pvalue, *limits))


@pytest.mark.parametrize(
    ("protocol", "shift", "gains", "options", "outcome"),
    [
        ("best-seed", 1, [], {}, "flatters"),
        ("best-seed", 9e-6, [], {}, "negligible"),
        ("best-on-test", 1, [], {"margin": 2}, "negligible"),
        ("tune-once", 1, [], {}, "untested"),
        ("tune-once", 0.01, [], {}, "small"),
        ("tune-once", 0.01, 0.01 + 0.001 * NOISE[1], {}, "negligible"),
        ("tune-once", 3, 3 + 0.1 * NOISE[1], {"margin": 5}, "negligible"),
        ("before-split", 9, [4, 14], {}, "untested"),
        ("before-split", 9, 5 + 15 * NOISE[1], {}, "untested"),
        ("before-split", 9, NOISE[1], {}, "no evidence"),
    ],
)
def test_an_outcome_needs_a_size_and_enough_repeats(protocol, shift, gains, options, outcome):
    columns = {"A": NOISE[0], f"A ({protocol})": NOISE[0] + shift}
    analysis = analysed(columns, boxes(**{protocol: gains}), **options)
    (optimism,), (bias,) = analysis.by_dataset[0].optimism, analysis.bias
    assert optimism.outcome == bias.outcome == outcome
    assert optimism.at_most >= optimism.shift
    assert ("spurious" in {finding.kind for finding in analysis.findings}) == (outcome == "flatters")


def test_the_luck_of_meaningless_groups_is_allowed_for():
    """Brute force: each pair of rows adds its own noise to a score whenever the two share a fold."""
    draw, groups = np.random.default_rng(1), np.arange(60) // 3

    def score(noise, folds):
        return noise[folds[:, None] == folds].sum()

    means, errors = [], []
    for _ in range(300):
        noise = np.triu(draw.normal(size=(60, 60)), 1)
        gaps = [
            score(noise, draw.permutation(60) % 5) - score(noise, draw.permutation(20)[groups] % 5)
            for _ in range(20)
        ]
        means.append(np.mean(gaps))
        errors.append(np.var(gaps, ddof=1))
    rows = boxes(ignore_groups=NOISE[0] / NOISE[0].std(ddof=1))
    (optimism,) = one({"A": NOISE[1], "A (ignore-groups)": NOISE[2]}, rows, same_group=2 / 59).optimism
    allowed = (optimism.interval.high / stats.t.ppf(0.975, 19)) ** 2
    # Within three standard errors of a variance from 300 draws, and far from the 1/20 of independence.
    assert np.var(means) / np.mean(errors) == pytest.approx(allowed, rel=0.25)


def test_the_true_order_is_one_more_draw_among_the_random_ones():
    orders = 53 + NOISE[0]
    rows = [("A", "internal", "random-order", n, score, 0) for n, score in enumerate(orders)]
    (optimism,) = one({"A": 50 + NOISE[1], "A (ignore-time)": 54 + NOISE[2]}, rows).optimism
    assert (optimism.shift, optimism.mean) == pytest.approx((4, 3))
    assert optimism.p == pytest.approx(stats.ttest_ind(orders, [50]).pvalue)


@pytest.mark.parametrize(
    ("honest_lead", "shift", "gains", "kind"),
    [
        (0, 5, (5, 0), "spurious"),
        (0, 5, (5, 5), "fragile"),
        (0, 5, (0, 0), "fragile"),
        (-5, 5, (5, 0), "masked"),
        (5, 5, (5, 0), "confirmed"),
        (0, 0, (5, 0), None),
    ],
)
def test_a_win_is_spurious_only_if_the_protocol_favours_the_winner(honest_lead, shift, gains, kind):
    columns = {"A": honest_lead + NOISE[0], "B": NOISE[1]}
    columns |= {"A (tune-once)": honest_lead + shift + NOISE[2], "B (tune-once)": NOISE[3]}
    rows = boxes(tune_once=gains[0] + NOISE[4])
    rows += [*lockbox("B", "tune-once", gains[1] + NOISE[5]), *lockbox("B", "internal", [0] * 20)]
    assert analysed(columns, rows).comparison("tune-once").pairs[0].verdict == kind


@pytest.mark.parametrize(("shift", "kind"), [(1.4, "fragile"), (13, "spurious")])
def test_a_small_flattery_does_not_condemn_a_large_lead(shift, kind):
    columns = {"A": 12 + 25 * NOISE[0], "B": NOISE[1], "A (tune-once)": 12 + shift + NOISE[2]}
    analysis = analysed(columns, boxes(tune_once=shift + NOISE[4]), margin=1)
    assert analysis.bias[0].flatters
    assert analysis.comparison("tune-once/A").pairs[0].verdict == kind


def test_the_break_even_bias_ends_the_win():
    def win(charge):
        return analysed({"A (median)": 3 - charge + NOISE[0], "B": NOISE[1], "C": NOISE[2] - 0.5})

    bias = win(0).break_even[0].bias
    pairs = (win(bias * factor).comparisons[0].pair("A (median)", "B (internal)") for factor in (0.99, 1.01))
    assert [pair.significant for pair in pairs] == [True, False]


def test_the_largest_flaw_is_that_of_any_method():
    columns = {"A": 5 + NOISE[0], "B": NOISE[1], "A (best-seed)": 6 + NOISE[0], "B (best-seed)": 4 + NOISE[1]}
    assert one(columns).largest_flaw.method == "B"


def test_the_waterfall_runs_without_a_gap_from_the_flawed_score_to_the_honest_one():
    levels = {"internal": 60, "tune-once": 64, "ignore-groups": 72, "tune-once+ignore-groups": 72}
    (waterfall,) = one({f"A ({name})": level + NOISE[0] for name, level in levels.items()}).waterfalls
    assert [step.flaw for step in waterfall.steps] == ["ignore-groups", "tune-once"]
    ends = [level for step in waterfall.steps for level in (step.start, step.end)]
    assert ends == pytest.approx([72, 63, 63, 60])
