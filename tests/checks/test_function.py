import threading

import numpy as np
import pytest

from protocol_audit import AuditError, assert_no_leak, check_function, mark_reported

rng = np.random.default_rng(0)
X, y = rng.normal(size=(80, 60)), rng.normal(size=80)


def predict(X, y, train, test, ranking):
    best = np.argsort(-np.abs(X[ranking].T @ y[ranking]))[:5]
    return X[test][:, best] @ np.linalg.lstsq(X[train][:, best], y[train])[0]


def folds(X, y, ranked_on_all=False):
    rows = np.arange(len(y))
    pairs = []
    for test in np.array_split(rows, 4):
        train = np.setdiff1d(rows, test)
        pairs.append((y[test], predict(X, y, train, test, rows if ranked_on_all else train)))
    return pairs


def test_sound_folds_pass_and_the_data_is_untouched():
    before = y.copy()
    assert_no_leak(folds, X, y)
    np.testing.assert_array_equal(y, before)


def test_the_failure_explains_the_leak():
    with pytest.raises(AssertionError, match=r"(?s)test_function.py:13 +leak.*best = np.argsort.*Next:"):
        assert_no_leak(lambda X, y: folds(X, y, ranked_on_all=True), X, y)


def test_a_score_is_enough():
    def evaluate(X, y):
        rows = np.arange(80)
        return float(np.abs(predict(X, y, rows[:50], rows[50:], rows) - y[50:]).mean())

    assert check_function(evaluate, X, y).exit_status == 1


@pytest.mark.parametrize(("rows", "status"), [(50, 0), (80, 1)])
def test_code_without_source_is_checked_by_its_behaviour(rows, status):
    evaluate = eval(f"lambda X, y: (y[50:], X[50:, :3] @ np.linalg.lstsq(X[:{rows}, :3], y[:{rows}])[0])")
    assert check_function(evaluate, X, y).exit_status == status


def test_seeing_nothing_fails_the_assertion():
    with pytest.raises(AssertionError, match="Could not verify"):
        assert_no_leak(lambda X, y: 0.9, X, y)


def test_bad_arguments():
    lock = threading.Lock()
    for args, message in [
        ((0.9, X, y), "without calling"),
        ((folds, X, y[1:]), "79"),
        ((lambda *_: lock, X, y), "lock"),
    ]:
        with pytest.raises(AuditError, match=message):
            check_function(*args)


def test_the_marker_does_nothing_outside_a_check():
    assert mark_reported([1, 2], object()) is None
