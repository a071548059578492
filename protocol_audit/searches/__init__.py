"""A procedure is a learner together with its search. One adapter serves every kind of search."""

from protocol_audit.searches.kinds import Candidate
from protocol_audit.searches.procedure import Procedure, Selection, adapt
from protocol_audit.searches.specs import load_learners, task_of

__all__ = [
    "Candidate",
    "Procedure",
    "Selection",
    "adapt",
    "load_learners",
    "task_of",
]
