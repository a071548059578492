"""skorch, whose networks are estimators that may be given their validation rows when they are made."""

from typing import Any

from protocol_audit.checks.watch.adapter import Adapter, callbacks
from protocol_audit.checks.watch.op import Op


class Skorch(Adapter):
    packages = ("skorch",)
    datasets = ("Dataset",)

    def validation_data(self, estimator: Any, op: Op) -> list[tuple[Any, Any]]:
        # `predefined_split` makes a partial function.
        dataset = getattr(getattr(estimator, "train_split", None), "keywords", {}).get("valid_ds")
        return [] if dataset is None else [(dataset, None)]

    def stops_on(self, estimator: Any, op: Op) -> slice | None:
        return slice(None) if callbacks(estimator, op, "earlystopping", "checkpoint") else None
