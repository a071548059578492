"""Runs the papers' experiments, on problems whose truth is known."""

from collections.abc import Callable, Sequence
from importlib import import_module
from numbers import Integral
from typing import Any

from protocol_audit.api.tuning_results import Simulation
from protocol_audit.engine import map_in_parallel
from protocol_audit.errors import AuditError, suggest
from protocol_audit.report.tuning.simulations.frame import document

NAMES = ("trunk", "ripley", "validation-size", "split-sample")
FEWEST_TRIALS, MOST_TRIALS = 2, 100_000


def simulate(
    name: str, *, trials: int | None = None, seed: int = 0, jobs: int | None = None, progress: bool = True
) -> Simulation:
    """Run an experiment of Igel (2013) or Cawley (2012), and test the paper's claims on the outcome.

    Args:
        name: "trunk", "ripley", "validation-size" or "split-sample".
        trials: By default, the full experiment's number, which takes up to a few CPU minutes.
        jobs: Worker processes. By default, one for each core. Results do not depend on it.
    """
    if name not in NAMES:
        raise AuditError(f"There is no simulation {name!r}. {suggest(str(name), NAMES)}")
    module = name.replace("-", "_")
    experiment = import_module(f"protocol_audit.tuning.experiments.{module}")
    report = import_module(f"protocol_audit.report.tuning.simulations.{module}")
    trials = experiment.TRIALS if trials is None else trials
    if not isinstance(trials, Integral) or not FEWEST_TRIALS <= int(trials) <= MOST_TRIALS:
        raise AuditError(
            f"--trials is {trials!r}. Give a whole number from {FEWEST_TRIALS} to {MOST_TRIALS:,}."
        )

    def mapper(function: Callable[[Any], Any], items: Sequence[Any], description: str) -> list[Any]:
        return map_in_parallel(function, items, jobs, description if progress else "")

    outcome = experiment.run(trials, seed, mapper)
    return Simulation(document(report.content(outcome), name, int(trials), experiment.TRIALS, seed))
