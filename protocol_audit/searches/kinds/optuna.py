"""Optuna's searches."""

import inspect
import math
from typing import Any

from protocol_audit.errors import AuditError
from protocol_audit.searches.kinds.base import Candidate, Search, WrappingSearch


class OptunaIntegrationSearch(WrappingSearch):
    """`OptunaSearchCV`."""

    def check(self) -> None:
        if self.search.study is not None:
            raise AuditError(
                "its OptunaSearchCV was given a study, which would carry trials from one split to the next, "
                "and so leak. Leave out study=; to choose the sampler, use protocol_audit.OptunaSearch."
            )

    @property
    def scores_folds(self) -> bool:
        return bool(self.search.subsample == 1.0)

    @property
    def can_change_folds(self) -> bool:
        return self.scores_folds

    def choices(self) -> list[Any]:
        distributions = self.search.param_distributions.values()
        return [value for distribution in distributions for value in getattr(distribution, "choices", ())]

    def candidates(self) -> list[Candidate]:
        return [
            Candidate(trial.params, trial.value if trial.state.name == "COMPLETE" else math.nan)
            for trial in self.search.trials_
        ]


class ObjectiveSearch(Search):
    """Our `OptunaSearch`, whose objective is the user's own."""

    def check(self) -> None:
        self.search.check_settings()

    @property
    def scoring(self) -> Any:
        return self.search.scoring

    def ignores(self, groups: bool, time: bool) -> bool:
        return groups and "groups" not in inspect.signature(self.search.objective).parameters
