"""What sets a task apart from the same task in the honest protocol on all the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import joblib

from protocol_audit.datasets import Dataset, Indices
from protocol_audit.protocols.protocol import ThresholdOn

_CHANGEABLE = ("hidden", "groups", "time", "preparation")


@dataclass(frozen=True, eq=False)
class Conditions:
    """A worker holds each data set once, so a task brings its `changes` to it along.

    `early_steps` counts the pipeline's steps that are fitted, with the preparation, on all rows and with
    `seed`. It is None where nothing is. Unless `strict`, a score may be undefined on the test rows.
    `threshold_on` names the rows that pick the decision threshold. With None, the model keeps its own.
    """

    changes: Mapping[str, Any] = field(default_factory=dict)
    early_steps: int | None = None
    seed: int = 0
    keeps_predictions: bool = False
    strict: bool = True
    threshold_on: ThresholdOn | None = None

    @cached_property
    def key(self) -> str:
        return str(joblib.hash([getattr(self, each.name) for each in fields(self)]))

    @property
    def needs_model(self) -> bool:
        """Whether more is asked of a task's model than its score on the test rows."""
        return self.keeps_predictions or self.early_steps is not None or "hidden" in self.changes

    @property
    def are_honest(self) -> bool:
        """Whether nothing is fitted before the split, and neither groups nor time are ignored."""
        return self.early_steps is None and not self.changes.keys() & {"groups", "time"}

    def applied_to(self, dataset: Dataset) -> Dataset:
        return replace(dataset, **self.changes) if self.changes else dataset


def changes_from(source: Dataset, dataset: Dataset) -> dict[str, Any]:
    return {
        name: getattr(dataset, name)
        for name in _CHANGEABLE
        if getattr(dataset, name) is not getattr(source, name)
    }


def hidden_beside(dataset: Dataset, test: Indices | None) -> Indices | None:
    """The hidden rows on which to score the model that is tested on `test`.

    Along time, those of the same period: others could be easier or harder for reasons of their own.
    """
    if dataset.hidden is None or dataset.time is None or test is None:
        return dataset.hidden
    times, period = dataset.time[dataset.hidden], dataset.time[test]
    within = dataset.hidden[(period.min() <= times) & (times <= period.max())]
    return within if len(within) else dataset.hidden
