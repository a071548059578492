"""Cawley's hallmark of over-fitting in model selection, on Ripley's mixture."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from protocol_audit.engine.parallel import Mapper, in_turn
from protocol_audit.learners import CrossValidation, KernelRidgeClassifier, KernelSearch
from protocol_audit.report.document import Document, Figure, Table
from protocol_audit.simulations.claims import Claim, Content, document, shows_hallmark
from protocol_audit.simulations.problems import ripley
from protocol_audit.simulations.problems.ripley import TRUE_ERROR, true_trace
from protocol_audit.tuning.curve import Curve, Scale, Trace
from protocol_audit.tuning.picks import Floats
from protocol_audit.tuning.report.curves import curve_record
from protocol_audit.tuning.report.drawing import draw_curve, panels

ROWS = 64
FOLDS = 4
EVALUATIONS = 100
OPTIMISERS = {"nelder-mead": "Nelder–Mead", "gradient": "gradient descent"}


@dataclass(frozen=True, eq=False)
class Outcome:
    """A curve for each optimiser, on the same realisations. The first is the one of the slides."""

    bayes_error: float
    curves: dict[str, Curve]

    @property
    def main(self) -> Curve:
        return next(iter(self.curves.values()))

    @property
    def lost(self) -> Floats:
        """For each realisation, how far its true error ends above its lowest."""
        lost: Floats = self.main.test[:, -1] - self.main.test.min(axis=1)
        return lost

    @property
    def worst(self) -> int:
        return int(np.argmax(self.lost))


def run(trials: int, seed: int = 0, mapper: Mapper = in_turn) -> Outcome:
    traces = mapper(partial(run_trial, seed=seed), range(trials), "Ripley")
    curves = {
        name: Curve.of([trial[optimiser] for trial in traces], Scale("four-fold squared error"), TRUE_ERROR)
        for optimiser, name in OPTIMISERS.items()
    }
    return Outcome(ripley.bayes_error(), curves)


def run_trial(trial: int, seed: int) -> dict[str, Trace]:
    X, y = ripley.sample(ROWS, np.random.default_rng([seed, trial]))
    start = KernelRidgeClassifier("ard", regularisation=1.0, eta=1.0)
    search = partial(KernelSearch, start, CrossValidation(FOLDS), tolerance=1e-3, max_evaluations=EVALUATIONS)
    return {optimiser: true_trace(search(optimiser=optimiser).fit(X, y), X, y) for optimiser in OPTIMISERS}


def report(name: str, trials: int, seed: int, mapper: Mapper) -> Document:
    return document(content(run(trials, seed, mapper)), name, trials, seed)


def content(outcome: Outcome) -> Content:
    main, turn = outcome.main, outcome.main.turn()
    worst = replace(main, selection=main.selection[[outcome.worst]], test=main.test[[outcome.worst]])
    errors, paint = main.test.mean(axis=0), partial(draw_curve, test="true error")
    harmed = np.mean(main.test_at(main.budgets[-1:]) > main.test_at(np.array([turn.best])))
    return Content(
        title="The hallmark of over-fitting in model selection",
        answer=(
            f"While the selection criterion falls from {main.selection[:, 0].mean():.3f} to "
            f"{main.selection[:, -1].mean():.3f}, mean true error is lowest after {turn.best} evaluations, "
            f"at {errors.min():.2f}%, and ends at {errors[-1]:.2f}%."
        ),
        table=Table(
            ["true error (%)", "at the start", "lowest (evaluation)", "at the end"],
            [[name, *_row(curve)] for name, curve in outcome.curves.items()],
        ),
        summary=[
            f"Searching on from the lowest point harms {harmed:.0%} of the realisations, and the worst ends "
            f"{outcome.lost.max():.1f} points above its own lowest error."
        ],
        claims=_claims(outcome),
        results=[
            Figure(
                "hallmark",
                "The selection criterion and the true error of the best setting so far, with Nelder–Mead. "
                "Left: means over the realisations, with 95% intervals. Right: the realisation that lost "
                "most.",
                partial(
                    panels,
                    [("expected", partial(paint, curve=main)), ("worst case", partial(paint, curve=worst))],
                    2,
                    2.7,
                ),
            ),
            Figure(
                "optimisers",
                "Where true error is lowest depends on the optimiser. Both ran on the same realisations.",
                partial(
                    panels,
                    [(name, partial(paint, curve=curve)) for name, curve in outcome.curves.items()],
                    2,
                    2.7,
                ),
            ),
        ],
        method=(
            f"After Cawley (2012). Each realisation is {ROWS} rows of Ripley's mixture, whose Bayes error is "
            f"{outcome.bayes_error:.2f}%. Kernel ridge regression with an ARD kernel is tuned on "
            f"{FOLDS}-fold squared error for at most {EVALUATIONS} evaluations, from λ = η₁ = η₂ = 1. The "
            "slides give no starting point, and the first fall in error depends on it. True error comes "
            "from quadrature."
        ),
        numbers={
            "bayes_error": outcome.bayes_error,
            "expected": {name: curve_record(curve) for name, curve in outcome.curves.items()},
            "worst_case": {
                "realisation": outcome.worst + 1,
                "selection": worst.selection[0],
                "test": worst.test[0],
            },
        },
    )


def _row(curve: Curve) -> list[str]:
    errors, turn = curve.test.mean(axis=0), curve.turn()
    lowest = f"{errors.min():.2f} ({turn.best})"
    return [f"{errors[0]:.2f}", lowest, f"{errors[-1]:.2f}"]


def _claims(outcome: Outcome) -> list[Claim]:
    criterion, error = outcome.main.selection[outcome.worst], outcome.main.test[outcome.worst]
    worst = Claim(
        "In the worst case, the criterion falls while true error falls, then rises",
        bool(criterion[-1] < criterion[0] and error.min() < min(error[0], error[-1])),
        f"in realisation {outcome.worst + 1} the criterion goes from {criterion[0]:.3f} to "
        f"{criterion[-1]:.3f}, and true error from {error[0]:.1f}% to {error.min():.1f}% at its lowest "
        f"and {error[-1]:.1f}% at the end",
    )
    statement = "On average, with {}, the criterion falls while true error falls, then rises"
    expected = [
        shows_hallmark(statement.format(name), curve, "evaluation") for name, curve in outcome.curves.items()
    ]
    return [*expected, worst]
