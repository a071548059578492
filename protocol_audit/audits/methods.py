"""A study's learners and metrics, as each data set gets them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from numbers import Real
from typing import Any

from protocol_audit.audits.settings import Settings
from protocol_audit.datasets import Dataset
from protocol_audit.engine.tasks import Method
from protocol_audit.errors import AuditError
from protocol_audit.learners.everyday import LastValueClassifier, LastValueRegressor, everyday_learner
from protocol_audit.learners.steps import Step, check_sizes, read_steps, with_steps
from protocol_audit.metrics import Metric, resolve_metric, resolve_metrics
from protocol_audit.searches import Procedure, adapt, load_learners
from protocol_audit.searches.labels import metric_for, with_default_class
from protocol_audit.searches.specs import name_learners

_CLINICAL = ("sensitivity", "specificity", "ppv", "npv")


def metrics_of(study: Settings, datasets: Sequence[Dataset]) -> list[Metric]:
    metrics = list(resolve_metrics(study.scoring, datasets[0].regression))
    if all(1 in dataset.classes for dataset in datasets):
        for dataset in datasets:
            metrics = [
                replace(each, scoring=with_default_class(each.scoring, dataset.classes)) for each in metrics
            ]
    return metrics


def methods_of(
    study: Settings, datasets: Sequence[Dataset], metrics: Sequence[Metric]
) -> dict[Dataset, dict[str, Method]]:
    named = name_learners(study.learners)
    # A built-in search for the best sensitivity alone would pick whatever calls most rows positive.
    fair = [resolve_metric("balanced_accuracy")] if metrics[0].kind in _CLINICAL else []
    learners = load_learners(named, datasets[0].regression, [*fair, *metrics])
    steps = read_steps(study.steps)
    if steps and all(learner == "dummy" for learner in named.values()):
        raise AuditError("--step changes nothing for the dummy, which ignores the features. Add a --learner.")
    # Data sets that code their classes and run in time alike share a method, which is then sent only once.
    shared: dict[tuple[Any, ...], Method] = {}
    methods: dict[Dataset, dict[str, Method]] = {dataset: {} for dataset in datasets}
    for dataset in datasets:
        _check_metrics(metrics, dataset)
        if steps:
            (prepared,) = dataset.prepare(dataset.splits[0].train)
            check_sizes(steps, prepared.X.shape[1])
        for name, learner in learners.items():
            key = name, dataset.classes, dataset.gap
            if key not in shared:
                try:
                    procedure = replace(adapt(learner), is_built_in=isinstance(named[name], str))
                    shared[key] = _method(
                        procedure, metrics, dataset, study.inner_cv == "match", study.shortcuts, steps
                    )
                except AuditError as error:
                    raise AuditError(f"Learner {name!r} on {dataset.name}: {error}") from error
            methods[dataset][name] = shared[key]
    return methods


def _check_metrics(metrics: Sequence[Metric], dataset: Dataset) -> None:
    """Refuse a metric that does not suit the target."""
    for metric in metrics:
        scoring, target = f"--scoring {metric.name}", f"the target of {dataset.name}"
        if dataset.regression and metric.meaning.is_of_quantities is False:
            raise AuditError(f"{scoring} is for classes, and {target} is a quantity. Use r2 or mae.")
        if not dataset.regression and metric.meaning.is_of_quantities and not _are_ranks(dataset.classes):
            raise AuditError(
                f"{scoring} is for a quantity, and {target} is read as classes. Pass --task regression, or"
                " use a score such as accuracy."
            )
        if metric.kind in _CLINICAL and len(dataset.classes) != 2:
            raise AuditError(
                f"{scoring} is for two classes, and {target} has {len(dataset.classes)}. Use a score such as"
                " balanced_accuracy or f1_macro."
            )


def _are_ranks(classes: Sequence[Any]) -> bool:
    """Whether the classes lie as far apart as their codes 0, 1, ..., on which a score is computed."""
    if not all(isinstance(label, Real) for label in classes):
        return False
    return all(abs(later - earlier) == 1 for earlier, later in pairwise(classes))


def dummy_for(dataset: Dataset, metrics: Sequence[Metric]) -> Method | None:
    """None where no metric can be set against a guess."""
    scored = [guessed for metric in metrics if (guessed := metric.for_dummy())]
    return _baseline(everyday_learner("dummy", dataset.regression), scored, dataset) if scored else None


def last_value_for(dataset: Dataset, metrics: Sequence[Metric]) -> Method:
    return _baseline(LastValueRegressor() if dataset.regression else LastValueClassifier(), metrics, dataset)


def _baseline(model: Any, metrics: Sequence[Metric], dataset: Dataset) -> Method:
    procedure = replace(adapt(model), is_built_in=True)
    return _method(procedure, [metric.without_calls_as_zero() for metric in metrics], dataset)


def _method(
    procedure: Procedure,
    metrics: Sequence[Metric],
    dataset: Dataset,
    matched: bool = False,
    shortcuts: bool = True,
    steps: Sequence[Step] = (),
) -> Method:
    estimator = with_steps(procedure.estimator, steps, dataset.regression)
    procedure = replace(procedure, estimator=estimator, shortcuts=shortcuts)
    lead, *further = (metric_for(metric, dataset.classes, model_has_labels=False) for metric in metrics)
    if matched or procedure.is_matched:
        procedure = procedure.matched(dataset.gap)
    return Method(procedure, lead, tuple(further))
