"""Runs the papers' experiments, on problems whose truth is known."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from numbers import Integral
from typing import Any

import numpy as np

from protocol_audit.audits.api import audit
from protocol_audit.engine import map_in_parallel
from protocol_audit.errors import AuditError, suggest
from protocol_audit.scores import REFERENCE
from protocol_audit.seeds import derive_seed
from protocol_audit.simulations.experiments.published import DEMONSTRATIONS, Recipe, Scores
from protocol_audit.simulations.report import published
from protocol_audit.simulations.report.frame import document
from protocol_audit.tuning.mapping import Mapper
from protocol_audit.tuning.results import Simulation

NAMES = (*DEMONSTRATIONS, "trunk", "ripley", "validation-size", "split-sample")
FEWEST_TRIALS, MOST_TRIALS = 2, 100_000


def simulate(
    name: str, *, trials: int | None = None, seed: int = 0, jobs: int | None = None, progress: bool = True
) -> Simulation:
    """Run a published experiment, and test its paper's claims on the outcome.

    Args:
        name: A flawed protocol, which goes through `audit`: "selection-on-noise", "varma-simon", "vabalas",
            "oversampling" (which needs imbalanced-learn) or "records-against-subjects". Or over-fitting in a
            search: "trunk", "ripley", "validation-size" or "split-sample".
        trials: By default, the full experiment's number, which takes up to a few CPU minutes.
        jobs: Worker processes. By default, one for each core. Results do not depend on it.
    """
    if name not in NAMES:
        raise AuditError(f"There is no simulation {name!r}. {suggest(str(name), NAMES)}")
    if trials is not None and not (isinstance(trials, Integral) and FEWEST_TRIALS <= trials <= MOST_TRIALS):
        raise AuditError(
            f"--trials is {trials!r}. Give a whole number from {FEWEST_TRIALS} to {MOST_TRIALS:,}."
        )

    def mapper(function: Callable[[Any], Any], items: Sequence[Any], description: str) -> list[Any]:
        return map_in_parallel(function, items, jobs, description if progress else "")

    if demonstration := DEMONSTRATIONS.get(name):
        usual_trials = demonstration.trials
        trials = int(trials or usual_trials)
        outcome = {
            data: audit_trials(recipe, trials, seed, mapper, data)
            for data, recipe in demonstration.recipes.items()
        }
        content = published.content(name, outcome)
    else:
        module = name.replace("-", "_")
        experiment = import_module(f"protocol_audit.simulations.experiments.{module}")
        report = import_module(f"protocol_audit.simulations.report.{module}")
        usual_trials = experiment.TRIALS
        trials = int(trials or usual_trials)
        content = report.content(experiment.run(trials, seed, mapper))
    return Simulation(document(content, name, trials, usual_trials, seed))


def audit_trials(recipe: Recipe, trials: int, seed: int, mapper: Mapper, description: str) -> Scores:
    """Audit the recipe on new data and new splits in each trial."""
    seeds = [derive_seed(seed, description, trial) for trial in range(trials)]
    return Scores(*np.transpose(mapper(partial(_audit_once, recipe), seeds, description)))


def _audit_once(recipe: Recipe, seed: int) -> tuple[float, float]:
    result = audit(
        {"learner": recipe.learner()},
        recipe.draw(np.random.default_rng(seed)),
        protocols=[recipe.protocol],
        scoring=recipe.scoring,
        splits=recipe.splits,
        lockbox=0,  # the trials are independent, so they are the test
        seed=seed,
        jobs=1,
        progress=False,
    )
    means = result.scores.groupby("protocol")["score"].mean()
    return means[recipe.protocol], means[REFERENCE]
