"""Protocols as plain data: which rows each selection sees, and how selections combine."""

from protocol_audit.protocols.combining import Chosen, combine, most_central
from protocol_audit.protocols.names import INTERNAL, resolve_protocols
from protocol_audit.protocols.plan import Plan, Sample, draw_plans, plan_for, rotated_plan
from protocol_audit.protocols.protocol import Protocol

__all__ = [
    "INTERNAL",
    "Chosen",
    "Plan",
    "Protocol",
    "Sample",
    "combine",
    "draw_plans",
    "most_central",
    "plan_for",
    "resolve_protocols",
    "rotated_plan",
]
