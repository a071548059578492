"""Which protocols apply to a study, and what is left of each for a given learner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from protocol_audit.datasets import Dataset
from protocol_audit.engine.outcomes import quietly
from protocol_audit.engine.tasks import Method
from protocol_audit.engine.thresholds import criterion_for
from protocol_audit.errors import AuditError, suggest
from protocol_audit.metrics import Metric
from protocol_audit.protocols import INTERNAL, Protocol, as_split_by, plan_for
from protocol_audit.searches import Procedure
from protocol_audit.searches.early_steps import early_step_names
from protocol_audit.searches.validation import check_claims_metric

Methods = Mapping[str, Method]

# The fields of a protocol that mean nothing to a learner without a search.
_OF_THE_SEARCH = ("select_on", "selections", "validate_on", "holdout", "combine", "report")


@dataclass(eq=False)
class Applicability:
    """`left_out` gathers the reason for each protocol that `all` passes over.

    `has_thresholds` holds where a protocol that was named makes every model pick a decision threshold.
    """

    methods: Mapping[Dataset, Methods]
    seed: int
    has_thresholds: bool
    left_out: dict[str, str] = field(default_factory=dict)

    def check(self, protocol: Protocol) -> None:
        """Refuse a protocol that cannot be run."""
        for dataset, methods in self.methods.items():
            plan_for(protocol, as_split_by(protocol, dataset, self.seed), self.seed)
            _check_selection_score(protocol, methods)
            if protocol.threshold_on == "test":
                _check_threshold(protocol, as_split_by(protocol, dataset, self.seed), methods)
        if self.has_thresholds and protocol.report == "selection-score":
            raise AuditError(
                f"{protocol.name} reports a score from before any threshold is picked, so it cannot stand"
                " beside threshold-on-test. Audit the two in separate runs."
            )
        if protocol.before_split:
            self._check_steps(protocol)

    def applies(self, protocol: Protocol) -> bool:
        """Whether it can be run, and could change a score."""
        try:
            self.check(protocol)
            self._check_has_effect(protocol)
        except AuditError as error:
            self.left_out[protocol.name] = str(error)
        return protocol.name not in self.left_out

    def _procedures(self) -> list[tuple[Dataset, Procedure]]:
        return [(dataset, m.procedure) for dataset, methods in self.methods.items() for m in methods.values()]

    def _check_steps(self, protocol: Protocol) -> None:
        if any(early_steps(protocol, *pair) is not None for pair in self._procedures()):
            return
        steps = dict.fromkeys(
            name for _, each in self._procedures() for name in early_step_names(each.estimator)
        )
        if steps:
            raise AuditError(
                f"No learner has a step {protocol.before_split!r} before its model, as {protocol.name} needs."
                f" {suggest(str(protocol.before_split), steps)}"
            )
        raise AuditError(
            f"The protocol {protocol.name} fits a pipeline's early steps on all rows, and no learner has any."
            " Put those steps and the model in a Pipeline."
        )

    def _check_has_effect(self, protocol: Protocol) -> None:
        if protocol.threshold_on == "test" and not self.has_thresholds:
            raise AuditError(
                f"{protocol.name} makes the honest protocol pick a threshold too, so it runs only when named."
            )
        if not any(can_change(protocol, *pair) for pair in self._procedures()):
            lack = "is random" if protocol.seeds > 1 else "has a search"
            raise AuditError(f"No learner {lack}, so {protocol.name} would change nothing.")
        if protocol.seeds > 1 or protocol.validate_on == "test":
            for dataset, methods in self.methods.items():
                metric = next(iter(methods.values())).metric
                if not _scores_every_split(metric, dataset):
                    raise AuditError(
                        f"Some test sets of {dataset.name!r} have no {metric.name} for {protocol.name} to"
                        " pick by."
                    )


def picks_thresholds(protocols: Sequence[Protocol]) -> bool:
    """Whether every model picks its threshold. Against a fixed one, a fair gain would pass for flattery."""
    return any(protocol.threshold_on == "test" for protocol in protocols)


def early_steps(protocol: Protocol, dataset: Dataset, procedure: Procedure) -> int | None:
    """How many steps the protocol fits on all rows, with the preparation. None where it fits nothing so."""
    names = early_step_names(procedure.estimator)
    if isinstance(protocol.before_split, str):
        folded = [name.casefold() for name in names]
        wanted = protocol.before_split.casefold()
        return folded.index(wanted) + 1 if wanted in folded else None
    if protocol.before_split and (names or dataset.preparation is not None):
        return len(names)
    return None


def can_change(protocol: Protocol, dataset: Dataset, procedure: Procedure) -> bool:
    return replace(felt_by(protocol, dataset, procedure), name=INTERNAL.name) != INTERNAL


def felt_by(protocol: Protocol, dataset: Dataset, procedure: Procedure) -> Protocol:
    """The protocol under its own name, without the flaws that cannot reach this learner."""
    if procedure.search is None:
        protocol = replace(protocol, **{name: getattr(INTERNAL, name) for name in _OF_THE_SEARCH})
    if protocol.seeds > 1 and not procedure.is_random:
        protocol = replace(protocol, seeds=1)
    if early_steps(protocol, dataset, procedure) is None:
        protocol = replace(protocol, before_split=False)
    return protocol


def _check_selection_score(protocol: Protocol, methods: Methods) -> None:
    if protocol.report == "selection-score" and protocol.validate_on == "inner":
        for name, method in methods.items():
            try:
                if search := method.procedure.search:
                    check_claims_metric(search, method.metric)
            except AuditError as error:
                raise AuditError(f"{protocol.name} cannot audit {name!r}: {error}") from error


def _check_threshold(protocol: Protocol, dataset: Dataset, methods: Methods) -> None:
    if dataset.regression or len(np.unique(dataset.y)) != 2:
        raise AuditError(f"{protocol.name} is for a target of two classes, which {dataset.name!r} lacks.")
    if criterion_for(next(iter(methods.values())).metrics) is None:
        raise AuditError(
            f"{protocol.name} would change nothing, since no --scoring depends on a threshold. Add one that"
            " does, such as sensitivity."
        )
    if any(len(np.unique(dataset.y[split.test])) < 2 for split in dataset.splits):
        raise AuditError(
            f"Some test sets of {dataset.name!r} hold one class, so {protocol.name} has nothing to pick by."
            " Use larger test sets (--cv)."
        )


def _scores_every_split(metric: Metric, dataset: Dataset) -> bool:
    """Judged by the dummy's scores, which are undefined on the same rows as any model's."""
    dummy = (DummyRegressor() if dataset.regression else DummyClassifier()).fit(dataset.y, dataset.y)
    tests: Sequence[np.ndarray] = [dataset.y[split.test] for split in dataset.splits]
    with quietly():
        return not metric.is_poolable or not any(np.isnan(metric.raw(dummy, y, y)) for y in tests)
