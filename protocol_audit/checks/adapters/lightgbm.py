"""LightGBM."""

from typing import Any

from protocol_audit.checks.adapters.boosting import Boosting
from protocol_audit.checks.watch.op import Op

_PATIENCE = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")


class LightGBM(Boosting):
    packages = ("lightgbm",)
    datasets = ("Dataset", "create_valid")

    def stops_on(self, estimator: Any, op: Op) -> slice | None:
        parameters = op.argument(0, "params") if op.name in self.trainers else estimator.get_params()
        if any(parameters.get(name) for name in _PATIENCE):
            return slice(None)
        return super().stops_on(estimator, op)
