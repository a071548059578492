import numpy as np
import pytest

from protocol_audit.errors import AuditError
from protocol_audit.tuning.evolution import Evolution, evolve, mutate, parsimony, recombine, tournament


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_crossover_deals_out_the_parents_bits(rng):
    parents = rng.random((101, 60)) < 0.5
    before, children = parents.copy(), recombine(parents, 0.8, rng)
    assert (parents == before).all()
    assert (children.sum(axis=0) == parents.sum(axis=0)).all()
    copies = np.mean([(parents == child).all(axis=1).any() for child in children])
    assert copies == pytest.approx(0.2, abs=0.15)


def test_mutation_flips_bits_at_its_rate(rng):
    assert mutate(np.zeros((2000, 50), dtype=bool), 0.02, rng).mean() == pytest.approx(0.02, rel=0.1)


def test_the_tournament_keeps_the_fittest_and_gives_others_a_chance(rng):
    losses = np.r_[np.nan, np.arange(19.0)]
    survivors = np.array([tournament(losses, 10, 2, rng) for _ in range(200)])
    assert (survivors[:, 0] == 1).all()
    assert 0 < np.mean(survivors > 10) < 0.3


def test_parsimony_never_outweighs_one_error():
    assert parsimony(np.array([[True] * 4, [True, False, False, False]]), 100).tolist() == [0.01, 0.0025]


@pytest.mark.parametrize(("rescore", "evaluated"), [(False, 20), (True, 40)])
def test_evolution_finds_a_hidden_string(rng, rescore, evaluated):
    hidden = rng.random(30) < 0.5
    settings = Evolution(20, 60, rescore_parents=rescore)
    generations = list(evolve(lambda them, _: (them != hidden).mean(axis=1), 30, settings, rng))
    assert [each.number for each in generations] == list(range(61))
    assert len(generations[1].losses) == evaluated
    assert generations[-1].losses.min() == 0 < generations[0].losses.min()


@pytest.mark.parametrize(
    "setting", [{"population": 1}, {"generations": 1.5}, {"mutation": 2}, {"crossover": "a"}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(AuditError, match=next(iter(setting))):
        Evolution(**setting)
