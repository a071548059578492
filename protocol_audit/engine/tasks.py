"""The two units of work, a selection and a fit, as a worker carries them out."""

import json
import re
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Any, Protocol

import joblib
import numpy as np
from sklearn import config_context, get_config
from sklearn.exceptions import FitFailedWarning, UndefinedMetricWarning

from protocol_audit.datasets import Dataset, Indices, Rows, Split
from protocol_audit.engine.conditions import Conditions, hidden_beside
from protocol_audit.engine.forms import Form, dataset_in, explain_failures, forms_to_try
from protocol_audit.engine.outcomes import Failure, Outcome, checksum, describe_error, quietly
from protocol_audit.engine.predictions import (
    Predictions,
    Remembering,
    methods_for_readers,
    methods_read_by,
    pack,
    predictions_of,
)
from protocol_audit.engine.preprocessing import AfterSplit, BeforeSplit, Evaluation, Preprocessing
from protocol_audit.engine.thresholds import (
    AtThreshold,
    Threshold,
    criterion_for,
    threshold_on,
    threshold_within,
)
from protocol_audit.metrics import Definition, Metric
from protocol_audit.protocols import Sample
from protocol_audit.rows import copy_rows
from protocol_audit.searches import Procedure, Selection
from protocol_audit.searches.fingerprint import Footprint, fingerprint
from protocol_audit.searches.labels import as_array, in_codes, metric_for, on_labels
from protocol_audit.searches.randomness import pinned_randomness
from protocol_audit.searches.settings import Setting, decode, encode
from protocol_audit.searches.validation import held_out_score, select_on_validation

_DEFAULTS = {"transform_output": "default", "enable_metadata_routing": False, "assume_finite": False}
# About the code, not about the result.
_CHATTER = re.compile("Deprecat|Future|Experimental|Resource")


def _changed_configuration() -> dict[str, Any]:
    return {name: get_config()[name] for name, default in _DEFAULTS.items() if get_config()[name] != default}


@dataclass(frozen=True, eq=False)
class Method:
    """A procedure with the metrics that score it, and what the user changed with `sklearn.set_config`.

    `labels` holds the label of each code, where the learner is given those.
    """

    procedure: Procedure
    metric: Metric
    further_metrics: tuple[Metric, ...] = ()
    configuration: dict[str, Any] = field(default_factory=_changed_configuration)
    labels: Any = None
    _in_form: dict[tuple[Dataset, Form], tuple[Dataset, "Method"]] = field(
        default_factory=dict, init=False, repr=False
    )
    _fitted_early: dict[tuple[Dataset, str], BeforeSplit] = field(
        default_factory=dict, init=False, repr=False
    )

    @property
    def metrics(self) -> tuple[Metric, ...]:
        return (self.metric, *self.further_metrics)

    @cached_property
    def key(self) -> str:
        return fingerprint(self.procedure, *self.metrics, *self.configuration.items())

    @cached_property
    def footprint(self) -> Footprint:
        return Footprint(self.procedure, *self.metrics)

    @cached_property
    def choices(self) -> list[Any]:
        search = self.procedure.search
        return search.choices() if search else []

    def in_form(self, form: Form, dataset: Dataset) -> tuple[Dataset, "Method"]:
        """The data set in this form, and the method with the settings that suit it. The latest are kept."""
        if (dataset, form) not in self._in_form:
            has_labels, classes = form.classes == "labels", dataset.classes
            estimator = (on_labels if has_labels else in_codes)(self.procedure.estimator, classes)
            lead, *further = (metric_for(each, classes, model_has_labels=has_labels) for each in self.metrics)
            method = replace(
                self,
                procedure=replace(self.procedure, estimator=estimator),
                metric=lead,
                further_metrics=tuple(further),
                labels=as_array(classes) if has_labels else None,
            )
            self._in_form.clear()
            self._in_form[dataset, form] = dataset_in(form, dataset), method
        return self._in_form[dataset, form]

    def classes_of(self, dataset: Dataset) -> Any:
        """The classes as the learner is given them, in the order of their codes. None for a quantity."""
        present = dataset.sorted_classes
        if self.labels is None or present is None:
            return present
        return self.labels[np.isin(self.labels, present)]

    def preprocessing(self, source: Dataset, conditions: Conditions, learn: Indices) -> Preprocessing:
        """Steps that are fitted on all the rows serve every split, so the latest are kept."""
        dataset = conditions.applied_to(source)
        if conditions.early_steps is None:
            return AfterSplit(dataset, self.procedure, dataset.rows.take(learn).X)
        key = source, conditions.key
        if key not in self._fitted_early:
            self._fitted_early.clear()
            self._fitted_early[key] = BeforeSplit.fit(
                dataset, self.procedure, conditions.early_steps, conditions.seed
            )
        return self._fitted_early[key]


