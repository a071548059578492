"""Tell whether a result is real or was made by the way it was evaluated."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from protocol_audit.api.audit import audit, load_audit
    from protocol_audit.api.auditing.study import Study
    from protocol_audit.api.check import CheckResult, assert_no_leak, check, check_function
    from protocol_audit.api.compare import compare
    from protocol_audit.api.result import Result
    from protocol_audit.api.simulate import simulate
    from protocol_audit.api.tuning_curve import tuning_curve
    from protocol_audit.api.tuning_log import corrected_score
    from protocol_audit.api.tuning_results import CorrectedScore, Simulation, TuningCurve
    from protocol_audit.datasets import Data
    from protocol_audit.errors import AuditError
    from protocol_audit.findings import Finding
    from protocol_audit.leakage.marker import mark_reported
    from protocol_audit.procedures.optuna_search import OptunaSearch
    from protocol_audit.protocols import Protocol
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
    "simulate",
    "tuning_curve",
]

# Names load on first use, so that `--help` answers without the scientific stack.
_HOMES = {
    "CheckResult": "api.check",
    "assert_no_leak": "api.check",
    "check": "api.check",
    "check_function": "api.check",
    "mark_reported": "leakage.marker",
    "Result": "api.result",
    "tuning_curve": "api.tuning_curve",
    "corrected_score": "api.tuning_log",
    "simulate": "api.simulate",
    "TuningCurve": "api.tuning_results",
    "CorrectedScore": "api.tuning_results",
    "Simulation": "api.tuning_results",
    "EvolutionaryFeatureSearch": "tuning.estimators.features",
    "FinalSelection": "tuning.estimators.final_selection",
    "AuditError": "errors",
    "audit": "api.audit",
    "compare": "api.compare",
    "load_audit": "api.audit",
    "Study": "api.auditing.study",
    "Data": "datasets",
    "Protocol": "protocols",
    "OptunaSearch": "procedures.optuna_search",
    "Finding": "findings",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
