"""Records fitting, predicting and scoring, as the adapters describe them."""

from typing import Any

import numpy as np

from protocol_audit.checks.records import TABLE_SHIFT, UNKNOWN, Array, Fit, Labels, known
from protocol_audit.checks.watch import frames
from protocol_audit.checks.watch.adapter import Adapter, for_call, for_value
from protocol_audit.checks.watch.evaluations import anchors_of
from protocol_audit.checks.watch.flow import Flow
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.tags import (
    EMPTY,
    FRESH,
    FROM_TARGET,
    OF_ROWS,
    PREDICTED,
    Tag,
    influence,
    merge,
    unknown_rows,
)
from protocol_audit.checks.watch.values import digest, kind, length, plain, shape

_NO_LABELS = Labels(np.zeros(1), unknown_rows(1))
# Only whether there are any matters, so a loop need not add more.
_MOST_UNSCORED = 50


class Models:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.state, self.store = flow, flow.state, flow.store
        self._held: dict[int, tuple[Any, Any, Any]] = {}

    def hold(self, dataset: Any, features: Any, labels: Any) -> None:
        """Remember the features and labels inside an object."""
        self._held[id(dataset)] = (dataset, features, labels)

    def holds(self, value: Any) -> bool:
        return id(value) in self._held

    def unpack(self, features: Any, labels: Any = None) -> tuple[Any, Any]:
        return self._held[id(features)][1:] if id(features) in self._held else (features, labels)

    def fit(self, op: Op, estimator: Any) -> Tag:
        """Record a call that learns, and return the tag of the fitted estimator."""
        features, truth = self.unpack(*for_call(op).training_data(op))
        features_tag, truth_tag = self.store.of(features) or EMPTY, self.store.of(truth)
        finder = self.flow.finder
        labels = None if length(truth) is None else finder.given(truth, truth_tag, features_tag.columns)
        tag = self.record(op, estimator, features_tag, labels, truth_tag or EMPTY)
        checksum = self.state.log_step(op.site, "fit", [features, truth, self._watched(estimator, op)])
        if tag.fit is not None:
            fit = self.state.trace.fits[tag.fit]
            fit.digest, fit.feature_digest = checksum, digest(features) if fit.kind == "search" else 0
        self.store.put(estimator, tag)
        if op.name in ("fit_transform", "fit_predict") and features_tag.size == length(op.result):
            inputs = [(features, features_tag), (estimator, tag)]
            made = influence(features_tag.but(fields=None), [tag])
            self.store.put(op.result, frames.with_columns(made, op.result, inputs))
        return tag

    def labelled_data(self, op: Op) -> tuple[Any, Any] | None:
        """The features and the labels among the arguments of a method that no adapter knows."""
        data = [v for v in op.operands[1:] if self.holds(v) or (self.store.of(v) or EMPTY).size > 1]
        features, labels = self.unpack(*data[:2]) if data else (None, None)
        return None if labels is None else (features, labels)

    def answers(self, op: Op) -> int | None:
        """A checksum of what a model predicts for the rows that such a method is given, or 0 if nothing."""
        if (data := self.labelled_data(op)) is None:
            return None
        try:
            return digest(for_value(op.receiver).predict(op.receiver, data[0]))
        except Exception:  # it is not fitted, which each library says in its own way
            return 0

    def fit_unseen(self, op: Op) -> None:
        """Record a method that no adapter knows as a fit. From which rows it has learned is not certain."""
        if (data := self.labelled_data(op)) is None:
            return
        call = Op(op.site, "fit", op.receiver, data, module=op.module)
        if (number := self.fit(call, op.receiver).fit) is not None:
            self.state.trace.fits[number].certain = False

    def record(self, op: Op, estimator: Any, features: Tag, labels: Labels | None, truth: Tag) -> Tag:
        """Add a fit to the trace, and return the tag of the fitted estimator."""
        adapter, fits = _adapter(estimator, op), self.state.trace.fits
        role = adapter.role(estimator, labels is not None, op.name)
        if role == "preparation":
            labels = None
        if labels is not None and _are_true_labels(labels, truth):
            self.flow.finder.learn(labels, truth)
        watched = [self.store.of(value) or EMPTY for value in self._watched(estimator, op)]
        sources = [features, truth.but(fits=0, steps=0), *watched, *self._settings(op, estimator)]
        tag = merge((), sources).but(scores=0, picked_at=None)
        tag.steps |= 1 << op.site
        if role is None:
            return tag
        name = f"{op.package}.{op.name}" if op.name == "cv" else type(estimator).__name__
        fit = Fit(op.site, name, role, self.state.now(), features.rows, labels)
        fit.anchors = anchors_of(features, labels)
        fit.copied_at = features.copied_at if truth.copied_at is None else truth.copied_at
        _add_settings(fit, op, estimator, watched)
        fits.append(fit)
        return tag.but(fit=len(fits) - 1, fits=tag.fits | 1 << (len(fits) - 1))

    def _settings(self, op: Op, estimator: Any) -> list[Tag]:
        """A refit forgets earlier data, but not what chose the estimator's settings."""
        earlier = self.store.own(estimator) or EMPTY
        given = self.store.leaves(op.args[:1]) if op.name == "train" else []
        return [*(tag for _, tag in given), earlier.but(fits=0 if earlier.fit is not None else earlier.fits)]

    def _watched(self, estimator: Any, op: Op) -> list[Any]:
        """The labels of the rows that a fit is given for monitoring."""
        return [self.unpack(*pair)[1] for pair in _adapter(estimator, op).validation_data(estimator, op)]

    def predicted(self, site: int, estimator: Tag, features: Tag, size: int) -> Tag:
        rows = features.rows if features.size == size else unknown_rows(size)
        tag = merge([features.but(rows=rows, parts=None, scores=0)], [estimator])
        tag.models = 0 if estimator.fit is None else 1 << estimator.fit
        tag.flags = tag.flags & OF_ROWS & ~FRESH | PREDICTED
        tag.steps |= 1 << site
        if not len(known(rows)) and (features.columns | features.learned) & self.flow.finder.targets:
            tag.flags |= FROM_TARGET
        return tag

    def predict(self, op: Op, estimator: Any, by_library: bool = True) -> None:
        features = self.unpack(op.argument(0, "X", "data", "x"))[0]
        own, size = self.store.own(estimator), length(op.result)
        if size is None or kind(op.result) == "tuple":
            return self.flow.follow(op)
        if own is None and by_library:
            self.state.trace.loaded_model = op.site
        inner = self.store.of(op.result) or EMPTY
        if inner.flags & PREDICTED and not by_library:
            return None
        given = self.store.of(features) or merge((), [tag for _, tag in self.store.leaves([features])])
        given = self.flow.finder.without_labels(features, given)
        size = 1 if given.size == 1 else size  # one row's result may have a number for each class
        settings = [tag for _, tag in self.store.leaves([*op.args[1:], *op.kwargs.values()])]
        tag = influence(self.predicted(op.site, own or EMPTY, given, size), [inner, *settings])
        if by_library and op.name == "predict":
            tag.margins = margins(estimator, features)
        self._note_unscored(tag)
        self.store.put(op.result, tag)
        return None

    def _note_unscored(self, tag: Tag) -> None:
        trace = self.state.trace
        if not tag.models or len(trace.unscored) > _MOST_UNSCORED:
            return
        fit = trace.fits[tag.models.bit_length() - 1]
        unseen = np.setdiff1d(known(tag.rows), known(fit.feature_rows), assume_unique=True)
        if len(unseen) and fit.labels is not None:
            tables = self.flow.sources.tables
            table = tables[int(unseen[0] >> TABLE_SHIFT)]
            same_table = unseen[0] >> TABLE_SHIFT in known(fit.feature_rows) >> TABLE_SHIFT
            if same_table or any(column.bit & self.flow.finder.targets for column in table.columns):
                trace.unscored.append(unseen)

    def score(self, op: Op, estimator: Any, features: Any, truth: Any) -> None:
        """Record `estimator.score(X, y)` and its relatives, which keep their predictions to themselves."""
        predictions = for_value(estimator).predict(estimator, features)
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

    def kept_score(self, op: Op) -> bool:
        """Record a score, or a table of them, that a search or early stopping kept from its own choosing."""
        adapter, estimator = for_value(op.receiver), self.store.own(op.receiver)
        if estimator is None or estimator.fit is None:
            return False
        fit, is_table = self.state.trace.fits[estimator.fit], op.name in adapter.score_tables
        many = fit.stopped_by is not None if fit.candidates is None else len(fit.candidates) > 1
        tag = self.search_score(op, estimator, chosen=many and not is_table)
        if is_table:
            for column in adapter.score_columns(op.result):
                self.store.put(column, tag)
        else:
            self.finish_score(op, tag)
        return True

    def search_score(self, op: Op, estimator: Tag, chosen: bool) -> Tag:
        """Record an evaluation that a library made while it fitted, and return the tag of its score."""
        assert estimator.fit is not None
        fit = self.state.trace.fits[estimator.fit]
        labels = fit.labels if fit.watched is None else Labels(np.zeros(len(fit.watched)), fit.watched)
        if labels is None or (labels.rows == UNKNOWN).all():
            labels = _NO_LABELS
        tag = estimator.but(models=1 << estimator.fit, flags=PREDICTED)
        bit = self.flow.scores.record(op.site, op.name, labels, None, tag, chosen=chosen)
        return estimator.but(scores=bit)