@dataclass(frozen=True, eq=False)
class Select:
    """Run the search on a sample. With `held_out`, the score is the search's own estimate, not a test."""

    sample: Sample
    seed: int
    held_out: bool = False
    conditions: Conditions = field(default_factory=Conditions)

    @property
    def name(self) -> str:
        return self.sample.name

    @cached_property
    def key(self) -> str:
        sample = self.sample
        values = ["select", self.seed, sample.fresh, self.held_out, self.conditions.key]
        return _digest(values, sample.learn, sample.validate, sample.test)

    def run(self, dataset: Dataset, method: Method) -> dict[str, Any]:
        sample = self.sample
        if sample.fresh:
            assert dataset.generate is not None
            fresh = Rows(*dataset.generate(sample.fresh, self.seed))
            rows = AfterSplit(dataset, method.procedure, fresh.X).prepared(fresh)
            return _found(method.procedure.select(*rows, self.seed), method, {})
        preprocessing = method.preprocessing(dataset, self.conditions, sample.learn)
        if sample.validate is not None:
            return self._select_on_validation(preprocessing, method)
        rows = preprocessing.take(sample.learn)
        selection = preprocessing.procedure.select(*rows, self.seed, times=preprocessing.times(sample.learn))
        test = None if self.held_out else sample.test
        is_shown = self.conditions.are_honest
        found = _measured(
            selection.model, preprocessing, sample.learn, test, method, self.conditions, is_shown
        )
        if self.held_out:
            found["score"] = method.metric.from_scorer(held_out_score(selection, rows.X, rows.y))
        return _found(selection, method, found)

    def _select_on_validation(self, preprocessing: Preprocessing, method: Method) -> dict[str, Any]:
        sample, procedure, metric = self.sample, preprocessing.procedure, method.metric
        learn, both = preprocessing.take(sample.learn), preprocessing.take(sample.seen)
        winner = select_on_validation(
            procedure, *both, len(learn.y), metric, self.seed, times=preprocessing.times(sample.seen)
        )
        found: dict[str, Any] = {}
        if self.conditions.needs_model or self.conditions.threshold_on or method.further_metrics:
            model = procedure.fit_with(winner.params, *learn, self.seed)
            found = _measured(model, preprocessing, sample.learn, sample.validate, method, self.conditions)
        # The very score that won, which a second fit of an unseeded winner would not repeat.
        assert winner.score is not None
        if self.conditions.threshold_on is None:
            found["score"] = winner.score if metric.higher_is_better else abs(winner.score)
        return _found(winner, method, found)


@dataclass(frozen=True, eq=False)
class Fit:
    """Fit one setting on a split and score it. With `reseed`, the seed overrides the learner's own."""

    name: str
    split: Split
    setting: Setting
    seed: int
    reseed: bool = False
    conditions: Conditions = field(default_factory=Conditions)

    @cached_property
    def key(self) -> str:
        return _digest(["fit", self.seed, self.reseed, self.setting, self.conditions.key], *self.split)

    def run(self, dataset: Dataset, method: Method) -> dict[str, Any]:
        train, test = self.split
        preprocessing = method.preprocessing(dataset, self.conditions, train)
        params = decode(self.setting, method.choices)
        rows = preprocessing.take(train)
        model = preprocessing.procedure.fit_with(params, *rows, self.seed, reseed=self.reseed)
        found = _measured(model, preprocessing, train, test, method, self.conditions)
        return found | {"setting": self.setting}


class Task(Protocol):
    """What the engine needs of any work that it runs and stores. `run` returns fields of an `Outcome`."""

    @property
    def name(self) -> str: ...

    @property
    def key(self) -> str: ...

    @property
    def seed(self) -> int: ...

    def run(self, dataset: Dataset, method: Method) -> dict[str, Any]: ...


def perform(task: Task, dataset: Dataset, method: Method, form: Form | None = None) -> Outcome | Failure:
    """Carry out a task. Whatever goes wrong in the learner comes back as a value.

    Without a `form`, it takes the first in which nothing fails, or else the one in which least does.
    """
    outcomes: list[Outcome] = []
    reasons: dict[Form, str] = {}
    for each in [form] if form else forms_to_try(dataset, method.procedure, method.metrics):
        result = _attempt(task, dataset, method, each)
        if isinstance(result, Failure):
            reasons[each] = result.reason
        elif result.n_failed:
            outcomes.append(result)
        else:
            return result
    if outcomes:
        return min(outcomes, key=lambda outcome: outcome.n_failed)
    return Failure(explain_failures(reasons))


