"""One data set's work as cells: the audit itself, its baselines, and the repeats that test it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from protocol_audit.audits.applicability import Methods, can_change, early_steps, felt_by, picks_thresholds
from protocol_audit.audits.settings import Settings
from protocol_audit.datasets import Dataset, Split
from protocol_audit.datasets.resampling import in_random_order, with_hidden_rows
from protocol_audit.engine.cells import Cell, Role
from protocol_audit.engine.conditions import Conditions, changes_from
from protocol_audit.engine.tasks import Method
from protocol_audit.protocols import (
    INTERNAL,
    Plan,
    Protocol,
    as_split_by,
    averaged_plans,
    fresh_plans,
    parts_of,
    plan_for,
    redrawn_plans,
)
from protocol_audit.protocols.protocol import ThresholdOn
from protocol_audit.searches.fingerprint import fingerprint
from protocol_audit.seeds import derive_seed


@dataclass(eq=False)
class _Round:
    """One pass over a data set: on all its rows, or in one repeat of a test."""

    dataset: Dataset
    seed: int
    role: Role
    repeat: int = 0
    _split: dict[tuple[bool, bool], Dataset] = field(default_factory=dict)

    def plan(self, protocol: Protocol) -> Plan:
        """Protocols that split alike get the very same splits, and so share their work."""
        ignored = protocol.ignore_groups, protocol.ignore_time
        if ignored not in self._split:
            self._split[ignored] = as_split_by(protocol, self.dataset, self.seed)
        return plan_for(protocol, self._split[ignored], self.seed)


class _Rows(NamedTuple):
    """What the plans of one cell have in common."""

    dataset: Dataset
    early_steps: int | None
    threshold_on: ThresholdOn | None


@dataclass(frozen=True, eq=False)
class Layout:
    """`protocols` starts with the reference."""

    study: Settings
    dataset: Dataset
    methods: Methods
    protocols: Sequence[Protocol]
    verdict_per_dataset: bool

    def audited(self) -> Iterator[Cell]:
        plans = [self._whole.plan(protocol) for protocol in self.protocols]
        further = [draw for plan in plans for draw in self._further_draws(plan)]
        if self.verdict_per_dataset:
            # The waterfall has a step for each flaw, so each is also run by itself.
            parts = dict.fromkeys(part for protocol in self.protocols for part in parts_of(protocol))
            further += [
                replace(self._whole.plan(p), purpose="part") for p in parts if p not in self.protocols
            ]
        for name, method in self.methods.items():
            yield from self._cells(self._whole, name, method, _worth_running([*plans, *further], method))

    def baseline(self, name: str, dummy: Method) -> Iterator[Cell]:
        """The dummy on each protocol's splits, which is all of a protocol that can reach it."""
        splitting = [
            Protocol(each.name, ignore_groups=each.ignore_groups, ignore_time=each.ignore_time)
            for each in self.protocols
        ]
        unprepared = _Round(replace(self.dataset, preparation=None), self.study.seed, "baseline")
        plans = [replace(unprepared.plan(protocol), purpose="baseline") for protocol in splitting]
        return self._cells(unprepared, name, dummy, plans)

    def last_value(self, name: str, method: Method) -> Iterator[Cell]:
        """The baseline of a forecast, under the honest protocol alone: shuffled rows have no last one."""
        history = replace(self, dataset=_as_history(self.dataset), protocols=[INTERNAL])
        return history.baseline(name, method)

    @property
    def has_use_for_lockbox(self) -> bool:
        return any(map(self._for_lockbox, self.methods.values()))

    def lockboxes(self, repeats: int) -> Iterator[Cell]:
        """In each repeat, every protocol that hidden rows can test, and the honest one beside it."""
        tested = {name: self._for_lockbox(method) for name, method in self.methods.items()}
        sharing = [protocol.selections for protocol in self.protocols if protocol.select_on == "first-splits"]
        for repeat in range(1, repeats + 1) if self.has_use_for_lockbox else ():
            seed = derive_seed(self.study.seed, self.dataset.name, "lockbox", repeat)
            box = _Round(
                with_hidden_rows(self.dataset, seed, max(sharing, default=1)), seed, "lockbox", repeat
            )
            for name, protocols in tested.items():
                if protocols:
                    plans = [box.plan(protocol) for protocol in (INTERNAL, *protocols)]
                    yield from self._cells(box, name, self.methods[name], plans)

    def random_orders(self, repeats: int) -> Iterator[Cell]:
        """The honest protocol after the rows have swapped their times, which tests `ignore-time`."""
        if not any(protocol.ignore_time for protocol in self.protocols):
            return
        for repeat in range(1, repeats + 1):
            seed = derive_seed(self.study.seed, self.dataset.name, "order", repeat)
            order = _Round(in_random_order(self.dataset, seed), seed, "random-order", repeat)
            for name, method in self.methods.items():
                yield from self._cells(order, name, method, [order.plan(INTERNAL)])

    @cached_property
    def _whole(self) -> _Round:
        return _Round(self.dataset, self.study.seed, "audited")

    @cached_property
    def _key(self) -> str:
        return key_of(self.dataset)

    def _further_draws(self, plan: Plan) -> list[Plan]:
        arguments = plan.protocol, plan.dataset, self.study.seed, self.study.draws
        if not self.study.explain:
            # Only the test across data sets reads the average. On one, each lockbox is a draw of its own.
            return [] if self.verdict_per_dataset else averaged_plans(*arguments)
        plans = [*averaged_plans(*arguments), *redrawn_plans(*arguments)]
        if not plan.protocol.changes_rows:
            plans += fresh_plans(*arguments)
        return plans

    def _for_lockbox(self, method: Method) -> list[Protocol]:
        # Hidden rows lie among the others in time, so they cannot show what ignoring time gains.
        return [
            felt_by(protocol, self.dataset, method.procedure)
            for protocol in self.protocols
            if can_change(replace(protocol, ignore_time=False), self.dataset, method.procedure)
            and (self.study.lockbox or not protocol.flatters_by_construction)
        ]

    def _cells(self, within: _Round, name: str, method: Method, plans: Sequence[Plan]) -> Iterator[Cell]:
        by_rows: dict[_Rows, list[Plan]] = {}
        has_threshold = picks_thresholds(self.protocols) and within.role != "baseline"
        for plan in plans:
            steps = early_steps(plan.protocol, self.dataset, method.procedure)
            rows = _Rows(plan.dataset, steps, plan.protocol.threshold_on if has_threshold else None)
            by_rows.setdefault(rows, []).append(plan)
        # A test set may be too small to score where predictions are pooled, or a repeat can do without it.
        keeps_predictions = self.verdict_per_dataset and not within.repeat
        lenient = within.repeat or (keeps_predictions and all(each.is_poolable for each in method.metrics))
        for rows, alike in by_rows.items():
            conditions = Conditions(
                changes=changes_from(self.dataset, rows.dataset),
                early_steps=rows.early_steps,
                seed=derive_seed(within.seed, self.dataset.name, name, "before-split"),
                keeps_predictions=keeps_predictions,
                strict=not lenient,
                threshold_on=rows.threshold_on,
            )
            yield Cell(
                name,
                method,
                self.dataset,
                self._key,
                alike,
                within.seed,
                conditions,
                within.role,
                within.repeat,
            )


