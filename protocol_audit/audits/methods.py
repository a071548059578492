"""A study's learners and metrics, as each data set gets them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from protocol_audit.audits.settings import Settings
from protocol_audit.datasets import Dataset
from protocol_audit.engine.tasks import Method
from protocol_audit.errors import AuditError
from protocol_audit.learners.everyday import everyday_learner
from protocol_audit.learners.last_value import LastValueClassifier, LastValueRegressor
from protocol_audit.learners.steps import Step, check_sizes, read_steps
from protocol_audit.metrics import Metric
from protocol_audit.searches import adapt, load_learners
from protocol_audit.searches.labels import metric_for


def methods_of(
    study: Settings, datasets: Sequence[Dataset], metrics: Sequence[Metric]
) -> dict[Dataset, dict[str, Method]]:
    learners = load_learners(study.learners, datasets[0].regression, metrics)
    steps = read_steps(study.steps)
    # Data sets that code their classes and run in time alike share a method, which is then sent only once.
    shared: dict[tuple[Any, ...], Method] = {}
    methods: dict[Dataset, dict[str, Method]] = {dataset: {} for dataset in datasets}
    for dataset in datasets:
        if steps:
            (prepared,) = dataset.prepare(dataset.splits[0].train)
            check_sizes(steps, prepared.X.shape[1])
        for name, learner in learners.items():
            key = name, dataset.classes, dataset.gap
            if key not in shared:
                try:
                    shared[key] = _method(
                        learner, metrics, dataset, study.inner_cv == "match", study.shortcuts, steps
                    )
                except AuditError as error:
                    raise AuditError(f"Learner {name!r} on {dataset.name}: {error}") from error
            methods[dataset][name] = shared[key]
    return methods


def dummy_for(dataset: Dataset, metrics: Sequence[Metric]) -> Method:
    return _method(everyday_learner("dummy", dataset.regression), metrics, dataset)


def last_value_for(dataset: Dataset, metrics: Sequence[Metric]) -> Method:
    return _method(LastValueRegressor() if dataset.regression else LastValueClassifier(), metrics, dataset)


def _method(
    learner: Any,
    metrics: Sequence[Metric],
    dataset: Dataset,
    matched: bool = False,
    shortcuts: bool = True,
    steps: Sequence[Step] = (),
) -> Method:
    procedure = adapt(learner)
    procedure = replace(procedure, shortcuts=shortcuts)
    lead, *further = (metric_for(metric, dataset.classes, model_has_labels=False) for metric in metrics)
    if matched or procedure.is_matched:
        procedure = procedure.matched(dataset.gap)
    return Method(procedure, lead, tuple(further))
