"""What differs between the kinds of search. scikit-learn has no interface that they all share.

To support another library, write a subclass of `Search` and name it in `read_search`.
"""

from typing import Any

from protocol_audit.learners import KernelSearch
from protocol_audit.searches.kinds.base import Candidate, Params, Search
from protocol_audit.searches.kinds.kernel import KernelMachineSearch
from protocol_audit.searches.kinds.optuna import ObjectiveSearch, OptunaIntegrationSearch
from protocol_audit.searches.kinds.scikit import ScikitSearch
from protocol_audit.searches.optuna_search import OptunaSearch

__all__ = ["Candidate", "Params", "ScikitSearch", "Search", "read_search"]


def read_search(estimator: Any) -> Search | None:
    """The reader for this search, or None if it is no search that we know."""
    if isinstance(estimator, OptunaSearch):
        return ObjectiveSearch(estimator)
    if isinstance(estimator, KernelSearch):
        return KernelMachineSearch(estimator)
    if hasattr(type(estimator), "estimator_for"):
        return Search(estimator)
    bases = {base.__name__ for base in type(estimator).__mro__}
    if "BaseSearchCV" in bases:
        return ScikitSearch(estimator)
    if "OptunaSearchCV" in bases:
        return OptunaIntegrationSearch(estimator)
    return None
