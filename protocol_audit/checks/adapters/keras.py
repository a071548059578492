"""Keras, on any backend."""

from typing import Any

from protocol_audit.checks.watch.adapter import Adapter, callbacks
from protocol_audit.checks.watch.calls import Calls
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.values import inherits


class Keras(Adapter):
    packages = ("keras",)
    preload = False  # the script may choose the backend before it imports Keras
    readers = ("load_data",)
    predictions = ("predict", "predict_on_batch", "forward")
    scores = ("evaluate", "test_on_batch")
    score_tables = ("history",)

    def describe(self, op: Op) -> None:
        if inherits(op.callee, "Model"):
            op.name, op.module, op.receiver = "forward", "keras", op.callee

    def observe(self, calls: Calls, op: Op) -> bool:
        if op.name != "fit" or not inherits(op.receiver, "Model"):
            return False
        calls.store.put(op.result, calls.models.fit(op, op.receiver))  # the history
        return True

    def stops_on(self, estimator: Any, op: Op) -> slice | None:
        deciding = callbacks(estimator, op, "earlystopping", "reducelronplateau")
        return slice(None) if deciding else None

    def score_columns(self, table: Any) -> list[Any]:
        return [curve for name, curve in table.items() if name.startswith("val_")]

    def predict(self, estimator: Any, features: Any) -> Any:
        return estimator.predict(features, verbose=0)
