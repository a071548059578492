"""imbalanced-learn: samplers, which drop, copy or invent rows."""

from typing import Any

import numpy as np

from protocol_audit.checks.adapters.scikit_learn import ScikitLearn
from protocol_audit.checks.records import FitKind
from protocol_audit.checks.watch.adapter import Adapter, Patches, wrap
from protocol_audit.checks.watch.calls import Calls
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.tags import has_repeats, influence, select
from protocol_audit.checks.watch.values import inherits, length, match_rows, plain, row_hashes


class ImbalancedLearn(ScikitLearn):
    packages = ("imblearn",)
    fits = (*Adapter.fits, "fit_resample")

    def patches(self) -> Patches:
        return {"imblearn.under_sampling": _replay_undersampling}

    def observe(self, calls: Calls, op: Op) -> bool:
        if op.name != "fit_resample":
            return False
        sampler, features = calls.models.fit(op, op.receiver), op.argument(0, "X")
        positions = getattr(op.receiver, "sample_indices_", None)
        if positions is None:
            positions = match_rows(row_hashes(plain(op.result[0])), row_hashes(plain(features)))
        copied_at = op.site if has_repeats(positions) else None
        for old, new in zip((features, op.argument(1, "y")), op.result, strict=False):
            tag = calls.store.of(old)
            if tag is not None and tag.size == length(old):
                calls.store.put(new, influence(select(tag, np.asarray(positions), copied_at), [sampler]))
        return True

    def role(self, estimator: Any, has_labels: bool, method: str) -> FitKind | None:
        if method != "fit_resample":
            return super().role(estimator, has_labels, method)
        return None if inherits(estimator, "RandomUnderSampler", "RandomOverSampler") else "sampler"


def _replay_undersampling(calls: Calls, module: Any) -> None:
    def undersample(original: Any, sampler: Any, X: Any, y: Any) -> Any:
        # Dropping rows at random within each class is a stratified split.
        kept, _ = original(sampler, X, calls.flow.replay.strata(y))
        return kept, y[sampler.sample_indices_]

    wrap(module.RandomUnderSampler, "_fit_resample", undersample)
