"""scikit-learn's splitters, folds, metrics and estimators, and the samplers of imbalanced-learn."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from protocol_audit.checks.records import FitKind, Rows
from protocol_audit.checks.watch.adapter import Adapter, Patches, wrap
from protocol_audit.checks.watch.calls import Calls
from protocol_audit.checks.watch.models import Models, margins
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.replay import GLOBAL_GENERATOR
from protocol_audit.checks.watch.tags import EMPTY, Tag, has_repeats, influence, merge, select
from protocol_audit.checks.watch.values import inherits, length, match_rows, plain, row_hashes

# These learn only the names of categories, or nothing.
_HARMLESS = (
    *("OneHotEncoder", "OrdinalEncoder", "LabelEncoder", "LabelBinarizer", "MultiLabelBinarizer"),
    *("FunctionTransformer", "Normalizer", "PolynomialFeatures", "Binarizer", "HashingVectorizer"),
    *("DictVectorizer", "FeatureHasher", "RBFSampler", "BaseRandomProjection", "MissingIndicator"),
)
_STRATIFIED = ("StratifiedKFold", "StratifiedShuffleSplit", "StratifiedGroupKFold")
# The scores of searches are recorded under this site, which no expression has.
_SEARCH_SCORES = -1
VALIDATORS = {"cross_val_score", "cross_validate", "cross_val_predict", "validation_curve", "learning_curve"}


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


@dataclass
class Fold:
    estimator: Tag
    predictions: Tag
    test: Rows
    score: int = 0


class Folds:
    """The folds inside `cross_val_score` and its relatives."""

    def __init__(self, models: Models) -> None:
        self.models, self.flow, self.store = models, models.flow, models.store
        self._folds: list[Fold] = []

    def begin(self, op: Op) -> None:
        self.flow.sources.adopt_arguments(op, 1)
        self._folds = []

    def fold(self, run: Callable[..., Any], estimator: Any, X: Any, y: Any, *args: Any, **kwargs: Any) -> Any:
        """Stands in for scikit-learn's function that fits and scores one fold."""
        state, op = self.flow.state, self.flow.state.running
        if op is None or op.name not in VALIDATORS or y is None:
            return run(estimator, X, y, *args, **kwargs)
        train, test = map(np.asarray, (kwargs["train"], kwargs["test"]) if "test" in kwargs else args[:2])
        self.flow.replay.randomness(op.site, GLOBAL_GENERATOR)
        if (unchanged := self.flow.replay.unchanged(op.site, y)) is not None and len(unchanged) == len(y):
            y = np.array(y)
            y[train] = unchanged[train]
        state.running = None  # the folds of an inner search are its own affair
        try:
            result = run(estimator, X, y, *args, **kwargs)
        finally:
            state.running = op
        if not (isinstance(result, dict) and result.get("fit_error")):
            with state.observing(op.site):
                self._record(op, estimator, (X, y), train, test, result)
        return result

    def _record(self, op: Op, estimator: Any, data: Any, train: Rows, test: Rows, result: Any) -> None:
        from sklearn.utils import _safe_indexing
        from sklearn.utils.metaestimators import _safe_split

        given = (op.argument(1, "X"), op.argument(2, "y"))
        features, truth = (self.store.of(value) or EMPTY for value in given)
        finder, scores = self.flow.finder, self.flow.scores
        labels = [
            finder.resolve(_safe_indexing(given[1], rows), select(truth, rows), features.columns)
            for rows in (train, test)
        ]
        self.flow.state.log_cut(op.site, select(features, train).anchors, by_library=True)
        settings = self.store.own(op.argument(0, "estimator")) or EMPTY
        fitted = self.models.record(
            Op(op.site, "fit"), estimator, select(features, train), labels[0], select(truth, train)
        )
        fitted = influence(fitted, [settings.but(fits=0) if settings.fit is not None else settings]).but(
            fit=fitted.fit
        )
        self.store.put(estimator, fitted)
        fold = Fold(fitted, self.models.predicted(op.site, fitted, select(features, test), len(test)), test)
        self._folds.append(fold)
        if fitted.fit is not None:
            self.flow.state.trace.fits[fitted.fit].by_helper = True
        if op.name == "cross_val_predict":
            return
        held_out = _safe_split(estimator, *data, test, train)[0]
        fold.predictions.margins = margins(estimator, held_out)
        name = op.kwargs["scoring"] if isinstance(op.kwargs.get("scoring"), str) else op.name
        fold.score = scores.record(op.site, name, labels[1], estimator.predict(held_out), fold.predictions)
        values = result["test_scores"]
        for value in values.values() if isinstance(values, dict) else [values]:
            self.flow.numbers.remember(value, fold.score)

    def finish(self, op: Op) -> None:
        folds, self._folds = self._folds, []
        if not folds:
            return
        self.flow.state.log_step(op.site, "fit", list(op.args[1:3]))
        tag = merge((), [fold.predictions for fold in folds])
        if op.name == "cross_val_predict":
            features = self.store.of(op.argument(1, "X")) or EMPTY
            tag = self.models.predicted(op.site, tag, features, len(op.result))
            tag.parts = np.zeros(len(op.result), object)
            for fold in folds:
                tag.parts[fold.test] = fold.predictions.models
                tag.models |= fold.predictions.models
            self.store.put(op.result, tag)
            return
        tag.scores = sum(fold.score for fold in folds)
        if op.name == "cross_validate":
            columns = [column for name, column in op.result.items() if name.startswith("test_")]
        else:
            columns = [
                op.result if op.name == "cross_val_score" else op.result[1 + (op.name == "learning_curve")]
            ]
        for column in columns:
            self.store.put(column, tag)


class ImbalancedLearn(ScikitLearn):
    """Samplers drop, copy or invent rows."""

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
