"""Igel's Figures 1 and 2: evolutionary feature selection on Trunk's problem."""

from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np

from protocol_audit.tuning.curve import Curve, Scale
from protocol_audit.tuning.estimates import Floats
from protocol_audit.tuning.evolution import Evolution, Fitness, evolve
from protocol_audit.tuning.picks import PICKS, Pick, leaders, once_leaders, three_picks
from protocol_audit.tuning.problems.trunk import FixedRows, FreshRows, Trunk

Scenario = Literal["hold-out", "cross-validation", "fresh"]
SCENARIOS: tuple[Scenario, ...] = ("hold-out", "cross-validation", "fresh")


@dataclass(frozen=True)
class Settings:
    """The paper's settings. Of the `rows`, a hold-out fitness trains on half."""

    features: int = 500
    rows: int = 2000
    final_rows: int = 100
    folds: int = 5
    evolution: Evolution = field(default_factory=Evolution)


@dataclass(frozen=True, eq=False)
class Trial:
    """Fitness and true errors in percent, after each generation.

    `ties_to_fittest` holds the last true errors had ties on the final-selection rows gone to the fitter
    candidate and not the earlier one. The paper does not say which it did.
    """

    fitness: Floats
    true_error: dict[Pick, Floats]
    ties_to_fittest: dict[Pick, float]


def run_trial(trial: int, scenario: Scenario, settings: Settings, seed: int) -> Trial:
    rng = np.random.default_rng([seed, SCENARIOS.index(scenario), trial])
    problem = Trunk(settings.features)
    fitness, weights = _fitness_and_weights(problem, scenario, settings, rng)
    final_rows = FixedRows(problem.sample(settings.final_rows, rng) * weights)

    generations = list(evolve(fitness, settings.features, settings.evolution, rng))
    individuals = np.concatenate([generation.individuals for generation in generations])
    losses = np.concatenate([generation.losses for generation in generations])
    final = np.concatenate([final_rows.error(generation.individuals) for generation in generations])
    ends = np.cumsum([len(generation.losses) for generation in generations]) - 1

    def true_errors(final_losses: Floats, at: np.ndarray) -> dict[Pick, Floats]:
        picks = three_picks(losses, final_losses, ends)
        return {name: 100 * problem.true_error(individuals[pick[at]], weights) for name, pick in picks.items()}

    # Fitness is below 2, so this much of it decides between equal counts of errors and nothing else.
    tie_broken = true_errors(final + losses / (2 * settings.final_rows), ends[-1:])
    return Trial(
        fitness=100 * losses[leaders(losses)[ends]],
        true_error=true_errors(final, ends),
        ties_to_fittest={name: float(errors[0]) for name, errors in tie_broken.items()},
    )


def _fitness_and_weights(
    problem: Trunk, scenario: Scenario, settings: Settings, rng: np.random.Generator
) -> tuple[Fitness, Floats]:
    """The fitness function, and the weights of the classifier that a chosen individual stands for."""
    rows = problem.sample(settings.rows, rng)
    if scenario == "cross-validation":
        return FixedRows.cross_validated(rows, settings.folds).fitness, rows.sum(axis=0)
    train, held_out = np.split(rows, 2)
    weights = train.sum(axis=0)
    if scenario == "fresh":
        return FreshRows(problem, weights, len(held_out), rng).fitness, weights
    return FixedRows(held_out * weights).fitness, weights
