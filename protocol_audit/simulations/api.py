"""Runs the papers' experiments, on problems whose truth is known."""

from dataclasses import dataclass
from importlib import import_module
from numbers import Integral

import pandas as pd

from protocol_audit.engine.parallel import in_parallel
from protocol_audit.errors import AuditError, suggest
from protocol_audit.report.base import BaseResult
from protocol_audit.report.document import Document
from protocol_audit.simulations.experiments import EXPERIMENTS

FEWEST_TRIALS, MOST_TRIALS = 2, 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(BaseResult):
    """One of the papers' experiments, with its claims tested on the outcome."""

    _finished: Document

    @property
    def claims(self) -> pd.DataFrame:
        """Each `statement`, whether it `holds`, and the `evidence`. The calibration has none."""
        claims = self._document.data.get("simulation", {}).get("claims", [])
        return pd.DataFrame(claims, columns=["statement", "holds", "evidence"])

    def _build_document(self) -> Document:
        return self._finished


def simulate(
    name: str, *, trials: int | None = None, seed: int = 0, jobs: int | None = None, progress: bool = True
) -> Simulation:
    """Run a published experiment, and test its paper's claims on the outcome.

    Args:
        name: A flawed protocol, which goes through `audit`: "selection-on-noise", "varma-simon", "vabalas",
            "oversampling" (which needs imbalanced-learn) or "records-against-subjects". Or over-fitting in a
            search: "trunk", "ripley", "validation-size" or "split-sample". Or "calibration", which measures
            how often this tool's own verdicts are wrong.
        trials: By default, the full experiment's number, which takes up to a few CPU minutes.
        jobs: Worker processes. By default, one for each core. Results do not depend on it.
    """
    if name not in EXPERIMENTS:
        raise AuditError(f"There is no simulation {name!r}. {suggest(str(name), EXPERIMENTS)}")
    if trials is not None and not (isinstance(trials, Integral) and FEWEST_TRIALS <= trials <= MOST_TRIALS):
        raise AuditError(
            f"--trials is {trials!r}. Give a whole number from {FEWEST_TRIALS} to {MOST_TRIALS:,}."
        )
    experiment = EXPERIMENTS[name]
    module = import_module(f"{__package__}.{experiment.module}")
    return Simulation(
        module.report(name, int(trials or experiment.trials), seed, in_parallel(jobs, progress))
    )
