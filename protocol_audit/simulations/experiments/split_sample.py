"""Cawley's test of the median protocol: only the variance of the selection criterion changes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from protocol_audit.learners import KernelRidgeClassifier, KernelSearch, SplitSample
from protocol_audit.simulations.problems import ripley
from protocol_audit.tuning.estimates import Floats
from protocol_audit.tuning.mapping import Mapper, in_turn

TRIALS = 200
ROWS, TRAINING_ROWS = 256, 128
SPLITS = 10
MEDIAN_OF = 5
REPEATS = (1, 2, 4, 8, 16, 32)
PROTOCOLS = ("internal", "median")


@dataclass(frozen=True, eq=False)
class Outcome:
    """Errors in percent by protocol, with a row per data set and a column for each of `repeats`.

    `reported` is the mean error on the splits' test rows, and `true` that of the same models by quadrature.
    """

    bayes_error: float
    repeats: tuple[int, ...]
    reported: dict[str, Floats]
    true: dict[str, Floats]

    @property
    def bias(self) -> Floats:
        """Positive where the median protocol flatters."""
        return self.reported["internal"] - self.reported["median"]

    @property
    def averaging(self) -> Floats:
        """The part of the bias that is there because a median of five makes better models."""
        return self.true["internal"] - self.true["median"]

    @property
    def leak(self) -> Floats:
        """The rest, which is there because test rows took part in the selections."""
        return self.bias - self.averaging


def run(
    trials: int = TRIALS, seed: int = 0, mapper: Mapper = in_turn, repeats: tuple[int, ...] = REPEATS
) -> Outcome:
    one = partial(run_trial, seed=seed, repeats=repeats)
    errors = np.array(mapper(one, range(trials), "Split-sample"))
    reported, true = (dict(zip(PROTOCOLS, kind, strict=True)) for kind in errors.transpose(3, 2, 0, 1))
    return Outcome(ripley.bayes_error(), repeats, reported, true)


def run_trial(trial: int, seed: int, repeats: tuple[int, ...]) -> Floats:
    """One data set's mean errors: repeats × (internal, median) × (reported, true)."""
    rng = np.random.default_rng([seed, trial])
    X, y = ripley.sample(ROWS, rng)
    splits = [np.split(rng.permutation(ROWS), [TRAINING_ROWS]) for _ in range(SPLITS)]

    def errors(models: list[KernelRidgeClassifier]) -> Floats:
        reported = [
            100 * np.mean(model.predict(X[test]) != y[test])
            for model, (_, test) in zip(models, splits, strict=True)
        ]
        return np.array([np.mean(reported), np.mean([ripley.true_error(model) for model in models])])

    table = []
    for count in repeats:
        searches = [
            KernelSearch(KernelRidgeClassifier(), SplitSample(count, seed=number)).fit(X[train], y[train])
            for number, (train, _) in enumerate(splits)
        ]
        first = [search.best_params_ for search in searches[:MEDIAN_OF]]
        median = {name: np.median([params[name] for params in first]) for name in first[0]}
        internal = [search.best_estimator_ for search in searches]
        fixed = [searches[0].estimator_for(median).fit(X[train], y[train]) for train, _ in splits]
        table.append([errors(internal), errors(fixed)])
    return np.array(table)
