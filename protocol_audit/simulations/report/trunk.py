"""Igel's Figures 1 and 2."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from protocol_audit.report import style
from protocol_audit.report.document import Figure, Paragraph, Section, Table
from protocol_audit.simulations.experiments.trunk import Outcome, Scenario, Trials
from protocol_audit.simulations.report.frame import Content, claims_table
from protocol_audit.simulations.report.trunk_claims import claims, claims_on_final_selection
from protocol_audit.tuning.picks import PICKS, Pick, Ties
from protocol_audit.tuning.report.curve_record import turn_record
from protocol_audit.tuning.report.drawing import PICK_STYLES, SELECTION_STYLE, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
