"""Measures the auditor itself, on simulated audits whose true bias is known."""

import os
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from protocol_audit.engine.parallel import map_in_parallel
from protocol_audit.errors import AuditError
from protocol_audit.report.document import Document
from protocol_audit.report.writing import write_report
from protocol_audit.simulations.report.calibration import calibration_document
from protocol_audit.stats.error_rates import ErrorRates, measure_rates, measure_split_coverage
from protocol_audit.stats.simulation import SCENARIOS

TRIALS = 10_000
ALPHA = 0.05
LEARNERS, DATASETS = (1, 3, 6), (8, 13, 30)
ROW_SHARES = (0.0, 0.5, 1.0)


@dataclass(frozen=True, repr=False)
class Calibration:
    """How often the auditor raises a false alarm, finds a bias, and covers the truth."""

    measured: ErrorRates

    @property
    def summary(self) -> str:
        """The verdict, one paragraph a line."""
        return "\n".join(self.document().verdict)

    def document(self) -> Document:
        return calibration_document(self.measured)

    def save(self, out: str | os.PathLike[str]) -> Path:
        """Write the report into the folder `out`, and return that folder."""
        return write_report(self.document(), out)

    def __repr__(self) -> str:
        return str(self.document())


def calibrate(trials: int | None = None, seed: int = 0, jobs: int | None = None) -> Calibration:
    """Simulate `trials` audits for each scenario and size. The result does not depend on `jobs`."""
    count = TRIALS if trials is None else trials
    if count < 1:
        raise AuditError(f"--trials is {count}. Give at least 1; the default is {TRIALS:,}.")
    rates = map_in_parallel(
        lambda cell: measure_rates(cell[0], cell[1], cell[2], count, seed, ALPHA),
        list(product(SCENARIOS, LEARNERS, DATASETS)),
        jobs,
        "Simulating audits",
    )
    splits = tuple(measure_split_coverage(share, count, seed, ALPHA) for share in ROW_SHARES)
    return Calibration(ErrorRates(count, seed, ALPHA, tuple(rates), splits))
