"""Carries out the repairs inside a run, by standing in for some of the script's calls."""

from collections.abc import Callable
from typing import Any

import numpy as np

from protocol_audit.checks.records import Array, Claim, Output, Repairs, Rows, among
from protocol_audit.checks.watch.calls import Calls
from protocol_audit.checks.watch.flow import Flow
from protocol_audit.checks.watch.op import Op
from protocol_audit.checks.watch.tags import EMPTY, Tag, influence, select
from protocol_audit.checks.watch.values import kind, length

Function = Callable[..., Any]
Folds = list[tuple[Rows, Rows]]
"""The positions of the training rows and of the test rows, for each fold."""

_VALIDATORS = ("cross_val_score", "cross_validate", "cross_val_predict", "validation_curve")
# Nesting repeats the whole search for each fold, so repeated folds and leave-one-out are cut short.
_MOST_OUTER_FOLDS = 10


class RepairedCalls(Calls):
    """Makes the script's calls as `Calls` does, apart from those that a repair changes."""

    def __init__(self, flow: Flow, repairs: Repairs) -> None:
        super().__init__(flow)
        self.repairs = repairs
        self._samplers: dict[int, Any] = {}

    def make(self, op: Op, run: Function, by_user: bool) -> Any:
        if op.site in self.repairs.deferred and op.name == "fit_resample":
            return self._defer(op)
        if op.site in self.repairs.withheld and op.name == "fit_transform":
            return self._fit_without_and_transform(op, run)
        if op.site in self.repairs.withheld and op.name == "fit":
            self._withhold(op)
        if op.name in _VALIDATORS and op.package == "sklearn":
            self._hand_folds_to_validator(op)
            run = self._resampling_each_fold(op, run)
        elif op.name == "fit" and hasattr(op.receiver, "predict"):
            run = self._resampling_first(op, run)
        elif op.name == "train_test_split":
            run = self._splitting_in_order(op, run)
        elif op.site == self.repairs.split_at and op.name in ("permutation", "shuffle", "sample"):
            run = self._ordering(op, run)
        result = super().make(op, run, by_user)
        if op.name == "split" and hasattr(op.receiver, "get_n_splits"):
            return iter(self._rearranged(list(result), op.operands))
        if op.site in self.repairs.nested and op.name == "fit":
            self._nest(op)
        return result

    # Other splits

    def _places(self, values: list[Any]) -> Array | None:
        """Where the planned order puts each row of the first of these values whose rows it knows."""
        for value in values if self.repairs.order is not None else ():
            tag = self.store.of(value) or EMPTY
            for rows in (tag.anchors, tag.rows):
                if rows is not None and len(rows) == length(value) and self.repairs.order is not None:
                    places = self.repairs.order.at(rows)
                    if not np.isnan(places).any():
                        return places
        return None

    def _rearranged(self, folds: Folds, values: list[Any]) -> Folds:
        places, order = self._places(values), self.repairs.order
        if places is None or order is None:
            return folds
        return (forward_folds if order.forwards else folds_of_kin)(folds, places)

    def _splitting_in_order(self, op: Op, run: Function) -> Function:
        data = list(op.args)
        if self._places(data) is None:
            return run

        def split(*arrays: Any, **options: Any) -> list[Any]:
            own = run(np.arange(length(arrays[0]) or 0), **options)
            sides = self._rearranged([(own[0], own[1])], data)[0]
            return [_take(array, side) for array in arrays for side in sides]

        return split

    def _ordering(self, op: Op, run: Function) -> Function:
        """In place of a shuffle that the script goes on to cut by hand, put the rows in the planned order."""
        order, data = self.repairs.order, op.receiver if op.name == "sample" else op.argument(0)
        size, places = length(data) or data, self._places([data])
        if order is None or not isinstance(size, int):
            return run
        if places is None:  # mere positions, which are those of the loaded table if there are as many
            places = order.places if len(order.places) == size else np.arange(size)
        positions = np.argsort(places, kind="stable")

        def arrange(*args: Any, **kwargs: Any) -> Any:
            if op.name == "permutation":
                return positions if isinstance(data, int) else np.asarray(data)[positions]
            if op.name == "sample":
                # The smaller side is the one that is scored, and so the later one.
                drawn = len(run(*args, **kwargs))
                sample = _take(data, positions[:drawn] if drawn > size / 2 else positions[-drawn:])
                return sample.reset_index(drop=True) if kwargs.get("ignore_index") else sample
            if op.package == "sklearn":
                return [_take(array, positions) for array in args]
            data[:] = _take(data, positions)
            return None

        return arrange

    def _hand_folds_to_validator(self, op: Op) -> None:
        data = [op.argument(1, "X"), op.argument(2, "y")]
        if self._places(data) is not None:
            own = _folds_of(op.argument(0, "estimator"), op.kwargs.get("cv"), data, op.kwargs.get("groups"))
            op.kwargs["cv"] = self._rearranged(own, data)

    # Samplers

    def _defer(self, op: Op) -> tuple[Any, Any]:
        """Hand the rows back as they are, marked so that whichever model learns from them resamples first."""
        self._samplers[op.site] = op.receiver
        marked = []
        for value in (op.argument(0, "X"), op.argument(1, "y")):
            copy = _take(value, np.arange(length(value) or 0))
            copy = np.asarray(copy) if kind(copy) == "list" else copy
            self.store.put(copy, influence(self.store.of(value) or EMPTY, [Tag(steps=1 << op.site)]))
            marked.append(copy)
        return marked[0], marked[1]

    def _samplers_owed(self, features: Any) -> list[Any]:
        steps = (self.store.of(features) or EMPTY).steps
        sites = [site for site in self._samplers if steps >> site & 1]
        self.state.trace.repaired.update(sites)
        return [self._samplers[site] for site in sites]

    def _resampling_first(self, op: Op, run: Function) -> Function:
        samplers = self._samplers_owed(op.argument(0)) if len(op.args) > 1 else []

        def fit(features: Any, labels: Any, *args: Any, **kwargs: Any) -> Any:
            for sampler in samplers:
                features, labels = sampler.fit_resample(features, labels)
            return run(features, labels, *args, **kwargs)

        return fit if samplers else run

    def _resampling_each_fold(self, op: Op, run: Function) -> Function:
        if not (samplers := self._samplers_owed(op.argument(1, "X"))):
            return run
        from imblearn.pipeline import make_pipeline

        def validate(estimator: Any, *args: Any, **kwargs: Any) -> Any:
            return run(make_pipeline(*samplers, estimator), *args, **kwargs)

        return validate

    # Withholding

    def _withhold(self, op: Op) -> Rows | None:
        """Take the withheld rows out of each argument that has an entry for every row. Returns the rest."""
        labels = op.argument(1, "y")
        tag = self.store.of(labels) or EMPTY
        if self.repairs.rows is None or tag.rows is None or tag.size != length(labels):
            return None
        kept = np.flatnonzero(~among(tag.rows, self.repairs.rows))

        def without(value: Any) -> Any:
            if length(value) != tag.size:
                return value
            rest, own = _take(value, kept), self.store.of(value)
            if own is not None and own.size == tag.size:
                self.store.put(rest, select(own, kept))
            return rest

        op.args = tuple(map(without, op.args))
        op.kwargs = {name: without(value) for name, value in op.kwargs.items()}
        self.state.trace.repaired.add(op.site)
        return kept

    def _fit_without_and_transform(self, op: Op, run: Function) -> Any:
        features, step = op.argument(0, "X"), op.receiver
        kept = self._withhold(op)
        fitted = super().make(op, run, by_user=False)
        if kept is None:
            return fitted
        transform = Op(op.site, "transform", step, (features,), module=op.module, callee=step.transform)
        result = super().make(transform, step.transform, by_user=False)
        # A target encoder treats its own training rows differently from new ones.
        if kind(result) == "frame":
            result.iloc[kept] = fitted
        elif isinstance(result, np.ndarray):
            result[kept] = fitted
        return result

    # Nesting

    def _nest(self, op: Op) -> None:
        """Score the whole search on its own folds, and report that as if the script had printed it."""
        from sklearn.base import clone
        from sklearn.model_selection import cross_val_score

        search, groups = op.receiver, op.kwargs.get("groups")
        data = [op.argument(0, "X"), op.argument(1, "y")]
        folds = self._rearranged(_folds_of(search, search.cv, data, groups), data)
        folds = folds[-_MOST_OUTER_FOLDS:] if min(len(test) for _, test in folds) > 1 else folds
        rows = (self.store.of(data[1]) or EMPTY).rows
        if self.repairs.rows is not None and rows is not None:
            folds = [fold for fold in folds if among(rows[fold[1]], self.repairs.rows).any()]
        scoring = search.scoring
        if isinstance(scoring, dict | list | tuple):
            scoring = search.scorer_[search.refit]
        inner = clone(search).set_params(refit=search.refit or True)
        options = {"cv": folds, "scoring": scoring, "params": {} if groups is None else {"groups": groups}}
        call = Op(op.site, "cross_val_score", None, (inner, *data), options, module="sklearn")
        scores = super().make(call, self._resampling_each_fold(call, cross_val_score), by_user=False)
        claim = Claim((self.store.own(scores) or EMPTY).scores, float(np.mean(scores)))
        self.state.trace.outputs.append(Output(op.site, (), "", self.state.now(), (claim,)))
        self.state.trace.repaired.add(op.site)


