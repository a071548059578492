"""statsmodels, which takes its data when a model is made and returns the fit as another object."""

from typing import Any

from protocol_audit.checks.records import FitKind
from protocol_audit.checks.watch.adapter import Adapter
from protocol_audit.checks.watch.calls import Calls
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.tags import EMPTY
from protocol_audit.checks.watch.values import kind


class Statsmodels(Adapter):
    packages = ("statsmodels",)

    def observe(self, calls: Calls, op: Op) -> bool:
        if op.name in self.fits and calls.models.holds(op.receiver):
            tag = calls.models.fit(op, op.receiver)
            calls.store.put(op.result, tag)
            calls.store.put(getattr(op.result, "_results", op.result), tag)
            return True
        if op.name in self.predictions and kind(op.receiver) == "other":
            loaded = calls.state.trace.loaded_model
            calls.models.predict(op, op.receiver)
            calls.state.trace.loaded_model = loaded  # its models for series are fitted without being held
            return True
        if op.name not in self.fits and hasattr(op.result, "endog_names"):
            _hold(calls, op)
        return False

    def training_data(self, op: Op) -> tuple[Any, Any]:
        return op.receiver, None

    def role(self, estimator: Any, has_labels: bool, method: str) -> FitKind | None:
        return "model" if has_labels else "preparation"


def _hold(calls: Calls, op: Op) -> None:
    """The data comes as two arrays, or as a formula and a frame."""
    truth, features = op.argument(0, "endog", "formula"), op.argument(1, "exog", "data")
    if kind(truth) == "text":
        name = op.result.endog_names
        if kind(features) != "frame" or kind(name) != "text" or name not in features:
            return
        truth, fields = features[name], (calls.store.of(features) or EMPTY).fields or {}
        calls.store.put(truth, fields.get(name, EMPTY))
    calls.models.hold(op.result, features, truth)
