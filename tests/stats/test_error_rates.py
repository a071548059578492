from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from protocol_audit.simulations import error_rates
from protocol_audit.simulations.error_rates import (
    BIASED,
    FIRST_FIVE,
    HIDDEN_SKEW,
    SCENARIOS,
    UNBIASED,
    measure_rates,
    measure_split_coverage,
    outcomes,
    simulate_audits,
)
from protocol_audit.stats import analyse


def named(scenario):
    return scenario.name


@pytest.mark.parametrize("scenario", UNBIASED, ids=named)
@pytest.mark.parametrize(("learners", "datasets"), [(1, 30), (3, 13), (6, 8)])
def test_an_unbiased_protocol_is_rarely_called_spurious(scenario, learners, datasets):
    rates = measure_rates(scenario, learners, datasets, 1000, 0, 0.05)
    assert rates.false_alarm <= 0.05
    assert rates.covers >= 0.93


def test_the_simulation_can_raise_alarms_and_find_a_bias():
    assert measure_rates(replace(UNBIASED[2], protocol="median"), 1, 30, 1000, 0, 0.05).false_alarm > 0.25
    assert measure_rates(UNBIASED[1], 3, 13, 1000, 0, 0.05).changed > 0.15
    assert measure_rates(BIASED[0], 1, 13, 1000, 0, 0.05).found > 0.85


def test_averaging_over_groups_finds_what_the_first_five_hide():
    averaged, first_five = (measure_rates(each, 3, 13, 1000, 0, 0.05) for each in (BIASED[3], FIRST_FIVE))
    assert averaged.found > first_five.found + 0.15


@pytest.mark.parametrize("scenario", SCENARIOS, ids=named)
def test_the_simulated_bias_is_the_stated_one(scenario):
    audits = simulate_audits(scenario, 2, 30, 2000, np.random.default_rng(0))
    honest, *others = np.split(audits.scores.mean(axis=(0, 1)), len(audits.keys) // 2)
    for audited in others:
        assert audited - honest == pytest.approx(audits.expected, abs=0.007)


@pytest.mark.parametrize(
    "scenario",
    [UNBIASED[3], UNBIASED[5], UNBIASED[7], UNBIASED[9], UNBIASED[11], BIASED[0], HIDDEN_SKEW[0]],
    ids=named,
)
def test_simulated_outcomes_are_those_of_analyse(scores, scenario):
    alpha = 0.4  # so that a few audits hold every outcome
    audits = simulate_audits(scenario, 3, 13, 20, np.random.default_rng(0))
    happened = outcomes(audits, alpha)
    assert 0 < happened["false_alarm"].sum() < 20
    for trial, table in enumerate(audits.scores):
        plain, averaged = (
            {key.label: table[:, at] for at, key in enumerate(audits.keys) if key.averaged == wanted}
            for wanted in (False, True)
        )
        averaged = scores(averaged) if averaged else None
        analysis = analyse(
            scores(plain),
            averaged=averaged,
            averaged_draws=audits.averaged_draws,
            alpha=alpha,
            firmness=False,
        )
        winners = [int(item.better[1]) - 1 for item in analysis.findings if item.kind == "spurious"]
        assert happened["false_alarm"][trial] == (audits.expected[winners] == 0).any()
        first, truth = analysis.bias[0], audits.expected[0]
        interval = (first.expected or first).interval
        assert happened["found"][trial] == first.flatters
        assert happened["covers_new"][trial, 0] == (interval.low <= truth <= interval.high)
        assert happened["bounded"][trial, 0] == (audits.truth[trial, 0].mean() <= first.at_most)


def test_only_the_conservative_interval_covers_when_splits_share_rows():
    independent, shared = (measure_split_coverage(share, 600, 0, 0.05) for share in (0, 1))
    assert (independent.paired, shared.conservative) == pytest.approx((0.95, 0.95), abs=0.03)
    assert shared.paired < 0.6


def test_the_scales_are_the_published_ones():
    cells = pd.read_csv(Path(__file__).parents[2] / "data/published/krr_median_bias.csv")["bias"]
    bias, se = cells.str.split(" ± ", expand=True).astype(float).T.to_numpy()
    assert (tuple(bias), tuple(se)) == (error_rates.PUBLISHED_BIAS, error_rates.PUBLISHED_SE)
