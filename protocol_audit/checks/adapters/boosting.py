"""Gradient boosting: XGBoost, LightGBM and CatBoost, and the rows that each stops on."""

from collections.abc import Collection
from typing import Any

from protocol_audit.checks.records import FitKind
from protocol_audit.checks.watch.adapter import Adapter, callbacks
from protocol_audit.checks.watch.calls import Calls
from protocol_audit.checks.watch.op import Op

_PATIENCE = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")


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


class LightGBM(Boosting):
    packages = ("lightgbm",)
    datasets = ("Dataset", "create_valid")

    def stops_on(self, estimator: Any, op: Op) -> slice | None:
        parameters = op.argument(0, "params") if op.name in self.trainers else estimator.get_params()
        if any(parameters.get(name) for name in _PATIENCE):
            return slice(None)
        return super().stops_on(estimator, op)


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
