"""Cawley's simple fix: the same training rows, tuned on many validation sets of 64 and of 256 rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from protocol_audit.engine.parallel import Mapper, in_turn
from protocol_audit.learners import KernelRidgeClassifier, KernelSearch, ValidationSet
from protocol_audit.report import style
from protocol_audit.report.document import Document, Figure, Table
from protocol_audit.simulations.claims import (
    Claim,
    Content,
    document,
    is_lower,
    smaller_median,
    smaller_spread,
)
from protocol_audit.simulations.problems import ripley
from protocol_audit.simulations.problems.ripley import TRUE_ERROR, true_trace
from protocol_audit.tuning.curve import Curve, Scale, Trace
from protocol_audit.tuning.picks import Floats
from protocol_audit.tuning.report.drawing import panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TRAINING_ROWS = 256
SMALL, LARGE = SIZES = (64, 256)
SURFACE_POINTS = 36
HYPERPARAMETERS = ("regularisation", "eta")


@dataclass(frozen=True, eq=False)
class Choices:
    """One size's searches. `chosen` has a row per validation set, with log₁₀ λ and log₁₀ η."""

    chosen: Floats
    curve: Curve

    @property
    def errors(self) -> Floats:
        return self.curve.test[:, -1]

    @property
    def distances(self) -> Floats:
        """How far each choice lies from the median choice, in decades."""
        distances: Floats = np.linalg.norm(self.chosen - np.median(self.chosen, axis=0), axis=1)
        return distances


@dataclass(frozen=True, eq=False)
class Surface:
    """True error in percent, with a row for each log₁₀ λ and a column for each log₁₀ η."""

    regularisation: Floats
    eta: Floats
    error: Floats


@dataclass(frozen=True, eq=False)
class Outcome:
    bayes_error: float
    surface: Surface
    sizes: dict[int, Choices]


def run(trials: int, seed: int = 0, mapper: Mapper = in_turn, points: int = SURFACE_POINTS) -> Outcome:
    sizes = {}
    for size in SIZES:
        results = mapper(partial(run_trial, size=size, seed=seed), range(trials), f"{size} rows")
        chosen, traces = zip(*results, strict=True)
        sizes[size] = Choices(
            np.array(chosen), Curve.of(traces, Scale("validation squared error"), TRUE_ERROR)
        )

    everything = np.concatenate([choices.chosen for choices in sizes.values()])
    regularisation, eta = np.linspace(everything.min(axis=0) - 0.5, everything.max(axis=0) + 0.5, points).T
    rows = mapper(partial(_errors_along, etas=eta, seed=seed), list(regularisation), "Error surface")
    return Outcome(ripley.bayes_error(), Surface(regularisation, eta, np.array(rows)), sizes)


def run_trial(trial: int, size: int, seed: int) -> tuple[Floats, Trace]:
    X, y = _training_rows(seed)
    more_X, more_y = ripley.sample(size, np.random.default_rng([seed, size, trial]))
    validation = ValidationSet(rows=np.arange(len(y), len(y) + size))
    search = KernelSearch(KernelRidgeClassifier(), validation).fit(np.r_[X, more_X], np.r_[y, more_y])
    return np.log10([search.best_params_[name] for name in HYPERPARAMETERS]), true_trace(search, X, y)


def _training_rows(seed: int) -> tuple[Floats, NDArray[np.int_]]:
    return ripley.sample(TRAINING_ROWS, np.random.default_rng(seed))


def _errors_along(regularisation: float, etas: Floats, seed: int) -> list[float]:
    X, y = _training_rows(seed)
    models = (KernelRidgeClassifier(regularisation=10**regularisation, eta=10**eta) for eta in etas)
    return [ripley.true_error(model.fit(X, y)) for model in models]


_ABOVE_LOWEST = np.array([0.25, 1, 3, 10])


def report(name: str, trials: int, seed: int, mapper: Mapper) -> Document:
    return document(content(run(trials, seed, mapper)), name, trials, seed)


