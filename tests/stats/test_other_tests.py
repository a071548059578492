"""Whether conclusions survive the other tests, against analysing the table again under each."""

import numpy as np
import pytest

from protocol_audit.stats import analyse

VALUES = np.random.default_rng(0).normal(np.linspace(10, 11.6, 5), 1, (18, 5))


def outcome(analysis, conclusion):
    pair = analysis.comparison(conclusion.comparison).pair(conclusion.better, conclusion.worse)
    if conclusion.kind in ("spurious", "masked"):
        return pair.verdict
    return pair.significant and pair.better


@pytest.mark.parametrize("table", ["random", "published"])
def test_each_cell_is_what_that_test_would_have_said(scores, published, table):
    frame = published if table == "published" else scores(VALUES)
    named = analyse(frame)
    check = named.other_tests
    for column, other in enumerate(check.tests):
        again = analyse(frame, test=other.test, firmness=False)
        expected = [outcome(again, each) == outcome(named, each) for each in check.conclusions]
        assert [each.holds[column] for each in check.conclusions] == expected
    assert {all(each.holds) for each in check.conclusions} == {True, False}
    assert (check.conclusions[0].kind == "spurious") == (table == "published")


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        (5, {}, "wilcoxon dunn quade aligned-ranks sign t"),
        (5, {"correction": "shaffer"}, "nemenyi wilcoxon dunn quade aligned-ranks sign t"),
        (2, {}, "sign t"),
        (2, {"margin": 0.1}, "sign t bayes"),
    ],
)
def test_the_tests_that_suit_a_table(scores, columns, options, expected):
    check = analyse(scores(VALUES[:, :columns]), **options).other_tests
    assert [other.test for other in check.tests] == expected.split()


def test_no_test_adds_up_scores_of_different_scales(scores):
    check = analyse(scores(VALUES * 3.0 ** np.arange(18)[:, None], metric="MSE")).other_tests
    assert {"t", "aligned-ranks"}.isdisjoint(other.test for other in check.tests)


def test_nothing_is_offered_where_the_named_test_can_conclude_nothing(scores):
    assert analyse(scores(VALUES[:4, :2])).other_tests is None
