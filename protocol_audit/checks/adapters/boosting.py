"""What the libraries for gradient boosting have in common."""

from collections.abc import Collection
from typing import Any

from protocol_audit.checks.records import FitKind
from protocol_audit.checks.watch.adapter import Adapter
from protocol_audit.checks.watch.calls import Calls
from protocol_audit.checks.watch.op import Op


class Boosting(Adapter):
    trainers: Collection[str] = ("train", "cv")
    score_tables: Collection[str] = ("evals_result", "evals_result_")

    def observe(self, calls: Calls, op: Op) -> bool:
        if op.name == "get_label":
            if (tag := calls.store.of(calls.models.unpack(op.receiver)[1])) is not None:
                calls.store.put(op.result, tag)
        elif op.name == "cv":
            # Its own cross-validation is a search over the rounds. Stopped early, it ends at the best.
            search, stopped = calls.models.fit(op, op.result), self.stops_on(None, op) is not None
            calls.store.put(op.result, calls.models.search_score(op, search, chosen=stopped))
        return op.name in ("get_label", "cv")

    def training_data(self, op: Op) -> tuple[Any, Any]:
        if op.name in self.trainers:
            return op.argument(1, "dtrain", "train_set"), None
        return super().training_data(op)

    def role(self, estimator: Any, has_labels: bool, method: str) -> FitKind | None:
        return "search" if method == "cv" else super().role(estimator, has_labels, method)

    def score_columns(self, table: Any) -> list[Any]:
        return [curve for curves in table.values() for curve in curves.values()]