def _adapter(estimator: Any, op: Op) -> Adapter:
    return for_call(op) if op.name in for_call(op).trainers else for_value(estimator)


def _are_true_labels(labels: Labels, tag: Tag) -> bool:
    """A fit may also be given another model's residuals or guesses, which say nothing of the target."""
    return tag is not EMPTY and not tag.scores and bool(labels.columns or not tag.models)


def _add_settings(fit: Fit, op: Op, estimator: Any, watched: list[Tag]) -> None:
    """Note how an estimator was told to learn."""
    adapter = _adapter(estimator, op)
    if rows := [tag.rows for tag in watched if tag.rows is not None]:
        fit.watched = np.concatenate(rows)
    if watched and (deciding := adapter.stops_on(estimator, op)) is not None:
        fit.stopped_by = np.concatenate([known(tag.rows) for tag in watched[deciding]])
    fit.weighted = any("weight" in name and _has_zeros(value) for name, value in op.kwargs.items())
    own = getattr(estimator, "__dict__", {}).items()
    fit.settings = digest([value for name, value in own if name.strip("_") == name and not shape(value)])
    if fit.kind == "search":
        fit.candidates = adapter.candidates(estimator)


def margins(estimator: Any, features: Any) -> Array | None:
    for name in ("decision_function", "predict_proba"):
        if hasattr(estimator, name):
            try:
                return plain(getattr(estimator, name)(features))
            except Exception:  # the script never asked for this output, so it need not exist
                return None
    return None


def _has_zeros(weights: Any) -> bool:
    return length(weights) is not None and bool((plain(weights) == 0).any())
