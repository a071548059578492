"""XGBoost."""

from typing import Any

from protocol_audit.checks.adapters.boosting import Boosting
from protocol_audit.checks.watch.adapter import Adapter, has_callback
from protocol_audit.checks.watch.op import Op


class XGBoost(Boosting):
    packages = ("xgboost",)
    datasets = ("DMatrix", "QuantileDMatrix")
    predictions = (*Adapter.predictions, "inplace_predict")

    def validation_data(self, estimator: Any, op: Op) -> list[tuple[Any, Any]]:
        if op.name == "train" and len(op.args) > 3:
            return [(dataset, None) for dataset, _ in op.args[3] or ()]
        return super().validation_data(estimator, op)

    def stops_on(self, estimator: Any, op: Op) -> slice | None:
        if has_callback(estimator, op, "earlystop"):
            return slice(None)
        # `early_stopping_rounds` goes by the last set, and only logs the others.
        return super().stops_on(estimator, op) and slice(-1, None)
