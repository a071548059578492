import numpy as np
import pytest

from protocol_audit import simulate
from protocol_audit.simulations import demonstrations, split_sample, trunk, validation_size
from protocol_audit.simulations.claims import document, is_lower, is_positive
from protocol_audit.simulations.demonstrations import RECIPES, Scores
from protocol_audit.tuning.evolution import Evolution


def drawn(content):
    figures = document(content, "trunk", 2, 0).figures
    return {figure.name: figure.draw().axes for figure in figures}


def test_claims_can_fail():
    low, high = np.arange(20.0), np.arange(20.0) + 15
    assert is_lower("", low, high).holds
    assert not is_lower("", high, low).holds
    assert not is_lower("", low, low + 1).holds
    assert is_positive("", high).holds
    assert not is_positive("", low - 9).holds


def test_a_small_trunk_overfits_fixed_rows_and_not_fresh_ones():
    outcome = trunk.run(10, settings=trunk.Settings(100, 200, 50, 5, Evolution(30, 60)))
    hold_out, fresh = outcome.scenarios["hold-out"], outcome.scenarios["fresh"]
    assert (np.diff(hold_out.curve.selection) <= 0).all()
    assert hold_out.curve.turn().overfits
    assert not fresh.curve.turn().overfits
    assert hold_out.curve.selection[:, -1].mean() < outcome.bayes_error < fresh.last("fittest").min()
    assert fresh.last("fittest").mean() < hold_out.last("fittest").mean()

    fitness = drawn(trunk.content(outcome))["fixed-data"][0].lines[0]
    np.testing.assert_allclose(fitness.get_ydata(), np.median(hold_out.curve.selection, axis=0))


def test_validation_size_chooses_within_its_surface():
    outcome = validation_size.run(3, points=4)
    for choices in outcome.sizes.values():
        assert (choices.errors > outcome.bayes_error).all()
        assert outcome.surface.eta[0] < choices.chosen[:, 1].min() < outcome.surface.eta[-1]
    assert list(drawn(validation_size.content(outcome))) == ["choices", "errors"]


def test_split_sample_divides_the_bias_in_two():
    outcome = split_sample.run(2, repeats=(1, 2))
    assert outcome.bias.shape == (2, 2)
    assert all((errors > outcome.bayes_error).all() for errors in outcome.true.values())
    _, bias, averaging, leak = drawn(split_sample.content(outcome))["bias"][0].lines
    assert bias.get_ydata() == pytest.approx(averaging.get_ydata() + leak.get_ydata())


def test_selection_on_noise_goes_through_an_audit():
    result = simulate("selection-on-noise", trials=3, jobs=1, progress=False)
    (measured,) = result._document.data["simulation"]["measured"]
    assert measured["flawed"]["mean"] < 10 < 30 < measured["honest"]["mean"]
    assert result.claims["holds"].all()
    assert "Hastie et al. (2009)" in str(result)


@pytest.mark.parametrize("name", RECIPES)
def test_a_demonstration_that_fails_says_so(name):
    paper, wobble = demonstrations.PAPERS[name], np.linspace(0, 0.01, 9)
    too_good = np.full(9, 0.9 if paper.scale.higher_is_better else 10) + wobble
    outcome = dict.fromkeys(RECIPES[name], Scores(too_good, too_good))
    content = demonstrations.content(name, outcome)
    assert not any(claim.holds for claim in content.claims)
    assert len(drawn(content)["protocols"]) == len(outcome)