def _attempt(task: Task, dataset: Dataset, method: Method, form: Form) -> Outcome | Failure:
    started = time.perf_counter()
    try:
        with (
            quietly() as caught,
            config_context(**method.configuration),
            joblib.parallel_config("sequential"),
            pinned_randomness(task.seed),
            method.footprint.recording(),
        ):
            found = task.run(*method.in_form(form, dataset))
    except (Exception, SystemExit) as error:
        return Failure(describe_error(error))
    # A score that is undefined on one test set is pooled instead, which the report says in its own words.
    scores = [found.get("score") or 0, *found.get("further_scores", ())]
    raised = (
        f"{warning.category.__name__}: {_first_sentence(str(warning.message))}"
        for warning in caught
        if not _CHATTER.search(warning.category.__name__)
        and not (warning.category is UndefinedMetricWarning and np.isnan(scores).any())
    )
    found["warnings"] = tuple(dict.fromkeys([*found.get("warnings", ()), *raised]))
    if not any(warning.category is FitFailedWarning for warning in caught):
        found["n_failed"] = 0  # a candidate that was pruned has no score either
    return Outcome(**found, form=form, seconds=time.perf_counter() - started, code=method.footprint.code)


def _measured(
    model: Any,
    preprocessing: Preprocessing,
    learn: Indices,
    test: Indices | None,
    method: Method,
    conditions: Conditions,
    is_shown: bool = False,
) -> dict[str, Any]:
    """The fields of an `Outcome` that tell how a model did on the test rows, and on the hidden ones.

    Of the predictions it keeps those that the metrics read, and those that the user sees if it `is_shown`.
    """
    found: dict[str, Any] = {}
    threshold = None
    if test is not None:
        tested = _Scoring(preprocessing.on_test_rows(model, test), method, preprocessing.dataset)
        if conditions.threshold_on == "test":
            threshold = tested.best_threshold()
        elif conditions.threshold_on is not None:
            rows, times = preprocessing.take(learn), preprocessing.times(learn)
            gap, positive = preprocessing.dataset.gap, tested.classes[1]
            threshold = threshold_within(model, rows, times, gap, positive, tested.criterion)
        found["score"], *further = tested.scores(threshold, conditions.strict)
        found["further_scores"] = tuple(further)
        if conditions.early_steps is not None:
            found["sizes"] = preprocessing.size(model, learn), len(tested.rows.y)
        if conditions.keeps_predictions:
            found["predictions"] = pack(tested.predictions(threshold, is_shown))
        found["checksums"] = tuple(map(checksum, tested.model.answers.values()))
    if (hidden := hidden_beside(preprocessing.dataset, test)) is not None:
        on_hidden = _Scoring(preprocessing.on_hidden_rows(model, hidden), method, preprocessing.dataset)
        found["hidden_scores"] = tuple(on_hidden.scores(threshold, strict=False))
    return found


class _Scoring:
    """A fitted model on one set of rows, for which it predicts once whatever is asked."""

    def __init__(self, rows: Evaluation, method: Method, dataset: Dataset) -> None:
        self.rows, self.metrics, self.classes = rows, method.metrics, method.classes_of(dataset)
        self.model = Remembering(rows.model, rows.X)

    @property
    def criterion(self) -> Definition:
        criterion = criterion_for(self.metrics)
        assert criterion is not None
        return criterion

    def best_threshold(self) -> Threshold:
        return threshold_on(self.model, self.rows.X, self.rows.y, self.classes[1], self.criterion)

    def scores(self, threshold: Threshold | None, strict: bool) -> list[float]:
        scores = []
        for metric in self.metrics:
            model, X = self.model, self.rows.X
            if not metric.is_poolable:  # it may look inside the model, or ask about other rows
                model, X = self.rows.model, copy_rows(X)
            score = metric if strict else metric.raw
            scores.append(score(_at(threshold, model), X, self.rows.y.copy()))
        return scores

    def predictions(self, threshold: Threshold | None, is_shown: bool) -> Predictions:
        methods = methods_read_by(self.metrics, self.model)
        if is_shown:
            methods += methods_for_readers(self.model)
        return predictions_of(self.rows._replace(model=_at(threshold, self.model)), methods, self.classes)


def _at(threshold: Threshold | None, model: Any) -> Any:
    return model if threshold is None else AtThreshold(model, threshold)


def _found(selection: Selection, method: Method, measured: dict[str, Any]) -> dict[str, Any]:
    """The fields of an `Outcome` that tell what a search chose, with those that were `measured` after it."""
    scores = np.array([candidate.score for candidate in selection.candidates], dtype=float)
    return measured | {
        "setting": encode(selection.params, method.choices),
        "selection_score": selection.score,
        "branch": selection.branch,
        "tuned_itself": selection.tuned_itself,
        "warnings": selection.warnings,
        "shortcuts": selection.shortcuts,
        "checksums": (*measured.get("checksums", ()), checksum(scores)),
        "n_failed": int(np.isnan(scores).sum()),
    }


def _first_sentence(message: str) -> str:
    return re.split(r"(?<=\.)\s|:?\s*\n|: \[", message.strip())[0][:200]


def _digest(values: list[Any], *rows: Indices | None) -> str:
    hashed = sha256(
        json.dumps([values, [None if part is None else len(part) for part in rows]], sort_keys=True).encode()
    )
    for part in rows:
        if part is not None:
            hashed.update(np.ascontiguousarray(part, dtype="<i4").data)
    return hashed.hexdigest()[:32]