def folds_of_kin(folds: Folds, places: Array) -> Folds:
    """Folds of about the same sizes, whose test rows follow one another along `places`.

    Rows with the same place are kin, and never stand on both sides.

    >>> folds = [(np.arange(2, 6), np.arange(2)), (np.arange(4), np.arange(4, 6))]
    >>> [sorted(test.tolist()) for _, test in folds_of_kin(folds, np.array([0, 1, 2, 0, 1, 2]))]
    [[0, 3], [1, 4]]
    """
    size = len(places)
    _, kin, counts = np.unique(places, return_inverse=True, return_counts=True)
    middles = np.cumsum(counts) - counts / 2
    rng, start, rearranged = np.random.default_rng(0), 0, []
    for train, test in folds:
        # Kin go where their middle falls. Repeated folds go round again.
        along = (middles - start) % size
        is_test = (along < len(test))[kin] if (along < len(test)).any() else kin == along.argmin()
        rest = rng.permutation(np.flatnonzero(~is_test))
        is_complement = len(train) + len(test) == size
        rearranged.append((rest if is_complement else rest[: len(train)], np.flatnonzero(is_test)))
        start += len(test)
    return rearranged


def forward_folds(folds: Folds, times: Array) -> Folds:
    """As many folds, each scored on the rows that follow all its training rows.

    >>> hold_out = [(np.arange(3), np.arange(3, 4))]
    >>> [side.tolist() for side in forward_folds(hold_out, np.array([4, 1, 3, 2]))[0]]
    [[1, 3, 2], [0]]
    """
    order = np.argsort(times, kind="stable")
    # Several folds cannot keep their sizes, since the first needs rows to learn from.
    size = len(folds[0][1]) if len(folds) == 1 else min(len(folds[0][1]), len(times) // (len(folds) + 1))
    starts = len(times) - max(size, 1) * np.arange(len(folds), 0, -1)
    return [(order[:start], order[start : start + size]) for start in starts]


def _folds_of(estimator: Any, cv: Any, data: list[Any], groups: Any) -> Folds:
    from sklearn.base import is_classifier
    from sklearn.model_selection import check_cv

    return list(check_cv(cv, data[1], classifier=is_classifier(estimator)).split(*data, groups))


def _take(value: Any, positions: Rows) -> Any:
    from sklearn.utils import _safe_indexing, indexable

    return _safe_indexing(indexable(value)[0], positions)
