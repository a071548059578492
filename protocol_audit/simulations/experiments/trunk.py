"""Igel's Figures 1 and 2: evolutionary feature selection on Trunk's problem."""

from dataclasses import dataclass, field
from functools import partial
from typing import Literal, Self

import numpy as np

from protocol_audit.simulations.problems.trunk import FixedRows, FreshRows, Trunk
from protocol_audit.tuning.curve import Curve, Scale
from protocol_audit.tuning.estimates import Floats
from protocol_audit.tuning.evolution import Evolution, Fitness, evolve
from protocol_audit.tuning.mapping import Mapper, in_turn
from protocol_audit.tuning.picks import PICKS, History, Indices, Pick, Ties

Scenario = Literal["hold-out", "cross-validation", "fresh"]
TRIALS = 100
SCENARIOS: tuple[Scenario, ...] = ("hold-out", "cross-validation", "fresh")


@dataclass(frozen=True)
class Settings:
    """The paper's settings. Of the `rows`, a hold-out fitness trains on half."""

    features: int = 500
    rows: int = 2000
    final_rows: int = 100
    folds: int = 5
    evolution: Evolution = field(default_factory=Evolution)


PAPER = Settings()


@dataclass(frozen=True, eq=False)
class Trial:
    """Fitness and true errors in percent, after each generation.

    `ties_to_fittest` holds the last true errors had ties on the final-selection rows gone to the fitter
    candidate and not the earlier one. The paper does not say which it did. `tied` counts the candidates
    that share the best result on those rows, and the earliest was born in generation `first_tied`.
    """

    fitness: Floats
    true_error: dict[Pick, Floats]
    ties_to_fittest: dict[Pick, float]
    tied: int
    first_tied: int


@dataclass(frozen=True, eq=False)
class Trials:
    """All trials of one scenario, one per row. The curve's budgets are generations."""

    curve: Curve
    true_error: dict[Pick, Floats]
    ties_to_fittest: dict[Pick, Floats]
    tied: Indices
    first_tied: Indices

    @classmethod
    def of(cls, trials: list[Trial]) -> Self:
        fitness = np.array([trial.fitness for trial in trials])
        errors = {pick: np.array([trial.true_error[pick] for trial in trials]) for pick in PICKS}
        curve = Curve(
            np.arange(fitness.shape[1]),
            fitness,
            errors["fittest"],
            None,
            Scale("fitness (%)"),
            Scale("true error (%)"),
        )
        other_way = {pick: np.array([trial.ties_to_fittest[pick] for trial in trials]) for pick in PICKS}
        tied, first_tied = np.array([(trial.tied, trial.first_tied) for trial in trials]).T
        return cls(curve, errors, other_way, tied, first_tied)

    def last(self, pick: Pick, ties: Ties = "earlier") -> Floats:
        return self.true_error[pick][:, -1] if ties == "earlier" else self.ties_to_fittest[pick]


@dataclass(frozen=True, eq=False)
class Outcome:
    settings: Settings
    bayes_error: float
    scenarios: dict[Scenario, Trials]


def run(trials: int = TRIALS, seed: int = 0, mapper: Mapper = in_turn, settings: Settings = PAPER) -> Outcome:
    scenarios = {}
    for name in SCENARIOS:
        one = partial(run_trial, scenario=name, settings=settings, seed=seed)
        scenarios[name] = Trials.of(mapper(one, range(trials), f"Trunk, {name}"))
    return Outcome(settings, 100 * Trunk(settings.features).bayes_error, scenarios)


def run_trial(trial: int, scenario: Scenario, settings: Settings, seed: int) -> Trial:
    rng = np.random.default_rng([seed, SCENARIOS.index(scenario), trial])
    problem = Trunk(settings.features)
    fitness, weights = _fitness_and_weights(problem, scenario, settings, rng)
    final_rows = FixedRows(problem.sample(settings.final_rows, rng) * weights)

    generations = list(evolve(fitness, settings.features, settings.evolution, rng))
    individuals = np.concatenate([generation.individuals for generation in generations])
    losses = np.concatenate([generation.losses for generation in generations])
    final = np.concatenate([final_rows.error(generation.individuals) for generation in generations])
    history = History(losses, np.repeat(range(len(generations)), [len(each.losses) for each in generations]))
    ends = history.round_ends

    def true_errors(ties: Ties, at: Indices) -> dict[Pick, Floats]:
        picks = history.picks(final, ties).items()
        return {name: 100 * problem.true_error(individuals[pick[at]], weights) for name, pick in picks}

    tie_broken = true_errors("fitter", ends[-1:])
    return Trial(
        fitness=100 * losses[history.leading()[ends]],
        true_error=true_errors("earlier", ends),
        ties_to_fittest={name: float(errors[0]) for name, errors in tie_broken.items()},
        tied=int(np.sum(final == final.min())),
        first_tied=int(np.searchsorted(ends, np.argmin(final))),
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
