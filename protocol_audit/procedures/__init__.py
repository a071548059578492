"""A procedure is a learner together with its search. One adapter serves every kind of search."""

from protocol_audit.procedures.adapter import Candidate, Procedure, Selection, adapt
from protocol_audit.procedures.metrics import Metric, resolve_metric
from protocol_audit.procedures.specs import load_learners, task_of

__all__ = [
    "Candidate",
    "Metric",
    "Procedure",
    "Selection",
    "adapt",
    "load_learners",
    "resolve_metric",
    "task_of",
]
