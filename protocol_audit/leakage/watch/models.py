"""Understands fitting, predicting and scoring, in any library that follows scikit-learn's names."""

from typing import Any

import numpy as np

from protocol_audit.leakage.records import TABLE_SHIFT, UNKNOWN, Array, Fit, Labels, Rows, known
from protocol_audit.leakage.watch.flow import Flow
from protocol_audit.leakage.watch.preparation import learns_from
from protocol_audit.leakage.watch.state import Op
from protocol_audit.leakage.watch.tags import (
    EMPTY,
    FRESH,
    LAGGED,
    OF_ROWS,
    PREDICTED,
    Tag,
    has_repeats,
    influence,
    merge,
    select,
    unknown_rows,
)
from protocol_audit.leakage.watch.values import inherits, kind, length, match_rows, plain, row_hashes

FITS = {"fit", "partial_fit", "fit_transform", "fit_predict", "fit_resample"}
PREDICTS = {
    *("predict", "predict_proba", "predict_log_proba", "decision_function", "inplace_predict"),
    *("score_samples", "forecast"),
}
BOOSTERS = ("xgboost", "lightgbm", "catboost")
_TABLES = ("cv_results_", "evals_result", "evals_result_")
CHOSEN_SCORES = {"best_score_", "best_score", *_TABLES}
_NO_LABELS = Labels(np.zeros(1), unknown_rows(1))


