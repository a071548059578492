"""XGBoost."""

from typing import Any

from protocol_audit.checks.adapters.boosting import Boosting
from protocol_audit.checks.watch.adapter import Adapter, callbacks
from protocol_audit.checks.watch.op import Op


class XGBoost(Boosting):
    packages = ("xgboost",)
    datasets = ("DMatrix", "QuantileDMatrix")
    predictions = (*Adapter.predictions, "inplace_predict")

    def stops_on(self, estimator: Any, op: Op) -> slice | None:
        """The last set decides, unless a callback names another. The others are only logged."""
        names = [name for _, name in op.by_name().get("evals") or ()]
        for callback in callbacks(estimator, op, "earlystop"):
            if (name := getattr(callback, "data", None)) and op.name != "cv":
                at = names.index(name) if names else int(name.removeprefix("validation_"))
                return slice(at, at + 1)
        return super().stops_on(estimator, op) and slice(-1, None)
