"""Looks inside scikit-learn's splitting and cross-validation helpers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from protocol_audit.leakage.records import Rows
from protocol_audit.leakage.watch.models import Models, margins
from protocol_audit.leakage.watch.state import Op
from protocol_audit.leakage.watch.tags import EMPTY, Tag, has_repeats, influence, merge, select, unknown_rows
from protocol_audit.leakage.watch.values import length

VALIDATORS = {"cross_val_score", "cross_validate", "cross_val_predict", "validation_curve", "learning_curve"}
SPLITTERS = {"train_test_split", "shuffle", "resample"}


@dataclass
class Fold:
    estimator: Tag
    predictions: Tag
    test: Rows
    score: int = 0


class Folds:
    def __init__(self, models: Models) -> None:
        self.models, self.flow, self.store = models, models.flow, models.store
        self.running: Op | None = None
        self._folds: list[Fold] = []

    def adopt(self, op: Op, first: int) -> None:
        """Data that was never seen to be loaded, such as a plain list, starts here."""
        late = self.flow.state.at_work
        op.args = tuple(
            self.flow.sources.register(op.site, value, late=late)
            if at >= first and self.store.of(value) is None
            else value
            for at, value in enumerate(op.args)
        )

    def split(self, op: Op, run: Callable[..., Any]) -> Any:
        """Split the rows' positions along with the data."""
        self.adopt(op, 0)
        size = length(op.args[0]) if op.args else None
        if size is None:
            return run(*op.args, **op.kwargs)
        if op.name == "resample" and op.kwargs.get("stratify") is not None:
            op.kwargs["stratify"] = self.flow.replay.strata(op.kwargs["stratify"])
        pieces = run(*op.args, np.arange(size), **op.kwargs)
        each = 2 if op.name == "train_test_split" else 1
        pieces, positions = pieces[:-each], pieces[-each:]
        for at, piece in enumerate(pieces):
            tag, taken = self.store.of(op.args[at // each]), positions[at % each]
            if tag is not None and tag.size == size:
                self.store.put(piece, select(tag, taken, op.site if has_repeats(taken) else None))
            elif tag is not None:
                self.store.put(piece, tag.but(rows=unknown_rows(len(taken)), parts=None, fields=None))
        tag, splits = self.store.of(op.args[-1]), self.flow.state.trace.splits
        if each == 2 and tag is not None and tag.rows is not None and tag.size == size and len(splits) < 200:
            splits.append((tag.rows[positions[0]], tag.rows[positions[1]]))
        return pieces[0] if len(pieces) == 1 else pieces

    def begin(self, op: Op) -> None:
        self.adopt(op, 1)
        self.running, self._folds = op, []

    def fold(self, run: Callable[..., Any], estimator: Any, X: Any, y: Any, *args: Any, **kwargs: Any) -> Any:
        """Stands in for scikit-learn's function that fits and scores one fold."""
        op, self.running = self.running, None
        try:
            if op is not None:
                self.flow.replay.randomness(op.site, np.random.mtrand._rand)
            result = run(estimator, X, y, *args, **kwargs)
        finally:
            self.running = op
        if op is not None and y is not None and not (isinstance(result, dict) and result.get("fit_error")):
            train, test = (kwargs["train"], kwargs["test"]) if "test" in kwargs else args[:2]
            try:
                self._record(op, estimator, (X, y), np.asarray(train), np.asarray(test), result)
            except Exception as error:
                self.flow.state.fault(op.site, error)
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
        settings = self.store.own(op.argument(0, "estimator")) or EMPTY
        fitted = self.models.record(
            op.site, estimator, select(features, train), labels[0], select(truth, train), Op(op.site, "fit")
        )
        fitted = influence(fitted, [settings.but(fits=0) if settings.fit is not None else settings]).but(
            fit=fitted.fit
        )
        self.store.put(estimator, fitted)
        fold = Fold(fitted, self.models.predicted(op.site, fitted, select(features, test), len(test)), test)
        self._folds.append(fold)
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
