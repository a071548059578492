"""scikit-learn: the folds inside `cross_val_score` and its relatives."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from protocol_audit.checks.records import Rows
from protocol_audit.checks.watch.models import Models, margins
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.replay import GLOBAL_GENERATOR
from protocol_audit.checks.watch.splitting import adopt
from protocol_audit.checks.watch.tags import EMPTY, Tag, influence, merge, select

VALIDATORS = {"cross_val_score", "cross_validate", "cross_val_predict", "validation_curve", "learning_curve"}


@dataclass
class Fold:
    estimator: Tag
    predictions: Tag
    test: Rows
    score: int = 0


class Folds:
    def __init__(self, models: Models) -> None:
        self.models, self.flow, self.store = models, models.flow, models.store
        self._folds: list[Fold] = []

    def begin(self, op: Op) -> None:
        adopt(self.flow, op, 1)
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
