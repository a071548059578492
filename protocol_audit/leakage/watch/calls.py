"""Sorts the script's calls into fits, predictions, metrics, outputs and the rest."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from protocol_audit.leakage.watch import frames, outputs
from protocol_audit.leakage.watch.flow import Flow
from protocol_audit.leakage.watch.folds import SPLITTERS, VALIDATORS, Folds
from protocol_audit.leakage.watch.models import BOOSTERS, FITS, PREDICTS, Models
from protocol_audit.leakage.watch.patches import Patches
from protocol_audit.leakage.watch.replay import is_generator
from protocol_audit.leakage.watch.sources import file_identity, path_in
from protocol_audit.leakage.watch.state import Op
from protocol_audit.leakage.watch.tags import (
    CURVE,
    EMPTY,
    PRECISION_RECALL,
    Tag,
    influence,
    merge,
    select,
    single,
)
from protocol_audit.leakage.watch.values import TABULAR, inherits, kind, length

_TRUTH = ("y_true", "y", "labels_true", "y1")
_PREDICTIONS = ("y_pred", "y_score", "y_prob", "y_proba", "labels_pred", "pred_decision", "y2")
_CURVES = {"roc_curve": CURVE, "det_curve": CURVE, "precision_recall_curve": CURVE | PRECISION_RECALL}
_OPAQUE = FITS | PREDICTS | VALIDATORS | {"score", "transform", "train", "evaluate"}
_APPLIES = {"apply", "map", "transform", "apply_along_axis"}
_LANES = {"zip": None, "enumerate": 1, "iterrows": 1}


class Calls:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.state, self.store = flow, flow.state, flow.store
        self.models = Models(flow)
        self.folds = Folds(self.models)
        self.patches = Patches(self.folds)

    def make(self, op: Op, callee: Any, run: Callable[..., Any], by_user: bool) -> Any:
        """Carry out a call, and observe it."""
        state = self.state
        self.patches.refresh()
        state.site = op.site
        if op.package == "sklearn" and op.name in SPLITTERS:
            self.flow.replay.randomness(op.site, np.random.mtrand._rand)
            return self.folds.split(op, run)
        opaque = op.name in _OPAQUE and not by_user and op.package not in ("pandas", "builtins", "torch")
        try:
            self._prepare(op, opaque)
        except Exception as error:
            state.fault(op.site, error)
        state.paused, outer, conditions = opaque, state.yielded, state.conditions
        applies = op.name in _APPLIES and any(callable(value) for value in op.args)
        state.conditions = touched = {} if applies else conditions
        consumed = next((value for value in op.args if inspect.isgenerator(value)), None)
        if consumed is not None and consumed.__name__ != "<genexpr>":
            state.yielded = []
            self.store.adopt_items(consumed, state.yielded)
        try:
            op.result = run(*op.args, **op.kwargs)
        finally:
            state.paused, state.yielded, state.conditions = False, outer, conditions
            if opaque:
                self.folds.running = None
        try:
            state.paused = True
            self._observe(op, callee, by_user)
            if applies and touched and (tag := self.store.own(op.result)) is not None:
                self.store.put(op.result, influence(tag, touched.values()))
        except Exception as error:
            state.fault(op.site, error)
        finally:
            state.paused = False
        return op.result

    def _prepare(self, op: Op, opaque: bool) -> None:
        generators = [value for value in op.operands if is_generator(value)]
        if (opaque and op.name not in PREDICTS) or (op.name == "sample" and op.package == "pandas"):
            own = getattr(op.receiver, "random_state", None) if opaque else None
            generators += [np.random.mtrand._rand, *([own] if is_generator(own) else [])]
        for generator in generators:
            self.flow.replay.randomness(op.site, generator)
        if op.name in VALIDATORS and op.package == "sklearn":
            self.folds.begin(op)
        elif op.name == "apply" and inherits(op.receiver, "GroupBy") and op.args and callable(op.args[0]):
            op.args = (self._on_groups(op, op.args[0]), *op.args[1:])
        elif opaque and op.name in FITS:
            self.folds.adopt(op, 0)
        elif op.kwargs.get("inplace") is True and kind(op.receiver) in ("frame", "series"):
            op.before = op.receiver.copy()
        elif op.name == "shuffle" and op.args and self.store.of(op.args[0]) is not None:
            op.before = copy.copy(op.args[0])

    def _on_groups(self, op: Op, function: Callable[..., Any]) -> Callable[..., Any]:
        """The function of a group-by's `apply`, with each group tagged and each result noted."""
        tag, returned = self.store.own(op.receiver), list[Tag]()

        def watched(group: Any, *args: Any, **kwargs: Any) -> Any:
            if tag is not None and tag.rows is not None:
                positions = frames.positions_in(op.receiver.obj, group, index_kept=True)
                self.store.put(group, frames.fit_columns(select(tag, positions), group))
            result = function(group, *args, **kwargs)
            returned.extend(found for _, found in self.store.leaves([result]) if found.rows is None)
            return result

        self.store.adopt_items(watched, returned)
        return watched

    def _observe(self, op: Op, callee: Any, by_user: bool) -> None:
        name, models = op.name, self.models
        if by_user or inherits(callee, "Module"):
            if name in PREDICTS or (
                inherits(callee, "Module") and op.package == "torch" and len(op.args) == 1
            ):
                return models.predict(op, op.receiver, by_library=False)
            if by_user:
                return None
        if kind(op.receiver) == "list" and name in ("append", "extend", "sort", "reverse", "insert", "clear"):
            return self._change_list(op)
        if name in VALIDATORS and op.package == "sklearn":
            return self.folds.finish(op)
        if op.package in BOOSTERS and name in ("DMatrix", "QuantileDMatrix", "Dataset", "Pool"):
            return models.hold(op)
        if name == "evals_result" and (tag := self.store.own(op.receiver)) and tag.fit is not None:
            return models.chosen_score(op, tag)
        if op.package in BOOSTERS and name == "get_label":
            return models.held_labels(op)
        if op.package in BOOSTERS and name in ("train", "cv"):
            return models.fit(op)
        if op.package == "statsmodels" and name not in FITS and hasattr(op.result, "endog_names"):
            models.hold_regression(op)
        if kind(op.receiver) == "other":
            if name in FITS and (
                models.holds(op.receiver) if op.package == "statsmodels" else op.operands[1:]
            ):
                return models.fit(op)
            if name in PREDICTS:
                return models.predict(op, op.receiver)
            if name in ("score", "evaluate") and op.argument(1, "y") is not None:
                return models.score(op, op.receiver, op.argument(0, "X", "x"), op.argument(1, "y"))
        if op.module.startswith(("sklearn.metrics", "imblearn.metrics")) and self._metric(op):
            return None
        if outputs.is_output(op) or outputs.is_drawing(op):
            return self._output(op)
        if op.before is not None:
            return self._changed_in_place(op)
        self.flow.follow(op)
        return self._lanes(op) if name in _LANES or name in ("itertuples", "iter", "tqdm") else None

    def _metric(self, op: Op) -> bool:
        estimator = op.argument(0, "estimator")
        if hasattr(estimator, "predict") and op.argument(2, *_TRUTH) is not None:
            self.models.score(op, estimator, op.argument(1, "X"), op.argument(2, *_TRUTH))
        else:
            truth, predictions = op.argument(0, *_TRUTH), op.argument(1, *_PREDICTIONS)
            unrelated = op.name == "auc" or "pairwise" in op.module or "_unsupervised" in op.module
            if unrelated or not length(truth) or length(truth) != length(predictions):
                return False
            tag = self.flow.scores.compare(op.site, op.name, truth, predictions)
            if op.name in _CURVES:
                for curve in op.result[:2]:
                    self.store.put(curve, tag.but(flags=_CURVES[op.name]))
                self.store.put(op.result[2], tag.but(scores=0))
            else:
                self.models.finish_score(op, tag)
        if outputs.is_drawing(op):
            outputs.report(self.state, op.site, [], self.store.leaves([op.result]), drawn=True)
        return True

    def _output(self, op: Op) -> None:
        drawn = outputs.is_drawing(op)
        inputs = self.store.leaves(op.operands)
        titled = drawn and any(tag.claims for _, tag in inputs)
        outputs.report(self.state, op.site, op.operands, inputs, drawn and not titled)
        if not drawn and inputs and (path := path_in(op)) is not None:
            tags = [tag for _, tag in inputs]
            saved = tags[0] if len(tags) == 1 else merge((), tags)
            self.flow.sources.saved[file_identity(path)] = saved

    def _changed_in_place(self, op: Op) -> None:
        target, returned = op.receiver if op.name != "shuffle" else op.args[0], op.result
        if kind(target) == "list":
            tag = self.store.of(target) or EMPTY
            if tag.size == len(target):
                at = {id(item): position for position, item in enumerate(op.before)}
                positions = [at[id(item)] if len(at) == len(target) else -1 for item in target]
                self.store.forget(target)
                self.store.put(target, select(tag, np.array(positions)))
            return
        op.result = target
        self.flow.follow(op, in_place=True)
        op.result = returned

    def _change_list(self, op: Op) -> None:
        items, store = op.receiver, self.store
        if op.name == "append":
            if self.state.filled is not None:
                self.state.filled[id(items)] = items
            value = op.args[0]
            tag = store.of(value) or store.record(value)
            if tag is not None:
                store.remember_items(items, [tag], len(items) - 1)
        elif op.name == "extend":
            added, size = store.of(op.args[0]), length(op.args[0])
            if added is not None and added.size == size:
                added = self.flow.selection.as_piece(op.site, added)
                store.remember_items(items, [single(added, at) for at in range(size)], len(items) - size)
            elif added is not None and size:
                for position, value in enumerate(items[-size:]):
                    self.flow.element(op.site, value, added, position)
        else:
            self.flow.numbers.note_choice(op, store.leaves([items]))
            store.forget(items)

    def _lanes(self, op: Op) -> None:
        """Let an iterator carry the tags of the columns that it walks along."""
        walked = op.operands if op.name == "zip" else op.operands[:1]
        tags = [
            None if kind(value) == "frame" and op.receiver is None else self.store.of(value)
            for value in walked
        ]
        if not any(tag is not None and (tag.size or tag.fields) for tag in tags):
            return
        scores = (self.store.own(op.result) or EMPTY).scores if op.name == "zip" else 0
        if op.name in _LANES:
            lanes = {_LANES[op.name] or at: tag for at, tag in enumerate(tags) if tag is not None}
            rows = next((tag.rows for tag in lanes.values() if tag.size), None)
            self.store.put(op.result, Tag(rows, scores=scores, fields=lanes))
        elif tags[0] is not None:
            self.store.put(op.result, tags[0].but(fields=None) if kind(walked[0]) in TABULAR else tags[0])
