"""The two units of work, a selection and a fit, as a worker carries them out."""

import json
import re
import time
import traceback
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, Protocol

import joblib
import numpy as np
from sklearn import config_context, get_config
from sklearn.exceptions import UndefinedMetricWarning

from protocol_audit.datasets import Dataset, Indices, Rows, Split
from protocol_audit.engine.conditions import Conditions, hidden_beside
from protocol_audit.engine.handover import AfterSplit, BeforeSplit, Handover, Trial
from protocol_audit.engine.predictions import pack, predictions_of
from protocol_audit.engine.thresholds import AtThreshold, criterion_for, threshold_on, threshold_within
from protocol_audit.errors import AuditError
from protocol_audit.metrics import Metric
from protocol_audit.protocols import Sample
from protocol_audit.searches import Procedure, Selection
from protocol_audit.searches.fingerprint import fingerprint
from protocol_audit.searches.footprint import Footprint
from protocol_audit.searches.ownership import is_users_file
from protocol_audit.searches.quiet import quietly
from protocol_audit.searches.seeding import pinned_randomness
from protocol_audit.searches.settings import Setting, decode, encode
from protocol_audit.searches.validation import held_out_score, select_on_validation

_DEFAULTS = {"transform_output": "default", "enable_metadata_routing": False, "assume_finite": False}
# About the code, not about the result.
_CHATTER = re.compile("Deprecat|Future|Experimental|Resource")


@dataclass(frozen=True)
class Outcome:
    """What a task found, in values that JSON can carry.

    `score` is in the audit's metric, and `selection_score` is the search's own criterion.
    `further_scores` are in the audit's other metrics, and `hidden_scores` in all of them, on the lockbox.
    `sizes` count the training and test rows, where a sampler may have changed them.
    `curves` hold scores after each evaluation of a search, where `tuning` follows one.
    `code` is the `Footprint` of the user's code, on which the outcome depends besides its key.
    """

    setting: Setting
    score: float | None = None
    selection_score: float | None = None
    branch: str = ""
    tuned_itself: bool = False
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0
    code: dict[str, str] = field(default_factory=dict)
    further_scores: tuple[float, ...] = ()
    hidden_scores: tuple[float, ...] = ()
    sizes: tuple[int, ...] = ()
    shortcuts: tuple[str, ...] = ()
    predictions: str = field(default="", repr=False)
    curves: dict[str, list[float]] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Failure:
    """`raised` is False when the task hung or took its worker down."""

    reason: str
    raised: bool = True


def _changed_configuration() -> dict[str, Any]:
    return {name: get_config()[name] for name, default in _DEFAULTS.items() if get_config()[name] != default}


@dataclass(frozen=True, eq=False)
class Method:
    """A procedure with the metrics that score it, and what the user changed with `sklearn.set_config`."""

    procedure: Procedure
    metric: Metric
    further_metrics: tuple[Metric, ...] = ()
    configuration: dict[str, Any] = field(default_factory=_changed_configuration)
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

    def handover(self, source: Dataset, conditions: Conditions, learn: Indices) -> Handover:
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
            return _found(method.procedure.select(*rows, self.seed), method)
        handover = method.handover(dataset, self.conditions, sample.learn)
        if sample.validate is not None:
            return self._select_on_validation(handover, method)
        rows = handover.take(sample.learn)
        selection = handover.procedure.select(*rows, self.seed, times=handover.times(sample.learn))
        test = None if self.held_out else sample.test
        found = _measured(selection.model, handover, sample.learn, test, method, self.conditions)
        if self.held_out:
            found["score"] = method.metric.from_scorer(held_out_score(selection, rows.X, rows.y))
        return _found(selection, method) | found

    def _select_on_validation(self, handover: Handover, method: Method) -> dict[str, Any]:
        sample, procedure, metric = self.sample, handover.procedure, method.metric
        learn, both = handover.take(sample.learn), handover.take(sample.seen)
        winner = select_on_validation(
            procedure, *both, len(learn.y), metric, self.seed, times=handover.times(sample.seen)
        )
        found: dict[str, Any] = {}
        if self.conditions.needs_model or self.conditions.threshold_on or method.further_metrics:
            model = procedure.fit_with(winner.params, *learn, self.seed)
            found = _measured(model, handover, sample.learn, sample.validate, method, self.conditions)
        # The very score that won, which a second fit of an unseeded winner would not repeat.
        assert winner.score is not None
        if self.conditions.threshold_on is None:
            found["score"] = winner.score if metric.higher_is_better else abs(winner.score)
        return _found(winner, method) | found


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
        handover = method.handover(dataset, self.conditions, train)
        params = decode(self.setting, method.choices)
        model = handover.procedure.fit_with(params, *handover.take(train), self.seed, reseed=self.reseed)
        return {"setting": self.setting} | _measured(model, handover, train, test, method, self.conditions)


