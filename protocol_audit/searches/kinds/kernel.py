"""The searches of the kernel machines."""

from dataclasses import replace
from typing import Any

from protocol_audit.learners.criteria import Regularised
from protocol_audit.learners.holdout import CrossValidation, HoldOut, ValidationSet
from protocol_audit.searches import inner_folds
from protocol_audit.searches.kinds.base import Search


class KernelMachineSearch(Search):
    """Our `KernelSearch`, whose criterion takes the place of folds and scoring."""

    @property
    def _criterion(self) -> Any:
        criterion = self.search.criterion
        return criterion.criterion if isinstance(criterion, Regularised) else criterion

    @property
    def folds_rows(self) -> bool:
        return isinstance(self._criterion, HoldOut)

    @property
    def cv(self) -> Any:
        return getattr(self._criterion, "cv", None)

    @property
    def can_change_folds(self) -> bool:
        return isinstance(self.search.estimator, CrossValidation.model)

    def change_folds(self, cv: Any) -> None:
        criterion: Any = CrossValidation(cv)
        if isinstance(self.search.criterion, Regularised):
            criterion = replace(self.search.criterion, criterion=criterion)
        self.search.set_params(criterion=criterion)

    def ignores(self, groups: bool, time: bool) -> bool:
        if hasattr(self.cv, "split"):
            return inner_folds.ignores(self.cv, groups, time)
        if isinstance(self._criterion, ValidationSet) and not isinstance(self._criterion.rows, float):
            return False  # the user chose the rows
        # Leave-one-out and the evidence take every row as independent. Drawn folds follow any groups.
        return time or (groups and not self.folds_rows)