def _as_history(dataset: Dataset) -> Dataset:
    """The data set with each row's group and time for features, and all earlier rows to train on.

    Forward splits keep a tested group's own past out of training. Whoever forecasts it knows that past.
    """
    time = dataset.time
    assert time is not None
    series = dataset.series if dataset.groups is None else dataset.groups
    group = np.zeros(len(time)) if series is None else pd.factorize(series)[0]
    splits = tuple(
        Split(np.union1d(train, np.flatnonzero(time < time[test].min() - dataset.gap)), test)
        for train, test in dataset.splits
    )
    return replace(dataset, X=np.column_stack([group, time]), splits=splits, preparation=None)


def key_of(data: Dataset) -> str:
    """A digest of all in a data set that a stored result depends on, but for its splits."""
    rows = data.X, data.y, data.groups, data.time, data.classes, data.table, data.time_column
    return fingerprint(*rows, data.preparation, data.generate)


def _worth_running(plans: Sequence[Plan], method: Method) -> list[Plan]:
    """Where reordering all the rows changes nothing, the same draw must not be passed off as several."""
    search = method.procedure.search
    repeats = search is not None and not search.folds_rows
    return [
        plan
        for plan in plans
        if plan.is_as_published or not (repeats and plan.protocol.select_on == "all-rows")
    ]
