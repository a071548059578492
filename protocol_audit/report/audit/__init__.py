"""The report of `run` and `compare`."""

from protocol_audit.report.audit.assembly import audit_document
from protocol_audit.report.audit.verdict import verdict_of

__all__ = ["audit_document", "verdict_of"]
