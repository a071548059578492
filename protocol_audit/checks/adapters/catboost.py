"""CatBoost."""

from typing import Any

from protocol_audit.checks.adapters.boosting import Boosting
from protocol_audit.checks.watch.op import Op


class CatBoost(Boosting):
    packages = ("catboost",)
    datasets = ("Pool",)
    best_scores = ("best_score_", "get_best_score")
    score_tables = ("evals_result_", "get_evals_result")

    def training_data(self, op: Op) -> tuple[Any, Any]:
        if op.name in self.trainers:
            return op.argument(0, "pool", "dtrain"), None
        return super().training_data(op)

    def stops_on(self, estimator: Any, op: Op) -> slice | None:
        """Given a set to watch, it keeps the best iteration unless told not to. The last set decides."""
        settings = {**getattr(estimator, "get_params", dict)(), **op.by_name()}
        keeps_best = op.name != "cv" and settings.get("use_best_model") is not False
        stops = any(settings.get(name) for name in ("early_stopping_rounds", "od_wait", "od_type"))
        return slice(-1, None) if keeps_best or stops else None
