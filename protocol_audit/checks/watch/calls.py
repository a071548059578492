"""Sorts the script's calls into fits, predictions, splits, metrics, outputs and the rest."""

import copy
import inspect
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from protocol_audit.checks.records import Rows
from protocol_audit.checks.watch import outputs
from protocol_audit.checks.watch.adapter import REGISTERED, Adapter, for_call
from protocol_audit.checks.watch.flow import Flow
from protocol_audit.checks.watch.models import Models
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.replay import GLOBAL_GENERATOR, is_generator
from protocol_audit.checks.watch.sources import file_identity, path_in
from protocol_audit.checks.watch.store import identity
from protocol_audit.checks.watch.tags import (
    CURVE,
    EMPTY,
    PRECISION_RECALL,
    Tag,
    has_repeats,
    influence,
    merge,
    select,
    single,
    unknown_rows,
)
from protocol_audit.checks.watch.values import TABULAR, kind, length

_TRUTH = ("y_true", "y", "labels_true", "y1")
_PREDICTIONS = ("y_pred", "y_score", "y_prob", "y_proba", "labels_pred", "pred_decision", "y2")
_CURVES = {"roc_curve": CURVE, "det_curve": CURVE, "precision_recall_curve": CURVE | PRECISION_RECALL}
_APPLIES = {"apply", "map", "transform", "apply_along_axis"}
_FIRST_LANE = {"zip": 0, "enumerate": 1, "iterrows": 1}
_LIST_CHANGES = {"append", "extend", "sort", "reverse", "insert", "clear"}
# Numbers that nobody tunes.
_PLUMBING = ("random", "seed", "job", "thread", "verbos", "max_iter", "tol", "cv")
# They tell test rows from validation rows, for which the first few are enough.
_MOST_SPLITS = 200


