"""Tell whether a result is real or was made by the way it was evaluated."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from protocol_audit.errors import AuditError
    from protocol_audit.findings import Finding

__version__ = "0.1.0"

__all__ = [
    "AuditError",
    "Finding",
]

# Names load on first use, so that `--help` answers without the scientific stack.
_HOMES = {
    "AuditError": "errors",
    "Finding": "findings",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
