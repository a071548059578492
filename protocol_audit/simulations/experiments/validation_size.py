"""Cawley's simple fix: the same training rows, tuned on many validation sets of 64 and of 256 rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from protocol_audit.learners import KernelRidgeClassifier, KernelSearch, ValidationSet
from protocol_audit.simulations.experiments.true_traces import TRUE_ERROR, true_trace
from protocol_audit.simulations.problems import ripley
from protocol_audit.tuning.curve import Curve, Scale, Trace
from protocol_audit.tuning.estimates import Floats
from protocol_audit.tuning.mapping import Mapper, in_turn

TRIALS = 100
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


def run(
    trials: int = TRIALS, seed: int = 0, mapper: Mapper = in_turn, points: int = SURFACE_POINTS
) -> Outcome:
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
