"""Tell whether a result is real or was made by the way it was evaluated."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from protocol_audit.api.audit import audit, load_audit
    from protocol_audit.api.auditing.study import Study
    from protocol_audit.datasets import Data
    from protocol_audit.errors import AuditError
    from protocol_audit.findings import Finding
    from protocol_audit.procedures.optuna_search import OptunaSearch
    from protocol_audit.protocols import Protocol

__version__ = "0.1.0"

__all__ = [
    "AuditError",
    "Data",
    "Finding",
    "OptunaSearch",
    "Protocol",
    "Study",
    "audit",
    "load_audit",
]

# Names load on first use, so that `--help` answers without the scientific stack.
_HOMES = {
    "AuditError": "errors",
    "audit": "api.audit",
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
