"""One method on one set of splits: the tasks that its plans call for, and the scores that come of them."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

from protocol_audit.datasets import Dataset
from protocol_audit.engine.conditions import Conditions
from protocol_audit.engine.outcomes import Failure, Outcome
from protocol_audit.engine.tasks import Fit, Method, Select, Task
from protocol_audit.protocols import INTERNAL, Chosen, Plan, Protocol, Sample, combine, most_central, plan_for
from protocol_audit.searches.settings import Setting
from protocol_audit.searches.validation import estimates_itself
from protocol_audit.seeds import derive_seed

AnyTask = TypeVar("AnyTask", bound=Task)


Role = Literal["audited", "baseline", "lockbox", "random-order"]
"""Only a failure in an audited cell stops a run. The others give its scores a context, or test them."""


class Scored(NamedTuple):
    """`outcome` is that of the task whose model earned the score."""

    score: float
    outcome: Outcome


@dataclass(eq=False)
class Cell:
    """All the `plans` are laid out on the same splits of `source`, which `dataset_key` is a digest of.

    `outcomes` and `failures` fill up as tasks end, by the task's key. `stand_ins` holds what replaces
    each combined setting that could not be fitted. `repeat` numbers the lockboxes and the random orders.
    """

    name: str
    method: Method
    source: Dataset
    dataset_key: str
    plans: Sequence[Plan]
    seed: int
    conditions: Conditions = field(default_factory=Conditions)
    role: Role = "audited"
    repeat: int = 0
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    stand_ins: dict[str, Setting] = field(default_factory=dict)
    _selects: dict[tuple[Sample, bool], Select] = field(default_factory=dict, init=False)

    @property
    def dataset(self) -> Dataset:
        """The source as this cell's protocols split it."""
        return self.plans[0].dataset

    @property
    def key(self) -> str:
        return self.dataset_key[:16] + self.method.key[:16]

    @cached_property
    def has_search(self) -> bool:
        return self.method.procedure.search is not None

    def own_selection(self, index: int) -> Select:
        """The search on the training rows of the split at this index, which also scores its winner."""
        return self._select(self._nested.samples[index][0], INTERNAL)

    def selections(self) -> list[Select]:
        """Every selection once. Without a search, these are plain fits."""
        plans = self.plans if self.has_search else [self._nested]
        return _distinct(
            self._select(sample, plan.protocol)
            for plan in plans
            for group in plan.samples
            for sample in group
        )

    def fits(self) -> list[Fit]:
        """Every further fit once, given the selections that have finished."""
        indices = range(len(self.dataset.splits))
        tasks = (
            task for plan in self.plans for index in indices for task in self._tasks_scoring(plan, index)
        )
        return _distinct(task for task in tasks if isinstance(task, Fit))

    def tasks(self) -> list[Task]:
        return [*self.selections(), *self.fits()]

    def most_fits(self) -> int:
        """A bound on the number of `fits`. A setting that a split meets twice is fitted once."""
        protocols = [plan.protocol for plan in self.plans if plan.protocol.report == "test-score"]
        choose_anew = sum(protocol.shares_selections for protocol in protocols)
        reseeded = sum(protocol.seeds - 1 for protocol in protocols)
        return (choose_anew * self.has_search + reseeded) * len(self.dataset.splits)

    def scored(self, plan: Plan, index: int) -> Scored | None:
        """What the plan reports for the split at this index, or None if a task behind it failed."""
        metric, results = self.method.metric, []
        for task in self._tasks_scoring(plan, index):
            if (outcome := self.outcomes.get(task.key)) is None:
                return None
            score = outcome.score
            if self.has_search and _reports_inner_score(plan.protocol) and not self._estimates_itself:
                assert outcome.selection_score is not None
                score = metric.from_scorer(outcome.selection_score)
            assert score is not None
            results.append(Scored(score, outcome))
        defined = [result for result in results if not math.isnan(result.score)]
        best = max if metric.higher_is_better else min
        return best(defined or results, key=lambda result: result.score, default=None)

    def replace_unfittable(self) -> None:
        """Values that are each valid can be invalid together. Such a median gives way to a real selection."""
        failed: dict[str, bool] = {}
        for fit in self.fits():
            raised = fit.key in self.failures and self.failures[fit.key].raised
            failed[_text(fit.setting)] = raised and failed.get(_text(fit.setting), True)
        for plan in self.plans:
            for group in dict.fromkeys(plan.samples) if plan.protocol.selections > 1 else ():
                if chosen := self._chosen(plan.protocol, group):
                    combined = _text(combine(chosen, plan.protocol.combine))
                    if failed.get(combined) and combined not in [_text(each.setting) for each in chosen]:
                        self.stand_ins[combined] = most_central(chosen)

    @cached_property
    def _nested(self) -> Plan:
        return plan_for(INTERNAL, self.dataset)

    @cached_property
    def _estimates_itself(self) -> bool:
        search = self.method.procedure.search
        return search is not None and estimates_itself(search)

    def _select(self, sample: Sample, protocol: Protocol) -> Select:
        held_out = _reports_inner_score(protocol) and self._estimates_itself
        if (sample, held_out) not in self._selects:
            self._selects[sample, held_out] = Select(
                sample, self._seed_of(sample.name), held_out, self.conditions
            )
        return self._selects[sample, held_out]

    def _seed_of(self, *names: object) -> int:
        return derive_seed(self.seed, self.dataset.name, self.name, *names)

    def _chosen(self, protocol: Protocol, group: Sequence[Sample]) -> list[Chosen]:
        outcomes = (self.outcomes.get(self._select(sample, protocol).key) for sample in group)
        return [Chosen(found.setting, found.branch, found.selection_score) for found in outcomes if found]

    def _tasks_scoring(self, plan: Plan, index: int) -> list[Task]:
        """The tasks whose best score the plan reports for a split. Empty if they cannot be known."""
        protocol, group, own = plan.protocol, plan.samples[index], self.own_selection(index)
        setting: Setting = {}
        if self.has_search:
            if protocol.report == "selection-score":
                return [self._select(group[0], protocol)]
            if not (chosen := self._chosen(protocol, group)):
                return []
            setting = combine(chosen, protocol.combine)
            setting = self.stand_ins.get(_text(setting), setting)
        elif own.key not in self.outcomes:
            return []
        fit = Fit(own.name, self.dataset.splits[index], setting, own.seed, conditions=self.conditions)
        first: Task = fit
        if self.has_search and protocol.validate_on == "test" and not protocol.shares_selections:
            first = self._select(group[0], protocol)  # its winning score is the test score
        elif own.key in self.outcomes and _text(setting) == _text(self.outcomes[own.key].setting):
            first = own  # the split's own search has fitted this setting already
        others = (self._seed_of(own.name, "seed", number) for number in range(2, protocol.seeds + 1))
        return [first, *(replace(fit, seed=seed, reseed=True) for seed in others)]


def _reports_inner_score(protocol: Protocol) -> bool:
    return protocol.report == "selection-score" and protocol.validate_on == "inner"


def _distinct(tasks: Iterable[AnyTask]) -> list[AnyTask]:
    return list({task.key: task for task in tasks}.values())


def _text(setting: Setting) -> str:
    """Settings are compared as text, in which 1, 1.0 and True differ as they do to a learner."""
    return json.dumps(setting, sort_keys=True)
