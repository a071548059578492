"""LightGBM."""

from typing import Any

from protocol_audit.checks.adapters.boosting import Boosting
from protocol_audit.checks.watch.op import Op


class LightGBM(Boosting):
    packages = ("lightgbm",)
    datasets = ("Dataset",)

    def stops_on(self, estimator: Any, op: Op) -> slice | None:
        parameters = op.argument(0, "params") if op.name in self.trainers else {}
        if any(name.startswith("early_stopping") and value for name, value in parameters.items()):
            return slice(None)
        return super().stops_on(estimator, op)
