"""Break-even biases against charging the winner and testing again."""

from itertools import islice

import numpy as np
import pytest

from protocol_audit.stats import analyse, break_even
from protocol_audit.stats.dataset_evidence import DatasetEvidence
from protocol_audit.stats.layout import Layout
from protocol_audit.stats.ranking import Noise
from protocol_audit.stats.rule import Rule
from protocol_audit.stats.table import Key
from protocol_audit.stats.variants import Stack

# Whole scores put every change of a rank or a signed rank on a multiple of a half.
CHARGES = np.arange(0, 60, 0.5)


def first_losing_charge(values, winner, loser, test):
    k = values.shape[1]
    charged = values - (CHARGES[:, None, None] + 0.25) * (np.arange(k) == winner)
    evidence = DatasetEvidence(
        Layout([Key(str(column), "") for column in range(k)]), Stack(charged, Noise()), Rule(test)
    )
    return CHARGES[np.argmin(evidence.beats(range(k))[:, winner, loser])]


def random_tables(scores, k, test):
    rng = np.random.default_rng(k)
    for _ in range(12):
        values = np.round(rng.normal(np.linspace(0, 8, k), 5, (14, k)))
        frame = scores({f"M{column} (median)": values[:, column] for column in range(k)})
        for item in analyse(frame, test=test, firmness=False).break_even:
            yield item.bias, first_losing_charge(values, int(item.better[1]), int(item.worse[1]), test)


@pytest.mark.parametrize("test", ["nemenyi", "wilcoxon"])
@pytest.mark.parametrize("k", [2, 3, 5])
def test_against_a_scan(scores, k, test):
    found, expected = zip(*random_tables(scores, k, test), strict=True)
    assert len(found) >= 8
    assert found == pytest.approx(expected)


def test_the_bisection_for_large_tables_agrees_with_the_scan(scores, monkeypatch):
    monkeypatch.setattr(break_even, "MOST_SCANNED", 0)
    found, expected = zip(*random_tables(scores, 5, "wilcoxon"), strict=True)
    assert found == pytest.approx(expected)


def test_a_win_that_rests_on_missing_cells(scores, in_words):
    frame = scores({"A (median)": np.arange(20), "B (internal)": [-1] + [np.nan] * 19})
    (item,) = in_words(analyse(frame, missing="worst")).break_even
    assert item.bias is None
    assert "rests on missing cells" in item.message


@pytest.mark.parametrize("test", ["quade", "sign"])
def test_the_search_under_any_other_test_agrees_with_a_scan(scores, test):
    found, expected = zip(*islice(random_tables(scores, 3, test), 4), strict=True)
    assert found == pytest.approx(expected, rel=2e-3, abs=1e-6)