class Models:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.state, self.store = flow, flow.state, flow.store
        self._held: dict[int, tuple[Any, Any, Any]] = {}

    def hold(self, op: Op) -> None:
        """Remember the features and labels inside a DMatrix, a Dataset or a Pool."""
        features = op.argument(0, "data")
        self._held[id(op.result)] = (op.result, features, op.argument(1, "label"))

    def hold_regression(self, op: Op) -> None:
        """statsmodels takes its data when the model is made, as two arrays or as a formula and a frame."""
        truth, features = op.argument(0, "endog", "formula"), op.argument(1, "exog", "data")
        if kind(truth) == "text":
            name = op.result.endog_names
            if kind(features) != "frame" or kind(name) != "text" or name not in features:
                return
            truth, fields = features[name], (self.store.of(features) or EMPTY).fields or {}
            self.store.put(truth, fields.get(name, EMPTY))
        self._held[id(op.result)] = (op.result, features, truth)

    def holds(self, value: Any) -> bool:
        return id(value) in self._held

    def _rounds(self, op: Op, tag: Tag) -> None:
        """A booster's own cross-validation is a search over the number of rounds."""
        assert tag.fit is not None
        fit = self.state.trace.fits[tag.fit]
        fit.name, fit.candidates = f"{op.package}.cv", None
        bit = self.flow.scores.record(
            op.site, "cv", fit.labels or _NO_LABELS, None, tag.but(models=1 << tag.fit)
        )
        self.store.put(op.result, tag.but(scores=bit))

    def held_labels(self, op: Op) -> None:
        if (tag := self.store.of(self._unpack(op.receiver)[1])) is not None:
            self.store.put(op.result, tag)

    def _unpack(self, features: Any, labels: Any = None) -> tuple[Any, Any]:
        return self._held[id(features)][1:] if id(features) in self._held else (features, labels)

    def fit(self, op: Op) -> None:
        trains = op.name in ("train", "cv")
        estimator = op.result if trains else op.receiver
        first = op.argument(1, "dtrain", "train_set") if trains else op.argument(0, "X", "x")
        first = op.receiver if op.package == "statsmodels" else first
        features, truth = self._unpack(first, op.argument(1, "y", "Y"))
        features_tag, truth_tag = self.store.of(features) or EMPTY, self.store.of(truth)
        finder = self.flow.finder
        labels = None if length(truth) is None else finder.given(truth, truth_tag, features_tag.columns)
        tag = self.record(op.site, estimator, features_tag, labels, truth_tag, op)
        checksum = self.state.log_step(op.site, "fit", [features, truth, self._watched(op)])
        if tag.fit is not None:
            self.state.trace.fits[tag.fit].digest = checksum
        self.store.put(estimator, tag)
        if op.package == "statsmodels":
            self.store.put(op.result, tag)
            self.store.put(getattr(op.result, "_results", op.result), tag)
        elif op.name == "cv":
            self._rounds(op, tag)
        if op.name == "fit_resample":
            self._resampled(op, tag)
        elif op.name in ("fit_transform", "fit_predict") and features_tag.size == length(op.result):
            self.store.put(op.result, influence(features_tag.but(fields=None), [tag]))

    def record(
        self, site: int, estimator: Any, features: Tag, labels: Labels | None, truth: Tag | None, op: Op
    ) -> Tag:
        """Add a fit to the trace, and return the tag of the fitted estimator."""
        fits, earlier = self.state.trace.fits, self.store.own(estimator) or EMPTY
        role = _role(estimator, labels is not None, op.name)
        if role == "preparation":
            labels = None
        if (
            labels is not None
            and truth is not None
            and not truth.scores
            and (labels.columns or not truth.models)
        ):
            self.flow.finder.learn(labels, truth)
        watched = [self.store.of(value) or EMPTY for value in self._watched(op)]
        settings = [tag for _, tag in self.store.leaves(op.args[:1])] if op.name == "train" else []
        # A refit forgets earlier data, but not what chose the estimator's settings.
        settings.append(earlier.but(fits=0 if earlier.fit is not None else earlier.fits))
        tag = merge((), [features, (truth or EMPTY).but(fits=0, steps=0), *watched, *settings]).but(
            scores=0, picked_at=None
        )
        tag.steps |= 1 << site
        if role is None:
            return tag
        fit = Fit(site, type(estimator).__name__, role, self.state.now(), features.rows, labels)
        rows = [other.rows for other in watched if other.rows is not None]
        fit.watched = np.concatenate(rows) if rows else None
        fit.stopped_by = _deciding_rows(estimator, op, watched)
        fit.weighted = any("weight" in name and _has_zeros(value) for name, value in op.kwargs.items())
        fit.copied_at = (truth or EMPTY).copied_at
        if role == "search":
            results = getattr(estimator, "cv_results_", {})
            fit.candidates = next((plain(v) for k, v in results.items() if k.startswith("mean_test")), None)
        fits.append(fit)
        return tag.but(fit=len(fits) - 1, fits=tag.fits | 1 << (len(fits) - 1))

    def _watched(self, op: Op) -> list[Any]:
        """The labels of the rows that a fit is given for monitoring."""
        found = [value for name, value in op.kwargs.items() if name.endswith(("y_val", "eval_y"))]
        found = [item for value in found for item in (value if type(value) is tuple else [value])]
        for name, value in op.kwargs.items():
            if name.endswith(("eval_set", "valid_sets", "evals", "validation_data")) and value is not None:
                for entry in value if kind(value) == "list" else [value]:
                    pair = entry if kind(entry) in ("tuple", "list") else (entry, None)
                    found.append(self._unpack(*pair[:2])[1])
        return found

    def _resampled(self, op: Op, sampler: Tag) -> None:
        features = op.argument(0, "X")
        positions = getattr(op.receiver, "sample_indices_", None)
        if positions is None:
            positions = match_rows(row_hashes(plain(op.result[0])), row_hashes(plain(features)))
        copied_at = op.site if has_repeats(positions) else None
        for old, new in zip((features, op.argument(1, "y")), op.result, strict=False):
            tag = self.store.of(old)
            if tag is not None and tag.size == length(old):
                self.store.put(new, influence(select(tag, np.asarray(positions), copied_at), [sampler]))

    def predicted(self, site: int, estimator: Tag, features: Tag, size: int) -> Tag:
        rows = features.rows if features.size == size else unknown_rows(size)
        tag = merge([features.but(rows=rows, parts=None, scores=0)], [estimator])
        tag.models = 0 if estimator.fit is None else 1 << estimator.fit
        tag.flags = tag.flags & OF_ROWS & ~FRESH | PREDICTED
        tag.steps |= 1 << site
        if not len(known(rows)) and (features.columns | features.learned) & self.flow.finder.targets:
            tag.flags |= LAGGED  # windows cut from the target
        return tag

    def predict(self, op: Op, estimator: Any, by_library: bool = True) -> None:
        features = self._unpack(op.argument(0, "X", "data", "x"))[0]
        own, size = self.store.own(estimator), length(op.result)
        if size is None or kind(op.result) == "tuple":
            return self.flow.follow(op)
        if own is None and by_library and op.package != "statsmodels":
            self.state.trace.loaded_model = op.site
        inner = self.store.of(op.result) or EMPTY
        if inner.flags & PREDICTED and not by_library:
            return None
        given = self.store.of(features) or merge((), [tag for _, tag in self.store.leaves([features])])
        given = self.flow.finder.without_labels(features, given)
        settings = [tag for _, tag in self.store.leaves([*op.args[1:], *op.kwargs.values()])]
        tag = influence(self.predicted(op.site, own or EMPTY, given, size), [inner, *settings])
        if by_library and op.name == "predict":
            tag.margins = margins(estimator, features)
        self._note_unscored(tag)
        self.store.put(op.result, tag)
        return None

    def _note_unscored(self, tag: Tag) -> None:
        trace = self.state.trace
        if not tag.models or len(trace.unscored) > 50:
            return
        fit = trace.fits[tag.models.bit_length() - 1]
        unseen = np.setdiff1d(known(tag.rows), known(fit.feature_rows))
        if len(unseen) and fit.labels is not None:
            tables = self.flow.sources.tables
            table = tables[int(unseen[0] >> TABLE_SHIFT)]
            same_table = unseen[0] >> TABLE_SHIFT in known(fit.feature_rows) >> TABLE_SHIFT
            if same_table or any(bit & self.flow.finder.targets for bit, _ in table.columns):
                trace.unscored.append(unseen)

    def score(self, op: Op, estimator: Any, features: Any, truth: Any) -> None:
        """Record `estimator.score(X, y)` and its relatives, which keep their predictions to themselves."""
        predictions = estimator.predict(features)
        self.predict(Op(op.site, "predict", estimator, (features,), result=predictions), estimator)
        tag = self.flow.scores.compare(op.site, op.name, truth, predictions)
        self.finish_score(op, tag)

    def finish_score(self, op: Op, tag: Tag) -> None:
        if isinstance(op.result, float):
            # A new object, since a library may return one constant for every perfect score.
            op.result = op.result * 1.0
        inputs = [(op.result, tag)]
        if kind(op.result) == "text":
            self.store.put(op.result, tag)
        else:
            op.result = self.flow.attach(Op(op.site, "score"), op.result, tag, inputs)

    def chosen_score(self, op: Op, estimator: Tag) -> None:
        """Record a score that a search or early stopping kept from its own choosing."""
        assert estimator.fit is not None
        fit = self.state.trace.fits[estimator.fit]
        labels = fit.labels
        if fit.watched is not None:
            labels = Labels(np.zeros(len(fit.watched)), fit.watched)
        if labels is None or (labels.rows == UNKNOWN).all():
            labels = _NO_LABELS
        many = fit.stopped_by is not None if fit.candidates is None else len(fit.candidates) > 1
        tag = estimator.but(models=1 << estimator.fit, flags=PREDICTED)
        chosen = many and op.name not in _TABLES
        bit = self.flow.scores.record(op.site, op.name, labels, None, tag, chosen=chosen)
        tag = estimator.but(scores=bit)
        if op.name not in _TABLES:
            self.finish_score(op, tag)
        elif op.name == "cv_results_":
            for name, column in op.result.items():
                if "test" in name and not name.startswith("rank"):
                    self.store.put(column, tag)
        else:
            for curves in op.result.values():
                for curve in curves.values():
                    self.store.put(curve, tag)


