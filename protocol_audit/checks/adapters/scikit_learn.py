"""scikit-learn: its splitters, its metrics, and what each kind of estimator learns from."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np

from protocol_audit.checks.adapters.scikit_learn_folds import VALIDATORS, Folds
from protocol_audit.checks.records import FitKind
from protocol_audit.checks.watch.adapter import Adapter, Patches, wrap
from protocol_audit.checks.watch.calls import Calls
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.values import inherits

# These learn only the names of categories, or nothing.
_HARMLESS = (
    *("OneHotEncoder", "OrdinalEncoder", "LabelEncoder", "LabelBinarizer", "MultiLabelBinarizer"),
    *("FunctionTransformer", "Normalizer", "PolynomialFeatures", "Binarizer", "HashingVectorizer"),
    *("DictVectorizer", "FeatureHasher", "RBFSampler", "BaseRandomProjection", "MissingIndicator"),
)
_STRATIFIED = ("StratifiedKFold", "StratifiedShuffleSplit", "StratifiedGroupKFold")
# The scores of searches are recorded under this site, which no expression has.
_SEARCH_SCORES = -1


class ScikitLearn(Adapter):
    packages: Collection[str] = ("sklearn", "category_encoders")
    splits = ("train_test_split", "shuffle", "resample")
    shuffles = ("split", "shuffle")
    whole = ("transform", *VALIDATORS)

    def __init__(self) -> None:
        self._folds: Folds | None = None

    def patches(self) -> Patches:
        return {"sklearn.model_selection": self._patch}

    def _patch(self, calls: Calls, module: Any) -> None:
        replay, self._folds = calls.flow.replay, Folds(calls.models)

        def split(original: Any, splitter: Any, X: Any, y: Any = None, *args: Any, **kwargs: Any) -> Any:
            return original(splitter, X, y if y is None else replay.strata(y), *args, **kwargs)

        def best_index(original: Any, refit: Any, metric: str, results: Any) -> Any:
            """When exaggerating, a search whose scores moved picks another candidate."""
            scores = np.asarray(results.get(f"mean_test_{metric}", ()), float)
            best = original(refit, metric, results)
            if replay.moved(_SEARCH_SCORES, scores) is None:
                return best
            calls.state.trace.exaggerated += 1
            usable = np.flatnonzero(np.isfinite(scores))
            return int(usable[-1] if calls.state.plan.exaggerate > 0 else usable[0])

        for name in _STRATIFIED:
            wrap(getattr(module, name), "split", split)
        for name in ("_fit_and_score", "_fit_and_predict"):
            wrap(module._validation, name, self._folds.fold)
        wrap(module._search.BaseSearchCV, "_select_best_index", best_index, static=True)

    def prepare(self, calls: Calls, op: Op) -> None:
        if op.name in VALIDATORS and self._folds is not None:
            self._folds.begin(op)
        elif op.name == "resample" and op.kwargs.get("stratify") is not None:
            op.kwargs["stratify"] = calls.flow.replay.strata(op.kwargs["stratify"])

    def observe(self, calls: Calls, op: Op) -> bool:
        if op.name.startswith("staged_") and op.args:
            op.result = _staged(calls, op, op.result)
            return True
        if op.name not in VALIDATORS or self._folds is None:
            return False
        self._folds.finish(op)
        return True

    def is_metric(self, op: Op) -> bool:
        unrelated = op.name == "auc" or "pairwise" in op.module or "_unsupervised" in op.module
        return (op.module.startswith(f"{op.package}.metrics") and not unrelated) or _is_calibration_plot(op)

    def is_drawing(self, op: Op) -> bool:
        return super().is_drawing(op) or _is_calibration_plot(op)

    def role(self, estimator: Any, has_labels: bool, method: str) -> FitKind | None:
        if hasattr(estimator, "best_params_") or inherits(estimator, "BaseSearchCV"):
            return "search"
        is_clustering = inherits(estimator, "ClusterMixin", "OutlierMixin")
        if has_labels and hasattr(estimator, "predict") and not is_clustering:
            return "preparation" if inherits(estimator, "DensityMixin") else "model"
        learned = _learns_from(estimator)
        return "preparation" if learned == "supervised" and not has_labels else learned


def _is_calibration_plot(op: Op) -> bool:
    return op.module == "sklearn.calibration" and op.name.startswith("from_")


def _staged(calls: Calls, op: Op, stages: Iterable[Any]) -> Iterator[Any]:
    """The predictions of an ensemble after each of its rounds."""
    for stage in stages:
        calls.models.predict(Op(op.site, op.name, op.receiver, op.args, result=stage), op.receiver)
        yield stage


def _learns_from(transformer: Any) -> FitKind | None:
    """Whether a transformer learns from labels, from features alone, or nothing."""
    for holder in ("steps", "transformers", "transformer_list"):
        if isinstance(members := getattr(transformer, holder, None), list):
            found = {_learns_from(member[1]) for member in members}
            return (
                "supervised" if "supervised" in found else "preparation" if "preparation" in found else None
            )
    if transformer is None or isinstance(transformer, str) or inherits(transformer, *_HARMLESS):
        return None
    if inherits(transformer, "SimpleImputer") and transformer.strategy == "constant":
        return None
    if inherits(transformer, "SelectorMixin") and not inherits(transformer, "VarianceThreshold"):
        return None if getattr(transformer, "k", None) == "all" else "supervised"
    tags = getattr(transformer, "__sklearn_tags__", None)
    return "supervised" if tags and tags().target_tags.required else "preparation"
