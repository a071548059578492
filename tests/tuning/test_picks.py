from itertools import permutations

import numpy as np
import pytest

from protocol_audit.tuning.picks import History, leaders

NAN = np.nan


@pytest.mark.parametrize("ties", ["earlier", "fitter"])
def test_picks_agree_with_brute_force(ties):
    rng = np.random.default_rng(0)
    for _ in range(50):
        losses, final = rng.integers(6, size=20).astype(float), rng.integers(3, size=20).astype(float)
        losses[rng.integers(1, 20, size=3)] = NAN
        picks, once_led = History(losses).picks(final, ties), set()
        order = [(final[i], losses[i] if ties == "fitter" else 0, i) for i in range(20)]
        for stop in range(20):
            tried = [i for i in range(stop + 1) if not np.isnan(losses[i])]
            once_led.add(leader := min(tried, key=losses.__getitem__))
            assert picks["fittest"][stop] == leader
            assert picks["among_all"][stop] == min(tried, key=order.__getitem__)
            assert picks["among_leaders"][stop] == min(once_led, key=order.__getitem__)


def test_failures_never_lead_once_a_candidate_has_worked():
    history = History(np.array([NAN, NAN, 2, NAN, 1]))
    assert history.leading()[2:].tolist() == [2, 2, 4]
    assert history.shortlist().tolist() == [2, 4]


def test_only_the_best_of_each_generation_is_shortlisted():
    history = History(np.array([5.0, 4, 3, 2, 9, 9]), rounds=np.array([0, 0, 1, 1, 2, 2]))
    assert history.shortlist().tolist() == [1, 3]
    assert history.picks(np.array([0.0, 1, 0, 2, 0, 0]))["among_leaders"][-1] == 1


def test_rounds_on_different_data_hand_over_the_lead_when_they_end():
    history = History(np.array([2.0, 1, 3, 9, 8, NAN, 7]), np.array([0, 0, 0, 1, 1, 2, 3]), comparable=False)
    assert history.leading().tolist() == [0, 1, 1, 1, 4, 4, 6]
    assert history.picks(np.zeros(7))["among_leaders"][-1] == 6


def test_shuffled_orders_average_to_all_permutations_and_end_at_the_winner():
    losses, test = np.array([3.0, 1, 1, 2, NAN]), np.array([10.0, 0, 5, 7, NAN])
    orders = History(losses, ordered=False).orders(np.random.default_rng(0), 3000)
    leading = np.array([order[history.leading()] for order, history in orders])
    ranks = np.array([3.0, 0, 1, 2])
    exact = np.mean(
        [test[order[leaders(ranks[order])]] for order in map(np.array, permutations(range(4)))], axis=0
    )
    assert (leading[:, -1] == 1).all()
    np.testing.assert_allclose(test[leading].mean(axis=0)[:4], exact, atol=0.2)