class Calls:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.state, self.store = flow, flow.state, flow.store
        self.models = Models(flow)
        self._patches = {name: patch for a in REGISTERED.values() for name, patch in a.patches().items()}
        self._modules = 0

    def patch_new_imports(self) -> None:
        if len(sys.modules) != self._modules:
            self._modules = len(sys.modules)
            for name in [name for name in self._patches if name in sys.modules]:
                self._patches.pop(name)(self, sys.modules[name])

    def make(self, op: Op, run: Callable[..., Any], by_user: bool) -> Any:
        """Carry out a call, and observe it."""
        state, adapter = self.state, for_call(op)
        state.site = op.site
        opaque = op.name in adapter.opaque and not by_user
        earlier_fits = len(state.trace.fits)
        with state.observing(op.site):
            self.patch_new_imports()
            self._prepare(adapter, op, opaque)
        if op.name in adapter.splits:
            return _split(self.flow, op, run)
        touched = self._run(op, run, opaque)
        with state.observing(op.site):
            if not by_user:
                self._observe(adapter, op)
            elif op.name != "fit":
                self.models.predict(op, op.receiver, by_library=False)
            elif not any(fit.certain and fit.labels for fit in state.trace.fits[earlier_fits:]):
                self.models.fit_unseen(op)
            if touched and (tag := self.store.own(op.result)) is not None:
                self.store.put(op.result, influence(tag, touched))
        return op.result

    def _prepare(self, adapter: Adapter, op: Op, opaque: bool) -> None:
        if op.name in adapter.shuffles:
            self.state.log_cut(op.site, None)
        generators = [value for value in op.operands if is_generator(value)]
        if opaque and op.name not in adapter.predictions:
            own = getattr(op.receiver, "random_state", None)
            generators += [GLOBAL_GENERATOR, *([own] if is_generator(own) else [])]
        for generator in generators:
            self.flow.replay.randomness(op.site, generator)
        if opaque and op.name in adapter.fits:
            self.flow.sources.adopt_arguments(op, 0)
        elif op.name in ("shuffle", "permutation") and is_generator(op.receiver):
            op.order = self._order_to_come(op)
        elif not opaque and op.name != "fit" and hasattr(type(op.receiver), "predict"):
            op.answers = self.models.answers(op)
        adapter.prepare(self, op)

    def _order_to_come(self, op: Op) -> Rows | None:
        """Where a shuffle will put the rows. A copy of its generator shows that, even for equal rows."""
        if len(op.args) != 1 or op.kwargs.get("axis"):
            return None
        tag = self.store.of(op.args[0])
        if tag is None or tag.size != length(op.args[0]):
            return None
        order = np.arange(tag.size)
        copy.deepcopy(op.receiver).shuffle(order)
        return order

    def _run(self, op: Op, run: Callable[..., Any], opaque: bool) -> list[Tag]:
        """Make the call. Returns the summaries that a function passed to `apply` looked at."""
        state = self.state
        outer = state.yielded, state.conditions
        state.paused, state.running = opaque, op if opaque else None
        touched: dict[int, Tag] = {}
        if op.name in _APPLIES and any(callable(value) for value in op.args):
            state.conditions = touched
        consumed = next((value for value in op.args if inspect.isgenerator(value)), None)
        if consumed is not None and consumed.__name__ != "<genexpr>":
            state.yielded = []
            self.store.adopt_items(consumed, state.yielded)
        try:
            op.result = self.flow.replay.call(op, run)
        finally:
            state.paused, state.running = False, None
            state.yielded, state.conditions = outer
        return list(touched.values())

    def _observe(self, adapter: Adapter, op: Op) -> None:
        if kind(op.receiver) == "list" and op.name in _LIST_CHANGES:
            self._change_list(op)
        elif adapter.observe(self, op) or self._declared(adapter, op):
            return
        elif outputs.is_output(op) or adapter.is_drawing(op):
            self._output(op, adapter.is_drawing(op))
        elif op.order is not None:
            self._shuffled(op)
        elif op.before is not None:
            self.flow.follow(replace(op, result=op.receiver), in_place=True)
        else:
            if op.answers is not None and op.answers != self.models.answers(op):
                self.models.fit_unseen(op)  # it has learned, since it now predicts otherwise
            self.flow.follow(op)
            self._note_settings(op)
            if op.name in ("to_csv", "to_json"):  # as text
                self.flow.sources.note_stored(op.receiver)
            if op.name in _FIRST_LANE:
                self._lanes(op)
            elif op.name in ("itertuples", "iter", "tqdm"):
                self._walks_along(op)

    def _declared(self, adapter: Adapter, op: Op) -> bool:
        """Deal with a call whose name the adapter declares."""
        name, models, is_method = op.name, self.models, kind(op.receiver) == "other"
        if name in adapter.datasets:
            models.hold(op.result, op.argument(0, "data", "X"), op.argument(1, "label", "y"))
        elif name in adapter.trainers:
            models.fit(op, op.result)
        elif is_method and name in adapter.fits and op.operands[1:]:
            models.fit(op, op.receiver)
        elif is_method and name in adapter.predictions:
            models.predict(op, op.receiver)
        elif is_method and name in adapter.scores and op.argument(1, "y") is not None:
            models.score(op, op.receiver, op.argument(0, "X", "x"), op.argument(1, "y"))
        elif is_method and (name in adapter.score_tables or name in adapter.best_scores):
            return adapter.attribute(self, op)
        else:
            return adapter.is_metric(op) and self._metric(op, adapter.is_drawing(op))
        return True

    def _note_settings(self, op: Op) -> None:
        trace = self.state.trace
        if trace.settings_at is None and isinstance(op.callee, type) and hasattr(op.callee, "predict"):
            named = [v for name, v in op.kwargs.items() if not any(word in name for word in _PLUMBING)]
            if any(type(value) in (int, float) for value in (*op.args, *named)):
                trace.settings_at = op.site

    def _metric(self, op: Op, drawn: bool) -> bool:
        estimator = op.argument(0, "estimator")
        if hasattr(estimator, "predict") and op.argument(2, *_TRUTH) is not None:
            self.models.score(op, estimator, op.argument(1, "X"), op.argument(2, *_TRUTH))
        else:
            truth, predictions = op.argument(0, *_TRUTH), op.argument(1, *_PREDICTIONS)
            if not length(truth) or length(truth) != length(predictions):
                return False
            tag = self.flow.scores.compare(op.site, op.name, truth, predictions)
            if op.name in _CURVES:
                for curve in op.result[:2]:
                    self.store.put(curve, tag.but(flags=_CURVES[op.name]))
                self.store.put(op.result[2], tag.but(scores=0))
            else:
                self.models.finish_score(op, tag)
        if drawn:
            outputs.report(self.state, op.site, [], self.store.leaves([op.result]), drawn=True)
        return True

    def _output(self, op: Op, drawn: bool) -> None:
        inputs = self.store.leaves(op.operands)
        titled = drawn and any(tag.claims for _, tag in inputs)
        outputs.report(self.state, op.site, op.operands, inputs, drawn and not titled)
        if not drawn and inputs and (path := path_in(op)) is not None:
            tags = [tag for _, tag in inputs]
            saved = tags[0] if len(tags) == 1 else merge((), tags)
            self.flow.sources.saved[file_identity(path)] = saved
        elif op.name.startswith("to_"):
            self.flow.sources.note_stored(op.receiver)

    def _shuffled(self, op: Op) -> None:
        tag = select(self.store.of(op.args[0]) or EMPTY, op.order)
        shuffled = op.args[0] if op.result is None else op.result
        self.store.forget(shuffled)
        self.store.put(shuffled, tag if shuffled is op.args[0] else tag.but(fields=None))

    def _change_list(self, op: Op) -> None:
        items, store = op.receiver, self.store
        store.filled_at[identity(items)] = op.site
        if op.name == "append":
            if self.state.filled is not None:
                self.state.filled[id(items)] = items
            value = op.args[0]
            tag = store.of(value) or store.record(value)
            if tag is not None:
                store.remember_items(items, [tag], len(items) - 1)
            self.flow.selection.windows.added(items, len(items) - 1, value)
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
        """Let an iterator carry the tags of the columns that it walks along, by their place in its tuples."""
        walked = op.operands if op.name == "zip" else op.operands[:1]
        lanes = {}
        for at, value in enumerate(walked, start=_FIRST_LANE[op.name]):
            gives_names = kind(value) == "frame" and op.receiver is None
            if not gives_names and (tag := self.store.of(value)) is not None:
                lanes[at] = tag
        if any(tag.size or tag.fields for tag in lanes.values()):
            rows = next((tag.rows for tag in lanes.values() if tag.size), None)
            scores = (self.store.own(op.result) or EMPTY).scores if op.name == "zip" else 0
            self.store.put(op.result, Tag(rows, scores=scores, fields=lanes))

    def _walks_along(self, op: Op) -> None:
        """An iterator that hands on the rows of its argument has that argument's tag."""
        walked = op.operands[0] if op.operands else None
        tag = self.store.of(walked)
        if tag is not None and tag.size and (kind(walked) != "frame" or op.receiver is not None):
            self.store.put(op.result, tag.but(fields=None) if kind(walked) in TABULAR else tag)


