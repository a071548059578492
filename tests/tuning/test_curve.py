import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import RepeatedKFold

from protocol_audit.stats.correlated_t import inflation
from protocol_audit.tuning.curve import Band, Curve, Race, Scale, Trace, mean_of
from protocol_audit.tuning.picks import leaders

ERROR, ACCURACY = Scale("error"), Scale("accuracy", higher_is_better=True)


def curve(test, scale=ERROR, noise=0.01, seed=0):
    runs = np.array(test) + np.random.default_rng(seed).normal(0, noise, (12, len(test)))
    return Curve.of([Trace(-np.arange(len(test), dtype=float), run) for run in runs], ERROR, scale)


def test_an_estimate_is_students_interval():
    values = np.array([1.0, 4, 2, 8, 5])
    estimate = mean_of(values)
    assert (estimate.interval.low, estimate.interval.high) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )


def test_a_simultaneous_band_holds_everywhere_at_once():
    walks = np.random.default_rng(0).normal(size=(200, 10, 15)).cumsum(axis=2)

    def coverage(**options):
        bands = [Band.of_mean(runs, **options) for runs in walks]
        return np.mean([(band.low < 0).all() and (band.high > 0).all() for band in bands])

    assert coverage() < 0.88 < 0.91 < coverage(simultaneous=True) < 0.995


@pytest.mark.parametrize(("scale", "sign"), [(ERROR, 1), (ACCURACY, -1)])
def test_the_turn_is_found_in_either_direction(scale, sign):
    turn = curve(sign * np.array([5, 3, 1, 2, 4]), scale).turn()
    assert (turn.enough, turn.best, turn.overfits) == (3, 3, True)
    assert (turn.gained.mean, turn.lost.mean) == pytest.approx((4, 3), abs=0.02)


def test_a_plateau_is_enough_from_its_start():
    turn = curve([5, 1, 1, 1], noise=0).turn()
    assert (turn.enough, turn.overfits) == (2, False)


def test_short_runs_keep_their_result_and_early_failures_delay_the_start():
    runs = [np.array([np.nan, 2.0]), np.array([4.0, 3, 1])]
    made = Curve.of([Trace(run, run, run + 1) for run in runs], ERROR, ERROR)
    assert made.budgets.tolist() == [2, 3]
    assert made.test.tolist() == [[2, 2], [3, 1]]
    assert made.optimism().mean == 1


def test_a_race_finds_a_change_of_order_only_where_there_is_one():
    steady = curve([2, 2], seed=1)
    race = Race.of(curve([3, 1, 1, 1]), steady)
    assert (race.second_ahead.tolist(), race.first_ahead.tolist()) == ([1], [2, 3, 4])
    assert race.order_depends_on_budget
    assert not Race.of(curve([1, 0]), steady).order_depends_on_budget


def test_shared_rows_raise_false_alarms_unless_the_interval_is_inflated():
    rng, alarms = np.random.default_rng(0), []
    splits = list(RepeatedKFold(n_splits=5, n_repeats=4, random_state=0).split(range(200)))
    for _ in range(60):
        wrong, traces = rng.random((200, 30)) < 0.2, []
        for train, test in splits:
            leading = leaders(wrong[train].mean(axis=0))
            traces.append(Trace(wrong[train].mean(axis=0)[leading], wrong[test].mean(axis=0)[leading]))
        made = Curve.of(traces, ERROR, ERROR)
        alarms.append((made.inflated(inflation(20, 1 / 4)).turn().overfits, made.turn().overfits))
    inflated, paired = np.mean(alarms, axis=0)
    assert inflated <= 0.05 < paired
