"""Optuna, whose studies hand back the scores that the script gave them."""

import inspect
from typing import Any

import numpy as np

from protocol_audit.checks.records import Array, bits
from protocol_audit.checks.watch.adapter import Adapter, Patches, wrap
from protocol_audit.checks.watch.calls import Calls
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.tags import Tag, merge


class Optuna(Adapter):
    packages = ("optuna", "optuna_integration")
    best_scores = (
        *("best_value", "best_trial", "best_trials", "value", "values"),
        *("best_score_", "best_trial_", "study_", "params"),
    )
    score_tables = ("trials_dataframe", "cv_results_")

    def patches(self) -> Patches:
        return {"optuna": _one_job}

    def attribute(self, calls: Calls, op: Op) -> bool:
        own = calls.store.own(op.receiver)
        if op.name == "params":
            return True  # the settings of a trial are no score
        if own is not None and own.fit is not None and not own.scores:
            return _of_search(calls, op, own)
        if op.name == "trials_dataframe":
            if tag := _of_values(calls, op.result.filter(like="value").to_numpy().ravel()):
                calls.store.put(op.result, tag)
        elif op.name == "best_trials":
            for trial in op.result:
                _put(calls, trial, _of_values(calls, trial.values), op.site)
        elif op.name == "best_trial":
            _put(calls, op.result, _of_values(calls, op.result.values), op.site)
        elif isinstance(op.result, float):
            op.result = op.result * 1.0  # a new object, since the study keeps the old one
            picked_at = op.site if op.name == "best_value" else None
            _put(calls, op.result, own or _of_values(calls, [op.result]), picked_at)
        else:
            return False
        return True

    def candidates(self, search: Any) -> Array | None:
        return np.array([np.nan if trial.value is None else trial.value for trial in search.trials_])


def _of_search(calls: Calls, op: Op, search: Tag) -> bool:
    """`OptunaSearchCV` scores its candidates out of sight, and its study stands for the search."""
    if op.name == "cv_results_":
        return calls.models.kept_score(op)
    chosen = op.name.startswith("best")
    tag = search if op.name == "study_" else calls.models.search_score(op, search, chosen)
    if isinstance(op.result, float):
        calls.models.finish_score(op, tag)
    else:
        calls.store.put(op.result, tag)
    return True


def _of_values(calls: Calls, values: Any) -> Tag | None:
    tags = [tag for value in values if (tag := calls.flow.numbers.recall(value)) is not None]
    return merge((), tags) if tags else None


def _put(calls: Calls, value: Any, tag: Tag | None, picked_at: int | None) -> None:
    if tag is None:
        return
    if picked_at is not None:
        tag = tag.but(picked_at=picked_at)
        for number in bits(tag.scores):
            calls.state.trace.evaluations[number].chosen = True
    calls.store.put(value, tag)


def _one_job(calls: Calls, module: Any) -> None:
    def optimize(original: Any, *args: Any, **kwargs: Any) -> Any:
        arguments = inspect.signature(original).bind(*args, **kwargs).arguments
        return original(**{**arguments, "n_jobs": 1})

    wrap(module.Study, "optimize", optimize)