def _split(flow: Flow, op: Op, run: Callable[..., Any]) -> Any:
    """Make the call with the rows' positions as one more array."""
    with flow.state.observing(op.site):
        flow.replay.randomness(op.site, GLOBAL_GENERATOR)
        flow.sources.adopt_arguments(op, 0)
    size = length(op.args[0]) if op.args else None
    if size is None:
        return run(*op.args, **op.kwargs)
    pieces = run(*op.args, np.arange(size), **op.kwargs)
    each = len(pieces) // (len(op.args) + 1)
    pieces, sides = pieces[:-each], pieces[-each:]
    with flow.state.observing(op.site):
        for at, piece in enumerate(pieces):
            _tag_piece(flow, op, op.args[at // each], piece, sides[at % each])
        labels, splits = flow.store.of(op.args[-1]) or EMPTY, flow.state.trace.splits
        if each == 2 and labels.rows is not None and labels.size == size and len(splits) < _MOST_SPLITS:
            splits.append((labels.rows[sides[0]], labels.rows[sides[1]]))
    return pieces[0] if len(pieces) == 1 else pieces


def _tag_piece(flow: Flow, op: Op, whole: Any, piece: Any, positions: Rows) -> None:
    tag = flow.store.of(whole)
    if tag is None:
        return
    if tag.size == length(whole):
        tag = select(tag, positions, op.site if has_repeats(positions) else None)
        flow.state.log_cut(op.site, tag.anchors, by_library=op.kwargs.get("shuffle", True))
    else:
        tag = tag.but(rows=unknown_rows(len(positions)), parts=None, fields=None)
    flow.store.put(piece, tag)