def content(outcome: Outcome) -> Content:
    small, large, surface = outcome.sizes[SMALL], outcome.sizes[LARGE], outcome.surface
    painters = [
        (f"{size} validation rows", partial(_draw_choices, surface=surface, choices=choices))
        for size, choices in outcome.sizes.items()
    ]
    return Content(
        title="A larger validation set",
        answer=(
            f"The chosen model's true error averages {small.errors.mean():.2f}% with {SMALL} validation rows "
            f"and {large.errors.mean():.2f}% with {LARGE}; the lowest possible is {surface.error.min():.2f}%."
        ),
        table=Table(
            ["rows", "sd of log₁₀ λ", "sd of log₁₀ η", "mean error", "sd", "median", "worst"],
            [[str(size), *_row(choices)] for size, choices in outcome.sizes.items()],
            "For each size of validation set, the spread of the choices and their true error in percent.",
        ),
        claims=_claims(outcome),
        results=[
            Figure(
                "choices",
                "The hyperparameters that each validation set chose, over contours of true error in percent.",
                partial(panels, painters, 2, 3.1),
            ),
            Figure(
                "errors",
                "The true error of the chosen model, on a scale that is logarithmic above 0.1: a dot for "
                "each validation set, and a box for the quartiles.",
                partial(panels, [("", partial(_draw_errors, outcome=outcome))]),
            ),
        ],
        method=(
            "After Cawley (2012). Kernel ridge regression with an RBF kernel is trained on one fixed set of "
            f"{TRAINING_ROWS} rows of Ripley's mixture, whose Bayes error is {outcome.bayes_error:.2f}%. In "
            "each trial, λ and η minimise the squared error on a new validation set. True error comes from "
            "quadrature."
        ),
        numbers={
            "bayes_error": outcome.bayes_error,
            "surface": {
                "log10_regularisation": surface.regularisation,
                "log10_eta": surface.eta,
                "error": surface.error,
            },
            "sizes": {
                size: {
                    "log10_regularisation": each.chosen[:, 0],
                    "log10_eta": each.chosen[:, 1],
                    "error": each.errors,
                }
                for size, each in outcome.sizes.items()
            },
        },
    )


def _row(choices: Choices) -> list[str]:
    errors = choices.errors
    values = (
        *choices.chosen.std(axis=0, ddof=1),
        errors.mean(),
        errors.std(ddof=1),
        np.median(errors),
        errors.max(),
    )
    return [f"{value:.2f}" for value in values]


def _draw_choices(ax: Axes, surface: Surface, choices: Choices) -> None:
    levels, grid = np.round(surface.error.min() + _ABOVE_LOWEST, 1), (surface.eta, surface.regularisation)
    ax.contourf(
        *grid, surface.error, levels=[0, *levels], colors=["#b9d8ec", "#d3e6f3", "#e6f1f8", "#f4f8fb"]
    )
    contours = ax.contour(*grid, surface.error, levels=levels, colors=style.MUTED, linewidths=0.5)
    ax.clabel(contours, fontsize=style.FONT_SIZE - 2)
    ax.plot(*choices.chosen.T[::-1], "o", color=style.RED, markersize=2.5, alpha=0.8, label="chosen")
    row, column = np.unravel_index(surface.error.argmin(), surface.error.shape)
    ax.plot(
        surface.eta[column],
        surface.regularisation[row],
        "+",
        color=style.INK,
        ms=9,
        label="lowest true error",
    )
    ax.set(xlabel="log₁₀ η", ylabel="log₁₀ λ")


def _draw_errors(ax: Axes, outcome: Outcome) -> None:
    from matplotlib.ticker import SymmetricalLogLocator

    errors = [choices.errors - outcome.surface.error.min() for choices in outcome.sizes.values()]
    for position, values in enumerate(errors, start=1):
        ax.plot(
            position + np.linspace(-0.2, 0.2, len(values)), values, "o", color=style.RED, ms=2.5, alpha=0.6
        )
    labels = [f"{size} validation rows" for size in outcome.sizes]
    ax.boxplot(errors, widths=0.5, showfliers=False, tick_labels=labels, medianprops={"color": style.INK})
    ax.set_yscale("symlog", linthresh=0.1)
    ax.yaxis.set_major_locator(SymmetricalLogLocator(base=10, linthresh=0.1, subs=(1, 3)))
    style.plain_log_ticks(ax.yaxis)
    ax.set_ylabel("points above the lowest true error")


def _claims(outcome: Outcome) -> list[Claim]:
    small, large = outcome.sizes[SMALL], outcome.sizes[LARGE]
    choices = smaller_median(large.distances, small.distances)
    errors = smaller_spread(large.errors, small.errors)
    return [
        Claim(
            "A larger validation set narrows the spread of the chosen hyperparameters",
            choices.holds,
            f"the median distance from the median choice is {choices.first:.2f} decades against "
            f"{choices.second:.2f}, rank-sum p = {choices.p:.2g}",
        ),
        Claim(
            "It narrows the spread of true error",
            errors.holds,
            f"standard deviation {errors.first:.2f} points against {errors.second:.2f}, Fligner–Killeen "
            f"p = {errors.p:.2g}",
        ),
        is_lower("It lowers true error", large.errors, small.errors),
    ]
