import statistics

import numpy as np
import pytest

from protocol_audit.protocols import Chosen, combine, most_central


def median(*settings, branches=None):
    return combine(
        [Chosen(*pair) for pair in zip(settings, branches or [""] * len(settings), strict=True)], "median"
    )


@pytest.mark.parametrize("size", [1, 2, 4, 5, 10])
def test_numbers_take_the_lower_median_and_keep_their_type(size):
    random = np.random.default_rng(size)
    for _ in range(20):
        settings = [{"C": float(random.lognormal()), "k": int(random.integers(9))} for _ in range(size)]
        expected = {name: statistics.median_low(setting[name] for setting in settings) for name in ("C", "k")}
        assert median(*settings) == expected
        assert type(median(*settings)["k"]) is int


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([3, None, 5, None, 10], 10),
        ([None, None, 2, None, 3], None),
        (["gini", "entropy", "entropy", "gini", "log"], "gini"),
        ([True, False, False], False),
        (["scale", 0.1, 0.001, "scale", 0.01], 0.01),
        (["scale", 0.1, "scale", "scale", 0.01], "scale"),
        ([{"array": [1.0, 9.0]}, {"array": [2.0, 7.0]}, {"array": [3.0, 8.0]}], {"array": [2.0, 8.0]}),
        ([{"array": [7]}, {"array": [9, 9]}, {"array": [5]}], {"array": [5]}),
        ([{"tuple": [64, 8]}, {"tuple": [8, 64]}, {"tuple": [99, 99]}], {"tuple": [64, 8]}),
        (
            [{"array": [True, False]}, {"array": [True, True]}, {"array": [False, False]}],
            {"array": [True, False]},
        ),
        (
            [{"choice": 2, "shown": "a"}, {"choice": 0, "shown": "b"}, {"choice": 0, "shown": "b"}],
            {"choice": 0, "shown": "b"},
        ),
    ],
)
def test_each_kind_of_value(values, expected):
    assert median(*({"p": value} for value in values)) == {"p": expected}


def test_a_majority_that_keeps_no_feature_gives_way_to_a_real_mask():
    masks = [{"p": {"array": row}} for row in np.eye(3, dtype=bool).tolist()]
    assert median(*masks) == masks[0]


def test_only_the_commonest_branch_of_a_conditional_space_counts():
    linear = [{"kernel": "linear", "C": value} for value in (1000, 2000)]
    rbf = [{"kernel": "rbf", "C": value, "gamma": 1 / value} for value in (1, 4, 2)]
    assert median(linear[0], *rbf, linear[1]) == {"kernel": "rbf", "C": 2, "gamma": 0.5}
    assert median(*({"C": value} for value in (1, 500, 2, 700, 600)), branches="abab" + "b") == {"C": 600}


def test_categories_come_from_one_selection():
    # Taken one by one, the commonest values would pair a solver with a penalty that it never ran with.
    pairs = [("lbfgs", "l2"), ("lbfgs", "none"), ("saga", "l1"), ("liblinear", "l1"), ("newton", "elastic")]
    combined = median(*({"solver": solver, "penalty": penalty} for solver, penalty in pairs))
    assert (combined["solver"], combined["penalty"]) in pairs


def test_mode_best_and_most_central():
    chosen = [
        Chosen({"a": 1, "b": 1}, score=0.2),
        Chosen({"a": 2, "b": 2}, score=0.9),
        *[Chosen({"a": 3, "b": 2}, score=0.1)] * 2,
    ]
    assert combine(chosen, "mode") == most_central(chosen) == {"a": 3, "b": 2}
    assert combine(chosen, "best") == {"a": 2, "b": 2}
