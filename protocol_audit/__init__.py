"""Tell whether a result is real or was made by the way it was evaluated."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from protocol_audit.audits.api import Study, audit, load_audit
    from protocol_audit.checks.api import CheckResult, assert_no_leak, check, check_function
    from protocol_audit.checks.marker import mark_reported
    from protocol_audit.comparisons.api import compare
    from protocol_audit.datasets import Data
    from protocol_audit.errors import AuditError
    from protocol_audit.findings import Finding
    from protocol_audit.protocols import Protocol
    from protocol_audit.report.result import Result
    from protocol_audit.reviews.api import Review, review
    from protocol_audit.searches.optuna_search import OptunaSearch
    from protocol_audit.simulations.api import Simulation, simulate
    from protocol_audit.tuning.api import CorrectedScore, TuningCurve, corrected_score, tuning_curve
    from protocol_audit.tuning.estimators.features import EvolutionaryFeatureSearch
    from protocol_audit.tuning.estimators.final_selection import FinalSelection

__version__ = "0.2.0"

__all__ = [
    "AuditError",
    "CheckResult",
    "CorrectedScore",
    "Data",
    "EvolutionaryFeatureSearch",
    "FinalSelection",
    "Finding",
    "OptunaSearch",
    "Protocol",
    "Result",
    "Review",
    "Simulation",
    "Study",
    "TuningCurve",
    "assert_no_leak",
    "audit",
    "check",
    "check_function",
    "compare",
    "corrected_score",
    "load_audit",
    "mark_reported",
    "review",
    "simulate",
    "tuning_curve",
]

# Names load on first use, so that `--help` answers without the scientific stack.
_HOMES = {
    "CheckResult": "checks.api",
    "assert_no_leak": "checks.api",
    "check": "checks.api",
    "check_function": "checks.api",
    "mark_reported": "checks.marker",
    "Result": "report.result",
    "tuning_curve": "tuning.api",
    "corrected_score": "tuning.api",
    "simulate": "simulations.api",
    "TuningCurve": "tuning.api",
    "CorrectedScore": "tuning.api",
    "Simulation": "simulations.api",
    "EvolutionaryFeatureSearch": "tuning.estimators.features",
    "FinalSelection": "tuning.estimators.final_selection",
    "AuditError": "errors",
    "audit": "audits.api",
    "compare": "comparisons.api",
    "load_audit": "audits.api",
    "Study": "audits.api",
    "Data": "datasets",
    "Protocol": "protocols",
    "OptunaSearch": "searches.optuna_search",
    "Finding": "findings",
    "Review": "reviews.api",
    "review": "reviews.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