class Task(Protocol):
    """What the engine needs of any work that it runs and stores. `run` returns fields of an `Outcome`."""

    @property
    def name(self) -> str: ...

    @property
    def key(self) -> str: ...

    @property
    def seed(self) -> int: ...

    def run(self, dataset: Dataset, method: Method) -> dict[str, Any]: ...


def perform(task: Task, dataset: Dataset, method: Method) -> Outcome | Failure:
    """Carry out a task. Whatever goes wrong in the learner comes back as a value."""
    started = time.perf_counter()
    try:
        with (
            quietly() as caught,
            config_context(**method.configuration),
            joblib.parallel_config("sequential"),
            pinned_randomness(task.seed),
            method.footprint.recording(),
        ):
            found = task.run(dataset, method)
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
    return Outcome(**found, seconds=time.perf_counter() - started, code=method.footprint.code)


def describe_error(error: BaseException) -> str:
    """One line, with the place in the user's own code where there is one."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if isinstance(error, AuditError):
        return " ".join(lines)
    if "Traceback (most recent call last):" in lines:
        # A search whose every fit failed quotes their tracebacks.
        causes = [line for line in lines if re.match(r"[\w.]+(Error|Exception)\b", line)]
        return f"every fit of the search failed with {(causes or lines)[-1]}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users_file(frame.filename)]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}{place}: {' '.join(lines)[:400]}"


def _measured(
    model: Any,
    handover: Handover,
    learn: Indices,
    test: Indices | None,
    method: Method,
    conditions: Conditions,
) -> dict[str, Any]:
    """The fields of an `Outcome` that tell how a model did on the test rows, and on the hidden ones."""
    found: dict[str, Any] = {}
    threshold = None
    if test is not None:
        trial = handover.on_test_rows(model, test)
        if conditions.threshold_on is not None:
            threshold = _threshold(model, handover, learn, trial, method, conditions)
            trial = trial._replace(model=AtThreshold(trial.model, threshold))
        scorers = [metric if conditions.strict else metric.raw for metric in method.metrics]
        found["score"], *further = (scorer(trial.model, trial.X, trial.y) for scorer in scorers)
        found["further_scores"] = tuple(further)
        if conditions.early_steps is not None:
            found["sizes"] = handover.size(model, learn), len(trial.y)
        if conditions.keeps_predictions:
            found["predictions"] = pack(predictions_of(trial, handover.dataset.sorted_classes))
    if (hidden := hidden_beside(handover.dataset, test)) is not None:
        trial = handover.on_hidden_rows(model, hidden)
        if threshold is not None:
            trial = trial._replace(model=AtThreshold(trial.model, threshold))
        found["hidden_scores"] = tuple(metric.raw(trial.model, trial.X, trial.y) for metric in method.metrics)
    return found


def _threshold(
    model: Any, handover: Handover, learn: Indices, trial: Trial, method: Method, conditions: Conditions
) -> float:
    criterion = criterion_for(method.metrics)
    assert criterion is not None
    if conditions.threshold_on == "test":
        return threshold_on(trial.model, trial.X, trial.y, criterion)
    return threshold_within(
        model, handover.take(learn), handover.times(learn), handover.dataset.gap, criterion
    )


def _found(selection: Selection, method: Method) -> dict[str, Any]:
    return {
        "setting": encode(selection.params, method.choices),
        "selection_score": selection.score,
        "branch": selection.branch,
        "tuned_itself": selection.tuned_itself,
        "warnings": selection.warnings,
        "shortcuts": selection.shortcuts,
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
