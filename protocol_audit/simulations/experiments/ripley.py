"""Cawley's hallmark of over-fitting in model selection, on Ripley's mixture."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from protocol_audit.learners import CrossValidation, KernelRidgeClassifier, KernelSearch
from protocol_audit.simulations.experiments.true_traces import TRUE_ERROR, true_trace
from protocol_audit.simulations.problems import ripley
from protocol_audit.tuning.curve import Curve, Scale, Trace
from protocol_audit.tuning.estimates import Floats
from protocol_audit.tuning.mapping import Mapper, in_turn

TRIALS = 1000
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


def run(trials: int = TRIALS, seed: int = 0, mapper: Mapper = in_turn) -> Outcome:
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
