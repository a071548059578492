"""Cawley's hallmark of over-fitting in model selection."""

from dataclasses import replace
from functools import partial

import numpy as np

from protocol_audit.report.document import Figure, Table
from protocol_audit.report.tuning.common import cell
from protocol_audit.report.tuning.curve_record import curve_record
from protocol_audit.report.tuning.drawing import draw_curve, panels
from protocol_audit.report.tuning.simulations.frame import Content
from protocol_audit.tuning.curve import Curve
from protocol_audit.tuning.experiments.ripley import EVALUATIONS, FOLDS, ROWS, Outcome


def content(outcome: Outcome) -> Content:
    main, turn = outcome.main, outcome.main.turn()
    worst = replace(main, selection=main.selection[[outcome.worst]], test=main.test[[outcome.worst]])
    errors, paint = main.test.mean(axis=0), partial(draw_curve, test="true error")
    harmed = np.mean(main.test_at(main.budgets[-1:]) > main.test_at(np.array([turn.best])))
    return Content(
        title="The hallmark of over-fitting in model selection",
        summary=[
            f"The mean selection criterion falls from {main.selection[:, 0].mean():.3f} to "
            f"{main.selection[:, -1].mean():.3f}. Mean true error starts at {errors[0]:.2f}%, is lowest "
            f"after {turn.best} evaluations, at {errors.min():.2f}%, and ends at {errors[-1]:.2f}%. Going on "
            f"from there harms {harmed:.0%} of the realisations, and the worst ends {outcome.lost.max():.1f} "
            "points above its own lowest error."
        ],
        claims=outcome.claims(),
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
            Table(
                ["optimiser", "at the start", "lowest (evaluation)", "at the end", "gained", "lost"],
                [[name, *_row(curve)] for name, curve in outcome.curves.items()],
                "Mean true error in percent, with 95% intervals of what was gained up to its lowest and "
                "lost after.",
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
    return [f"{errors[0]:.2f}", lowest, f"{errors[-1]:.2f}", cell(turn.gained), cell(turn.lost)]
