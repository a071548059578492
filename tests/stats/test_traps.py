"""What other tools get wrong."""

from itertools import combinations

import numpy as np
import pytest

from protocol_audit.report.wording import number, p_value, share
from protocol_audit.stats import analyse
from protocol_audit.stats.comparisons import groups


def joined(bars):
    return {frozenset(pair) for bar in bars for pair in combinations(bar, 2)}


def test_no_bar_joins_a_significant_pair_when_wilcoxon_contradicts_the_ranks(scores):
    columns = {"A": np.zeros(12), "B": np.arange(1, 13), "C": [*range(21, 30), -40, -41, -42]}
    (comparison,) = analyse(scores(columns, higher_is_better=False), test="wilcoxon").comparisons
    assert list(comparison.ranks) == ["A", "B", "C"]
    assert [(pair.better, pair.worse) for pair in comparison.pairs if pair.significant] == [("A", "B")]
    assert comparison.groups == (("A", "C"), ("B", "C"))


def test_bars_join_exactly_the_pairs_that_do_not_differ():
    rng = np.random.default_rng(0)
    for _ in range(200):
        differ = np.triu(rng.random((8, 8)) < rng.random(), 1)
        differ |= differ.T
        bars = groups(differ)
        assert joined(bars) == {frozenset(pair) for pair in combinations(range(8), 2) if not differ[pair]}
        assert not any(set(first) < set(second) for first in bars for second in bars)


@pytest.mark.parametrize("test", ["nemenyi", "wilcoxon"])
@pytest.mark.parametrize("seed", range(8))
def test_p_values_decisions_bars_and_the_ruler_agree(scores, test, seed):
    values = np.round(np.random.default_rng(seed).normal(np.arange(6) * seed / 12, 1, (16, 6)), 1)
    (comparison,) = analyse(scores(values), test=test, alpha=0.1, firmness=False).comparisons
    rejects = comparison.friedman.p <= 0.1
    for pair in comparison.pairs:
        assert pair.significant == (rejects and pair.p <= 0.1)
        assert pair.significant != ({pair.better, pair.worse} in joined(comparison.groups))
        if test == "nemenyi":
            assert pair.significant == (rejects and pair.rank_gap >= comparison.critical_difference)


@pytest.mark.parametrize("n", [1, 2, 5, 13, 25, 26, 50, 51, 200])
@pytest.mark.parametrize("k", [2, 3])
def test_identical_columns_give_p_1(scores, n, k):
    values = np.tile(np.random.default_rng(n).random((n, 1)), k)
    (comparison,) = analyse(scores(values)).comparisons
    assert {(pair.p, pair.wilcoxon_p, pair.ties) for pair in comparison.pairs} == {(1, 1, n)}
    assert comparison.friedman is None or comparison.friedman.p == 1
    assert comparison.groups == (tuple(comparison.ranks),)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_floating_point_noise_ties_and_a_small_real_difference_does_not(scores, scale):
    exact = np.linspace(0.1, 0.9, 20) * scale
    columns = {"A": exact, "B": np.nextafter(exact, np.inf), "C": exact * (1 - 1e-8)}
    (comparison,) = analyse(scores(columns)).comparisons
    assert comparison.ranks == {"A": 1.5, "B": 1.5, "C": 3}
    assert comparison.pair("A", "B").wilcoxon_p == 1


def test_noise_around_zero_ties(scores):
    (comparison,) = analyse(scores({"A": [0, 0.3, 0.2], "B": [0.1 + 0.2 - 0.3, 0.1 + 0.2, 0.2]})).comparisons
    assert comparison.pair("A", "B").ties == 3


def test_one_diverged_score_does_not_tie_the_rest(scores):
    columns = {"A": [1.0, 2.0, 3.0], "B": [1.001, 2.001, 3.001], "C": [1e30, 5, 5]}
    assert analyse(scores(columns, higher_is_better=False)).comparisons[0].ranks == {"A": 1, "B": 2, "C": 3}


@pytest.mark.parametrize("seed", range(4))
def test_accuracy_and_error_give_the_same_results(scores, seed):
    accuracy = np.random.default_rng(seed).integers(93, 101, (15, 4)) / 100
    (first,), (second,) = (
        analyse(frame, firmness=False).comparisons
        for frame in (scores(accuracy), scores(100 - 100 * accuracy, higher_is_better=False))
    )
    assert (first.ranks, first.friedman) == (second.ranks, second.friedman)
    assert [(pair.better, pair.p, pair.wilcoxon_p) for pair in first.pairs] == [
        (pair.better, pair.p, pair.wilcoxon_p) for pair in second.pairs
    ]


def test_names_stay_as_they_are(scores, in_words):
    names = ["$a_1$", "<b> & 5%", "=SUM(A1)", "{x}"]
    columns = {f"{name} (copied)": np.arange(12.0) - rank for rank, name in enumerate(names)}
    analysis = in_words(analyse(scores(columns)))
    assert list(analysis.comparisons[0].ranks) == list(columns)
    assert any("$a_1$ (copied) beats =SUM(A1) (copied)" in finding.message for finding in analysis.findings)


@pytest.mark.parametrize("alpha", [0.05, 0.02, 0.00005])
@pytest.mark.parametrize("factor", [0.9, 0.9999, 1.0001, 1.004])
def test_a_printed_p_value_stays_on_its_side_of_alpha(alpha, factor):
    printed = float(p_value(alpha * factor, alpha).removeprefix("p = "))
    assert printed < alpha if factor < 1 else printed > alpha


def test_numbers_in_sentences():
    values = [0, -0.0, 0.3, -0.02849, 0.999, 12.345, 123456.7, 3e-9]
    assert [*map(number, values)] == ["0", "0", "0.30", "−0.028", "1.0", "12.3", "123457", "3e-09"]
    assert [*map(share, [0, 0.001, 0.5, 0.999, 1])] == ["0%", "under 1%", "50%", "over 99%", "100%"]
