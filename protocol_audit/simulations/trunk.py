"""Igel's Figures 1 and 2: evolutionary feature selection on Trunk's problem."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from protocol_audit.engine.parallel import Mapper, in_turn
from protocol_audit.report import style
from protocol_audit.report.document import Document, Figure, Paragraph, Section, Table
from protocol_audit.simulations.claims import (
    Claim,
    Content,
    claims_table,
    document,
    is_lower,
    points,
    shows_hallmark,
    smaller_median,
)
from protocol_audit.simulations.problems.trunk import FixedRows, FreshRows, Trunk
from protocol_audit.tuning.curve import Curve, Scale
from protocol_audit.tuning.evolution import Evolution, Fitness, evolve
from protocol_audit.tuning.picks import PICKS, Floats, History, Indices, Pick, Ties
from protocol_audit.tuning.report.curves import turn_record
from protocol_audit.tuning.report.drawing import PICK_STYLES, SELECTION_STYLE, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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


def run(trials: int, seed: int = 0, mapper: Mapper = in_turn, settings: Settings = PAPER) -> Outcome:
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


_FIXED: dict[Scenario, str] = {"hold-out": "a hold-out set", "cross-validation": "cross-validation"}


def claims(outcome: Outcome) -> list[Claim]:
    hold_out, folds, fresh = (outcome.scenarios[name] for name in SCENARIOS)
    return [
        *(
            shows_hallmark(
                f"With {words}, fitness falls while true error turns up",
                outcome.scenarios[name].curve,
                "generation",
            )
            for name, words in _FIXED.items()
        ),
        _delays(folds.curve, hold_out.curve),
        _beats_hold_out("fittest", folds.last("fittest"), hold_out.last("fittest")),
        _does_not_overfit(fresh.curve),
        *claims_on_final_selection(outcome, "earlier"),
    ]


def claims_on_final_selection(outcome: Outcome, ties: Ties) -> list[Claim]:
    def last(name: Scenario, pick: Pick) -> Floats:
        return outcome.scenarios[name].last(pick, ties)

    return [
        *(
            _beats_hold_out(pick, last("cross-validation", pick), last("hold-out", pick))
            for pick in list(PICKS)[1:]
        ),
        *(
            is_lower(
                f"With {words}, choosing among generations' best beats choosing among all (p < 0.001)",
                last(name, "among_leaders"),
                last(name, "among_all"),
                alpha=0.001,
            )
            for name, words in _FIXED.items()
        ),
        is_lower(
            "With fresh data, the fittest beats final selection",
            last("fresh", "fittest"),
            min(last("fresh", "among_leaders"), last("fresh", "among_all"), key=np.median),
        ),
        is_lower(
            "With fresh data, choosing among generations' best still beats choosing among all",
            last("fresh", "among_leaders"),
            last("fresh", "among_all"),
        ),
    ]


def _beats_hold_out(pick: Pick, folds: Floats, hold_out: Floats) -> Claim:
    return is_lower(f"Cross-validation beats hold-out, picking by {PICKS[pick]}", folds, hold_out)


def _delays(folds: Curve, hold_out: Curve) -> Claim:
    test = smaller_median(hold_out.test.argmin(axis=1), folds.test.argmin(axis=1))
    evidence = (
        f"a trial's true error is lowest in generation {test.second:g} against {test.first:g} (medians), "
        f"rank-sum p = {test.p:.2g}"
    )
    return Claim("Cross-validation delays over-fitting", test.holds, evidence)


def _does_not_overfit(curve: Curve) -> Claim:
    turn = curve.turn()
    evidence = f"mean true error is lowest in generation {turn.best}, and ends higher by {points(turn.lost)}"
    return Claim("With fresh data in each generation, there is no over-fitting", not turn.overfits, evidence)


_FITNESS: dict[Scenario, str] = {
    "hold-out": "hold-out",
    "cross-validation": "cross-validation",
    "fresh": "hold-out, fresh in every generation",
}
_PICKS: dict[Pick, str] = {
    "fittest": "fittest",
    "among_all": "final selection among all",
    "among_leaders": "final selection among generations' best",
}


def report(name: str, trials: int, seed: int, mapper: Mapper) -> Document:
    return document(content(run(trials, seed, mapper)), name, trials, seed)


def content(outcome: Outcome) -> Content:
    scenarios, settings = outcome.scenarios, outcome.settings
    top = 1.08 * max(
        np.median(errors, axis=0).max() for each in scenarios.values() for errors in each.true_error.values()
    )
    painters = [
        (_FITNESS[name], partial(_draw, trials=trials, bayes=outcome.bayes_error, top=top))
        for name, trials in scenarios.items()
    ]
    hold_out = scenarios["hold-out"]
    fittest, evolution = np.median(hold_out.true_error["fittest"], axis=0), settings.evolution
    return Content(
        title="Evolutionary feature selection on Trunk's problem",
        answer=(
            "On a fixed hold-out set, the fittest individual's median true error is lowest in generation "
            f"{fittest.argmin()}, at {fittest.min():.2f}%; by generation {evolution.generations} it is "
            f"{fittest[-1]:.2f}%, while its fitness says {np.median(hold_out.curve.selection[:, -1]):.2f}%."
        ),
        table=_errors(outcome, "earlier"),
        claims=claims(outcome),
        results=[
            Figure(
                "fixed-data",
                "Fixed evaluation data, as in Igel's Figure 1: the best fitness, and the true error of "
                "three ways to pick the result. Curves are medians over the trials.",
                partial(panels, painters[:2], 2, 2.9),
            ),
            Figure(
                "fresh-data", "Fresh evaluation data, as in Igel's Figure 2.", partial(panels, painters[2:])
            ),
        ],
        more=[
            Section(
                "Ties on the final-selection rows",
                [
                    Paragraph(_on_ties(outcome)),
                    Paragraph(_why_ties_matter(outcome)),
                    _errors(outcome, "fitter"),
                    claims_table(
                        claims_on_final_selection(outcome, "fitter"),
                        "The claims on final selection, from the same trials, with ties going to the fitter.",
                    ),
                ],
            )
        ],
        method=(
            f"After Igel (2013). Two Gaussian classes in {settings.features} dimensions, with a Bayes error "
            f"of {outcome.bayes_error:.2f}%, and a plug-in classifier whose true error has a closed form. "
            f"{evolution.population} parents and as many offspring evolve for {evolution.generations} "
            f"generations. Of {settings.rows:,} rows, hold-out trains on half and scores on the rest. "
            f"Cross-validation has {settings.folds} folds, and its result is trained on all the rows. "
            f"{settings.final_rows} further rows serve final selection. With fresh data, parents keep their "
            "fitness, as in the paper."
        ),
        numbers={
            "settings": asdict(settings),
            "bayes_error": outcome.bayes_error,
            "claims_if_ties_go_to_the_fitter": claims_on_final_selection(outcome, "fitter"),
            "scenarios": {name: _numbers(trials) for name, trials in scenarios.items()},
        },
    )


def _on_ties(outcome: Outcome) -> str:
    first, other = (claims_on_final_selection(outcome, ties) for ties in ("earlier", "fitter"))
    changed = sum(one.holds != two.holds for one, two in zip(first, other, strict=True))
    born = np.concatenate([trials.first_tied for trials in outcome.scenarios.values()])
    return (
        "The paper gives no rule for ties on the final-selection rows. Here they go to the earlier "
        f"candidate, so in {np.mean(born == 0):.0%} of the runs final selection among all returns a member "
        "of the random first population, on which the fitness function had no influence. Giving ties to the "
        f"fitter candidate changes the outcome of {changed} of the {len(first)} claims on final selection."
    )


def _why_ties_matter(outcome: Outcome) -> str:
    settings, evolution = outcome.settings, outcome.settings.evolution
    tied = np.concatenate([trials.tied for trials in outcome.scenarios.values()])
    return (
        f"{settings.final_rows} rows cannot rank {evolution.population * (evolution.generations + 1):,} "
        f"candidates: a median of {np.median(tied):,.0f} share the best result on them. So the rule for ties "
        "does much of the choosing. Below, they go to the fitter candidate, as they do in FinalSelection."
    )


def _errors(outcome: Outcome, ties: Ties) -> Table:
    rows = []
    for name, trials in outcome.scenarios.items():
        fittest = np.median(trials.true_error["fittest"], axis=0)
        last = (f"{np.median(trials.last(pick, ties)):.2f}" for pick in PICKS)
        rows.append([name, f"{fittest.min():.2f} ({fittest.argmin()})", *last])
    return Table(
        ["true error (%)", "lowest (generation)", "fittest", "among all", "among leaders"],
        rows,
        "Medians for each fitness: the fittest at its lowest; then, in the last generation, the fittest and "
        f"final selection among all or among each generation's best. Ties go to the {ties} candidate.",
    )


def _draw(ax: Axes, trials: Trials, bayes: float, top: float) -> None:
    generations = trials.curve.budgets
    ax.plot(generations, np.median(trials.curve.selection, axis=0), label="fitness", **SELECTION_STYLE)
    for pick, errors in trials.true_error.items():
        ax.plot(generations, np.median(errors, axis=0), label=f"true: {_PICKS[pick]}", **PICK_STYLES[pick])
    ax.axhline(bayes, color=style.FAINT, linewidth=0.8, label="Bayes error")
    ax.set(xlabel="generation", ylabel="error (%)", ylim=(0, top))


def _numbers(trials: Trials) -> dict[str, Any]:
    return {
        "turn": turn_record(trials.curve.turn()),
        "median_fitness": np.median(trials.curve.selection, axis=0),
        "median_true_error": {pick: np.median(errors, axis=0) for pick, errors in trials.true_error.items()},
        "last_true_errors": {pick: trials.last(pick) for pick in PICKS},
        "last_true_errors_if_ties_go_to_the_fitter": trials.ties_to_fittest,
    }