def margins(estimator: Any, features: Any) -> Array | None:
    for name in ("decision_function", "predict_proba"):
        if hasattr(estimator, name):
            try:
                return plain(getattr(estimator, name)(features))
            except Exception:  # the script never asked for this output, so it need not exist
                return None
    return None


def _role(estimator: Any, has_labels: bool, method: str) -> Any:
    if method == "cv":
        return "search"
    if method == "fit_resample":
        return None if inherits(estimator, "RandomUnderSampler", "RandomOverSampler") else "sampler"
    if hasattr(estimator, "best_params_") or inherits(estimator, "BaseSearchCV"):
        return "search"
    if (
        has_labels
        and hasattr(estimator, "predict")
        and not inherits(estimator, "ClusterMixin", "OutlierMixin")
    ):
        unsupervised = inherits(estimator, "DensityMixin")
        return "preparation" if unsupervised else "model"
    learned = learns_from(estimator)
    return "preparation" if learned == "supervised" and not has_labels else learned


def _deciding_rows(estimator: Any, op: Op, watched: list[Tag]) -> Rows | None:
    """The watched rows that can stop a fit early, or None if it runs to its end."""
    callbacks = op.kwargs.get("callbacks") or getattr(estimator, "callbacks", None) or ()
    settings = {**getattr(estimator, "__dict__", {}), **op.kwargs}
    by_callback = any("earlystop" in type(callback).__name__.lower() for callback in callbacks)
    by_setting = any(name.startswith("early_stopping") and value for name, value in settings.items())
    if not watched or not (by_callback or by_setting):
        return None
    if op.package == "xgboost" and not by_callback:
        watched = watched[-1:]  # it only logs the others
    return np.concatenate([known(tag.rows) for tag in watched])


def _has_zeros(weights: Any) -> bool:
    return length(weights) is not None and bool((plain(weights) == 0).any())
